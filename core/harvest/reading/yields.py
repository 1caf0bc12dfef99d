"""The wet yield, from the best that a file has: a wet column, the grain flow, or a dry column."""

from dataclasses import dataclass, replace

import numpy as np

from ...common.crops import Crop
from ...common.errors import InputError
from ...common.units import BUSHELS_PER_ACRE, KILOGRAMS_PER_SECOND, TONNES_PER_HECTARE
from .motion import Motion
from .raw_log import ColumnEvidence, RawLog, positive, positive_median, sample
from .vocabulary import YIELD_ROLES, Column, likely_units
from .yield_units import explains, flow_unit_candidates, readings, settle_by_density, settle_by_size

_SAME = 0.0075  # the share by which a column may differ from the flow's yield and still be it
_MOISTURE_SPREAD = 0.25  # by how much wet over dry yield can vary within a field
_CONCEIVABLE = (0.02, 300)  # median t/ha, from failed grain to sugar cane


@dataclass(frozen=True)
class WetYield:
    values: np.ndarray  # t/ha, or bu/ac while `in_bushels`
    moisture: np.ndarray | None  # %
    unit: str | None  # in the file; None if the yield comes from the flow
    in_bushels: bool = False


@dataclass(frozen=True)
class _Flow:
    column: Column
    wet_yield: np.ndarray  # t/ha


def read_yield(raw: RawLog, motion: Motion, crop: Crop | None) -> WetYield:
    moisture = _read_moisture(raw)
    settle_by_density(raw)
    columns = _yield_columns(raw)
    flow = _read_flow(raw, motion, crop, needed=not columns)
    found = flow and _with_flow(raw, columns, flow, moisture, crop)
    if not (found or columns):
        raise InputError("It has no yield above zero.")
    found = found or _from_column(raw, columns[0], moisture, crop)
    size = positive_median(found.values) * (0.06 if found.in_bushels else 1)
    if not _CONCEIVABLE[0] <= size <= _CONCEIVABLE[1]:
        parameters = "`yield_unit`" if found.unit else "`flow_unit` and `length_unit`"
        raise InputError(f"Its median yield comes to {size:.3g} t/ha. Check {parameters}.")
    return found


def _yield_columns(raw: RawLog) -> list[Column]:
    """The best first. Within a basis, masses beat volumes: they need no bushel weight."""
    measured = list(raw.measured(*YIELD_ROLES))
    columns = sorted(
        (each for each in measured if not _is_per_point(raw, each, measured)),
        key=lambda each: (YIELD_ROLES.index(each.role), _is_volume(each), each.unit is None),
    )
    return sorted(columns, key=lambda each: each != _wettest(raw, columns))


def _is_per_point(raw: RawLog, column: Column, yields: list[Column]) -> bool:
    """Whether a "Wet Mass" is what was cut since the last point: it does not follow the yield."""
    sure = next((each for each in yields if not each.vague), None)
    if not column.vague or column.unit or sure is None:
        return False
    ratios = raw.numbers(column) / raw.numbers(sure)
    distance = next(raw.measured("distance"), None)
    if distance and _spread(ratios / raw.numbers(distance)) < _spread(ratios) / 2:
        return True
    return _spread(ratios) > _MOISTURE_SPREAD


def _read_moisture(raw: RawLog) -> np.ndarray | None:
    # Spanish and Portuguese give the air's humidity the same name. It is high, or typed in once.
    def is_air(column: Column) -> bool:
        values = raw.numbers(column)
        return positive_median(values) > 45 or _spread(values) == 0

    column = min(raw.measured("moisture"), key=is_air, default=None)
    if column is None:
        return None
    values = raw.numbers(column)
    if positive_median(values) < 1:
        raw.note(column, "its values are below 1", unit="fraction")
        return 100 * values
    raw.note(column, unit="%")
    return values


def _read_flow(raw: RawLog, motion: Motion, crop: Crop | None, needed: bool) -> _Flow | None:
    """The wet yield that the flow implies. Where it is `needed`, what it lacks is an error."""
    column = next(raw.measured("flow"), None)
    if column is None:
        return None
    if motion.area_rate is None:
        if not needed:
            return None
        raise InputError(
            f"To turn '{column.name}' into a yield, it needs a swath, and a speed or a time. Name "
            "them in `columns`, and their units in `length_unit` and `speed_unit`."
        )
    per_area = 10 * raw.numbers(column) / motion.area_rate
    per_area[~np.isfinite(per_area)] = np.nan
    if column.unit is None:
        candidates, reason = flow_unit_candidates(raw, column, per_area, crop)
        if len(candidates) == 1:
            column = raw.settle(column, candidates[0], reason)
        elif needed:
            raise InputError(
                f"The unit of '{column.name}' is not stated. Set `flow_unit`. Candidates: "
                f"{', '.join(candidates or likely_units('flow'))}."
            )
    return _Flow(column, per_area * KILOGRAMS_PER_SECOND[column.unit]) if column.unit else None


def _with_flow(
    raw: RawLog,
    columns: list[Column],
    flow: _Flow,
    moisture: np.ndarray | None,
    crop: Crop | None,
) -> WetYield | None:
    """A column that the flow proves wet, or else the flow's own yield, unless they disagree."""
    # Where most grain is dry enough, a dried yield gives itself away only on the dampest.
    damp: np.ndarray | slice = slice(None)
    if moisture is not None:
        damp = moisture >= np.percentile(sample(positive(moisture)), 90)
    for column in (each for each in columns if each.role != "dry_yield"):
        ratios = flow.wet_yield / raw.numbers(column)
        medians = np.array([positive_median(ratios), positive_median(ratios[damp])])
        for unit, size, bushel in readings(column, crop):
            if (abs(medians / size - 1) < _SAME).all():
                weight = f" at {bushel:g} lb/bu" if bushel else ""
                proof = f"equals '{flow.column.name}' over the area covered{weight}"
                reason = f"{column.reason}; it {proof}" if column.unit else f"it {proof}"
                raw.note(replace(column, role="wet_yield"), reason, unit)
                raw.note(flow.column)
                return WetYield(raw.numbers(column) * size, moisture, unit)
    if columns and not _flow_is_better(raw, columns[0], flow, moisture, crop):
        return None
    raw.note(flow.column)
    raw.evidence.append(ColumnEvidence("wet_yield", None, "t/ha", "the flow over the area covered"))
    return WetYield(flow.wet_yield, moisture, None)


def _flow_is_better(
    raw: RawLog, column: Column, flow: _Flow, moisture: np.ndarray | None, crop: Crop | None
) -> bool:
    """Whether the column is the flow's yield, only dried or measured by volume."""
    ratios = flow.wet_yield / raw.numbers(column)
    if not explains(replace(column, role="yield"), positive_median(ratios), crop):
        raw.warnings.append(
            f"'{column.name}' does not agree with '{flow.column.name}' over the area covered. "
            "It is used, but check the units."
        )
        return False
    if column.role == "dry_yield":
        return not (column.chosen and _basis(raw, column) is not None)
    if column.unit in TONNES_PER_HECTARE:
        # A calibrated wet yield is off by one factor; a dried one by each point's moisture.
        dried = moisture is not None and _spread(ratios) >= _spread(100 - moisture) / 4
        return column.role == "yield" and dried and not column.chosen
    return True


def _from_column(
    raw: RawLog, column: Column, moisture: np.ndarray | None, crop: Crop | None
) -> WetYield:
    if column.unit is None:
        column = settle_by_size(raw, column, crop)
    raw.note(column)
    unit = str(column.unit)
    in_bushels = unit in BUSHELS_PER_ACRE
    values = raw.numbers(column) * (TONNES_PER_HECTARE | BUSHELS_PER_ACRE)[unit]
    basis = _basis(raw, column)
    if column.role == "wet_yield" or (column.role == "yield" and basis is None):
        if column.role == "yield" and moisture is not None:
            raw.warnings.append(
                f"'{column.name}' does not say whether it is wet or dry, and is read as wet. If it "
                "is corrected to a moisture already, set `moisture_basis`."
            )
        return WetYield(values, moisture, unit, in_bushels)
    if basis is None:
        usual = f"{crop.us_moisture:g} (US standard for {crop.name})" if crop else "13, 13.5, 15.5"
        raise InputError(
            f"It has only a dry yield, '{column.name}', and does not say at which moisture. Set "
            f"`moisture_basis` to the monitor's setting, such as {usual}, 14, 15 or 0 (dry matter)."
        )
    raw.evidence.append(ColumnEvidence("moisture_basis", None, f"{basis:g} %", "undone to get wet"))
    values, moisture = _undry(values, basis, moisture, raw.layout.only_shrinks)
    return WetYield(values, moisture, unit, in_bushels)


def _undry(
    dry: np.ndarray, basis: float, logged: np.ndarray | None, only_shrinks: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A wet yield and a moisture that hold the same dry matter as `dry` at `basis`."""
    # A moisture of 0 would read as a missing one, so dry matter is restated at a real one.
    stand_in = basis or 15.0
    moisture = np.full(len(dry), stand_in)
    if logged is not None:
        moisture = np.where((logged > 0) & (logged < 100), logged, stand_in)
    weighed_at = np.maximum(moisture, basis) if only_shrinks else moisture
    return dry * (100 - basis) / (100 - weighed_at), moisture


def _basis(raw: RawLog, column: Column) -> float | None:
    layout = raw.layout.dry_basis if column.role == "dry_yield" else None
    known = (raw.overrides.moisture_basis, column.basis, layout)
    return next((basis for basis in known if basis is not None), None)


def _wettest(raw: RawLog, columns: list[Column]) -> Column:
    """The best column. Where a shapefile cut "wet" and "dry" off two names, the wet is heavier."""
    best = columns[0]
    size = positive_median(raw.numbers(best))
    twins = [
        each
        for each in columns
        if best.role == each.role == "yield"
        and each.name[:7] == best.name[:7]
        and {len(each.name), len(best.name)} <= {9, 10}
        and positive_median(raw.numbers(each)) < 1.5 * size
    ]
    return max(twins, key=lambda each: np.nansum(raw.numbers(each)), default=best)


def _is_volume(column: Column) -> bool:
    return column.measure == "volume" or column.unit in BUSHELS_PER_ACRE


def _spread(values: np.ndarray) -> float:
    usable = sample(positive(values))
    low, high = np.percentile(usable, [10, 90]) if len(usable) else (1, 1)
    return float(high / low - 1)
