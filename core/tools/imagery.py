"""Tools that bring Earth-observation data into a farm."""

from ..common import services
from .conditions import given
from .declaration import Kind, Parameter, Result, Tool, only
from .farm import FIELD_PARAMETERS
from .shared import FARM, SCHEDULER, SEASON_FILTERS, SEASON_IDS, optional_boundaries

CATALOGUE = Parameter(
    "catalogue",
    Kind.CHOICE,
    services.CATALOGUE.label,
    f"{services.CATALOGUE.help} Empty follows the settings.",
    choices=services.CATALOGUE.choices,
    optional=True,
    advanced=True,
)
WEATHER_SOURCE = Parameter(
    "weather_source",
    Kind.CHOICE,
    services.WEATHER_SOURCE.label,
    f"{services.WEATHER_SOURCE.help} Empty follows the settings, which also hold the key.",
    choices=services.WEATHER_SOURCE.choices,
    optional=True,
)

DOWNLOAD_EO = Tool(
    id="download_eo",
    group="Imagery",
    title="Download imagery, weather, soil and terrain",
    help="Fetches Sentinel-2 L2A, daily weather, SoilGrids and terrain for each season of a farm, "
    "from seeding to harvest or today, on the field's 10 m grid. No account is needed. A second "
    "run fetches only what is new or was missed.",
    parameters=(
        FARM,
        optional_boundaries(
            "input",
            "Polygons to add to the farm and to fetch for, each with a crop and a date. Empty "
            "fetches for the seasons that the farm has.",
        ),
        *only(given("input"), *FIELD_PARAMETERS),
        Parameter(
            "products",
            Kind.CHOICE,
            "Data",
            "What to fetch. Empty fetches all four.",
            choices=("sentinel2", "weather", "soil", "terrain"),
            multiple=True,
            optional=True,
        ),
        Parameter(
            "until",
            Kind.DATE,
            "Last day",
            "Fetch no scene or weather after this day.",
            optional=True,
            advanced=True,
        ),
        WEATHER_SOURCE,
        CATALOGUE,
        Parameter(
            "keep_cloudy",
            Kind.FLAG,
            "Keep cloudy scenes",
            "Also fetch the dates on which a field is neither partly clear nor flooded, as the "
            "paper's raw format does. Models do not need them.",
            default=False,
            advanced=True,
        ),
        *(option for option in SEASON_FILTERS if option.name in ("years", "regions", "fields")),
        SEASON_IDS,
        SCHEDULER,
    ),
    results=(
        Result("seasons", Kind.INTEGER, "Seasons that got new data"),
        Result("scenes", Kind.INTEGER, "Scenes fetched, counted per season"),
        Result("complete", Kind.FLAG, "Nothing is missing"),
    ),
    runs="workflows.imagery:download_eo",
)

CHECK_SERVICES = Tool(
    id="check_services",
    group="Set-up",
    title="Check the data services",
    help="Asks each service for a little data on one test field, with the present settings and "
    "proxy, and says which work and whether their values are plausible.",
    parameters=(
        CATALOGUE,
        Parameter(
            "strict",
            Kind.FLAG,
            "Fail unless all work",
            "Ends with an error if a service does not work, which stops a script or a model.",
            default=False,
            advanced=True,
        ),
    ),
    results=(Result("working", Kind.FLAG, "Every service works"),),
    runs="eo.checks:check_services",
)

IMPORT_SCENES = Tool(
    id="import_scenes",
    group="Imagery",
    title="Import Sentinel-2 scenes",
    help="Adds Sentinel-2 L2A files that you have already to the seasons that they show, from "
    "seeding to harvest. Scenes are placed by their coordinates and dated by the name of their "
    "file or folder. Clips of one date merge, and nodata never overwrites a value.",
    parameters=(
        Parameter(
            "input",
            Kind.FOLDER,
            "Folder of scenes",
            "Searched with its subfolders for SAFE products, zipped or not, and for dated "
            "GeoTIFFs, as stacks or one file per band. Each date needs its scene classification "
            "(SCL) or a cloud mask (CLM, 0 for clear), as a band or a file.",
        ),
        FARM,
        Parameter(
            "bands",
            Kind.TEXT,
            "Band order",
            "For stacks whose bands have no names: their order, such as B02, B03, B04, B08, SCL. "
            "Any other word skips a band.",
            optional=True,
            multiple=True,
            advanced=True,
        ),
        Parameter(
            "offset",
            Kind.CHOICE,
            "Reflectance offset",
            "What was added to reflectance × 10,000, for scenes whose metadata and values leave "
            "it open: 1000 in ESA's products since baseline 04.00, 0 in older or harmonised "
            "ones. auto stops at such a scene.",
            choices=("auto", "0", "1000"),
            default="auto",
            advanced=True,
        ),
        Parameter(
            "assume_clear",
            Kind.FLAG,
            "Scenes without a mask are cloud-free",
            "Take scenes that have neither SCL nor a cloud mask as clear, instead of leaving "
            "them out.",
            default=False,
            advanced=True,
        ),
    ),
    results=(
        Result("seasons", Kind.INTEGER, "Seasons that got scenes"),
        Result("scenes", Kind.INTEGER, "Scenes stored, counted per season"),
        Result("ignored", Kind.INTEGER, "Rasters left out"),
    ),
    runs="eo.sentinel2.importing:import_scenes",
)

EXPORT_SCENES = Tool(
    id="export_scenes",
    group="Imagery",
    title="Add scenes as dated layers",
    help="Writes each Sentinel-2 scene of the chosen seasons as a GeoTIFF with 12 bands and SCL. "
    "QGIS adds them in true colour, a group per season. Its temporal controller then shows each "
    "from its date until the next.",
    parameters=(
        FARM,
        *(option for option in SEASON_FILTERS if not option.advanced),
        Parameter(
            "keep_cloudy",
            Kind.FLAG,
            "Keep cloudy scenes",
            "Also take the dates on which no pixel of the field is clear.",
            default=False,
        ),
        Parameter(
            "output",
            Kind.NEW_FOLDER,
            "Scenes",
            "A folder, which gets a subfolder per season. The layers read their files there.",
        ),
    ),
    results=(
        Result("scenes", Kind.INTEGER, "Scenes written"),
        Result("layers", Kind.RASTER, "Scenes", style="scene", multiple=True),
    ),
    runs="eo.sentinel2.exporting:export_scenes",
)

TOOLS = (DOWNLOAD_EO, IMPORT_SCENES, EXPORT_SCENES, CHECK_SERVICES)
