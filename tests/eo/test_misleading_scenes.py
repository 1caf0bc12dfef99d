"""Exports that look like reflectance and are not, and rasters that have nothing to do with it."""

import numpy as np
import pytest
import rasterio
from support.services_farm import TILE, add_seasons, cube, days
from support.services_imagery import ASSETS

import yieldsat
from yieldsat.core.common.errors import InputError
from yieldsat.core.common.scenes import BANDS
from yieldsat.core.eo.sentinel2.names import is_composite, layer_in
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.rasters import transform_of

CROP = {band: ASSETS[band][2] for band in BANDS}
BROWSER = "2023-05-10-00_00_2023-05-10-23_59_Sentinel-2_L2A_{}_(Raw).tiff"


class Folder:
    """Rasters whose bands are each level, over one season."""

    def __init__(self, root):
        [self.season], self.path = add_seasons(root / "farm"), root / "scenes"
        self.path.mkdir()

    def write(self, name, levels, dtype="uint16", crs=TILE.crs):
        grid, is_named = self.season.grid, isinstance(levels, dict)
        values = [np.full(grid.shape, level) for level in (levels.values() if is_named else levels)]
        size = {"count": len(values), "height": grid.height, "width": grid.width, "dtype": dtype}
        with rasterio.open(
            self.path / name, "w", crs=crs, transform=transform_of(grid), **size
        ) as file:
            file.write(np.array(values).astype(dtype))
            if is_named:
                file.descriptions = tuple(levels)

    def run(self, **options):
        return yieldsat.import_scenes(self.path, farm=self.season.folder.parent, **options)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def level(season, band):
    return np.median(cube(season).reflectance[0, BANDS.index(band)][field_mask(season)])


@pytest.mark.parametrize("data_mask", [False, True])
@pytest.mark.parametrize(("dtype", "one"), [("uint16", 65_535), ("float32", 1)])
def test_the_browsers_raw_bands_need_no_question(folder, dtype, one, data_mask):
    for band, reflectance in {"B04": 0.12, "B08": 0.19}.items():
        folder.write(BROWSER.format(band), [reflectance * one] + [one] * data_mask, dtype)
    folder.run(assume_clear=True)
    assert (level(folder.season, "B04"), level(folder.season, "B08")) == (1200, 1900)


@pytest.mark.parametrize("offset", ["auto", 0, 1000])
def test_renamed_16_bit_files_are_refused_even_where_they_pass_for_soil(folder, offset):
    folder.write("20230405.tif", {"B04": 0.05 * 65_535, "B08": 0.09 * 65_535, "SCL": 5})
    folder.write("20230510.tif", {"B04": 0.08 * 65_535, "B08": 0.22 * 65_535, "SCL": 4})
    with pytest.raises(InputError, match="16-bit"):
        folder.run(offset=offset)
    assert not folder.season.has("sentinel2")


@pytest.mark.parametrize(
    ("levels", "cause"),
    [
        ([0.8, 0.7, 0.3, 0.9], "indices"),
        ([0.02, 0.05, 0.39, 0.03], "another order"),
        ([6, 13, 8, 99], "too dark"),
        ([35, 70, 40, 420], "too dark"),
    ],
)
def test_what_no_land_looks_like_is_refused(folder, levels, cause):
    folder.write("20230510.tif", levels, "float32")
    with pytest.raises(InputError, match=cause):
        folder.run(bands="B02,B03,B04,B08", assume_clear=True, offset=0)


@pytest.mark.parametrize(
    "levels",
    [
        [9800, 9700, 9600, 8700],
        [1900, 3200, 4900, 5800],
        [500, 800, 700, 350],
        [200, 900, 600, 7000],
    ],
    ids=["snow", "desert", "flooded", "rapeseed"],
)
def test_extreme_land_is_kept(folder, levels):
    folder.write("20230510.tif", levels)
    assert folder.run(bands="B02,B03,B04,B08", assume_clear=True, offset=0)["scenes"] == 1


def test_a_cloud_that_the_mask_missed_is_no_fault_of_scale(folder):
    folder.write("20230510.tif", dict.fromkeys(BANDS, 6500) | {"B09": 13_000, "SCL": 5})
    assert folder.run(offset=0)["ignored"] == 0


@pytest.mark.parametrize("scl", [4, 5, 9])
def test_scene_classes_that_were_divided_with_the_bands_are_restored(folder, scl):
    stack = {name: value / 10_000 for name, value in (CROP | {"SCL": scl}).items()}
    folder.write("20230510.tif", stack, "float32")
    folder.run(offset=0)
    assert (cube(folder.season).scl == scl).all()


@pytest.mark.parametrize("filled", [1, 255])
def test_a_data_mask_is_no_scene_classification(folder, filled):
    folder.write("20230510.tif", CROP | {"SCL": filled})
    with pytest.raises(InputError, match="data mask"):
        folder.run()
    folder.run(assume_clear=True)
    assert cube(folder.season).clear.all()


def test_an_import_without_a_clear_pixel_says_so(folder, caplog):
    folder.write("20230510.tif", CROP | {"CLM": 1})
    folder.run(offset=0)
    assert "No imported pixel of" in caplog.text


@pytest.mark.parametrize(
    ("names", "are_bands"),
    [
        ("NDRE savi lai cab", False),
        ("NDVI_1 NDVI_2 NDVI_3 NDVI_4", False),
        ("b1 b2 b3 b4", True),
        ("Band_1 Band_2 Band_3 Band_4", True),
        ("band_0 band_1 band_2 band_3", True),
    ],
)
def test_bands_overrules_only_descriptions_that_say_nothing(folder, names, are_bands):
    folder.write("20230510.tif", dict(zip(names.split(), [250, 500, 300, 3900], strict=True)))
    options = {"bands": "B02,B03,B04,B08", "assume_clear": True}
    if are_bands:
        folder.run(**options)
        assert level(folder.season, "B08") == 3900
    else:
        with pytest.raises(InputError, match="named as something else"):
            folder.run(**options)


def test_a_files_name_beats_a_description_that_only_counts(folder):
    for band in ("B04", "B08"):
        folder.write(f"20230510_{band}.tif", {"b1": CROP[band]})
    folder.run(assume_clear=True)
    assert [level(folder.season, band) for band in ("B01", "B08")] == [0, CROP["B08"]]


def test_no_other_raster_stops_an_import_or_enters_it(folder, caplog):
    folder.write("20230510.tif", CROP | {"SCL": 4})
    folder.write("20230511_traits.tif", dict.fromkeys(["lai", "cab", "cw", "cm"], 3))
    folder.write("20230512_True_color.tif", [9000] * 4)
    folder.write("20230513_drone.tif", [9000] * 5)
    folder.write("20230514_B04.tif", [700], crs=None)
    folder.write("20230515.tif", {"red": 2000, "nir": 30_000, "SCL": 4})
    folder.write("20230510_NDVI_B08_B04.tif", [0.8], "float32")
    (folder.path / "20230516.tif").write_text("not a raster")
    (folder.path / "S2A_MSIL2A_20230517T101700.zip").write_text("not an archive")
    assert folder.run()["ignored"] == 8
    assert days(folder.season) == ["2023-05-10"]
    assert level(folder.season, "B04") == CROP["B04"]
    assert all(f"202305{day}" in caplog.text for day in range(13, 18))


@pytest.mark.parametrize(
    ("name", "layer"),
    [("Red Edge 2", "B06"), ("red_edge", None), ("Red Barn NDVI", None), ("for NDVI B04", "B04")],
)
def test_names_that_only_mention_a_band(name, layer):
    assert layer_in(name) == layer


SOIL = {"B02": 900, "B04": 1400, "B08": 1900}


def shifted(levels):
    return {band: value + 1000 for band, value in levels.items()} | {"SCL": 5}


@pytest.mark.parametrize(("offset", "red", "used"), [(1000, 1400, 1000), ("auto", 2400, 0)])
def test_a_given_offset_beats_one_declared_by_default(folder, caplog, offset, red, used):
    caplog.set_level("INFO")
    folder.write("20230510.tif", shifted(SOIL))
    with rasterio.open(folder.path / "20230510.tif", "r+") as file:
        file.scales = [0.0001] * 3 + [1]
    folder.run(offset=offset)
    assert level(folder.season, "B04") == red
    assert f"An offset of {used} was used" in caplog.text


def test_a_given_offset_beats_the_likeness_to_other_files(folder, caplog):
    folder.write("20230405.tif", shifted(SOIL))
    folder.write("20230510.tif", CROP | {"SCL": 4})
    folder.run(offset=1000)
    assert level(folder.season, "B04") == 1400
    assert "20230510.tif, although `offset` is 1000" in caplog.text


@pytest.mark.parametrize(("share", "ignored"), [(0.6, 1), (1, 0)])
def test_another_sensor_does_not_overwrite_a_scene(folder, share, ignored):
    folder.write("a_20230510.tif", CROP)
    folder.write("b_20230510.tif", {"Red": CROP["B04"] * share, "NIR": CROP["B08"] * share})
    assert folder.run(assume_clear=True)["ignored"] == ignored
    assert level(folder.season, "B08") == CROP["B08"]


def test_a_drones_pixels_are_refused(folder):
    folder.write("20230510.tif", {"Red": 300, "NIR": 3900})
    with rasterio.open(folder.path / "20230510.tif", "r+") as file:
        file.transform @= rasterio.Affine.scale(0.01)
    with pytest.raises(InputError, match="drone"):
        folder.run(assume_clear=True)


def test_a_composite_is_no_scene_of_its_first_day(folder):
    folder.write("S2_2023-05-01_2023-06-30.tif", CROP | {"SCL": 4})
    with pytest.raises(InputError, match="composite"):
        folder.run()


@pytest.mark.parametrize(
    ("name", "composite"),
    [
        ("median_20230501", True),
        ("01.05.2023 bis 30.06.2023", True),
        (BROWSER.replace("10-23", "30-23"), True),
        (BROWSER, False),
        ("2023-05-10_2023-05-11", False),
        ("20230510_exported_20230701", False),
        ("S2A_MSIL2A_20230510T101700_20230512T090000", False),
    ],
)
def test_names_of_composites(name, composite):
    assert is_composite(name) == composite


@pytest.mark.parametrize(("blue", "red", "clear"), [(7000, 7000, False), (1900, 4900, True)])
def test_a_plain_mask_cannot_make_a_cloud_clear(folder, blue, red, clear):
    folder.write("20230510.tif", dict.fromkeys(BANDS, red) | {"B02": blue, "QA60": 0})
    folder.run(offset=0)
    assert cube(folder.season).clear.any() == clear


ALL = ",".join(BANDS)
CLEAR = {"assume_clear": True}


@pytest.mark.parametrize(
    ("case", "options", "outcome"),
    [
        ("13th-band-is-datamask", {}, "Write skip"),
        ("13th-band-is-datamask", {"bands": f"{ALL},SCL"}, "SCL is 1 everywhere"),
        ("13th-band-is-datamask", {"bands": f"{ALL},SCL", "offset": 0}, "SCL is 1 everywhere"),
        ("13th-band-is-datamask", {"bands": f"{ALL},skip"} | CLEAR, (300, 3900, 0)),
        ("copernicus-browser-16bit", CLEAR, (800, 2200, 0)),
        ("copernicus-browser-16bit", {"offset": 0} | CLEAR, (800, 2200, 0)),
        ("earth-engine-scl-divided", {}, (300, 3900, 0)),
        ("earth-engine-scl-divided", {"offset": 0} | CLEAR, (300, 3900, 0)),
        ("named-stack-taken-as-bands", {"bands": "B02,B03,B04,B08", "offset": 0} | CLEAR, "named"),
        ("other-stack-stops-all", {}, (300, 3900, 2)),
    ],
)
def test_shared_cases(shared_data, farm, case, options, outcome):
    source = shared_data / "cases" / f"scenes-{case}"
    yieldsat.add_fields(source / "field.geojson", farm=farm)
    [season] = Farm.open(farm).seasons()
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            yieldsat.import_scenes(source / "scenes", farm=farm, **options)
        assert not season.has("sentinel2")
    else:
        ignored = yieldsat.import_scenes(source / "scenes", farm=farm, **options)["ignored"]
        found = level(season, "B04"), level(season, "B08"), ignored
        assert found == pytest.approx(outcome, rel=0.01)
        assert (cube(season).scl[0][field_mask(season)] == 4).all()
