import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.stats import kruskal, norm
from support import dataset

import yieldsat
from yieldsat.core.common.errors import InputError
from yieldsat.core.dataset.shift.statistics import compare, dunn_test, embed, shifted
from yieldsat.core.farm.season import Review, save_review
from yieldsat.core.simulation import simulate_farm


def test_dunn_with_holm_matches_the_textbook_formula():
    seasons = pd.DataFrame({"year": np.repeat([2020, 2021, 2022], 4), "yield": np.arange(12.0)})
    result = compare(seasons, "year")
    error = np.sqrt(12 * 13 / 12 * (1 / 4 + 1 / 4))
    assert result.pairs.loc["2020", "2022"] == pytest.approx(3 * 2 * norm.sf(8 / error))
    assert result.pairs.loc["2020", "2021"] == pytest.approx(2 * 2 * norm.sf(4 / error))
    assert result.statistic == pytest.approx(12 / (12 * 13) * 4 * (16 + 0 + 16))


def test_small_groups_and_equal_yields_are_not_tested():
    seasons = pd.DataFrame({"region": list("aaabbbc"), "yield": [1, 2, 3, 4, 5, 6, 7.0]})
    assert compare(seasons, "region").too_small == ["c"]
    assert compare(seasons[2:], "region") is None
    assert compare(seasons.assign(**{"yield": 5.0}), "region") is None


def test_one_marginal_result_among_many_tests_is_no_verdict():
    marginal, none = (
        compare(pd.DataFrame({"year": np.repeat([2020, 2021], 4), "yield": yields}), "year")
        for yields in ([1, 2, 3, 4, 5, 6, 7, 8], [1, 4, 5, 8, 2, 3, 6, 7])
    )
    assert shifted([("wheat", marginal)]) == ["wheat"]
    assert shifted([("wheat", marginal), ("rye", none), ("oats", none)]) == []


def test_years_and_regions_are_compared_within_a_crop(tmp_path):
    farm = simulate_farm(
        tmp_path / "farm",
        fields=12,
        years=(2021, 2022),
        crops=("wheat", "soybean"),
        field_ha=1,
        revisit_days=20,
        cloudiness=0.2,
        products=("yield", "sentinel2"),
    )
    for season in farm.seasons():
        if season.region == "Region 1":
            save_review(season.folder, Review(corrections={"region": "<b>$Müller$</b>"}))
    result = yieldsat.analyse_shift(farm.folder, output=tmp_path / "shift.html")
    tests = {(test["scope"], test["factor"]): test for test in result["tests"]}
    assert len(tests) == 5 and tests["All seasons", "crop"]["p"] < 1e-4
    wheat = [season for season in farm.seasons() if season.crop == "wheat"]
    means = [[s.record("yield")["mean"] for s in wheat if s.year == year] for year in (2021, 2022)]
    assert tests["Wheat, Germany", "year"]["p"] == pytest.approx(kruskal(*means).pvalue)
    page = (tmp_path / "shift.html").read_text("utf-8")
    assert "24 of these seasons are simulated" in page and "each dot is a season" in page
    assert "&lt;b&gt;$Müller$" in page and "<b>$" not in page


def test_a_farm_without_imagery_still_gets_its_tests(tmp_path):
    farm = simulate_farm(tmp_path / "farm", fields=3, regions=1, field_ha=1, products=["yield"])
    result = yieldsat.analyse_shift(farm.folder, output=tmp_path / "shift.html")
    assert [test["factor"] for test in result["tests"]] == ["year"]
    with pytest.raises(InputError, match="nothing to compare"):
        yieldsat.analyse_shift(farm.folder, output=tmp_path / "one.html", years=[2021])


def test_a_steps_file_is_analysed_in_place(tmp_path):
    names = {f"Germany_DUP3_farm{n % 2}_field{n}_wheat_2019": 12 + n / 10 for n in range(6)}
    dataset.steps_file(tmp_path / "Germany" / "a.nc", names, gain=0.5)
    (test,) = yieldsat.analyse_shift(tmp_path, output=tmp_path / "shift.html")["tests"]
    assert (test["factor"], test["seasons"]) == ("region", 6)
    assert test["p"] == pytest.approx(kruskal([0, 2, 4], [1, 3, 5]).pvalue)


def test_the_map_keeps_like_seasons_together_and_skips_those_without_imagery():
    kinds = np.repeat([0, 1], 10)
    profiles = np.random.default_rng(0).normal(kinds[:, None], 1, (20, 120))
    profiles[-1] = np.nan
    places = embed(profiles, seed=0)
    assert np.isnan(places[-1]).all()
    _, nearest = KDTree(places[:-1]).query(places[:-1], k=2)
    assert (kinds[nearest[:, 1]] == kinds[:-1]).all()
    assert embed(profiles[:5], seed=0) is None


def test_dunns_test_gives_the_values_of_scikit_posthocs():
    groups = {"a": [1, 2, 2, 3, 5], "b": [2, 5, 5, 6], "c": [6, 7, 8, 8, 9, 9]}
    pairs = dunn_test({name: np.array(values) for name, values in groups.items()})
    expected = [0.3415771, 0.003931998, 0.08546975]
    np.testing.assert_allclose(pairs.to_numpy()[np.triu_indices(3, 1)], expected, rtol=1e-6)
    assert pairs.equals(pairs.T)
