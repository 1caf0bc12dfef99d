"""Daily weather, shared by a region's fields apart from local showers."""

from datetime import date, timedelta
from functools import lru_cache

import numpy as np
import pandas as pd

from .random_streams import drift
from .scenario import Region, SeasonPlan

GRAIN_FILL_DAYS = 60
WET_DAYS = 0.4


def weather(plan: SeasonPlan) -> pd.DataFrame:
    return _local(plan, plan.seeding, plan.last_observed).round(2)


def late_drought(plan: SeasonPlan) -> float:
    """How hot and dry grain fill was, roughly in standard deviations."""
    days = _local(plan, plan.harvest - timedelta(GRAIN_FILL_DAYS), plan.harvest - timedelta(1))
    usual_rain = plan.field.region.climate.rain / 365
    heat = days["anomaly"].mean() / 1.3
    dryness = -np.log(days["precipitation"].mean() / usual_rain + 0.05) / 0.5
    return float(np.clip((heat + dryness) / 1.7, -2.5, 2.5))


def _local(plan: SeasonPlan, start: date, end: date) -> pd.DataFrame:
    years = [_year(plan.field.region, year) for year in range(start.year, end.year + 1)]
    days = pd.concat(years).loc[pd.Timestamp(start) : pd.Timestamp(end)]
    showers = np.exp(0.2 * plan.stream.normal("showers"))
    return days.assign(precipitation=days["precipitation"] * showers)


@lru_cache(maxsize=256)
def _year(region: Region, year: int) -> pd.DataFrame:
    climate, random = region.climate, region.stream.generator(year, "weather")
    dates = pd.date_range(date(year, 1, 1), date(year, 12, 31))
    summer = np.sign(climate.lat) * np.cos(2 * np.pi * (np.arange(len(dates)) - 200) / 365)
    dry_spell = drift(len(dates), 90, random)
    anomaly = 1.2 * dry_spell + 2.2 * drift(len(dates), 5, random)
    wet = random.random(len(dates)) < WET_DAYS
    rain = wet * random.exponential(climate.rain / 365 / WET_DAYS, len(dates))
    mean = climate.temperature + climate.swing * summer + anomaly
    half_range = 4.5 + 1.2 * summer - 1.5 * wet
    columns = {
        "temp_mean": mean,
        "temp_max": mean + half_range,
        "temp_min": mean - half_range,
        "precipitation": rain * np.exp(-0.35 * dry_spell),
        "anomaly": anomaly,
    }
    return pd.DataFrame(columns, dates)
