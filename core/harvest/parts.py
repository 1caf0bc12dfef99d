"""Splitting a layer into harvests, since no rule holds across fields, crops or years."""

from collections.abc import Iterator
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd

from ..common.crops import Crop, find_crop
from ..common.errors import InputError
from .cleaning.paper_rules import SEASON_GAP, is_mistimed
from .columns import seconds


@dataclass(frozen=True)
class Part:
    name: str  # empty where the layer is one harvest
    points: gpd.GeoDataFrame

    @property
    def crop(self) -> Crop:
        name = self.points["crop"].iloc[0]
        if pd.isna(name):
            raise InputError(self.about("The points name no crop. Set `crop`."))
        try:
            return find_crop(name)
        except InputError as error:
            raise InputError(f"{error} Set `crop`.") from None

    def about(self, text: str) -> str:
        return f"{self.name}: {text}" if self.name else text


def harvests(points: gpd.GeoDataFrame, crop: str | None = None) -> Iterator[Part]:
    """The layer's harvests. `crop` replaces the crop that its points name."""
    if crop:
        points = points.assign(crop=pd.Series(find_crop(crop).name, points.index, "string"))
    keys = pd.DataFrame(
        {"field": points["field"], "crop": points["crop"], "first": _seasons(points)}
    )
    keys = keys.loc[:, keys.nunique(dropna=False) > 1]
    if keys.columns.empty:
        yield Part("", points)
        return
    for key, rows in keys.groupby(list(keys), dropna=False):
        name = ", ".join(str(each).removesuffix(" 00:00:00") for each in key if pd.notna(each))
        yield Part(name or "Unnamed", points.loc[rows.index])


def joined(frames: list[gpd.GeoDataFrame]) -> gpd.GeoDataFrame:
    """The parts' points in the layer's order again."""
    return frames[0] if len(frames) == 1 else pd.concat(frames).sort_index()


def _seasons(points: gpd.GeoDataFrame) -> np.ndarray:
    """The first day of each point's harvest. Points without a true time join the middle one."""
    time = seconds(points)
    dated = np.isfinite(time) & ~is_mistimed(time)
    if not dated.any():
        return np.zeros(len(points))
    day = np.where(dated, time, np.quantile(time[dated], 0.5, method="lower")) // 86_400
    days = np.sort(pd.unique(day))
    firsts = days[np.diff(days, prepend=-np.inf) * 86_400 > SEASON_GAP]
    return firsts.astype(int).astype("datetime64[D]")[np.searchsorted(firsts, day, "right") - 1]
