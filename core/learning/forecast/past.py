"""What a forecast may know of other seasons: its client's, its ground's, and a model's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, lru_cache

import numpy as np
import shapely

from ...common.text import name_key
from ...common.yield_pattern import relative_yield
from ...farm.history import LEAST_COVER
from ...farm.overlap import SpatialIndex, share_within
from ...gis.warping import resample
from ..data.field_data import FieldData
from ..data.labelled_season import LabelledSeason
from ..data.splits import group_by
from .canopy import lead_of
from .level import Level, LevelModel
from .records import SeasonRecord, record_of
from .track_record import fit_levels

# Varieties and management change, so older years say little.
MEMORY_YEARS = 10
# A model's season further than this from all of the farm counts as one of another country.
FAR_DEGREES = 2.0
MOST_MAPS, MOST_IMAGES = 6, 3


@dataclass(frozen=True)
class LevelForecast:
    level: Level
    typical_yield: float | None  # if it stands in for a past
    years: int  # other than its own, with a yield of this crop, on any field
    of_field: int  # past harvests on its own ground
    used: list[str]  # the ids of the farm's seasons whose yields it rests on


class Past:
    """A forecast learns from the `seasons` of its client and its ground that ended before its day.

    In an evaluation, it instead learns from all that are not `held_out`, whatever their day.
    """

    def __init__(
        self,
        seasons: Sequence[LabelledSeason],
        learnt: Sequence[SeasonRecord] = (),
        *,
        held_out: Collection[LabelledSeason] | None = None,
    ) -> None:
        self.seasons, self._trained_on = {season.id: season for season in seasons}, learnt
        self._held_out = None if held_out is None else {season.id for season in held_out}
        self._index = SpatialIndex([*filter(_outline, seasons)], _outline)
        self._by_field = group_by(seasons, lambda season: season.ground)
        self._by_client = group_by(seasons, self._client)
        self._records: dict[str, SeasonRecord] = {}
        self._fit = lru_cache(maxsize=256)(self._fit_uncached)

    def record(self, season: LabelledSeason) -> SeasonRecord:
        if season.id not in self._records:
            self._records.setdefault(season.id, record_of(season))
        return self._records[season.id]

    def of_clients(self, seasons: Sequence[LabelledSeason]) -> list[LabelledSeason]:
        clients = dict.fromkeys(map(self._client, seasons))
        return [season for client in clients for season in self._by_client[client]]

    def on_ground(self, season: LabelledSeason, day: date) -> dict[LabelledSeason, float]:
        """The field's own past, the latest first, with the share of the field that each covers."""
        if season.outline:
            near = self._index.touching(season.outline)
            shares = {other: share_within(season.outline, other.outline) for other in near}
        else:
            shares = dict.fromkeys(self._by_field[season.ground], 1.0)
        return {
            other: shares[other]
            for other in sorted(shares, key=lambda other: other.end, reverse=True)
            if shares[other] >= LEAST_COVER
            and other.id != season.id
            and other.simulated == season.simulated
            and self._is_known(other, season.year, day)
        }

    def own_average(self, season: LabelledSeason, day: date) -> float | None:
        """The mean of the field's past yields of this crop, which its farmer has for free."""
        past = [
            (mean * share, share)
            for other, share in self.on_ground(season, day).items()
            if other.crop == season.crop and (mean := self.record(other).mean_yield)
        ]
        return float(np.divide(*np.sum(past, axis=0))) if past else None

    def level(
        self, season: LabelledSeason, day: date, typical_yield: float | None = None
    ) -> LevelForecast | None:
        """None if nothing is known of what its crop yields, or it is not yet sown."""
        if day < season.seeding:
            return None
        ground, client = self.on_ground(season, day), self._client(season)
        of_others = tuple(other for other in ground if self._client(other) != client)
        lead = lead_of(self.record(season), day)
        model, rows, known = self._fit(client, of_others, season.year, day, lead)
        row, typical_yield = rows[season.id], season.typical_yield or typical_yield
        harvested = [other for other in ground if self.record(other).mean_yield]
        shares = {other.ground: ground[other] for other in reversed(harvested)}
        in_model = (record for record in known if record.field_id == season.ground)
        of_field = len({(other.year, other.crop) for other in harvested or in_model})
        of_crop = {record.year for record in known if record.crop == season.crop}
        years = len(of_crop - {season.year})
        used = [record.id for record in known if self._records.get(record.id) is record]
        if typical_yield and not (of_field and of_crop):
            level = model.from_typical(row, typical_yield, of_field=bool(season.typical_yield))
            return LevelForecast(level, typical_yield, years, of_field, used)
        if not of_crop:
            return None
        total = max(sum(shares.values()), 1)
        level = model.predict(row, {name: share / total for name, share in shares.items()})
        return LevelForecast(level, None, years, of_field, used)

    def maps(
        self, season: LabelledSeason, day: date, inside: np.ndarray, *, of_imagery: bool
    ) -> dict[str, np.ndarray]:
        """The ground's latest yield maps, or patterns of imagery, by season and on its grid."""
        ground = self.on_ground(season, day)
        seasons = [
            other for other in ground if (other.has_imagery if of_imagery else other.has_map)
        ]
        years = sorted({other.year for other in seasons})[
            -(MOST_IMAGES if of_imagery else MOST_MAPS) :
        ]
        maps = {}
        for other in seasons:
            if other.year in years and other.grid and season.grid:
                data, yields = other.load(())
                values = (
                    imagery_pattern(data) if of_imagery else np.where(data.mask, yields, np.nan)
                )
                if values is not None:
                    maps[other.id] = np.where(
                        inside, resample(values, other.grid, season.grid), np.nan
                    )
        return {name: values for name, values in maps.items() if (values > 0).any()}

    def _client(self, season: LabelledSeason) -> tuple[str, bool]:
        return name_key(season.region) if self._held_out is None else "", season.simulated

    def _is_known(self, season: LabelledSeason, year: int, day: date) -> bool:
        if self._held_out is not None:
            return season.id not in self._held_out
        return season.end < day and season.year >= year - MEMORY_YEARS

    def _fit_uncached(
        self,
        client: tuple[str, bool],
        of_others: Sequence[LabelledSeason],
        year: int,
        day: date,
        lead: int | None,
    ) -> tuple[LevelModel, dict[str, int], list[SeasonRecord]]:
        """The model, the rows of the farm's seasons in it, and the seasons with a known yield."""
        seen_until, known = {}, []
        for season in (*self._by_client[client], *of_others):
            if self._is_known(season, year, day):
                seen_until[self.record(season)] = day if self._held_out is None else date.max
                known.append(self.record(season))
            elif season.seeding <= day and (season.year >= year or day <= season.end):
                seen_until[self.record(season)] = day
        # What the farm says of a season replaces what the model was told, unless it has no yield.
        learnt = {(record.id, record.field_id): record for record in self._learnt}
        for record in list(seen_until):
            if (key := (record.id, record.field_id)) in learnt:
                if record.mean_yield or record not in known:
                    del learnt[key]
                else:
                    del seen_until[record]
        rows = {record.id: row for row, record in enumerate(seen_until)}
        seen_until |= dict.fromkeys(learnt.values(), date.max)
        known = [record for record in (*known, *learnt.values()) if record.mean_yield]
        return fit_levels(seen_until, set(known), year, lead), rows, known

    @cached_property
    def _learnt(self) -> list[SeasonRecord]:
        """The model's seasons, each with the id that its field has in this farm, if any."""
        records = []
        for record in self._trained_on:
            point = shapely.Point(record.position or ())
            there = self._index.touching(point)
            there.sort(key=lambda season: (season.id != record.id, abs(season.year - record.year)))
            field_id = there[0].ground if there else f"learnt {record.field_id}"
            country = record.country
            if record.position and not self._index.touching(point, FAR_DEGREES):
                country += " far away"
            records.append(replace(record, field_id=field_id, country=country))
        return records


def imagery_pattern(data: FieldData, day: date | None = None) -> np.ndarray | None:
    """Yield as a share of the field's mean, from the scenes up to `day` and with no model."""
    height, width = data.mask.shape
    scenes = data.read((slice(0, height), slice(0, width))).scenes
    return relative_yield(scenes.select(scenes.dates <= np.datetime64(day or date.max)), data.mask)


def _outline(season: LabelledSeason) -> shapely.Geometry:
    return season.outline
