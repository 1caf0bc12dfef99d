"""A field's profit, pixel by pixel, from the maps of its seasons."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from ...common import progress
from ...common.crops import Crop, find_crop
from ...common.errors import InputError
from ...common.text import some
from ...gis.rasters import Raster
from ...gis.warping import resample
from ..fields import WELL_COVERED, GriddedField
from ..pack.field_summary import FieldSummary
from ..pack.field_total import ESTIMATED, PREDICTED, WEIGHED, FieldMap
from ..prices import ALL, amounts_by_name
from ..treatments import MOST_OVERLAP, Coverage

_TOTAL = ("units", "hectares", "tonnes", "interval")
CropYear = tuple[Crop | None, int | None]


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

    def of(self, crop: Crop | None, year: int | None) -> float:
        return self._amounts[self._entry(crop, year)]

    def refuse_unused(self, seasons: Collection[CropYear]) -> None:
        """An entry that fits no season is a slip, and another amount would count in its place."""
        present = {_key(*season) for season in seasons}
        for crop, year in self._amounts:
            if not any(crop in (ALL, name) and year in (ALL, when) for name, when in present):
                known = some(sorted(map(_label, present)), 12)
                raise InputError(
                    f"`{self._parameter}` has an amount for {_label((crop, year))}, which is not "
                    f"among the seasons: {known}. Correct it, or leave it out."
                )

    def refuse_shared(self, seasons: Collection[CropYear]) -> None:
        """Refuse an entry that would serve several crops."""
        served = defaultdict(set)
        for crop, year in seasons:
            if crop:
                served[self._entry(crop, year)].add(crop.name)
        for crops in map(sorted, served.values()):
            if crops[1:]:
                raise InputError(
                    f"The maps are of {some(crops, 9)}. Give each a `{self._parameter}`: "
                    f"{crops[0]}=200."
                )

    def _entry(self, crop: Crop | None, year: int | None) -> tuple[str, str]:
        name, when = _key(crop, year)
        season = _label((name, when))
        for keys in ([(name, when)], [(name, ALL), (ALL, when)], [(ALL, ALL)]):
            found = {key: self._amounts[key] for key in keys if key in self._amounts}
            if len(set(found.values())) > 1:
                raise InputError(
                    f"`{self._parameter}` has two amounts for {season}, by crop and by year. "
                    f"Add the one that holds, as in {season}={max(found.values()):.12g}."
                )
            if found:
                return next(iter(found))
        raise InputError(f"`{self._parameter}` has no amount for {season}.")


def _key(crop: Crop | None, year: int | None) -> tuple[str, str]:
    return crop.name if crop else ALL, str(year or ALL)


def _label(key: tuple[str, str]) -> str:
    return " ".join(key).strip() or "a map that states no crop or year"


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

    @property
    def terms(self) -> dict[str, object]:
        """What a pack's page says of the season. The price is per tonne at `moisture`."""
        crop = self.summary.field.crop
        return {
            "crop": crop and crop.name,
            "year": self.summary.year,
            "moisture": self.source.units.moisture,
            "price": self.price,
            "costs": self.total(self.costs) / self.hectares,
            # Of a weighed field, the part that has no map and was given the mean yield.
            "filled": 1 - self.source.mapped_hectares / self.source.hectares,
        }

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
    weighed_share = total.hectares / cropped.hectares if total.basis == WEIGHED else 0
    # Gaps count as average, as in the field's tonnes.
    if max(cropped.cover(values), weighed_share) >= WELL_COVERED:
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
    """Add the cost of what was applied on each pixel, on all days together."""
    applied = _applied(field, rates)
    if not (cover := field.cover(applied)):
        raise InputError(f"`rates` has no rate on {field.name}. Check the fields and the CRS.")
    if cover < WELL_COVERED:
        progress.warn(f"`rates` covers {cover:.0%} of {field.name}. The rest counts as untreated.")
    units = account.source.units
    spent = np.nan_to_num(applied) * price * rates.per_area(units.area_unit) * units.per_hectare
    return replace(account, costs=account.costs + spent)


def _applied(field: GriddedField, rates: Coverage) -> np.ndarray:
    """Each pixel's mean rate, or NaN where it has none."""
    grid = field.grid
    # A log's passes are about as wide as a pixel, so its centre alone would miss or double them.
    # The nudge keeps the places off the borders that polygons share.
    steps = np.zeros(1) if rates.centres is None else np.linspace(-0.375, 0.375, 4)
    offsets = (steps + 1j * steps[:, None]).ravel() * (grid.bounds[2] - grid.bounds[0]) / grid.width
    places = (grid.x + 1j * grid.y[:, None])[field.inside][:, None] + offsets + (1e-3 + 2e-3j)
    found = rates.covering(places.ravel())
    found = found.assign(rate=rates.numbers()[found["row"]])
    if rates.centres is None:
        layers = found[found["rate"] > 0].groupby(["place", "day"]).size()
        if (stacked := (layers > 1).mean()) > MOST_OVERLAP:
            raise InputError(
                f"`rates` has polygons on top of each other on {stacked:.0%} of the treated ground "
                f"of {field.name}, and their rates may add up or replace each other. Give each "
                "application its date in a column, or merge them into one layer of total rates."
            )
    sums = found.drop_duplicates(["place", "day"]).groupby("place")["rate"].sum(min_count=1)
    sampled = sums.reindex(range(places.size)).to_numpy(float).reshape(places.shape)
    counts = shapely.intersects_xy(field.outline, places.real, places.imag) | np.isfinite(sampled)
    means = np.nansum(sampled, axis=1) / np.maximum(counts.sum(axis=1), 1)
    applied = np.full(grid.shape, np.nan)
    applied[field.inside] = np.where(np.isfinite(sampled).any(axis=1), means, np.nan)
    return applied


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
