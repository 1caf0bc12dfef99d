"""`export_scenes`: a season's scenes as one dated GeoTIFF each, which any GIS opens safely."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from shapely.geometry import shape

from ...common import progress
from ...common.errors import InputError
from ...common.files import write_bytes
from ...common.scenes import BANDS, REFLECTANCE_SCALE, Scenes, is_clear
from ...common.text import some
from ...farm.cube import read_dates, read_scenes
from ...farm.geometry import field_mask
from ...farm.omitted_bands import describe_omitted
from ...farm.season import Season, credits_of
from ...farm.selection import select_seasons
from ...farm.store import Farm
from ...gis.output_folder import output_folder
from ...gis.rasters import Raster, encode_geotiff
from .names import SCL

# More layers than this make a project unusable.
MOST_SCENES = 1000
MOST_BYTES_AT_ONCE = 200_000_000
# How long the last scene stays on the map.
REVISIT = timedelta(days=5)


def export_scenes(*, farm: Path, output: Path, keep_cloudy: bool, **filters: Any) -> dict[str, Any]:
    chosen = select_seasons(Farm.open(farm).seasons(), **filters)
    seasons = [season for season in chosen if season.has("sentinel2")]
    if (
        count := sum(len(read_dates(season.path("sentinel2"))) for season in seasons)
    ) > MOST_SCENES:
        raise InputError(
            f"These seasons have {count:,} scenes, and the limit is {MOST_SCENES:,}. Choose fewer "
            "with `fields` and `years`.",
            needs=("fields", "years"),
        )
    layers, empty = [], []
    for season in progress.track(chosen, "Writing scenes"):
        paths = _export(season, output / season.id, keep_cloudy) if season in seasons else []
        layers += paths
        empty += [] if paths else [season.title]
    if empty:
        kind = "scene" if keep_cloudy else "clear scene"
        text = f"There is no {kind} of {some(empty)}. Download or import imagery first."
        if not layers:
            raise InputError(text)
        progress.warn(text)
    if text := describe_omitted(seasons):
        progress.warn(text)
    return {"scenes": len(layers), "layers": layers}


def _export(season: Season, folder: Path, keep_cloudy: bool) -> list[Path]:
    """Each file's tags say when it is the latest scene: from `date` to the eve of `until`."""
    inside, days = field_mask(season), read_dates(season.path("sentinel2")).tolist()
    if not keep_cloudy:
        days = [day for day, scene in _read(season, days) if is_clear(scene.scl[:, inside]).any()]
    if not days:
        return []
    ends = dict(zip(days, [*days[1:], days[-1] + REVISIT], strict=True))
    units = dict.fromkeys(BANDS, f"reflectance x {REFLECTANCE_SCALE}")
    credit = credits_of([season], ["sentinel2"])
    field, others = [(season.field, shape(season.boundary))], "the scenes of another farm's field"
    with output_folder(folder, "export_scenes", season.id, field, others) as temporary:
        for day, scene in _read(season, days):
            values = np.concatenate([scene.reflectance[0], scene.scl])
            tags = {"date": str(day), "until": str(ends[day]), "attribution": credit}
            raster = Raster(season.grid, dict(zip((*BANDS, SCL), values, strict=True)), units, tags)
            content = encode_geotiff(raster, values, driver="GTiff", nodata=0, predictor=2)
            write_bytes(temporary / f"{day}.tif", content)
    return [folder / f"{day}.tif" for day in days]


def _read(season: Season, days: Sequence[date]) -> Iterator[tuple[date, Scenes]]:
    """The scenes of these days, read in batches, since a cube's chunks span many dates."""
    size = max(1, MOST_BYTES_AT_ONCE // (2 * len(BANDS) * season.grid.width * season.grid.height))
    for start in range(0, len(days), size):
        batch = days[start : start + size]
        before = batch[-1] + timedelta(days=1)
        scenes = read_scenes(season.path("sentinel2"), season.grid, start=batch[0], before=before)
        for day in batch:
            yield day, scenes.select(scenes.dates == np.datetime64(day))
