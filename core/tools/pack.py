"""The client pack, and the settings that it shares with the weekly run."""

from dataclasses import replace
from functools import partial

from ..common.colours import DEFAULT_COLOURS, YIELD_RAMPS
from ..common.messages import LANGUAGES
from ..common.pack_folders import KEPT_STYLE, PACKS
from ..common.units import YIELD_UNITS
from .advice import BOUNDARIES, CROP, INPUT_MOISTURE, INPUT_UNIT
from .conditions import empty, given
from .declaration import Kind, Parameter, Result, Tool
from .shared import FARM, farm_filters

_optional = partial(Parameter, optional=True)
_KEPT = "Empty keeps that of the client's earlier pack"
_KEPT_MOISTURE = "But one that the client's earlier pack kept for that crop comes first."

LANGUAGE = _optional(
    "language",
    Kind.CHOICE,
    "Language",
    "Of the texts, numbers and dates: English, German, Spanish, Portuguese or French. The texts "
    f"are model-translated. {_KEPT}.",
    choices=LANGUAGES,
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
    f"bu/ac comes with acres and the US standard moisture. The GeoTIFFs stay in t/ha. {_KEPT}.",
    choices=YIELD_UNITS,
)
TRADE_MOISTURE = _optional(
    "trade_moisture",
    Kind.TEXT,
    "Traded at moisture (%)",
    "One for all crops, or by crop, such as soybean=13.5, corn=14.5. Empty takes the basis that "
    "the crop is traded at in the field's country, or else the map's own.",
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
COLOURS = _optional(
    "colours",
    Kind.CHOICE,
    "Yield colours",
    f"From low to high. purple-yellow can be read in grey and by a colour-blind reader. {_KEPT}.",
    choices=tuple(YIELD_RAMPS),
    advanced=True,
)
RESET_STYLE = _optional(
    "reset_style",
    Kind.CHOICE,
    "Settings to reset",
    "These are not taken from the earlier pack. This is how to remove an author or a logo.",
    choices=KEPT_STYLE,
    multiple=True,
    advanced=True,
)


def _of_first_pack(kept: Parameter, label: str, default: str) -> Parameter:
    """QGIS's options set this one, or they would overrule what each client's pack keeps."""
    return Parameter(
        f"first_{kept.name}",
        Kind.CHOICE,
        f"{label} of a first pack",
        "For a client who has no pack yet.",
        choices=kept.choices,
        default=default,
        advanced=True,
        when=(empty(kept.name),),
    )


# How a pack reads and looks, whichever tool writes it.
PACK_STYLE = (
    LANGUAGE,
    _of_first_pack(LANGUAGE, "Language", "en"),
    AUTHOR,
    LOGO,
    COMMENT,
    READER_UNIT,
    _of_first_pack(READER_UNIT, "Unit", "t/ha"),
    replace(TRADE_MOISTURE, help=f"{TRADE_MOISTURE.help} {_KEPT_MOISTURE}"),
    PAPER,
    COLOURS,
    _of_first_pack(COLOURS, "Colours", DEFAULT_COLOURS),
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
            help="Gives the fields, their curves and, unless `input` is given, their maps.",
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
