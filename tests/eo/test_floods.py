"""A field under water has no clear pixel, and yet must be seen."""

import shapely
from support.services_farm import add_seasons, days, download, plot
from support.services_imagery import Scene, Tile

import yieldsat
from yieldsat.core.farm.visits import scouting_of
from yieldsat.core.gis.crs import LON_LAT, reproject

TILE = Tile()


def test_a_field_that_is_all_under_water_is_listed_for_a_visit(farm, services):
    (season,) = add_seasons(farm, harvest=None)
    services.scenes = [Scene("2023-05-26T10:17:00"), Scene("2023-05-31T10:17:00", flood=TILE.box)]
    yieldsat.update_farm(farm, as_of="2023-06-01", output=farm.with_name("out"))
    (visit,) = scouting_of(season).visits
    assert (visit.kind, str(visit.seen)) == ("field", "2023-05-31")


def test_a_pond_between_clouds_costs_no_download(farm, services):
    (season,) = add_seasons(farm)
    pond = reproject(plot(metres=60), LON_LAT, TILE.crs)
    cloudy = Scene("2023-05-31T10:17:00", flood=pond, cloud=shapely.difference(TILE.box, pond))
    services.scenes = [Scene("2023-05-26T10:17:00"), cloudy]
    download(season)
    assert days(season) == ["2023-05-26"]
