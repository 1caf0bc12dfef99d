"""A simulated combine on a rectangular field whose true yield is known everywhere."""

from types import SimpleNamespace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import ndimage

from yieldsat.core.harvest.cleaning.rules import apply_rules
from yieldsat.core.harvest.cleaning.settings import CleaningSettings
from yieldsat.core.harvest.point_table import PointTable
from yieldsat.core.harvest.points import typed_table

CORNER = 500_000 + 5_300_000j  # the field's south-west corner, east + i north
CRS = "EPSG:32632"
START = pd.Timestamp("2021-07-20 10:00")


def uniform(place):
    return np.full(len(place), 8.0)


def patchy(place):
    """8 ± 1.2 t/ha in patches some 40 m across. `place` is in metres from the corner."""
    noise = ndimage.gaussian_filter(
        np.random.default_rng(7).normal(size=(128, 128)), 3, mode="wrap"
    )
    cells = [place.real / 5, place.imag / 5]
    return 8 + 1.2 * ndimage.map_coordinates(noise / noise.std(), cells, order=1, mode="grid-wrap")


def harvest(
    truth=patchy,
    *,
    lanes=range(30),
    length=300,
    swath=6.0,
    delay=0,
    noise=0.04,
    one_way=False,
    turns=True,
    machine="A",
    gain=1.0,
    start=START,
    seed=0,
):
    """A record a second, along east-west lanes. Without `turns`, raised rows are not exported.

    The extra columns `truth`, `lane` and `along` tell where each record was logged.
    """
    random, speed, path = np.random.default_rng(seed), 1.5, []
    along = np.arange(speed / 2, length, speed)
    for number, lane in enumerate(lanes):
        back = number % 2 and not one_way
        cut = (along[::-1] if back else along) + 1j * (lane + 0.5) * swath
        if path:
            end, outwards = path[-1]["place"].iloc[-1], 1 if back or one_way else -1
            share = np.linspace(0, 1, 200 if one_way else 24)[1:-1]
            turn = end + (cut[0] - end) * share + outwards * 15 * np.sin(np.pi * share)
            path.append(pd.DataFrame({"place": turn, "lane": -1, "truth": 0.0}))
        path.append(pd.DataFrame({"place": cut, "lane": lane, "truth": truth(cut)}))
    log = pd.concat(path, ignore_index=True)
    place = log["place"].to_numpy()
    sensed = log["truth"].shift(delay, fill_value=0) * gain * random.normal(1, noise, len(log))
    position = CORNER + place + random.normal(0, 0.1, (len(log), 2)) @ [1, 1j]
    columns = {
        "wet_yield": sensed,
        "moisture": np.full(len(log), 15.0),
        "time": pd.date_range(start, periods=len(log), freq="s"),
        "swath": np.full(len(log), swath),
        "distance": np.full(len(log), speed),
        "speed": np.full(len(log), 3.6 * speed),
        "header_on": log["lane"] >= 0,
        "machine": machine,
        "crop": "wheat",
    }
    points = PointTable(typed_table(columns, len(log)), position, CRS).to_layer()
    points = points.assign(truth=log["truth"], lane=log["lane"], along=place.real)
    return points if turns else points[points["header_on"]].reset_index(drop=True)


def together(*logs):
    return pd.concat(logs, ignore_index=True)


def cleaned(points, boundary=None, **settings):
    table, findings = apply_rules(
        PointTable.from_layer(points), CleaningSettings(**settings), boundary
    )
    layer, kept = table.to_layer(), table.is_kept
    counts = layer["reason"].value_counts().to_dict()
    return SimpleNamespace(
        points=layer, kept=layer[kept], removed=layer[~kept], findings=findings, counts=counts
    )


def reasons(points, boundary=None, **settings):
    return cleaned(points, boundary, **settings).points["reason"].fillna("kept").astype(object)


def local(points):
    """Each point's position in metres from the field's corner."""
    return PointTable.from_layer(points).position - CORNER


def placed(points, place):
    """The points at other such positions."""
    position = CORNER + place
    return points.set_geometry(gpd.points_from_xy(position.real, position.imag, crs=points.crs))


def box(west, south, east, north):
    x, y = CORNER.real, CORNER.imag
    return shapely.box(x + west, y + south, x + east, y + north)
