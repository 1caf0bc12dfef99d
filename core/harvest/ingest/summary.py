"""What became of each file of a run."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...common import progress
from ...common.errors import InputError
from ...farm.manifest import LogPart, load_manifest, season_notes
from ...farm.season import Season
from ...farm.weighed import weighed_tonnes
from .placement import PlacedSeason
from .plan import TONNES
from .resolution.claims import LogClaim
from .resolution.naming import client_folder, field_in_name
from .resolution.resolving import Resolution
from .source_files import Refusal, Triage

_REMOVED = "Left out by the plan, or removed."


class IngestSummary:
    def __init__(
        self, placed: Sequence[PlacedSeason], resolution: Resolution, found: Triage
    ) -> None:
        self._names = {file.digest: file.name for file in (*found.unchanged, *found.to_read)}
        self._read = {file.digest for file in found.to_read}
        logged = (season for season in placed if season.draft.logs)
        self.concerned = [season for season in logged if season.changed or self._parts(season)]
        self._logs = [
            log
            for season in self.concerned
            for log in season.draft.logs
            if log.harvest.digest in self._names
        ]
        left_out = [
            *((log, str(error), error.needs, True) for log, error in resolution.unusable),
            *((log, _REMOVED, ("add",), False) for log in resolution.removed),
            *((log, "A newer log has taken its ground.", (), False) for log in resolution.replaced),
        ]
        self._refusals = found.refusals + [
            self._refusal(*entry) for entry in left_out if entry[0].harvest.digest in self._names
        ]
        self._faults: dict[str, str | None] = {}
        self._records: dict[str, dict[str, Any]] = {}

    def mapped(self, faults: dict[str, str | None]) -> None:
        """Take note of the maps, given the reason for each that could not be made."""
        self._faults = faults
        seasons = (season.stored for season in self.concerned if not faults[season.stored.id])
        self._records = {season.id: season.record("yield") for season in seasons}

    def needs(self) -> set[str]:
        """The parameters that a refusal or a note asks for."""
        asked = {name for refusal in self._refusals for name in refusal.needs}
        return asked.union(*(log.harvest.needs for log in self._logs))

    def rows(self) -> list[dict[str, Any]]:
        """One row per file and field, for the table."""
        rows = [_refused(refusal) for refusal in self._refusals]
        rows += [
            self._row(season, *pair) for season in self.concerned for pair in self._parts(season)
        ]
        return sorted(rows, key=lambda row: (row["file"], row["point"] or 0))

    def report(self, *, offered: Collection[str], strict: bool) -> dict[str, Any]:
        """Tell the user, and return the tool's results. If `strict`, adding nothing is an error."""
        seasons = [self._outcome(season) for season in self.concerned]
        failed = [(refusal.file, refusal.cause) for refusal in self._refusals if refusal.failed]
        failed += [(season_id, fault) for season_id, fault in self._faults.items() if fault]
        skipped = [
            (refusal.file, refusal.cause) for refusal in self._refusals if not refusal.failed
        ]
        is_removal = not failed and any(refusal.point is not None for refusal in self._refusals)
        if strict and not (self._records or is_removal):
            raise InputError(_nothing_added(failed or skipped))
        for refusal in (refusal for refusal in self._refusals if not refusal.failed):
            verb = "Used" if refusal.is_used else "Skipped"
            progress.info(f"{verb} {refusal.file}: {refusal.cause}")
        for (name, cause), fields in Counter(failed).items():
            progress.warn(f"Failed: {name}{f' ({fields} fields)' * (fields > 1)}: {cause}")
        used = (log.harvest.fallbacks | log.harvest.settings for log in self._logs)
        for name in sorted(set(offered).difference(*used)):
            progress.warn(f"No file needed `{name}`. To overrule what files say, use a `plan`.")
        return {
            "count": len(seasons) - sum(map(bool, self._faults.values())),
            "failed_count": len(failed),
            "seasons": seasons,
            "failed": [{"file": name, "cause": cause} for name, cause in failed],
            "skipped": [{"file": name, "cause": cause} for name, cause in skipped],
        }

    def _parts(self, season: PlacedSeason) -> list[tuple[LogClaim, LogPart]]:
        pairs = zip(season.draft.logs, season.manifest.parts, strict=True)
        return [(log, part) for log, part in pairs if part.digest in self._names]

    def _refusal(self, log: LogClaim, cause: str, needs: tuple[str, ...], failed: bool) -> Refusal:
        field = log.boundary.attributes.get("field") if log.boundary else None
        field = log.piece.field_label if "plan" in needs else field  # which tells cuts apart
        name, crop = self._names[log.harvest.digest], None
        with suppress(InputError):
            crop = log.crop()
        return Refusal(
            *(name, cause, failed, needs, log.piece.point, field, log.clock_day, crop),
            logged_client=log.statements.value("region") or log.harvest.client,
            logged_field=log.statements.value("field") or log.piece.field_label,
        )

    def _outcome(self, placed: PlacedSeason) -> dict[str, Any]:
        season, record = placed.season, self._records.get(placed.stored.id, {})
        notes = season_notes(season, placed.manifest, record)
        if placed.changed:
            if record:
                progress.info(f"{season.title}: {_balance(record)}")
            for note in notes:
                progress.warn(f"{season.title}: {note}")
        names = ("id", "field", "crop", "year", "region", "harvest_date", "area_ha")
        return (
            {name: getattr(season, name) for name in names}
            | {name: record.get(name) for name in ("mean", *TONNES)}
            | {"changed": placed.changed, "notes": notes}
        )

    def _row(self, placed: PlacedSeason, log: LogClaim, part: LogPart) -> dict[str, Any]:
        season, fault = placed.season, self._faults.get(placed.stored.id)
        record = self._records.get(season.id, {})
        status = "added" if self._faults else "new"
        if part.digest not in self._read and not placed.changed:
            status = "unchanged"
        notes = season_notes(season, replace(placed.manifest, parts=[part]), record)
        return {name: record.get(name) for name in TONNES} | {
            "file": self._names[part.digest],
            "add": "yes",
            "region": season.region,
            "field": season.field,
            "crop": season.crop,
            "harvest_date": log.day(),
            "last_day": part.last_day,
            "yield_unit": part.yield_unit,
            "area_ha": season.area_ha,
            "points": part.points,
            "season": season.id,
            "status": "failed" if fault else status,
            "note": fault or " ".join(notes),
            "point": part.point,
        }


def _refused(refusal: Refusal) -> dict[str, Any]:
    # Not under region and field: handed back in a plan, guesses would count as decisions.
    guesses = {
        "likely_region": refusal.logged_client or client_folder(refusal.file),
        "likely_field": refusal.logged_field or field_in_name(refusal.file),
    }
    return (guesses if refusal.failed else {}) | {
        "file": refusal.file,
        "add": "yes" if refusal.failed else "no",
        "field": refusal.field,
        "crop": refusal.crop,
        "harvest_date": refusal.first_day,
        "status": "failed" if refusal.failed else "skipped",
        "note": refusal.cause,
        "needs": refusal.needs,
        "point": refusal.point,
    }


def _balance(record: dict[str, Any]) -> str:
    amounts = [
        f"{word} {record[f'{word}_tonnes']:,.1f} t"
        for word in ("logged", "mapped", "weighed")
        if record[f"{word}_tonnes"] is not None
    ]
    if (share := record["logged_share"]) is not None:
        amounts.append(f"{share:.0%} of the field logged")
    return f"{record['mean'] or 0:.2f} t/ha; {', '.join(amounts)}."


def _nothing_added(causes: Sequence[tuple[str, str]]) -> str:
    lines = list(dict.fromkeys(f"{name}: {cause}" for name, cause in causes))
    if len(lines) == 1:
        return lines[0]
    more = [f"And {len(lines) - 5} more; `summary` lists them all."] if len(lines) > 5 else []
    return "\n".join(["No yield map was made.", *lines[:5], *more])


def tell_changes(seasons: Sequence[Season]) -> None:
    """Say what each changed season is now, with its notes."""
    for season in seasons:
        manifest, record = load_manifest(season), season.record("yield")
        totals = {"mapped": record.get("mapped_tonnes"), "weighed": weighed_tonnes(season)}
        facts = [season.region, f"{season.crop} {season.year}", f"{season.area_ha:.2f} ha"]
        facts += [f"{tonnes:,.1f} t {kind}" for kind, tonnes in totals.items() if tonnes]
        notes = season_notes(season, manifest, record)
        progress.info(" ".join([f"{season.field}: {', '.join(filter(None, facts))}.", *notes]))
