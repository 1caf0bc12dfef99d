"""The tool `predict`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

import geopandas as gpd
from shapely.geometry import shape

from ...common import progress
from ...common.errors import InputError, OutputError
from ...common.files import atomic_folder, fingerprint, unfinished
from ...common.text import some
from ...farm.season import Season
from ...farm.selection import latest_seasons, select_seasons
from ...farm.store import Farm
from ...gis.layers import LON_LAT, write_layer
from ...gis.mosaic import check_reach, write_mosaic
from ...gis.rasters import Raster, write_raster
from ...harvest.ingest.add_fields import refuse_without_polygons, register_fields
from ...learning.devices import map_on_cores
from ...learning.model_file import load_model
from ...learning.prediction import (
    NO_INTERVAL,
    Prediction,
    check_crop,
    predict_season,
    required_source,
)
from ...learning.trained_model import Model

NOT_STORED = "no copy in the farm, which is read-only, full or in use"
FIGURES = ("mean", "mean_lower", "mean_upper", "tonnes", "tonnes_lower", "tonnes_upper")


def predict(
    *,
    model: Path,
    farm: Path | None,
    input: Path | None,
    as_of: date | None,
    level: float,
    output: Path,
    table: Path | None,
    crops: Sequence[str],
    years: Sequence[int],
    countries: Sequence[str],
    regions: Sequence[str],
    fields: Sequence[str],
    catalogue: str | None,
    device: str,
    scheduler: str | None,
    **field_parameters: Any,
) -> dict[str, Any]:
    task = _Task(model, fingerprint(model), device, as_of, level / 100)
    loaded = _loaded(model, task.version, "cpu" if scheduler else device)
    with unfinished(output) as scratch:
        seasons = _seasons(farm, input, scratch / "farm", field_parameters)
        seasons = select_seasons(
            seasons, crops=crops, years=years, countries=countries, regions=regions, fields=fields
        )
        seasons = _sown(seasons, as_of)
        shown = {each.id for each in latest_seasons(seasons)}
        check_reach([each.grid for each in seasons if each.id in shown])
        if input:
            with progress.stage(0, 0.6):
                _fetch(loaded, seasons, as_of, catalogue, scheduler)
        rows: list[dict[str, Any]] = []
        with progress.stage(0.6 if input else 0, 1):
            outcomes = map_on_cores(task, seasons, "Predicting", loaded.device, scheduler=scheduler)
            write_mosaic(output, _rasters(seasons, outcomes, shown, rows))
    if table:
        outlines = [shape(each.boundary) for each in seasons]
        write_layer(table, gpd.GeoDataFrame(rows, geometry=outlines, crs=LON_LAT).round(4))
    _tell(rows)
    mapped = [row for row in rows if row["in_raster"]]
    return {
        "seasons": sum(not row["refused"] for row in rows),
        "refused": sum(bool(row["refused"]) for row in rows),
        "tonnes": sum(row["tonnes"] for row in mapped),
        "fields": rows,
    }


@dataclass(frozen=True)
class _Task:
    path: Path
    version: str
    device: str
    as_of: date | None
    level: float

    def __call__(self, season: Season) -> Prediction | str:
        """The prediction, which is also stored in the season, or why it is refused."""
        model = _loaded(self.path, self.version, self.device)
        try:
            prediction = predict_season(model, season, self.as_of, self.level)
        except InputError as refusal:
            return str(refusal)
        if not (self.as_of and _has_later(season, prediction)):
            _store(season, prediction)
        return prediction


def _has_later(season: Season, prediction: Prediction) -> bool:
    """A look back at an earlier day must not replace the season's current prediction."""
    try:
        stored = season.record("prediction")
    except InputError:
        return False
    old, new = (str(each.get("as_of") or date.max) for each in (stored, prediction.summary))
    return bool(stored) and old > new


def _store(season: Season, prediction: Prediction) -> None:
    try:
        with atomic_folder(season.folder) as folder:
            unpublished = replace(season, folder=folder)
            write_raster(unpublished.path("prediction"), prediction.raster)
            unpublished.write_record("prediction", prediction.summary)
    except OutputError:
        prediction.summary["flags"].append(NOT_STORED)


@lru_cache(maxsize=1)
def _loaded(path: Path, version: str, device: str) -> Model:
    return load_model(path, device)


def _seasons(
    farm: Path | None, polygons: Path | None, scratch: Path, field_parameters: dict[str, Any]
) -> list[Season]:
    if polygons:
        return register_fields(polygons, Farm.open_or_plan(farm or scratch), **field_parameters)
    refuse_without_polygons(field_parameters)
    if farm is None:
        raise InputError("Set `farm`, or give field boundaries as `input`.")
    return Farm.open(farm).seasons()


def _sown(seasons: Sequence[Season], as_of: date | None) -> list[Season]:
    day = as_of or date.today()
    if not (sown := [each for each in seasons if each.seeding_date <= day]):
        raise InputError(f"No season had been sown by {day}. Check `as_of` and the seeding dates.")
    if later := len(seasons) - len(sown):
        progress.info(f"{later} seasons had not been sown by {day}, and are left out.")
    return sown


def _fetch(
    model: Model,
    seasons: Sequence[Season],
    as_of: date | None,
    catalogue: str | None,
    scheduler: str | None,
) -> None:
    from ..download import fetch_for

    known = [each for each in seasons if each.crop in model.experience.years]
    if not known:
        check_crop(model, seasons[0])
    gaps = fetch_for(
        known,
        ["sentinel2", *model.experience.sources.keys() - {"coordinates"}],
        until=as_of,
        weather_source=required_source(model, "weather"),
        catalogue=catalogue,
        scheduler=scheduler,
    )
    if gaps and not any(each.has("sentinel2") for each in known):
        raise InputError(f"No imagery could be downloaded. {gaps[0].reason}")


def _rasters(
    seasons: Sequence[Season],
    outcomes: Iterator[Prediction | str],
    shown: set[str],
    rows: list[dict[str, Any]],
) -> Iterator[Raster]:
    """Those for the mosaic, while `rows` fills with the field table."""
    for outcome, season in zip(outcomes, seasons, strict=True):
        rows.append(_row(season, outcome, season.id in shown))
        if isinstance(outcome, Prediction) and season.id in shown:
            yield outcome.raster
    if not any(row["in_raster"] for row in rows):
        refused = next(row for row in rows if row["season"] in shown)
        others = any(not row["refused"] for row in rows)
        advice = " Choose earlier seasons with `years` or `crops`." if others else ""
        raise InputError(f"{refused['season']} cannot be predicted. {refused['refused']}{advice}")


def _row(season: Season, outcome: Prediction | str, shown: bool) -> dict[str, Any]:
    found = outcome.summary if isinstance(outcome, Prediction) else {}
    return {
        "season": season.id,
        **{name: getattr(season, name) for name in ("field", "crop", "year", "region", "area_ha")},
        **{name: found.get(name, float("nan")) for name in (*FIGURES, "moisture_basis")},
        "as_of": str(found.get("as_of") or ""),
        "scenes": found.get("scenes", 0),
        "last_scene": str(found.get("last_scene", "")),
        "in_raster": shown and bool(found),
        "flags": "; ".join(found.get("flags", ())),
        "refused": "" if found else outcome,
    }


def _tell(rows: Sequence[dict[str, Any]]) -> None:
    refused, grave = defaultdict(list), defaultdict(list)
    for row in rows:
        if row["refused"]:
            refused[row["refused"]].append(row["season"])
        for flag in row["flags"].split("; "):
            if flag.startswith((NO_INTERVAL, NOT_STORED)):
                grave[flag].append(row["season"])
    for reason, ids in list(refused.items())[:10]:
        progress.warn(f"Not predicted: {some(ids)}. {reason}")
    for flag, ids in grave.items():
        progress.warn(f"For {some(ids)} there is {flag}.")
    if flagged := sum(bool(row["flags"]) for row in rows):
        progress.info(f"{flagged} of {len(rows)} seasons have flags in the field table.")
    if any(not row["refused"] and not row["in_raster"] for row in rows):
        progress.info("The raster shows each field's latest season. Choose others with `years`.")
