"""From a text log to a cleaned GeoPackage, beside pyprecag's `clean_trim_points`.

The log is ten copies of the real agleader-text-raw-corn (368,690 points), laid side by side and one
after another in time, as one field with plain column names. Both sides read that file, project it,
clean it with their defaults (pyprecag within a plain rectangle) and write the kept points. YieldSAT
does so in two tools, `import_harvest` and `clean_harvest`, with a GeoParquet file between them.
pyprecag also writes a CSV file, which it cannot be told to leave out. Times leave out imports, and
ours follow a warm-up on a small file, as in a warm worker; the best of three counts. Growth and
peak memory are those of a hundred copies.

pyprecag is installed once under .dev, and runs in QGIS's Python for the sake of GDAL's bindings.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.csv
import shapely

import yieldsat
from yieldsat.core.gis.crs import LON_LAT, transformer
from yieldsat.core.harvest.columns import epoch_seconds
from yieldsat.core.harvest.point_table import PointTable
from yieldsat.core.harvest.points import read_points

from . import harness
from .harness import DATA, ROOT, Figure

RAW_CORN = DATA / "harvest" / "agleader-text-raw-corn" / "sample2.txt"
PEER = ROOT / ".dev" / "pyprecag"
# pyprecag 0.4.3 puts text in columns of numbers, which pandas 3 refuses.
PEER_NEEDS = "pandas<3 geopandas fiona rasterio scipy matplotlib chardet future six unidecode"
TARGETS = {"paper": 10, "expert": 5}


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yieldsat.import_harvest(input=RAW_CORN, output=folder / "field.parquet")
        field = read_points(folder / "field.parquet")
        small, large, largest = (_log(field, copies, folder) for copies in (1, 10, 100))
        peer = _pyprecag(large)
        yield Figure("pyprecag, 370,000 points", peer, "s")
        for rules, target in TARGETS.items():
            ours, _ = _in_fresh_process(rules, small, large, repeats=3)
            yield Figure(f"{rules}, 370,000 points", ours, "s")
            yield Figure(f"{rules} against pyprecag", peer / ours, at_least=target)
            if rules == "expert":
                longer, peak = _in_fresh_process(rules, small, largest, repeats=1)
                yield Figure("expert, time for ten times the points", longer / ours, at_most=12)
                yield Figure("expert, memory at 3.7 million points", peak, "GB", at_most=3)


def _log(field: gpd.GeoDataFrame, copies: int, folder: Path) -> Path:
    """Write so many copies of the field as a text log, with a boundary beside it."""
    copy = np.arange(copies)[:, None]
    offsets = 650 * (copy % 10) + 450j * (copy // 10)
    position = (PointTable.from_layer(field).position + offsets).ravel()
    lon, lat = transformer(field.crs.srs, LON_LAT).transform(position.real, position.imag)
    ticks = np.tile(np.diff(epoch_seconds(field), prepend=0).clip(0, 600), copies).astype(int)
    columns = {
        "Wet yield (t/ha)": field["wet_yield"].round(3),
        "Moisture (%)": field["moisture"],
        "Swath (m)": field["swath"].round(3),
        "Distance (m)": field["distance"].round(3),
        "Header status": field["header_on"].astype(int),
    }
    table = {
        "Longitude": lon.round(8),
        "Latitude": lat.round(8),
        "Time": np.datetime64("2021-09-01", "s") + ticks.cumsum(),
    } | {name: np.tile(values, copies) for name, values in columns.items()}
    path = folder / f"copies_{copies}.csv"
    pyarrow.csv.write_csv(pa.table(table), path)
    box = shapely.box(
        position.real.min(), position.imag.min(), position.real.max(), position.imag.max()
    )
    gpd.GeoSeries([box], crs=field.crs).to_file(path.with_suffix(".gpkg"))
    return path


def _pyprecag(log: Path) -> float:
    python = shutil.which("qgis-python")
    if not (PEER / "pyprecag").exists():
        ask = [python, "-c", "import platform; print(platform.python_version())"]
        version = subprocess.check_output(ask, text=True).strip()
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
        pip += [f"--target={PEER}", f"--python-version={version}"]
        subprocess.run([*pip, *PEER_NEEDS.split()], check=True)
        subprocess.run([*pip, "--no-deps", "pyprecag==0.4.3"], check=True)
    script = Path(__file__).with_name("pyprecag_clean.py")
    files = log, log.with_suffix(".gpkg"), log.with_name("pyprecag.gpkg")
    printed = subprocess.check_output([python, "-W", "ignore", script, PEER, *files], text=True)
    return float(printed.split()[-1])


def _in_fresh_process(rules: str, warm_up: Path, log: Path, repeats: int) -> tuple[float, float]:
    command = sys.executable, "-m", __spec__.name, rules, warm_up, log, repeats
    printed, peak = harness.with_peak_memory(*command)
    return float(printed.split()[-1]), peak


def _clean(rules: str, log: Path) -> None:
    points, cleaned = log.with_suffix(".parquet"), log.with_name("cleaned.gpkg")
    yieldsat.import_harvest(input=log, crop="corn", output=points)
    yieldsat.clean_harvest(input=points, rules=rules, output=cleaned)


if __name__ == "__main__":
    rules, warm_up, log, repeats = sys.argv[1:]
    _clean(rules, Path(warm_up))
    print(harness.seconds(lambda: _clean(rules, Path(log)), int(repeats)))
