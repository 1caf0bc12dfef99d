"""What a farm's zones were made from, so that a prescription can tell when that has changed."""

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
from ...farm.store import Farm
from ..fields import GriddedField

FARM_COLUMN, DIGEST_COLUMN = "source", "made_from"
# An outline that is traced anew each year differs by less than this from one year to the next.
SAME_OUTLINE = 0.95


def provenance(history: History, holding: Holding, has_forecast: bool) -> dict[str, str]:
    """The attributes that tie a field's zones to its farm, outline, client and maps."""
    folder = str(holding.season.folder.parent)
    # Zones go to clients, so they hold only a key, and the path stays on this computer.
    key = fingerprint(folder)
    with suppress(OutputError, OSError):
        if not _note_of(key).exists():
            write_json(_note_of(key), folder)
    return {FARM_COLUMN: key, DIGEST_COLUMN: _digest(history, holding, has_forecast)}


def _note_of(key: str) -> Path:
    return data_folder() / "farms" / f"{fingerprint(key)}.json"  # A layer's key may be any text.


def _digest(history: History, holding: Holding, has_forecast: bool) -> str:
    """On mapped ground, forecasts count only for zones that have used one."""
    maps, seasons = [], history.on_outline(holding.outline)
    is_mapped = any(season.has("yield") for season in seasons)
    for season in seasons:
        if season.has("yield"):
            review = season.review.label == "bad", season.review.excluded
            maps.append(fingerprint(season.path("yield"), season.record(RECORD), review))
        elif (has_forecast or not is_mapped) and (forecast := usable_forecast(season)):
            maps.append(fingerprint(forecast.raster))
        elif season.has("sentinel2") and not is_mapped:
            maps.append(fingerprint(season.record("sentinel2"), season.seeding_date))
    return fingerprint(holding.outline.wkb_hex, name_key(holding.season.region), maps)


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
        if any(_digest(history, now, used) == digest for now in there for used in (False, True)):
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
