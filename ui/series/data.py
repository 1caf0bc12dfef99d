"""What the time-series dock shows, worked out from a season's files on any thread."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qgis.core import QgsPointXY
from qgis.PyQt.QtGui import QImage

from ...core.common.grid import Grid
from ...core.common.pixel_statistics import finite_mean
from ...core.common.scenes import BANDS, INDICES, MIN_CLEAR_SHARE, TRUE_COLOUR, Scenes
from ...core.common.screen_rule import SCREEN_BANDS, screened_without_numba
from ...core.farm.forecasts import Forecast, forecast_series, usable_forecast, withheld_note
from ...core.farm.season import Season
from ...core.farm.visits import Scouting, scouting_of
from ..farm.coordinates import Pixel
from ..farm.files import Bands, field_pixels, read_bands, read_scenes, read_weather, read_yield
from ..rendering import true_colour
from .charts import PROBE_COLOURS

PERCENTILES = (10, 50, 90)


@dataclass(frozen=True)
class FieldPercentiles:
    """A band or index over a field's clear pixels."""

    variable: str
    dates: np.ndarray
    clear_share: np.ndarray
    percentiles: np.ndarray  # (PERCENTILES, time), NaN on cloudy dates

    @property
    def cloudy(self) -> np.ndarray:
        return self.clear_share < MIN_CLEAR_SHARE


@dataclass(frozen=True)
class SiteValues:
    """Yield, terrain and soil of one pixel, or their means over a field."""

    measured: float
    predicted: tuple[float, float, float]  # with the interval's lower and upper end
    terrain: dict[str, float]
    soil: dict[str, float]


@dataclass(frozen=True)
class FieldSeries:
    season: Season
    spread: FieldPercentiles
    weather: Bands
    site_values: SiteValues
    maps: dict[str, np.ndarray]  # Measured, Predicted
    moisture_bases: dict[str, float | None]  # of the same two maps
    prediction: dict[str, Any]
    withheld: str  # why a stored prediction is not shown
    forecasts: list[tuple[Forecast, bool]]  # by day, each with whether it still holds
    scouting: Scouting | None


@dataclass(frozen=True)
class Probe:
    """One pixel of one season."""

    name: str
    place: QgsPointXY  # lon/lat
    season: Season
    scenes: Scenes
    clear: np.ndarray
    site_values: SiteValues

    @property
    def colour(self) -> str:
        return PROBE_COLOURS[self.name]

    def series(self, variable: str) -> tuple[np.ndarray, np.ndarray]:
        """The value on each date, and whether the pixel was clear then."""
        values = self.scenes.values(variable).ravel()
        return values, self.clear & np.isfinite(values)


def read_field(season: Season, variable: str) -> FieldSeries:
    inside = field_pixels(season)
    rasters = _rasters(season)
    record = season.record("prediction") if rasters[1] else {}
    records = {"Measured": season.record("yield"), "Predicted": record}
    maps = {"Measured": rasters[0].get("mean"), "Predicted": rasters[1].get("yield")}
    # The field's interval is not the mean of its pixels' intervals.
    predicted = [record.get(name) for name in ("mean", "mean_lower", "mean_upper")]
    site_values = _site_values(rasters, inside)
    site_values.terrain.pop("aspect", None)  # Directions have no mean.
    return FieldSeries(
        season,
        _spread(season, variable, inside),
        read_weather(season),
        replace(site_values, predicted=tuple(np.array(predicted, float))),
        {name: values for name, values in maps.items() if values is not None},
        {name: stored.get("moisture_basis") for name, stored in records.items()},
        record,
        withheld_note(season),
        forecast_series(season),
        scouting_of(season),
    )


def read_probe(name: str, place: QgsPointXY, season: Season, pixel: Pixel) -> Probe:
    grid = season.grid.part(row=pixel[0], column=pixel[1], height=1, width=1)
    site_values = _site_values(_rasters(season, grid), np.ones(grid.shape, bool))
    scenes = read_scenes(season, [*BANDS, "SCL"], grid)
    return Probe(name, place, season, scenes, screened_without_numba(scenes).ravel(), site_values)


def read_pictures(season: Season) -> dict[np.datetime64, QImage]:
    scenes = read_scenes(season, TRUE_COLOUR, season.grid)
    return dict(zip(scenes.dates, true_colour(scenes), strict=True))


def _spread(season: Season, variable: str, inside: np.ndarray) -> FieldPercentiles:
    bands = {*INDICES.get(variable, [variable]), *SCREEN_BANDS, "B8A", "SCL"}
    scenes = read_scenes(season, bands, season.grid)
    values = scenes.values(variable)[:, inside]
    clear = screened_without_numba(scenes)[:, inside] & np.isfinite(values)
    share = clear.mean(axis=1)
    percentiles = np.full((len(PERCENTILES), len(share)), np.nan)
    for index in np.flatnonzero(share >= MIN_CLEAR_SHARE):
        percentiles[:, index] = np.percentile(values[index, clear[index]], PERCENTILES)
    return FieldPercentiles(variable, scenes.dates, share, percentiles)


def _rasters(season: Season, grid: Grid | None = None) -> list[Bands]:
    predicted = read_bands(season, "prediction", grid) if usable_forecast(season) else {}
    others = [read_bands(season, product, grid) for product in ("terrain", "soil")]
    return [read_yield(season, grid), predicted, *others]


def _site_values(rasters: list[Bands], where: np.ndarray) -> SiteValues:
    measured, predicted, terrain, soil = (
        {name: finite_mean(values[where]) for name, values in bands.items()} for bands in rasters
    )
    value, lower, upper = (predicted.get(name, np.nan) for name in ("yield", "lower", "upper"))
    return SiteValues(measured.get("mean", np.nan), (value, lower, upper), terrain, soil)
