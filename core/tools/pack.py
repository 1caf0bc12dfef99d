"""The client pack, and the settings that it shares with the weekly run."""

from dataclasses import replace
from functools import partial

from ..common.messages import LANGUAGES
from ..common.pack_folders import PACKS
from ..common.units import YIELD_UNITS
from .advice import BOUNDARIES, CROP, INPUT_MOISTURE, INPUT_UNIT
from .conditions import empty, given
from .declaration import Kind, Parameter, Result, Tool
from .shared import COLOURS, FARM, farm_filters

_optional = partial(Parameter, optional=True)
_KEPT = "Empty keeps that of the client's earlier pack"

LANGUAGE = _optional(
    "language",
    Kind.CHOICE,
    "Language",
    "Of the texts, numbers and dates: English, German, Spanish, Portuguese or French. The texts "
    f"are model-translated. {_KEPT}.",
    choices=LANGUAGES,
)
FIRST_LANGUAGE = Parameter(
    "first_language",
    Kind.CHOICE,
    "Language of a first pack",
    "For a client who has no pack in `output` yet.",
    choices=LANGUAGES,
    default="en",
    advanced=True,
    when=(empty("language"),),
)
AUTHOR = _optional(
    "author", Kind.TEXT, "Prepared by", f"Your name or firm, for every page. {_KEPT}."
)
LOGO = _optional("logo", Kind.FILE, "Logo", f"A PNG, JPEG or SVG picture, for the cover. {_KEPT}.")
COMMENT = _optional("comment", Kind.TEXT, "Comment", "Your words to the client, for the cover.")
READER_UNIT = _optional(
    "unit",
    Kind.CHOICE,
    "Reader's unit",
    "bu/ac comes with acres and the US standard moisture. The GeoTIFFs stay in t/ha. "
    f"{_KEPT}, or else is t/ha.",
    choices=YIELD_UNITS,
)
TRADE_MOISTURE = _optional(
    "trade_moisture",
    Kind.TEXT,
    "Traded at moisture (%)",
    f"One for all crops, or by crop, such as soybean=13.5, corn=14.5. {_KEPT}, or else takes the "
    "basis that the crop is traded at in the field's country, or else the map's own.",
    multiple=True,
    advanced=True,
)
PAPER = _optional(
    "paper",
    Kind.CHOICE,
    "Paper",
    f"{_KEPT}, or else is letter for units per acre, otherwise A4.",
    choices=("A4", "letter"),
    advanced=True,
)
PACK_COLOURS = replace(
    COLOURS,
    help=f"{COLOURS.help} {_KEPT}, or else is {COLOURS.default}.",
    default=None,
    optional=True,
)
RESET_STYLE = Parameter(
    "reset_style",
    Kind.FLAG,
    "Reset the pack's settings",
    "Takes nothing from the earlier pack, such as its author or logo.",
    default=False,
    advanced=True,
)
# How a pack reads and looks, whichever tool writes it.
PACK_STYLE = (
    LANGUAGE,
    FIRST_LANGUAGE,
    AUTHOR,
    LOGO,
    COMMENT,
    READER_UNIT,
    TRADE_MOISTURE,
    PAPER,
    PACK_COLOURS,
    RESET_STYLE,
)

FIELD_REPORT = Tool(
    id="field_report",
    group="Advice",
    title="Make a client pack",
    help="Writes a folder for one client: a PDF with a page per field, a spreadsheet, GeoTIFFs and "
    "a styled QGIS project. It shows the harvest maps and predictions of the client's latest "
    "year in a farm, or any yield raster.",
    parameters=(
        replace(
            FARM,
            optional=True,
            help="Gives the fields, their curves and, unless there is an `input`, their maps.",
        ),
        _optional(
            "client",
            Kind.TEXT,
            "Client",
            "The name on the report. Where the farm or the boundaries name clients, it "
            "must be one of them, unless `regions` picks them.",
        ),
        _optional(
            "as_of",
            Kind.DATE,
            "Forecast as of",
            "Shows the stored forecast for the latest day up to this one. Empty shows the one "
            "that was made last.",
            when=(empty("input"),),
        ),
        *PACK_STYLE,
        _optional(
            "input",
            Kind.RASTER,
            "Yield map",
            "Any yield or prediction raster, to report instead of a farm's own maps.",
        ),
        replace(BOUNDARIES, when=(given("input"), empty("farm"))),
        INPUT_UNIT,
        CROP,
        INPUT_MOISTURE,
        _optional(
            "comparisons",
            Kind.FILE_OR_FOLDER,
            "Comparisons",
            "Folders or reports from compare_yield on this client's fields. Each gets a page.",
            multiple=True,
        ),
        _optional(
            "profit",
            Kind.RASTER,
            "Profit map",
            "A raster from profit_map. Each of this client's fields on it gets a page.",
        ),
        _optional(
            "zones",
            Kind.LAYER,
            "Zones",
            "A layer from yield_zones. Each of this client's fields in it gets a page.",
            geometry="polygon",
        ),
        _optional(
            "prescriptions",
            Kind.FILE_OR_FOLDER,
            "Prescriptions",
            "Folders or layers from prescription. Their rates are shown beside the zones.",
            multiple=True,
        ),
        # `client` chooses the client here, so `regions` is seldom needed.
        *(
            replace(parameter, advanced=True) if parameter.name == "regions" else parameter
            for parameter in farm_filters("regions", "countries", "fields")
        ),
        Parameter(
            "output",
            Kind.NEW_FOLDER,
            "Pack folder",
            "One folder per client. Running again replaces that client's earlier pack in it.",
            beside_farm=PACKS,
        ),
    ),
    results=(
        Result("pdf", Kind.FILE, "Report"),
        Result("spreadsheet", Kind.FILE, "Spreadsheet"),
        Result("project", Kind.FILE, "QGIS project"),
        Result("count", Kind.INTEGER, "Fields reported"),
    ),
    runs="workflows.advice:field_report",
)

TOOLS = (FIELD_REPORT,)
