import json
import random
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from support import dataset

import yieldsat
from yieldsat.core.common.errors import InputError
from yieldsat.core.common.grid import Grid
from yieldsat.core.common.scenes import BANDS
from yieldsat.core.dataset import archive
from yieldsat.core.farm.cube import growing_scenes, read_scenes
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.season import Review, save_review
from yieldsat.core.farm.store import Farm
from yieldsat.core.farm.weather import read_weather
from yieldsat.core.gis.rasters import read_raster

OTHER = "Germany_DUP3_farm1_field7_wheat_2020"


def imported(source, tmp_path):
    yieldsat.import_yieldsat(source, farm=tmp_path / "farm")
    return Farm.open(tmp_path / "farm").seasons()


@pytest.fixture(scope="module", params=["folder", "zip"])
def season(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("données du jeu")
    dataset.field_folder(root / "download" / "original-preprocessed")
    source = root / "download"
    if request.param == "zip":
        source = shutil.make_archive(root / "Raw", "zip", source)
    (season,) = imported(source, root)
    return season


def test_metadata_and_label(season):
    assert (season.id, season.crop, season.year) == (dataset.NAME, "rapeseed", 2019)
    assert (season.country, season.region, season.review.label) == ("Germany", "farm5", "average")
    assert (season.seeding_date, season.harvest_date) == (date(2018, 8, 25), date(2019, 7, 12))
    assert not season.seeding_assumed and not season.simulated
    assert season.grid == Grid("EPSG:32633", 361_500, 5_979_800, 12, 9)


def test_yield_with_its_support_and_an_outline_without_gaps(season):
    bands = read_raster(season.path("yield"), season.grid).bands
    np.testing.assert_array_equal(bands["mean"], dataset.yield_map())
    assert (bands["count"][3, 3], bands["std"][3, 3]) == (6, 0.25)
    assert field_mask(season).sum() == 102 and season.area_ha == pytest.approx(1.02)
    assert season.record("yield")["mean"] == pytest.approx(np.nanmean(dataset.yield_map()))


def test_scenes(season):
    scenes = growing_scenes(season)
    assert scenes.dates.astype(str).tolist() == ["2018-09-15", "2019-04-02", "2019-06-05"]
    assert scenes.reflectance[1, :, 3, 3].tolist() == [dataset.reflectance(b, 1) for b in BANDS]
    assert scenes.clear[:, -1, 0].tolist() == [True, False, True]


def test_weather_soil_and_terrain_come_in_a_farms_units(season):
    assert read_weather(season.path("weather")).loc["2019-03-01"].tolist() == [10, 15.5, -3, 2.1]
    soil = read_raster(season.path("soil")).bands
    assert soil["clay_5-15"][0, 0] == pytest.approx(14.1)
    assert soil["nitrogen_100-200"][0, 0] == pytest.approx(1.65)
    assert soil["nitrogen_0-5_uncertainty"][0, 0] == pytest.approx(2.3)
    assert read_raster(season.path("terrain")).bands["dem"][0, 0] == 41
    sources = [season.record(name)["source"] for name in ("weather", "terrain")]
    assert sources == ["era5", "yieldsat-terrain"]


def test_bands_go_by_name_and_scl_may_be_at_20_m(tmp_path):
    folder = dataset.field_folder(tmp_path / "raw", days=["20190402"])
    names = dataset.RAW_BANDS[::-1]
    image = np.array([np.full(dataset.SHAPE, dataset.reflectance(b, 0), "uint16") for b in names])
    dataset.write_tiff(folder / "s2_images/S2_L2A_20190402.tif", image, 0, descriptions=names)
    classes = np.tile(np.array([4, 4, 4, 9, 9, 9], "uint8"), (5, 1))
    dataset.write_tiff(folder / "scl_masks/S2_L2A_SCL_20190402.tif", classes, None)
    (season,) = imported(folder, tmp_path)
    scenes = read_scenes(season.path("sentinel2"), season.grid)
    assert scenes.reflectance[0, :, 0, 0].tolist() == [dataset.reflectance(b, 0) for b in BANDS]
    assert scenes.scl[0, 4].tolist() == [4] * 6 + [9] * 6


def test_overlapping_seasons_stay_apart_and_share_their_ground(tmp_path):
    twin = dataset.NAME.replace("farm5_field263", "farm6_field300")
    for name, east in ((dataset.NAME, 0), (twin, 20), (OTHER, 2000)):
        dataset.field_folder(tmp_path / "raw", name, (361_500 + east, 5_979_800), days=[])
    other, first, second = imported(tmp_path / "raw", tmp_path)
    assert first.field_id == second.field_id != other.field_id


def test_a_repeat_costs_nothing_and_a_change_keeps_the_review(tmp_path):
    folder = dataset.field_folder(tmp_path / "raw", days=[])
    (season,) = imported(folder, tmp_path)
    save_review(season.folder, Review(label="bad", notes="hail"))
    again = yieldsat.import_yieldsat(folder, farm=tmp_path / "farm")
    assert (again["imported"], again["unchanged"]) == (0, 1)
    mean = np.full(dataset.SHAPE, 5, "float32")
    dataset.write_tiff(folder / dataset.YIELD_FILE.format("mean"), mean, -1)
    (season,) = imported(folder, tmp_path)
    assert season.record("yield")["mean"] == 5
    assert (season.review.label, season.review.notes) == ("bad", "hail")


def cut_scene(folder):
    scene = folder / "s2_images/S2_L2A_20190605.tif"
    scene.write_bytes(scene.read_bytes()[:300])


def smaller_soil(folder):
    path = folder / f"soil/clay_0_200cm-{dataset.NAME}.tif"
    dataset.write_tiff(path, np.ones((12, 3, 3), "float32"), None)


def celsius(folder):
    table = "Date,Temp_mean,Temp_max,Temp_min,Total_prec\n2019-01-01,5,8,2,0\n"
    (folder / f"weather/{dataset.NAME}.csv").write_text(table)


def metadata_with(**changes):
    def change(folder):
        path = next(folder.glob("*.json"))
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return change


def in_web_mercator(folder):
    image = np.ones((12, *dataset.SHAPE), "uint16")
    dataset.write_tiff(folder / "s2_images/S2_L2A_20180915.tif", image, 0, crs=3857)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (cut_scene, "S2_L2A_20190605.tif is not a whole GeoTIFF"),
        (smaller_soil, "instead of (12, 9, 12)"),
        (celsius, "not in kelvin"),
        (in_web_mercator, "not on a 10 m grid of WGS 84 / UTM"),
        (metadata_with(seeding_date="25.08.2019"), "not in the two years before its harvest"),
        (metadata_with(standard_moisture=0.09), "not a percentage"),
        (metadata_with(data_provider=3), "unexpected data_provider"),
        (metadata_with(origin={"products": 3}), "origin entry"),
        (lambda folder: shutil.rmtree(folder / "yield_masks"), "is missing"),
        (lambda folder: next(folder.glob("*.json")).write_text("[1"), "not a JSON object"),
    ],
)
def test_a_damaged_season_is_named_leaves_nothing_and_stops_no_other(tmp_path, damage, cause):
    damage(dataset.field_folder(tmp_path / "raw"))
    dataset.field_folder(tmp_path / "raw", OTHER, days=[])
    result = yieldsat.import_yieldsat(tmp_path / "raw", farm=tmp_path / "farm")
    assert result["imported"] == 1 and cause in result["failures"][dataset.NAME]
    assert [path.name for path in (tmp_path / "farm").iterdir() if path.is_dir()] == [OTHER]


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("packed", [False, True])
def test_random_damage_gives_a_season_or_a_message_and_never_half_a_season(tmp_path, packed):
    source = dataset.field_folder(tmp_path / "raw", days=["20190402"])
    for part in ("soil", "dem"):
        shutil.rmtree(source / part)
    files = sorted(source.rglob("*.*"))
    if packed:
        source = Path(shutil.make_archive(tmp_path / "Raw", "zip", source))
        files = [source]
    chance, refused = random.Random(0), 0
    for attempt in range(25):
        path, farm = chance.choice(files), tmp_path / f"farm{attempt}"
        whole = path.read_bytes()
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[chance.randrange(-400, 400) % len(whole)] = chance.randrange(256)
        path.write_bytes(damaged)
        with suppress(InputError):
            yieldsat.import_yieldsat(source, farm=farm)
        path.write_bytes(whole)
        folders = [folder for folder in farm.glob("*") if folder.is_dir()]
        assert all((folder / "yield.tif").exists() for folder in folders)
        refused += not folders
    # How many a ZIP survives depends on the order and the times of its files.
    assert 0 < refused < 25 or (packed and refused)
    assert yieldsat.import_yieldsat(source, farm=tmp_path / "undamaged")["imported"] == 1


def test_two_imports_at_once_store_each_season_once(tmp_path):
    for name in (dataset.NAME, OTHER):
        dataset.field_folder(tmp_path / "raw", name, days=[])
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(yieldsat.import_yieldsat, tmp_path / "raw", farm=tmp_path / "farm")
            for _ in range(2)
        ]
    assert sorted(run.result()["imported"] for run in runs) == [0, 2]


def test_weather_saved_by_a_german_spreadsheet(tmp_path):
    folder = dataset.field_folder(tmp_path / "raw", days=[])
    table = (
        "Date;Temp_mean;Temp_max;Temp_min;Total_prec\r\n13.01.2019;278,15;280,15;274,15;0,004\r\n"
    )
    (folder / f"weather/{dataset.NAME}.csv").write_text(table, "utf-8-sig")
    (season,) = imported(folder, tmp_path)
    assert read_weather(season.path("weather")).loc["2019-01-13"].tolist() == [5, 7, 1, 4]


def test_uncompressed_zips_are_read_inside_their_zip(tmp_path):
    inner = shutil.make_archive(tmp_path / "Germany", "zip", dataset.field_folder(tmp_path / "raw"))
    with zipfile.ZipFile(tmp_path / "Both.zip", "w") as both:
        both.writestr("README.txt", "first")
        both.write(inner, "Raw/Germany.zip")
        both.writestr("LICENSE.txt", "last")
    (season,) = imported(tmp_path / "Both.zip", tmp_path)
    assert len(read_scenes(season.path("sentinel2"), season.grid).dates) == len(dataset.DAYS)


def test_65535_is_no_reflectance(tmp_path):
    folder = dataset.field_folder(tmp_path / "raw")
    image = np.full((len(BANDS), *dataset.SHAPE), 700, "uint16")
    image[3, 5, 6] = 65_535
    dataset.write_tiff(folder / f"s2_images/S2_L2A_{dataset.DAYS[0]}.tif", image, 0)
    (season,) = imported(folder, tmp_path)
    first = read_scenes(season.path("sentinel2"), season.grid).reflectance[0]
    np.testing.assert_array_equal(first, np.where(image == 700, 700, 0))


def test_what_holds_no_dataset_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "Both.zip", "w") as archive:
        archive.writestr("Raw/Germany/Germany.zip", b"")
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.zip").write_bytes(b"PK")
    causes = {"Both.zip": "Unpack Raw/Germany", "empty": "holds neither", "cut.zip": "Cannot read"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            imported(tmp_path / name, tmp_path)


def test_a_file_above_the_limit_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_FILE_BYTES", 2000)
    with pytest.raises(InputError, match="above the limit"):
        imported(dataset.field_folder(tmp_path / "raw"), tmp_path)
