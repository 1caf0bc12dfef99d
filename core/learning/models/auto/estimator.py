"""`auto`: for each lead, boosted trees and ridge regressions, blended on held-out fields."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...config import Recipe
from ...data.field_data import Observations, Tile
from ...data.horizon import Outlook
from ...data.sampling import Pixels
from ...data.training_set import HeldOut, Lesson
from ...devices import map_on_cores
from ...features.covariates import split_rows, static_rows, weather_features
from ...features.temporal import STEP_EDGES, Timeline
from .feature_table import Feature, table_of
from .lead_model import LEARNERS, Head, fit_head
from .stacking import Evidence, Finish, Groups

HEADS_AT_ONCE = 4


@dataclass(frozen=True)
class Auto:
    crops: list[str]
    heads: dict[str, Head]  # by lead
    importance: Mapping[str, Mapping[str, float]]

    @classmethod
    def fit(cls, lesson: Lesson) -> tuple["Auto", list[HeldOut]]:
        fit = partial(fit_head, lesson)
        fits = map_on_cores(fit, lesson.leads, "Training", lesson.device, workers=HEADS_AT_ONCE)
        heads, held_out, influences = zip(*fits, strict=True)
        by_lead = dict(zip(map(str, lesson.leads), heads, strict=True))
        auto = cls(list(lesson.scale.averages), by_lead, _importance(influences[0]))
        return auto, [each for part in held_out for each in part]

    @classmethod
    def restore(cls, state: dict[str, Any], recipe: Recipe, device: torch.device) -> "Auto":
        heads = {lead: Head.restore(each) for lead, each in state["heads"].items()}
        return cls(state["crops"], heads, state["importance"])

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def modalities(self) -> tuple[str, ...]:
        finishes = (each for head in self.heads.values() for each in head.finishes.values())
        return tuple(sorted({name for each in finishes for name in each.modalities}))

    def needs(self, outlook: Outlook) -> set[str]:
        return self._finish(outlook).modalities

    def respond(self, tile: Tile, pixels: Pixels, timeline: Timeline, outlook: Outlook) -> Tensor:
        crop = self.crops.index(tile.field.crop)
        table = table_of(timeline, pixels.layout, crop, len(self.crops))
        static = static_rows(pixels.static, self.modalities, pixels.layout)
        return torch.cat([self.heads[str(outlook.lead)].answers(table), static])

    def conclude(
        self, responses: Tensor, field: Observations, outlook: Outlook
    ) -> dict[str, Tensor]:
        evidence = Evidence(
            Groups(responses.new_zeros(responses.shape[1], dtype=torch.long), 1),
            responses[:LEARNERS],
            split_rows(responses[LEARNERS:], self.modalities),
            weather_features(field.weather, outlook)[:, None].to(responses.device),
        )
        return {"score": self._finish(outlook)(evidence)}

    def _finish(self, outlook: Outlook) -> Finish:
        finishes = self.heads[str(outlook.lead)].finishes
        return finishes.get(outlook.novel, finishes["field"])


def _importance(influence: Counter[Feature]) -> dict[str, dict[str, float]]:
    dates: dict[str, float] = {}
    inputs: dict[str, float] = {}
    total = sum(influence.values()) or 1
    for feature, gain in influence.items():
        inputs[feature.name] = inputs.get(feature.name, 0) + gain / total
        if feature.step is not None:
            days = str(-int(STEP_EDGES[feature.step : feature.step + 2].mean()))
            dates[days] = dates.get(days, 0) + gain / total
    return {"dates": dates, "inputs": inputs}
