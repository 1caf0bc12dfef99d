"""Entering in the ledger what has changed in the seasons' folders since they were written.

That is a review from a dock, a deleted folder, or a season that the ledger does not know: one of
format 1, or one that was imported from the dataset, simulated, or copied from another farm.
"""

import shutil
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from typing import Any

from shapely.geometry import shape

from ...common.files import fingerprint
from ...farm.ledger import (
    Decision,
    FieldBoundary,
    Ledger,
    LoggedHarvest,
    Piece,
    StoredSeason,
    WeighedTotal,
    to_rows,
)
from ...farm.manifest import RECORD, LogPart, last_load, load_manifest, part_path, points_path
from ...farm.season import CORRECTABLE, Review, Season, describe_season, end_of, with_corrections
from ...gis.layer_reader import read_layer
from ...gis.layer_writer import write_layer
from .cutting import AS_ADOPTED
from .resolution.statements import CLEANING, DRAWN, TYPE, TYPICAL

_LABEL_PARTS = ("label", "reviewer", "reviewed_at")


def take_in_changes(
    ledger: Ledger, seasons: Mapping[str, Season], unreviewable: Collection[str], staging: Path
) -> None:
    """`seasons` are without their corrections. Those in `unreviewable` have a damaged review."""
    # Of two old seasons on one ground, the one that was written last is the newer.
    for season in sorted(seasons.values(), key=lambda season: (_written(season), season.id)):
        stored = ledger.seasons.get(season.id)
        description = fingerprint(describe_season(season))
        if stored is None or (description not in stored.descriptions and not stored.has_logs):
            stored = ledger.seasons[season.id] = _adopt(ledger, season, staging, stored)
        elif description not in stored.descriptions:
            _decide(ledger, season, stored.sources, _stated(season))
            stored.descriptions = [description]
        review = asdict(season.review)
        if season.id not in unreviewable and review not in stored.reviews:
            changes = _review_changes(stored.reviews[-1], review)
            _decide(ledger, season, stored.sources, changes, in_review=True)
            stored.reviews = [review]


def _written(season: Season) -> int:
    return (season.folder / "season.json").stat().st_mtime_ns


def _decide(
    ledger: Ledger,
    season: Season,
    sources: list[str],
    values: dict[str, Any],
    in_review: bool = False,
) -> None:
    outline, day = shape(season.boundary), end_of(with_corrections(season))
    ledger.decisions.append(
        Decision(
            order=ledger.next_order(),
            values=values,
            sources=sources,
            outline=outline,
            day=day,
            in_review=in_review,
        )
    )


def _review_changes(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    def by_matter(review: dict[str, Any]) -> dict[str, Any]:
        corrections = {matter: review["corrections"].get(matter) for matter in CORRECTABLE}
        label = {name: review[name] for name in _LABEL_PARTS}
        return corrections | {
            "label": label,
            "notes": review["notes"],
            "excluded": review["excluded"],
        }

    earlier = by_matter(before)
    return {matter: value for matter, value in by_matter(after).items() if value != earlier[matter]}


def _stated(season: Season) -> dict[str, Any]:
    names = ("field", "crop", "region", "country", "harvest_date", "seeding_date")
    stated: dict[str, Any] = {
        name: str(value) for name in names if (value := getattr(season, name))
    }
    if season.seeding_assumed and season.harvest_date:
        del stated["seeding_date"]
    if season.stated_type:
        stated[TYPE + season.crop] = season.stated_type
    if season.typical_yield:
        stated[TYPICAL + season.crop] = season.typical_yield
    return stated | ({"simulated": True} if season.simulated else {})


def _adopt(
    ledger: Ledger, season: Season, staging: Path, earlier: StoredSeason | None
) -> StoredSeason:
    """Enter sources and decisions from which exactly this season follows."""
    manifest, outline, stated = load_manifest(season), shape(season.boundary), _stated(season)
    parts = [part for part in manifest.parts if part_path(season, part).exists()]
    ids = [fingerprint(season.id, part.id) for part in parts]
    sources, values = (
        list(ids),
        {CLEANING + name: value for name, value in manifest.settings.items()},
    )
    if values.get(f"{CLEANING}rules") == "expert":
        del values[f"{CLEANING}rules"]
    if parts and season.traced:
        is_logged = season.harvest_date == min(part.first_day for part in parts)
        implied = {
            "harvest_date": is_logged,
            "crop": {part.crop for part in parts} == {season.crop},
        }
        values |= {name: value for name, value in stated.items() if not implied.get(name)}
        values |= {DRAWN: manifest.drawn} if manifest.drawn else {}
    else:
        order = ledger.next_order()
        boundary = FieldBoundary(
            id=fingerprint(season.id),
            order=order,
            added_on=date.today(),
            file=season.id,
            origin=season.id,
            row=1,
            outline=outline,
            attributes=stated,
            attribute_orders=dict.fromkeys(stated, order),
            # A log alone makes its season, and takes it along if its year is put right.
            is_season=not (parts and season.seeding_assumed),
            adopted_from=season.id,
        )
        ledger.boundaries = (
            [other for other in ledger.boundaries if other.id != boundary.id]
            if earlier
            else ledger.boundaries
        )
        ledger.boundaries.append(boundary)
        sources += [boundary.id] * boundary.is_season
    if values:
        _decide(ledger, season, sources, values)
    format_1 = {part["id"]: part for part in season.record(RECORD).get("parts", [])}
    for harvest_id, part in zip(ids, parts, strict=True):
        staged = _stage(season, part, staging)
        harvest = _harvest(season, staged, format_1[part.id], harvest_id, ledger.next_order())
        ledger.harvests.append(harvest)
    if manifest.weighed and not earlier:
        ledger.totals.append(_total(season, manifest.weighed, list(sources), ledger.next_order()))
    return StoredSeason(
        key="",
        sources=sources,
        has_logs=bool(parts),
        descriptions=[fingerprint(describe_season(season))],
        reviews=earlier.reviews if earlier else [asdict(Review())],
    )


def _stage(season: Season, part: LogPart, staging: Path) -> LogPart:
    """A folder that was copied or renamed may share its points with other fields: take its own."""
    if not part.rows:
        shutil.copyfile(part_path(season, part), points_path(staging, part.stored_as))
        return part
    points = read_layer(part_path(season, part)).iloc[to_rows(part.rows)]
    write_layer(points_path(staging, part.id), points.reset_index(drop=True))
    return replace(part, stored_as=part.id, rows=None)


def _harvest(
    season: Season, part: LogPart, stored: dict[str, Any], harvest_id: str, order: int
) -> LoggedHarvest:
    """`stored` is the part as its manifest holds it, where format 1 says more about the file."""
    choices = stored.get("source", {}).get("choices", {})
    outline = shape(stored.get("outline") or season.boundary)
    piece = Piece(
        rows=[[0, part.points]],
        boundary_index=None if season.traced else 0,
        outline=outline if season.traced else None,
        point=part.point,
        harvesting_count=part.points,
        first_day=part.first_day,
        last_day=part.last_day,
        field_label=None,
        has_moisture=not part.moisture,
        mean_yield=season.record("yield").get("mean") or 1.0,
    )
    start = part.point - part.points // 2
    return LoggedHarvest(
        id=harvest_id,
        order=order,
        file=part.file,
        origin=None,
        digest=part.digest,
        settings=choices.get("fallbacks", {}) | choices.get("stated", {}),
        fallbacks=part.moisture,
        points=part.stored_as,
        file_rows=[[start, start + part.points]],
        footprint=outline,
        first_day=part.first_day,
        year=None,
        crop=part.crop,
        bushel_crop=part.crop if part.by_bushel else None,
        yield_unit=part.yield_unit,
        client=None,
        notes=part.notes,
        date_doubt=None,
        adopted_from=season.id,
        cut_by=f"{AS_ADOPTED} {0 if season.traced else 1}",
        pieces=[piece],
    )


def _total(season: Season, weighed: dict[str, Any], sources: list[str], order: int) -> WeighedTotal:
    last_day = last_load(season, load_manifest(season))
    return WeighedTotal(
        id=fingerprint(season.id, "weighed"),
        order=order,
        file=season.id,
        outline=shape(season.boundary),
        day=min(end_of(season), last_day or date.max),
        last_day=last_day,
        is_day_known=True,
        crop=season.crop,
        field_name=season.field,
        region=season.region,
        tonnes=weighed["tonnes"],
        moisture=weighed["moisture"],
        sources=sources,
        adopted_from=season.id,
    )
