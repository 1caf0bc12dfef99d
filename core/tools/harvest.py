"""From imported points to a yield raster."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .conditions import given, none_of
from .declaration import Kind, Parameter, Result, Tool, only


def _number(name: str, label: str, help: str, **options: Any) -> Parameter:
    return Parameter(name, Kind.NUMBER, label, help, optional=True, **options)


_EXPERT = none_of("rules", "paper")
_moisture = partial(_number, minimum=0, maximum=90)


@dataclass(frozen=True, kw_only=True)
class Threshold(Parameter):
    """A number of cleaning, with what the re-cleaning window needs to make its control."""

    title: str
    unit: str
    reason: str  # of the points that it removes; empty if it removes none


def _threshold(
    name: str, title: str, unit: str, help: str, *, reason: str, **limits: Any
) -> Threshold:
    when = () if name == "max_yield" else (_EXPERT,)
    options: dict[str, Any] = {"optional": True, "advanced": True, "minimum": 0, "maximum": 100}
    options |= limits
    label = f"{title} ({unit})"
    return Threshold(
        name, Kind.NUMBER, label, help, title=title, unit=unit, reason=reason, when=when, **options
    )


SKIP_FILTERS = Parameter(
    "skip_filters",
    Kind.CHOICE,
    "Filters to switch off",
    "No point is removed for these reasons, although a later filter may still remove it.",
    optional=True,
    multiple=True,
    advanced=True,
    choices=(
        *("moisture", "header_up", "standing", "zero_yield", "crop_maximum", "three_sigma"),
        *("pass_start", "pass_end", "speed", "speed_change", "narrow_swath", "turn", "overlap"),
        "local_outlier",
    ),
)

CLEANING_PARAMETERS = (
    Parameter(
        "rules",
        Kind.CHOICE,
        "Cleaning rules",
        "expert corrects the flow delay and judges each point by how it was driven and by its "
        "neighbours, so real damage survives. paper applies the YieldSAT paper's limits and one "
        "±3σ cut, and of the thresholds uses only `max_yield`.",
        default="expert",
        choices=("expert", "paper"),
    ),
    _threshold(
        "delay",
        "Flow delay",
        "s",
        "Seconds from cutting to the reading; negative if the monitor corrected too much. Empty "
        "finds it from the log, and uses 0 where the evidence does not agree.",
        reason="",
        minimum=-60,
        maximum=60,
    ),
    _threshold(
        "max_yield",
        "Highest yield",
        "t/ha",
        "Wet yields above this are removed. Empty uses the crop's maximum.",
        reason="crop_maximum",
        minimum=0.1,
        maximum=1000,
    ),
    _threshold(
        "start_trim",
        "Start of a pass",
        "s",
        "Seconds to remove while the machine fills. Empty removes only the readings of the first "
        "15 s that are unlike those nearby.",
        reason="pass_start",
    ),
    _threshold(
        "end_trim",
        "End of a pass",
        "s",
        "Seconds to remove while the machine empties. Empty removes only the readings of the last "
        "15 s that are unlike those nearby.",
        reason="pass_end",
    ),
    _threshold(
        "min_speed",
        "Lowest speed",
        "km/h",
        "Slower points are removed. Empty uses 30% of the machine's usual speed.",
        reason="speed",
    ),
    _threshold(
        "max_speed",
        "Highest speed",
        "km/h",
        "Faster points are removed. Empty uses twice the machine's usual speed.",
        reason="speed",
        minimum=0.1,
    ),
    _threshold(
        "max_speed_change",
        "Largest change of speed",
        "%",
        "How far speed may differ from that of the seconds around it. Empty adapts to the log.",
        reason="speed_change",
        maximum=1000,
    ),
    _threshold(
        "min_swath",
        "Narrowest swath",
        "m",
        "Narrower cuts are removed. Empty uses half the machine's usual swath.",
        reason="narrow_swath",
    ),
    _threshold(
        "max_overlap",
        "Largest overlap",
        "%",
        "The share of the header that may run over ground already cut. Empty adapts to the "
        "field; 100 removes none.",
        reason="overlap",
    ),
    _threshold(
        "outlier_tolerance",
        "Outlier tolerance",
        "t/ha",
        "How far a point may lie from what the passes around it yielded. Empty adapts to the "
        "field's noise.",
        reason="local_outlier",
        maximum=1000,
    ),
    SKIP_FILTERS,
)

STANDARD_MOISTURE = _moisture(
    "standard_moisture",
    "Standard moisture (%)",
    "The moisture that dry yield refers to. Empty uses the crop's.",
    advanced=True,
)

MOISTURE_PARAMETERS = (
    _moisture(
        "moisture",
        "Moisture at harvest (%)",
        "One figure for a log that has no moisture readings. Logged readings always come first.",
    ),
    Parameter(
        "already_standard",
        Kind.FLAG,
        "Yield is already at standard moisture",
        "Take the yield of a log that has no moisture readings as it is.",
        default=False,
    ),
    STANDARD_MOISTURE,
)

_METHOD = Parameter(
    "method",
    Kind.CHOICE,
    "Raster method",
    "footprints weights each point by the area of its swath in the pixel, where the swath is "
    "known. points takes the mean of the points in the pixel, as the paper does.",
    default="footprints",
    choices=("footprints", "points"),
)

RASTER_PARAMETERS = (
    Parameter(
        "levelling",
        Kind.CHOICE,
        "Level combines and days",
        "auto removes steps in yield between combines, and between days whose passes alternate, "
        "but never between varieties. Empty uses off with the paper's rules, and else auto.",
        optional=True,
        choices=("auto", "off"),
    ),
    replace(
        _METHOD,
        help=f"{_METHOD.help} Empty uses points with the paper's rules, and else footprints.",
        default=None,
        optional=True,
        advanced=True,
    ),
)

_INPUT = Parameter(
    "input",
    Kind.LAYER,
    "Harvest points",
    "Points from import_harvest or a later step, in any CRS.",
    geometry="point",
)
_CROP = Parameter(
    "crop", Kind.TEXT, "Crop", "Replaces the crop that the points name.", optional=True
)


def _boundary(help: str) -> Parameter:
    return Parameter(
        "boundary", Kind.LAYER, "Field boundary", help, optional=True, geometry="polygon"
    )


def _points(label: str, help: str) -> Parameter:
    return Parameter("output", Kind.NEW_LAYER, label, help, geometry="point", style="yield_points")


TOOLS = (
    Tool(
        id="clean_harvest",
        group="Harvest",
        title="Clean harvest points",
        help="Removes the points that say nothing true about the crop, each with its reason. "
        "Points may be moved to where their grain was cut, but no yield is ever changed. Each "
        "field, crop and harvest in the layer is cleaned by itself.",
        parameters=(
            replace(
                _INPUT,
                kind=Kind.LOG,
                help=f"{_INPUT.help} Or a harvester's file, if import_harvest needs no setting "
                "for it but the crop.",
            ),
            _CROP,
            *CLEANING_PARAMETERS,
            *only(_EXPERT, _boundary("The expert rules remove points outside these polygons.")),
            _points("Cleaned points", "The points that were kept."),
            Parameter(
                "removed",
                Kind.NEW_LAYER,
                "Removed points",
                "The other points, with the rule that removed each in the column reason.",
                optional=True,
                geometry="point",
                style="removed_points",
            ),
        ),
        results=(
            Result("kept_count", Kind.INTEGER, "Points kept"),
            Result("removed_count", Kind.INTEGER, "Points removed"),
            Result("applied_delay", Kind.NUMBER, "Flow delay applied (s)"),
        ),
        runs="workflows.cleaning:clean_harvest",
    ),
    Tool(
        id="scale_dry_yield",
        group="Harvest",
        title="Scale to standard moisture",
        help="Adds dry_yield: wet yield × (100 − measured moisture) / (100 − standard moisture). "
        "A missing or zero reading takes the value of its neighbours.",
        parameters=(
            _INPUT,
            _CROP,
            *MOISTURE_PARAMETERS,
            _points("Points with dry yield", "The points with dry_yield in t/ha."),
        ),
        results=(Result("filled", Kind.INTEGER, "Points that took their neighbours' moisture"),),
        runs="workflows.harvest:scale_dry_yield",
    ),
    Tool(
        id="calibrate_harvest",
        group="Harvest",
        title="Calibrate a harvest",
        help="Brings several combines and days to one level, from where their passes lie side by "
        "side, and scales the field to a weighed total. The total is not applied to a field that "
        "was only partly logged.",
        parameters=(
            _INPUT,
            Parameter(
                "level",
                Kind.FLAG,
                "Level combines and days",
                "Remove steps in yield between combines, and between days whose passes alternate, "
                "but never between varieties.",
                default=True,
            ),
            _number(
                "weighed_tonnes",
                "Weighed total (t)",
                "The whole field's harvest on the weighbridge.",
                minimum=0.001,
            ),
            _moisture(
                "weighed_moisture",
                "Moisture of the total (%)",
                "Empty means that the total is already at standard moisture.",
                when=(given("weighed_tonnes"),),
            ),
            _boundary("The field that was weighed, which shows how much of it was logged."),
            Parameter(
                "removed",
                Kind.LAYER,
                "Removed points",
                "The points that clean_harvest removed. With them, the logged tonnes are those of "
                "the whole log. After the paper's rules, the logged area needs them too.",
                optional=True,
                geometry="point",
            ),
            _CROP,
            _points("Calibrated points", "The points with wet_yield and dry_yield scaled."),
        ),
        results=(
            Result("factor", Kind.NUMBER, "Factor to the weighed total"),
            Result("logged_tonnes", Kind.NUMBER, "Logged tonnes"),
            Result("mapped_tonnes", Kind.NUMBER, "Mapped tonnes"),
            Result("standard_tonnes", Kind.NUMBER, "Weighed tonnes at standard moisture"),
            Result("logged_share", Kind.NUMBER, "Share of the field that was logged"),
        ),
        runs="workflows.harvest:calibrate_harvest",
    ),
    Tool(
        id="field_boundary",
        group="Harvest",
        title="Trace the harvested area",
        help="Outlines the ground under the swaths, without stray fixes, the way to the field and "
        "small gaps. Points may be raw, or cleaned by the expert rules.",
        parameters=(
            _INPUT,
            Parameter(
                "output",
                Kind.NEW_LAYER,
                "Harvested area",
                "One feature for each field, crop and harvest, with its area in hectares.",
                geometry="polygon",
                style="boundary",
            ),
        ),
        results=(Result("area_ha", Kind.NUMBER, "Area (ha)"),),
        runs="workflows.harvest:field_boundary",
    ),
    Tool(
        id="rasterize_yield",
        group="Harvest",
        title="Rasterise yield",
        help="Makes a yield map with the bands mean, count and std, whose 10 m pixels are exactly "
        "those of Sentinel-2. Pixels without a reading are nodata.",
        parameters=(
            _INPUT,
            _METHOD,
            Parameter(
                "column",
                Kind.TEXT,
                "Column to map",
                "A numeric column of the points, such as wet_yield or moisture. Empty maps the "
                "yield at standard moisture.",
                optional=True,
                advanced=True,
            ),
            Parameter(
                "grid",
                Kind.RASTER,
                "Grid to match",
                "A raster whose CRS, pixels and extent the map takes. Of a very large one, it "
                "takes only the part around the points.",
                optional=True,
            ),
            Parameter("output", Kind.NEW_RASTER, "Yield map", "A GeoTIFF in t/ha.", style="yield"),
        ),
        results=(
            Result("mean", Kind.NUMBER, "Mean of the pixels"),
            Result("pixels", Kind.INTEGER, "Pixels with a value"),
        ),
        runs="workflows.harvest:rasterize_yield",
    ),
)
