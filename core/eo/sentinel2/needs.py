"""What a season's cube still lacks. The cube decides that; its record only saves work."""

from collections.abc import Collection, Sequence
from datetime import date, timedelta
from functools import cached_property

import numpy as np
from shapely.geometry import shape

from ...common.files import fingerprint
from ...common.scenes import BANDS
from ...farm.cube import read_dates, read_scenes
from ...farm.geometry import field_mask
from ...farm.omitted_bands import omitted_in
from ...farm.season import Season
from ..periods import Period, period_of
from .catalogues import Item
from .mosaic import StoredBands, TargetField

# Catalogues add a scene within days. After this long, a day's list is taken as final,
# except that a whole season is searched once more after its end, for scenes that were backfilled.
SETTLED = timedelta(days=30)
DAY = timedelta(days=1)


class SeasonNeeds:
    """`period` is the part of the season that must be searched for the `bands`."""

    def __init__(
        self, season: Season, until: date | None, bands: Collection[str], choices: object
    ) -> None:
        self.season, self._bands = season, set(bands)
        self._request = fingerprint(season.boundary, season.grid, choices)
        record = season.record("sentinel2")
        self._has_cube = season.has("sentinel2")
        self._listed = record.get("scenes", {})
        self._omitted = omitted_in(record) if self._has_cube else {}
        self._lacking = {
            day
            for day, omitted in self._omitted.items()
            if omitted & self._bands and day <= (until or day)
        }
        earlier = record.get("download", {})
        if earlier.get("request") != self._request or (self._listed and not self._has_cube):
            earlier = {}
        # Days that were cloudy or only partly covered, with the products that were tried.
        self._passed: dict[str, list[str]] = earlier.get("passed", {})
        if self._lacking or self._bands - set(earlier.get("bands", " ".join(BANDS)).split()):
            earlier = {}
        # Later days than the finished ones, for which the cube has the bands of every pixel.
        self._complete = set(map(date.fromisoformat, earlier.get("complete", ())))
        self.finished: Period | None = None
        # A forecast may have fetched days that a later harvest date puts outside the season.
        first, last = period_of(season, until)
        self.period = Period(min([first, *self._lacking]), max([last, *self._lacking]))
        if earlier.get("finished"):
            finished = Period(*map(date.fromisoformat, earlier["finished"]))
            is_ending = finished.last < last < date.today() - SETTLED
            if finished.holds(first) and not (is_ending and last == period_of(season).last):
                self.finished, self.period = finished, Period(finished.last + DAY, last)
        self._settled = min(self.period.last, date.today() - SETTLED - DAY)
        self.has_news = self.has_failed = False

    @cached_property
    def field(self) -> TargetField:
        return TargetField(self.season.grid, field_mask(self.season), shape(self.season.boundary))

    def unlisted(self, listed: Collection[date]) -> list[date]:
        """Stored days that lack bands, and that the search has not found."""
        return sorted(self._lacking.difference(listed))

    def is_done(self, day: date, items: Sequence[Item]) -> bool:
        if self.lacks(day):
            return False
        readable = {item.product for item in items if item.is_readable}
        if day in self._complete or (readable and readable <= set(self._passed.get(str(day), ()))):
            return True
        self.has_news = True
        if is_complete := self._bands <= self._whole_bands.get(day, set()):
            self._complete.add(day)
        return is_complete

    def lacks(self, day: date) -> bool:
        """Whether the cube has the day, but not all of the wanted bands."""
        return day in self._lacking

    def bands_for(self, day: date) -> set[str]:
        return self._bands & self._omitted[day] if self.lacks(day) else self._bands

    def stored(self, day: date, items: Sequence[Item]) -> StoredBands:
        """What need not be fetched again of a day that lacks bands."""
        ids = self._listed.get(str(day), {}).get("offsets", {})
        products = {item.product for item in items if item.id in ids}
        return StoredBands(products, self._whole_bands.get(day, set()) - self._omitted[day])

    def mark_read(self, day: date, items: Sequence[Item], *, is_complete: bool) -> None:
        self.has_news = True
        if is_complete:
            self._complete.add(day)
        else:
            self._passed[str(day)] = sorted({item.product for item in items})

    def mark_failed(self, day: date) -> None:
        self.has_failed, self._settled = True, min(self._settled, day - DAY)

    def finish(self) -> None:
        """All listed days have been tried, so the old ones need never be searched again."""
        if self.period.holds(self._settled):
            # A few more days of a standing crop are quicker to search again than to record.
            is_brief = self.finished and self._settled - self.period.first < SETTLED
            is_worth_noting = not is_brief or self._settled == period_of(self.season).last
            self.finished = Period((self.finished or self.period).first, self._settled)
            self._complete = {day for day in self._complete if not self.finished.holds(day)}
            self.has_news |= is_worth_noting and self._settled == self.period.last

    def notes(self) -> dict[str, object]:
        return {
            "request": self._request,
            "bands": " ".join(sorted(self._bands)),
            "finished": self.finished,
            "complete": sorted(self._complete),
            "passed": self._passed,
        }

    @cached_property
    def _whole_bands(self) -> dict[date, set[str]]:
        """For each of the cube's days, the bands that it has for every pixel of the field."""
        if not self._has_cube:
            return {}
        path, grid = self.season.path("sentinel2"), self.season.grid
        dates = read_dates(path)
        dates = dates[dates >= np.datetime64(self.period.first)]
        if self._complete.issuperset(dates.tolist()):
            return {}
        whole = np.ones((len(dates), len(BANDS)), bool)
        for tile in grid.tiles(256):
            scenes = read_scenes(path, tile, start=self.period.first)
            # Another download may have added dates meanwhile.
            values = scenes.reflectance[np.isin(scenes.dates, dates)]
            whole &= values.all(axis=(2, 3), where=self.field.mask[grid.window(tile)])
        names = np.array(BANDS)
        return {
            day: set(names[row].tolist()) for day, row in zip(dates.tolist(), whole, strict=True)
        }
