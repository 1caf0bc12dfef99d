"""The places that a standing crop's scenes give reason to visit. Safe to import in QGIS."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any, Literal

from ..common.errors import InputError
from ..common.files import fingerprint
from .season import Season

RECORD = "visits"


@dataclass(frozen=True, kw_only=True)
class Visit:
    """A whole field, or a patch of one, whose canopy fell."""

    kind: Literal["field", "patch"]
    area_ha: float
    since: date  # the scene in which it was greenest
    seen: date  # the latest scene that shows it
    ndvi_before: float
    ndvi: float
    # How much NDVI changed meanwhile: for a patch on the rest of its field, and for a field on its
    # neighbours or in its earlier years. None where there is nothing to compare with.
    change_elsewhere: float | None
    lon: float  # of a point inside it
    lat: float
    outline: dict[str, Any]  # GeoJSON, lon/lat


@dataclass(frozen=True)
class Scouting:
    """One look at a season."""

    as_of: date
    seen: date | None  # its latest clear view; None if clouds or the screen hide most of it
    visits: Sequence[Visit]  # the largest loss first
    is_ripening: bool = False  # or near its harvest, when no fall is listed
    inputs: str = ""  # a digest of all that it was made from
    holds_until: date = date.max  # after which one of its views is too old
    hidden_ha: float = 0  # too dark or hazy to judge in their newest view, which may be damage


def scouting_of(season: Season, as_of: date | None = None) -> Scouting | None:
    """The look for the latest day up to `as_of`. None if the crop was harvested by then."""
    if season.harvest_date and season.harvest_date <= (as_of or date.today()):
        return None
    looks = _looks(season)
    if not (day := max((day for day in looks if day <= str(as_of or date.max)), default=None)):
        return None
    try:
        seen = looks[day]["seen"] and date.fromisoformat(looks[day]["seen"])
        visits = [
            Visit(**visit | {name: date.fromisoformat(visit[name]) for name in ("since", "seen")})
            for visit in looks[day]["visits"]
        ]
        rest = looks[day]["is_ripening"], looks[day]["inputs"]
        until = date.fromisoformat(looks[day]["holds_until"])
        hidden = float(looks[day].get("hidden_ha", 0))
        return Scouting(date.fromisoformat(day), seen, visits, *rest, until, hidden)
    except (KeyError, TypeError, ValueError):  # A damaged look is made again.
        return None


def store_scouting(season: Season, scouting: Scouting) -> None:
    """Call with the season locked."""
    look = {name: value for name, value in asdict(scouting).items() if name != "as_of"}
    looks = _looks(season) | {str(scouting.as_of): look}
    season.write_record(RECORD, {"made_from": _ground(season), "looks": looks})


def _looks(season: Season) -> dict[str, Any]:
    """By day. They lapse with a change of the season's crop, seeding date or boundary."""
    with suppress(InputError, KeyError, TypeError, ValueError):
        if (record := season.record(RECORD))["made_from"] == _ground(season):
            return dict(record["looks"])
    return {}


def _ground(season: Season) -> str:
    return fingerprint(season.crop, season.seeding_date, season.boundary)
