"""Visits and forecasts on real scenes, as they are and with planted damage.

The scenes are of Freising's 31 fields in 2018 and of two Swiss wheat fields in 2022. No damage is
on record there, so every listing counts as a false alarm. The rival lists a field once 0.1 ha of
its unmasked pixels have lost as much NDVI since the scene before.

Damage is planted by mixing other fields' real pixels into clear scenes of a closed canopy: in the
newest scene, or in the last two. It is a disc of 0.37 or 1.1 ha with a soft rim, or the whole
field. The rule for wet ground was developed on every second Freising field, from which `auto` also
learns. So damage is planted in the others.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import pairwise, product
from pathlib import Path
from unittest.mock import patch

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from numpy.typing import ArrayLike
from scipy import ndimage
from support.canopy import SPECTRA, disc
from support.freising import freising_farm
from support.imagery import SHADE

import yieldsat
from yieldsat.core.common.scenes import Scenes
from yieldsat.core.common.screening import screened_clear
from yieldsat.core.farm.cube import growing_scenes, write_scenes
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.season import Season
from yieldsat.core.farm.store import Farm
from yieldsat.core.farm.visits import Scouting
from yieldsat.core.learning.forecast.past import Past
from yieldsat.core.learning.model_file import load_model
from yieldsat.core.learning.prediction import past_of, predict_season
from yieldsat.core.learning.scouting import visits

from .harness import DATA, Figure

SHARES, RADII, RIM_PIXELS = (0.3, 0.6, 1.0), (3.5, 6, np.inf), 0.7
SKIES = {"shadow": 1 - SHADE, "haze": 0.1}
CLOSED_NDVI, LAST_GREEN_DAY = 0.6, (6, 10)


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        freising, swiss = freising_farm(DATA, root / "freising").seasons(), _swiss(root)
        past = past_of(freising + swiss, None)
        past.read_ahead([*past.seasons.values()])
        yield from false_alarms("Freising", freising, past)
        yield from false_alarms("Switzerland", swiss, past)
        yield from planted_visits(freising[1::2] + swiss, past)
        model, learnt = root / "model.safetensors", [season.field for season in freising[::2]]
        yieldsat.train(root / "freising", fields=learnt, output=model, device="cpu")
        yield from planted_forecasts(freising[1::2], model)


def false_alarms(place: str, seasons: list[Season], past: Past) -> Iterator[Figure]:
    counts = Counter[str]()
    for season in seasons:
        scenes = growing_scenes(season)
        ndvi = _ndvi(scenes, scenes.clear & field_mask(season))
        for row, day in enumerate(scenes.dates.tolist()[1:], 1):
            look = visits.scout(season, past, day)
            areas, _ = ndimage.label(ndvi[row - 1] - ndvi[row] >= visits.LEAST_FALL)
            counts["fields × scenes"] += 1
            counts["alarms"] += bool(look.visits)
            counts["said to be partly hidden"] += bool(look.seen and look.hidden_ha)
            counts["alarms of a plain fall"] += bool((np.bincount(areas.ravel())[1:] >= 10).any())
    for name, count in counts.items():
        most = 0.02 * counts["fields × scenes"] if name == "alarms" else np.inf
        yield Figure(f"{place}, {name}", count, "", at_most=most)


def planted_visits(seasons: list[Season], past: Past) -> Iterator[Figure]:
    grounds, cases, skies = _grounds(), [], []
    for season in seasons:
        scenes, inside = growing_scenes(season), field_mask(season)
        for pair, radius in product(_green_pairs(scenes, inside), RADII):
            shape = disc(season, radius)
            for what, share, count in product(grounds, SHARES, (1, 2)):
                planted = _plant(scenes, pair[-count:], grounds[what], share, shape)
                look = _look(season, past, planted)
                case = {
                    "screened": 1 - screened_clear(planted)[-1, shape & inside].mean(),
                    "listed": bool(look.visits),
                    "said to be hidden": not look.visits and bool(look.hidden_ha or not look.seen),
                }
                cases.append({"case": f"{what}, {share:.0%}, {count} scenes"} | case)
            if not _look(season, past, scenes.select(np.arange(pair[-1] + 1))).visits:
                for (sky, share), count in product(SKIES.items(), (1, 2)):
                    planted = _plant(scenes, pair[-count:], _spectrum(sky), share, shape)
                    skies.append(bool(_look(season, past, planted).visits))
    for label, rows in pd.DataFrame(cases).groupby("case", sort=False):
        for name, mean in rows.drop(columns="case").mean().items():
            yield Figure(f"{label}: {name}, of {len(rows)}", 100 * mean, "%")
    yield Figure(f"planted shadow or haze: listed, of {len(skies)}", sum(skies), "")


def planted_forecasts(seasons: list[Season], model_file: Path) -> Iterator[Figure]:
    """The change within the smaller disc, all of it lost, as of each field's last green scene."""
    grounds, model, changes = _grounds(), load_model(model_file), []
    for season in (season for season in seasons if season.area_ha > 2):
        scenes, where = growing_scenes(season), disc(season)
        for pair in _green_pairs(scenes, field_mask(season))[-1:]:
            day = scenes.dates[pair[-1]].item()
            for name, used, typical in (("auto", model, None), ("no model", None, 7)):
                means = {}
                for what, count in (("wet soil", 0), *product(grounds, (1, 2))):
                    rows = pair[-max(count, 1) :]
                    planted = _plant(scenes, rows, grounds[what], bool(count), where)
                    write_scenes(season.path("sentinel2"), planted, season.grid)
                    forecast = predict_season(used, season, day, typical_yield=typical)
                    means[what, count] = np.nanmean(forecast.raster.bands["yield"][where])
                sound = means.pop(("wet soil", 0))
                changes += [
                    {"case": f"{name}, {what}, {count} scenes", "change": mean / sound - 1}
                    for (what, count), mean in means.items()
                ]
    for label, rows in pd.DataFrame(changes).groupby("case", sort=False)["change"]:
        yield Figure(f"{label}: forecast in the patch, of {len(rows)}", 100 * rows.mean(), "%")


def _swiss(root: Path) -> list[Season]:
    source, farm = DATA / "eo" / "s2" / "swiss-wheat-2022", root / "swiss"
    facts = {"crop": "wheat", "seeding_date": date(2021, 10, 20), "harvest_date": date(2022, 7, 25)}
    for path in sorted(source.glob("fields/*.shp")):
        name, layer = path.stem.split("_")[0], root / f"{path.stem}.gpkg"
        gpd.read_file(path)[["geometry"]].assign(field=name, **facts).to_file(layer)
        yieldsat.add_fields(layer, farm=farm)
        yieldsat.import_scenes(source / name, farm=farm, offset=1000)
    return Farm.open(farm).seasons()


def _grounds() -> dict[str, np.ndarray]:
    """(band, pixel). The data hold no wet soil and no water, so those two are made up."""

    def pixels(field: str, day: str) -> np.ndarray:
        with rasterio.open(DATA / "freising" / "scenes" / field / f"S2_L2A_2018{day}.tif") as scene:
            values = scene.read()
        return values[:, values.all(axis=0)]

    return {
        "ripe crop": pixels("Itzling5", "0713"),
        "stubble": pixels("Thalhausen138", "0731"),
        "dry soil": pixels("Muehlacker", "0820"),
        "dark dead crop": pixels("D4", "0726"),
        "wet soil": pixels("Muehlacker", "0820") / 2,
        "water": _spectrum("water"),
    }


def _spectrum(name: str) -> np.ndarray:
    return 100 * np.array(SPECTRA[name])[:, None]


def _green_pairs(scenes: Scenes, inside: np.ndarray) -> list[list[int]]:
    """Successive clear scenes, of which the second shows a closed canopy."""
    clear = screened_clear(scenes) & inside
    ndvi, days = _ndvi(scenes, clear), scenes.dates.tolist()
    return [
        [first, second]
        for first, second in pairwise(np.flatnonzero(clear[:, inside].mean(axis=1) > 0.95))
        if (days[second].month, days[second].day) <= LAST_GREEN_DAY
        and np.nanmedian(ndvi[second]) >= CLOSED_NDVI
    ]


def _plant(
    scenes: Scenes, rows: list[int], ground: np.ndarray, share: ArrayLike, where: np.ndarray
) -> Scenes:
    """The scenes up to the last of these `rows`."""
    scenes = scenes.select(np.arange(rows[-1] + 1))
    shares = share * ndimage.gaussian_filter(where.astype(float), RIM_PIXELS)
    other = np.stack([np.resize(band, where.shape) for band in ground])
    values = scenes.reflectance[rows].astype(float)
    scenes.reflectance[rows] = np.where(values > 0, values + shares * (other - values), 0)
    return scenes


def _look(season: Season, past: Past, scenes: Scenes) -> Scouting:
    with patch.object(visits, "growing_scenes", lambda *_: scenes):
        return visits.scout(season, past, scenes.dates[-1].item())


def _ndvi(scenes: Scenes, seen: np.ndarray) -> np.ndarray:
    return np.where(seen, scenes.with_near_infrared().values("NDVI"), np.nan)
