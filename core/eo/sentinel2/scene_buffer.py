"""Buffering scenes, which arrive date by date but are stored season by season."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from itertools import compress
from multiprocessing import current_process
from pathlib import Path
from typing import Any

import numpy as np

from ...common import progress
from ...common.parallel import map_tasks
from ...common.scenes import BANDS, Scenes
from ...farm.cube import merge_scenes, read_dates
from ...farm.locking import locked
from ...farm.omitted_bands import omitted_in, with_omitted
from ...farm.season import Season

SOURCE = "sentinel-2-l2a"
MOST_BYTES = 400_000_000
# How long a finished date may wait to be stored.
CHECKPOINT_SECONDS = 5.0
# HDF5 works in one thread at a time. So many cubes are worth the start of processes.
CUBES_FOR_PROCESSES = 200


@dataclass(frozen=True)
class Scene:
    """One date of one season."""

    reflectance: np.ndarray  # (band, y, x)
    scl: np.ndarray
    origin: str  # a catalogue, or "files"
    offsets: Mapping[str, int]  # what was subtracted from each product that it was made from
    # The bands that its day will still lack. None for a file, which only fills what it has.
    omitted: Collection[str] | None = None


@dataclass
class _Pending:
    season: Season
    scenes: dict[date, Scene] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)


class SceneBuffer:
    """Holds scenes until `store` merges them into their cubes."""

    def __init__(self) -> None:
        self._pending: dict[Path, _Pending] = {}
        self._bytes = 0
        self._checkpoint = time.monotonic() + CHECKPOINT_SECONDS

    def add(self, season: Season, day: date, scene: Scene) -> None:
        self._of(season).scenes[day] = scene
        self._bytes += scene.reflectance.nbytes + scene.scl.nbytes

    def note(self, season: Season, **notes: Any) -> None:
        """Put these in the season's record, once its scenes are stored."""
        self._of(season).notes |= notes

    @property
    def is_due(self) -> bool:
        is_late = bool(self._pending) and time.monotonic() > self._checkpoint
        return is_late or self._bytes > MOST_BYTES

    def store(self) -> None:
        pending, self._pending, self._bytes = self._pending, {}, 0
        start = time.monotonic()
        cubes = sum(bool(season.scenes) for season in pending.values())
        # A cluster's worker may not start processes.
        many = cubes >= CUBES_FOR_PROCESSES and not current_process().daemon
        with progress.listening(progress.Listener()):  # The caller has its own measure of progress.
            list(map_tasks(_store, [*pending.values()], "", processes=many, fewest=0))
        # Each store rewrites the cubes, which must stay a small share of the run.
        end = time.monotonic()
        self._checkpoint = end + max(CHECKPOINT_SECONDS, 10 * (end - start))

    def _of(self, season: Season) -> _Pending:
        return self._pending.setdefault(season.folder, _Pending(season))


def _store(pending: _Pending) -> None:
    season, by_day = pending.season, dict(sorted(pending.scenes.items()))
    with locked(season.folder):
        record = season.record("sentinel2")
        if not season.has("sentinel2") and record.get("scenes"):
            record = {}  # of a cube that has been deleted
        listed, omitted = record.get("scenes", {}), omitted_in(record)
        if any(scene.omitted for scene in by_day.values()):
            for day, scene in by_day.items():
                omitted[day] = omitted.get(day, set()).union(scene.omitted or ())
            # Before the cube, so that a kill cannot leave a missing band unrecorded.
            season.write_record("sentinel2", with_omitted(record, omitted))
        if by_day:
            scenes = Scenes(
                np.array(list(by_day), "datetime64[D]"),
                np.stack([scene.reflectance for scene in by_day.values()]),
                np.stack([scene.scl for scene in by_day.values()]),
            )
            dates = merge_scenes(season.path("sentinel2"), scenes, season.grid)
            for day, scene in by_day.items():
                listed[str(day)] = {"origin": scene.origin, "offsets": scene.offsets}
                if scene.omitted is not None:
                    omitted[day] = set(scene.omitted)
                elif day in omitted:
                    omitted[day] -= set(compress(BANDS, map(np.any, scene.reflectance)))
        # A kill may have come between a cube and its record.
        if season.has("sentinel2") and (by_day or "source" not in record):
            dates = dates if by_day else read_dates(season.path("sentinel2"))
            years = np.unique(dates.astype("datetime64[Y]"))
            credit = f"Contains modified Copernicus Sentinel data {', '.join(years.astype(str))}."
            record |= {"source": SOURCE, "attribution": credit}
        record |= pending.notes | {"scenes": dict(sorted(listed.items()))}
        season.write_record("sentinel2", with_omitted(record, omitted))
