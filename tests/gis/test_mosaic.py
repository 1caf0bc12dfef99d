from dataclasses import replace

import numpy as np
import pytest
import rasterio
from support.advice import LEFT, TOP, UTM
from support.disk import files_limited_to

from yieldsat.core.common.errors import InputError, OutputError
from yieldsat.core.common.grid import Grid
from yieldsat.core.gis.mosaic import write_mosaic
from yieldsat.core.gis.rasters import Raster, read_raster, write_raster
from yieldsat.core.gis.warping import in_crs


def field(east, south, shape=(40, 50), **tags):
    """Random values with a gap, so many pixels from the default corner."""
    values = np.random.default_rng(east).uniform(1, 9, shape).astype(np.float32)
    values[:5, :5] = np.nan
    grid = Grid(UTM, LEFT + 10 * east, TOP - 10 * south, shape[1], shape[0])
    return Raster(grid, {"yield": values, "upper": values + 1}, {"yield": "t/ha"}, tags)


def test_scattered_fields_keep_their_pixels_in_a_small_cog(tmp_path):
    fields = [field(11_000, 0, crop="rye", year="1"), field(0, 9_999, (300, 530), crop="rye")]
    path = tmp_path / "all.tif"
    write_mosaic(path, iter(fields), {"level": "0.9"})
    for raster in fields:
        stored = read_raster(path, raster.grid)
        np.testing.assert_equal(stored.bands, raster.bands)
    assert stored.units == {"yield": "t/ha"}
    assert stored.tags == {"crop": "rye", "level": "0.9", "AREA_OR_POINT": "Area"}
    assert path.stat().st_size < 3e6
    assert list(tmp_path.iterdir()) == [path]
    with rasterio.open(path) as dataset:
        assert dataset.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert dataset.shape == (10_299, 11_050)
    with rasterio.open(path, overview_level=5) as dataset:
        coarsest = dataset.read(1, masked=True)
    assert coarsest[0, -2:].count() > 0
    assert coarsest[-4:, :8].count() == 32
    assert coarsest.count() < 70


def test_the_earlier_of_two_fields_counts(tmp_path):
    first, other = field(20, 0), field(0, 0)
    write_mosaic(tmp_path / "all.tif", [first, other])
    values = read_raster(tmp_path / "all.tif").first
    np.testing.assert_equal(values[5:, 20:], first.first[5:])
    np.testing.assert_equal(values[:5, :25], other.first[:5, :25])


def test_a_field_of_the_next_zone_moves_to_that_of_the_first(tmp_path):
    near, beyond = field(0, 0), field(3000, 0)
    write_mosaic(tmp_path / "all.tif", [near, in_crs(beyond, "EPSG:32633")])
    moved = read_raster(tmp_path / "all.tif", beyond.grid).first
    assert np.mean(moved == beyond.first) > 0.8


def test_fields_on_two_continents_are_refused(tmp_path):
    here = field(0, 0)
    with pytest.raises(InputError, match="km apart"):
        write_mosaic(
            tmp_path / "all.tif", [here, replace(here, grid=replace(here.grid, crs="EPSG:32720"))]
        )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("mosaic", [False, True])
def test_a_full_disk_gives_the_whole_file_or_a_message(tmp_path, mosaic):
    rasters = [field(0, 0), field(700, 700)] if mosaic else [field(0, 0, (70, 70))]
    path, refused = tmp_path / "all.tif", 0
    for size in range(1000, 90_000, 4000):
        try:
            with files_limited_to(size):
                write_mosaic(path, rasters) if mosaic else write_raster(path, *rasters)
        except OutputError:
            refused += 1
            assert not list(tmp_path.iterdir())
        else:
            for raster in rasters:
                np.testing.assert_equal(read_raster(path, raster.grid).bands, raster.bands)
            path.unlink()
    assert 0 < refused < 23
