"""Deciding, in memory, which season each part of a log belongs to."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import count
from pathlib import Path

import shapely
from shapely.geometry import shape

from ...farm.manifest import LogPart, SourceManifest, load_manifest
from ...farm.registry import Registry
from ...farm.season import Season
from ...gis.crs import LON_LAT, reproject
from .staging import StagedPart

# Passes of one field lie edge to edge; between two fields there is at least a furrow or a track.
SEAM = 1.0  # m
# Two logs are one field if their seam is this long, against the side of the smaller's square.
SHORTEST_SEAM = 0.4
WITHIN = 0.8  # of a log's area lies in a field that is known from another harvest
NAMESAKE_DEGREES = 0.02


@dataclass
class SeasonDraft:
    """A season as it will be stored."""

    season: Season
    manifest: SourceManifest = field(default_factory=SourceManifest)
    stored: bool = False
    changed: bool = False
    stated_day: date | None = None  # the start of harvest, as a polygon gave it
    incoming: dict[str, Path] = field(default_factory=dict)  # files of new parts, by their id
    released: list[LogPart] = field(default_factory=list)  # parts of files that were read again


def match_seasons(
    registry: Registry, staged_parts: Sequence[StagedPart], reread: Collection[str]
) -> list[SeasonDraft]:
    """Every season of the farm, with the staged parts replacing those of the `reread` digests."""
    matcher = _SeasonMatcher(registry)
    matcher.release(reread)
    # Whole fields first: they show which of the smaller parts belong together.
    for staged in sorted(staged_parts, key=lambda part: (not part.polygon, -part.outline.area)):
        matcher.place(staged)
    return list(matcher.drafts.values())


class _SeasonMatcher:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.drafts: dict[str, SeasonDraft] = {}
        self._ids_by_name: defaultdict[str, set[str]] = defaultdict(set)
        for season in registry.seasons:
            manifest = load_manifest(season)
            stated = season.harvest_date if season.harvest_date != manifest.first_day else None
            self._keep(SeasonDraft(season, manifest, stored=True, stated_day=stated))

    def release(self, digests: Collection[str]) -> None:
        for draft in list(self.drafts.values()):
            parts = draft.manifest.parts
            draft.released = [part for part in parts if part.source.digest in digests]
            if draft.released:
                draft.manifest.parts = [part for part in parts if part.source.digest not in digests]
                draft.changed = True
                if draft.manifest.parts:
                    self._settle(draft.season, draft.manifest.parts, draft.stated_day)

    def place(self, staged: StagedPart) -> None:
        hosts = self._hosts(staged)
        host = hosts[0] if hosts else self._vacated(staged)
        manifest = host.manifest if host else SourceManifest()
        incoming = {staged.part.id: staged.path}
        # A part may bridge two others. Stored seasons stay apart: each may have its review.
        for other in hosts[1:]:
            if not other.stored and other.season.traced:
                manifest.parts += other.manifest.parts
                incoming |= other.incoming
                self.registry.forget(self.drafts.pop(other.season.id).season)
        manifest.parts.append(staged.part)
        drawn_day = staged.polygon.harvest_date if staged.polygon else None
        stated_day = min(filter(None, [host.stated_day if host else None, drawn_day]), default=None)
        season = self._settle(host.season if host else None, manifest.parts, stated_day, staged)
        draft = self.drafts.get(season.id) or SeasonDraft(season, manifest)
        draft.incoming |= incoming
        draft.changed, draft.stated_day = True, stated_day
        self._keep(draft)

    def _hosts(self, staged: StagedPart) -> list[SeasonDraft]:
        """The seasons that this part belongs to, the best first."""
        registry, crop, day = self.registry, staged.part.crop, staged.part.first_day
        if staged.polygon:
            season = registry.repeated(staged.polygon.boundary, crop, day)
            return [self.drafts[season.id]] if season else []

        def same_harvest(seasons: Sequence[Season]) -> list[Season]:
            return [season for season in seasons if registry.is_harvest(season, crop, day)]

        overlapping = registry.overlapping(staged.outline)
        beside = [
            season
            for season in same_harvest(registry.near(staged.outline))
            if season.traced and _abut(staged.outline, registry.outline(season), season.grid.crs)
        ]
        for known in (registry.outline(season) for season in overlapping):
            if _within(staged.outline, known):
                inside = same_harvest(registry.overlapping(known))
                beside += [season for season in inside if _within(registry.outline(season), known)]
        if staged.field:
            beside = same_harvest(self._namesakes(staged.field, staged.outline))
        ids = dict.fromkeys(season.id for season in same_harvest(overlapping))
        ids |= dict.fromkeys(season.id for season in beside if season.traced)
        hosts = (self.drafts[season_id] for season_id in ids)
        return sorted(hosts, key=lambda draft: (not draft.manifest.parts, not draft.stored))

    def _vacated(self, staged: StagedPart) -> SeasonDraft | None:
        """The season that held this part before its crop or year changed. It keeps its review."""
        identity = (staged.part.source.digest, staged.part.point)
        for season in self.registry.overlapping(staged.outline):
            draft = self.drafts[season.id]
            former = [(part.source.digest, part.point) for part in draft.released]
            if identity in former and not draft.manifest.parts:
                draft.season, draft.stated_day = replace(season, seeding_assumed=True), None
                return draft
        return None

    def _settle(
        self,
        old: Season | None,
        parts: Sequence[LogPart],
        stated_day: date | None,
        staged: StagedPart | None = None,
    ) -> Season:
        """Enter the season that these parts make."""
        polygon = staged.polygon if staged else None
        traced = not polygon and (old is None or old.traced)
        if polygon:
            boundary = polygon.boundary
        elif old and not traced:
            boundary = shape(old.boundary)
        else:
            boundary = _joined([shape(part.outline) for part in parts], old)
        known = old or next(iter(self.registry.overlapping(boundary)), None)
        stated, logged_name = (staged.stated, staged.name) if staged else ({}, "")
        region = (
            stated.get("region") or (known and known.region) or (staged and staged.region) or ""
        )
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

    def _keep(self, draft: SeasonDraft) -> None:
        self.drafts[draft.season.id] = draft
        self._ids_by_name[draft.season.field.casefold()].add(draft.season.id)

    def _called(self, name: str) -> list[Season]:
        ids = sorted(self._ids_by_name.get(name.casefold(), ()))
        seasons = (self.drafts[season_id].season for season_id in ids if season_id in self.drafts)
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
            free for free in names if all(other.region != region for other in self._called(free))
        )


def _within(outline: shapely.Geometry, known: shapely.Geometry) -> bool:
    return outline.intersection(known).area >= WITHIN * outline.area


def _abut(first: shapely.Geometry, second: shapely.Geometry, crs: str) -> bool:
    projected = [reproject(outline, LON_LAT, crs) for outline in (first, second)]
    smaller, larger = sorted(projected, key=shapely.area)
    seam = smaller.boundary.intersection(larger.buffer(SEAM))
    return seam.length >= SHORTEST_SEAM * smaller.area**0.5


def _joined(outlines: Sequence[shapely.Geometry], old: Season | None) -> shapely.Geometry:
    """The union of the outlines, with the seams between them closed."""
    if len(outlines) == 1 or old is None:
        return shapely.union_all(outlines)
    crs = old.grid.crs
    projected = [reproject(outline, LON_LAT, crs) for outline in outlines]
    widened = [outline.buffer(3, join_style="mitre") for outline in projected]
    closed = shapely.union_all(widened).buffer(-3, join_style="mitre")
    return reproject(closed, crs, LON_LAT).buffer(0)
