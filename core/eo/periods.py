"""The days for which a season needs data."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import NamedTuple

from shapely.geometry import shape

from ..farm.season import Season

# How long after its calendar's harvest a crop without a harvest date may still stand.
LATE_HARVEST = timedelta(days=60)


class Period(NamedTuple):
    first: date
    last: date

    def holds(self, day: date) -> bool:
        return self.first <= day <= self.last

    @property
    def is_empty(self) -> bool:
        return self.last < self.first


def period_of(season: Season, until: date | None = None) -> Period:
    """From seeding to the harvest, `until` or today, whichever comes first."""
    end = season.harvest_date
    if end is None:
        lat = shape(season.boundary).centroid.y
        end = season.calendar.harvest_after(season.seeding_date, lat=lat) + LATE_HARVEST
    return Period(season.seeding_date, min(end, until or end, date.today()))


def merge_periods(periods: Iterable[Period], gap: timedelta = timedelta(days=1)) -> list[Period]:
    """The fewest periods that cover these, bridging gaps up to `gap`."""
    result: list[Period] = []
    for period in sorted(period for period in periods if not period.is_empty):
        if result and period.first - result[-1].last <= gap:
            result[-1] = Period(result[-1].first, max(result[-1].last, period.last))
        else:
            result.append(period)
    return result


def local_day(utc: datetime, lon: float) -> date:
    """The date on the ground. A morning over Australia is still the day before in UTC."""
    return (utc + timedelta(hours=lon / 15)).date()
