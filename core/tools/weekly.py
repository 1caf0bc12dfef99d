"""The tool of the weekly routine."""

from ..common.pack_folders import UPDATES
from .conditions import given
from .declaration import Kind, Parameter, Result, Tool, only
from .imagery import CATALOGUE
from .model import DEVICE, LEVEL, MODEL_SUFFIX
from .pack import PACK_STYLE
from .shared import FARM, SEASON_FILTERS

UPDATE_FARM = Tool(
    id="update_farm",
    group="Farm",
    title="Update the farm for this week",
    help="Downloads new imagery, forecasts every standing crop, lists the fields and patches "
    "whose canopy fell, and writes a pack for each client. The first run also fetches the last "
    "five years' imagery of those crops, without which a forecast cannot see a drought. What has "
    "not changed is not made again, and one client's failure stops no other.",
    parameters=(
        FARM,
        Parameter(
            "as_of",
            Kind.DATE,
            "Forecast as of",
            "Use what was known on this day. Empty takes today.",
            optional=True,
        ),
        Parameter(
            "model",
            Kind.FILE,
            "Model file",
            "From train. Empty forecasts from each client's own maps and weighed totals.",
            suffix=MODEL_SUFFIX,
            optional=True,
        ),
        Parameter(
            "typical_yield",
            Kind.TEXT,
            "Typical yields (t/ha)",
            "By crop, such as wheat=7.5, corn=10. Only for clients with no known yield of that "
            "crop. A boundary's attribute typical_yield takes its place.",
            optional=True,
            multiple=True,
        ),
        *PACK_STYLE,
        Parameter(
            "output",
            Kind.NEW_FOLDER,
            "Folder for the packs",
            "Gets a folder for each client, and the list of visits. Use the same one every week: "
            "the packs are replaced, and a file that you changed is kept under another name.",
            beside_farm=UPDATES,
        ),
        LEVEL,
        *(parameter for parameter in SEASON_FILTERS if parameter.name in ("countries", "regions")),
        CATALOGUE,
        *only(given("model"), DEVICE),
    ),
    results=(
        Result("visits", Kind.LAYER, "Fields and patches to visit", style="visits"),
        Result("visit_table", Kind.FILE, "Table of visits"),
        Result("visit_count", Kind.INTEGER, "Places to visit"),
        Result("forecasts", Kind.INTEGER, "Crops forecast"),
        Result("packs", Kind.INTEGER, "Packs written"),
        Result("no_forecast", Kind.INTEGER, "Clients that need a typical yield"),
        Result("failed", Kind.INTEGER, "Clients that failed"),
    ),
    runs="workflows.weekly:update_farm",
)

TOOLS = (UPDATE_FARM,)
