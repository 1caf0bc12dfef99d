"""What a farm's zones were made from, so that a prescription can tell when that has changed."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd
import shapely

from ...common import progress
from ...common.errors import InputError, OutputError
from ...common.files import fingerprint, read_json, write_json
from ...common.paths import data_folder
from ...common.text import name_key, some
from ...farm.forecasts import usable_forecast
from ...farm.history import History, Holding
from ...farm.manifest import RECORD
from ...farm.overlap import SpatialIndex, likeness
from ...farm.season import Season
from ...farm.store import Farm
from ..fields import GriddedField

FARM_COLUMN, DIGEST_COLUMN = "source", "made_from"
# An outline that is traced anew each year differs by less than this from one year to the next.
SAME_OUTLINE = 0.95


def provenance(history: History, holding: Holding, stand_ins: Sequence[Season]) -> dict[str, str]:
    """The attributes that tie a field's zones to its farm, outline, client and maps.

    `stand_ins` are the seasons whose forecast or imagery was used for want of a map.
    """
    folder = str(holding.season.folder.parent)
    # Zones go to clients, so they hold only a key, and the path stays on this computer.
    key = fingerprint(folder)
    with suppress(OutputError, OSError):
        if not _note_of(key).exists():
            write_json(_note_of(key), folder)
    digests = [_digest(history, holding), *map(_stand_in, stand_ins)]
    return {FARM_COLUMN: key, DIGEST_COLUMN: " ".join(digests)}


def _note_of(key: str) -> Path:
    return data_folder() / "farms" / f"{fingerprint(key)}.json"  # A layer's key may be any text.


def _digest(history: History, holding: Holding) -> str:
    """Of the ground's yield maps or, where it has none, of all that can stand in for one."""
    seasons = history.on_outline(holding.outline)
    maps = [
        fingerprint(
            season.path("yield"),
            season.record(RECORD),
            (season.review.label == "bad", season.review.excluded),
        )
        for season in seasons
        if season.has("yield")
    ]
    maps = maps or list(filter(None, map(_stand_in, seasons)))
    return fingerprint(holding.outline.wkb_hex, name_key(holding.season.region), maps)


def _stand_in(season: Season) -> str:
    if forecast := usable_forecast(season):
        return fingerprint(forecast.raster)
    has_imagery = season.has("sentinel2")
    return fingerprint(season.record("sentinel2"), season.seeding_date) if has_imagery else ""


def _still_holds(history: History, holding: Holding, made_from: str) -> bool:
    digest, _, used = str(made_from).partition(" ")
    if digest != _digest(history, holding):
        return False
    seasons = history.on_outline(holding.outline) if used else []
    return set(used.split()) <= set(map(_stand_in, seasons))


def check_zones(fields: list[tuple[GriddedField, pd.DataFrame]]) -> None:
    """Refuse zones whose field has another outline or client by now, and warn of newer maps."""
    by_farm: dict[str, list[tuple[GriddedField, str]]] = {}
    for field, rows in fields:
        if {FARM_COLUMN, DIGEST_COLUMN} <= set(rows):
            for key, digest in rows[[FARM_COLUMN, DIGEST_COLUMN]].dropna().to_numpy()[:1]:
                by_farm.setdefault(str(key), []).append((field, digest))
    for key, zoned in by_farm.items():
        try:
            farm = Farm.open(Path(read_json(_note_of(key))))
        except (InputError, OSError):
            progress.info(
                "The zones were not compared with their farm: it has moved, or they were drawn on "
                "another computer."
            )
        else:
            _check_against(History(farm.seasons()), zoned)


def _check_against(history: History, zoned: list[tuple[GriddedField, str]]) -> None:
    index = SpatialIndex(history.latest(), lambda holding: holding.outline)
    changed, outdated = list[str](), list[str]()
    for field, digest in zoned:
        boundary = shapely.make_valid(field.boundary)
        there = index.touching(boundary)
        if any(_still_holds(history, holding, digest) for holding in there):
            continue
        is_same_field = any(
            likeness(boundary, holding.outline) >= SAME_OUTLINE
            and name_key(holding.season.region) == name_key(field.client)
            for holding in there
        )
        (outdated if is_same_field else changed).append(field.name)
    if changed:
        raise InputError(
            f"The outline or the client of {some(changed)} has changed in the farm since `zones` "
            "were drawn. Run yield_zones again."
        )
    if outdated:
        progress.warn(f"The farm's maps of {some(outdated)} have changed since `zones` were drawn.")
