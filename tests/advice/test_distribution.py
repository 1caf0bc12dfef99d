from dataclasses import replace
from datetime import date

import numpy as np
import pytest
import torch
from shapely.geometry import shape
from support.advice import plot, warnings_given, write_polygons

import yieldsat
from yieldsat.core.common.errors import InputError
from yieldsat.core.common.scenes import BANDS, SCL_CLOUD, SCL_VEGETATION, Scenes
from yieldsat.core.common.yield_pattern import SLOPE, relative_yield
from yieldsat.core.farm.cube import write_scenes
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.new_seasons import add_ready_made
from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.crs import LON_LAT, reproject
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.simulation import simulate_farm, true_yield


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    return simulate_farm(
        tmp_path_factory.mktemp("farm"),
        fields=2,
        years=(2022, 2023),
        regions=1,
        revisit_days=15,
        cloudiness=0.2,
        products=("truth", "sentinel2"),
    )


def distribute(tmp_path, farm, table=None, **settings):
    if table:
        settings["totals"] = tmp_path / "totals.csv"
        settings["totals"].write_text(table, "utf-8")
    return yieldsat.distribute_total(farm.folder, output=tmp_path / "out.tif", **settings)


def pixels(path, season):
    return read_raster(path, season.grid).first[field_mask(season)]


def scenes_with(ndmi, dates=("2023-05-01", "2023-05-20", "2023-06-10")):
    scenes = Scenes.blank(np.array(dates, "datetime64[D]"), ndmi.shape)
    scenes.reflectance[:] = 500
    scenes.reflectance[:, BANDS.index("B08")] = 4000
    scenes.reflectance[:, BANDS.index("B11")] = np.round(4000 * (1 - ndmi) / (1 + ndmi))
    scenes.scl[:] = SCL_VEGETATION
    return scenes


def add_field(farm, name, boundary, cloudy=False):
    dates = {"seeding_date": None, "harvest_date": date(2023, 7, 20)}
    (season,) = add_ready_made(
        farm, [{"field": name, "crop": "wheat", "boundary": boundary} | dates]
    )
    scenes = scenes_with(np.random.default_rng(0).uniform(0.2, 0.5, season.grid.shape))
    if cloudy:
        scenes.scl[:] = SCL_CLOUD
    write_scenes(season.path("sentinel2"), scenes, season.grid)
    return season


def test_pixels_add_up_to_each_weight_and_follow_the_true_yield(tmp_path, farm):
    table = (
        "Weighbridge\n\nSchlag;Jahr;Tonnen;Feuchte\nfield 01;2022;40,5;\n"
        "FIELD 02;2022;14;20\nField 02;2022;20;20\nSumme;;74,5;\n"
    )
    results = distribute(tmp_path, farm, table)
    seasons = [season for season in farm.seasons() if season.year == 2022]
    for season, tonnes in zip(seasons, (40.5, 34 * 80 / 85), strict=True):
        values = pixels(results["output"], season)
        assert values.sum() / 100 == pytest.approx(tonnes, rel=1e-5)
        assert np.corrcoef(values, true_yield(season)[field_mask(season)])[0, 1] > 0.5
    assert read_raster(results["output"]).tags["moisture_basis"] == "15"


def test_with_a_model_its_pattern_is_spread(tmp_path):
    settings = {"years": (2023,), "regions": 1, "field_ha": 2, "revisit_days": 15}
    farm = simulate_farm(tmp_path / "farm", fields=4, products=("yield", "sentinel2"), **settings)
    model = yieldsat.train(farm=farm.folder, output=tmp_path / "a.model")["output"]
    season = farm.seasons()[0]
    predicted = yieldsat.predict(model=model, farm=farm.folder, output=tmp_path / "p.tif")
    results = distribute(tmp_path, farm, f"field,tonnes\n{season.field},9", model=model)
    pattern = pixels(predicted["output"], season)
    # The tools use different numbers of threads, and rounding can change a tree's answer.
    expected = pytest.approx(pattern * 900 / pattern.sum(), rel=0.01)
    assert pixels(results["output"], season) == expected
    if not torch.backends.mps.is_available():
        with pytest.raises(InputError, match="`device`"):
            distribute(tmp_path, farm, model=model, device="mps")


def test_without_totals_the_latest_season_is_labelled_relative(tmp_path, farm):
    results = distribute(tmp_path, farm)
    raster = read_raster(results["output"])
    assert raster.units == {"relative_yield": "1 = field mean"}
    assert raster.tags["year"] == "2023"
    assert pixels(results["output"], farm.seasons()[0]).mean() == pytest.approx(1)
    with pytest.raises(InputError, match="relative yield"):
        yieldsat.field_report(input=results["output"], output=tmp_path / "pack")


def test_polygons_use_the_imagery_that_the_farm_holds(tmp_path):
    farm = Farm.open_or_create(tmp_path / "farm")
    season = add_field(farm, "Top", reproject(plot(0, 0, 200, 100), "EPSG:32632", LON_LAT))
    polygons = write_polygons(tmp_path / "f.gpkg", [shape(season.boundary)], LON_LAT, field=["Top"])
    details = {"crop": "wheat", "harvest_date": "2023-07-20"}
    results = distribute(tmp_path, farm, "field,tonnes\nTop,16", input=polygons, **details)
    assert pixels(results["output"], season).mean() == pytest.approx(8)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("field,tonnes\nField 01,40", "Add a column 'year'"),
        ("field,year,tonnes\nField 9,2022,40", "'Field 9, 2022', which is no field"),
        ("field,year,tonnes\nField 01,2022,40000", "more than wheat yields"),
        ("field,year,tonnes\nField 01,2022,-4", "negative"),
        ("field,year,tonnes (t/ha)\nField 01,2022,8", "t/ha"),
        ("field,year,tonnes,moisture\nField 01,2022,40,150", "per cent"),
        ("field,year,weight\nField 01,2022,40", "column named 'tonnes'"),
        ("field,year,tonnes\nField 01,2022,40\nField 01,2023,41", "ground of another season"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, farm, table, message):
    with pytest.raises(InputError, match=message):
        distribute(tmp_path, farm, table)
    assert not (tmp_path / "out.tif").exists()


def test_totals_hold_for_tiny_overlapping_and_cross_zone_fields(tmp_path):
    farm = Farm.open_or_create(tmp_path / "farm")
    shapes = {
        "a": plot(0, 0, 200, 100),
        "overlap": plot(180, 0, 200, 100),
        "tiny": plot(501, 1, 3, 3),
        "next zone": plot(24_000, 0, 200, 100),
        "cloudy": plot(0, 300, 200, 100),
    }
    seasons = [
        add_field(farm, name, reproject(area, "EPSG:32632", LON_LAT), name == "cloudy")
        for name, area in shapes.items()
    ]
    assert len({season.grid.crs for season in seasons}) == 2
    table = "field,tonnes\na,16\noverlap,14\ntiny,0.007\nnext zone,12\ncloudy,9"
    with warnings_given() as given:
        results = distribute(tmp_path, farm, table)
    assert np.nansum(read_raster(results["output"]).first) / 100 == pytest.approx(42.007, rel=1e-5)
    assert results["skipped"] == ["cloudy_wheat_2023"]
    assert "shares its ground" in given[0]
    assert "No clear scene" in given[1]
    with pytest.raises(InputError, match="No clear scene"):
        distribute(tmp_path, farm, table, fields="cloudy")


def test_a_cover_crop_is_not_taken_for_a_crop_without_a_harvest_date(tmp_path):
    farm = Farm.open_or_create(tmp_path / "farm")
    boundary = reproject(plot(0, 0, 200, 100), "EPSG:32632", LON_LAT)
    dates = {"seeding_date": date(2022, 10, 10), "harvest_date": None}
    (season,) = add_ready_made(
        farm, [{"field": "a", "crop": "wheat", "boundary": boundary} | dates]
    )
    even = scenes_with(np.full(season.grid.shape, 0.4), ("2023-06-01", "2023-10-20"))
    even.reflectance[1, BANDS.index("B11"), :, :10] = 3000
    write_scenes(season.path("sentinel2"), even, season.grid)
    assert pixels(distribute(tmp_path, farm)["output"], season) == pytest.approx(1)


def test_the_pattern_follows_differences_of_the_index_even_around_zero():
    inside = np.ones((20, 20), bool)
    for level in (0.0, 0.4):
        ndmi = np.tile(np.repeat([level - 0.05, level + 0.05], 10), (20, 1))
        relative = relative_yield(scenes_with(ndmi), inside)
        assert relative[10, [0, -1]] == pytest.approx(
            1 + SLOPE * np.array([-0.05, 0.05]), abs=0.001
        )


def test_clouds_and_neighbours_leave_no_mark():
    inside = np.pad(np.ones((16, 16), bool), 2)
    scenes = scenes_with(np.where(inside, 0.4, -0.3))
    scenes.scl[1, :6, :6] = scenes.scl[:, 9, 9] = SCL_CLOUD
    scenes.reflectance[1, :, :6, :6] = 9000
    assert relative_yield(scenes, inside)[inside] == pytest.approx(1)
    bare = replace(scenes, reflectance=np.full_like(scenes.reflectance, 2000))
    assert relative_yield(bare, inside) is None
    assert relative_yield(scenes.select(np.zeros(3, bool)), inside) is None


def test_without_a_table_the_stored_totals_are_spread(tmp_path):
    farm = Farm.open_or_create(tmp_path / "farm")
    for name, east in (("a", 0), ("b", 400)):
        add_field(farm, name, reproject(plot(east, 0, 200, 100), "EPSG:32632", LON_LAT))
    (tmp_path / "tickets.csv").write_text("field,year,tonnes,moisture\na,2023,17,20\n")
    yieldsat.add_totals(tmp_path / "tickets.csv", farm=farm.folder)
    with warnings_given() as given:
        results = distribute(tmp_path, farm)
    assert np.nansum(read_raster(results["output"]).first) / 100 == pytest.approx(16, rel=1e-5)
    assert given == ["Left out, with no usable weighed total: b."]
    relative = distribute(tmp_path, farm, relative=True)
    assert (relative["count"], relative["tonnes"]) == (2, None)
