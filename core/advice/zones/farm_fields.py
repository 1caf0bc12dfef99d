"""The fields of a farm as they are now, and the maps of the ground that they lie on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...common import progress
from ...common.errors import InputError
from ...common.text import name_key, some
from ...farm.forecasts import usable_forecast, withheld_note
from ...farm.history import History, Holding, still_farmed
from ...farm.overlap import WHOLE_FIELD, is_same_ground
from ...farm.season import Season
from ...farm.selection import select_seasons
from ...gis.warping import resample
from ..distribution import index_pattern
from ..fields import MIN_COVER, GriddedField
from .provenance import provenance

# Zones are drawn between seasons, when only some fields have been given their next crop.
IDLE_YEARS = 1


class FarmMaps:
    """`fields` chooses among the present fields, the other filters also among their maps."""

    def __init__(self, known: Sequence[Season], *, fields: Sequence[str], **filters: Any) -> None:
        self._history, self._holdings = History(known), dict[int, Holding]()
        self._forecast_fields = set[int]()  # for which `maps_of` has used a forecast
        place = {name: filters[name] for name in ("regions", "countries")}
        self._named, self._is_named = select_seasons(known, fields=fields, **place), bool(fields)
        self._passing = select_seasons(known, **filters)
        passing = self._passing
        if not filters["labels"]:
            passing = [season for season in passing if season.review.label != "bad"]
        self._present = self._present_holdings()
        if fields:
            near = {season.id for holding in self._present for season in self._past(holding)}
            passing = [season for season in passing if season.id in near]
        self.seasons = self._history.counted(passing)
        self._ids = {season.id for season in self.seasons}

    def has_maps(self) -> bool:
        for season in self.seasons:
            if not season.has("yield") and (note := withheld_note(season)):
                progress.warn(f"{season.title}: {note}")
        return any(
            season.has("yield") or _has_only_imagery(season) or usable_forecast(season)
            for season in self.seasons
        )

    def present_fields(self) -> list[GriddedField]:
        passing = {season.id for season in self._passing}
        holdings = self._present
        if not self._is_named:
            holdings = still_farmed(holdings, idle_years=IDLE_YEARS)
        holdings = [
            holding
            for holding in holdings
            if any(season.id in passing for season in self._past(holding))
        ]
        if not holdings:
            raise InputError("No chosen season lies on a present field. Choose with `fields`.")
        if partial := [holding.season.field for holding in holdings if self._has_shrunk(holding)]:
            progress.warn(
                f"The latest log of {some(partial)} covers less than the field once did, and its "
                "zones end there. If the field is still larger, give `boundaries`."
            )
        namesakes = Counter(holding.season.field for holding in holdings)
        fields = []
        for holding in holdings:
            field = GriddedField.from_holding(holding)
            if namesakes[field.name] > 1 and field.client:
                field = replace(field, name=f"{field.name} ({field.client})")
            self._holdings[id(field)] = holding
            fields.append(field)
        return fields

    def with_client(self, field: GriddedField) -> GriddedField:
        """A polygon that names no client has that of the last season on its ground."""
        seasons = [] if field.client else self._history.on_outline(field.boundary)
        return replace(field, client=seasons[-1].region) if seasons else field

    def maps_of(self, field: GriddedField) -> list[np.ndarray]:
        covering = self._history.on_outline(field.boundary)
        seasons = [season for season in covering if season.id in self._ids]
        found = self._history.maps_on(field.boundary, field.grid, seasons, or_forecast=True)
        maps = [past.values for past in found if past.seasons[0].has("yield")]
        # A forecast repeats its ground's maps, which would then seem more stable than they are.
        is_mapped = np.isfinite(maps).any(axis=0)
        for forecast in (past for past in found if not past.seasons[0].has("yield")):
            if field.cover(values := np.where(is_mapped, np.nan, forecast.values)) >= MIN_COVER:
                maps.append(values)
                self._forecast_fields.add(id(field))
        if not is_mapped.any():
            maps += self._from_imagery(field, list(filter(_has_only_imagery, seasons)))
        return maps

    def _from_imagery(self, field: GriddedField, seasons: Sequence[Season]) -> list[np.ndarray]:
        """For a field that was never mapped, each season's pattern stands in for its map."""
        maps = []
        for season in seasons:
            if not isinstance(pattern := index_pattern(season), str):
                values = np.where(field.inside, resample(pattern, season.grid, field.grid), np.nan)
                if (values > 0).any():
                    maps.append(values)
        if maps:
            progress.info(
                f"{field.name} has no yield map, so imagery of {len(maps)} season(s) stands in."
            )
        return maps

    def provenance_of(self, field: GriddedField) -> dict[str, str]:
        holding, has_forecast = self._holdings.get(id(field)), id(field) in self._forecast_fields
        return provenance(self._history, holding, has_forecast) if holding else {}

    def _present_holdings(self) -> list[Holding]:
        named, latest = {season.id for season in self._named}, self._history.latest()
        if not (chosen := [holding for holding in latest if holding.season.id in named]):
            last = max(self._named, key=lambda season: season.year)
            ground = self._history.on_outline(self._history.holding(last).outline)
            heir = f" Its ground is now in {ground[-1].title}." if ground else ""
            raise InputError(f"{last.field} ({last.year}) is no longer a field of its own.{heir}")
        return chosen

    def _past(self, holding: Holding) -> list[Season]:
        return self._history.on_outline(holding.outline)

    def _has_shrunk(self, holding: Holding) -> bool:
        season = holding.season
        earlier = self._history.earlier(season) if season.traced else []
        if not (earlier and name_key(earlier[-1].field) == name_key(season.field)):
            return False
        before = self._history.holding(earlier[-1]).outline
        now = (other.outline for other in self._present if other.outline.intersects(before))
        area = sum(outline.area for outline in now if is_same_ground(outline, before))
        return area < WHOLE_FIELD * before.area


def _has_only_imagery(season: Season) -> bool:
    return season.has("sentinel2") and not (season.has("yield") or season.has("prediction"))
