"""The units of yield and flow columns that do not state them."""

from collections.abc import Iterator

import numpy as np

from ...common.crops import Crop, crops
from ...common.errors import InputError
from ...common.units import BUSHELS_PER_ACRE, KILOGRAMS_PER_SECOND, yield_factor
from .raw_log import RawLog, positive_median
from .vocabulary import YIELD_ROLES, Column, likely_units, system_of

# Wet over dry yield: from grain drier than its standard to the dry matter of wet corn.
WET_TO_DRY = (0.88, 1.55)
_USUAL_BUSHEL = 56  # lb, to judge sizes while the crop is not known
_UNKNOWN_CROP_MAXIMUM = 25  # t/ha
_POOREST, _POOREST_BULKY = 0.2, 3.0  # t/ha
_POOREST_USUAL, _MOST_TONNES = 0.8, 300  # t/ha
_BEST_GRAIN = 17  # t/ha, as the median of a field
_BEST_IN_CWT = 12  # t/ha, likewise, of the crops that are sold by the hundredweight

# A mass yield over a volume yield is the grain's density, and its size reveals both units.
_DENSITIES = {
    ("lb/ac", "bu/ac"): (20, 90),
    ("kg/ha", "L/ha"): (0.3, 1.1),
    ("t/ha", "L/ha"): (0.0003, 0.0011),
}


def infer_by_density(raw: RawLog) -> None:
    yields = list(raw.measured_columns(*YIELD_ROLES))
    for mass in (column for column in yields if column.measure == "mass" and column.unit is None):
        for volume in (column for column in yields if column.measure == "volume"):
            density = positive_median(raw.numbers(mass) / raw.numbers(volume))
            for (mass_unit, volume_unit), (low, high) in _DENSITIES.items():
                # Two amounts per point have the same ratio, but are far too small for yields.
                size = positive_median(raw.numbers(mass)) * yield_factor(mass_unit, _USUAL_BUSHEL)
                if mass.vague and volume.vague and size < 2 * _POOREST:
                    continue
                if low < density < high and volume.unit in (None, volume_unit):
                    reason = f"divided by '{volume.name}', it gives a density of {density:.3g}"
                    raw.set_unit(mass, mass_unit, reason)


def flow_candidates(
    raw: RawLog, flow: Column, per_area: np.ndarray, crop: Crop | None
) -> tuple[list[str], str]:
    """The units that a flow could have, and why. `per_area` is the yield if it were in kg/s."""
    size, (poorest, maximum) = positive_median(per_area), _yield_limits(crop)
    plausible = [
        unit
        for unit in likely_units("flow")
        if poorest <= size * KILOGRAMS_PER_SECOND[unit] <= maximum
    ]
    for column in raw.measured_columns(*YIELD_ROLES):
        ratio = positive_median(per_area / raw.numbers(column))
        agreeing = [
            unit
            for unit in plausible
            if explains(column, ratio * KILOGRAMS_PER_SECOND[unit], crop, system_of(unit))
        ]
        alike = [unit for unit in agreeing if system_of(unit) == raw.unit_system]
        if len(alike or agreeing) == 1:
            return alike or agreeing, f"divided by the area covered, it gives '{column.name}'"
    if (usual := raw.usual_unit(flow.role)) and usual in plausible:
        return [usual], f"usual in {raw.layout.name}"
    alike = [unit for unit in plausible if raw.unit_system in (None, system_of(unit))]
    kind = f"{raw.unit_system} unit" if raw.unit_system else "unit"
    return alike, f"the only {kind} that gives a plausible yield"


def explains(column: Column, ratio: float, crop: Crop | None, system: str | None = None) -> bool:
    """Whether a unit and a moisture can explain the `ratio` of a wet yield (t/ha) to the column."""
    low, high = (0.95, 1.05) if column.role == "wet_yield" else WET_TO_DRY
    return any(low < ratio / size < high for _, size, _ in candidates(column, crop, system))


def candidates(
    column: Column, crop: Crop | None, system: str | None = None
) -> Iterator[tuple[str, float, float | None]]:
    """Each unit that a column could be in: its size in t/ha, and for a volume its lb/bu."""
    # A monitor's bushel need not be the crop's.
    known = (grain.pounds_per_bushel for grain in (crop, *crops().values()) if grain)
    weights = dict.fromkeys(filter(None, known))
    for unit in _possible(column, crop, system):
        if unit in BUSHELS_PER_ACRE:
            yield from ((unit, yield_factor(unit, weight), weight) for weight in weights)
        else:
            yield unit, yield_factor(unit, _USUAL_BUSHEL), None


def infer_by_size(raw: RawLog, column: Column, crop: Crop | None) -> Column:
    """Set a yield's unit if only one is plausible. Otherwise raise an error that asks for it."""
    size = positive_median(raw.numbers(column))
    poorest, maximum = _yield_limits(crop)
    best = 0.7 * maximum if crop and crop.is_bulky else min(0.7 * maximum, _BEST_GRAIN)
    bushel = (crop.pounds_per_bushel if crop else None) or _USUAL_BUSHEL
    # Litres are no candidate unless the column is known to be a volume.
    tonnes = {
        unit: size * yield_factor(unit, bushel)
        for unit in _possible(column, crop)
        if unit != "L/ha" or column.measure == "volume"
    }
    if crop and crop.name in raw.place.get("sold_by_cwt", ()) and column.measure != "volume":
        in_cwt = size * yield_factor("cwt/ac", bushel)
        tonnes |= {"cwt/ac": in_cwt} if in_cwt <= _BEST_IN_CWT else {}
    possible = [unit for unit, value in tonnes.items() if poorest <= value <= maximum]
    ordinary = [unit for unit in possible if tonnes[unit] <= best]
    if (usual := raw.usual_unit(column.role)) and usual in ordinary:
        return raw.set_unit(column, usual, f"usual in {raw.layout.name}")
    fitting = [unit for unit in possible if _suits(unit, raw)]
    if "t/ha" in fitting and "t/ha" in ordinary:
        # In dt/ha or sacks this would be a failed crop. In bushels it might be a dry prairie's.
        prairie = raw.in_north_america or raw.unit_system == "US"
        rivals: tuple[str, ...] = ("bu/ac", "ton/ac", "cwt/ac") if prairie else ()
        # So might it in dt/ha on the steppe.
        rivals += ("dt/ha",) if size >= raw.place.get("poorest_dt", np.inf) else ()
        fitting = [unit for unit in fitting if unit == "t/ha" or unit in rivals]
    elif "bu/ac" in fitting and "bu/ac" in ordinary:
        # A few hundred pounds or kilograms would be no harvest.
        fitting = [unit for unit in fitting if unit not in ("lb/ac", "kg/ha")]
    reason = f"a median of {size:.4g} and the file's other units fit nothing else"
    # Without the crop, 60 might be the tonnes of beet as well as the decitonnes of wheat.
    if len(fitting) > 1 and (crop or size > _MOST_TONNES):
        local = [unit for unit in fitting if unit in raw.place["units"]]
        if len(local) == 1 and local[0] in ordinary and tonnes[local[0]] >= _POOREST_USUAL:
            subject = f" for {crop.name}" if crop else ""
            reason = f"no other unit of {raw.place['name']} fits a median of {size:.4g}{subject}"
            fitting, raw.unit_by_place = local, True
    if len(fitting) == 1:
        message = f"'{column.name}' is read as {fitting[0]}: {reason}. If not, set `yield_unit`."
        raw.warn(message, needs=("yield_unit",))
        return raw.set_unit(column, fitting[0], reason)
    options = ", ".join(f"{unit} ({tonnes[unit]:.3g} t/ha)" for unit in possible or tonnes)
    raise InputError(
        f"The unit of '{column.name}' is not stated, and its median of {size:.4g} does not settle "
        f"it. Set `yield_unit`. Candidates: {options}.",
        needs=("yield_unit",),
    )


def _yield_limits(crop: Crop | None) -> tuple[float, float]:
    if crop is None:
        return _POOREST, _UNKNOWN_CROP_MAXIMUM
    return _POOREST_BULKY if crop.is_bulky else _POOREST, crop.max_yield


def _suits(unit: str, raw: RawLog) -> bool:
    """Whether a yield in this unit goes with the units of the file's other columns."""
    if raw.unit_system in (None, system_of(unit)):
        return True
    # Americans and Canadians mix the systems in tables of their own; monitors' software does not.
    mixing = raw.in_north_america or raw.unit_system == "US"
    return mixing and not raw.layout.one_system and unit in ("t/ha", "bu/ac", "lb/ac")


def _possible(column: Column, crop: Crop | None, system: str | None = None) -> list[str]:
    if column.unit:
        return [column.unit]
    units = likely_units("yield", system)
    if crop and crop.pounds_per_bushel is None and column.measure != "volume":
        units = [unit for unit in units if unit not in BUSHELS_PER_ACRE]
    if crop and crop.is_bulky and system in (None, system_of("ton/ac")):
        units += ["ton/ac", "cwt/ac"]
    return [
        unit
        for unit in units
        if column.measure in (None, "volume" if unit in BUSHELS_PER_ACRE else "mass")
    ]
