"""Which falls of a canopy are listed, and which are not."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from support.canopy import cover, disc
from support.learning import change_scenes, copied

from yieldsat.core.common.scenes import BANDS
from yieldsat.core.farm.cube import growing_scenes
from yieldsat.core.farm.geometry import field_mask
from yieldsat.core.farm.visits import scouting_of
from yieldsat.core.learning.prediction import past_of
from yieldsat.core.learning.scouting.visits import LEAST_CANOPY, scout, update_scouting
from yieldsat.core.simulation import simulate_farm

SIZE = {"fields": 4, "regions": 1, "field_ha": 3, "products": ("sentinel2",)}
STRUCK, DAY = "2023-05-14", date(2023, 5, 20)


@pytest.fixture(scope="module")
def clear(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scouting") / "farm"
    return simulate_farm(folder, years=[2023], cloudiness=0, **SIZE)


@pytest.fixture
def seasons(clear, tmp_path):
    return copied(clear, tmp_path / "farm").seasons()


def kinds(seasons, day=DAY):
    past = past_of(seasons, None)
    return [[visit.kind for visit in scout(season, past, day).visits] for season in seasons]


def look(seasons, day=DAY):
    return scout(seasons[0], past_of(seasons, None), day)


def last_day(season, day=DAY):
    return growing_scenes(season, day).dates[-1].item()


def at(scenes, day):
    return scenes.scl[scenes.dates.tolist().index(day)]


def test_a_field_is_listed_unless_its_neighbours_fell_too(seasons):
    cover(seasons[0], "straw", 0.6, STRUCK)
    assert kinds(seasons) == [["field"], [], [], []]
    for season in seasons[1:]:
        cover(season, "straw", 0.6, STRUCK)
    assert not any(kinds(seasons))


def test_a_lone_field_is_compared_with_its_own_earlier_years(tmp_path):
    farm = simulate_farm(tmp_path, years=[2022, 2023], cloudiness=0, **SIZE | {"fields": 1})
    earlier, season = farm.seasons()
    cover(season, "straw", 0.6, "2023-04-24")
    assert kinds([earlier, season], date(2023, 4, 30))[1] == ["field"]
    cover(earlier, "straw", 0.7, "2022-04-24")  # such as a grazing that comes every year
    assert kinds([earlier, season], date(2023, 4, 30))[1] == []


@pytest.mark.parametrize(("what", "share"), [("haze", 0.25), ("shadow", 0.6), ("cloud", 1)])
def test_the_sky_is_no_damage_even_if_it_returns_in_every_scene(seasons, what, share):
    """The screen for shadows and haze gives in after two scenes."""
    cover(seasons[0], what, share, "2023-05-01")
    cover(seasons[1], what, share, "2023-05-01", where=disc(seasons[1]))
    assert not any(kinds(seasons))


@pytest.mark.parametrize(("what", "kind"), [("wet soil", 5), ("wet soil", 2), ("water", 6)])
def test_drowned_ground_is_listed_at_once_though_it_is_as_dark_as_a_shadow(seasons, what, kind):
    patch, day = disc(seasons[0]), last_day(seasons[0])
    cover(seasons[0], "water", 0.5, day, where=disc(seasons[0], 4.5) & ~patch)  # its rim
    cover(seasons[0], what, 1, day, where=patch)
    change_scenes(seasons[0], lambda scenes: np.copyto(at(scenes, day), kind, where=patch))
    (visit,) = look(seasons).visits
    assert (visit.kind, visit.area_ha, visit.seen) == ("patch", 0.37, day)


def test_a_flood_is_not_taken_for_ripening(seasons):
    lone, day = seasons[:1], last_day(seasons[0], date(2023, 6, 5))
    cover(seasons[0], "straw", 1, day)
    assert look(lone, day).is_ripening
    cover(seasons[0], "water", 1, day)
    assert kinds(lone, day) == [["field"]]


@pytest.mark.parametrize("until", [date(2023, 3, 1), date(2023, 6, 5)], ids=["young", "ripe"])
def test_open_water_is_listed_in_a_crop_of_any_age(seasons, until):
    lone, day = seasons[:1], last_day(seasons[0], until)
    if until.month == 3:
        cover(seasons[0], "soil", 0.7, "2022-01-01")
    else:
        cover(seasons[0], "straw", 1, day)
    cover(seasons[0], "water", 1, day, where=disc(seasons[0]))
    (visit,) = look(lone, day).visits
    assert (visit.kind, visit.area_ha, look(lone, day).is_ripening) == ("patch", 0.37, False)
    assert (visit.ndvi_before < LEAST_CANOPY) == (until.month == 3)
    cover(seasons[0], "water", 1, day)
    assert kinds(lone, day) == [["field"]]


def test_the_water_of_a_young_paddy_is_no_damage(seasons):
    day = last_day(seasons[0], date(2023, 3, 1))
    cover(seasons[0], "soil", 0.7, "2022-01-01")
    cover(seasons[0], "water", 1, day)
    assert kinds(seasons[:1], day) == [["field"]]
    assert kinds([replace(seasons[0], crop="rice")], day) == [[]]


def most_of(season):
    inside = field_mask(season)
    columns = np.indices(inside.shape)[1]
    return columns <= np.quantile(columns[inside], 0.6)


def test_damage_on_most_of_a_field_is_outlined(seasons):
    cover(seasons[0], "straw", 1, STRUCK, where=most_of(seasons[0]))
    (visit,) = look(seasons).visits
    assert visit.kind == "patch" and 0.4 < visit.area_ha / seasons[0].area_ha < 0.65
    assert abs(visit.change_elsewhere) < 0.1


def test_a_flood_on_most_of_a_ripening_field_is_outlined(seasons):
    day = last_day(seasons[0], date(2023, 6, 5))
    cover(seasons[0], "straw", 1, day)
    cover(seasons[0], "water", 1, day, where=most_of(seasons[0]))
    (visit,) = look(seasons[:1], day).visits
    assert visit.kind == "patch" and 0.4 < visit.area_ha / seasons[0].area_ha < 0.65


def test_water_between_the_plants_is_unchecked_in_one_scene_and_listed_in_two(seasons):
    patch, day = disc(seasons[0]), last_day(seasons[0])
    cover(seasons[0], "water", 0.7, day, where=patch)
    assert (look(seasons).visits, look(seasons).hidden_ha) == ([], 0.37)
    later = look(seasons, last_day(seasons[0], DAY + timedelta(5)))
    assert ([visit.area_ha for visit in later.visits], later.hidden_ha) == ([0.37], 0)


def test_a_field_whose_newest_scene_is_screened_has_not_been_seen(seasons):
    assert (look(seasons).seen, look(seasons).hidden_ha) == (last_day(seasons[0]), 0)
    cover(seasons[0], "shadow", 0.6, last_day(seasons[0]))
    stored = update_scouting(seasons[0], past_of(seasons, None), DAY)
    assert stored.seen is None and stored.hidden_ha > 1
    assert scouting_of(replace(seasons[0], harvest_date=None), DAY) == stored


def test_flowers_are_no_damage(seasons):
    def flower(scenes):
        for band in ("B03", "B04"):
            scenes.reflectance[scenes.dates >= np.datetime64(STRUCK), BANDS.index(band)] += 900

    change_scenes(seasons[0], flower)
    assert not any(kinds(seasons))


def test_a_patch_stays_listed_through_a_cloudy_week(seasons):
    cover(seasons[0], "soil", 0.6, STRUCK, where=disc(seasons[0]))
    cover(seasons[0], "cloud", 1, "2023-05-21")
    assert kinds(seasons, DAY + timedelta(7))[0] == ["patch"]
    assert scout(seasons[0], past_of(seasons, None), DAY + timedelta(28)).seen is None


@pytest.mark.parametrize("late", [-20, 15])
def test_a_year_of_clouds_ripening_and_harvest_lists_nothing(tmp_path, late):
    weather = {"missed_shadows": 0.3, "late_days": {2023: late}, "crops": ("wheat", "corn")}
    seasons = simulate_farm(tmp_path, years=[2023], **SIZE, **weather).seasons()
    seasons = [replace(season, harvest_date=None) for season in seasons]  # not yet entered
    weeks = (date(2023, 4, 1) + timedelta(weeks=number) for number in range(32))
    assert not [day for day in weeks if any(kinds(seasons, day))]
