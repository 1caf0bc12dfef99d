"""The names and units of the YieldSAT dataset, and how they relate to a farm's."""

import re
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from ..common.covariates import SOIL_DEPTHS, SOIL_PROPERTIES, TERRAIN, WEATHER
from ..common.errors import InputError
from ..common.files import fingerprint
from ..common.scenes import BANDS
from ..farm.season import Product, Season

# What the dataset holds. Its slope and curvature have an undocumented scale.
FIELD_SOURCES: dict[Product, str] = {
    "sentinel2": "sentinel-2-l2a",
    "weather": "era5",
    "soil": "soilgrids-2",
    "terrain": "yieldsat-terrain",
}
ATTRIBUTION = "From the YieldSAT dataset, for non-commercial and academic use."
RECORD = "release"  # the stored name of the record with an imported season's original metadata
SOWN_AS_REPORTED = "provided_by_farmer"
UNKNOWN = "UNKNOWN"
HARVEST_YEARS = range(1972, 2100)
LONGEST_SEASON = timedelta(days=730)


def soil_bands(name: str, depths: tuple[str, ...] = SOIL_DEPTHS) -> list[str]:
    return [f"{name}_{depth}{suffix}" for depth in depths for suffix in ("", "_uncertainty")]


# The per-field format. Paths are relative to a season's folder.
METADATA_FILE = "metadata-{name}.json"
SCENE_FILE = "s2_images/S2_L2A_{day}.tif"
SCL_FILE = "scl_masks/S2_L2A_SCL_{day}.tif"
YIELD_FILES = {
    band: f"yield_masks/{prefix}_scaled_yield_masked_regional_statistical_outlier.tif"
    for band, prefix in {"mean": "mean", "count": "number", "std": "std"}.items()
}
TERRAIN_FILE = "dem/{layer}-{name}.tif"
SOIL_FILE = "soil/{layer}_0_200cm-{name}.tif"
WEATHER_FILE = "weather/{name}.csv"
WEATHER_COLUMNS = dict(
    zip(WEATHER, ("Temp_mean", "Temp_max", "Temp_min", "Total_prec"), strict=True)
)
YIELD_NODATA = -1
DATE_FORMAT = "%d.%m.%Y"

# The 24-step format.
STEPS_FILE = "merge_s2-soil-dem-weather-coords.nc"
WEATHER_BANDS = [column.lower() for column in WEATHER_COLUMNS.values()]
COORDINATE_BANDS = ["coord_x", "coord_y", "coord_z"]
STATIC_BANDS = [
    band
    for name in sorted([*SOIL_PROPERTIES, *TERRAIN])
    for band in ([name] if name in TERRAIN else soil_bands(name, tuple(sorted(SOIL_DEPTHS))))
]
STEP_BANDS = [*sorted(BANDS), *STATIC_BANDS, *WEATHER_BANDS, *COORDINATE_BANDS]

# Our addition to both formats, without which a farm's own data would pass for the dataset's.
ORIGIN_KEY = "origin"
RECORD_KEYS = ("source", "attribution")


def origin_of(season: Season) -> dict[str, Any]:
    """Whether a season is simulated, and the source and attribution of each product."""
    records = {product: season.record(product) for product in FIELD_SOURCES if season.has(product)}
    products = {
        product: {key: record.get(key, "unknown") for key in RECORD_KEYS}
        for product, record in records.items()
    }
    return {"simulated": season.simulated, "products": products}


def mark_of(season: Season) -> str:
    """A fingerprint by which a farm recognises its own season in an exported 24-step file."""
    return fingerprint(season.boundary, season.crop, season.year)


class Origin(NamedTuple):
    simulated: bool
    records: dict[str, dict[str, str]]  # by product
    mark: str = ""


def read_origin(stated: Any) -> Origin:
    """Parse what `origin_of` wrote. A season without that entry is from the original dataset."""
    records: dict[str, dict[str, str]]
    if stated is None:
        records = {
            product: {"source": source, "attribution": ATTRIBUTION}
            for product, source in FIELD_SOURCES.items()
        }
        return Origin(False, records)
    try:
        records = {
            product: {key: str(record[key]) for key in RECORD_KEYS}
            for product, record in stated["products"].items()
        }
        return Origin(bool(stated["simulated"]), records, str(stated.get("mark", "")))
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"its {ORIGIN_KEY} entry is not as an export writes it.") from None


def parse_date(text: str) -> date:
    """A date in either of the dataset's spellings."""
    try:
        if "." in text[:6]:
            return datetime.strptime(text.strip(), DATE_FORMAT).date()
        return date.fromisoformat(text.strip()[:10])
    except ValueError:
        raise InputError(f"'{text}' is no date such as 31.07.2019 or 2019-07-31.") from None


def season_dates(seeding: str, harvest: str) -> tuple[date, date]:
    first, last = parse_date(seeding), parse_date(harvest)
    if last.year not in HARVEST_YEARS:
        raise InputError(f"there are no satellite scenes for a harvest on {last}.")
    if not timedelta(0) < last - first <= LONGEST_SEASON:
        raise InputError(f"seeding on {first} is not in the two years before its harvest, {last}.")
    return first, last


def field_of(name: str) -> str:
    """A season's name without its crop and year."""
    return name.rsplit("_", 2)[0]


def name_part(text: str) -> str:
    """Text as one part of a season's name, where underscores separate the parts."""
    return re.sub(r"[\W_]+", "-", text).strip("-")[:16] or "Unknown"
