"""Writing a season in the dataset's per-field format."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from shapely.geometry import shape

from ..common.covariates import SOIL_PROPERTIES, SOILGRIDS_SCALES
from ..common.crops import find_crop
from ..common.files import to_json
from ..common.scenes import BANDS
from ..farm.cube import read_scenes
from ..farm.geometry import field_mask
from ..farm.weather import read_weather
from ..farm.weighed import credible_tonnes
from ..gis.rasters import Raster, encode_geotiff, read_raster
from . import layout
from .naming import NamedSeason
from .weather import write_daily


@rasterio.env.ensure_env  # once, and not for each of some 150 files
def write_season(named: NamedSeason, root: Path) -> None:
    """Write below `root`, which the caller publishes once it is complete."""
    season, name, grid = named.season, named.name, named.season.grid
    folder = root / named.country / name

    def write(path: str, bands: Mapping[str, np.ndarray], nodata: float = math.nan) -> None:
        values = np.stack(list(bands.values()))
        options = {"driver": "GTiff", "zlevel": 1, "nodata": nodata}
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(encode_geotiff(Raster(grid, bands), values, **options))

    yields = read_raster(season.path("yield"), grid).bands
    for band, path in layout.YIELD_FILES.items():
        values = np.nan_to_num(yields[band], nan=layout.YIELD_NODATA)
        write(path, {band: values}, layout.YIELD_NODATA)
    scenes = read_scenes(season.path("sentinel2"), grid)
    # The dataset's own scenes are cut to a boundary that it does not ship.
    inside = bool(season.record(layout.RECORD)) | field_mask(season) | np.isfinite(yields["mean"])
    for date, reflectance, scl in zip(scenes.dates, scenes.reflectance, scenes.scl, strict=True):
        day = str(date).replace("-", "")
        bands = dict(zip(BANDS, reflectance * inside, strict=True))
        write(layout.SCENE_FILE.format(day=day), bands, nodata=0)
        write(layout.SCL_FILE.format(day=day), {"SCL": scl * inside}, nodata=0)

    if season.has("soil"):
        soil = read_raster(season.path("soil"), grid).bands
        for layer in SOIL_PROPERTIES:
            bands = {band: soil[band] * SOILGRIDS_SCALES[band] for band in layout.soil_bands(layer)}
            write(layout.SOIL_FILE.format(layer=layer, name=name), bands)
    if season.has("terrain"):
        for layer, values in read_raster(season.path("terrain"), grid).bands.items():
            write(layout.TERRAIN_FILE.format(layer=layer, name=name), {layer: values})
    if season.has("weather"):
        table = folder / layout.WEATHER_FILE.format(name=name)
        table.parent.mkdir()
        write_daily(table, read_weather(season.path("weather")))
    metadata = to_json(metadata_of(named), indent=1)
    (folder / layout.METADATA_FILE.format(name=name)).write_bytes(metadata.encode())


def metadata_of(named: NamedSeason) -> dict[str, Any]:
    """Derived values, overridden by imported metadata, overridden by the farm's present facts."""
    season, crop = named.season, find_crop(named.season.crop)
    centre, harvest = shape(season.boundary).centroid, season.record("yield")
    weighed = credible_tonnes(season)
    label = season.review.label
    assert season.harvest_date
    derived = {
        "year": season.year,
        "adm_units": {"country": season.country, "adm_1": None, "adm_2": None},
        "centroid_latitude_wgs84": centre.y,
        "centroid_longitude_wgs84": centre.x,
        "projected_crs_epsg": rasterio.CRS.from_string(season.grid.crs).to_epsg(),
        "area_calculated": season.area_ha,
        "area_ground_truth": season.area_ha,
        "yield_ground_truth": weighed / season.area_ha if weighed else layout.UNKNOWN,
        "min_yield_per_hectare": 0,
        "max_yield_per_hectare": crop.max_yield,
        "standard_moisture": harvest.get("moisture_basis", crop.standard_moisture),
        "quality_density": None,
    }
    current = {
        "field_shared_name": named.name,
        "crop": season.crop,
        "data_provider": named.provider,
        "farm_identifier": named.farm,
        "seeding_date": season.seeding_date.strftime(layout.DATE_FORMAT),
        "seeding_date_type": named.seeding_type,
        "harvesting_date": season.harvest_date.strftime(layout.DATE_FORMAT),
        "yieldmap_quality": label and label.capitalize(),
        layout.ORIGIN_KEY: layout.origin_of(season),
    }
    imported = season.record(layout.RECORD).get("metadata", {})
    return dict(sorted((derived | imported | current).items()))
