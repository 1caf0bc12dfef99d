"""The `import_harvest` tool, and the reading that it shares with `yieldsat.harvest.read`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...common import progress
from ...common.crops import crops
from ...common.errors import InputError
from ...common.formats import LAYER_SUFFIXES
from ...common.memory import collector_paused
from ..point_table import PointTable
from ..points import NotImported, harvest_days, is_copy, read_points
from .discovery import main_file, sibling
from .files import join_logs, read_logs
from .log import Log
from .overrides import Overrides
from .raw_log import ColumnEvidence, MissingLog

_HEADER_BYTES = 1 << 16


@collector_paused()
def import_harvest(
    *,
    input: Path,
    output: Path,
    field: str | None,
    year: int | None,
    save_mapping: Path | None,
    **overrides: Any,
) -> dict[str, Any]:
    if output.resolve() == main_file(input).resolve():
        raise InputError(f"`output` would overwrite `input`: {input}")
    progress.advance(0, "Reading")
    points, logs = read_harvest(input, field=field, year=year, **overrides)
    progress.advance(0.6, "Writing")
    points.write(output)
    if save_mapping and logs[0].mapping:
        logs[0].mapping.save(save_mapping)
    days, wet = harvest_days(points.table), points.table["wet_yield"]
    return {
        "points": len(wet),
        "median_yield": float(wet[wet > 0].median()),
        "crop": ", ".join(_names(points, "crop")) or None,
        "harvest_date": days and str(days[0]),
        "crs": points.crs.srs,
        "format": ", ".join(dict.fromkeys(log.format for log in logs)),
        "fields": _names(points, "field"),
        "columns": [asdict(item) for item in _evidence(logs)],
    }


def read_harvest(
    path: Path,
    *,
    field: str | None = None,
    year: int | None = None,
    kind: type[Overrides] = Overrides,
    **overrides: Any,
) -> tuple[PointTable, list[Log]]:
    """The points of a monitor's file in metric units, and its logs. Reports how it was read."""
    logs, faults = read_logs(path, kind.from_parameters(**overrides))
    for fault in faults:
        if not isinstance(fault, MissingLog):
            raise fault
        progress.warn(f"{fault} That task is left out.")
    if year is not None:
        logs = _select(logs, [_years(log) for log in logs], year, kind.year_parameter)
    if field is not None:
        fields = [log.frame["field"].str.casefold() for log in logs]
        logs = _select(logs, fields, field.casefold(), "field")
    points = join_logs(logs)
    for item in _evidence(logs):
        progress.info(str(item))
    _warn_about(logs, _names(points, "crop"), kind.year_parameter)
    return points, logs


def read_points_or_log(path: Path, crop: str | None) -> PointTable:
    """Imported points as they are, or a log as `import_harvest` would give it."""
    if _may_be_imported(path):
        with suppress(NotImported):
            return PointTable.from_layer(read_points(path))
    try:
        points, _ = read_harvest(path, crop=crop)
    except InputError as error:
        if not set(error.needs) - {"crop"}:
            raise
        raise InputError(f"{error} Run import_harvest on it first, to set that.") from error
    copied = is_copy(points.table, points.position)
    return points.take(~copied) if copied.any() else points


def _may_be_imported(path: Path) -> bool:
    """False spares a large log being read twice."""
    if not path.is_file() or path.suffix.lower() not in LAYER_SUFFIXES:
        return False
    names = {".csv": path, ".shp": sibling(path, f"{path.stem}.dbf")}.get(path.suffix.lower())
    if names is None:
        return True
    with names.open("rb") as stream:
        return b"wet_yield" in stream.read(_HEADER_BYTES).replace(b"\0", b"")  # also in UTF-16


def _names(points: PointTable, column: str) -> list[str]:
    return list(points.table[column].dropna().unique())


def _years(log: Log) -> pd.Series:
    logged = log.frame["time"].dt.year.astype("Int64")
    return logged if log.year is None else pd.Series(log.year, logged.index)


def _select(logs: list[Log], labels: list[pd.Series], wanted: object, parameter: str) -> list[Log]:
    chosen = [label.isin([wanted]).to_numpy() for label in labels]
    if not any(rows.any() for rows in chosen):
        present = ", ".join(map(str, pd.concat(labels).dropna().unique()[:50])) or "none"
        raise InputError(f"No point has the `{parameter}` {wanted}. The file has: {present}.")
    pairs = zip(logs, chosen, strict=True)
    return [replace(log, rows=log.rows.take(rows)) for log, rows in pairs if rows.any()]


def _evidence(logs: Sequence[Log]) -> list[ColumnEvidence]:
    evidence = [item for log in logs for item in log.evidence]
    for log in logs:
        if log.crop_in_name and not log.frame["crop"].isin(list(crops())).all():
            evidence.append(ColumnEvidence("crop", None, log.crop_in_name.name, "the file's name"))
    return list(dict.fromkeys(evidence))


def _warn_about(logs: Sequence[Log], crop_names: list[str], year_parameter: str) -> None:
    for warning in dict.fromkeys(warning for log in logs for warning in log.warnings):
        text, concerned = warning.message, [log.name for log in logs if warning in log.warnings]
        progress.warn(text if len(concerned) == len(logs) else f"{', '.join(concerned)}: {text}")
    if not crop_names:
        progress.warn("The file does not name its crop. Set `crop`, here or when cleaning.")
    elif unknown := [name for name in crop_names if name not in crops()]:
        progress.warn(f"'{unknown[0]}' is not in the crop table. Set `crop`.")
    if len(years := sorted({log.year for log in logs if log.year})) > 1:
        progress.warn(
            f"The file holds the seasons {', '.join(map(str, years))}. "
            f"Set `{year_parameter}` to take one."
        )
