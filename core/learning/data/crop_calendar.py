"""When a crop is expected to be harvested, judged from its seeding date alone.

Models count time back from about that day. The true harvest date is unknown in season, so it must
never place a scene on the time axis.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import numpy as np

from ...common.crops import find_crop
from .labelled_season import Example

YEAR = 365.25
# Sowings further apart are different kinds of season, such as winter and spring wheat.
SOWING_LEEWAY = 75
# Days by which harvests may differ on one time axis: of one kind of season, and of several.
SEASON_LEEWAY, CROP_LEEWAY = 10, 35
WINTER_CROP_DAYS = 240
# Squared days of seeding spread at which the data count as much as the usual catching up.
PRIOR_SPREAD = 400.0


@dataclass(frozen=True)
class Timing:
    """One kind of season."""

    crop: str
    southern: bool
    seeding: float  # day of the year
    length: float  # days
    # The days by which a day's later seeding shortens the season: nearly one for winter crops.
    catch_up: float
    wait: float = 0  # days from the usual harvest to the end of the time axis

    def delay(self, seeding: date) -> float:
        return _wrapped(_day_of_year(seeding) - self.seeding)


@dataclass(frozen=True)
class Calendar:
    timings: list[Timing]

    @classmethod
    def fit(cls, examples: Sequence[Example]) -> "Calendar":
        timings: list[Timing] = []
        for southern in (False, True):
            crops = defaultdict(list)
            for each in examples:
                if each.harvest and each.southern == southern:
                    length = (each.harvest - each.seeding).days
                    crops[each.crop].append((_day_of_year(each.seeding), length))
            found = (_timings(crop, southern, *np.array(own).T) for crop, own in crops.items())
            timings += _aligned([each for own in found for each in own])
        return cls(timings)

    def is_unlike(self, crop: str, seeding: date, southern: bool) -> bool:
        """Whether the crop is known in this hemisphere, but only sown at other times of year."""
        known = any((each.crop, each.southern) == (crop, southern) for each in self.timings)
        return known and self._timing(crop, seeding, southern) is None

    def harvest(self, crop: str, seeding: date, southern: bool) -> date:
        timing = self._timing(crop, seeding, southern)
        if timing is None:
            return find_crop(crop).harvest_after(seeding, lat=-45 if southern else 45)
        length = max(timing.length - timing.catch_up * timing.delay(seeding), timing.length / 3)
        return seeding + timedelta(days=round(length))

    def end(self, crop: str, seeding: date, southern: bool) -> date:
        """Where the time axis ends.

        Fields that ripen together share that day, so that a step holds the same scenes for all of
        them, and one scene's haze is not taken for a difference between fields.
        """
        harvest = self.harvest(crop, seeding, southern)
        if (timing := self._timing(crop, seeding, southern)) is None:
            return harvest
        late = np.clip((1 - timing.catch_up) * timing.delay(seeding), -SEASON_LEEWAY, SEASON_LEEWAY)
        return harvest + timedelta(days=round(timing.wait - late))

    def _timing(self, crop: str, seeding: date, southern: bool) -> Timing | None:
        own = (each for each in self.timings if (each.crop, each.southern) == (crop, southern))
        return next((each for each in own if abs(each.delay(seeding)) <= SOWING_LEEWAY), None)


def last_day(as_of: date, harvest: date | None, expected: date) -> date | None:
    """The last day whose data count, or None once the field is known to be harvested.

    Without that knowledge, a scene after the `expected` harvest may show stubble.
    """
    return None if harvest and harvest <= as_of else min(as_of, expected)


def _timings(
    crop: str, southern: bool, seeding: np.ndarray, length: np.ndarray
) -> Iterator[Timing]:
    """The commonest kind of season first."""
    days = np.arange(1, 366)
    while len(seeding):
        nearness = np.maximum(1 - (_wrapped(seeding - days[:, None]) / SOWING_LEEWAY) ** 2, 0)
        usual = days[nearness.sum(1).argmax()]
        own = np.abs(_wrapped(seeding - usual)) <= SOWING_LEEWAY
        delay = _wrapped(seeding[own] - usual)
        spread = delay - delay.mean()
        prior = 0.85 if np.median(length[own]) > WINTER_CROP_DAYS else 0.5
        slope = (PRIOR_SPREAD * prior - spread @ length[own]) / (PRIOR_SPREAD + spread @ spread)
        catch_up = float(np.clip(slope, 0, 1))
        typical = float(np.median(length[own] + catch_up * delay))
        yield Timing(crop, southern, float(usual), typical, catch_up)
        seeding, length = seeding[~own], length[~own]


def _aligned(timings: list[Timing]) -> list[Timing]:
    """Each kind of season waits for the last of those that are harvested soon after it."""
    harvests = np.array([each.seeding + each.length for each in timings])
    days, last = _wrapped(harvests - harvests[:1]), np.inf
    aligned = list(timings)
    for index in np.argsort(-days):
        last = last if last - days[index] <= CROP_LEEWAY else days[index]
        aligned[index] = replace(timings[index], wait=float(last - days[index]))
    return aligned


def _day_of_year(day: date) -> int:
    return day.timetuple().tm_yday


def _wrapped(days: Any) -> Any:
    return (days + YEAR / 2) % YEAR - YEAR / 2
