"""An ensemble of one or more networks, with validation fields for early stopping and intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....common import progress
from ....common.grid import Grid
from ...config import ModelConfig
from ...data.field_data import FieldData, Tile
from ...data.horizon import HoldoutKind, Horizon
from ...data.sampling import PixelSample
from ...data.splits import MIN_YEARS, group_numbers
from ...data.training_set import TrainingSet
from ...devices import map_on_cores
from ...features.temporal import TemporalFeatures
from ..estimator import HeldOutPrediction, Importance
from .base import Batch, Regressor
from .encoding import InputEncoder
from .loader import ShardLoader, make_loaders
from .occlusion import occlusion_importance
from .training import member_seed, new_network, seeded, train_network

PIXELS_AT_ONCE = 2048


@dataclass(frozen=True)
class NetworkEnsemble:
    encoder: InputEncoder
    members: list[Regressor]
    importance: Importance

    @classmethod
    def fit(cls, train_set: TrainingSet) -> tuple["NetworkEnsemble", list[HeldOutPrediction]]:
        config, encoder = train_set.config, InputEncoder.fit(train_set)
        years = group_numbers(train_set.seasons, "year")
        by_year = train_set.hold_out_years and len(set(years)) >= MIN_YEARS
        share = 1 / (config.ensemble_size + by_year)
        train, validation = make_loaders(train_set, encoder)
        members, best_epochs = [], []
        for number in range(config.ensemble_size):
            with progress.stage(number * share, (number + 1) * share):
                seed = member_seed(config, number)
                network, best_epoch = train_network(train, validation, config.epochs, seed)
            members.append(network)
            best_epochs.append(best_epoch)
        with seeded(0, train_set.device):
            batch, _ = next(next(validation.in_order()).batches(512, network.block, network.halo))
        ensemble = cls(encoder, members, occlusion_importance(members[0], batch))
        held_out = ensemble._held_out(train_set, validation.samples, "field")
        del train, validation

        # Further networks, each without a third of the years, calibrate intervals for new years.
        for fold in range(MIN_YEARS) if by_year else ():
            is_test, epochs = years % MIN_YEARS == fold, round(np.median(best_epochs))
            with progress.stage(1 - share + fold * share / 3, 1 - share + (fold + 1) * share / 3):
                train = ShardLoader(list(compress(train_set.samples, ~is_test)), train_set, encoder)
                network, _ = train_network(train, None, epochs, member_seed(config, 0))
                del train
                test = list(compress(train_set.samples, is_test))
                held_out += cls(encoder, [network], {})._held_out(train_set, test, "year")
        return ensemble, held_out

    @classmethod
    def restore(cls, state: dict, config: ModelConfig, device: torch.device) -> "NetworkEnsemble":
        modalities = tuple(state["modalities"])
        encoder = InputEncoder(modalities, config.fusion == "feature", state["moments"])
        members = [new_network(config, modalities) for _ in state["members"]]
        for network, weights in zip(members, state["members"], strict=True):
            network.to(device).eval().load_state_dict(weights)
        return cls(encoder, members, state["importance"])

    def state(self) -> dict[str, Any]:
        return {
            "modalities": self.modalities,
            "moments": self.encoder.moments,
            "members": [member.state_dict() for member in self.members],
            "importance": self.importance,
        }

    @property
    def modalities(self) -> tuple[str, ...]:
        return self.encoder.modalities

    def required_modalities(self, horizon: Horizon) -> tuple[str, ...]:
        return self.modalities

    def forward(self, tile: Tile, temporal: TemporalFeatures, horizon: Horizon) -> Tensor:
        return self.predict(tile, tile.core, horizon)

    def aggregate(self, outputs: Tensor, field: FieldData, horizon: Horizon) -> dict[str, Tensor]:
        weights = [f"weight_{name}" for name in ("sentinel2", *self.modalities)]
        return dict(zip(["yield", *weights], outputs, strict=False))

    @torch.inference_mode()
    def predict(self, tile: Tile, wanted: np.ndarray, horizon: Horizon) -> Tensor:
        """The members' mean (output, wanted pixel). Each member convolves the tile once."""
        first = self.members[0]
        device = next(first.parameters()).device
        batch = self.encoder(tile, horizon).as_batch(wanted, first.halo, device)
        strips = [batch] if first.block > 1 or device.type != "cpu" else _strips(batch, first.halo)
        means = [torch.stack([member(part) for member in self.members]).mean(0) for part in strips]
        return torch.cat(means, 1)

    def _held_out(
        self, train_set: TrainingSet, samples: Sequence[PixelSample], holdout: HoldoutKind
    ) -> list[HeldOutPrediction]:
        predict = partial(self._predict_sample, train_set, holdout)
        with progress.stage(1, 1):
            return list(chain(*map_on_cores(predict, samples, "Validating", train_set.device)))

    def _predict_sample(
        self, train_set: TrainingSet, holdout: HoldoutKind, sample: PixelSample
    ) -> list[HeldOutPrediction]:
        field, _ = sample.season.load(self.modalities)
        maps = {
            horizon: np.empty(field.mask.size, np.float32)
            for horizon in (train_set.horizon(sample, lead) for lead in train_set.leads)
            if horizon.count_known(sample.pixels.curve.dates)
        }
        for tile in field.tiles():
            chosen = np.isin(tile.indices, sample.indices)
            wanted = tile.core.copy()
            wanted[tile.core] = chosen
            for horizon, values in maps.items() if chosen.any() else ():
                values[tile.indices[chosen]] = self.predict(tile, wanted, horizon)[0].cpu().numpy()
        return [
            HeldOutPrediction(sample, horizon.lead, holdout, values[sample.indices])
            for horizon, values in maps.items()
        ]


def _strips(batch: Batch, halo: int) -> list[Batch]:
    """Bands of rows that are small enough to stay in the processor's cache."""
    _, height, width = batch.wanted.shape
    grid, strips = Grid("", 0, 0, width, height), []
    for strip in grid.tiles(max(PIXELS_AT_ONCE // width, 1), width):
        rows, _ = grid.window(strip)
        padded, wanted = slice(rows.start, rows.stop + 2 * halo), batch.wanted[:, rows]
        if wanted.any():
            series = batch.series[:, :, padded]
            static = {name: values[:, padded] for name, values in batch.static.items()}
            strips.append(replace(batch, series=series, static=static, wanted=wanted))
    return strips
