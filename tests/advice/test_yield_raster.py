import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine, from_origin
from rasterio.warp import calculate_default_transform, reproject
from support.advice import LEFT, TOP, UTM, stripes, terrain, write_map

from yieldsat.core.advice.fields import trace_fields
from yieldsat.core.advice.yield_raster import YieldRaster, in_tonnes
from yieldsat.core.common.crops import find_crop
from yieldsat.core.common.display_units import DisplayUnits
from yieldsat.core.common.errors import InputError


def read_map(path, **stated):
    source = YieldRaster.open(path, **stated)
    (field,) = trace_fields([source], "Field")
    return field, field.clip(source)


def summary(path):
    field, part = read_map(path)
    return field.hectares, np.nanmean(part.first)


@pytest.mark.parametrize(
    ("fill", "nodata", "dtype"),
    [
        (np.nan, None, "float32"),
        (-9999, None, "float32"),
        (3.4e38, None, "float32"),
        (-1.7e308, -1.7e308, "float64"),
        (0, None, "float32"),
        (255, None, "uint8"),
        (65535, 65535, "uint16"),
    ],
)
def test_every_way_of_marking_the_outside(tmp_path, fill, nodata, dtype):
    values = np.pad(stripes(6, 8, 10).astype(dtype), 5, constant_values=fill)
    assert summary(write_map(tmp_path / "a.tif", values, nodata=nodata)) == pytest.approx((9, 8))


def test_a_drowned_patch_yields_zero(tmp_path):
    values = stripes(8, 8, 8)
    values[10:20, 10:19] = 0
    path = write_map(tmp_path / "a.tif", np.pad(values, 3), nodata=None)
    assert summary(path) == pytest.approx((9, 7.2))


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:31468", "EPSG:32633"])
def test_other_coordinate_systems_keep_area_and_mean(tmp_path, crs):
    fine = np.kron(stripes(6, 8, 10), np.ones((4, 4), np.float32))
    bounds = LEFT, TOP - 300, LEFT + 300, TOP
    transform, width, height = calculate_default_transform(UTM, crs, 120, 120, *bounds)
    warped = np.full((height, width), np.nan, np.float32)
    source = {"src_transform": from_origin(LEFT, TOP, 2.5, 2.5), "src_crs": UTM}
    reproject(fine, warped, **source, dst_transform=transform, dst_crs=crs, dst_nodata=np.nan)
    path = write_map(tmp_path / "a.tif", warped, crs=crs, transform=transform)
    assert summary(path) == pytest.approx((9, 8), rel=0.02)


@pytest.mark.parametrize(
    ("transform", "hectares"),
    [
        (from_origin(LEFT + 3, TOP + 7, 30, 30), 81),
        (from_origin(LEFT, TOP, 5, 20), 9),
        (Affine(10, 0, LEFT, 0, 10, TOP), 9),
        (from_origin(LEFT, TOP, 10, 10) @ Affine.rotation(30), 9),
    ],
)
def test_other_pixels(tmp_path, transform, hectares):
    path = write_map(tmp_path / "a.tif", stripes(6, 8, 10), transform=transform)
    assert summary(path) == pytest.approx((hectares, 8), rel=0.03)


def test_scaled_integers(tmp_path):
    path = write_map(tmp_path / "a.tif", stripes(600, 800, 1000).astype("int16"))
    with rasterio.open(path, "r+") as dataset:
        dataset.scales = [0.01]
    assert summary(path) == pytest.approx((9, 8))


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"crs": None}, "no coordinate reference"), ({"crs": "EPSG:4326"}, "off the Earth")],
)
def test_a_map_without_a_place_is_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        read_map(write_map(tmp_path / "a.tif", stripes(8), **settings))


def test_an_empty_or_broken_map_is_refused(tmp_path):
    with pytest.raises(InputError, match="no yield"):
        read_map(write_map(tmp_path / "a.tif", stripes(np.nan)))
    (tmp_path / "b.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:60])
    with pytest.raises(InputError, match="Cannot read"):
        read_map(tmp_path / "b.tif")


def test_a_picture_of_a_map_is_refused(tmp_path):
    path = write_map(tmp_path / "a.tif", stripes(1, 2).astype("uint8"), nodata=None)
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(1, {1: (255, 0, 0), 2: (0, 255, 0)})
    with pytest.raises(InputError, match="colours, not yields"):
        read_map(path)


def test_units_are_never_guessed(tmp_path):
    path, corn = write_map(tmp_path / "a.tif", stripes(180)), find_crop("corn")
    with pytest.raises(InputError, match="`input_unit`"):
        in_tonnes(read_map(path)[1], corn)
    _, bushels = read_map(path, unit="bu/ac")
    with pytest.raises(InputError, match="`crop`"):
        in_tonnes(bushels, None)
    assert np.nanmean(in_tonnes(bushels, corn).first) == pytest.approx(11.298, abs=0.001)
    _, stated = read_map(write_map(tmp_path / "b.tif", stripes(80), unit="dt/ha"))
    assert np.nanmean(in_tonnes(stated, None).first) == pytest.approx(8)


def test_a_fine_raster_is_thinned_out(tmp_path):
    values = np.kron(stripes(6, 8, 10, height=6, width=2), np.ones((100, 100), np.float32))
    path = write_map(tmp_path / "a.tif", values, transform=from_origin(LEFT, TOP, 0.1, 0.1))
    assert summary(path) == pytest.approx((0.36, 8), rel=0.01)


def test_fields_are_found_across_tiles_and_keep_their_exact_values(tmp_path):
    values = np.full((40, 1100), np.nan, np.float32)
    values[:, 490:540], values[:30, -10:] = terrain(0, (40, 50)), 5
    source = YieldRaster.open(write_map(tmp_path / "a.tif", values))
    large, small = trace_fields([source], "Field")
    assert (large.hectares, small.hectares) == pytest.approx((20, 3))
    np.testing.assert_equal(large.clip(source).first[large.inside], values[:, 490:540].ravel())


def test_a_country_is_not_searched_for_fields(tmp_path):
    path = write_map(tmp_path / "a.tif", stripes(8, 8), transform=from_origin(0, TOP, 3e4, 3e4))
    with pytest.raises(InputError, match="`boundaries`"):
        read_map(path)


def test_bushels_come_with_acres_and_us_moisture():
    units = DisplayUnits("bu/ac", find_crop("wheat"), 15)
    assert units.label == "bu/ac at 13.5% moisture"
    # A tonne of wheat is 36.7437 bushels, and weighs less once it is drier.
    assert units.per_tonne == pytest.approx(36.7437 * 85 / 86.5, rel=1e-5)
    assert units.area_text(1) == "2.47"
    assert DisplayUnits("sc/ha", None, 15).yield_text(3.6) == "60.0"
    assert "unstated moisture" in DisplayUnits("bu/ac", find_crop("corn"), None).label
