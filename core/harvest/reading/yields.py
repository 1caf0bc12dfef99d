"""The wet yield, from the best that a file has: a wet column, the grain flow, or a dry column."""

from dataclasses import dataclass, replace

import numpy as np

from ...common.crops import Crop, recognise_crop
from ...common.errors import InputError
from ...common.moisture import at_moisture
from ...common.text import plain_words
from ...common.units import BUSHELS_PER_ACRE, KILOGRAMS_PER_SECOND, TONNES_PER_HECTARE
from ...tables.values import names
from . import yield_units
from .motion import Motion
from .overrides import TrialOverrides
from .raw_log import NotALog, RawLog, positive, positive_median, sample
from .vocabulary import YIELD_ROLES, Column, likely_units

_SAME = 0.0075  # the share by which a column may differ from the flow's yield and still be it
_MOISTURE_SPREAD = 0.25  # by how much wet over dry yield can vary within a field
_WIDEST_HEADER, _THINNEST_CROP = 19, 0.8  # m, t/ha
_CONCEIVABLE = (0.02, 300)  # median t/ha, from failed grain to sugar cane
_PRODUCT = ("produ", "prodo", "termek", "продукт")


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
    yield_units.infer_by_density(raw)
    columns = _yield_columns(raw)
    flow = _read_flow(raw, motion, crop, needed=not columns)
    found = flow and _with_flow(raw, columns, flow, moisture, crop)
    if not (found or columns):
        raise InputError("It has no yield above zero.")
    found = found or _from_column(raw, columns[0], moisture, crop)
    size = positive_median(found.values) * (0.06 if found.in_bushels else 1)
    if flow and not columns and moisture is None and not flow.column.chosen:
        _refuse_spreading(flow.column, motion, size)
        _refuse_other_products(raw, flow.column)
    if not _CONCEIVABLE[0] <= size <= _CONCEIVABLE[1]:
        needs = ("yield_unit",) if found.unit else ("flow_unit", "length_unit")
        asked = " and ".join(f"`{name}`" for name in needs)
        raise InputError(f"Its median yield comes to {size:.3g} t/ha. Check {asked}.", needs=needs)
    return found


def _refuse_spreading(flow: Column, motion: Motion, tonnes: float) -> None:
    """A bare flow is no grain if it is too thin for a crop, or its swath too wide for a header."""
    swath = 0.0 if motion.swath is None else positive_median(motion.swath)
    if swath > _WIDEST_HEADER or _CONCEIVABLE[0] <= tonnes < _THINNEST_CROP:
        raise NotALog(
            f"'{flow.name}' comes to {tonnes:.2g} t/ha over a width of {swath:.3g} m, with no "
            "moisture, like a spreader's. If it is a harvest, name it as flow in `columns`."
        )


def _refuse_other_products(raw: RawLog, flow: Column) -> None:
    """Lime and manure are spread as thickly as grain is cut, so a bare flow's product decides."""
    columns = raw.columns_for("crop")
    stated = [name for column in columns for name in _distinct_names(raw, column)]
    is_product = any(plain_words(column.name).startswith(_PRODUCT) for column in columns)
    if is_product and stated and not any(map(recognise_crop, stated)):
        raise InputError(
            f"'{flow.name}' has no moisture beside it, and its product, '{stated[0]}', is no crop, "
            "as in a spreader's log. If it is a harvest, name it as flow in `columns`.",
            needs=("columns",),
        )


def _distinct_names(raw: RawLog, column: Column) -> list[str]:
    """Without the numbers, which may be a monitor's codes for crops."""
    found = names(raw.table[[column.name]].drop_duplicates(), column.name)
    return [name for name in found if name and not name.isdigit()]


def _yield_columns(raw: RawLog) -> list[Column]:
    """The best first. Within a basis, masses beat volumes: they need no bushel weight."""
    measured = list(raw.measured_columns(*YIELD_ROLES))
    columns = [column for column in measured if not _is_per_point(raw, column, measured)]
    columns.sort(key=_preference)
    return sorted(columns, key=lambda column: column != _wettest(raw, columns))


def _is_per_point(raw: RawLog, column: Column, yields: list[Column]) -> bool:
    """Whether a column such as "Wet Mass" holds the mass cut per point, and not a yield."""
    sure = next((other for other in yields if not other.vague), None)
    if not column.vague or column.unit or sure is None:
        return False
    ratios = raw.numbers(column) / raw.numbers(sure)
    distance = next(raw.measured_columns("distance"), None)
    if distance and _spread(ratios / raw.numbers(distance)) < _spread(ratios) / 2:
        return True
    return _spread(ratios) > _MOISTURE_SPREAD


def _read_moisture(raw: RawLog) -> np.ndarray | None:
    # Spanish and Portuguese give the air's humidity the same name. It is high, or typed in once.
    def is_air(column: Column) -> bool:
        values = raw.numbers(column)
        return positive_median(values) > 45 or _spread(values) == 0

    column = min(raw.measured_columns("moisture"), key=is_air, default=None)
    if column is None:
        return _moisture_from_dry_matter(raw)
    values = raw.numbers(column)
    if positive_median(values) < 1:
        raw.record_column(column, "its values are below 1", unit="fraction")
        return 100 * values
    raw.record_column(column, unit="%")
    return values


def _moisture_from_dry_matter(raw: RawLog) -> np.ndarray | None:
    if (column := next(raw.measured_columns("dry_matter"), None)) is None:
        return None
    values = raw.numbers(column)
    values = values * (100 if positive_median(values) <= 1 else 1)
    raw.record_column(column, "the moisture is 100 minus it", unit="%")
    return np.where(values > 0, 100 - values, np.nan)


def _read_flow(raw: RawLog, motion: Motion, crop: Crop | None, needed: bool) -> _Flow | None:
    """The wet yield that the flow implies. If that fails: None, or an error if it is `needed`."""
    column = next(raw.measured_columns("flow"), None)
    if column is None:
        return None
    if motion.area_rate is None:
        if not needed:
            return None
        has_width = isinstance(raw.overrides, TrialOverrides)
        raise InputError(
            f"To turn '{column.name}' into a yield, it needs a swath, and a speed or a time. Name "
            "them in `columns`, and their units in `length_unit` and `speed_unit`."
            + " If no column holds the swath, set `header_width`."
            * has_width,
            needs=("columns", "length_unit", "speed_unit"),
        )
    per_area = 10 * raw.numbers(column) / motion.area_rate
    per_area[~np.isfinite(per_area)] = np.nan
    if column.unit is None:
        candidates, reason = yield_units.flow_candidates(raw, column, per_area, crop)
        if len(candidates) == 1:
            column = raw.set_unit(column, candidates[0], reason)
        elif needed:
            raise InputError(
                f"The unit of '{column.name}' is not stated. Set `flow_unit`. Candidates: "
                f"{', '.join(candidates or likely_units('flow'))}.",
                needs=("flow_unit",),
            )
    return _Flow(column, per_area * KILOGRAMS_PER_SECOND[column.unit]) if column.unit else None


def _with_flow(
    raw: RawLog,
    columns: list[Column],
    flow: _Flow,
    moisture: np.ndarray | None,
    crop: Crop | None,
) -> WetYield | None:
    """The column that equals the flow's yield, or else that yield; None if a column is better."""
    # If most grain is below standard moisture, dry and wet yield differ only at the dampest points.
    damp: np.ndarray | slice = slice(None)
    if moisture is not None:
        damp = moisture >= np.percentile(sample(positive(moisture)), 90)
    for column in (column for column in columns if column.role != "dry_yield"):
        ratios = flow.wet_yield / raw.numbers(column)
        medians = np.array([positive_median(ratios), positive_median(ratios[damp])])
        for unit, size, bushel in yield_units.candidates(column, crop):
            if (abs(medians / size - 1) < _SAME).all():
                weight = f" at {bushel:g} lb/bu" if bushel else ""
                proof = f"equals '{flow.column.name}' over the area covered{weight}"
                reason = f"{column.reason}; it {proof}" if column.unit else f"it {proof}"
                raw.record_column(replace(column, role="wet_yield"), reason, unit)
                raw.record_column(flow.column)
                return WetYield(raw.numbers(column) * size, moisture, unit)
    if columns and not _flow_is_better(raw, columns[0], flow, moisture, crop):
        return None
    raw.record_column(flow.column)
    raw.record_value("wet_yield", "t/ha", "the flow over the area covered")
    return WetYield(flow.wet_yield, moisture, None)


def _flow_is_better(
    raw: RawLog, column: Column, flow: _Flow, moisture: np.ndarray | None, crop: Crop | None
) -> bool:
    """Whether the column is the flow's yield, only dried or measured by volume."""
    ratios = flow.wet_yield / raw.numbers(column)
    if not yield_units.explains(replace(column, role="yield"), positive_median(ratios), crop):
        raw.warn(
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
        column = yield_units.infer_by_size(raw, column, crop)
    elif column.unit == "tonne/ac" and raw.in_north_america and not raw.overrides.yield_unit:
        column = _as_short_tons(raw, column)
    raw.record_column(column)
    unit = str(column.unit)
    in_bushels = unit in BUSHELS_PER_ACRE
    values = raw.numbers(column) * (TONNES_PER_HECTARE | BUSHELS_PER_ACRE)[unit]
    basis = _basis(raw, column)
    if column.role == "wet_yield" or (column.role == "yield" and basis is None):
        if column.role == "yield" and moisture is not None:
            raw.warn(
                f"'{column.name}' does not say whether it is wet or dry, and is read as wet. If it "
                "is corrected to a moisture already, set `moisture_basis`.",
                needs=("moisture_basis",),
            )
        return WetYield(values, moisture, unit, in_bushels)
    if basis is None:
        usual = f"{crop.us_moisture:g} (US standard for {crop.name})" if crop else "13, 13.5, 15.5"
        raise InputError(
            f"It has only a dry yield, '{column.name}', and does not say at which moisture. Set "
            f"`moisture_basis` to the monitor's setting, such as {usual}, 14, 15 or 0 "
            "(dry matter).",
            needs=("moisture_basis",),
        )
    raw.record_value("moisture_basis", f"{basis:g} %", "undone to get wet")
    values, moisture = _to_wet(values, basis, moisture, raw.layout.only_shrinks)
    return WetYield(values, moisture, unit, in_bushels)


def _as_short_tons(raw: RawLog, column: Column) -> Column:
    """In North America, the t of t/ac is a short ton unless it is spelled out."""
    if "tonne" in column.name.lower():
        return column
    message = f"'{column.name}' is read as short tons. If they are tonnes, write tonne/ac."
    raw.warn(message)
    return raw.set_unit(column, "ton/ac", "t/ac is short tons in North America")


def _to_wet(
    dry: np.ndarray, basis: float, logged: np.ndarray | None, only_shrinks: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A wet yield and a moisture that hold the same dry matter as `dry` at `basis`."""
    # A moisture of 0 would read as a missing one, so dry matter is restated at a real one.
    stand_in = basis or 15.0
    moisture = np.full(len(dry), stand_in)
    if logged is not None:
        moisture = np.where((logged > 0) & (logged < 100), logged, stand_in)
    weighed_at = np.maximum(moisture, basis) if only_shrinks else moisture
    return at_moisture(dry, measured=basis, target=weighed_at), moisture


def _basis(raw: RawLog, column: Column) -> float | None:
    layout = raw.layout.dry_basis if column.role == "dry_yield" else None
    known = (raw.overrides.moisture_basis, column.basis, layout)
    return next((basis for basis in known if basis is not None), None)


def _wettest(raw: RawLog, columns: list[Column]) -> Column:
    """The first column, or the heavier of two whose "wet" and "dry" a shapefile has cut off."""
    best = columns[0]
    size = positive_median(raw.numbers(best))
    twins = [
        other
        for other in columns
        if best.role == other.role == "yield"
        and other.name[:7] == best.name[:7]
        and {len(other.name), len(best.name)} <= {9, 10}
        and positive_median(raw.numbers(other)) < 1.5 * size
    ]
    return max(twins, key=lambda column: np.nansum(raw.numbers(column)), default=best)


def _preference(column: Column) -> tuple[int, bool, bool]:
    is_volume = column.measure == "volume" or column.unit in BUSHELS_PER_ACRE
    return YIELD_ROLES.index(column.role), is_volume, column.unit is None


def _spread(values: np.ndarray) -> float:
    usable = sample(positive(values))
    low, high = np.percentile(usable, [10, 90]) if len(usable) else (1, 1)
    return float(high / low - 1)
