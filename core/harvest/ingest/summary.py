"""What became of each file of a run."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from ...common import progress
from ...common.errors import InputError
from ...farm.manifest import LogPart, season_notes
from ...farm.season import with_corrections
from .plan import TONNES
from .season_matching import SeasonDraft
from .source_files import Triage
from .staging import Refusal


class IngestSummary:
    def __init__(
        self,
        drafts: Sequence[SeasonDraft],
        found: Triage,
        reread: Collection[str],
        refusals: Sequence[Refusal],
    ) -> None:
        self.drafts, self._reread, self._refusals = drafts, reread, refusals
        files = [*found.unchanged, *(file for file in found.to_read if file.digest in reread)]
        self._names = {file.digest: file.name for file in files}
        self._faults: dict[str, str | None] = {}
        self._records: dict[str, dict[str, Any]] = {}

    def feeds(self, draft: SeasonDraft) -> bool:
        """Whether the season holds a file of this run."""
        return bool(self._parts(draft))

    @property
    def concerned(self) -> list[SeasonDraft]:
        logged = (draft for draft in self.drafts if draft.manifest.parts)
        return [draft for draft in logged if draft.changed or self.feeds(draft)]

    def mapped(self, faults: dict[str, str | None]) -> None:
        """Take note of the maps, given the reason for each that could not be made."""
        self._faults = faults
        seasons = (draft.season for draft in self.concerned if not faults[draft.season.id])
        self._records = {season.id: season.record("yield") for season in seasons}

    def rows(self) -> list[dict[str, Any]]:
        """One row per file and field, for the table."""
        rows = [_refused(refusal) for refusal in self._refusals]
        rows += [self._row(draft, part) for draft in self.drafts for part in self._parts(draft)]
        return sorted(rows, key=lambda row: (row["file"], row["point"] or 0))

    def report(self, *, unused: Collection[str], strict: bool) -> dict[str, Any]:
        """Tell the user, and return the tool's results. If `strict`, adding nothing is an error."""
        seasons = [self._outcome(draft) for draft in self.concerned]
        failed = [(refusal.file, refusal.cause) for refusal in self._refusals if refusal.failed]
        failed += [(season_id, fault) for season_id, fault in self._faults.items() if fault]
        skipped = [
            (refusal.file, refusal.cause) for refusal in self._refusals if not refusal.failed
        ]
        if strict and not self._records:
            raise InputError(_nothing_added(failed or skipped))
        for name, cause in skipped:
            progress.info(f"Skipped {name}: {cause}")
        for (name, cause), fields in Counter(failed).items():
            progress.warn(f"Failed: {name}{f' ({fields} fields)' * (fields > 1)}: {cause}")
        parts = [part for draft in self.drafts for part in self._parts(draft)]
        for name in sorted(
            set(unused).difference(*(part.source.choices["fallbacks"] for part in parts))
        ):
            progress.warn(f"No file needed `{name}`. To overrule what files say, use a `plan`.")
        return {
            "count": len(seasons) - sum(map(bool, self._faults.values())),
            "failed_count": len(failed),
            "seasons": seasons,
            "failed": [{"file": name, "cause": cause} for name, cause in failed],
            "skipped": [{"file": name, "cause": cause} for name, cause in skipped],
        }

    def _parts(self, draft: SeasonDraft) -> list[LogPart]:
        return [part for part in draft.manifest.parts if part.source.digest in self._names]

    def _outcome(self, draft: SeasonDraft) -> dict[str, Any]:
        season, record = with_corrections(draft.season), self._records.get(draft.season.id, {})
        notes = season_notes(season, draft.manifest.parts, record)
        if draft.changed:
            if record:
                progress.info(f"{season.id}: {_balance(record)}")
            for note in notes:
                progress.warn(f"{season.id}: {note}")
        names = ("id", "field", "crop", "year", "region", "harvest_date", "area_ha")
        return (
            {name: getattr(season, name) for name in names}
            | {name: record.get(name) for name in ("mean", *TONNES)}
            | {"changed": draft.changed, "notes": notes}
        )

    def _row(self, draft: SeasonDraft, part: LogPart) -> dict[str, Any]:
        season, fault = draft.season, self._faults.get(draft.season.id)
        record = self._records.get(season.id, {})
        status = "added" if self._faults else "new"
        if part.source.digest not in self._reread:
            status = "unchanged"
        return {name: record.get(name) for name in TONNES} | {
            "file": self._names[part.source.digest],
            "add": "yes",
            "region": season.region,
            "field": season.field,
            "crop": part.crop,
            "harvest_date": part.first_day,
            "last_day": part.last_day,
            "yield_unit": part.yield_unit,
            "area_ha": season.area_ha,
            "points": part.points,
            "season": season.id,
            "status": "failed" if fault else status,
            "note": fault or " ".join(season_notes(with_corrections(season), [part], record)),
            "point": part.point,
        }


def _refused(refusal: Refusal) -> dict[str, Any]:
    return {
        "file": refusal.file,
        "add": "yes" if refusal.failed else "no",
        "field": refusal.field,
        "harvest_date": refusal.first_day,
        "status": "failed" if refusal.failed else "skipped",
        "note": refusal.cause,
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
