import shutil
from datetime import date

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.transform import Affine
from support.services_farm import TILE, add_seasons, cube, days, expected, plot
from support.services_imagery import ASSETS, Scene

import yieldsat
from yieldsat.core.common.errors import InputError
from yieldsat.core.common.scenes import BANDS
from yieldsat.core.eo.sentinel2.names import layer_in, moment_in
from yieldsat.core.farm.cube import growing_scenes
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.gis.rasters import read_raster, transform_of

SCENE = Scene("2023-05-10T10:17:00")


@pytest.fixture
def season(farm):
    return add_seasons(farm)[0]


@pytest.fixture
def scenes(tmp_path):
    return tmp_path / "Szenen für Jürgen"


def write(path, values, season=None, names=(), **profile):
    values = np.reshape(values, (-1, *values.shape[-2:]))
    count, height, width = values.shape
    profile = {"crs": TILE.crs, "transform": season and transform_of(season.grid)} | profile
    path.parent.mkdir(parents=True, exist_ok=True)
    size = {"count": count, "height": height, "width": width, "dtype": values.dtype}
    with rasterio.open(path, "w", **size, **profile) as dataset:
        dataset.write(values)
        if names:
            dataset.descriptions = names


def write_stack(path, season, values=None, names=(*BANDS, "SCL")):
    values = expected(SCENE, season) if values is None else values
    write(path, np.concatenate([values, np.full_like(values[:1], 4)]), season, names)


def run(scenes, season, **options):
    return yieldsat.import_scenes(scenes, farm=season.folder.parent, **options)


def assert_imported(season):
    assert days(season) == ["2023-05-10"]
    np.testing.assert_array_equal(cube(season).reflectance[0], expected(SCENE, season))


@pytest.mark.parametrize("zipped", [False, True])
def test_a_safe_product_is_read_at_its_finest_resolutions(scenes, season, zipped):
    safe = scenes / SCENE.product
    granule = safe / "GRANULE" / "L2A_T32UPU_A041155_20230510T101702"
    lossless = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    for band, (_, size, _) in ASSETS.items():
        path = granule / f"IMG_DATA/R{size}m/T32UPU_20230510T101700_{band}_{size}m.jp2"
        write(path, SCENE.stored(band)[:60, :60], transform=TILE.transform(size), **lossless)
    for other in ("IMG_DATA/R60m/T32UPU_20230510T101700_B04_60m.jp2", "QI_DATA/MSK_QUALIT_B04.jp2"):
        write(granule / other, SCENE.stored("B01"), transform=TILE.transform(60), **lossless)
    (safe / "MTD_MSIL2A.xml").write_text(
        '<n1:Level-2A_User_Product xmlns:n1="urn:psd"><n1:General_Info><BOA_ADD_OFFSET_VALUES_LIST>'
        '<BOA_ADD_OFFSET band_id="0">-1000</BOA_ADD_OFFSET></BOA_ADD_OFFSET_VALUES_LIST>'
        "</n1:General_Info></n1:Level-2A_User_Product>"
    )
    if zipped:
        shutil.make_archive(str(safe), "zip", scenes, safe.name)
        shutil.rmtree(safe)
    run(scenes, season)
    assert_imported(season)


def test_one_file_per_band_in_a_dated_folder_with_a_mask_elsewhere(scenes, season):
    for band, values in zip(BANDS, expected(SCENE, season), strict=True):
        write(scenes / "2023/5/10" / f"{band.lower()}.TIF", values / np.float32(10_000), season)
    cloud = np.zeros(season.grid.shape, np.uint8)
    cloud[:5] = 1
    write(scenes / "masks/cloud_mask 10.05.2023.tif", cloud, season, nodata=0)
    write(scenes / "NDVI_20230510.tif", cloud.astype(np.float32), season)
    write_stack(scenes / "undated.tif", season)
    assert run(scenes, season)["ignored"] == 2
    assert_imported(season)
    np.testing.assert_array_equal(cube(season).scl[0], np.where(cloud, 9, 4))


def test_clips_of_a_date_merge_by_valid_pixel_also_across_runs(scenes, season):
    values = expected(SCENE, season)
    columns = np.arange(season.grid.width) // 7
    for part, folder in enumerate(["first/a", "first/b", "second"]):
        write_stack(scenes / folder / "20230510.tif", season, values * (columns == part))
    run(scenes / "first", season)
    run(scenes / "second", season)
    assert_imported(season)
    assert cube(season).clear.all()


def test_a_file_in_lon_lat_is_placed_by_its_coordinates(scenes, season):
    west, _, _, north = plot(200, 200).bounds
    values = np.full((13, 60, 90), 4, np.uint16)
    values[:12] = 700
    transform = Affine(0.0001, 0, west, 0, -0.0001, north)
    write(
        scenes / "other field 2023-05-10.tif",
        values,
        None,
        (*BANDS, "SCL"),
        crs="EPSG:4326",
        transform=transform,
    )
    run(scenes, season)
    assert (cube(season).reflectance == 700).all()


def test_snow_under_a_clear_mask_is_not_clear(scenes, season):
    values = expected(SCENE, season)
    values[:10, :4] = 8000
    write(scenes / "S2_20230510.tif", values, season, BANDS)
    write(scenes / "CLM_20230510.tif", np.zeros(season.grid.shape, np.uint8), season)
    run(scenes, season)
    assert (cube(season).scl[0, :4] == 11).all()
    assert cube(season).clear[0, 4:].all()


def test_an_offset_that_nothing_settles_is_asked_for(scenes, season):
    write_stack(scenes / "20230510.tif", season, expected(SCENE, season) + 1000)
    with pytest.raises(InputError, match="Set `offset`"):
        run(scenes, season)
    assert not season.has("sentinel2")
    run(scenes, season, offset=1000)
    assert_imported(season)


def test_a_bright_scene_follows_its_folder(scenes, season):
    write_stack(scenes / "20230402.tif", season, np.full_like(expected(SCENE, season), 1500))
    write_stack(scenes / "20230510.tif", season)
    run(scenes, season)
    assert (cube(season).reflectance[0] == 1500).all()


def test_in_a_mixed_folder_no_offset_is_guessed(scenes, season, caplog):
    write_stack(scenes / "20230402.tif", season, np.full_like(expected(SCENE, season), 1500))
    write_stack(scenes / "20230510.tif", season)
    write_stack(scenes / "20230601.tif", season, expected(SCENE, season) + 1000)
    with pytest.raises(InputError, match=r"20230601.*`offset`"):
        run(scenes, season)
    assert run(scenes, season, offset=1000)["ignored"] == 1
    assert "20230402.tif. `input` mixes" in caplog.text
    np.testing.assert_array_equal(cube(season).reflectance, [expected(SCENE, season)] * 2)


def test_a_declared_scale_and_offset_settle_it(scenes, season):
    write_stack(scenes / "20230510.tif", season, expected(SCENE, season) + 1000)
    with rasterio.open(scenes / "20230510.tif", "r+") as dataset:
        dataset.scales, dataset.offsets = [0.0001] * 12 + [1], [-0.1] * 12 + [0]
    run(scenes, season)
    assert_imported(season)


def test_unnamed_bands_are_never_guessed(scenes, season):
    write_stack(scenes / "20230510.tif", season, expected(SCENE, season)[::-1], names=())
    with pytest.raises(InputError, match="`bands`"):
        run(scenes, season)
    run(scenes, season, bands=", ".join([*BANDS[::-1], "scl"]))
    assert_imported(season)


def test_a_scene_without_a_mask_is_clear_only_on_request(scenes, season):
    write(scenes / "20230510.tif", expected(SCENE, season), season, BANDS)
    with pytest.raises(InputError, match="`assume_clear`"):
        run(scenes, season)
    run(scenes, season, assume_clear=True)
    assert cube(season).clear.all()


@pytest.mark.parametrize(
    ("name", "factor", "message"),
    [
        ("scene.tif", 1, "no Sentinel-2 bands with a date"),
        ("20220510.tif", 1, "between its seeding and its harvest"),
        ("S2A_MSIL1C_20230510.tif", 1, "Level-1C"),
        ("20230510.tif", 6, "without stretching"),
    ],
)
def test_unusable_scenes_are_refused(scenes, season, name, factor, message):
    write_stack(scenes / name, season, expected(SCENE, season) * factor)
    with pytest.raises(InputError, match=message):
        run(scenes, season)


def test_other_imagery_in_the_folder_is_left_out(scenes, season, caplog):
    write_stack(scenes / "L1C to L2A" / "20230510.tif", season)
    for name in (
        "S2A_MSIL1C_20230510T101700.tif",
        "LC09_L2SP_193026_20230511_SR.tif",
        "20230512_093512_42_2439_3B_AnalyticMS_SR.tif",
    ):
        write_stack(scenes / name, season, expected(SCENE, season) + 77)
    assert run(scenes, season)["ignored"] == 3
    assert_imported(season)
    assert "_SR.tif. Landsat files" in caplog.text


def test_a_file_cannot_lead_out_of_its_folder(scenes, season, tmp_path):
    write_stack(tmp_path / "elsewhere.tif", season)
    scenes.mkdir()
    rasterio.shutil.copy(tmp_path / "elsewhere.tif", scenes / "20230510.tif", driver="VRT")
    with pytest.raises(InputError, match=r"Cannot read the raster .*20230510\.tif"):
        run(scenes, season)


@pytest.mark.parametrize("name", ["20230510.tif", "S2A_MSIL2A_20230510T101700.zip"])
def test_a_truncated_file_is_named(scenes, season, name):
    write_stack(scenes / "whole.tif", season)
    (scenes / name).write_bytes((scenes / "whole.tif").read_bytes()[:900])
    with pytest.raises(InputError, match=name):
        run(scenes, season)


@pytest.mark.parametrize(
    ("name", "layer", "day"),
    [
        ("B2_20230510_B04", "B04", date(2023, 5, 10)),
        ("Red Barn 2023_05_10 SCL", "SCL", date(2023, 5, 10)),
        ("parcel 20239999 2023-05-10 nir08", "B8A", date(2023, 5, 10)),
        ("cloud_probability_120230510", None, None),
    ],
)
def test_names(name, layer, day):
    assert (layer_in(name), moment_in(name)) == (layer, day)


@pytest.mark.parametrize(
    ("name", "harvest", "last"),
    [
        ("Sieblerfeld", date(2018, 6, 27), "2018-06-16"),
        ("Viehhausen3", date(2018, 7, 26), "2018-07-13"),
    ],
)
def test_freising_stops_before_the_first_day_of_harvest(shared_data, farm, name, harvest, last):
    fields = gpd.read_file(shared_data / "freising/fields.geojson").set_index("field")
    assert str(fields.harvest_date[name])[:10] == str(harvest)
    [season] = add_seasons(farm, fields.geometry[name], seeding=None, harvest=harvest)
    folder = shared_data / "freising/scenes" / name
    run(folder, season)
    growing = growing_scenes(season)
    assert str(growing.dates[-1]) == last
    original = read_raster(folder / f"S2_L2A_{last.replace('-', '')}.tif", season.grid)
    np.testing.assert_array_equal(
        growing.reflectance[-1], np.nan_to_num(list(original.bands.values()))
    )


def test_real_float_clips_of_overlapping_tiles(shared_data, farm, caplog):
    folder = shared_data / "eo/s2/swiss-wheat-2022"
    boundary = gpd.read_file(folder / "fields/Arenenberg_Broatefaeld.shp").to_crs(4326).geometry[0]
    [season] = add_seasons(farm, boundary, seeding=date(2021, 10, 20), harvest=date(2022, 7, 25))
    # Three files kept the offset: each band is 0.1 above that of the days around them.
    with pytest.raises(InputError, match=r"N9999.*`offset`"):
        run(folder / "Arenenberg", season)
    run(folder / "Arenenberg", season, offset=1000)
    offsets = (day["offsets"] for day in season.record("sentinel2")["scenes"].values())
    shifted = [name for by_product in offsets for name, offset in by_product.items() if offset]
    assert [name.split("_")[2:4] for name in shifted] == [
        ["20220620T102041", "N9999"],
        *[["20220623T103031", "N0400"]] * 2,
    ]
    assert "lack B01, B08, B09" in caplog.text
    scenes = growing_scenes(season)
    red = np.where(scenes.clear & field_mask(season), scenes.values("B04"), np.nan)
    assert len(scenes.dates) > 30
    for day, level in {"05-14": 0.033, "06-20": 0.068, "06-23": 0.063, "07-18": 0.21}.items():
        on_day = red[scenes.dates == np.datetime64(f"2022-{day}")]
        assert np.nanmedian(on_day) == pytest.approx(level, abs=0.01)
