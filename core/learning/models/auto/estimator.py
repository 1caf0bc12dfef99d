"""The estimator `auto`, which holds one stacked model for each lead time."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import torch
from torch import Tensor

from ...data.field_data import FieldData, Tile
from ...data.horizon import Horizon
from ...data.training_set import TrainingSet
from ...devices import map_on_cores
from ...features.covariates import split_by_modality, static_features, weather_features
from ...features.temporal import STEP_EDGES, TemporalFeatures
from ..estimator import HeldOutPrediction, Importance
from .feature_table import Feature, feature_table
from .lead_model import LEARNERS, LeadModel, fit_lead_model
from .stacking import PixelGroups, Stacker, StackerInputs

LEADS_AT_ONCE = 4


@dataclass(frozen=True)
class AutoEstimator:
    crops: list[str]
    lead_models: dict[str, LeadModel] = field(metadata={"key": "heads"})
    importance: Importance

    @classmethod
    def fit(cls, train_set: TrainingSet) -> tuple["AutoEstimator", list[HeldOutPrediction]]:
        fit, leads = partial(fit_lead_model, train_set), train_set.leads
        fits = map_on_cores(fit, leads, "Training", train_set.device, workers=LEADS_AT_ONCE)
        models, held_out, gains = zip(*fits, strict=True)
        by_lead = dict(zip(map(str, leads), models, strict=True))
        estimator = cls(list(train_set.scaler.averages), by_lead, _importance(gains[0]))
        return estimator, list(chain(*held_out))

    def state(self) -> "AutoEstimator":
        return self

    @property
    def modalities(self) -> tuple[str, ...]:
        stackers = chain(*(model.stackers.values() for model in self.lead_models.values()))
        return tuple(sorted({name for stacker in stackers for name in stacker.modalities}))

    def required_modalities(self, horizon: Horizon) -> set[str]:
        return self._stacker(horizon).modalities

    def forward(self, tile: Tile, temporal: TemporalFeatures, horizon: Horizon) -> Tensor:
        table = feature_table(temporal, tile.field.crop, self.crops)
        model = self.lead_models[str(horizon.lead)]
        extra = model.extra_chlorophyll(temporal.chlorophyll, self.crops.index(tile.field.crop))
        static = static_features(temporal.pixels, self.modalities)
        return torch.cat([model.base_predictions(table), extra[None], static])

    def aggregate(self, outputs: Tensor, field: FieldData, horizon: Horizon) -> dict[str, Tensor]:
        season = PixelGroups(outputs.new_zeros(outputs.shape[1], dtype=torch.long), 1)
        static = split_by_modality(outputs[LEARNERS + 1 :], self.modalities)
        weather = weather_features(field.weather, horizon)[:, None].to(outputs.device)
        inputs = StackerInputs(season, outputs[:LEARNERS], outputs[LEARNERS], static, weather)
        model, stacker = self.lead_models[str(horizon.lead)], self._stacker(horizon)
        result = stacker(inputs)
        if model.neighbours and field.position and stacker is model.stackers["field"]:
            result += model.neighbours(field.year, field.position)
        return {"yield": result}

    def _stacker(self, horizon: Horizon) -> Stacker:
        stackers = self.lead_models[str(horizon.lead)].stackers
        return stackers.get(horizon.holdout, stackers["field"])


def _importance(gains: Counter[Feature]) -> Importance:
    dates: dict[str, float] = defaultdict(float)
    inputs: dict[str, float] = defaultdict(float)
    total = sum(gains.values()) or 1
    for feature, gain in gains.items():
        inputs[feature.name] += gain / total
        if feature.step is not None:
            dates[str(-int(STEP_EDGES[feature.step : feature.step + 2].mean()))] += gain / total
    return {"dates": dict(dates), "inputs": dict(inputs)}
