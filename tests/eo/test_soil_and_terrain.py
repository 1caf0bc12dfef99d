import time

import numpy as np
import pytest
import rasterio
import shapely
from aiohttp import web as server
from rasterio.transform import Affine
from scipy import ndimage
from support.services_farm import add_seasons, download, plot
from support.services_ground import HOMOLOSINE, height_at

from yieldsat.core.common.covariates import SOIL, SOIL_UNCERTAINTY, TERRAIN
from yieldsat.core.common.grid import Grid
from yieldsat.core.eo import terrain_derivatives, web
from yieldsat.core.eo.interpolation import CoarseRaster, SplineInterpolator
from yieldsat.core.eo.soil import parse_coverage
from yieldsat.core.eo.web import ServiceError
from yieldsat.core.gis.crs import LON_LAT, transformer
from yieldsat.core.gis.rasters import read_raster

GRID = Grid("EPSG:32632", 1000, 2000, 40, 30)
COARSE = Affine(100, 0, 0, 0, -100, 3000)


def test_soil_is_in_conventional_units_and_masked_land_does_not_bleed(services, farm):
    near, far = add_seasons(farm, plot(), plot(9000))
    edge = shapely.geometry.shape(near.boundary).centroid.x
    services.masked_soil = lambda lon, lat: lon > edge
    download(near, "soil")
    assert services.counted() == {"soil": 96}
    soil = read_raster(near.path("soil"))
    assert soil.grid == near.grid
    assert soil.units == SOIL | SOIL_UNCERTAINTY
    for name, value in {
        "soc_0-5": 25,
        "nitrogen_0-5": 1.8,
        "nitrogen_0-5_uncertainty": 2.3,
        "cec_5-15": 22,
        "clay_100-200": 31,
        "phh2o_0-5": 6.4,
        "cfvo_0-5": 0,
        "cfvo_5-15": 1,
    }.items():
        np.testing.assert_allclose(soil.bands[name], value, atol=1e-5)
    assert np.isnan(list(read_raster(far.path("soil")).bands.values())).all()

    download(near, "soil")
    assert not services.counted()


def uneven(x, y):
    return (x // 250 * 37 + (y // 250) ** 2 * 11) % 61


@pytest.mark.parametrize("others", [[], [plot(7000, 4100)]], ids=["alone", "with a neighbour"])
def test_soil_is_a_spline_on_the_native_cells(services, farm, others):
    services.soil_pattern = uneven
    season = add_seasons(farm, plot(metres=600), *others)[0]
    download(season, "soil")
    centres = np.meshgrid(season.grid.x, season.grid.y)
    x, y = np.divide(transformer(season.grid.crs, HOMOLOSINE).transform(*centres), 250) - 0.5
    left, bottom = int(x.min()) - 30, int(y.min()) - 30
    rows, columns = np.indices((70, 70))
    cells = 26 + uneven((left + columns) * 250, (bottom + rows) * 250) / 10
    spline = ndimage.map_coordinates(cells, [y - bottom, x - left]).clip(26, 32)
    assert spline.std() > 1
    np.testing.assert_allclose(
        read_raster(season.path("soil")).bands["clay_0-5"], spline, atol=1e-3
    )


@pytest.mark.parametrize("layer", ["clay_5-15", "phh2o_0-5", "cfvo_0-5", "soc_0-5_uncertainty"])
def test_a_503_on_one_layer_keeps_the_rest(services, farm, layer):
    services.soil_pattern = uneven
    [whole], [season] = add_seasons(farm / "whole"), add_seasons(farm / "interrupted")
    download(whole, "soil")
    quantity, depth, statistic = f"{layer}_mean".split("_")[:3]
    busy = f"{quantity}_{depth}cm_{statistic}"
    services.fault = lambda request: 503 if request.query["COVERAGEID"] == busy else None
    [gap] = download(season, "soil")["missing"]
    assert f"lacks {layer}." in gap["reason"]
    bands = read_raster(season.path("soil")).bands
    assert [name for name in bands if np.isnan(bands[name]).any()] == [layer]

    services.fault = lambda request: None
    services.counted()
    assert download(season, "soil")["complete"]
    assert services.counted() == {"soil": 1 + layer.startswith("cfvo")}
    np.testing.assert_equal(*(read_raster(done.path("soil")).bands for done in (season, whole)))


def test_a_busy_soil_service_gets_long_pauses_and_is_then_left_alone(services, farm, monkeypatch):
    monkeypatch.setenv("YIELDSAT_ATTEMPTS", "2")
    monkeypatch.setattr(web, "FIRST_PAUSE", 0.1)
    times = []
    services.fault = lambda request: times.append(time.monotonic()) or 503
    with pytest.raises(ServiceError, match="503"):
        download(add_seasons(farm)[0], "soil")
    assert times[4] - times[0] > 0.39
    assert len(times) < 20


def test_soil_that_the_server_resampled_for_release_0_1_0_is_replaced(services, farm):
    [season] = add_seasons(farm)
    download(season, "soil")
    season.write_record("soil", {k: v for k, v in season.record("soil").items() if k != "missing"})
    services.soil_pattern = lambda x, y: 10
    download(season, "soil")
    np.testing.assert_allclose(read_raster(season.path("soil")).bands["clay_0-5"], 27)


def test_a_whole_district_gets_no_soil_and_holds_up_no_field(services, farm):
    field, district = add_seasons(farm, plot(), plot(2000, metres=15_000))
    [gap] = download(field, "soil")["missing"]
    assert (gap["season"], field.has("soil")) == (district.id, True)
    assert "20,000 ha" in gap["reason"]


def test_a_fault_that_soilgrids_reports_with_status_200_is_passed_on(services, farm):
    services.fault = lambda request: server.Response(text="<Exception>Disk is full</Exception>")
    with pytest.raises(ServiceError, match=r"SoilGrids .* Disk is full"):
        download(add_seasons(farm)[0], "soil")


def test_a_real_soil_layer_keeps_its_sea_as_nodata(shared_data):
    clay = parse_coverage((shared_data / "eo/soil/clay_0-5cm_mean.tif").read_bytes(), 10).values
    assert np.isnan(clay).any()
    assert (np.nanmin(clay), np.nanmax(clay)) == pytest.approx((28.3, 47.4))


def test_the_spline_follows_a_cubic_between_cell_centres():
    def cubic(x, y):
        return (x / 1000) ** 3 + (y / 1000) ** 2

    centres = np.arange(30) * 100 + 50.0
    surface = CoarseRaster(cubic(*np.meshgrid(centres, 3000 - centres)), COARSE, GRID.crs)
    np.testing.assert_allclose(
        SplineInterpolator(GRID)(surface), cubic(*np.meshgrid(GRID.x, GRID.y)), atol=1e-3
    )


def test_the_spline_does_not_overshoot_a_step():
    step = np.repeat([[0.0] * 12 + [50.0] * 18], 30, axis=0)
    values = SplineInterpolator(GRID)(CoarseRaster(step, COARSE, GRID.crs))
    assert (values.min(), values.max()) == (0, 50)


@pytest.mark.parametrize(
    ("lon", "lat", "source"),
    [(11.999, 48.999, "srtm"), (-60.5, -34.5, "srtm"), (24.5, 61.5, "copernicus-glo-30")],
    ids=["four tiles", "south-west", "beyond SRTM"],
)
def test_terrain_of_a_plane(services, farm, lon, lat, source):
    [season] = add_seasons(farm, shapely.box(lon, lat, lon + 0.002, lat + 0.002))
    download(season, "terrain")
    assert season.record("terrain")["source"] == source
    terrain = read_raster(season.path("terrain"), season.grid)
    assert terrain.units == TERRAIN
    centres = np.meshgrid(season.grid.x, season.grid.y)
    heights = height_at(*transformer(season.grid.crs, LON_LAT).transform(*centres))
    np.testing.assert_allclose(terrain.bands["dem"], heights, atol=0.05)
    np.testing.assert_allclose(terrain.bands["slope"], np.degrees(3000 / 111_200), atol=0.02)
    np.testing.assert_allclose(terrain.bands["aspect"], 180, atol=3)  # grid north is not true north
    np.testing.assert_allclose(terrain.bands["curvature"], 0, atol=1e-3)
    # Water arrives from the whole buffer, not just from the field.
    assert np.exp(terrain.bands["twi"]).min() * 3000 / 111_200 > 1000


def test_only_a_missing_tile_falls_back_to_the_other_source(services, farm):
    [season] = add_seasons(farm)
    services.fault = lambda request: 500 if request.service == "srtm" else None
    with pytest.raises(ServiceError, match="SRTM answered 500"):
        download(season, "terrain")
    services.fault = lambda request: 404 if request.service == "srtm" else None
    download(season, "terrain")
    assert season.record("terrain")["source"] == "copernicus-glo-30"


def test_a_tile_of_open_sea_may_answer_403(services, farm):
    services.absent_tiles = ["N48E012"]
    [season] = add_seasons(farm, shapely.box(11.99, 48.5, 11.992, 48.502))
    assert download(season, "terrain")["complete"]
    assert season.record("terrain")["source"] == "srtm"


def test_a_changed_boundary_makes_terrain_stale(services, farm):
    download(add_seasons(farm)[0], "terrain")
    [season] = add_seasons(farm, plot(metres=200))
    download(season, "terrain")
    assert read_raster(season.path("terrain")).grid == season.grid


@pytest.mark.parametrize(
    ("derive", "name"),
    [
        (terrain_derivatives.slope, "slope_Horn"),
        (terrain_derivatives.aspect, "aspect_Horn"),
        (terrain_derivatives.curvature, "curvature"),
    ],
)
def test_relief_equals_richdem(shared_data, derive, name):
    folder = shared_data / "eo/richdem"
    with rasterio.open(folder / "dem-reconstructed.tif") as dem:
        derived = derive(dem.read(1), dem.res[0])
    np.testing.assert_allclose(
        derived, read_raster(folder / f"expected/{name}.tif").first, atol=1e-4
    )


def test_sinks_fill_as_in_richdem(shared_data):
    raw, full = (
        np.loadtxt(shared_data / f"eo/richdem/depressions/testdem1.{suffix}", skiprows=6)
        for suffix in ("dem", "all.out")
    )
    np.testing.assert_array_equal(terrain_derivatives.fill_sinks(raw, 0.0), full)


def test_wetness_of_a_plane_grows_with_the_distance_from_its_top():
    rows = np.arange(40)[:, None] + np.zeros(201)
    index = terrain_derivatives.wetness_index(-0.05 * 30 * rows, 30)
    np.testing.assert_allclose(
        index[1:-1, 100], np.log((rows[1:-1, 100] + 1) * 30 / 0.05), atol=1e-6
    )


@pytest.mark.parametrize("degrees", [20, 45])
def test_wetness_of_an_oblique_plane_does_not_depend_on_its_direction(degrees):
    south, east = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    rows, columns = np.indices((60, 400)) * 30.0
    index = terrain_derivatives.wetness_index(-0.05 * (south * rows + east * columns), 30)
    length = (rows[20:-1, 300] + 30) / south
    np.testing.assert_allclose(index[20:-1, 300], np.log(length / 0.05), atol=0.1)


def test_wetness_of_a_cone_is_that_of_half_the_radius():
    radius = np.hypot(*np.meshgrid(*[np.arange(-60, 61) * 30.0] * 2))
    ring = (radius > 600) & (radius < 1700)
    error = terrain_derivatives.wetness_index(-0.1 * radius, 30)[ring] - np.log(
        radius[ring] / 2 / 0.1
    )
    assert abs(error).max() < 0.2


def test_wetness_is_finite_on_flats_and_in_sinks():
    heights = np.zeros((20, 20))
    heights[8:12, 8:12] = -3
    assert np.isfinite(terrain_derivatives.wetness_index(heights, 30)).all()
