"""Tools that say what paid: comparisons of yield, and maps of profit."""

from dataclasses import replace
from functools import partial

from ..common.units import YIELD_UNITS
from .advice import BOUNDARIES, CROP, INPUT_MOISTURE, INPUT_UNIT
from .conditions import empty, given
from .declaration import Kind, Parameter, Result, Tool, only
from .importing import OVERRIDES
from .pack import TRADE_MOISTURE
from .shared import FARM, farm_filters

_optional = partial(Parameter, optional=True)

UNIT = Parameter(
    "unit",
    Kind.CHOICE,
    "Unit of prices",
    "With bu/ac, a price is per bushel, and costs are per acre. Pages show this unit.",
    choices=YIELD_UNITS,
    default="t/ha",
)
CURRENCY = _optional(
    "currency",
    Kind.TEXT,
    "Currency",
    "Of the prices and costs, such as EUR or USD. Empty takes the one that is usual for crops "
    "in the field's country, if there is one.",
)
INPUT_PRICE = _optional(
    "input_price",
    Kind.NUMBER,
    "Price of the input",
    "Per unit of the rates: per kg for rates in kg/ha. Rates that state no area are taken to be "
    "per that of `unit`.",
    minimum=0,
)

COMPARE_YIELD = Tool(
    id="compare_yield",
    group="Advice",
    title="Compare yields",
    help="Compares the yield of strips, plots, varieties, rates or soils in one harvest. Each "
    "difference from the control has a 90% interval that allows for spatial correlation, and a "
    "value at your prices. Three or more rates also give a response curve and the most profitable "
    "rate. It says whether the layout is an experiment or only an observation.",
    parameters=(
        _optional("input", Kind.LOG, "Harvester file", "A log, best uncleaned, or its points."),
        replace(
            FARM,
            optional=True,
            help="Instead of `input`, with `fields` and `years`. Its earlier yield maps narrow "
            "the intervals.",
            when=(empty("input"),),
        ),
        _optional(
            "treatments",
            Kind.LOG,
            "Treatments",
            "Polygons, or an as-applied or as-planted file. Polygons that all have one value are "
            "compared with the ground outside them.",
        ),
        Parameter(
            "by",
            Kind.TEXT,
            "Compare by",
            "A column of `treatments` or else of the points, such as variety or machine.",
        ),
        _optional(
            "control",
            Kind.TEXT,
            "Control",
            "The value that the others are compared with. Empty takes one named control or check, "
            "or else the lowest number, or else the commonest.",
        ),
        _optional(
            "price", Kind.NUMBER, "Price of the crop", "Per t, or as in `unit`.", minimum=1e-9
        ),
        *only(given("price"), INPUT_PRICE),
        _optional(
            "costs",
            Kind.TEXT,
            "Costs of the treatments",
            "Per area, such as fungicide=45, both=70. A treatment that is not named costs nothing.",
            multiple=True,
            when=(given("price"),),
        ),
        *only(given("price"), CURRENCY),
        UNIT,
        TRADE_MOISTURE,
        _optional("zones", Kind.LAYER, "Zones", "Also compares within each.", geometry="polygon"),
        _optional(
            "zone_column",
            Kind.TEXT,
            "Zone attribute",
            "A column of `zones`, if it is not named zone, or else of the points.",
            advanced=True,
        ),
        Parameter(
            "layout",
            Kind.CHOICE,
            "Layout",
            "auto takes straight strips and plots for an experiment. Without replicates, a "
            "comparison is always an observation.",
            choices=("auto", "experiment", "observation"),
            default="auto",
            advanced=True,
        ),
        Parameter(
            "run_in",
            Kind.NUMBER,
            "Run-in (m)",
            "Points this near a change of treatment along their pass are left out.",
            default=15.0,
            minimum=0,
            maximum=200,
            advanced=True,
        ),
        Parameter(
            "clean",
            Kind.FLAG,
            "Clean the log",
            "Switch off for points that are cleaned already.",
            default=True,
            advanced=True,
        ),
        _optional(
            "delay",
            Kind.NUMBER,
            "Flow delay (s)",
            "Seconds from cutting to the reading, for cleaning. Empty finds it from the log, or "
            "takes the farm's setting.",
            minimum=-60,
            maximum=60,
            advanced=True,
            when=(given("clean"),),
        ),
        *only(given("input"), *(replace(override, advanced=True) for override in OVERRIDES)),
        _optional(
            "header_width",
            Kind.NUMBER,
            "Header width (m)",
            "For a log that has no swath.",
            minimum=0.5,
            maximum=25,
            advanced=True,
            when=(given("input"),),
        ),
        *farm_filters("fields", "years"),
        Parameter(
            "output",
            Kind.NEW_FOLDER,
            "Comparison folder",
            "Gets report.pdf, effects.xlsx and points.gpkg. Use one folder for each comparison.",
        ),
    ),
    results=(
        Result("points", Kind.LAYER, "Compared points", style="treatments"),
        Result("pdf", Kind.FILE, "Report"),
        Result("spreadsheet", Kind.FILE, "Spreadsheet"),
        Result("detectable", Kind.NUMBER, "Smallest detectable difference (t/ha)"),
        Result("optimum", Kind.NUMBER, "Most profitable rate"),
    ),
    runs="workflows.trials:compare_yield",
)

PROFIT_MAP = Tool(
    id="profit_map",
    group="Advice",
    title="Map profit",
    help="Maps yield × price − costs for a harvest, a forecast or several years. Costs are flat, "
    "or follow a prescription or an as-applied map. Gives each field's break-even yield, and the "
    "hectares that lost money in most years.",
    parameters=(
        _optional(
            "input",
            Kind.RASTER,
            "Yield maps",
            "One raster per season, measured or predicted.",
            multiple=True,
        ),
        replace(
            FARM,
            optional=True,
            help="Instead of `input`: each field's latest map or forecast, or all of `years`.",
            when=(empty("input"),),
        ),
        *only(given("input"), BOUNDARIES),
        Parameter(
            "price",
            Kind.TEXT,
            "Price of the crop",
            "Per t, or as in `unit`. One for all, or by crop or year, such as wheat=210, "
            "wheat 2022=300, rapeseed=450.",
            multiple=True,
        ),
        _optional(
            "costs",
            Kind.TEXT,
            "Flat costs",
            "Per area. One amount for all, or by crop or year, as for `price`.",
            multiple=True,
        ),
        _optional(
            "rates",
            Kind.LOG,
            "Applied rates",
            "A prescription's polygons, or an as-applied file. Their cost is added to `costs`.",
        ),
        *only(given("rates"), INPUT_PRICE),
        CURRENCY,
        UNIT,
        TRADE_MOISTURE,
        _optional(
            "rate_column",
            Kind.TEXT,
            "Rate attribute",
            "Empty takes the only column of `rates` that is named like a rate.",
            advanced=True,
            when=(given("rates"),),
        ),
        INPUT_UNIT,
        CROP,
        INPUT_MOISTURE,
        *farm_filters(),
        Parameter(
            "output",
            Kind.NEW_RASTER,
            "Profit",
            "Band 1 is the profit per area, as a mean of the seasons.",
            style="profit",
        ),
        _optional(
            "table",
            Kind.NEW_FILE,
            "Field table",
            "A row for each field and season, as .xlsx or .csv.",
            suffix=".xlsx",
        ),
    ),
    results=(
        Result("profit", Kind.NUMBER, "Profit of all fields in a mean season"),
        Result("losing_ha", Kind.NUMBER, "Hectares that lost money in most seasons"),
    ),
    runs="workflows.advice:profit_map",
)

TOOLS = (COMPARE_YIELD, PROFIT_MAP)
