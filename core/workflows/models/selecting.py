"""Which seasons a model learns from, and by what recipe."""

from collections.abc import Collection
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from ...common import progress
from ...common.errors import InputError
from ...common.text import some
from ...dataset.steps_reader import StepsSeason, every_season
from ...farm.season import Season
from ...farm.selection import select_seasons
from ...harvest.ingest.map_refresh import refresh_yield_maps
from ...learning.config import Recipe
from ...learning.data.dataset import examples_of
from ...learning.data.labelled_season import Example


def take_recipe(parameters: dict[str, Any]) -> Recipe:
    """Remove the recipe's settings from a tool's parameters."""
    given = {
        each.name: parameters.pop(each.name) for each in fields(Recipe) if each.name in parameters
    }
    return replace(Recipe(**given), inputs=tuple(given["inputs"]))


def training_examples(farm: Path, *, labels: Collection[str], **filters: Any) -> list[Example]:
    chosen = select_seasons(every_season(farm), labels=labels, **filters)
    if not labels:
        bad = [each.id for each in chosen if each.review.label == "bad"]
        chosen = [each for each in chosen if each.review.label != "bad"]
        if bad:
            progress.info(f"Left out, as a person labelled their map bad: {some(bad)}.")
    with progress.stage(0, 0):
        refresh_yield_maps([each for each in chosen if isinstance(each, Season)])
    mapped = [each for each in chosen if isinstance(each, StepsSeason) or each.has("yield")]
    if not mapped:
        raise InputError(f"No usable season of {farm} has a yield map. Run add_harvests.")
    bare = {each.id for each in mapped if isinstance(each, Season) and not each.has("sentinel2")}
    if len(bare) == len(mapped):
        raise InputError(f"No season of {farm} has imagery. Run download_eo or import_scenes.")
    if bare:
        progress.warn(f"Left out, as they have no imagery: {some(sorted(bare))}.")
    usable = [each for each in mapped if each.id not in bare]
    if 0 < (simulated := sum(each.simulated for each in usable)) < len(usable):
        progress.warn(f"Left out, as the others are real: {simulated} simulated seasons.")
        usable = [each for each in usable if not each.simulated]
    return examples_of(usable)


def seasons_named(examples: Collection[Example], names: Collection[str]) -> set[str]:
    """The seasons with these ids or of these fields; "all" names every one."""
    found = set()
    for name in names:
        key = name.casefold()
        own = {e.id for e in examples if key in ("all", e.id.casefold(), e.field.casefold())}
        if not own:
            raise InputError(f"`panels`: no evaluated season or field is called '{name}'.")
        found |= own
    return found
