"""Fitting the level model on what was known of some seasons, and testing it on held-out ones."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from ...common.parallel import map_tasks
from ...common.text import name_key
from ..data.horizon import HoldoutKind
from ..data.labelled_season import LabelledSeason
from ..data.splits import MIN_YEARS, group_by
from ..evaluation.metrics import MIN_GAIN
from .canopy import SHORTEST_LEAD, canopies
from .level import LevelModel, Observation, lost_harvests
from .records import SeasonRecord, record_of

FIELD_FOLDS = 5
SUMMARY_LEAD = 40
# The prior's standard deviation of the learner's weight around 0, and the independent cases that
# a year of fields is worth.
WEIGHT_SD, CASES_PER_YEAR = 0.25, 5


def fit_levels(
    seen_until: Mapping[SeasonRecord, date],
    known: Collection[SeasonRecord],
    year: int,
    lead: int | None,
) -> LevelModel:
    """Its rows are in the order of `seen_until`. Only the yields of the `known` seasons count."""
    canopy = canopies(seen_until, year, lead)
    return LevelModel([_observation(row, canopy[row], row in known) for row in seen_until])


def lost_among(records: Collection[SeasonRecord]) -> set[SeasonRecord]:
    """The harvests that the level model leaves out. No past average counts them either."""
    rows = {record: _observation(record, 0.0, True) for record in records}
    lost = lost_harvests([*rows.values()])
    return {record for record, row in rows.items() if row in lost}


def _observation(record: SeasonRecord, canopy: float, is_known: bool) -> Observation:
    return Observation(
        record.crop,
        record.kind,
        record.year,
        name_key(record.country),
        name_key(record.client),
        record.field_id,
        canopy,
        record.mean_yield if is_known and record.mean_yield else np.nan,
    )


@dataclass(frozen=True)
class LevelSkill:
    """Held-out errors of field means in t/ha, at one lead time."""

    holdout: HoldoutKind
    lead: int
    learner_weight: float  # of a model of maps, against the level model
    field_rmse: float
    past_average_rmse: float  # with the crop's average for a field that has no past of that crop
    seasons: int
    with_past: int

    @property
    def beats_average(self) -> bool:
        return self.field_rmse < (1 - MIN_GAIN) * self.past_average_rmse

    @property
    def rival(self) -> str:
        return "the field's own past average" if self.with_past else "the crop average"

    @property
    def summary(self) -> str:
        unseen = "years" if self.holdout == "year" else "fields of the same year"
        when = f"about {self.lead} days before harvest" if self.lead else "at harvest"
        rival, new = self.rival, self.seasons - self.with_past
        aside = f" (the crop's for {new} seasons with no past)" if self.with_past and new else ""
        text = (
            f"On held-out {unseen}, {when}, a field's forecast is typically off by "
            f"{self.field_rmse:.2f} t/ha, and {rival}{aside} by {self.past_average_rmse:.2f}."
        )
        return text if self.beats_average else f"{text} It has no skill: it does not beat {rival}."


@dataclass(frozen=True)
class TrackRecord:
    """What training keeps of its seasons for the level. From totals alone, it is the model."""

    records: list[SeasonRecord]  # each with a yield
    skills: list[LevelSkill]
    simulated: bool

    @classmethod
    def fit(
        cls,
        dataset: Sequence[LabelledSeason],
        leads: Sequence[int],
        learner: Mapping[int, Mapping[str, float]] | None = None,
        learner_weight: float | None = None,
    ) -> "TrackRecord":
        """`learner` has the means of a model of maps in held-out years, by lead and season."""
        read = map_tasks(record_of, dataset, "Reading the fields' past")
        records = [record for record in read if record.mean_yield]
        holdout: HoldoutKind = "year" if len({record.year for record in records}) > 1 else "field"
        skills = []
        for lead in leads if holdout == "year" or learner is None else ():
            means = (learner or {}).get(lead, {})
            if means or learner_weight is None:
                skills.append(_measure_skill(records, holdout, lead, means, learner_weight))
        return cls(records, list(filter(None, skills)), any(row.simulated for row in dataset))

    @property
    def crops(self) -> list[str]:
        return sorted({record.crop for record in self.records})

    def skill(self, lead: int) -> LevelSkill | None:
        """In a new year, at the nearest lead time that was tested."""
        tested = (skill for skill in self.skills if skill.holdout == "year")
        return min(tested, key=lambda skill: (abs(skill.lead - lead), -skill.lead), default=None)

    @property
    def headline_skills(self) -> list[LevelSkill]:
        return [skill for skill in self.skills if skill.lead in (0, SUMMARY_LEAD)]

    def describe(self) -> Iterator[str]:
        yield (
            f"Trained on the totals of {len(self.records)} {'simulated ' * self.simulated}seasons "
            f"of {', '.join(self.crops)}, using Sentinel-2."
        )
        yield from self.describe_skill()

    def describe_skill(self) -> Iterator[str]:
        yield from (skill.summary for skill in self.headline_skills)
        if not any(skill.with_past for skill in self.skills):
            yield "There are too few years of the same fields to compare with their past averages."
        for crop, records in sorted(group_by(self.records, lambda record: record.crop).items()):
            if (years := len({record.year for record in records})) < MIN_YEARS:
                yield (
                    f"In a new year, the intervals of {crop} lean on a stated prior, as there "
                    f"{'is only one year' if years == 1 else 'are only two years'} of it."
                )


def _measure_skill(
    records: Sequence[SeasonRecord],
    holdout: HoldoutKind,
    lead: int,
    learner: Mapping[str, float],
    learner_weight: float | None = None,
) -> LevelSkill | None:
    """`learner` has the held-out means of a model of maps by season, whose weight is fitted."""
    rows = []
    for held in _folds(records, holdout):
        known = set(records) - set(held)
        seen_until = {record: date.fromordinal(record.due - lead) for record in held}
        seen_until |= {record: date.max for record in records if record in known}
        levels = fit_levels(seen_until, known, held[0].year, max(lead, SHORTEST_LEAD))
        known -= lost_among(known)
        pasts = group_by(
            filter(known.__contains__, records), lambda record: (record.field_id, record.crop)
        )
        for row, record in enumerate(held):
            if record.crop in levels.averages:
                level = levels.predict(row).mean
                past = [other.mean_yield or 0 for other in pasts[record.field_id, record.crop]]
                average = np.mean(past) if past else levels.averages[record.crop]
                predicted = learner.get(record.id, level)
                rows.append((record.mean_yield, level, predicted, average, bool(past)))
    if not rows:
        return None
    observed, level_means, predicted, average, with_past = np.array(rows, float).T
    error, change = observed - level_means, predicted - level_means
    if learner_weight is None:
        cases = min(len(rows), CASES_PER_YEAR * len({record.year for record in records}))
        prior = np.mean(error**2) / (cases * WEIGHT_SD**2) + 1e-12
        slope = np.mean(error * change) / (np.mean(change**2) + prior)
        learner_weight = float(np.clip(slope, 0, 1))
    errors = np.array([error - learner_weight * change, observed - average])
    rmse, average_rmse = np.sqrt(np.mean(errors**2, axis=1)).tolist()
    counts = len(rows), int(with_past.sum())
    return LevelSkill(holdout, lead, learner_weight, rmse, average_rmse, *counts)


def _folds(records: Sequence[SeasonRecord], holdout: HoldoutKind) -> list[list[SeasonRecord]]:
    if holdout == "year":
        return list(group_by(records, lambda record: record.year).values())
    fields = {name: rank for rank, name in enumerate(sorted({row.field_id for row in records}))}
    return list(group_by(records, lambda record: fields[record.field_id] % FIELD_FOLDS).values())
