import numpy as np
import pandas as pd
import pytest
from support.advice import pdf_text, plot, store_prediction, stripes, write_map, write_polygons

import yieldsat
from yieldsat.core.common.errors import InputError
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.simulation import simulate_farm


@pytest.fixture
def wheat(tmp_path):
    """Three strips of 3 ha that yield 6, 8 and 10 t/ha."""
    return write_map(tmp_path / "wheat.tif", stripes(6, 8, 10), crop="wheat", year=2023)


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    settings = {"fields": 2, "years": (2022, 2023), "regions": 2, "products": ("yield",)}
    return simulate_farm(tmp_path_factory.mktemp("farm"), **settings)


def test_pixels_add_up_to_tonnes_times_price_less_costs(wheat, tmp_path):
    paths = {"output": tmp_path / "profit.tif", "table": tmp_path / "fields.csv"}
    result = yieldsat.profit_map(wheat, price=200, costs=1400, **paths)
    assert np.nansum(read_raster(paths["output"]).first) / 100 == pytest.approx(72 * 200 - 9 * 1400)
    assert (result["profit"], result["losing_ha"]) == pytest.approx((1800, 3), rel=1e-4)
    (row,) = pd.read_csv(paths["table"]).to_dict("records")
    assert (row["tonnes"], row["break_even_t_ha"], row["profit"]) == pytest.approx((72, 7, 1800))


def test_a_prescription_costs_what_it_applies(wheat, tmp_path):
    zones = write_polygons(
        tmp_path / "zones.gpkg", [plot(0, 0, 100, 300), plot(100, 0, 200, 300)], zone=[1, 2]
    )
    made = yieldsat.prescription(zones=zones, rates="100, 250", output=tmp_path / "rx")
    for rates in (made["map"], *(tmp_path / "rx" / "Rx").glob("*.shp")):
        result = yieldsat.profit_map(
            wheat, price=200, costs=1000, rates=rates, input_price=2, output=tmp_path / "p.tif"
        )
        assert result["summary"][0]["costs"] == pytest.approx(9000 + 2 * 1800, rel=1e-4)


def test_bushels_and_acres(wheat, tmp_path):
    result = yieldsat.profit_map(wheat, price=6, costs=500, unit="bu/ac", output=tmp_path / "p.tif")
    assert result["profit"] == pytest.approx(72 * 36.7437 * 6 - 9 * 2.47105 * 500, rel=1e-4)
    assert np.nanmean(read_raster(result["output"]).bands["break_even"]) == pytest.approx(500 / 6)


def test_ground_that_lost_money_in_most_years(wheat, tmp_path):
    maps = [
        wheat,
        write_map(tmp_path / "b.tif", stripes(6, 4, 9), crop="wheat", year=2022),
        write_map(tmp_path / "c.tif", stripes(4, 4, 2), crop="rapeseed", year=2021),
    ]
    given = {"costs": 1400, "output": tmp_path / "p.tif"}
    result = yieldsat.profit_map(maps, price="wheat=200, wheat 2022=220, Raps=450", **given)
    assert [row["losing_ha"] for row in result["summary"]] == pytest.approx([3, 6, 3], rel=1e-4)
    assert result["losing_ha"] == pytest.approx(3, rel=1e-4)
    with pytest.raises(InputError, match="Give each a `price`"):
        yieldsat.profit_map(maps, price=200, **given)
    with pytest.raises(InputError, match="no amount for rapeseed 2021"):
        yieldsat.profit_map(maps, price="wheat=200", **given)


@pytest.mark.parametrize("costs", ["1,400", "much", "-3", "wheat=1, wheat=2"])
def test_an_unclear_amount_is_refused(wheat, tmp_path, costs):
    with pytest.raises(InputError, match="`costs` takes one amount"):
        yieldsat.profit_map(wheat, price=200, costs=costs, output=tmp_path / "p.tif")


def test_a_farms_profit_agrees_with_its_pack_which_shows_one_client(farm, tmp_path):
    given = {"farm": farm.folder, "price": 200, "costs": 1300, "output": tmp_path / "p.tif"}
    result = yieldsat.profit_map(**given)
    bands = read_raster(result["output"]).bands
    ours, theirs = (season for season in farm.seasons() if season.year == 2023)
    expected = sum(
        (200 * np.nanmean(read_raster(season.path("yield")).first) - 1300) * season.area_ha
        for season in (ours, theirs)
    )
    assert np.nansum(bands["profit"] * bands["area"]) == pytest.approx(expected, rel=1e-4)

    assert len(yieldsat.profit_map(**given, years="2022, 2023")["summary"]) == 4
    pack = yieldsat.field_report(
        farm=farm.folder, client=ours.region, profit=result["output"], output=tmp_path / "pack"
    )
    text = pdf_text(pack["pdf"])
    assert f"{ours.field}: profit" in text
    assert "2022 – 2023 · mean of 2 seasons" in text
    assert theirs.field not in text


def test_a_forecasts_profit_has_an_interval(tmp_path):
    farm = simulate_farm(tmp_path / "farm", fields=1, regions=1, years=(2023,), products=())
    store_prediction(season := farm.seasons()[0])
    result = yieldsat.profit_map(farm=farm.folder, price=200, costs=1500, output=tmp_path / "p.tif")
    (row,) = result["summary"]
    found = [row[name] / season.area_ha for name in ("profit_lower", "profit", "profit_upper")]
    assert found == pytest.approx([-100, 100, 300], rel=1e-4)
