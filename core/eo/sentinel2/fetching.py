"""Bringing the cubes of neighbouring seasons up to date, day by day."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import islice

import numpy as np
import shapely
from shapely.geometry import shape

from ...common import progress
from ...common.files import fingerprint
from ...common.scenes import BANDS
from ...common.services import PLANETARY_TOKENS
from ...farm.cube import read_dates, read_scenes
from ...farm.geometry import field_mask
from ...farm.season import Season
from ..periods import Period, merge_periods, period_of
from ..results import DataGap, DownloadResult
from ..web import Client, ServiceError, Settings, gather
from .catalogues import Catalogue, Item, Tokens, catalogues_of, search
from .mosaic import DayReader, SceneResult, TargetField
from .scene_buffer import SceneBuffer

CONNECTIONS = 64
MOST_DAYS_AT_ONCE = 16
MOST_BYTES_AT_ONCE = 200_000_000
# Catalogues add a scene within days. After this long, a period's list is taken as final.
SETTLED = timedelta(days=30)
# Footprints in catalogues are simplified; in degrees.
FOOTPRINT_TOLERANCE = 0.005

ItemsByField = dict[TargetField, dict[date, list[Item]]]
ItemsByDay = dict[date, dict[TargetField, list[Item]]]


class _SeasonState:
    """What a season still needs. The cube decides that; the record only avoids requests."""

    def __init__(self, season: Season, period: Period, choices: object) -> None:
        self.season, self.period, self.failed = season, period, False
        self._request = fingerprint(season.boundary, season.grid, choices)
        record = season.record("sentinel2")
        earlier = record.get("download", {})
        is_intact = season.has("sentinel2") or not record.get("scenes")
        if earlier.get("request") != self._request or not is_intact:
            earlier = {}
        # Days that were cloudy or only partly covered, with the products that were tried.
        self.skipped: dict[str, list[str]] = earlier.get("passed", {})
        self.finished: list[str] | None = earlier.get("finished")

    @property
    def is_finished(self) -> bool:
        if self.finished is None:
            return self.period.is_empty
        return all(map(Period(*map(date.fromisoformat, self.finished)).holds, self.period))

    def complete_days(self, mask: np.ndarray) -> set[date]:
        """The days for which the cube has every band of every pixel of the field."""
        if not self.season.has("sentinel2"):
            return set()
        path, grid = self.season.path("sentinel2"), self.season.grid
        dates = read_dates(path)
        complete = np.ones(len(dates), bool)
        for tile in grid.tiles(256):
            values = read_scenes(path, tile).reflectance
            complete &= values.all(axis=(1, 2, 3), where=mask[grid.window(tile)])
        return set(dates[complete].tolist())

    def has_tried(self, day: date, items: Sequence[Item]) -> bool:
        return {item.product for item in items} <= set(self.skipped.get(str(day), ()))

    def notes(self) -> dict[str, object]:
        return {"request": self._request, "finished": self.finished, "passed": self.skipped}


async def fetch_sentinel2(
    seasons: Sequence[Season],
    settings: Settings,
    *,
    until: date | None,
    catalogue: str,
    keep_cloudy: bool,
) -> DownloadResult:
    catalogues = catalogues_of(catalogue)
    choices = [*(chosen.id for chosen in catalogues), keep_cloudy]
    states = [_SeasonState(season, period_of(season, until), choices) for season in seasons]
    fetch = _SceneDownload(
        [state for state in states if not state.is_finished], settings, keep_cloudy
    )
    if fetch.states:
        await fetch.run(catalogues)
    return fetch.result


class _SceneDownload:
    def __init__(
        self, states: Sequence[_SeasonState], settings: Settings, keep_cloudy: bool
    ) -> None:
        self.states = {
            TargetField(
                state.season.grid, field_mask(state.season), shape(state.season.boundary)
            ): state
            for state in states
        }
        self.settings, self.keep_cloudy = settings, keep_cloudy
        self.result, self.buffer = DownloadResult(), SceneBuffer()

    async def run(self, catalogues: Sequence[Catalogue]) -> None:
        periods = merge_periods(state.period for state in self.states.values())
        found = await gather(
            self._search(catalogue, period) for catalogue in catalogues for period in periods
        )
        candidates = self._match([item for items in found for item in items])
        await self._read(await asyncio.to_thread(self._still_needed, candidates))
        for field, state in self.states.items():
            if (
                candidates[field]
                and not state.failed
                and state.period.last < date.today() - SETTLED
            ):
                state.finished = [str(day) for day in state.period]
            if candidates[field] and (not state.failed or state.season.has("sentinel2")):
                self.buffer.note(state.season, download=state.notes())
        await asyncio.to_thread(self.buffer.store)

    async def _search(self, catalogue: Catalogue, period: Period) -> list[Item]:
        fields = [field for field, state in self.states.items() if period.holds(state.period.first)]
        box = tuple(shapely.total_bounds([field.outline for field in fields]).tolist())
        try:
            return await search(self.settings, catalogue, box, period)
        except ServiceError as error:
            for field in fields:
                self._fail(field, f"{error} Dates that only it lists may be missing.")
            return []

    def _match(self, items: Sequence[Item]) -> ItemsByField:
        fields = list(self.states)
        candidates: ItemsByField = {field: defaultdict(list) for field in fields}
        tree = shapely.STRtree([field.outline for field in fields])
        for item in items:
            for index in tree.query(item.footprint, "dwithin", FOOTPRINT_TOLERANCE):
                if self.states[fields[index]].period.holds(item.day):
                    candidates[fields[index]][item.day].append(item)
        return candidates

    def _still_needed(self, candidates: ItemsByField) -> ItemsByDay:
        needed: ItemsByDay = defaultdict(dict)
        for field, by_day in candidates.items():
            state = self.states[field]
            complete = state.complete_days(field.mask) if by_day else set()
            for day, items in by_day.items():
                if day in complete:
                    continue
                if not (readable := [item for item in items if item.is_readable]):
                    self._fail(field, f"{day}: No listed copy has all bands as public GeoTIFFs.")
                elif not state.has_tried(day, readable):
                    needed[day][field] = readable
        return needed

    async def _read(self, needed: ItemsByDay) -> None:
        daily_pixels = (sum(field.mask.size for field in fields) for fields in needed.values())
        pixels = max(daily_pixels, default=1)
        at_once = np.clip(MOST_BYTES_AT_ONCE // (4 * len(BANDS) * pixels), 1, MOST_DAYS_AT_ONCE)
        waiting, done = iter(sorted(needed)), 0
        running: dict[asyncio.Task[dict[TargetField, SceneResult]], date] = {}
        async with (
            Client("The Sentinel-2 archive", self.settings, CONNECTIONS) as client,
            Client(PLANETARY_TOKENS.label, self.settings, connections=1) as token_client,
        ):
            tokens = Tokens(token_client)
            while done < len(needed):
                progress.advance(done / len(needed), "Downloading Sentinel-2")
                for day in islice(waiting, at_once - len(running)):
                    reader = DayReader(client, tokens, keep_cloudy=self.keep_cloudy)
                    running[asyncio.create_task(reader.read(needed[day]))] = day
                for task in (await asyncio.wait(running, return_when="FIRST_COMPLETED"))[0]:
                    day, done = running.pop(task), done + 1
                    for field, scene in task.result().items():
                        self._keep(field, day, needed[day][field], scene)
                if self.buffer.is_due:
                    await asyncio.to_thread(self.buffer.store)

    def _keep(self, field: TargetField, day: date, items: list[Item], scene: SceneResult) -> None:
        state = self.states[field]
        if isinstance(scene, ServiceError):
            self._fail(field, f"{day}: {scene}")
            return
        if scene:
            self.buffer.add(state.season, day, scene)
            self.result.scenes += 1
            self.result.updated.add(state.season.id)
        if not (scene and field.is_covered_by(scene)):
            state.skipped[str(day)] = sorted({item.product for item in items})
            self.buffer.note(state.season, download=state.notes())

    def _fail(self, field: TargetField, reason: str) -> None:
        self.states[field].failed = True
        self.result.gaps.append(DataGap(self.states[field].season.id, "sentinel2", reason))
