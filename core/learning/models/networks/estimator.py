"""One or more networks as a model, with held-out fields for early stopping and calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....common import progress
from ...config import Recipe
from ...data.field_data import Observations, Tile
from ...data.horizon import Novel, Outlook
from ...data.sampling import Pixels, Sample
from ...data.splits import deal_grounds, deal_years
from ...data.training_set import MIN_FIELDS, MIN_YEARS, HeldOut, Lesson
from ...devices import map_on_cores
from ...features.temporal import Timeline
from .base import Inputs, Regressor
from .encoding import Encoder
from .loader import Feed
from .occlusion import importance_of
from .training import new_network, seeded, train_network

VALIDATION_SHARE = 0.2
PIXELS_AT_ONCE = 2048


@dataclass(frozen=True)
class Ensemble:
    encoder: Encoder
    members: list[Regressor]
    importance: Mapping[str, Mapping[str, float]]

    @classmethod
    def fit(cls, lesson: Lesson) -> tuple["Ensemble", list[HeldOut]]:
        recipe, encoder = lesson.recipe, Encoder.fit(lesson)
        examples = [each.example for each in lesson.samples]
        by_year = lesson.for_new_years and len({each.year for each in examples}) >= MIN_YEARS
        share = 1 / (recipe.ensemble_size + by_year)
        taught, checked = feeds_of(lesson, encoder)
        members, epochs = [], []
        for number in range(recipe.ensemble_size):
            with progress.stage(number * share, (number + 1) * share):
                network, best = train_network(
                    taught, checked, recipe.epochs, seed_of(recipe, number)
                )
            members.append(network)
            epochs.append(best)
        with seeded(0, lesson.device):
            batch, _ = next(next(checked.in_order()).batches(512, network.block, network.halo))
        ensemble = cls(encoder, members, importance_of(members[0], batch))
        held_out = ensemble._held_out(lesson, checked.samples, "field")
        del taught, checked

        folds = deal_years(examples, MIN_YEARS)
        for fold in range(MIN_YEARS) if by_year else ():
            others, own = _parted(lesson.samples, folds == fold)
            with progress.stage(1 - share + fold * share / 3, 1 - share + (fold + 1) * share / 3):
                feed, length = Feed(others, lesson, encoder), round(np.median(epochs))
                network, _ = train_network(feed, None, length, seed_of(recipe, 0))
                del feed
                held_out += cls(encoder, [network], {})._held_out(lesson, own, "year")
        return ensemble, held_out

    @classmethod
    def restore(cls, state: dict[str, Any], recipe: Recipe, device: torch.device) -> "Ensemble":
        encoder = Encoder(tuple(state["modalities"]), recipe.fusion == "feature", state["moments"])
        members = [new_network(recipe, encoder.modalities) for _ in state["members"]]
        for network, weights in zip(members, state["members"], strict=True):
            network.to(device).eval().load_state_dict(weights)
        return cls(encoder, members, state["importance"])

    def state(self) -> dict[str, Any]:
        return {
            "modalities": self.modalities,
            "moments": self.encoder.moments,
            "members": [each.state_dict() for each in self.members],
            "importance": self.importance,
        }

    @property
    def modalities(self) -> tuple[str, ...]:
        return self.encoder.modalities

    def needs(self, outlook: Outlook) -> tuple[str, ...]:
        return self.modalities

    def respond(self, tile: Tile, pixels: Pixels, timeline: Timeline, outlook: Outlook) -> Tensor:
        return self.answer(tile, tile.core, outlook)

    def conclude(
        self, responses: Tensor, field: Observations, outlook: Outlook
    ) -> dict[str, Tensor]:
        weights = [f"weight_{name}" for name in ("sentinel2", *self.modalities)]
        return dict(zip(["score", *weights], responses, strict=False))

    @torch.inference_mode()
    def answer(self, tile: Tile, wanted: np.ndarray, outlook: Outlook) -> Tensor:
        """The members' mean (output, wanted pixel). Each convolves the tile once."""
        first = self.members[0]
        device = next(first.parameters()).device
        inputs = self.encoder(tile, outlook).inputs(wanted, first.halo, device)
        whole = first.block > 1 or device.type != "cpu"
        strips = [inputs] if whole else _strips(inputs, first.halo)
        answers = [torch.stack([each(part) for each in self.members]).mean(0) for part in strips]
        return torch.cat(answers, 1)

    def _held_out(self, lesson: Lesson, samples: Sequence[Sample], novel: Novel) -> list[HeldOut]:
        check = partial(self._check, lesson, novel)
        with progress.stage(1, 1):
            return [
                each
                for own in map_on_cores(check, samples, "Validating", lesson.device)
                for each in own
            ]

    def _check(self, lesson: Lesson, novel: Novel, sample: Sample) -> list[HeldOut]:
        field, _ = sample.example.load(self.modalities)
        outlooks = [Outlook.at_lead(lesson.end(sample), lead) for lead in lesson.leads]
        outlooks = [each for each in outlooks if each.known(sample.pixels.signals.curve.dates)]
        scores = np.empty((len(outlooks), field.mask.size), np.float32)
        for tile in field.tiles():
            chosen = np.isin(tile.places, sample.places)
            wanted = tile.core.copy()
            wanted[tile.core] = chosen
            for row, outlook in zip(scores, outlooks, strict=True) if chosen.any() else ():
                row[tile.places[chosen]] = self.answer(tile, wanted, outlook)[0].cpu().numpy()
        return [
            HeldOut(sample, outlook.lead, novel, row[sample.places])
            for row, outlook in zip(scores, outlooks, strict=True)
        ]


def feeds_of(lesson: Lesson, encoder: Encoder) -> tuple[Feed, Feed]:
    taught, checked = parted_by_field(lesson)
    return Feed(taught, lesson, encoder), Feed(checked, lesson, encoder)


def parted_by_field(lesson: Lesson) -> tuple[list[Sample], list[Sample]]:
    """Fields to learn from, and others to stop by: enough to calibrate on, if half remain."""
    examples = [each.example for each in lesson.samples]
    fields = len({each.field_id for each in examples})
    folds = int(np.clip(fields // MIN_FIELDS, 2, 1 / VALIDATION_SHARE))
    held = deal_grounds(examples, folds, lesson.recipe.seed) == folds - 1
    return _parted(lesson.samples, held)


def seed_of(recipe: Recipe, member: int) -> int:
    return int(np.random.SeedSequence([recipe.seed, member]).generate_state(1)[0])


def _parted(samples: Sequence[Sample], held: np.ndarray) -> tuple[list[Sample], list[Sample]]:
    return list(compress(samples, ~held)), list(compress(samples, held))


def _strips(inputs: Inputs, halo: int) -> list[Inputs]:
    """Bands of rows that are small enough to stay in the processor's cache."""
    _, height, width = inputs.wanted.shape
    rows = max(PIXELS_AT_ONCE // width, 1)
    return [
        replace(
            inputs,
            series=inputs.series[:, :, top : top + rows + 2 * halo],
            static={n: each[:, top : top + rows + 2 * halo] for n, each in inputs.static.items()},
            wanted=inputs.wanted[:, top : top + rows],
        )
        for top in range(0, height, rows)
        if inputs.wanted[:, top : top + rows].any()
    ]
