"""Farms, seasons and models as Python objects, whose data come as xarray Datasets."""

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import shapely.geometry
import xarray

from .core.common import progress
from .core.common.covariates import WEATHER
from .core.common.crops import find_crop
from .core.common.errors import InputError
from .core.common.scenes import BANDS
from .core.farm import season as stored
from .core.farm import store
from .core.farm.cube import growing_scenes
from .core.farm.forecasts import withheld_note
from .core.farm.omitted_bands import describe_omitted
from .core.farm.selection import select_seasons
from .core.farm.weather import read_weather
from .core.gis.datasets import georeference, to_dataset
from .core.gis.layer_reader import read_output
from .core.gis.rasters import Raster, read_raster
from .core.harvest.ingest.map_refresh import refresh_yield_maps
from .core.tools.catalogue import TOOLS

_Device = Literal["auto", "cpu", "cuda", "mps"]
_Label = Literal["good", "average", "bad", "unlabelled"]

# The API accepts and refuses the same values as these tools do.
_PARAMETERS = {
    parameter.name: parameter
    for tool in ("train", "predict")
    for parameter in TOOLS[tool].parameters
}
_MADE_BY = {
    "points": "add_harvests",
    "yield": "add_harvests",
    "sentinel2": "download_eo or import_scenes",
    "prediction": "predict",
}


@dataclasses.dataclass(frozen=True)
class Season:
    """One crop on one field, from seeding to harvest. Get it from `Farm.seasons`.

    Its rasters share one 10 m grid. A method raises `InputError` if the season lacks its data.

    Attributes
    ----------
    id
        Unique within the farm.
    field, crop, year, country, region
        The field's name, the crop, the year of the harvest, the country and the client.
    seeding_date, harvest_date
        The harvest's date is its first day, or None while the crop stands.
    area_ha, boundary
        The field's area, and its outline in longitude and latitude.
    label
        A person's judgement of the yield map: "good", "average", "bad" or None.
    folder
        Where the season's files are.
    """

    id: str
    field: str
    crop: str
    year: int
    country: str
    region: str
    seeding_date: date
    harvest_date: date | None
    area_ha: float
    label: str | None
    boundary: shapely.Geometry = dataclasses.field(repr=False)
    folder: Path = dataclasses.field(repr=False)

    def scenes(self, *, as_of: date | str | None = None) -> xarray.Dataset:
        """Read the Sentinel-2 scenes from seeding until the day before harvest.

        Parameters
        ----------
        as_of
            Leaves out the scenes after this day.

        Returns
        -------
        xarray.Dataset
            Over `time`, `y` and `x`: the twelve bands as surface reflectance, NaN for nodata;
            the scene classification `SCL`; and `clear`, true for vegetation and bare ground.

        Examples
        --------
        >>> scenes = season.scenes()
        >>> clear = scenes.where(scenes.clear)
        >>> ndvi = (clear.B08 - clear.B04) / (clear.B08 + clear.B04)
        """
        season, day = self._having("sentinel2"), _parse("as_of", as_of)
        if text := describe_omitted([season], until=day):
            progress.warn(text)
        scenes = growing_scenes(season, day)
        layers = {band: scenes.values(band) for band in BANDS}
        layers |= {"SCL": scenes.scl, "clear": scenes.clear}
        dataset = xarray.Dataset(
            {name: (("time", "y", "x"), values) for name, values in layers.items()},
            {"time": scenes.dates.astype("datetime64[ns]")},
            {"attribution": stored.credits_of([season], ["sentinel2"])},
        )
        return georeference(dataset, season.grid)

    def yield_map(self) -> xarray.Dataset:
        """Read the measured yield. A map that is out of date is rebuilt first.

        Returns
        -------
        xarray.Dataset
            Each pixel's `mean` and `std` in t/ha at standard moisture, and its `count` of points.

        Examples
        --------
        >>> season.yield_map()["mean"].units
        't/ha'
        """
        return to_dataset(self._raster("yield"))

    def points(self) -> gpd.GeoDataFrame:
        """Read the harvester's points behind the yield map, which is first brought up to date.

        Returns
        -------
        geopandas.GeoDataFrame
            All points. For those that cleaning removed, the column `reason` names the rule.

        Examples
        --------
        >>> removed_by_rule = season.points()["reason"].value_counts()
        """
        return read_output(self._having("points").path("points"))

    def weather(self) -> xarray.Dataset:
        """Read the daily weather.

        Returns
        -------
        xarray.Dataset
            Over `time`: `temp_mean`, `temp_max` and `temp_min` in °C, and `precipitation` in mm.

        Examples
        --------
        >>> monthly_rain = season.weather().precipitation.resample(time="MS").sum()
        """
        days = read_weather(self._having("weather").path("weather"))
        variables = {name: ("time", days[name], {"units": unit}) for name, unit in WEATHER.items()}
        return xarray.Dataset(variables, {"time": days.index.to_numpy()})

    def soil(self) -> xarray.Dataset:
        """Read the soil properties.

        Returns
        -------
        xarray.Dataset
            One variable for each property and depth in cm.

        Examples
        --------
        >>> season.soil()["clay_0-5"].units
        '%'
        """
        return to_dataset(self._raster("soil"))

    def terrain(self) -> xarray.Dataset:
        """Read the elevation and its derivatives.

        Returns
        -------
        xarray.Dataset
            `dem`, `slope`, `aspect`, `curvature`, and the topographic wetness index `twi`.

        Examples
        --------
        >>> steep = season.terrain().slope > 5
        """
        return to_dataset(self._raster("terrain"))

    def prediction(self) -> xarray.Dataset:
        """Read the prediction for the latest day that the tool `predict` has stored.

        It is withheld once the season's crop, dates, boundary or history have changed.

        Returns
        -------
        xarray.Dataset
            The same variables and attributes as from `Model.predict`.

        Examples
        --------
        >>> tonnes = season.prediction().attrs["tonnes"]
        """
        summary = self._having("prediction").record("prediction")
        return _prediction_dataset(self._raster("prediction"), summary)

    def forecast(
        self,
        *,
        as_of: date | str | None = None,
        level: float = 90,
        typical_yield: float | None = None,
    ) -> xarray.Dataset:
        """Forecast from the client's past harvests, with no model. This stores nothing.

        Parameters
        ----------
        as_of, level, typical_yield
            As for `Model.predict`.

        Returns
        -------
        xarray.Dataset
            As from `Model.predict`. Its `novelty` is NaN.

        Examples
        --------
        >>> basis = season.forecast(as_of=f"{season.year}-06-13", typical_yield=7.5).basis
        """
        return _forecast(None, self, as_of, level, typical_yield)

    def _having(self, product: stored.Product) -> stored.Season:
        """The season as it is on disk now, including any corrections made since it was listed."""
        season = stored.load_season(self.folder)
        if product in ("yield", "points"):
            refresh_yield_maps([season])
        if not season.has(product):
            tool = _MADE_BY.get(product, "download_eo")
            raise InputError(f"{season.title} has no {season.path(product).name}. Run {tool}.")
        if product == "prediction" and (note := withheld_note(season)):
            raise InputError(f"{season.title}: {note}")
        return season

    def _raster(self, product: stored.Product) -> Raster:
        season = self._having(product)
        return read_raster(season.path(product), season.grid)


@dataclasses.dataclass(frozen=True)
class Farm:
    """A folder of seasons. Get it from `open_farm`. The tools take it as their `farm`."""

    folder: Path

    def __fspath__(self) -> str:
        return str(self.folder)

    def seasons(
        self,
        *,
        crops: str | Iterable[str] | None = None,
        years: int | Iterable[int] | None = None,
        countries: str | Iterable[str] | None = None,
        regions: str | Iterable[str] | None = None,
        fields: str | Iterable[str] | None = None,
        labels: _Label | Iterable[_Label] | None = None,
    ) -> list[Season]:
        """List the seasons that pass every filter, in the order of their ids.

        Parameters
        ----------
        crops, years, countries, regions, fields, labels
            Each takes one value or several, for the matching attribute of `Season`.

        Returns
        -------
        list of Season

        Raises
        ------
        InputError
            If no season passes, or a filter names something that no season has.

        Examples
        --------
        >>> farm = yieldsat.open_farm("demo/farm")
        >>> {season.harvest_date for season in farm.seasons(crops="wheat", years=2025)}
        {None}
        """
        chosen = select_seasons(
            store.Farm.open(self.folder).seasons(),
            crops=_parse("crops", crops),
            years=_parse("years", years),
            countries=_parse("countries", countries),
            regions=_parse("regions", regions),
            fields=_parse("fields", fields),
            labels=_parse("labels", labels),
        )
        return [_public_season(season) for season in chosen]


class Model:
    """A trained yield model. Get it from `load_model`. The tools take it as their `model`.

    Attributes
    ----------
    crops
        Those that it has learnt.
    summary
        What it was trained on, and its held-out skill, in words.
    """

    def __init__(self, path: Path, device: str) -> None:
        from .core.learning import model_file  # It imports torch, which a farm does not need.

        self._path, self._model = path, model_file.load_model(path, device)
        track_record = getattr(self._model, "track_record", None)
        self.crops: list[str] = (track_record or self._model).crops
        self.summary: str = " ".join(self._model.describe())

    def __fspath__(self) -> str:
        return str(self._path)

    def __repr__(self) -> str:
        return f"Model(crops={self.crops!r}, summary={self.summary!r})"

    def predict(
        self,
        season: Season,
        *,
        as_of: date | str | None = None,
        level: float = 90,
        typical_yield: float | None = None,
    ) -> xarray.Dataset:
        """Predict a season's yield. Unlike the tool `predict`, this stores nothing in the farm.

        Parameters
        ----------
        season
            From `Farm.seasons`, with imagery and whatever else the model needs.
        as_of
            Forecasts from what was known on this day. The default is today.
        level
            The percentage of true values that the intervals should cover, from 50 to 99.
        typical_yield
            In t/ha, for a field with no past.

        Returns
        -------
        xarray.Dataset
            `yield`, `lower` and `upper` in t/ha at standard moisture, and `novelty`, which is
            above 1 where the inputs lie outside the training data. The attributes hold the
            field's `mean` in t/ha and its `tonnes`, both also with `_lower` and `_upper`; the
            field's own `past_average`; `basis`, which says what the forecast rests on; and
            `flags`, which lists any reasons for caution.

        Raises
        ------
        InputError
            If the model cannot predict this season, for instance because of its crop.

        Examples
        --------
        >>> forecast = model.predict(season, as_of=f"{season.year}-06-13", level=80)
        >>> list(forecast)
        ['yield', 'lower', 'upper', 'novelty']
        """
        if not isinstance(season, Season):
            raise InputError(
                f"`season` must be one Season, not a {type(season).__name__}. Take one from "
                "open_farm(...).seasons(), or use yieldsat.predict for a whole farm."
            )
        return _forecast(self._model, season, as_of, level, typical_yield)


def open_farm(path: str | os.PathLike[str]) -> Farm:
    """Open a farm, such as `add_harvests`, `add_fields` or `create_demo` makes.

    Parameters
    ----------
    path
        The farm's folder.

    Returns
    -------
    Farm

    Examples
    --------
    >>> season = yieldsat.open_farm("demo/farm").seasons()[0]
    >>> season.crop
    'wheat'
    """
    return Farm(store.Farm.open(Path(path).expanduser()).folder)


def load_model(path: str | os.PathLike[str], *, device: _Device = "auto") -> Model:
    """Load a model that the tool `train` has written.

    Parameters
    ----------
    path
        The model's file.
    device
        "auto" takes an NVIDIA GPU, then Apple's GPU, then the processor.

    Returns
    -------
    Model

    Examples
    --------
    >>> model = yieldsat.load_model("wheat.safetensors", device="cpu")
    """
    return Model(_parse("model", path), _parse("device", device))


def _forecast(
    model: Any, season: Season, as_of: date | str | None, level: float, typical_yield: float | None
) -> xarray.Dataset:
    from .core.learning.prediction import past_of, predict_season

    day, share = _parse("as_of", as_of), _parse("level", level) / 100
    if typical := _parse("typical_yield", typical_yield):
        find_crop(season.crop).checked_typical_yield(typical)
    current = stored.load_season(season.folder)
    try:
        seasons = store.Farm(season.folder.parent).seasons()
        refresh_yield_maps([other for other in seasons if other.region == current.region])
        past = past_of(seasons, model, always=current)
        prediction = predict_season(model, current, day, share, past, typical)
    except InputError as error:
        raise InputError(
            f"{current.title} cannot be predicted. {error}", needs=error.needs
        ) from error
    return _prediction_dataset(prediction.raster, prediction.summary)


def _parse(name: str, value: Any) -> Any:
    return _PARAMETERS[name].parse(value)


def _public_season(season: stored.Season) -> Season:
    values: dict[str, Any] = vars(season) | {"id": season.id, "label": season.review.label}
    values["boundary"] = shapely.geometry.shape(season.boundary)
    return Season(**{field.name: values[field.name] for field in dataclasses.fields(Season)})


def _prediction_dataset(raster: Raster, summary: Mapping[str, Any]) -> xarray.Dataset:
    """Attributes are numbers and texts only, so that the Dataset can be saved as NetCDF."""
    names = [name + bound for name in ("mean", "tonnes") for bound in ("", "_lower", "_upper")]
    names += ["area_ha", "moisture_basis", "level", "scenes", "past_average"]
    # A stored summary is JSON, which has null in place of NaN.
    figures = {name: math.nan if summary.get(name) is None else summary[name] for name in names}
    flags = "; ".join(summary.get("flags", ()))
    return to_dataset(raster).assign_attrs(figures, flags=flags, basis=summary.get("basis", ""))
