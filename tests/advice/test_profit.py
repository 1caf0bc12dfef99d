import shutil
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from shapely.geometry import mapping, shape
from support.advice import (
    pdf_text,
    plot,
    store_prediction,
    stripes,
    warnings_given,
    write_map,
    write_polygons,
)

import yieldsat
from yieldsat.core.common.errors import InputError
from yieldsat.core.farm.manifest import load_manifest, save_manifest
from yieldsat.core.farm.season import save_review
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
    assert f"{ours.field}: Profit" in text
    assert "2022 – 2023 · mean of 2 seasons" in text
    assert theirs.field not in text


def test_a_forecasts_profit_has_an_interval(tmp_path):
    farm = simulate_farm(tmp_path / "farm", fields=1, regions=1, years=(2023,), products=())
    store_prediction(season := farm.seasons()[0])
    result = yieldsat.profit_map(farm=farm.folder, price=200, costs=1500, output=tmp_path / "p.tif")
    (row,) = result["summary"]
    found = [row[name] / season.area_ha for name in ("profit_lower", "profit", "profit_upper")]
    assert found == pytest.approx([-100, 100, 300], rel=1e-4)


@pytest.fixture
def two_clients(tmp_path):
    """Two clients' seasons of 2023, and the parameters of a pack with their profit map."""
    settings = {"fields": 2, "years": (2023,), "regions": 2, "products": ("yield",)}
    farm = simulate_farm(tmp_path / "farm", **settings)
    yieldsat.profit_map(farm=farm.folder, price=200, costs=1300, output=tmp_path / "p.tif")
    pack = {"farm": farm.folder, "profit": tmp_path / "p.tif", "output": tmp_path / "pack"}
    return *farm.seasons(), pack


def test_a_pack_refuses_a_profit_whose_map_has_changed(two_clients):
    ours, theirs, pack = two_clients
    corner = shape(ours.boundary).representative_point().buffer(0.0003)
    save_review(ours.folder, replace(ours.review, excluded=[mapping(corner)]))
    with pytest.raises(InputError, match=r"has changed since.*Run profit_map again"):
        yieldsat.field_report(**pack, client=ours.region)
    assert yieldsat.field_report(**pack, client=theirs.region)["count"] == 1


def test_a_new_tenant_does_not_get_the_last_ones_profit(wheat, tmp_path):
    def boundaries(client):
        ground = [plot(0, 0, 300, 300)]
        return write_polygons(tmp_path / f"{client}.gpkg", ground, field=["A"], client=[client])

    given = {"price": 200, "costs": 1300, "output": tmp_path / "p.tif"}
    yieldsat.profit_map(wheat, boundaries=boundaries("Meyer"), **given)
    pack = {"input": wheat, "profit": given["output"], "output": tmp_path / "pack"}
    with pytest.raises(InputError, match="not of this client's"):
        yieldsat.field_report(**pack, boundaries=boundaries("Rival"))


def test_a_partly_mapped_field_is_reported(tmp_path):
    half = write_map(tmp_path / "half.tif", stripes(6, 8, np.nan), crop="wheat", year=2023)
    whole = write_polygons(tmp_path / "field.gpkg", [plot(0, 0, 300, 300)], field=["A"])
    with warnings_given() as given:
        yieldsat.profit_map(half, boundaries=whole, price=200, costs=0, output=tmp_path / "p.tif")
    assert any("covers 67% of the field" in text for text in given)


@pytest.mark.parametrize("price", ["wheat=200, Weizen=300", "wheat=200, 2023=300"])
def test_two_prices_for_one_season_are_refused(wheat, tmp_path, price):
    with pytest.raises(InputError, match="two amounts for wheat"):
        yieldsat.profit_map(wheat, price=price, costs=1000, output=tmp_path / "p.tif")


def test_a_weighed_harvest_is_no_forecast(tmp_path):
    farm = simulate_farm(tmp_path / "farm", fields=1, regions=1, years=(2023,), products=())
    store_prediction(season := farm.seasons()[0])
    given = {"farm": farm.folder, "price": 200, "costs": 0, "output": tmp_path / "p.tif"}
    yieldsat.profit_map(**given)
    save_manifest(season, replace(load_manifest(season), weighed={"tonnes": 50, "moisture": None}))
    with pytest.raises(InputError, match="has changed since"):
        yieldsat.field_report(farm=farm.folder, profit=given["output"], output=tmp_path / "pack")
    result = yieldsat.profit_map(**given)
    assert result["profit"] == pytest.approx(50 * 200, rel=1e-4)
    assert result["summary"][0]["map"] == "estimated"
    assert np.nanmax(read_raster(given["output"]).bands["forecasts"]) == 0


@pytest.mark.parametrize("unit", ["t/ha", "bu/ac"])
@pytest.mark.parametrize(
    ("columns", "applied"),
    [({"Rate (lb/ac)": [100]}, 900 * 2.47105), ({"rate": [100], "unit": ["kg/ha"]}, 900)],
)
def test_rates_keep_the_area_that_they_state(wheat, tmp_path, unit, columns, applied):
    rates = write_polygons(tmp_path / "rx.gpkg", [plot(0, 0, 300, 300)], **columns)
    given = {"rates": rates, "input_price": 1, "unit": unit, "output": tmp_path / "p.tif"}
    result = yieldsat.profit_map(wheat, price=200, **given)
    assert result["summary"][0]["costs"] == pytest.approx(applied, rel=1e-4)


def spreader_log(rates, **columns):
    """Passes of 15 m over the 9 ha of `wheat`, with nothing logged where the rate is 0."""
    west, south, *_ = plot(0, 0, 300, 300).bounds
    lane, north = (part.ravel() for part in np.mgrid[:20, 1.5:300:3])
    places = gpd.points_from_xy(west + 7.5 + 15 * lane, south + north)
    log = gpd.GeoDataFrame(
        {"Rate": np.resize(rates, 20)[lane.astype(int)]} | columns, geometry=places
    )
    return log[log["Rate"] > 0]


def cost_of(rates, wheat):
    rates.set_crs(read_raster(wheat).grid.crs).to_file(path := wheat.with_name("rates.gpkg"))
    given = {"rates": path, "input_price": 1, "output": wheat.with_name("p.tif")}
    return yieldsat.profit_map(wheat, price=200, **given)["summary"][0]["costs"]


@pytest.mark.parametrize(
    ("rates", "columns"), [([0, 100], {"Swath (ft)": 49.2}), ([100, 100, 100, 0], {})]
)
def test_ground_that_a_log_leaves_out_costs_nothing(wheat, rates, columns):
    expected = 9 * np.mean(rates)
    assert cost_of(spreader_log(rates, **columns), wheat) == pytest.approx(expected, rel=0.02)


def test_two_dressings_are_both_paid_for(wheat):
    first, second = (spreader_log([90], Time=f"01/0{month}/2023 10:00") for month in (4, 5))
    assert cost_of(pd.concat([first, second]), wheat) == pytest.approx(9 * 180, rel=0.01)
    stacked = gpd.GeoDataFrame({"Rate": [60, 40]}, geometry=[plot(0, 0, 300, 300)] * 2)
    with pytest.raises(InputError, match="on top of each other on 100%"):
        cost_of(stacked, wheat)
    assert cost_of(stacked.assign(Date=["2023-04-01", "2023-05-01"]), wheat) == pytest.approx(900)


@pytest.mark.parametrize("price", ["2022=450, 2023=200", "200, 2022=450", "200, rapeseed=450"])
def test_prices_by_year_or_with_an_exception(wheat, tmp_path, price):
    rape = write_map(tmp_path / "b.tif", stripes(4, 4, 4), crop="rapeseed", year=2022)
    result = yieldsat.profit_map([wheat, rape], price=price, costs=0, output=tmp_path / "p.tif")
    revenues = [row["revenue"] for row in result["summary"]]
    assert revenues == pytest.approx([72 * 200, 36 * 450], rel=1e-4)


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ("1300, wheat 2032=1800", "wheat 2032, which is not among the seasons: wheat 2023"),
        ("1.300", "decimals or thousands"),
        ("wheat=1,300", "takes one amount"),
    ],
)
def test_a_slip_in_the_costs_is_refused(wheat, tmp_path, costs, message):
    with pytest.raises(InputError, match=message):
        yieldsat.profit_map(wheat, price=200, costs=costs, output=tmp_path / "p.tif")


def test_a_field_with_only_an_earlier_year_gets_its_page_and_prices(tmp_path):
    settings = {"fields": 2, "years": (2022, 2023), "regions": 1, "products": ("yield",)}
    farm = simulate_farm(tmp_path / "farm", **settings)
    idle = next(season for season in farm.seasons() if season.year == 2023)
    shutil.rmtree(idle.folder)
    given = {"price": "200, 2022=310", "costs": 1300, "output": tmp_path / "p.tif"}
    yieldsat.profit_map(farm=farm.folder, years="2022, 2023", **given)
    pack = yieldsat.field_report(farm=farm.folder, profit=given["output"], output=tmp_path / "pack")
    text = pdf_text(pack["pdf"])
    assert text.count(f"{idle.field}: Profit") == 1
    assert text.count("2022 €310 per t at 15% moisture €1,300") == 2
    assert text.count("2023 €200 per t") == 1
