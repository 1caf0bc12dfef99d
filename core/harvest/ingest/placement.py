"""Giving each season that follows from the ledger its folder, and what is to be written there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shapely.geometry import shape

from ...common.files import fingerprint
from ...farm.ledger import Ledger
from ...farm.manifest import LogPart, SourceManifest
from ...farm.new_seasons import free_id, make_season
from ...farm.overlap import SpatialIndex, are_concurrent, is_same_season, likeness
from ...farm.season import Review, Season, end_of, with_corrections
from .resolution.claims import LogClaim
from .resolution.drafts import Draft
from .resolution.naming import History


@dataclass
class PlacedSeason:
    draft: Draft
    stored: Season  # as season.json holds it, without the review's corrections
    manifest: SourceManifest
    earlier: Season | None  # what its folder held before
    changed: bool = False

    @property
    def season(self) -> Season:
        return with_corrections(self.stored)


def place(
    history: History, ledger: Ledger, existing: Mapping[str, Season], farm: Path
) -> list[PlacedSeason]:
    """A season keeps the folder, and so the id and imagery, of the one that it continues."""
    continued = _continued(list(history), ledger, existing)
    taken = {name.casefold() for name in (*ledger.seasons, *existing)}
    taken |= {path.name.casefold() for path in farm.glob("*")}
    # Names that an unfinished update has given out, or whose folders were deleted.
    promised = {entry.key: name for name, entry in ledger.seasons.items() if name not in existing}
    placed: dict[Draft, PlacedSeason] = {}
    for draft, others in history.items():
        earlier = continued.get(draft)
        season = _season(draft, others, farm, earlier)
        name = earlier.id if earlier else promised.get(draft.key)
        name = name or free_id(season.field, season.crop, season.year, taken)
        taken.add(name.casefold())
        season = replace(season, folder=farm / name, review=Review(**draft.review))
        placed[draft] = PlacedSeason(draft, season, _manifest(draft), earlier)
    _share_field_ids(placed, history)
    return list(placed.values())


def _continued(
    drafts: Sequence[Draft], ledger: Ledger, existing: Mapping[str, Season]
) -> dict[Draft, Season]:
    by_key = {ledger.seasons[name].key: season for name, season in existing.items()}
    continued: dict[Draft, Season] = {}
    used: set[str] = set()
    for draft in drafts:
        season = by_key.get(draft.key) or existing.get(draft.adopted_from or "")
        # In a new export with more fields, a key may have passed to another field.
        if season and season.id not in used and _is_same_field(draft, season):
            continued[draft] = season
            used.add(season.id)
    free = [season for name, season in existing.items() if name not in used]
    index, pairs = SpatialIndex(free, lambda season: shape(season.boundary)), []
    for draft in (draft for draft in drafts if draft not in continued):
        for season in index.on_ground(draft.outline):
            stored = ledger.seasons[season.id]
            present = with_corrections(season)
            if set(stored.sources) & set(draft.sources) or (
                is_same_season(end_of(present), draft.end) and present.crop == draft.crop
            ):
                rank = (
                    present.field == draft.description["field"],
                    likeness(draft.outline, shape(season.boundary)),
                )
                pairs.append((rank, not stored.retired, draft, season))
    for *_, draft, season in sorted(pairs, key=lambda pair: pair[:2], reverse=True):
        if draft not in continued and season.id not in used:
            continued[draft] = season
            used.add(season.id)
    return continued


def _is_same_field(draft: Draft, season: Season) -> bool:
    is_namesake = draft.description["field"] == season.field
    return is_namesake or draft.outline.intersects(shape(season.boundary))


def _season(draft: Draft, others: Sequence[Draft], farm: Path, earlier: Season | None) -> Season:
    description = dict(draft.description)
    if not (description["seeding_date"] or description["harvest_date"]):
        description["harvest_date"] = draft.end
    traced = bool(draft.logs) and (draft.boundary is None or draft.boundary.traced)
    season = make_season(farm, draft.outline, **description, traced=traced, earlier=earlier)
    # A crop cannot have been sown before the last one left the ground.
    before = (other for other in others if other.end < draft.end and not other.is_standing)
    cleared = max(
        (other.end for other in before if not are_concurrent(other.cultivation, draft.cultivation)),
        default=None,
    )
    last_day = season.harvest_date or draft.end
    if cleared and season.seeding_date < cleared < last_day and not draft.adopted_from:
        if not season.seeding_assumed:
            draft.notes.append(
                f"Its seeding on {season.seeding_date} lies before the last harvest, so the "
                f"season starts on {cleared}."
            )
        season = replace(season, seeding_date=cleared)
    return season


def _manifest(draft: Draft) -> SourceManifest:
    return SourceManifest(
        parts=[_part(log) for log in draft.logs],
        settings={"rules": "expert"} | draft.cleaning if draft.logs or draft.cleaning else {},
        weighed=draft.weighed,
        clipped=draft.is_trimmed,
        drawn=draft.drawn,
        notes=list(dict.fromkeys(draft.notes)),
    )


def _part(log: LogClaim) -> LogPart:
    harvest, piece, day = log.harvest, log.piece, log.day(with_review=False)
    rows = None if len(harvest.pieces) == 1 else piece.rows
    moisture = log.moisture()
    is_moved = not (piece.first_day and is_same_season(piece.first_day, day))
    changes = [rows, moisture, is_moved and day]
    last_day = piece.last_day or day
    if is_moved and piece.first_day:
        last_day += day - piece.first_day
    return LogPart(
        id=fingerprint(harvest.points, changes) if any(changes) else harvest.points,
        file=harvest.file,
        digest=harvest.digest,
        stored_as=harvest.points,
        rows=rows,
        point=piece.point,
        points=sum(stop - start for start, stop in piece.rows),
        crop=harvest.bushel_crop or log.crop(with_review=False),
        yield_unit=harvest.yield_unit,
        by_bushel=harvest.bushel_crop is not None,
        first_day=day,
        last_day=max(last_day, day),
        moisture=moisture,
        notes=list(dict.fromkeys(log.notes)),
    )


def _share_field_ids(placed: Mapping[Draft, PlacedSeason], history: History) -> None:
    """All seasons that are linked by shared ground get one id, which stays if it can."""
    linked: set[Draft] = set()
    used: set[str] = set()
    for first in history:
        if first in linked:
            continue
        group = [first]
        linked.add(first)
        for draft in group:
            group += (unseen := [other for other in history[draft] if other not in linked])
            linked.update(unseen)
        members = [placed[draft] for draft in group]
        names = [member.earlier.field_id for member in members if member.earlier]
        names += [member.stored.id for member in members]
        field_id = next((name for name in names if name not in used), f"{names[-1]}+")
        used.add(field_id)
        for member in members:
            member.stored = replace(member.stored, field_id=field_id)
