"""Tools that put seasons into a farm and say what it holds."""

from dataclasses import replace

from .conditions import empty, given
from .declaration import Kind, Parameter, Result, Tool, only
from .harvest import CLEANING_PARAMETERS, MOISTURE_PARAMETERS, RASTER_PARAMETERS, STANDARD_MOISTURE
from .importing import OVERRIDES
from .shared import FARM, SCHEDULER, SEASON_FILTERS, SEASON_IDS

_LABELS = ("good", "average", "bad")

REGION = Parameter(
    "region",
    Kind.TEXT,
    "Client",
    "Whom the fields belong to. Packs, forecasts and held-out tests go by it.",
    optional=True,
)
COUNTRY = Parameter(
    "country", Kind.TEXT, "Country", "Where the fields lie.", optional=True, advanced=True
)
_ATTRIBUTES = Parameter(
    "columns",
    Kind.TEXT,
    "Attribute names",
    "For attributes that are not recognised by name, such as field=FLIK, crop=Code. Roles: field, "
    "crop, seeding_date, harvest_date, year, region, country, typical_yield. crop= ignores that "
    "attribute.",
    optional=True,
    multiple=True,
    advanced=True,
)

FIELD_PARAMETERS = (
    Parameter(
        "crop",
        Kind.TEXT,
        "Crop",
        "The crop of every polygon. Empty takes it from the layer's crop attribute.",
        optional=True,
    ),
    Parameter(
        "seeding_date",
        Kind.DATE,
        "Seeding date",
        "For every polygon. Empty takes it from the layer, or else from the crop calendar.",
        optional=True,
    ),
    Parameter(
        "harvest_date",
        Kind.DATE,
        "First day of harvest",
        "For every polygon. Empty takes it from the layer; with none, the crop still stands.",
        optional=True,
    ),
    REGION,
    COUNTRY,
    _ATTRIBUTES,
)

# A farm keeps each crop at one moisture, so that its seasons can be compared.
_ABOUT_LOGS = {
    parameter.name: replace(parameter, advanced=True)
    for parameter in (*OVERRIDES, *MOISTURE_PARAMETERS)
    if parameter is not STANDARD_MOISTURE
}
_LOG_CROP = replace(
    _ABOUT_LOGS.pop("crop"),
    help="For logs that name no crop, where `fields` names none either. If `input` is a single "
    "file, it replaces the crop that the file names; so do the other settings about logs.",
    advanced=False,
)

# A season keeps its settings, so none has a default that would replace them.
_RULES, *_THRESHOLDS = CLEANING_PARAMETERS
MAP_PARAMETERS = (
    replace(
        _RULES,
        help=f"{_RULES.help} Empty keeps a season's rules; a new one gets expert.",
        default=None,
        optional=True,
    ),
    *_THRESHOLDS,
    *RASTER_PARAMETERS,
)
RESET_CLEANING = Parameter(
    "reset_cleaning",
    Kind.FLAG,
    "Reset cleaning",
    "Drops the seasons' earlier cleaning settings.",
    default=False,
    advanced=True,
)
_CHOSEN_SEASONS = (*SEASON_FILTERS, SEASON_IDS)


def _table(name: str, label: str, help: str) -> Parameter:
    return Parameter(name, Kind.NEW_FILE, label, help, optional=True, suffix=".csv")


ADD_HARVESTS = Tool(
    id="add_harvests",
    group="Farm",
    title="Add harvests to a farm",
    help="Takes harvester files, or a folder of them, to a cleaned yield map for each field, crop "
    "and harvest. Files are split and merged by where they were logged, not by their names. "
    "Duplicates are skipped, one bad file never stops the rest, and a second run does only what "
    "is new. To see and change what would happen, set `preview`, edit that table, and hand it "
    "back as `plan`.",
    parameters=(
        Parameter(
            "input",
            Kind.FILE_OR_FOLDER,
            "Harvester files or folder",
            "Anything that import_harvest reads. Folders are searched with their subfolders, and "
            "the top subfolder names the client where nothing else does.",
            multiple=True,
        ),
        FARM,
        Parameter(
            "fields",
            Kind.LAYER,
            "Field boundaries",
            "Polygons that split the logs and name the fields, and may give crop, dates and "
            "client. A log in no polygon gets the boundary of the area that it covers.",
            geometry="polygon",
            optional=True,
        ),
        _LOG_CROP,
        REGION,
        COUNTRY,
        Parameter(
            "tickets",
            Kind.TABLE,
            "Weigh tickets",
            "A table with the columns field and tonnes (or kg), and perhaps moisture, date, year, "
            "crop and client. The map of a fully logged field is scaled to the sum of its rows.",
            optional=True,
        ),
        *MAP_PARAMETERS,
        *_ABOUT_LOGS.values(),
        *only(
            given("fields"),
            replace(_ATTRIBUTES, name="field_columns", label="Attribute names of the boundaries"),
        ),
        Parameter(
            "plan",
            Kind.TABLE,
            "Edited preview",
            "A preview or summary with your changes to add, region, field, crop, harvest_date or "
            "yield_unit. It overrules the files, and a file that it does not list is left out.",
            optional=True,
        ),
        SCHEDULER,
        _table(
            "preview",
            "Preview only",
            "Write what would be done to this .csv or .xlsx table, and leave the farm as it is.",
        ),
        _table(
            "summary",
            "Summary",
            "A .csv or .xlsx table of what became of each file, with tonnes, notes and causes.",
        ),
    ),
    results=(
        Result("count", Kind.INTEGER, "Seasons with a yield map from these files"),
        Result("failed_count", Kind.INTEGER, "Files or fields that failed"),
    ),
    runs="harvest.ingest.add_harvests:add_harvests",
)

ADD_FIELDS = Tool(
    id="add_fields",
    group="Farm",
    title="Add fields to a farm",
    help="Makes a season of each polygon, for fields that have no yield map and are to be "
    "predicted. Each needs a crop and at least one date, from its attributes or from the "
    "parameters. A polygon that repeats a season updates it. A polygon of an unknown crop is "
    "left out and named; with any other fault, none is added.",
    parameters=(
        Parameter(
            "input",
            Kind.LAYER,
            "Field boundaries",
            "Polygons. Attributes for field, crop, seeding date, harvest date, client and country "
            "are recognised in English and in the other languages of logs.",
            geometry="polygon",
        ),
        FARM,
        *FIELD_PARAMETERS,
    ),
    results=(Result("count", Kind.INTEGER, "Seasons added or updated"),),
    runs="harvest.ingest.add_fields:add_fields",
)

LIST_SEASONS = Tool(
    id="list_seasons",
    group="Farm",
    title="List a farm's seasons",
    help="One polygon for each season, with its crop, dates, yield, tonnes, label, and what data "
    "it has. It changes nothing in the farm.",
    parameters=(
        FARM,
        *SEASON_FILTERS,
        Parameter(
            "output",
            Kind.NEW_LAYER,
            "Seasons",
            "The boundaries in WGS 84, coloured by label.",
            geometry="polygon",
            style="seasons",
        ),
    ),
    results=(Result("count", Kind.INTEGER, "Seasons"),),
    runs="workflows.farm:list_seasons",
)

ASSESS_QUALITY = Tool(
    id="assess_quality",
    group="Farm",
    title="Assess yield maps",
    help="Measures each yield map's coverage, freedom from stripes, variability and smoothness "
    "from 0 to 1, and suggests good, average or bad, with its reasons. A suggestion never becomes "
    "a season's label: only a person gives that. Stale maps are rebuilt first.",
    parameters=(
        FARM,
        *_CHOSEN_SEASONS,
        Parameter(
            "output",
            Kind.NEW_LAYER,
            "Assessed seasons",
            "The seasons that have a yield map, as list_seasons gives them.",
            geometry="polygon",
            style="seasons",
            optional=True,
        ),
    ),
    results=tuple(Result(name, Kind.INTEGER, f"Maps suggested as {name}") for name in _LABELS),
    runs="workflows.farm:assess_quality",
)

ADD_TOTALS = Tool(
    id="add_totals",
    group="Farm",
    title="Add weighed totals to a farm",
    help="Stores what the weighbridge said. A fully logged yield map is scaled to its total. A "
    "total for a year that a known field lacks makes a season without a map. Loads of further "
    "days add to a harvest's earlier ones, and a table of all its loads replaces them. A total is "
    "shared out if the field is split later.",
    parameters=(
        Parameter(
            "input",
            Kind.TABLE,
            "Weigh tickets",
            "A table with the columns field, tonnes (or kg), and year or date, and perhaps "
            "moisture, crop and client. The rows of one harvest are added up.",
        ),
        FARM,
        Parameter(
            "crop",
            Kind.TEXT,
            "Crop",
            "For rows that make a new season and name no crop.",
            optional=True,
        ),
    ),
    results=(
        Result("count", Kind.INTEGER, "Seasons with a total from this table"),
        Result("failed_count", Kind.INTEGER, "Fields whose tickets could not be added"),
    ),
    runs="harvest.ingest.add_totals:add_totals",
)

EDIT_SEASONS = Tool(
    id="edit_seasons",
    group="Farm",
    title="Edit seasons",
    help="Renames the chosen seasons, moves them to a client, or sets their crop, dates, boundary "
    "or cleaning. What is left empty stays. An edit holds until someone says otherwise, also when "
    "the same files are added again, and the maps are rebuilt.",
    parameters=(
        FARM,
        *_CHOSEN_SEASONS,
        Parameter("field", Kind.TEXT, "New field name", "What to call the field.", optional=True),
        replace(REGION, label="New client"),
        replace(COUNTRY, label="New country"),
        Parameter("crop", Kind.TEXT, "New crop", "What really grew there.", optional=True),
        Parameter(
            "seeding_date", Kind.DATE, "New seeding date", "When it was sown.", optional=True
        ),
        Parameter(
            "harvest_date",
            Kind.DATE,
            "New first day of harvest",
            "When the harvest began.",
            optional=True,
        ),
        Parameter(
            "boundary",
            Kind.LAYER,
            "New boundary",
            "One polygon on a season redraws it, several split it, and one over several seasons "
            "of a crop and year merges them.",
            geometry="polygon",
            optional=True,
        ),
        *(replace(parameter, advanced=True) for parameter in MAP_PARAMETERS),
        RESET_CLEANING,
        Parameter(
            "undo",
            Kind.FLAG,
            "Undo the last edit",
            "Set nothing else with it. Run it again to go further back.",
            default=False,
        ),
    ),
    results=(Result("count", Kind.INTEGER, "Seasons that changed"),),
    runs="harvest.ingest.edit_seasons:edit_seasons",
)

REMOVE_SEASONS = Tool(
    id="remove_seasons",
    group="Farm",
    title="Remove seasons",
    help="Takes the chosen seasons out of the farm, or all that came from some files. Nothing is "
    "deleted: `undo` brings back what was last removed, with its labels and imagery. Adding the "
    "same files again does not.",
    parameters=(
        FARM,
        *only(empty("undo"), *_CHOSEN_SEASONS),
        Parameter(
            "files",
            Kind.TEXT,
            "Source files",
            "Instead of seasons: the names of logs, boundary layers or ticket tables that were "
            "added. What they had replaced comes back. The filters choose among files of one name.",
            names=True,
            optional=True,
            multiple=True,
            when=(empty("undo"),),
        ),
        Parameter(
            "undo",
            Kind.FLAG,
            "Undo the last removal",
            "Run it again to go further back.",
            default=False,
        ),
        Parameter(
            "removal",
            Kind.INTEGER,
            "Removal to undo",
            "Its number, as its run gave it. Empty takes the last.",
            optional=True,
            minimum=1,
            advanced=True,
            when=(given("undo"),),
        ),
    ),
    results=(
        Result("count", Kind.INTEGER, "Seasons removed"),
        Result("restored_count", Kind.INTEGER, "Seasons that came back"),
        Result("removal", Kind.INTEGER, "Number of the removal"),
    ),
    runs="harvest.ingest.edit_seasons:remove_seasons",
)

EXPORT_FARM = Tool(
    id="export_farm",
    group="Farm",
    title="Export seasons as a farm",
    help="Copies the chosen seasons, such as one client's, into a farm of their own: logs, maps, "
    "labels, totals, imagery and forecasts. It holds no point and no name of any other season.",
    parameters=(
        FARM,
        *_CHOSEN_SEASONS,
        Parameter("output", Kind.NEW_FOLDER, "Exported farm", "A new or empty folder."),
    ),
    results=(Result("count", Kind.INTEGER, "Seasons exported"),),
    runs="harvest.ingest.export_farm:export_farm",
)

TOOLS = (
    ADD_HARVESTS,
    ADD_FIELDS,
    ADD_TOTALS,
    LIST_SEASONS,
    ASSESS_QUALITY,
    EDIT_SEASONS,
    REMOVE_SEASONS,
    EXPORT_FARM,
)
