from dataclasses import replace
from datetime import date

import h5py
import numpy as np
import pytest
import rasterio
import xarray
from support.disk import files_limited_to
from support.services_farm import add_seasons

from yieldsat.core.common.errors import InputError, OutputError
from yieldsat.core.common.grid import Grid
from yieldsat.core.common.scenes import Scenes
from yieldsat.core.farm.cube import (
    growing_scenes,
    keeping_scenes,
    merge_scenes,
    read_scenes,
    write_scenes,
)
from yieldsat.core.gis.rasters import transform_of

GRID = Grid("EPSG:32720", 400_000.0, 6_200_000.0, 53, 7)


def random_scenes(count, grid=GRID, seed=0):
    scenes = Scenes.blank(np.datetime64("2023-01-01") + 5 * np.arange(count), grid.shape)
    random = np.random.default_rng(seed)
    scenes.reflectance[:] = random.integers(1, 12_000, scenes.reflectance.shape)
    scenes.scl[:] = random.integers(1, 12, scenes.scl.shape)
    return scenes


def assert_same(first, second):
    for name in ("dates", "reflectance", "scl"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


@pytest.mark.parametrize(("count", "grid"), [(0, GRID), (67, GRID), (2, replace(GRID, width=601))])
def test_a_cube_reads_back(tmp_path, count, grid):
    scenes = random_scenes(count, grid)
    write_scenes(tmp_path / "cube.nc", scenes, grid)
    assert_same(read_scenes(tmp_path / "cube.nc", grid), scenes)


def test_a_period_is_read_on_a_shifted_grid(tmp_path):
    scenes = random_scenes(70)
    write_scenes(tmp_path / "cube.nc", scenes, GRID)
    shifted = GRID.part(row=-2, column=20, height=6, width=40)
    part = read_scenes(
        tmp_path / "cube.nc", shifted, start=date(2023, 1, 6), before=date(2023, 8, 29)
    )
    np.testing.assert_array_equal(part.dates, scenes.dates[1:48])
    np.testing.assert_array_equal(
        part.reflectance[..., 2:, :33], scenes.reflectance[1:48, :, :4, 20:]
    )
    assert not part.scl[:, :2].any()
    assert not part.scl[..., 33:].any()


def test_merging_adds_dates_and_nodata_never_overwrites(tmp_path):
    whole = random_scenes(3)
    write_scenes(tmp_path / "cube.nc", whole.select(np.array([1, 2])), GRID)
    later = whole.select(np.array([0, 1]))
    later.reflectance[1, :, :, :20], later.scl[1, :, :20] = 0, 0
    merge_scenes(tmp_path / "cube.nc", later, GRID)
    assert_same(read_scenes(tmp_path / "cube.nc", GRID), whole)


def test_gdal_and_xarray_read_it_georeferenced_and_dated(tmp_path):
    scenes, path = random_scenes(3), tmp_path / "cube.nc"
    write_scenes(path, scenes, GRID)
    with rasterio.open(f'NETCDF:"{path}":B04') as red:
        assert (red.crs.to_string(), red.transform, red.nodata) == (GRID.crs, transform_of(GRID), 0)
        np.testing.assert_array_equal(red.read(), scenes.reflectance[:, 3])
    with xarray.open_dataset(path) as cube:
        np.testing.assert_array_equal(cube["SCL"].sel(time="2023-01-06"), scenes.scl[1])
        assert_same(read_scenes(path, GRID), scenes)  # while a notebook holds it open


@pytest.mark.parametrize("fault", ["truncated", "chunk"])
def test_a_damaged_cube_is_named(tmp_path, fault):
    path = tmp_path / "cube.nc"
    write_scenes(path, random_scenes(3), GRID)
    content = bytearray(path.read_bytes())
    if fault == "truncated":
        del content[len(content) // 2 :]
    else:
        with h5py.File(path) as cube:
            content[cube["B04"].id.get_chunk_info(0).byte_offset + 99] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"cube\.nc is damaged"):
        read_scenes(path, GRID)


def without_shuffle(cube):
    cube["B04"].encoding["shuffle"] = False
    return cube


@pytest.mark.parametrize(
    "change",
    [
        lambda cube: cube,
        without_shuffle,
        lambda cube: cube.drop_encoding(),  # floats, no compression and another epoch
        lambda cube: cube.isel(x=slice(5, None), y=slice(2, None)),
    ],
)
def test_a_cube_that_xarray_saved_again_reads_the_same(tmp_path, change):
    scenes, part = random_scenes(3), GRID.part(row=2, column=5, height=5, width=48)
    scenes.reflectance[0, :, 3], scenes.scl[0, 3] = 0, 0
    write_scenes(tmp_path / "cube.nc", scenes, GRID)
    with xarray.open_dataset(tmp_path / "cube.nc") as cube:
        change(cube).to_netcdf(tmp_path / "copy.nc", engine="h5netcdf")
    assert_same(read_scenes(tmp_path / "copy.nc", part), read_scenes(tmp_path / "cube.nc", part))


def test_a_flipped_cube_is_not_misread(tmp_path):
    write_scenes(tmp_path / "cube.nc", random_scenes(3), GRID)
    with xarray.open_dataset(tmp_path / "cube.nc") as cube:
        cube.sortby("y").to_netcdf(tmp_path / "copy.nc", engine="h5netcdf")
    with pytest.raises(InputError, match=r"copy\.nc is damaged"):
        read_scenes(tmp_path / "copy.nc", GRID)


@pytest.mark.parametrize("room", [100, 20_000, 150_000])
def test_a_full_disk_leaves_the_old_cube(tmp_path, room):
    path, old = tmp_path / "cube.nc", random_scenes(1)
    write_scenes(path, old, GRID)
    with files_limited_to(room), pytest.raises(OutputError, match=r"Cannot write .*cube\.nc"):
        merge_scenes(path, random_scenes(30), GRID)
    assert list(tmp_path.iterdir()) == [path]
    assert_same(read_scenes(path, GRID), old)


def test_kept_scenes_are_read_once_and_end_on_the_day_asked_for(tmp_path):
    (season,) = add_seasons(tmp_path)
    write_scenes(season.path("sentinel2"), random_scenes(60, season.grid), season.grid)
    days = None, season.seeding_date, date(2023, 5, 1), date(2023, 4, 30)
    expected = [growing_scenes(season, day) for day in days]
    with keeping_scenes([season]):
        growing_scenes(season).reflectance[:] = 0
        season.path("sentinel2").unlink()
        for day, scenes in zip(days, expected, strict=True):
            assert_same(growing_scenes(season, day), scenes)
    assert not len(growing_scenes(season).dates)
