"""Real yields of regions and of smallholders' fields. The benchmark `years` runs all of them."""

import pandas as pd
from support import panels


def test_spanish_regions_are_forecast_better_than_by_their_own_average(shared_data, tmp_path):
    farm, truth = panels.region_farm(shared_data, "wheat-ES", tmp_path / "all", last_year=2005)
    tables = []
    for year in (2017, 2018, 2019):
        part = panels.window(farm, year - 2, year, tmp_path / str(year))
        tables.append(panels.forecast(part, truth, "wheat-ES", year, trained=False)[0])
    assert panels.error_ratio(pd.concat(tables)) < 0.85
    assert 0.8 < panels.coverage(pd.concat(tables)) < 0.97


def test_where_imagery_says_nothing_it_does_no_harm_and_says_so(shared_data, tmp_path):
    farm, truth = panels.ghana_farm(shared_data, tmp_path / "all")
    part = panels.window(farm, 2021, 2023, tmp_path / "part")
    table, summary = panels.forecast(part, truth, "ghana-maize", 2023, trained=True)
    assert panels.error_ratio(table, "plain") < 1.05
    assert "no skill" in summary
