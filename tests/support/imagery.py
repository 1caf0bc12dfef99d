"""Disturbing a season's scenes, and the real seeding dates of Bihar."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from yieldsat.core.common.development import GreenCurve, observed_seeding
from yieldsat.core.common.scenes import BANDS, REFLECTANCE_SCALE, SCL_VEGETATION, Scenes

from .learning import change_scenes, reviewed

# Skylight is blue, so a shadow leaves more of the short wavelengths.
SHADE = np.linspace(0.7, 0.35, len(BANDS))[:, None, None]
ASSUMED_IN_BIHAR = date(2022, 10, 15)


def replay(season, days):
    """The season with its scenes and harvest so many days later, and its seeding as it was."""
    change_scenes(season, lambda scenes: replace(scenes, dates=scenes.dates + days))
    harvest = season.harvest_date + timedelta(days)
    return reviewed(season, corrections={"harvest_date": str(harvest)})


def shade(season, day):
    """Lay a shadow that the mask misses over the whole field."""

    def darken(scenes):
        that_day = scenes.dates == np.datetime64(day)
        scenes.reflectance[that_day] = scenes.reflectance[that_day] * SHADE

    change_scenes(season, darken)


def bihar_misses(shared_data):
    """Days between surveyed and observed seeding. Where none is observed, the assumed counts."""
    folder = shared_data / "years" / "bihar-sowing"
    series = pd.read_parquet(folder / "series.parquet").dropna(subset=BANDS)
    series = series[pd.to_datetime(series["date"]) >= str(ASSUMED_IN_BIHAR)]
    misses = []
    for season in pd.read_parquet(folder / "seasons.parquet").itertuples():
        rows = series[series["season"] == season.season]
        scenes = Scenes.blank(rows["date"].to_numpy(), (1, 1))
        scenes.reflectance[..., 0, 0] = rows[list(BANDS)].to_numpy() * REFLECTANCE_SCALE
        scenes.scl[:] = SCL_VEGETATION
        seeding = observed_seeding(GreenCurve.of(scenes), ASSUMED_IN_BIHAR) or ASSUMED_IN_BIHAR
        misses.append(abs(seeding - pd.Timestamp(season.sowing_date).date()).days)
    return misses
