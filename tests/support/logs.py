"""A small simulated harvest, and the files that harvesters' software would make of it."""

import struct
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj

BAVARIA, IOWA, PAMPAS = (11.7, 48.4), (-93.3, 41.6), (-62.1, -33.4)
FOOT, INCH, POUND, MILE = 0.3048, 0.0254, 0.45359237, 1.609344
POUNDS_PER_ACRE = 0.00112085  # in t/ha


def harvest(place=BAVARIA, *, mean=7.0, passes=4, length=30):
    """Passes to and fro at one point a second, in metric units and at wet yield."""
    random, count = np.random.default_rng(1), passes * length
    lane = np.arange(count) // length
    distance = random.uniform(1.2, 2.0, count).round(3)
    north = np.cumsum(np.where(lane % 2, -distance, distance))
    # Askew, so that swapped coordinates mirror the track.
    east, bearing = 9.0 * lane, np.radians(20)
    x = east * np.cos(bearing) + north * np.sin(bearing)
    y = north * np.cos(bearing) - east * np.sin(bearing)
    lon, lat = pyproj.Proj(proj="aeqd", lon_0=place[0], lat_0=place[1])(x, y, inverse=True)
    wet = (mean * random.uniform(0.7, 1.3, count)).round(3)
    return pd.DataFrame(
        {
            "lon": lon.round(8),
            "lat": lat.round(8),
            "time": pd.Timestamp("2023-07-25 13:00") + pd.to_timedelta(np.arange(count), "s"),
            "wet": wet,
            "moisture": random.uniform(12, 19, count).round(1),
            "swath": 9.0,
            "distance": distance,
            "speed": 3.6 * distance,
            "heading": np.where(lane % 2, 200.0, 20.0),
            "flow": wet * 9.0 * distance / 10,  # kg/s
        }
    )


def dried(truth, basis, *, only_shrinks=False):
    moisture = truth.moisture.clip(lower=basis) if only_shrinks else truth.moisture
    return truth.wet * (100 - moisture) / (100 - basis)


def plain(truth):
    names = {"wet": "wet_yield_t_ha", "swath": "swath_m", "distance": "distance_m"}
    return truth.drop(columns=["flow", "speed"]).rename(columns=names).assign(field="Mühle")


def advanced(truth):
    """Ag Leader's Advanced text, to be written without a header."""
    seconds = (truth.time - pd.Timestamp(0)).dt.total_seconds().astype(int)
    columns = [truth.lon, truth.lat, truth.flow / POUND, seconds, 1, truth.distance / INCH]
    columns += [truth.swath / INCH, truth.moisture, 33, 1, 976285, "F1:North", "L1:", "CORN", 7]
    return pd.DataFrame(dict(enumerate(columns)))


def table(truth, columns):
    return pd.DataFrame({"Longitude": truth.lon, "Latitude": truth.lat, **columns})


def layer(truth, columns):
    points = gpd.points_from_xy(truth.lon, truth.lat)
    return gpd.GeoDataFrame(columns, index=truth.index, geometry=points, crs=4326)


def save(path, frame, **options):
    if isinstance(frame, gpd.GeoDataFrame):
        (frame.to_parquet if path.suffix == ".parquet" else frame.to_file)(path, **options)
    else:
        (frame.to_excel if path.suffix == ".xlsx" else frame.to_csv)(path, index=False, **options)
    return path


def task_set(folder: Path, truth, logged, device='<DET A="DET1" C="1" E="0"/>'):
    """ISOXML with one time log. `logged` lists (DDI, element, values), written on change."""
    folder.mkdir(parents=True)
    (folder / "TASKDATA.XML").write_text(
        '<ISO11783_TaskData VersionMajor="4"><CTR A="CTR1" B="Huber"/><CTP A="CTP1" B="Weizen"/>'
        '<PFD A="PFD1" C="Am Bach" G="CTP1"/>'
        f'<DVC A="DVC1" B="Lexion">{device}</DVC>'
        '<TSK A="TSK1" C="CTR1" E="PFD1"><TLG A="TLG00001"/></TSK></ISO11783_TaskData>'
    )
    entries = "".join(f'<DLV A="{ddi:04X}" B="" C="{element}"/>' for ddi, element, _ in logged)
    (folder / "TLG00001.xml").write_text(f'<TIM A="" D="4"><PTN A="" B="" D=""/>{entries}</TIM>')
    values = np.column_stack([np.broadcast_to(column, len(truth)) for *_, column in logged]).round()
    records = []
    for row, point in enumerate(truth.itertuples()):
        since = point.time - pd.Timestamp("1980-01-01")
        changed = np.flatnonzero(values[row] != values[row - 1]) if row else range(len(logged))
        place = round(point.lat * 1e7), round(point.lon * 1e7)
        records += [
            struct.pack("<IHiiBB", since.seconds * 1000, since.days, *place, 1, len(changed)),
            *(struct.pack("<Bi", index, int(values[row, index])) for index in changed),
        ]
    (folder / "TLG00001.bin").write_bytes(b"".join(records))
    return folder / "TASKDATA.XML"
