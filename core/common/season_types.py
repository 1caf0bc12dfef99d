"""Whether a season is a winter, spring or second crop: from its name, its dates or its place."""

from datetime import date

from .crop_names import SeasonType
from .crops import Crop

# West, east, south and north limits, in degrees.
_Area = tuple[float, float, float, float]

# Where winters are too hard for most autumn-sown crops.
_SPRING_AREAS: tuple[_Area, ...] = (
    (-121, -88, 49, 70),  # the Canadian prairies
    (-104, -92, 45.5, 49),  # the Dakotas and Minnesota
    (-79, -52, 45.5, 70),  # Quebec and Atlantic Canada
    (4, 55, 60.5, 70),  # Finland and the north of Scandinavia and Russia
    (55, 140, 47, 70),  # Kazakhstan, Siberia and north-east China
)
_WINTER_HARDY = {"rye"}
_SAFRINHA_AREA: _Area = (-66, -41, -25.5, -2)
_SAFRINHA_CROPS = {"corn", "sorghum", "cotton"}
# Days by which a real date may differ from its type's calendar.
_SEEDING_LEEWAY, _EARLY_HARVEST = 75, 35
_LATE_HARVEST = range(20, 75)


def season_type_of(
    crop: Crop,
    *,
    stated: SeasonType | None = None,
    seeding: date | None = None,
    harvest: date | None = None,
    lon: float,
    lat: float,
) -> SeasonType:
    """The `stated` type, unless a real `seeding` date rules it out; or else the likeliest one."""
    types = crop.season_types(lat=lat)
    if seeding:
        off = {kind: abs(_days_after(seeding, crop, kind, lat, harvest=False)) for kind in types}
        if stated and off.get(stated, off[types[0]]) <= _SEEDING_LEEWAY:
            return stated
        # Main crops are often sown late, so a date halfway is still theirs.
        return min(types, key=lambda kind: off[kind] * (2 if kind == "second" else 1))
    if stated:
        return stated
    local = _type_of_place(crop, lon, lat)
    if local in types and not (harvest and _is_too_early(harvest, crop, local, lat)):
        return local
    if harvest and types[0] == "winter" and "spring" in types:
        # No winter crop still stands weeks after the spring one is cut.
        is_late = _days_after(harvest, crop, "spring", lat, harvest=True) in _LATE_HARVEST
        return "spring" if is_late else "winter"
    return types[0]


def _type_of_place(crop: Crop, lon: float, lat: float) -> SeasonType | None:
    def holds(area: _Area) -> bool:
        return area[0] <= lon <= area[1] and area[2] <= lat <= area[3]

    if crop.name not in _WINTER_HARDY and any(map(holds, _SPRING_AREAS)):
        return "spring"
    return "second" if crop.name in _SAFRINHA_CROPS and holds(_SAFRINHA_AREA) else None


def _is_too_early(harvest: date, crop: Crop, kind: SeasonType, lat: float) -> bool:
    # A second crop ripens months after the first, and a spring crop only weeks after a winter one.
    leeway = _EARLY_HARVEST * (2 if kind == "second" else 1)
    return _days_after(harvest, crop, kind, lat, harvest=True) < -leeway


def _days_after(day: date, crop: Crop, kind: SeasonType, lat: float, *, harvest: bool) -> int:
    """From the nearest seeding or harvest day of this type's calendar."""
    usual = crop.of_type(kind).usual_season(day.year, lat=lat)[harvest]
    return ((day - usual).days + 182) % 365 - 182
