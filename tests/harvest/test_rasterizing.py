import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from support.combine import CORNER, CRS, harvest, local, patchy, placed, together

import yieldsat.harvest
from yieldsat.core.common.grid import Grid
from yieldsat.core.gis.crs import LON_LAT
from yieldsat.core.gis.rasters import Raster, read_raster, write_raster
from yieldsat.core.harvest.footprints import Footprints


def dry(**field):
    log = harvest(turns=False, **field)
    return log.assign(dry_yield=log["wet_yield"])


@pytest.fixture
def rasterize(saved, tmp_path):
    def run(points, **parameters):
        yieldsat.rasterize_yield(input=saved(points), output=tmp_path / "map.tif", **parameters)
        return read_raster(tmp_path / "map.tif")

    return run


def test_the_point_mean_has_mean_count_and_std(rasterize):
    log = placed(dry()[:4].assign(dry_yield=[4, 8, 5, 99]), np.array([1, 9, 25, 2]) + 5j)
    raster = rasterize(log.assign(reason=[None, None, None, "speed"]), method="points")
    assert raster.grid == Grid(CRS, CORNER.real, CORNER.imag + 10, 3, 1)
    expected = {"mean": [6, np.nan, 5], "count": [2, np.nan, 1], "std": [2, np.nan, 0]}
    for name, values in expected.items():
        np.testing.assert_array_equal(raster.bands[name][0], values)


def test_footprints_fill_the_pixels_that_a_wide_header_leaves_without_a_point(rasterize):
    log = dry(lanes=np.arange(15) + 0.05, swath=12, noise=0)
    by_points, by_area = rasterize(log, method="points"), rasterize(log)
    assert np.isnan(by_points.first).mean() > 0.1
    assert by_area.grid.shape == (18, 30)
    centres = (by_area.grid.x + 1j * by_area.grid.y[:, None] - CORNER).ravel()
    assert np.sqrt(np.mean((by_area.first.ravel() - patchy(centres)) ** 2)) < 0.25


def test_without_a_swath_pixels_are_point_means(rasterize):
    assert rasterize(dry(lanes=range(3)).assign(swath=np.nan)).tags["method"] == "points"


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    centre=st.complex_numbers(max_magnitude=10),
    degrees=st.integers(0, 359),
    length=st.floats(0.1, 8),
    swath=st.floats(1, 18),
)
def test_a_footprints_grain_is_shared_exactly_among_its_pixels(centre, degrees, length, swath):
    direction = np.exp(1j * np.radians(degrees))
    along, across = direction * length / 2, direction * 0.5j * swath
    grid = Grid(CRS, -30, 30, 6, 6)
    footprint = Footprints(
        *(np.array([value]) for value in (centre, along, across, length * swath))
    )
    _, area, grain, _ = footprint.sums(grid, np.array([7.0]))
    corners = centre + np.array([along + across, along - across, -along - across, across - along])
    x, y = np.meshgrid(grid.x, grid.y)
    pixels, shape = (
        shapely.box(x - 5, y - 5, x + 5, y + 5),
        shapely.polygons(np.c_[corners.real, corners.imag]),
    )
    np.testing.assert_allclose(area, shapely.area(shapely.intersection(pixels, shape)), atol=1e-4)
    assert grain.sum() == pytest.approx(7 * length * swath, rel=1e-5)


@pytest.mark.parametrize("method", ["points", "footprints"])
def test_the_order_of_timed_rows_does_not_matter(method):
    log = dry()
    shuffled = log.sample(frac=1, random_state=0)
    first, second = (
        yieldsat.harvest.rasterize(points, method=method)["mean"] for points in (log, shuffled)
    )
    np.testing.assert_allclose(first, second, rtol=1e-6)


@pytest.mark.parametrize(
    ("lon", "lat", "zones"),
    [
        (-60.5, -33.2, [32720]),
        (-93.3, 41.5, [32615]),
        (12, 48, [32632, 32633]),
        (36.2, 0, [32637, 32737]),
        (180, -16.8, [32760, 32701]),
    ],
)
def test_pixels_are_those_of_sentinel_2_anywhere(rasterize, lon, lat, zones):
    log = dry(noise=0)
    centred = local(log) - (150 + 90j)
    there = gpd.points_from_xy(
        centred.real, centred.imag, crs=f"+proj=aeqd +lon_0={lon} +lat_0={lat}"
    )
    raster = rasterize(log.set_geometry(there.to_crs(LON_LAT), crs=LON_LAT))
    assert raster.grid.crs in [f"EPSG:{zone}" for zone in zones]
    assert (raster.grid.left % 10, raster.grid.top % 10, raster.grid.size) == (0, 0, 10)
    assert np.isfinite(raster.first).sum() == pytest.approx(30 * 18, rel=0.12)
    assert np.nanmean(raster.first) == pytest.approx(log["dry_yield"].mean(), rel=0.01)


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("stray", [60_000 + 60_000j, -500_000 - 5_300_000j])
def test_a_stray_or_stuck_receiver_does_not_stretch_the_map(stray, count):
    log = dry()
    lost = placed(log[:count], np.full(count, stray)).assign(time=pd.NaT)
    assert yieldsat.harvest.rasterize(together(log, lost))["mean"].shape == (18, 30)


@pytest.mark.parametrize("method", ["points", "footprints"])
@pytest.mark.parametrize(("crs", "size"), [(CRS, 20), ("EPSG:32633", 10), (LON_LAT, 0.0002)])
def test_a_given_grid_is_matched_exactly(rasterize, tmp_path, method, crs, size):
    log = dry(noise=0)
    grid = Grid.covering(log.to_crs(crs).total_bounds, crs, size).padded(3)
    write_raster(tmp_path / "grid.tif", Raster(grid, {"band": np.zeros(grid.shape)}))
    raster = rasterize(log, method=method, grid=tmp_path / "grid.tif")
    assert raster.grid == grid
    assert np.nanmean(raster.first) == pytest.approx(log["dry_yield"].mean(), rel=0.015)


def test_of_a_whole_scene_only_the_harvests_part_is_made(rasterize, tmp_path):
    transform = rasterio.Affine(10, 0, 450_005, 0, -10, 5_350_005)
    scene = {"width": 10_980, "height": 10_980, "count": 1, "crs": CRS, "transform": transform}
    rasterio.open(tmp_path / "scene.tif", "w", dtype="uint8", sparse_ok=True, **scene).close()
    raster = rasterize(dry(), grid=tmp_path / "scene.tif")
    grid = raster.grid
    assert np.isfinite(raster.first).sum() == 31 * 19
    assert (grid.left % 10, grid.top % 10) == (5, 5)
    assert grid.width * grid.height < 1000


def test_a_field_smaller_than_a_pixel_gets_one(rasterize):
    assert rasterize(dry(lanes=[0], length=8)).grid.shape == (1, 1)
