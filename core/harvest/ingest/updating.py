"""Changing a farm: enter sources and decisions in its ledger, and let the seasons follow."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import shapely
from shapely.geometry import shape

from ...common import progress
from ...common.errors import InputError
from ...common.files import unfinished
from ...common.text import name_key, some
from ...farm.ledger import Decision, load_ledger
from ...farm.locking import locked
from ...farm.season import Review, Season, load_description, load_review, with_corrections
from ...farm.store import SOURCES_FOLDER, Farm
from .adoption import take_in_changes
from .cutting import Cutter
from .placement import PlacedSeason, place
from .resolution.drafts import Draft
from .resolution.resolving import Resolution, resolve
from .resolution.statements import REMOVED
from .storing import mark_changes, store

# The value of a removal that was made by deleting a folder. Adding its source again undoes it.
DELETED = "deleted"


@contextmanager
def updating(
    farm: Farm, *, preview: bool = False, scheduler: str | None = None
) -> Iterator["FarmUpdate"]:
    """Hold the farm, creating it if need be. Nothing changes unless the block calls `commit`."""
    with ExitStack() as stack:
        if preview:
            staging, scheduler = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        else:
            Farm.open_or_create(farm.folder).sweep()
            stack.enter_context(locked(farm.folder))
            staging = stack.enter_context(unfinished(farm.folder))
        (staging / SOURCES_FOLDER).mkdir()
        yield FarmUpdate(farm, staging, scheduler)


class FarmUpdate:
    def __init__(self, farm: Farm, staging: Path, scheduler: str | None) -> None:
        self.farm, self.staging, self.ledger = farm, staging, load_ledger(farm)
        self.cutter = Cutter(farm.folder, staging, scheduler)
        self.resolution = Resolution()
        present, unreviewable = _read_folders(farm.season_folders())
        retired, _ = _read_folders(farm.retired_folders())
        known = {name: season for name, season in retired.items() if name in self.ledger.seasons}
        self._existing = known | present
        self._note_deleted_folders()
        take_in_changes(self.ledger, present, unreviewable, staging)

    def seasons(self) -> list[PlacedSeason]:
        """The seasons that follow from the ledger as it is now. Nothing is written."""
        self.resolution = resolve(self.ledger, self.cutter)
        placed = place(self.resolution.history, self.ledger, self._existing, self.farm.folder)
        mark_changes(placed, self.ledger)
        return placed

    def commit(self, placed: list[PlacedSeason] | None = None) -> list[PlacedSeason]:
        """Store the ledger and its seasons. Give `placed` if the ledger has not changed since."""
        placed = self.seasons() if placed is None else placed
        for draft in (season.draft for season in placed):
            if draft.outgrown:  # If the field is split later, all its parts have a share.
                draft.outgrown.outline = draft.outline
        retired = store(self.farm, self.ledger, placed, self._existing, self.staging)
        if retired:
            names = some([f"{with_corrections(season).title} as {season.id}" for season in retired])
            progress.warn(f"No longer in the farm, but kept in its folder 'retired': {names}.")
        if moved := [
            f"{replace(season.season, region='').title} from {region} "
            f"to {season.season.region or 'none'}"
            for season in placed
            if (region := season.earlier and with_corrections(season.earlier).region)
            and name_key(region) != name_key(season.season.region)
        ]:
            progress.warn(f"Seasons have changed their client: {some(moved)}.")
        if kept := [text for season in placed if not season.earlier for text in season.draft.kept]:
            progress.warn(
                "The layer repeats names that have been changed since, so the new seasons have "
                f"{some(list(dict.fromkeys(kept)))}. To change them back, use edit_seasons."
            )
        for season in placed:
            before, now = season.earlier and season.earlier.area_ha, season.stored.area_ha
            if before and season.draft.is_trimmed and round(now, 2) < round(before, 2):
                progress.warn(
                    f"{season.season.title} has given ground to a newer season, and goes from "
                    f"{before:.2f} to {now:.2f} ha."
                )
        return placed

    def decide(self, drafts: Sequence[Draft], values: dict[str, Any]) -> None:
        """Enter one decision about these seasons."""
        order = self.ledger.next_order()
        self.ledger.decisions += [
            Decision(
                order=order,
                values=values,
                sources=draft.sources,
                outline=draft.outline,
                day=draft.end,
            )
            for draft in drafts
        ]

    def traced_outlines(self) -> list[shapely.Geometry]:
        return [shape(season.boundary) for season in self._existing.values() if season.traced]

    def restore_deleted(self, sources: Collection[str]) -> None:
        for decision in self.ledger.decisions:
            if decision.values.get(REMOVED) == DELETED:
                decision.sources = [source for source in decision.sources if source not in sources]

    def _note_deleted_folders(self) -> None:
        missing = {
            stored.key
            for name, stored in self.ledger.seasons.items()
            if not (stored.retired or name in self._existing)
        }
        if missing and not self.ledger.unfinished:
            drafts = resolve(self.ledger, self.cutter).drafts
            self.decide([draft for draft in drafts if draft.key in missing], {REMOVED: DELETED})


def _read_folders(folders: Sequence[Path]) -> tuple[dict[str, Season], set[str]]:
    """The seasons without their corrections, and the ids of those whose review is damaged."""
    seasons, unreviewable = {}, set()
    for folder in folders:
        try:
            review = load_review(folder)
        except InputError as error:
            progress.warn(str(error))
            review = Review()
            unreviewable.add(folder.name)
        seasons[folder.name] = load_description(folder, review)
    return seasons, unreviewable
