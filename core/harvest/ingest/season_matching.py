"""Deciding, in memory, which season each piece of a log belongs to."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import count
from pathlib import Path

import shapely
from shapely.geometry import shape

from ...farm.manifest import Logbook, Part, load_logbook
from ...farm.registry import Registry
from ...farm.season import Season
from ...gis.layers import LON_LAT, reproject
from .pieces import Piece

# Passes of one field lie edge to edge; between two fields there is at least a furrow or a track.
SEAM = 1.0  # m
# Two logs are one field if their seam is this long, against the side of the smaller's square.
SHORTEST_SEAM = 0.4
WITHIN = 0.8  # of a log's area lies in a field that is known from another harvest
NAMESAKE_DEGREES = 0.02


@dataclass
class Draft:
    """A season as it will be stored."""

    season: Season
    logbook: Logbook = field(default_factory=Logbook)
    stored: bool = False
    changed: bool = False
    stated_day: date | None = None  # the start of harvest, as a polygon gave it
    incoming: dict[str, Path] = field(default_factory=dict)  # files of new parts, by their id
    released: list[Part] = field(default_factory=list)  # parts of files that were read again


def place(registry: Registry, pieces: Sequence[Piece], reread: Collection[str]) -> list[Draft]:
    """Every season of the farm, with `pieces` instead of the parts of the `reread` digests."""
    placer = _Placer(registry)
    placer.release(reread)
    # Whole fields first: they show which of the smaller pieces belong together.
    for piece in sorted(pieces, key=lambda each: (not each.polygon, -each.outline.area)):
        placer.place(piece)
    return list(placer.drafts.values())


class _Placer:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.drafts: dict[str, Draft] = {}
        self._ids_by_name: defaultdict[str, set[str]] = defaultdict(set)
        for season in registry.seasons:
            logbook = load_logbook(season)
            stated = season.harvest_date if season.harvest_date != logbook.first_day else None
            self._keep(Draft(season, logbook, stored=True, stated_day=stated))

    def release(self, digests: Collection[str]) -> None:
        for draft in list(self.drafts.values()):
            parts = draft.logbook.parts
            draft.released = [part for part in parts if part.source.digest in digests]
            if draft.released:
                draft.logbook.parts = [part for part in parts if part.source.digest not in digests]
                draft.changed = True
                if draft.logbook.parts:
                    self._settle(draft.season, draft.logbook.parts, draft.stated_day)

    def place(self, piece: Piece) -> None:
        hosts = self._hosts(piece)
        host = hosts[0] if hosts else self._vacated(piece)
        logbook = host.logbook if host else Logbook()
        incoming = {piece.part.id: piece.staged}
        # A piece may bridge two others. Stored seasons stay apart: each may have its review.
        for other in hosts[1:]:
            if not other.stored and other.season.traced:
                logbook.parts += other.logbook.parts
                incoming |= other.incoming
                self.registry.forget(self.drafts.pop(other.season.id).season)
        logbook.parts.append(piece.part)
        drawn_day = piece.polygon.harvest_date if piece.polygon else None
        stated_day = min(filter(None, [host.stated_day if host else None, drawn_day]), default=None)
        season = self._settle(host.season if host else None, logbook.parts, stated_day, piece)
        draft = self.drafts.get(season.id) or Draft(season, logbook)
        draft.incoming |= incoming
        draft.changed, draft.stated_day = True, stated_day
        self._keep(draft)

    def _hosts(self, piece: Piece) -> list[Draft]:
        """The seasons that this piece is a part of, the best first."""
        registry, crop, day = self.registry, piece.part.crop, piece.part.first_day
        if piece.polygon:
            season = registry.repeated(piece.polygon.boundary, crop, day)
            return [self.drafts[season.id]] if season else []

        def same_harvest(seasons: Sequence[Season]) -> list[Season]:
            return [each for each in seasons if registry.is_harvest(each, crop, day)]

        ground = registry.on_ground(piece.outline)
        beside = [
            each
            for each in same_harvest(registry.near(piece.outline))
            if each.traced and _abut(piece.outline, registry.outline(each), each.grid.crs)
        ]
        for known in (registry.outline(each) for each in ground):
            if _within(piece.outline, known):
                inside = same_harvest(registry.on_ground(known))
                beside += [each for each in inside if _within(registry.outline(each), known)]
        if piece.field:
            beside = same_harvest(self._namesakes(piece.field, piece.outline))
        ids = dict.fromkeys(each.id for each in same_harvest(ground))
        ids |= dict.fromkeys(each.id for each in beside if each.traced)
        hosts = (self.drafts[each] for each in ids)
        return sorted(hosts, key=lambda draft: (not draft.logbook.parts, not draft.stored))

    def _vacated(self, piece: Piece) -> Draft | None:
        """The season that held this piece until its crop or year was put right, and its review."""
        identity = (piece.part.source.digest, piece.part.point)
        for season in self.registry.on_ground(piece.outline):
            draft = self.drafts[season.id]
            former = [(part.source.digest, part.point) for part in draft.released]
            if identity in former and not draft.logbook.parts:
                draft.season, draft.stated_day = replace(season, seeding_assumed=True), None
                return draft
        return None

    def _settle(
        self,
        old: Season | None,
        parts: Sequence[Part],
        stated_day: date | None,
        piece: Piece | None = None,
    ) -> Season:
        """Enter the season that these parts make."""
        polygon = piece.polygon if piece else None
        traced = not polygon and (old is None or old.traced)
        if polygon:
            boundary = polygon.boundary
        elif old and not traced:
            boundary = shape(old.boundary)
        else:
            boundary = _joined([shape(part.outline) for part in parts], old)
        known = old or next(iter(self.registry.on_ground(boundary)), None)
        stated, logged_name = (piece.stated, piece.name) if piece else ({}, "")
        region = stated.get("region") or (known and known.region) or (piece and piece.region) or ""
        name = stated.get("field") or (known and known.field)
        # A crop that only the review names stays a correction, which can be undone.
        corrected = old and parts[-1].crop == old.review.corrections.get("crop") and len(parts) > 1
        season = self.registry.put(
            old,
            field=name or self._free_name(logged_name, region),
            crop=old.crop if old and corrected else parts[-1].crop,
            boundary=boundary,
            seeding_date=stated.get("seeding_date"),
            harvest_date=min(filter(None, [stated_day, *(part.first_day for part in parts)])),
            country=stated.get("country", ""),
            region=region,
            traced=traced,
        )
        if old:
            self.drafts[old.id].season = season
        return season

    def _keep(self, draft: Draft) -> None:
        self.drafts[draft.season.id] = draft
        self._ids_by_name[draft.season.field.casefold()].add(draft.season.id)

    def _called(self, name: str) -> list[Season]:
        ids = sorted(self._ids_by_name.get(name.casefold(), ()))
        seasons = (self.drafts[each].season for each in ids if each in self.drafts)
        return [season for season in seasons if season.field.casefold() == name.casefold()]

    def _namesakes(self, name: str, outline: shapely.Geometry) -> list[Season]:
        return [
            season
            for season in self._called(name)
            if self.registry.outline(season).distance(outline) < NAMESAKE_DEGREES
        ]

    def _free_name(self, name: str, region: str) -> str:
        """Operators call many fields "Field 1", and tickets must tell them apart."""
        names = (f"{name} {number}" if number > 1 else name for number in count(1))
        return next(
            each for each in names if all(other.region != region for other in self._called(each))
        )


def _within(outline: shapely.Geometry, known: shapely.Geometry) -> bool:
    return outline.intersection(known).area >= WITHIN * outline.area


def _abut(first: shapely.Geometry, second: shapely.Geometry, crs: str) -> bool:
    smaller, larger = sorted(
        (reproject(each, LON_LAT, crs) for each in (first, second)), key=lambda each: each.area
    )
    seam = smaller.boundary.intersection(larger.buffer(SEAM))
    return seam.length >= SHORTEST_SEAM * smaller.area**0.5


def _joined(outlines: Sequence[shapely.Geometry], old: Season | None) -> shapely.Geometry:
    """The union of the outlines, with the seams between them closed."""
    if len(outlines) == 1 or old is None:
        return shapely.union_all(outlines)
    crs = old.grid.crs
    widened = [reproject(each, LON_LAT, crs).buffer(3, join_style="mitre") for each in outlines]
    closed = shapely.union_all(widened).buffer(-3, join_style="mitre")
    return reproject(closed, crs, LON_LAT).buffer(0)
