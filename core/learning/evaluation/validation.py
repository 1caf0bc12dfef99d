"""What held-out fields and years say about a model, at one lead."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.horizon import Novel
from ..data.training_set import MIN_YEARS, HeldOut, Lesson
from ..uncertainty.intervals import Calibration
from .metrics import Tally, beats, scores_of


@dataclass(frozen=True)
class Validation:
    novel: Novel
    lead: int
    seasons: int
    scores: dict[str, float]
    baseline: dict[str, float]  # the crop average's
    calibration: Calibration | None

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "Validation":
        calibration = state["calibration"] and Calibration(**state["calibration"])
        return replace(cls(**state), calibration=calibration)

    @property
    def beats_average(self) -> bool:
        return beats(self.scores, self.baseline)

    @property
    def summary(self) -> str:
        unseen = "years" if self.novel == "year" else "fields of the same years"
        when = f"about {self.lead} days before harvest" if self.lead else "at harvest"
        own, average = self.scores, self.baseline
        text = (
            f"On held-out {unseen}, {when}, the model is typically off by {own['field_rmse']:.2f} "
            f"t/ha for a field and {own['pixel_rmse']:.2f} t/ha for a pixel; the crop average is "
            f"off by {average['field_rmse']:.2f} and {average['pixel_rmse']:.2f}."
        )
        if not self.beats_average:
            return f"{text} It does not beat the crop average."
        if not beats(own, average, "field"):
            return f"{text} For whole fields it does not beat the crop average."
        return text


def validate(lesson: Lesson, held_out: Sequence[HeldOut]) -> list[Validation]:
    groups: dict[tuple[Novel, int], list[HeldOut]] = defaultdict(list)
    for each in held_out:
        groups[each.novel, each.lead].append(each)
    averages = {novel: _held_out_averages(lesson, novel) for novel, _ in groups}
    validations = []
    for (novel, lead), group in sorted(groups.items()):
        own: list[Tally] = []
        baseline: list[Tally] = []
        for each in group:
            example, observed = each.sample.example, each.observed
            predicted = lesson.scale.tonnes(each.scores, example.crop)
            average = np.full_like(observed, averages[novel][example.id])
            for tallies, values in ((own, predicted), (baseline, average)):
                tallies.append(
                    Tally.of(example.id, example.field_id, observed, values, each.sample.labelled)
                )
        enough = novel == "field" or len({e.sample.example.year for e in group}) >= MIN_YEARS
        calibration = Calibration.fit(group, lesson.scale) if enough else None
        validations.append(
            Validation(novel, lead, len(group), scores_of(own), scores_of(baseline), calibration)
        )
    return validations


def _held_out_averages(lesson: Lesson, novel: Novel) -> dict[str, float]:
    """For each season, its crop's average on the other fields or in the other years."""
    examples = [each.example for each in lesson.samples]
    means, pixels = np.array([(each.mean, each.labelled) for each in lesson.samples]).T
    crops = np.unique([each.crop for each in examples], return_inverse=True)[1]
    groups = [each.year if novel == "year" else each.field_id for each in examples]
    units = np.unique(groups, return_inverse=True)[1]
    averages = {}
    for example, crop, unit in zip(examples, crops, units, strict=True):
        weights = pixels * (crops == crop) * (units != unit)
        fallback = lesson.scale.averages[example.crop]
        averages[example.id] = means @ weights / weights.sum() if weights.any() else fallback
    return averages
