from datetime import date

import geopandas as gpd
import pytest
import shapely
from support.harvests import UTM, add, drive, rectangle, save, save_polygons, seasons_of

import yieldsat
from yieldsat import InputError
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.gis.crs import LON_LAT

SOWN = {"crop": "wheat", "seeding_date": "2022-10-05"}


@pytest.fixture
def add_fields(tmp_path, farm):
    def run(shapes, crs=UTM, given=SOWN, **columns):
        path = save_polygons(tmp_path / "fields.gpkg", shapes, crs, **columns)
        yieldsat.add_fields(path, farm=farm, **given)
        return list(seasons_of(farm).values())

    return run


def test_attributes_are_recognised_and_a_repeat_updates(add_fields):
    columns = {"Lote": ["Norte"], "Cultivo": ["Soja"], "Fecha siembra": ["25/11/2022"]}
    shapes = [shapely.box(-62, -33, -61.99, -32.99)]
    (season,) = add_fields(shapes, LON_LAT, {}, **columns)
    assert (season.id, season.harvest_date) == ("Norte_soybean_2023", None)
    (season,) = add_fields(shapes, LON_LAT, {"crop": "soybean", "harvest_date": "2023-04-10"})
    assert (season.field, season.seeding_date) == ("Norte", date(2022, 11, 25))
    assert season.harvest_date == date(2023, 4, 10)


@pytest.mark.parametrize(
    ("shape", "crs", "hectares"),
    [
        (rectangle(1, 1, 3, 3), UTM, 0.0009),
        (shapely.MultiPolygon([rectangle(), rectangle(300)]), UTM, 2),
        (shapely.Polygon(shapely.get_coordinates(rectangle())[[0, 2, 1, 3]]), UTM, 0.5),
        (shapely.force_3d(rectangle(), 400), UTM, 1),
        (shapely.box(11.999, 48, 12.001, 48.001), LON_LAT, 1.66),
        (shapely.box(-50.001, -0.001, -50, 0.001), LON_LAT, 2.46),
    ],
    ids=["tiny", "parts", "bow tie", "heights", "UTM border", "equator"],
)
def test_odd_polygons_get_their_area_and_pixels(add_fields, shape, crs, hectares):
    (season,) = add_fields([shape], crs)
    assert season.area_ha == pytest.approx(hectares, rel=0.01)
    assert field_mask(season).sum() == pytest.approx(max(100 * hectares, 1), rel=0.1)
    assert season.grid.left % 10 == season.grid.top % 10 == 0


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize(
    ("shapes", "crs", "message"),
    [
        ([], UTM, "no features"),
        ([rectangle()], None, "no CRS"),
        ([rectangle()], LON_LAT, "do not fit its CRS"),
        ([shapely.box(41, -94, 41.01, -93.99)], LON_LAT, "swapped"),
        ([rectangle().centroid], UTM, "no polygons"),
        ([shapely.MultiPolygon([rectangle(), rectangle(9000, 9000)])], UTM, "scattered over 9 km"),
        ([shapely.Polygon([(0, 0), (11, 48), (11.01, 48)])], LON_LAT, "stray"),
    ],
)
def test_a_faulty_layer_is_refused_with_its_cause(add_fields, farm, shapes, crs, message):
    with pytest.raises(InputError, match=message):
        add_fields(shapes, crs)
    assert not farm.exists()


def test_one_faulty_polygon_adds_none(add_fields, farm):
    with pytest.raises(InputError, match="Field 2 needs a `seeding_date`"):
        add_fields(
            [rectangle(), rectangle(500)], given={"crop": "rye"}, seeding_date=["2022-10-05", None]
        )
    assert not farm.exists()


def test_a_polygon_of_an_unknown_crop_is_named_and_stops_no_other(add_fields, caplog):
    given, shapes = {"seeding_date": "2022-10-05"}, [rectangle(), rectangle(500), rectangle(900)]
    with pytest.raises(InputError, match="Field 1: Unknown crop 'moonbeans'"):
        add_fields(shapes, given=given, crop=["moonbeans"] * 3)
    (season,) = add_fields(shapes, given=given, crop=["wheat", "moonbeans", None])
    assert season.crop == "wheat"
    assert "Field 2 (moonbeans)" in caplog.text and "Field 3 (no crop)" in caplog.text


def test_names_cannot_leave_the_farm_or_collide(add_fields, farm):
    names = ["../up", "a/b", "A:B", "con"]
    seasons = add_fields([rectangle(200 * index) for index in range(4)], field=names)
    assert sorted(season.field for season in seasons) == sorted(names)
    assert len({season.id.casefold() for season in seasons}) == 4
    assert {season.folder.parent for season in seasons} == {farm}


def test_a_table_cannot_put_the_harvest_after_its_log(add_fields, stick, farm):
    add(save(stick / "a.csv", drive()), farm)
    (season,) = add_fields([rectangle()], given={"crop": "wheat", "harvest_date": "2023-08-10"})
    assert (season.harvest_date, season.traced) == (date(2023, 7, 20), False)


def test_a_log_across_a_utm_border_is_mapped_whole(stick, farm):
    log = drive(width=200)
    add(
        save(stick / "a.csv", log.assign(Longitude=log.Longitude - log.Longitude.mean() + 12)), farm
    )
    (season,) = seasons_of(farm).values()
    assert season.area_ha == pytest.approx(2, rel=0.02)
    assert season.record("yield")["removed"] == {}
    assert gpd.read_file(season.path("points")).crs == season.grid.crs
