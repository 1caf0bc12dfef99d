"""The harvest pipeline on objects: a yield monitor's log in, GeoDataFrames and a Dataset out.

The functions run the same code as the Harvest tools, and never change their input. Points may be
in any CRS, and come back in their UTM zone with their index and any columns that you have added.
The `attrs` of the points hold the results of the last step, as its tool returns them. Bad input
raises `yieldsat.InputError`, and messages go to the logger "yieldsat".

Examples
--------
>>> points = yieldsat.harvest.read("north.csv", crop="wheat")
>>> kept = yieldsat.harvest.clean(points)
>>> dry = yieldsat.harvest.to_standard_moisture(kept)
>>> raster = yieldsat.harvest.rasterize(dry)
"""

import datetime
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal

import geopandas as gpd
import shapely
import xarray

from .core.common.errors import InputError
from .core.gis.datasets import to_dataset
from .core.harvest import pipeline
from .core.harvest.cleaning.settings import CleaningSettings
from .core.harvest.point_table import PointTable
from .core.harvest.points import as_points
from .core.harvest.reading.importing import read_harvest
from .core.tools.catalogue import TOOLS
from .core.tools.declaration import Kind, Parameter

__all__ = [
    "calibrate",
    "clean",
    "field_boundary",
    "rasterize",
    "read",
    "split",
    "to_standard_moisture",
]


def read(
    path: str | PathLike[str],
    *,
    crop: str | None = None,
    field: str | None = None,
    year: int | None = None,
    yield_unit: str | None = None,
    crs: str | None = None,
    date: datetime.date | str | None = None,
    moisture_basis: float | None = None,
    columns: Mapping[str, str] | None = None,
    flow_unit: str | None = None,
    length_unit: str | None = None,
    swath_unit: str | None = None,
    speed_unit: str | None = None,
    mapping: str | PathLike[str] | None = None,
) -> gpd.GeoDataFrame:
    """Read a yield monitor's export, like the tool `import_harvest`. No reading is lost.

    Columns and units are found from the file. An error asks for whatever stays ambiguous.

    Parameters
    ----------
    path : path
        A shapefile, GeoPackage, GeoJSON, GeoParquet, CSV, text file, workbook or ISOXML
        TASKDATA.XML, or a ZIP of them.
    crop : str, optional
        Replaces the crop that the file names.
    field : str, optional
        Takes one field from a file that holds several.
    year : int, optional
        Takes one year from a file that holds several.
    yield_unit : str, optional
        The unit of the file's yield column, such as "t/ha" or "bu/ac".
    crs : str, optional
        Such as "EPSG:32632", for coordinates that come without a CRS or with a wrong one.
    date : date or str, optional
        The first day of harvest, for a file without a date or with a wrong one.
    moisture_basis : float, optional
        For a file whose only yield is corrected already: the moisture, in %, that it refers to.
    columns : mapping, optional
        The file's column for each role that is not recognised, such as ``{"wet_yield": "Z1"}``.
    flow_unit, length_unit, swath_unit, speed_unit : str, optional
        The units of the grain flow, of distance and swath, of the swath alone, and of the speed.
    mapping : path, optional
        Columns and units that `import_harvest` has saved.

    Returns
    -------
    geopandas.GeoDataFrame
        One point per record, with `wet_yield` in t/ha, `moisture` in %, `time`, `swath` and
        `distance` in m, `speed` in km/h, and more. What the file does not hold is null.

    Examples
    --------
    >>> points = yieldsat.harvest.read("north.csv", crop="wheat")
    """
    arguments = dict(locals())
    if isinstance(columns, Mapping):
        arguments["columns"] = [f"{role}={name}" for role, name in columns.items()]
    file = Parameter("path", Kind.LOG, label="", help="").parse(path)
    return read_harvest(file, **_parse("import_harvest", arguments))[0].to_layer()


def split(points: gpd.GeoDataFrame, *, crop: str | None = None) -> list[gpd.GeoDataFrame]:
    """Split points by field name, by crop, by cut, and at pauses of more than 90 days.

    The other functions do this themselves. Use it to map or calibrate harvests one by one.

    Parameters
    ----------
    points : geopandas.GeoDataFrame
        From `read` or a later step.
    crop : str, optional
        Replaces the crop that the points name.

    Returns
    -------
    list of geopandas.GeoDataFrame
        Every point is in exactly one. ``attrs["name"]`` says what tells each from the others.

    Examples
    --------
    >>> maps = [yieldsat.harvest.rasterize(part) for part in yieldsat.harvest.split(dry)]
    """
    layer = _checked(points)
    return [
        _result(harvest.with_geometry_of(layer.loc[harvest.table.index]), points, name=harvest.name)
        for harvest in pipeline.split(layer, _parse("clean_harvest", {"crop": crop})["crop"])
    ]


def clean(
    points: gpd.GeoDataFrame,
    *,
    crop: str | None = None,
    boundary: gpd.GeoDataFrame | gpd.GeoSeries | None = None,
    keep_removed: bool = False,
    rules: Literal["expert", "paper"] = "expert",
    delay: float | None = None,
    max_yield: float | None = None,
    start_trim: float | None = None,
    end_trim: float | None = None,
    min_speed: float | None = None,
    max_speed: float | None = None,
    max_speed_change: float | None = None,
    min_swath: float | None = None,
    max_overlap: float | None = None,
    outlier_tolerance: float | None = None,
    skip_filters: Sequence[str] | None = None,
) -> gpd.GeoDataFrame:
    """Correct the flow delay and remove faulty points, like the tool `clean_harvest`.

    No yield is changed. A threshold that is not given is found from the log.

    Parameters
    ----------
    points : geopandas.GeoDataFrame
        From `read`.
    crop : str, optional
        Replaces the crop that the points name.
    boundary : geopandas.GeoDataFrame or GeoSeries, optional
        Polygons in any CRS. The expert rules remove points outside them.
    keep_removed : bool
        Return the removed points too, each with its rule in the column `reason`. `rasterize`
        leaves them out, and `calibrate` counts their ground as logged.
    rules : {"expert", "paper"}
        "expert" judges a point by how it was driven and by its neighbours. "paper" applies the
        YieldSAT paper's limits and one ±3σ cut, and of the thresholds uses only `max_yield`.
    delay : float, optional
        Seconds from cutting to the reading; negative if the monitor corrected too much.
    max_yield : float, optional
        The highest wet yield in t/ha. The default is the crop's.
    start_trim, end_trim : float, optional
        Seconds to remove at the start and at the end of each pass.
    min_speed, max_speed : float, optional
        In km/h.
    max_speed_change : float, optional
        By how many % the speed may differ from that of the seconds around it.
    min_swath : float, optional
        In m.
    max_overlap : float, optional
        The % of the header that may run over ground already cut.
    outlier_tolerance : float, optional
        By how many t/ha a point may differ from the passes around it.
    skip_filters : sequence of str, optional
        The filters to switch off, by the `reason` that they give, such as "overlap".

    Returns
    -------
    geopandas.GeoDataFrame
        The kept points, moved to where their grain was cut. `attrs` counts the `reasons`, and
        holds the `applied_delay`.

    Examples
    --------
    >>> kept = yieldsat.harvest.clean(points, delay=12)
    >>> removed = yieldsat.harvest.clean(points, keep_removed=True).dropna(subset="reason")
    """
    options = _parse("clean_harvest", locals())
    harvests = pipeline.split(_checked(points), options["crop"])
    settings = CleaningSettings.pick(options)
    cleaned, report = pipeline.clean(harvests, settings, _boundary(boundary, harvests))
    chosen = cleaned if keep_removed else cleaned[cleaned.is_kept]
    return _result(chosen.to_layer(), points, **report)


def to_standard_moisture(
    points: gpd.GeoDataFrame,
    *,
    crop: str | None = None,
    moisture: float | None = None,
    already_standard: bool = False,
    standard_moisture: float | None = None,
) -> gpd.GeoDataFrame:
    """Add `dry_yield`, the yield at standard moisture, like the tool `scale_dry_yield`.

    Parameters
    ----------
    points : geopandas.GeoDataFrame
        From `read` or `clean`.
    crop : str, optional
        Replaces the crop that the points name.
    moisture : float, optional
        The moisture at harvest in %, for a log that has no readings.
    already_standard : bool
        Take the yield of a log that has no readings as it is.
    standard_moisture : float, optional
        The moisture, in %, that `dry_yield` refers to. The default is the crop's.

    Returns
    -------
    geopandas.GeoDataFrame
        The points with `dry_yield` in t/ha. ``attrs["filled"]`` counts those that had no reading
        and took their neighbours' moisture.

    Examples
    --------
    >>> dry = yieldsat.harvest.to_standard_moisture(kept, standard_moisture=14)
    """
    options, layer = _parse("scale_dry_yield", locals()), _checked(points)
    harvests = pipeline.split(layer, options.pop("crop"))
    scaled, report = pipeline.to_standard_moisture(harvests, **options)
    return _result(scaled.with_geometry_of(layer), points, **report)


def calibrate(
    points: gpd.GeoDataFrame,
    *,
    level: bool = True,
    weighed_tonnes: float | None = None,
    weighed_moisture: float | None = None,
    boundary: gpd.GeoDataFrame | gpd.GeoSeries | None = None,
    crop: str | None = None,
) -> gpd.GeoDataFrame:
    """Level combines and days, and scale to a weighed total, like the tool `calibrate_harvest`.

    A total that cannot be of the logged ground is not applied, and a warning says why.

    Parameters
    ----------
    points : geopandas.GeoDataFrame
        Cleaned points. With `weighed_tonnes`, they must be of one harvest: see `split`.
    level : bool
        Remove the steps between machines and days that the crop cannot explain.
    weighed_tonnes : float, optional
        The whole field's harvest on the weighbridge.
    weighed_moisture : float, optional
        The moisture of that total in %. The default is the standard moisture.
    boundary : geopandas.GeoDataFrame or GeoSeries, optional
        The field that was weighed, which shows how much of it was logged.
    crop : str, optional
        Replaces the crop that the points name.

    Returns
    -------
    geopandas.GeoDataFrame
        The points with `wet_yield` and `dry_yield` scaled. `attrs` holds the levelling `factors`,
        the `factor` to the total, and whether that was `applied`.

    Examples
    --------
    >>> calibrated = yieldsat.harvest.calibrate(dry, weighed_tonnes=412, weighed_moisture=17.5)
    """
    options, layer = _parse("calibrate_harvest", locals()), _checked(points)
    harvests = pipeline.split(layer, options.pop("crop"))
    scaled, report = pipeline.calibrate(harvests, boundary=_boundary(boundary, harvests), **options)
    return _result(scaled.with_geometry_of(layer), points, **report)


def rasterize(
    points: gpd.GeoDataFrame,
    *,
    method: Literal["footprints", "points"] = "footprints",
    column: str = "dry_yield",
    grid: str | PathLike[str] | None = None,
) -> xarray.Dataset:
    """Make a yield map on Sentinel-2's 10 m pixels, like the tool `rasterize_yield`.

    Parameters
    ----------
    points : geopandas.GeoDataFrame
        From `to_standard_moisture` or `calibrate`. Points with a `reason` are left out.
    method : {"footprints", "points"}
        "footprints" weights each point by the area of its swath in the pixel, where the swath is
        known. "points" takes the mean of the points in the pixel, as the paper does.
    column : str
        The numeric column to map.
    grid : path, optional
        A raster whose CRS, pixels and extent the map takes instead.

    Returns
    -------
    xarray.Dataset
        `mean`, `count` and `std` over `y` and `x`, with NaN in empty pixels, and with the CRS as
        rioxarray and odc-geo read it.

    Examples
    --------
    >>> raster = yieldsat.harvest.rasterize(dry)
    >>> field_mean = float(raster["mean"].mean())
    """
    options = _parse("rasterize_yield", locals())
    return to_dataset(pipeline.rasterize(PointTable.from_layer(_checked(points)), **options))


def field_boundary(points: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Trace the harvested area, like the tool `field_boundary`.

    Parameters
    ----------
    points : geopandas.GeoDataFrame
        From `read`, or cleaned by the expert rules. The paper's rules shorten passes.

    Returns
    -------
    geopandas.GeoDataFrame
        One outline for each harvest, with `field`, `crop` and `area_ha`.

    Examples
    --------
    >>> hectares = yieldsat.harvest.field_boundary(points)["area_ha"].sum()
    """
    return pipeline.field_boundary(pipeline.split(_checked(points)))


def _parse(tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Check the arguments that a function shares with its tool, by the tool's declaration."""
    shared = arguments.keys() - {"boundary"}  # a path there, and an object here
    return {
        parameter.name: parameter.parse(arguments[parameter.name])
        for parameter in TOOLS[tool].parameters
        if parameter.name in shared
    }


def _checked(points: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A copy of the points as the pipeline takes them: typed, in UTM, and numbered from 0."""
    if not isinstance(points, gpd.GeoDataFrame) or points.active_geometry_name is None:
        raise InputError(
            f"`points` must be a GeoDataFrame with positions, not {type(points).__name__}. "
            "yieldsat.harvest.read makes one from a file."
        )
    return as_points(points.reset_index(drop=True), "`points`")


def _boundary(layer: Any, harvests: list[PointTable]) -> shapely.Geometry | None:
    source = f"the {type(layer).__name__}"
    return None if layer is None else pipeline.select_boundary(layer, harvests, source)


def _result(layer: gpd.GeoDataFrame, given: gpd.GeoDataFrame, **attrs: Any) -> gpd.GeoDataFrame:
    """Give the rows the index labels that they came with."""
    layer.index, layer.attrs = given.index[layer.index], attrs
    return layer
