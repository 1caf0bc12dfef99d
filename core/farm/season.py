"""One season of one field: its metadata and where its files lie. Safe to import in QGIS."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, Literal

from ..common.crop_names import SeasonType
from ..common.crops import Crop, find_crop, known_crop, stated_type
from ..common.errors import InputError
from ..common.files import read_json, write_json
from ..common.grid import Grid
from ..common.season_types import season_type_of

# From this share of a field, a log or a total stands for all of it.
WHOLE_FIELD = 0.85
LABELS = ("good", "average", "bad")
CORRECTABLE = ("crop", "seeding_date", "harvest_date", "country", "region")
_DATE_KEYS = ("seeding_date", "harvest_date", "first_day", "last_day")
_CALENDAR_INPUTS = {"crop", "harvest_date"}

Product = Literal["points", "yield", "sentinel2", "weather", "soil", "terrain", "prediction"]
_SUFFIXES: dict[Product, str] = {
    "points": ".gpkg",
    "yield": ".tif",
    "sentinel2": ".nc",
    "weather": ".csv",
    "soil": ".tif",
    "terrain": ".tif",
    "prediction": ".tif",
}
METADATA_FILE = "season.json"
REVIEW_FILE = "review.json"


@dataclass(frozen=True)
class Review:
    """What a person entered about a season. It follows the ground if the field changes."""

    label: str | None = None
    notes: str = ""
    reviewer: str | None = None
    reviewed_at: str | None = None
    corrections: dict[str, str] = field(default_factory=dict)  # keys of CORRECTABLE, ISO dates
    excluded: list[dict[str, Any]] = field(default_factory=list)  # GeoJSON polygons, lon/lat


@dataclass(frozen=True)
class Season:
    """One field, one crop, one harvest. `load_season` applies the review's corrections."""

    folder: Path
    field: str
    field_id: str  # the same for every season of one piece of land, whatever its name
    crop: str
    year: int  # the crop year: that of the harvest, but without a break at New Year
    country: str
    region: str
    seeding_date: date
    seeding_assumed: bool
    harvest_date: date | None  # its first day; None while the crop stands
    boundary: dict[str, Any]  # GeoJSON polygon, lon/lat
    area_ha: float
    grid: Grid
    simulated: bool = False
    traced: bool = False  # the boundary is the area that the logs cover, not a drawn one
    stated_type: SeasonType | None = None  # by the name that its crop was given
    typical_yield: float | None = None  # t/ha, as its boundary states it
    review: Review = Review()

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def title(self) -> str:
        """What a message calls it. Its id lacks the client, and ignores later corrections."""
        name = f"{self.field} {self.crop} {self.year}"
        return f"{name} ({self.region})" if self.region else name

    @property
    def southern(self) -> bool:
        return self.grid.southern

    @property
    def corner(self) -> tuple[float, float]:
        """A point of its boundary, as lon and lat."""
        corner = self.boundary["coordinates"]
        while not isinstance(corner[0], int | float):
            corner = corner[0]
        return corner[0], corner[1]

    @property
    def season_type(self) -> SeasonType | None:
        """As stated, or from its dates and place. None if the crop table lacks its crop."""
        if not (crop := known_crop(self.crop)):
            return self.stated_type
        lon, lat = self.corner
        return season_type_of(
            crop,
            stated=self.stated_type,
            seeding=None if self.seeding_assumed and self.harvest_date else self.seeding_date,
            harvest=self.harvest_date,
            lon=lon,
            lat=lat,
        )

    @property
    def calendar(self) -> Crop:
        """Its crop, with the dates of its season type."""
        return find_crop(self.crop).of_type(self.season_type)

    def path(self, product: Product) -> Path:
        return self.folder / f"{product}{_SUFFIXES[product]}"

    def has(self, product: Product) -> bool:
        return self.path(product).exists()

    def record(self, name: str) -> dict[str, Any]:
        """What a product was made from, and what was found in making it; empty if nothing."""
        path = self.folder / f"{name}.json"
        record = read_json(path) if path.exists() else {}
        if not isinstance(record, dict):
            raise InputError(f"{path} is damaged: it holds no JSON object.")
        return record

    def write_record(self, name: str, record: dict[str, Any]) -> None:
        """Call after writing the product, so that a kill in between leaves it stale."""
        write_json(self.folder / f"{name}.json", record)


def credits_of(seasons: Iterable[Season], products: Collection[str]) -> str:
    """The attribution that the sources of these products ask for."""
    records = (season.record(name) for season in seasons for name in products)
    found = {record.get("attribution", "") for record in records}
    return " ".join(sorted(found)).strip()


def load_season(folder: Path, *, corrected: bool = True) -> Season:
    season = load_description(folder, load_review(folder))
    try:
        return with_corrections(_in_crop_year(season)) if corrected else season
    except InputError:
        raise
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"The review in {folder} is damaged: {error}.") from error


def load_description(folder: Path, review: Review) -> Season:
    """A season as it is stored, with a review whose corrections have yet to be applied."""
    try:
        stored = with_dates(read_json(folder / METADATA_FILE))
        stored["field_id"] = stored.pop("ground")
        stored["grid"] = Grid(**stored["grid"])
        return _on_its_calendar(Season(**stored, review=review, folder=folder))
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"The season in {folder} is damaged: {error}.") from error


def _on_its_calendar(season: Season) -> Season:
    """Format 1 assumed the main calendar's seeding date for spring and second crops too."""
    if not (season.seeding_assumed and season.harvest_date and (crop := known_crop(season.crop))):
        return season
    lat = -1 if season.southern else 1
    is_main = season.seeding_date == crop.seeding_before(season.harvest_date, lat=lat)
    return with_assumed_seeding(season) if is_main else season


def with_assumed_seeding(season: Season) -> Season:
    """A harvested season whose seeding nobody has stated, with its calendar's date for that."""
    if not (season.seeding_assumed and season.harvest_date):
        return season
    seeding = season.calendar.seeding_before(season.harvest_date, lat=-1 if season.southern else 1)
    return replace(season, seeding_date=seeding)


def crop_year(crop: str, harvest: date, *, lat: float) -> int:
    """The year of a harvest. Around New Year, that of the crop's nearest usual harvest."""
    if not (known := known_crop(crop)) or 3 <= harvest.month <= 10:
        return harvest.year
    years = (harvest.year, harvest.year + (1 if harvest.month > 10 else -1))
    return min(years, key=lambda year: abs(known.usual_season(year, lat=lat)[1] - harvest))


def _in_crop_year(season: Season) -> Season:
    """Format 1 stored the calendar year of the harvest."""
    if not season.harvest_date or season.year != season.harvest_date.year:
        return season
    year = crop_year(season.crop, season.harvest_date, lat=-1 if season.southern else 1)
    return season if year == season.year else replace(season, year=year)


def end_of(season: Season) -> date:
    """Its harvest date, or the calendar's while it stands."""
    lat = -1 if season.southern else 1
    return season.harvest_date or season.calendar.harvest_after(season.seeding_date, lat=lat)


def with_corrections(season: Season) -> Season:
    """A stored season with its review's corrections applied."""
    if not (corrections := season.review.corrections):
        return season
    if crop := known_crop(corrections.get("crop")):
        kept = season.stated_type if crop.name == season.crop else None
        season = replace(season, stated_type=stated_type(corrections["crop"]) or kept)
        season = season if crop.name == season.crop else replace(season, typical_yield=None)
        corrections = corrections | {"crop": crop.name}
    season, lat = replace(season, **with_dates(corrections)), -1 if season.southern else 1
    if "seeding_date" in corrections:
        season = replace(season, seeding_assumed=False)
    if "harvest_date" in corrections and season.harvest_date:
        season = replace(season, year=crop_year(season.crop, season.harvest_date, lat=lat))
    return with_assumed_seeding(season) if corrections.keys() & _CALENDAR_INPUTS else season


def describe_season(season: Season) -> dict[str, Any]:
    """What season.json holds."""
    stored = vars(season) | {"grid": asdict(season.grid), "ground": season.field_id}
    for name in ("stated_type", "typical_yield"):
        if not stored[name]:
            del stored[name]
    return {name: stored[name] for name in stored if name not in ("folder", "review", "field_id")}


def save_season(season: Season) -> None:
    """Store a new season, or one that was loaded without its corrections."""
    write_json(season.folder / METADATA_FILE, describe_season(season))


def load_review(folder: Path) -> Review:
    path = folder / REVIEW_FILE
    try:
        return Review(**read_json(path)) if path.exists() else Review()
    except TypeError as error:
        raise InputError(f"{path} is damaged: it is not a review.") from error


def save_review(folder: Path, review: Review) -> None:
    write_json(folder / REVIEW_FILE, asdict(review))


def with_dates(values: dict[str, Any]) -> dict[str, Any]:
    """The values, with the dates that JSON holds as text parsed."""
    days = (name for name in _DATE_KEYS if values.get(name))
    return values | {name: date.fromisoformat(values[name]) for name in days}
