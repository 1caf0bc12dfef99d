"""Estimating a crop's harvest date from its seeding date alone.

Models count time back from about that day. The true harvest date is unknown during the season, so
using it to place scenes on the time axis would leak information. Instead, a field's time axis moves
by the days that its curve so far runs ahead of its crop's usual curve, or behind it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import numpy as np

from ...common.crops import find_crop
from ...common.development import Development, GreenCurve, UsualCurve
from .labelled_season import LabelledSeason

YEAR = 365.25
# Sowings more days apart than this are different season types, such as winter and spring wheat.
SOWING_LEEWAY = 75
# Days by which harvests may differ and still share a time axis: within a season type, and across.
SEASON_LEEWAY, CROP_LEEWAY = 10, 35
WINTER_CROP_DAYS = 240
# The weight of the prior for `catch_up`, as a sum of squared deviations of seeding dates in days.
PRIOR_SPREAD = 400.0


@dataclass(frozen=True)
class SeasonType:
    crop: str
    southern: bool
    seeding: float  # day of the year
    length: float  # days
    # Days by which the season shortens for each day of later seeding: nearly 1 for winter crops.
    catch_up: float
    wait: float = 0  # days from the usual harvest to the end of the time axis
    curve: UsualCurve | None = None  # by days from that end; without one, time is the calendar's

    def delay(self, seeding: date) -> float:
        return _wrapped(seeding.timetuple().tm_yday - self.seeding)


@dataclass(frozen=True)
class CropCalendar:
    season_types: list[SeasonType]

    @classmethod
    def fit(cls, dataset: Sequence[LabelledSeason]) -> "CropCalendar":
        season_types: list[SeasonType] = []
        for southern in (False, True):
            crops = defaultdict(list)
            for season in dataset:
                if season.harvest and season.southern == southern:
                    length = (season.harvest - season.seeding).days
                    crops[season.crop].append((season.seeding.timetuple().tm_yday, length))
            by_crop = (_cluster(crop, southern, *np.array(rows).T) for crop, rows in crops.items())
            season_types += _align([kind for kinds in by_crop for kind in kinds])
        return cls(season_types)

    def with_curves(self, seasons: Sequence[tuple[LabelledSeason, GreenCurve]]) -> "CropCalendar":
        """With each season type's usual curve."""
        curves = defaultdict(list)
        for season, curve in seasons:
            sown = (season.crop, season.seeding, season.southern)
            curves[self._match(*sown)].append((curve, self.end(*sown)))
        return CropCalendar(
            [
                replace(kind, curve=UsualCurve.fit(curves[kind])) if curves[kind] else kind
                for kind in self.season_types
            ]
        )

    def development(
        self, crop: str, seeding: date, southern: bool, curve: GreenCurve
    ) -> Development:
        """How a field's curve compares with the usual one."""
        if not ((kind := self._match(crop, seeding, southern)) and kind.curve):
            return Development()
        return kind.curve.compare(curve, self.end(crop, seeding, southern))

    def is_off_season(self, crop: str, seeding: date, southern: bool) -> bool:
        """Whether the crop is known in this hemisphere, but only sown at other times of year."""
        return bool(self._types_of(crop, southern)) and self._match(crop, seeding, southern) is None

    def harvest(self, crop: str, seeding: date, southern: bool) -> date:
        if (kind := self._match(crop, seeding, southern)) is None:
            return find_crop(crop).harvest_after(seeding, lat=-45 if southern else 45)
        length = max(kind.length - kind.catch_up * kind.delay(seeding), kind.length / 3)
        return seeding + timedelta(days=round(length))

    def end(self, crop: str, seeding: date, southern: bool) -> date:
        """The last day of the time axis.

        Fields that ripen together share that day, so that a step holds the same scenes for all of
        them, and one scene's haze is not taken for a difference between fields.
        """
        harvest = self.harvest(crop, seeding, southern)
        if (kind := self._match(crop, seeding, southern)) is None:
            return harvest
        late = np.clip((1 - kind.catch_up) * kind.delay(seeding), -SEASON_LEEWAY, SEASON_LEEWAY)
        return harvest + timedelta(days=round(kind.wait - late))

    def _types_of(self, crop: str, south: bool) -> list[SeasonType]:
        return [kind for kind in self.season_types if (kind.crop, kind.southern) == (crop, south)]

    def _match(self, crop: str, seeding: date, southern: bool) -> SeasonType | None:
        kinds = self._types_of(crop, southern)
        return next((kind for kind in kinds if abs(kind.delay(seeding)) <= SOWING_LEEWAY), None)


def cutoff_date(as_of: date, harvest: date | None, expected: date) -> date | None:
    """The last day whose data may be used, or None once the field is known to be harvested.

    While the harvest date is unknown, a scene after the `expected` one may show stubble.
    """
    return None if harvest and harvest <= as_of else min(as_of, expected)


def _cluster(
    crop: str, southern: bool, seeding: np.ndarray, length: np.ndarray
) -> Iterator[SeasonType]:
    """Group seeding days into season types, the commonest first."""
    days = np.arange(1, 366)
    while len(seeding):
        nearness = np.maximum(1 - (_wrapped(seeding - days[:, None]) / SOWING_LEEWAY) ** 2, 0)
        usual = days[nearness.sum(1).argmax()]
        near = np.abs(_wrapped(seeding - usual)) <= SOWING_LEEWAY
        delay = _wrapped(seeding[near] - usual)
        spread = delay - delay.mean()
        prior = 0.85 if np.median(length[near]) > WINTER_CROP_DAYS else 0.5
        slope = (PRIOR_SPREAD * prior - spread @ length[near]) / (PRIOR_SPREAD + spread @ spread)
        catch_up = float(np.clip(slope, 0, 1))
        typical = float(np.median(length[near] + catch_up * delay))
        yield SeasonType(crop, southern, float(usual), typical, catch_up)
        seeding, length = seeding[~near], length[~near]


def _align(kinds: list[SeasonType]) -> list[SeasonType]:
    """Give season types with nearby harvests one time axis, which ends at the latest of them."""
    harvests = np.array([kind.seeding + kind.length for kind in kinds])
    days, last = _wrapped(harvests - harvests[:1]), np.inf
    aligned = list(kinds)
    for index in np.argsort(-days):
        last = last if last - days[index] <= CROP_LEEWAY else days[index]
        aligned[index] = replace(kinds[index], wait=float(last - days[index]))
    return aligned


def _wrapped(days: Any) -> Any:
    return (days + YEAR / 2) % YEAR - YEAR / 2
