"""Files laid out like the YieldSAT dataset's, built without any of the product's code.

Every value is a formula of its place, so that a test can tell where it ended up.
"""

import json
import uuid

import numpy as np
import pandas as pd
import rasterio
import xarray as xr

NAME = "Germany_DUP3_farm5_field263_rapeseed_2019"
SHAPE = (9, 12)
RAW_BANDS = ["B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B11", "B12"]
SOILS = ["cec", "cfvo", "clay", "nitrogen", "phh2o", "sand", "silt", "soc"]
DEPTHS = ["0-5", "5-15", "15-30", "30-60", "60-100", "100-200"]
TERRAIN = {"aspect": 120.0, "curvature": 0.5, "dem": 41.0, "slope": 2500.0, "twi": np.nan}
DAYS = ["20180915", "20190402", "20190605", "20190801"]
YIELD_FILE = "yield_masks/{}_scaled_yield_masked_regional_statistical_outlier.tif"


def yield_map(shape=SHAPE):
    rows, columns = np.indices(shape)
    values = (3 + rows / 10 + columns / 100).astype("float32")
    values[:2, :3] = values[4, 5] = np.nan
    return values


def reflectance(band, scene):
    return 500 + 100 * RAW_BANDS.index(band) + scene


def soil_value(name, depth):
    return 100 + 20 * SOILS.index(name) + DEPTHS.index(depth)


def write_tiff(path, values, nodata, corner=(361_500, 5_979_800), crs=32633, descriptions=None):
    values = values.reshape(-1, *values.shape[-2:])
    count, height, width = values.shape
    path.parent.mkdir(parents=True, exist_ok=True)
    transform = rasterio.Affine(10, 0, corner[0], 0, -10, corner[1])
    with rasterio.open(
        path, "w", "GTiff", width, height, count, f"EPSG:{crs}", transform, values.dtype, nodata
    ) as tiff:
        tiff.write(values)
        if descriptions:
            tiff.descriptions = descriptions


def field_folder(root, name=NAME, corner=(361_500, 5_979_800), shape=SHAPE, days=DAYS, **metadata):
    country, provider, farm, _, crop, year = name.split("_")
    folder = root / country / name

    def write(path, values, nodata=np.nan, shift=0.0, **more):
        write_tiff(folder / path, values, nodata, (corner[0] + shift, corner[1]), **more)

    for scene, day in enumerate(days):
        image = np.array([np.full(shape, reflectance(b, scene), "uint16") for b in RAW_BANDS])
        image[:, :2, :3] = 0
        labels = [f"{band} - a label" for band in RAW_BANDS]
        write(f"s2_images/S2_L2A_{day}.tif", image, 0, descriptions=labels)
        classes = np.full(shape, 4, "uint8")
        classes[-1] = 9 if scene == 1 else 5
        write(f"scl_masks/S2_L2A_SCL_{day}.tif", classes, None)
    mean = np.nan_to_num(yield_map(shape), nan=-1)
    write(YIELD_FILE.format("mean"), mean, -1, shift=0.3)
    for support, value in (("number", 6), ("std", 0.25)):
        write(YIELD_FILE.format(support), np.where(mean > 0, value, -1).astype("float32"), -1)
    for layer, value in TERRAIN.items():
        write(f"dem/{layer}-{name}.tif", np.full(shape, value, "float32"))
    for layer in SOILS:
        values = [value for depth in DEPTHS for value in (soil_value(layer, depth), 23)]
        stack = np.array([np.full(shape, value, "float32") for value in values])
        write(f"soil/{layer}_0_200cm-{name}.tif", stack)

    dates = pd.date_range(f"{int(year) - 1}-06-26", f"{year}-09-20")
    weather = {"Temp_mean": 283.15, "Temp_max": 288.65, "Temp_min": 270.15, "Total_prec": 0.0021}
    (folder / "weather").mkdir()
    table = pd.DataFrame({"Date": dates, "S_rad": 1.2e7, **weather})
    table.to_csv(folder / "weather" / f"{name}.csv", index=False)
    usual = {
        "field_shared_name": name,
        "crop": crop,
        "data_provider": provider,
        "farm_identifier": farm,
        "year": int(year),
        "seeding_date": f"25.08.{int(year) - 1}",
        "harvesting_date": f"12.07.{year}",
        "seeding_date_type": "provided_by_farmer",
        "adm_units": {"country": country, "adm_1": "Mecklenburg-Vorpommern", "adm_2": "Demmin"},
        "centroid_latitude_wgs84": 53.948,
        "centroid_longitude_wgs84": 12.890,
        "projected_crs_epsg": 32633,
        "area_calculated": 1.02,
        "area_ground_truth": 1.0,
        "yield_ground_truth": 3.6,
        "min_yield_per_hectare": 0,
        "max_yield_per_hectare": 10,
        "standard_moisture": 9,
        "yieldmap_quality": "Average",
        "quality_density": "good",
    }
    (folder / f"metadata-{name}.json").write_text(json.dumps(usual | metadata))
    return folder


# Step: its date. The last lies after the harvest.
STEP_DATES = {8: "2018-09-08", 15: "2019-04-02", 17: "2019-06-05", 19: "2019-08-01"}


def step_bands():
    def block(name):
        return [f"{name}_{d}{end}" for d in sorted(DEPTHS) for end in ("", "_uncertainty")]

    optical = [band for band in RAW_BANDS if band != "B8A"]
    first = [band for name in ("cec", "cfvo", "clay") for band in block(name)]
    second = [band for name in ("nitrogen", "phh2o", "sand", "silt") for band in block(name)]
    return [
        *(*optical, "B8A", "aspect", *first, "curvature", "dem", *second, "slope"),
        *(*block("soc"), "twi", "temp_mean", "temp_max", "temp_min", "total_prec"),
        *("coord_x", "coord_y", "coord_z"),
    ]


def _step_rows(lon, shape, unknown_first_weather):
    rows, columns = np.nonzero(np.isfinite(yield_map(shape)))
    values = {name: np.full((len(rows), 24), np.nan, "float32") for name in step_bands()}
    times = np.full((len(rows), 24), np.datetime64("NaT"), "datetime64[ns]")
    previous = pd.Timestamp("2018-08-25")
    for scene, (step, day) in enumerate(STEP_DATES.items()):
        times[:, step] = np.datetime64(day)
        for band in RAW_BANDS:
            cloudy = (rows == shape[0] - 1) & (scene == 1)
            values[band][:, step] = np.where(cloudy, np.nan, reflectance(band, scene))
        days = (pd.Timestamp(day) - previous).days + 1
        days *= not (unknown_first_weather and scene == 0)
        daily = {"temp_mean": 283.15, "temp_max": 288.15, "temp_min": 278.15}
        for name, kelvin in daily.items():
            values[name][:, step] = days * (kelvin + scene)
        values["total_prec"][:, step] = days * 0.002
        previous = pd.Timestamp(day)
    for name in SOILS:
        for depth in DEPTHS:
            values[f"{name}_{depth}"][:] = soil_value(name, depth)
            values[f"{name}_{depth}_uncertainty"][:] = 23
    for name, value in TERRAIN.items():
        values[name][:] = value
    lat, lon = 53.948 - 9e-5 * rows[:, None], lon + 1.5e-4 * columns[:, None]
    values["coord_x"][:] = np.cos(lat) * np.cos(lon)
    values["coord_y"][:] = np.cos(lat) * np.sin(lon)
    values["coord_z"][:] = np.sin(lat)
    return values, times, rows, columns


def steps_file(path, seasons=None, shape=SHAPE, bands=None, unknown_first_weather=False, gain=0):
    """`seasons` maps each name to its longitude; each yields `gain` more than the one before.

    The codes of the rows are not the rows themselves, as in Brazil.
    """
    seasons, bands = seasons or {NAME: 12.89}, bands or step_bands()
    parts = [_step_rows(lon, shape, unknown_first_weather) for lon in seasons.values()]
    count = len(parts[0][2])

    def coded(values, reverse=False):
        table, codes = np.unique(values, return_inverse=True)
        if reverse:
            table, codes = table[::-1], len(table) - 1 - codes
        return "index", codes.astype("uint16"), {str(i): v for i, v in enumerate(table.tolist())}

    def per_season(values):
        return coded(np.repeat(np.broadcast_to(values, len(seasons)), count))

    country, _, farm, _, crop, year = zip(*(name.split("_") for name in seasons), strict=True)
    sample = np.concatenate([np.stack([part[0][band] for band in bands], -1) for part in parts])
    yields = yield_map(shape)[parts[0][2:]]
    dataset = xr.Dataset(
        {
            "sample": (("index", "time_step", "band"), sample),
            "target": ("index", np.concatenate([yields + gain * n for n in range(len(seasons))])),
            "times": (("index", "time_step"), np.concatenate([part[1] for part in parts])),
            "field_shared_name": per_season(list(seasons)),
            "farm_identifier": per_season(farm),
            "country": per_season(country),
            "crop": per_season(crop),
            "year": per_season([int(value) for value in year]),
            "seeding_date": per_season("2018-08-25"),
            "harvesting_date": per_season("2019-07-12"),
            "seeding_date_type": per_season("provided_by_farmer"),
            "row": coded(np.concatenate([part[2] for part in parts]), reverse=True),
            "col": coded(np.concatenate([part[3] for part in parts])),
        },
        {
            "index": [str(uuid.UUID(int=number)) for number in range(len(sample))],
            "time_step": np.arange(24),
            "band": bands,
        },
        {f"{name}_<>_yield_ground_truth": "UNKNOWN" for name in seasons},
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    times = {"units": "days since 2019-09-22", "dtype": "float64"}
    dataset.to_netcdf(path, engine="h5netcdf", encoding={"times": times})
    return path
