"""What a forecast may know of other seasons: its client's and a model's."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, partial

import numpy as np
import shapely

from ...common.development import Development
from ...common.files import fingerprint
from ...common.parallel import map_tasks
from ...common.text import name_key
from ...common.yield_pattern import relative_yield
from ...farm.history import LEAST_COVER
from ...farm.overlap import SpatialIndex, share_within
from ...gis.warping import resample
from ..data.field_data import FieldData
from ..data.labelled_season import LabelledSeason
from ..data.splits import group_by
from .cache import PastCache
from .canopy import development_of, lead_of, usual_curves
from .level import Level, LevelModel
from .records import Reading, SeasonRecord, reading_of, record_of
from .track_record import fit_levels, lost_among

# Varieties and management change, so older years say little.
MEMORY_YEARS = 10
# A harvest's date is its first day. Until so many days later, its total may lack loads.
HARVEST_DAYS = 30
# A model's season further than this from all of a client's fields counts as one of another country.
FAR_DEGREES, FAR_AWAY = 2.0, " far away"
MOST_MAPS, MOST_IMAGES = 6, 3

# Its name, its country where several have a client of that name, and whether it is simulated.
Client = tuple[str, str, bool]


@dataclass(frozen=True)
class LevelForecast:
    level: Level
    typical_yield: float | None  # if it stands in for a past
    years: int  # other than its own, with a yield of this crop, on any field
    of_field: int  # past harvests on its own ground
    of_other_crops: int  # those of them that were of another crop
    used: list[str]  # the ids of the farm's seasons whose yields it rests on
    is_remote: bool = False  # all that is known of its crop's yield comes from far away


class Past:
    """A forecast learns from the `seasons` of its client that were harvested before its day.

    In an evaluation, it instead learns from all that are not `held_out`, whatever their day.
    """

    def __init__(
        self,
        seasons: Sequence[LabelledSeason],
        learnt: Sequence[SeasonRecord] = (),
        *,
        held_out: Collection[LabelledSeason] | None = None,
        cache: PastCache | None = None,
    ) -> None:
        self.seasons, self._trained_on = {season.id: season for season in seasons}, learnt
        self._held_out = None if held_out is None else {season.id for season in held_out}
        self._index = SpatialIndex([*filter(_outline, seasons)], _outline)
        self._by_field = group_by(seasons, lambda season: season.ground)
        self._countries = _namesakes(seasons)
        self._by_client = group_by(seasons, self._client)
        self._records: dict[str, SeasonRecord] = {}
        self._fit = lru_cache(maxsize=256)(self._fit_uncached)
        self._learnt = lru_cache(maxsize=16)(self._learnt_uncached)
        self._seen = lru_cache(maxsize=256)(self._seen_uncached)
        self._usual = lru_cache(maxsize=256)(
            lambda client, year, day: usual_curves(self._seen(client, year, day, False)[0], year)
        )
        self._lost = lru_cache(maxsize=256)(lambda *key: lost_among(self._seen(*key)[2]))
        self._client_digest = lru_cache(maxsize=None)(self._client_digest_uncached)
        self._record_digest = lru_cache(maxsize=None)(_record_digest)
        self._cache = cache
        self._cached_readings = lru_cache(maxsize=None)(cache.readings if cache else lambda _: {})

    def record(self, season: LabelledSeason) -> SeasonRecord:
        if season.id not in self._records:
            self._records.setdefault(season.id, record_of(season, self._cached_reading(season)))
        return self._records[season.id]

    def is_unread(self, season: LabelledSeason) -> bool:
        return season.id not in self._records and not self._cached_reading(season)

    def read_ahead(self, seasons: Sequence[LabelledSeason], scheduler: str | None = None) -> None:
        """Read what the cache lacks of these seasons' clients, and keep it there."""
        clients = dict.fromkeys(map(self._client, seasons))
        of_clients = (season for client in clients for season in self._by_client[client])
        if not (unread := [season for season in of_clients if not self._cached_reading(season)]):
            return
        readings = map_tasks(reading_of, unread, "Reading the fields' past", scheduler=scheduler)
        for season, reading in zip(unread, readings, strict=True):
            self._cached_readings(self._client(season))[season.id] = [season.version, *reading]
        for client in dict.fromkeys(map(self._client, unread)):
            if self._cache:
                found = self._cached_readings(client)
                kept = {season.id: found[season.id] for season in self._by_client[client]}
                self._cache.store_readings(client, kept)

    def digest(self, season: LabelledSeason, day: date) -> str:
        """Changes with the season's data and what it can learn from others by `day`."""
        ground = [
            (row.id, row.version, share) for row, share in self.on_ground(season, day).items()
        ]
        client = self._client_digest(self._client(season), season.year, day)
        return fingerprint(repr((season.version, ground, client)))

    def neighbours(self, season: LabelledSeason, degrees: float) -> list[LabelledSeason]:
        """Its client's other seasons of the same year within this distance, the nearest first."""
        others = (
            other
            for other in self._index.touching(season.outline, degrees)
            if other is not season and other.year == season.year
            if self._client(other) == self._client(season)
        )
        return sorted(others, key=lambda other: other.outline.distance(season.outline))

    def on_ground(self, season: LabelledSeason, day: date) -> dict[LabelledSeason, float]:
        """The field's past under this client, the latest first, each with the share it covers."""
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
            and self._owner(other) == self._owner(season)
            and self._is_known(other, season.year, day)
        }

    def lost_harvests(self, season: LabelledSeason, day: date) -> list[LabelledSeason]:
        """The field's past harvests that count neither in its level nor in its own average."""
        lost = self._lost(self._client(season), season.year, day, False)
        ground = self.on_ground(season, day) if lost else ()
        return [other for other in ground if self.record(other) in lost]

    def own_average(self, season: LabelledSeason, day: date) -> float | None:
        """The mean of the field's past yields of this crop, which its farmer has for free."""
        lost = self.lost_harvests(season, day)
        past = [
            (mean * share, share)
            for other, share in self.on_ground(season, day).items()
            if other.crop == season.crop and (mean := self.record(other).mean_yield)
            if other not in lost
        ]
        return float(np.divide(*np.sum(past, axis=0))) if past else None

    def cropped_share(self, season: LabelledSeason, day: date) -> float:
        """The part of its outline that bore a crop in past years. Ground without a past counts."""
        ground = self.on_ground(season, day)
        if not (past := [other for other in ground if other.has_map or other.weighed]):
            return season.cropped_share
        uncropped = sum((1 - other.cropped_share) * ground[other] for other in past)
        harvests = max(len({other.year for other in past}), sum(ground[other] for other in past))
        return 1 - uncropped / harvests

    def knows_yield(self, season: LabelledSeason, day: date) -> bool:
        """Whether its client's harvests, or a model's nearby, tell what its crop yields."""
        _, _, known = self._seen(self._client(season), season.year, day, False)
        return any(row.crop == season.crop and not row.country.endswith(FAR_AWAY) for row in known)

    def level(
        self,
        season: LabelledSeason,
        day: date,
        typical_yield: float | None = None,
        *,
        hindsight: bool = False,
    ) -> LevelForecast | None:
        """None if nothing is known of what its crop yields, or it is not yet sown.

        With `hindsight`, a model's harvests after the day count too.
        """
        if day < season.seeding:
            return None
        typical_yield = season.typical_yield or typical_yield
        _, _, known = self._seen(self._client(season), season.year, day, hindsight)
        if not (typical_yield or any(record.crop == season.crop for record in known)):
            return None
        ground, lead = self.on_ground(season, day), lead_of(self.record(season), day)
        model, rows, known = self._fit(self._client(season), season.year, day, lead, hindsight)
        row = rows[season.id]
        lost = self._lost(self._client(season), season.year, day, hindsight)
        weighed = (other for other in ground if self.record(other).mean_yield)
        harvested = [other for other in weighed if self.record(other) not in lost]
        shares = {other.ground: ground[other] for other in reversed(harvested)}
        in_model = (row for row in known if row.field_id == season.ground and row not in lost)
        harvests = {(other.year, other.crop) for other in harvested or in_model}
        of_field, others = len(harvests), sum(crop != season.crop for _, crop in harvests)
        of_crop = {record.year for record in known if record.crop == season.crop}
        years = len(of_crop - {season.year})
        used = [record.id for record in known if self._records.get(record.id) is record]
        is_remote = all(row.country.endswith(FAR_AWAY) for row in known if row.crop == season.crop)
        total = max(sum(shares.values()), 1)
        shares = {name: share / total for name, share in shares.items()}
        if typical_yield and (is_remote or not of_field):
            is_own = bool(season.typical_yield)
            level = model.from_typical(row, typical_yield, shares, of_field=is_own)
            return LevelForecast(level, typical_yield, years, of_field, others, used)
        level = model.predict(row, shares)
        return LevelForecast(level, None, years, of_field, others, used, is_remote)

    def development(self, season: LabelledSeason, day: date) -> Development:
        """Its curve against the usual one of its crop among these seasons."""
        usual = self._usual(self._client(season), season.year, day)
        return development_of(self.record(season), day, usual)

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
        sources = [other for other in seasons if other.year in years and other.grid and season.grid]
        read = partial(_read_maps, season, sources, inside, of_imagery)
        # Only a standing crop is forecast week after week.
        if not (self._cache and sources and day < season.end):
            return read()
        versions = [(other.id, other.version, other.grid) for other in sources]
        return self._cache.maps(
            (season.id, of_imagery), (season.grid, season.outline.wkb_hex, versions), read
        )

    def _cached_reading(self, season: LabelledSeason) -> Reading | None:
        match self._cached_readings(self._client(season)).get(season.id):
            case [season.version, days, ndvi, map_mean]:
                return days, ndvi, map_mean
        return None

    def _client_digest_uncached(self, client: Client, year: int, day: date) -> str:
        """Scenes after the day, and seasons sown after it, leave it as it is."""
        seen_until, _, known = self._seen(client, year, day, False)
        digests = [
            self._record_digest(record, bisect_right(record.days, until.toordinal() - record.due))
            for record, until in (
                *seen_until.items(),
                *((row, date.max) for row in self._learnt(client)),
            )
        ]
        return fingerprint(" ".join([*digests, *(record.id for record in known)]))

    def _client(self, season: LabelledSeason) -> Client:
        return self._owner(season) if self._held_out is None else ("", "", season.simulated)

    def _owner(self, season: LabelledSeason) -> Client:
        name = name_key(season.region)
        return name, self._countries.get((name, season.ground), ""), season.simulated

    def _is_known(self, season: LabelledSeason, year: int, day: date) -> bool:
        if self._held_out is not None:
            return season.id not in self._held_out
        return _is_complete(season.end.toordinal(), day) and season.year >= year - MEMORY_YEARS

    def _fit_uncached(
        self, client: Client, year: int, day: date, lead: int | None, hindsight: bool
    ) -> tuple[LevelModel, dict[str, int], list[SeasonRecord]]:
        seen_until, rows, known = self._seen(client, year, day, hindsight)
        return fit_levels(seen_until, set(known), year, lead), rows, known

    def _seen_uncached(
        self, client: Client, year: int, day: date, hindsight: bool
    ) -> tuple[dict[SeasonRecord, date], dict[str, int], list[SeasonRecord]]:
        """Until when each season is seen, the rows of the farm's, and those with a known yield."""
        seen_until, known = {}, []
        for season in self._by_client[client]:
            if self._is_known(season, year, day):
                seen_until[self.record(season)] = day if self._held_out is None else date.max
                known.append(self.record(season))
            elif season.seeding <= day and (season.year >= year or day <= season.end):
                seen_until[self.record(season)] = day
        # What the farm says of a season replaces what the model was told, unless it has no yield.
        learnt = {
            (record.id, record.field_id): record
            for record in self._learnt(client)
            if hindsight or _is_complete(record.due, day)
        }
        for record in list(seen_until):
            if (key := (record.id, record.field_id)) in learnt:
                if record.mean_yield or record not in known:
                    del learnt[key]
                else:
                    del seen_until[record]
        rows = {record.id: row for row, record in enumerate(seen_until)}
        seen_until |= dict.fromkeys(learnt.values(), date.max)
        known = [record for record in (*known, *learnt.values()) if record.mean_yield]
        return seen_until, rows, known

    def _learnt_uncached(self, client: Client) -> list[SeasonRecord]:
        """The model's seasons that still stand. The client's own get their field's id here."""
        points = {record: shapely.Point(*record.position or ()) for record in self._trained_on}
        stored = {
            record: season
            for record, point in points.items()
            if (season := self.seasons.get(record.id)) and point.intersects(season.outline)
        }
        clients_here = {record.client for record in stored}
        fields = SpatialIndex([*filter(_outline, self._by_client[client])], _outline)
        records = []
        for record, point in points.items():
            season = stored.get(record)
            # Where the model learnt a client from this farm, a missing season has been removed.
            if season.is_bad if season else record.client in clients_here:
                continue
            there = fields.touching(point)
            there.sort(key=lambda other: (other is not season, abs(other.year - record.year)))
            name, field_id = season.region if season else record.client, f"learnt {record.field_id}"
            # Boundaries that name no client cannot tell of a change of tenant.
            if there and (name_key(name) == client[0] or not (season or client[0])):
                name, field_id = there[0].region, there[0].ground
            is_far = record.position and not fields.touching(point, FAR_DEGREES)
            country = record.country + FAR_AWAY * bool(is_far)
            records.append(replace(record, field_id=field_id, client=name, country=country))
        return records


def _namesakes(seasons: Sequence[LabelledSeason]) -> dict[tuple[str, str], str]:
    """By client and field: its country, where several countries have a client of that name."""
    # A field's latest season decides, so that DE after Germany does not cut off its past.
    stated = sorted((season for season in seasons if season.country), key=lambda row: row.end)
    countries = {(name_key(row.region), row.ground): name_key(row.country) for row in stated}
    counts = Counter(name for name, _ in {(key[0], country) for key, country in countries.items()})
    return {key: country for key, country in countries.items() if counts[key[0]] > 1}


def _read_maps(
    season: LabelledSeason, sources: Sequence[LabelledSeason], inside: np.ndarray, of_imagery: bool
) -> dict[str, np.ndarray]:
    maps = {}
    for other in sources:
        data, yields = other.load(())
        values = imagery_pattern(data) if of_imagery else np.where(data.mask, yields, np.nan)
        if values is not None and other.grid and season.grid:
            maps[other.id] = np.where(inside, resample(values, other.grid, season.grid), np.nan)
    return {name: values for name, values in maps.items() if (values > 0).any()}


def _record_digest(record: SeasonRecord, scenes: int) -> str:
    return fingerprint(repr((record, record.days[:scenes], record.ndvi[:scenes])))


def _is_complete(harvest: int, day: date) -> bool:
    return harvest + HARVEST_DAYS < day.toordinal()


def imagery_pattern(data: FieldData, day: date | None = None) -> np.ndarray | None:
    """Yield as a share of the field's mean, from the scenes up to `day` and with no model."""
    scenes = data.whole.scenes
    return relative_yield(scenes.select(scenes.dates <= np.datetime64(day or date.max)), data.mask)


def _outline(season: LabelledSeason) -> shapely.Geometry:
    return season.outline
