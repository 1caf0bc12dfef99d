"""Tools that turn yield maps into what a consultant hands over."""

from dataclasses import replace
from typing import Any

from ..common.units import RATE_UNITS, YIELD_UNITS
from .conditions import empty, given
from .declaration import Kind, Parameter, Result, Tool, only
from .farm import FIELD_PARAMETERS
from .imagery import CATALOGUE
from .model import DEVICE
from .shared import FARM, SEASON_FILTERS, farm_filters, optional_boundaries


def _optional(name: str, kind: Kind, label: str, text: str, **settings: Any) -> Parameter:
    return Parameter(name, kind, label, text, optional=True, **settings)


BOUNDARIES = optional_boundaries(
    "boundaries",
    "Polygons that name the fields of the map and give their exact outline. Without them, each "
    "separate piece of mapped ground is a field, so fields that touch count as one.",
)
INPUT_UNIT = _optional(
    "input_unit",
    Kind.CHOICE,
    "Unit of the map",
    "Empty takes the unit that the raster states, or else t/ha if its values allow that.",
    choices=YIELD_UNITS,
    advanced=True,
    when=(given("input"),),
)
CROP = _optional(
    "crop",
    Kind.TEXT,
    "Crop of the map",
    "Needed for bushels, unless the raster or the boundaries state it.",
    advanced=True,
    when=(given("input"),),
)
INPUT_MOISTURE = _optional(
    "input_moisture",
    Kind.NUMBER,
    "Moisture basis of the map (%)",
    "Empty takes what the raster states. Without either, bushels are not corrected for moisture.",
    minimum=0,
    maximum=75,
    advanced=True,
    when=(given("input"),),
)

DISTRIBUTE_TOTAL = Tool(
    id="distribute_total",
    group="Advice",
    title="Map yield from imagery and weighed totals",
    help="Estimates each field's yield pattern from the season's Sentinel-2 scenes, with no yield "
    "monitor and no model. Alone, that is a map of relative yield, where 1 is the field's mean. "
    "With weighed totals, it is in t/ha, and each field's pixels add up to its weight. Imagery "
    "that is missing is downloaded.",
    parameters=(
        replace(
            FARM,
            optional=True,
            help="Its seasons are mapped. With `input`, it keeps those fields and their imagery.",
        ),
        optional_boundaries(
            "input", "Polygons with crop and dates, instead of the farm's seasons."
        ),
        _optional(
            "totals",
            Kind.TABLE,
            "Weighed totals",
            "A table with the columns field and tonnes, in one row per field or per load. "
            "Optional: moisture (%) as weighed, without which the tonnes count as at standard "
            "moisture; and year, crop or client, to tell seasons apart. Empty maps each "
            "client's latest crop year, with the totals that the farm has stored for it.",
        ),
        Parameter(
            "relative",
            Kind.FLAG,
            "Ignore stored totals",
            "Maps relative yield even where the farm has weighed totals.",
            default=False,
            advanced=True,
            when=(empty("totals"),),
        ),
        _optional(
            "model",
            Kind.FILE,
            "Model file",
            "Take the pattern from this model's prediction instead.",
        ),
        *only(given("input"), *FIELD_PARAMETERS),
        *SEASON_FILTERS,
        CATALOGUE,
        *only(given("model"), DEVICE),
        Parameter(
            "output",
            Kind.NEW_RASTER,
            "Estimated yield",
            "All fields in one raster: t/ha at standard moisture, or relative yield.",
            style="yield",
        ),
    ),
    results=(
        Result("count", Kind.INTEGER, "Fields mapped"),
        Result("tonnes", Kind.NUMBER, "Tonnes distributed"),
    ),
    runs="workflows.advice:distribute_total",
)

YIELD_ZONES = Tool(
    id="yield_zones",
    group="Advice",
    title="Draw yield zones",
    help="Combines one or many seasons, each divided by its own field mean so that crops, years "
    "and units do not matter, into smooth zones that tile each field. Zone 1 yields least. Each "
    "zone carries its area, its yield relative to the field, and how stable that is.",
    parameters=(
        _optional(
            "input",
            Kind.RASTER,
            "Yield maps",
            "One raster per season, measured or predicted, in any CRS and unit. Band 1 is read.",
            multiple=True,
        ),
        replace(
            FARM,
            optional=True,
            help="Zones its fields as they are outlined now, from the seasons on that ground: "
            "the yield map of each, or else its prediction. A field that was never mapped is zoned "
            "from all its seasons' imagery. Maps labelled bad are left out, "
            "unless `labels` asks for them.",
        ),
        BOUNDARIES,
        _optional(
            "zones",
            Kind.INTEGER,
            "Number of zones",
            "Empty takes the number suggested for each field.",
            minimum=1,
            maximum=9,
        ),
        Parameter(
            "min_area",
            Kind.NUMBER,
            "Smallest patch (ha)",
            "A smaller patch joins the neighbour that is most like it.",
            default=0.25,
            minimum=0,
        ),
        Parameter(
            "smoothing",
            Kind.NUMBER,
            "Smoothing (m)",
            "The radius (one standard deviation) over which each season's noise is averaged out.",
            default=10.0,
            minimum=0,
            maximum=200,
            advanced=True,
        ),
        Parameter(
            "unstable_above",
            Kind.NUMBER,
            "Unstable above (%)",
            "Ground is unstable where its relative yield has a larger standard deviation between "
            "seasons than this.",
            default=15.0,
            minimum=0,
            advanced=True,
        ),
        *farm_filters(),
        Parameter(
            "output",
            Kind.NEW_LAYER,
            "Zones",
            "One feature for each zone of each field.",
            geometry="polygon",
            style="zones",
        ),
        _optional(
            "productivity",
            Kind.NEW_RASTER,
            "Productivity",
            "Mean relative yield, and its standard deviation between seasons.",
            style="relative",
        ),
        _optional(
            "stability",
            Kind.NEW_RASTER,
            "Stability",
            "1 is reliably low, 2 unstable, 3 reliably high. It needs two seasons, better three.",
            style="stability",
        ),
    ),
    results=(
        Result("count", Kind.INTEGER, "Zones drawn"),
        Result("suggested", Kind.INTEGER, "Suggested number of zones (the largest of any field)"),
    ),
    runs="workflows.advice:yield_zones",
)

PRESCRIPTION = Tool(
    id="prescription",
    group="Advice",
    title="Write a prescription",
    help="Turns zones or a yield map into application rates by your own agronomy: `rates` per "
    "zone, or yield times `removal`. `total` scales either to a fixed amount of product, or alone "
    "spreads it in proportion to yield. Writes WGS 84 shapefiles, ISOXML task data and a table "
    "of product totals.",
    parameters=(
        _optional(
            "zones",
            Kind.LAYER,
            "Zones",
            "Polygons that each get one rate. An attribute named field tells fields apart.",
            geometry="polygon",
        ),
        _optional(
            "input",
            Kind.RASTER,
            "Yield map",
            "The yield that `removal` or `total` follows: cell by cell, or averaged over `zones`.",
            when=(empty("rates", "rate_column"),),
        ),
        *only(empty("zones"), BOUNDARIES),
        Parameter("product", Kind.TEXT, "Product", "Its name on the terminal.", default="Product"),
        Parameter(
            "rate_unit",
            Kind.CHOICE,
            "Rate unit",
            "Of all rates. Its first part is the unit of `total`. Gallons are US gallons.",
            choices=tuple(RATE_UNITS),
            default="kg/ha",
        ),
        _optional(
            "rates",
            Kind.TEXT,
            "Rate per zone",
            "For numbered zones in their order, such as 120, 150, 180; or by name, such as "
            "low=120, high=180. A zone at 0 gets nothing, whatever the `minimum`.",
            multiple=True,
            when=(empty("removal", "rate_column"),),
        ),
        _optional(
            "removal",
            Kind.NUMBER,
            "Removal coefficient",
            "What one unit of harvest takes from the soil: kg per t for rates in kg/ha, lb per bu "
            "for rates in lb/ac.",
            minimum=1e-9,
            when=(empty("rates", "rate_column"),),
        ),
        Parameter(
            "content",
            Kind.NUMBER,
            "Nutrient content (%)",
            "Of the product. `removal` is divided by it, so that rates are of product.",
            default=100.0,
            minimum=0.001,
            maximum=100,
            when=(given("removal"),),
        ),
        _optional(
            "yield_goal",
            Kind.NUMBER,
            "Yield goal",
            "The field mean that `removal` should feed. Zones and relative maps need it; a yield "
            "map then only gives the pattern.",
            minimum=1e-9,
            when=(given("removal"),),
        ),
        _optional("minimum", Kind.NUMBER, "Lowest rate", "No rate is lower.", minimum=0),
        _optional("maximum", Kind.NUMBER, "Highest rate", "No rate is higher.", minimum=1e-9),
        _optional(
            "step",
            Kind.NUMBER,
            "Step",
            "Every rate is a multiple of it. Empty keeps your own rates as they are, and rounds "
            "computed ones to about three digits for zones and two for cells.",
            minimum=1e-6,
        ),
        _optional(
            "total",
            Kind.NUMBER,
            "Product available",
            "For all fields together, in kg, t, l, m3, lb, gal or seeds as in `rate_unit`. It is "
            "never exceeded.",
            minimum=1e-9,
        ),
        _optional(
            "client",
            Kind.TEXT,
            "Client",
            "The customer and farm on the terminal. Where the zones or boundaries name several "
            "clients, it must be one of them, and only that one's fields get rates.",
        ),
        _optional(
            "yield_unit",
            Kind.CHOICE,
            "Unit of harvest",
            "Of `yield_goal` and `removal`. Empty is bu/ac for rates per acre, otherwise t/ha.",
            choices=YIELD_UNITS,
            advanced=True,
            when=(given("removal"),),
        ),
        INPUT_UNIT,
        CROP,
        INPUT_MOISTURE,
        _optional(
            "zone_column",
            Kind.TEXT,
            "Zone attribute",
            "The attribute that `rates` refers to, if it is not named zone.",
            advanced=True,
            when=(given("rates"),),
        ),
        _optional(
            "rate_column",
            Kind.TEXT,
            "Rate attribute",
            "An attribute of `zones` that holds the rates, instead of `rates`.",
            advanced=True,
            when=(given("zones"), empty("rates", "removal")),
        ),
        Parameter(
            "cell_size",
            Kind.NUMBER,
            "Cell size (m)",
            "Without `zones`, the side of a cell with one rate. Try the working width.",
            default=10.0,
            minimum=5,
            maximum=200,
            advanced=True,
            when=(empty("zones"),),
        ),
        Parameter(
            "isoxml_version",
            Kind.CHOICE,
            "ISOXML version",
            "Older terminals read only version 3.",
            choices=("4", "3"),
            default="4",
            advanced=True,
        ),
        Parameter(
            "output",
            Kind.NEW_FOLDER,
            "Prescription folder",
            "Gets Rx (a shapefile per field), TASKDATA, totals.xlsx and prescription.gpkg. "
            "Use one folder for each product and set of fields.",
        ),
    ),
    results=(
        Result("map", Kind.LAYER, "Prescription", style="rates"),
        Result("product_total", Kind.NUMBER, "Product needed"),
        Result("mean_rate", Kind.NUMBER, "Mean rate"),
        Result("area_ha", Kind.NUMBER, "Area (ha)"),
    ),
    runs="advice.prescription.tool:prescription",
)

TOOLS = (DISTRIBUTE_TOTAL, YIELD_ZONES, PRESCRIPTION)
