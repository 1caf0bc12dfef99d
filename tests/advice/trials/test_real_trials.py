import pytest

import yieldsat

# From statsmodels 0.15: ols("yield / 10 ~ nitro + I(nitro**2) + C(rep) + C(topo)") on all of a
# year's points. Each is the gain from 100 kg/ha in t/ha, and the optimum at the authors' prices.
INDEPENDENT = {1999: (0.793, 72.6), 2001: (0.571, 43.3)}


@pytest.mark.parametrize("year", INDEPENDENT)
def test_las_rosas_agrees_with_an_independent_fit(shared_data, tmp_path, year):
    result = yieldsat.compare_yield(
        shared_data / "trials" / "las-rosas" / "lasrosas.corn.txt",
        years=year,
        yield_unit="qq/ha",
        by="nitro",
        zone_column="topo",
        price=68.5,
        input_price=0.4348,
        output=tmp_path,
    )
    curve, (gain, optimum) = result["response"], INDEPENDENT[year]
    differences = [effect["difference"] for effect in result["effects"]]
    assert differences == sorted(differences)
    assert result["effects"][0]["lower"] > 0
    assert result["is_experiment"]
    assert {effect["plots"] for effect in result["effects"]} == {3}
    assert 100 * curve["linear"] + 100**2 * curve["quadratic"] == pytest.approx(gain, rel=0.12)
    assert curve["lower"] < optimum < curve["upper"]
    assert [zone["zone"] for zone in result["zones"]] == ["E", "HT", "LO", "W"]


def test_gartner_by_soil_is_an_observation(shared_data, tmp_path):
    folder = shared_data / "trials" / "gartner"
    result = yieldsat.compare_yield(
        folder / "gartner.corn.txt",
        columns="flow=mass",
        header_width=9.144,
        treatments=folder / "soils.shp",
        by="MUSYM",
        output=tmp_path,
    )
    assert not result["is_experiment"]
    assert 8 < result["control_yield"] < 9
    assert min(result["effects"], key=lambda effect: effect["upper"])["treatment"] == "211"


def test_logged_rates_fall_into_the_trials_five_targets(shared_data, tmp_path):
    folder = shared_data / "trials" / "as-applied"
    result = yieldsat.compare_yield(
        folder / "yield.shp",
        crop="soybean",
        moisture_basis=13,
        treatments=folder / "as-applied.shp",
        by="Tgt_Rate_k",
        control="1300",
        output=tmp_path,
    )
    rates = [effect["rate"] for effect in result["effects"]]
    assert rates == pytest.approx([900, 1100, 1450, 1600], abs=5)
    assert result["is_experiment"]


def test_a_log_without_a_swath_asks_for_the_header_width(shared_data, tmp_path):
    path = shared_data / "trials" / "gartner" / "gartner.corn.txt"
    with pytest.raises(ValueError, match="set `header_width`"):
        yieldsat.compare_yield(path, columns="flow=mass", by="elev", output=tmp_path)
