"""A field's harvest or prediction: its total, and its map where it has one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...gis.rasters import Raster
from ...reporting.language import tr_noop
from ...reporting.units import ReportUnits

HARVESTED, PREDICTED, ESTIMATED = tr_noop("Harvested"), tr_noop("Predicted"), tr_noop("Estimated")
MAPPED, WEIGHED = tr_noop("Mapped"), tr_noop("Weighed")
YIELD_NAMES = {
    HARVESTED: tr_noop("Harvested yield"),
    PREDICTED: tr_noop("Predicted yield"),
    ESTIMATED: tr_noop("Estimated yield"),
    MAPPED: tr_noop("Mapped yield"),
}
TOTAL_NAMES = {
    MAPPED: tr_noop("Mapped total"),
    WEIGHED: tr_noop("Weighed total"),
    PREDICTED: tr_noop("Predicted total"),
}


@dataclass(frozen=True, kw_only=True)
class FieldTotal:
    kind: str
    basis: str  # what the total is: MAPPED, WEIGHED or PREDICTED
    units: ReportUnits
    hectares: float  # the area that the total refers to
    tonnes: float
    interval: tuple[float, float] | None = None  # of the tonnes
    level: float | None = None
    logged: float | None = None  # the tonnes that the combine recorded
    remarks: Sequence[str] = ()  # where the figures come from, and how far to trust them
    flags: Sequence[str] = ()  # the reasons to doubt a prediction
    field_error: float | None = None  # t/ha that a prediction was off by on held-out harvests
    pixel_error: float | None = None

    @property
    def mean(self) -> float:
        return self.tonnes / self.hectares

    def at_basis(self) -> Self:
        """With every weight at the moisture that it is shown at, so that totals can be added."""
        factor = self.units.moisture_factor
        weights = {
            name: value * factor
            for name in ("tonnes", "logged", "field_error", "pixel_error")
            if (value := getattr(self, name)) is not None
        }
        return replace(
            self,
            units=replace(self.units, stored_moisture=self.units.moisture),
            interval=self.interval and (self.interval[0] * factor, self.interval[1] * factor),
            **weights,
        )


@dataclass(frozen=True, kw_only=True)
class FieldMap(FieldTotal):
    raster: Raster  # t/ha, with nothing beyond the field
    mapped_share: float = 1  # of the field; 1 unless a notable part has no values

    @property
    def mapped_hectares(self) -> float:
        """A weighed harvest's `hectares` are the whole field's, however much of it is mapped."""
        is_whole = (self.kind, self.basis) == (HARVESTED, WEIGHED)
        return self.hectares * (self.mapped_share if is_whole else 1)

    @property
    def shown(self) -> np.ndarray:
        """In the display unit."""
        return self.raster.first * self.units.per_tonne_per_hectare

    @property
    def spread(self) -> list[float]:
        """The 10th and 90th percentile of the pixels."""
        return np.nanpercentile(self.raster.first, [10, 90]).tolist()

    def at_basis(self) -> Self:
        factor = self.units.moisture_factor
        bands = {name: values * factor for name, values in self.raster.bands.items()}
        return replace(super().at_basis(), raster=Raster(self.raster.grid, bands))
