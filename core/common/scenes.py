"""A Sentinel-2 time series in memory, its clear pixels and its indices."""

from dataclasses import dataclass

import numpy as np

BANDS = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B11", "B12")
REFLECTANCE_SCALE = 10_000
SATURATED = 65_535  # marks a pixel without a measurement

# What a forecast needs without a model: true colour, NDVI, NDMI and the screen for shadows.
FORECAST_BANDS = ("B02", "B03", "B04", "B08", "B11")
TRUE_COLOUR = ("B04", "B03", "B02")
# One stretch for all dates, so that they can be compared.
BLACK, WHITE, GAMMA = 0.005, 0.28, 1.7

# Classes of the scene classification layer.
SCL_NODATA, SCL_VEGETATION, SCL_BARE, SCL_WATER, SCL_CLOUD = 0, 4, 5, 6, 9
# Forecasts, packs and the time series count a scene in which this share of a field is clear.
MIN_CLEAR_SHARE = 0.3

# Each index is (a - b) / (a + b).
INDICES = {
    "NDVI": ("B08", "B04"),
    "NDRE": ("B08", "B05"),
    "NDMI": ("B08", "B11"),
    "GNDVI": ("B08", "B03"),
}
# The variants that models read. The narrow near infrared has the 20 m pixels of B05 and B11.
NARROW_NIR_INDICES = {"NDRE_B8A": ("B8A", "B05"), "NDMI_B8A": ("B8A", "B11")}


def is_clear(scl: np.ndarray) -> np.ndarray:
    """The paper's rule: vegetation or bare ground."""
    return (scl == SCL_VEGETATION) | (scl == SCL_BARE)


@dataclass(frozen=True)
class Scenes:
    """Scenes on one grid, one per date, oldest first."""

    dates: np.ndarray  # datetime64[D], (time,)
    reflectance: np.ndarray  # uint16 × 10,000 with no offset, 0 = nodata, (time, band, y, x)
    scl: np.ndarray  # uint8, (time, y, x)

    @classmethod
    def blank(cls, dates: np.ndarray, shape: tuple[int, int]) -> "Scenes":
        reflectance = np.zeros((len(dates), len(BANDS), *shape), np.uint16)
        scl = np.zeros((len(dates), *shape), np.uint8)
        return cls(np.asarray(dates, "datetime64[D]"), reflectance, scl)

    @property
    def clear(self) -> np.ndarray:
        return is_clear(self.scl) & self.reflectance.any(axis=1)

    def select(self, keep: np.ndarray) -> "Scenes":
        return Scenes(self.dates[keep], self.reflectance[keep], self.scl[keep])

    def with_near_infrared(self) -> "Scenes":
        """With B8A standing in wherever B08 is absent, as it is in exports of the 20 m bands."""
        wide, narrow = (self.reflectance[:, BANDS.index(name)] for name in ("B08", "B8A"))
        if not (absent := (wide == 0) & (narrow > 0)).any():
            return self
        reflectance = self.reflectance.copy()
        np.copyto(reflectance[:, BANDS.index("B08")], narrow, where=absent)
        return Scenes(self.dates, reflectance, self.scl)

    def values(self, name: str) -> np.ndarray:
        """A band as reflectance, or an index, (time, y, x); NaN for nodata, clouds included."""
        if name in INDICES:
            first, second = map(self.values, INDICES[name])
            return (first - second) / (first + second)
        band = self.reflectance[:, BANDS.index(name)]
        return np.where(band > 0, band / np.float32(REFLECTANCE_SCALE), np.float32("nan"))
