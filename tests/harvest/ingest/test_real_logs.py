import numpy as np
import pandas as pd
import pytest
from support.freising import freising_farm
from support.harvests import add, seasons_of

from yieldsat.core.gis.rasters import read_raster


def test_freising_wheat_matches_the_independent_rasters(shared_data, farm):
    source = shared_data / "freising"
    table = pd.read_csv(source / "fields.csv", index_col="field")
    seasons = freising_farm(shared_data, farm, scenes=False).seasons()
    assert {season.field: str(season.harvest_date) for season in seasons} == dict(
        table["harvest_date"]
    )
    errors = []
    for season in (season for season in seasons if season.crop == "wheat"):
        reference = read_raster(source / "yield_10m" / f"{season.field}.tif")
        ours = read_raster(season.path("yield"), reference.grid).first
        errors += list(np.abs(ours - reference.first)[np.isfinite(reference.first)])
    assert len(errors) == 9466
    assert np.mean(np.array(errors) <= 0.01) >= 0.99


def test_five_years_are_one_field_and_a_wrong_clock_yields_to_the_names(shared_data, farm):
    add(shared_data / "harvest" / "agleader-text-5-seasons", farm)
    seasons = seasons_of(farm).values()
    assert sorted(season.year for season in seasons) == [2007, 2008, 2009, 2010, 2012]
    assert len({season.field_id for season in seasons}) == 1


def test_two_exports_of_one_run_count_once(shared_data, farm, tmp_path):
    folder = shared_data / "harvest" / "deere-corn-polygons"
    (both,) = add(folder, farm)["seasons"]
    (single,) = add(next(folder.glob("*Polygon*")), tmp_path / "one")["seasons"]
    assert abs(both["logged_tonnes"] / single["logged_tonnes"] - 1) < 0.02


@pytest.mark.parametrize("year", [2008, 2009])
def test_logged_tonnes_are_the_sensors(shared_data, farm, year):
    log = shared_data / "harvest" / "agleader-text-5-seasons" / f"{year}-basswood.txt"
    add(log, farm)
    (season,) = seasons_of(farm).values()
    record = season.record("yield")
    pounds_a_second, seconds, moisture = pd.read_csv(log, header=None)[[2, 4, 7]].T.to_numpy()
    pounds = pounds_a_second * seconds * (100 - moisture) / (100 - record["moisture_basis"])
    assert record["logged_tonnes"] == pytest.approx(pounds.sum() * 0.45359237e-3, rel=0.002)
