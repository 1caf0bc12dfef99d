"""A field's profit, pixel by pixel, from the maps of its seasons."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...common import progress
from ...common.crops import Crop, find_crop
from ...common.errors import InputError
from ...gis.rasters import Raster
from ...gis.warping import resample
from ..fields import WELL_COVERED, GriddedField
from ..pack.field_summary import ESTIMATED, PREDICTED, FieldMap, FieldSummary
from ..prices import ALL, amounts_by_name
from ..treatments import Coverage

_TOTAL = ("units", "hectares", "tonnes", "interval")


class SeasonAmounts:
    """One amount for all seasons, or one by crop, by year, or by both, as in "wheat 2024=210"."""

    def __init__(self, items: Sequence[str], parameter: str) -> None:
        self._parameter, self._amounts = parameter, dict[tuple[str, str], float]()
        for name, amount in amounts_by_name(items, parameter).items():
            year = " ".join(filter(str.isdecimal, name.split()))
            crop = " ".join(word for word in name.split() if not word.isdecimal())
            key = crop and find_crop(crop).name, year
            if self._amounts.setdefault(key, amount) != amount:
                raise InputError(f"`{parameter}` has two amounts for {' '.join(key).strip()}.")

    @property
    def names_crops(self) -> bool:
        return any(crop for crop, _ in self._amounts)

    def of(self, crop: Crop | None, year: int | None) -> float:
        name, when = crop.name if crop else ALL, str(year or ALL)
        season = f"{name} {when}".strip() or "a map that states no crop or year"
        for keys in ([(name, when)], [(name, ALL), (ALL, when)], [(ALL, ALL)]):
            found = {self._amounts[key] for key in keys if key in self._amounts}
            if len(found) > 1:
                raise InputError(
                    f"`{self._parameter}` has two amounts for {season}, by crop and by year. "
                    f"Add the one that holds, as in {season}={max(found):.12g}."
                )
            if found:
                return found.pop()
        raise InputError(f"`{self._parameter}` has no amount for {season}.")


@dataclass(frozen=True)
class Account:
    """One season on a field's grid. Money is per hectare."""

    summary: FieldSummary
    source: FieldMap
    price: float  # per tonne
    yields: np.ndarray  # t/ha
    costs: np.ndarray
    pixel_ha: float  # the season's area, shared out over its pixels

    @property
    def profit(self) -> np.ndarray:
        return self.yields * self.price - self.costs

    @property
    def break_even(self) -> np.ndarray:
        """In the unit of the prices."""
        return self.costs / self.price * self.source.units.per_tonne_per_hectare

    @property
    def hectares(self) -> float:
        return float(np.isfinite(self.yields).sum()) * self.pixel_ha

    def total(self, per_hectare: np.ndarray) -> float:
        return float(per_hectare[np.isfinite(self.yields)].sum()) * self.pixel_ha


def season_account(
    field: GriddedField, summary: FieldSummary, prices: SeasonAmounts, costs: SeasonAmounts
) -> Account:
    """The season's harvest or else its forecast, with the tonnes and area of a client's pack."""
    total, cropped = summary.totals[0], summary.field
    # A weighed harvest without a map takes only its pattern from the forecast.
    source = replace(summary.maps[0], **{name: getattr(total, name) for name in _TOTAL})
    if not isinstance(total, FieldMap):
        source = replace(source, kind=ESTIMATED)
    values = source.raster.first.astype(float)
    if cropped.cover(values) >= WELL_COVERED:  # Gaps count as average, as in the field's tonnes.
        values = np.where(cropped.inside & np.isnan(values), np.nanmean(values), values)
    values *= source.mean / np.nanmean(values)
    yields = np.where(field.inside, resample(values, cropped.grid, field.grid), np.nan)
    season, units = (cropped.crop, summary.year), source.units
    return Account(
        summary,
        source,
        prices.of(*season) * units.per_tonne,
        yields.astype(float),
        np.full(yields.shape, costs.of(*season) * units.per_hectare),
        source.hectares / np.isfinite(values).sum(),
    )


def with_input(account: Account, field: GriddedField, rates: Coverage, price: float) -> Account:
    """Add the cost of what was applied at each pixel's centre."""
    centres = (field.grid.x + 1j * field.grid.y[:, None]).ravel()
    applied = np.append(rates.numbers(), np.nan)[rates.rows_at(centres)].reshape(field.grid.shape)
    if not (cover := field.cover(applied)):
        raise InputError(f"`rates` has no rate on {field.name}. Check the fields and the CRS.")
    if cover < WELL_COVERED:
        progress.warn(f"`rates` covers {cover:.0%} of {field.name}. The rest counts as untreated.")
    units = account.source.units
    spent = np.nan_to_num(applied) * price * rates.per_area(units.area_unit) * units.per_hectare
    return replace(account, costs=account.costs + spent)


def profit_raster(field: GriddedField, accounts: Sequence[Account]) -> Raster:
    """Each pixel's mean over the seasons that mapped it, with money per the area of the prices."""
    units = accounts[0].source.units
    known = np.isfinite([account.yields for account in accounts])
    seasons = np.where(known.any(axis=0), known.sum(axis=0), np.nan)

    def mean(layers: Sequence[np.ndarray]) -> np.ndarray:
        return np.where(known, layers, 0).sum(axis=0) / seasons

    is_forecast = np.array([account.source.kind == PREDICTED for account in accounts])
    years = np.where(
        known,
        np.array([account.summary.year for account in accounts], float)[:, None, None],
        np.nan,
    )
    area = [np.full(field.grid.shape, account.pixel_ha) for account in accounts]
    bands = {
        "profit": mean([account.profit for account in accounts]) / units.per_hectare,
        "costs": mean([account.costs for account in accounts]) / units.per_hectare,
        "break_even": mean([account.break_even for account in accounts]),
        "loss_share": mean([account.profit < 0 for account in accounts]),
        "seasons": seasons,
        "forecasts": np.where(seasons > 0, known[is_forecast].sum(axis=0), np.nan),
        "first_year": np.fmin.reduce(years),
        "last_year": np.fmax.reduce(years),
        "area": mean(area) * units.per_hectare,
    }
    money = f"per {units.area_unit}"
    band_units = {
        "profit": money,
        "costs": money,
        "break_even": units.unit,
        "area": units.area_unit,
    }
    return Raster(field.grid, bands, band_units)
