"""The Sentinel-2 bands that each kind of model reads."""

from collections.abc import Collection

from ..common.scenes import BANDS, FORECAST_BANDS
from .config import AUTO


def bands_read_by(models: Collection[str]) -> list[str]:
    """With those that any forecast needs. A network reads all."""
    if set(models) - {AUTO}:
        return list(BANDS)
    if not models:
        return list(FORECAST_BANDS)
    from .features.spectral import CHANNELS  # It loads torch.

    read = set(FORECAST_BANDS).union(*CHANNELS.values())
    return [band for band in BANDS if band in read]
