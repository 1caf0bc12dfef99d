"""What a stored comparison or profit was made from, so that a pack shows it only while it holds."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import shapely

from ..common.errors import InputError
from ..common.files import fingerprint
from ..common.text import name_key
from ..farm.forecasts import all_forecasts, withheld_note
from ..farm.history import History, Holding
from ..farm.season import Season
from ..farm.selection import SEVERAL_CLIENTS
from ..farm.weighed import credible_tonnes

RefreshMaps = Callable[[Sequence[Season]], None]  # rebuilds the yield maps that are out of date

_TOLERANCE = 2e-5  # degrees, about 2 m


@dataclass(frozen=True)
class Provenance:
    """Of the result for one piece of ground. It is stored as JSON."""

    ground: str  # WKT, lon/lat
    client: str  # empty if unknown
    years: list[int]
    seasons: dict[str, str]  # a digest by id; empty if the result was not made from a farm

    @classmethod
    def of(
        cls,
        ground: shapely.Geometry,
        client: str,
        years: Iterable[int | None],
        holdings: Iterable[Holding],
    ) -> "Provenance":
        """Call once the seasons' maps are up to date."""
        return cls(
            shapely.to_wkt(ground.simplify(_TOLERANCE), rounding_precision=6),
            "" if client == SEVERAL_CLIENTS else client,
            [int(year) for year in years if year],
            {holding.season.id: _digest(holding) for holding in holdings},
        )

    @property
    def outline(self) -> shapely.Geometry:
        return shapely.make_valid(shapely.from_wkt(self.ground))


class Recipient:
    """The client of a pack, and all the seasons of its farm, if it has one."""

    def __init__(
        self,
        clients: Collection[str],
        known: Sequence[Season],
        history: History,
        refresh_maps: RefreshMaps,
    ) -> None:
        self._clients = {name_key(name) for name in clients if name and name != SEVERAL_CLIENTS}
        self._known, self._history = {season.id: season for season in known}, history
        self._refresh_maps = refresh_maps

    def check(self, provenance: Provenance, source: str, tool: str) -> None:
        """Refuse a result that is another client's, or out of date. `source` names its file."""
        if not all(map(self._includes, self._owners(provenance))):
            raise InputError(f"{source} is not of this client's fields.")
        for name, digest in provenance.seasons.items() if self._known else ():
            if season := self._known.get(name):
                self._refresh_maps([season])
            if not season or _digest(self._history.holding(season)) != digest:
                raise InputError(
                    f"{source} rests on {season.title if season else name}, which has changed "
                    f"since, or is not in this farm. Run {tool} again, or leave it out."
                )

    def _includes(self, clients: Collection[str]) -> bool:
        """Whether the recipient is among those who farmed some ground, as far as is known."""
        named = set(map(name_key, filter(None, clients)))
        return not (named and self._clients) or bool(named & self._clients)

    def _owners(self, provenance: Provenance) -> list[list[str]]:
        """A plain log or raster names no client, but the farm knows who had its ground when."""
        if provenance.client or not self._known:
            return [[provenance.client]]
        seasons = self._history.on_outline(provenance.outline)
        return [
            [season.region for season in seasons if season.year == year]
            for year in provenance.years
        ]


def _digest(holding: Holding) -> str:
    """Changes with a season's map, or else with its forecasts, and with what they are read by."""
    season = holding.season
    facts = [season.crop, season.year, name_key(season.region), season.review.label == "bad"]
    facts += [holding.outline.wkb_hex, credible_tonnes(season)]
    if season.has("yield"):
        return fingerprint(facts, season.path("yield"))
    forecasts = (found for found in all_forecasts(season) if not withheld_note(season, found))
    return fingerprint(facts, *(forecast.raster for forecast in forecasts))
