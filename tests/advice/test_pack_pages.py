"""The pack's languages, moisture bases and pages, on a simulated farm with a rotation."""

import re
import shutil
from dataclasses import replace
from datetime import date

import numpy as np
import openpyxl
import pytest
import shapely
from babel.messages.pofile import read_po
from PIL import Image
from pypdf import PdfReader
from rasterio.transform import from_origin
from support.advice import pdf_text, plot, stripes, write_map, write_polygons
from support.canopy import cover, disc

import yieldsat
from yieldsat.core.advice.pack.currency import usual_currency
from yieldsat.core.advice.pack.display import Display, country_of, parse_moistures
from yieldsat.core.common.crops import find_crop
from yieldsat.core.common.errors import InputError
from yieldsat.core.farm.season import save_season
from yieldsat.core.farm.store import Farm
from yieldsat.core.farm.visits import Scouting, Visit, store_scouting
from yieldsat.core.gis.rasters import read_raster, write_raster
from yieldsat.core.reporting.language import CATALOGUES
from yieldsat.core.reporting.logo import read_logo
from yieldsat.core.simulation import simulate_farm

NAMES = {"Field 01": "Северное Ωμέγα", "Field 02": "الشمال"}
DAYS = ("2024-05-06", "2024-06-03")


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack")
    size = {"fields": 2, "field_ha": 3, "regions": 1, "revisit_days": 15, "cloudiness": 0}
    years = {"years": (2022, 2023), "standing_year": 2024, "crops": ("wheat", "rapeseed")}
    farm = simulate_farm(folder / "farm", products=("yield", "sentinel2"), **size, **years)
    for season in farm.seasons():
        save_season(replace(season, field=NAMES[season.field], region="Meyer"))
    for year, day in ((2023, "2023-06-10"), *((2024, day) for day in DAYS)):
        yieldsat.predict(
            farm=farm.folder, years=year, as_of=day, typical_yield=5, output=folder / "p.tif"
        )
    season, day = seasons_of(farm, 2024)[0], date.fromisoformat(DAYS[1])
    fall = {"since": date(2024, 5, 20), "seen": day, "ndvi_before": 0.85, "ndvi": 0.5}
    place = {"lon": 9.6, "lat": 51.9, "outline": season.boundary, "change_elsewhere": 0}
    visits = [Visit(kind="patch", area_ha=0.4, **fall, **place)]
    store_scouting(season, Scouting(day, day, visits, hidden_ha=0.2))
    return farm


@pytest.fixture(scope="module")
def annexes(farm):
    folder = farm.folder.parent
    zones = yieldsat.yield_zones(farm=farm.folder, zones=2, output=folder / "zones.gpkg")["output"]
    yieldsat.prescription(zones=zones, rates="100,187.5", product="KAS", output=folder / "rx")
    prices = {"price": "wheat=200,rapeseed=450", "costs": 1300}
    yieldsat.profit_map(farm=farm.folder, years=2023, **prices, output=folder / "profit.tif")
    return {"zones": zones, "prescriptions": folder / "rx", "profit": folder / "profit.tif"}


@pytest.fixture
def copy(farm, tmp_path):
    return Farm.open(shutil.copytree(farm.folder, tmp_path / "farm"))


def seasons_of(farm, year):
    return [season for season in farm.seasons() if season.year == year]


def rows(pack, sheet):
    header, *lines = openpyxl.load_workbook(pack["spreadsheet"])[sheet].values
    return [dict(zip(header, line, strict=True)) for line in lines]


def words(text):
    return set(re.findall(r"[^\W\d_]{3,}", re.sub(r"\{\w+\}", " ", text).casefold()))


@pytest.mark.parametrize("language", ["de", "es", "pt", "fr"])
def test_no_english_is_left_and_nothing_spills_over(farm, annexes, tmp_path, language):
    pack = yieldsat.field_report(
        farm.folder, language=language, paper="letter", **annexes, output=tmp_path
    )
    book = openpyxl.load_workbook(pack["spreadsheet"])
    cells = [str(cell) for sheet in book for row in sheet.values for cell in row if cell]
    layers = re.findall(r'<layername>(.*?)<|label="(.*?)"', pack["project"].read_text("utf-8"))
    text = pdf_text(pack["pdf"])
    with (CATALOGUES / f"{language}.po").open("rb") as source:
        messages = [message for message in read_po(source) if message.id]
    english = words(str([message.id for message in messages]) + " forecast flags June")
    english -= words(str([message.string for message in messages])) | {"may", "out"}  # months
    assert not english & words(" ".join([text, *book.sheetnames, *cells, str(layers)]))
    assert not re.search(r"\d\.\d{1,2}\b(?![.,]\d)", text + str(layers))  # a decimal point
    assert "187,5" in text
    assert NAMES["Field 01"] in text
    assert len(PdfReader(pack["pdf"]).pages) == 2 + 3 * 2


def test_a_standing_crop_has_its_dates_forecasts_and_visits(farm, tmp_path):
    Image.new("CMYK", (300, 80)).save(tmp_path / "logo.jpg")
    front = {"logo": tmp_path / "logo.jpg", "comment": "Walk #it *soon*."}
    pack = yieldsat.field_report(farm.folder, **front, output=tmp_path / "pack")
    first, text = PdfReader(pack["pdf"]).pages[0], pdf_text(pack["pdf"])
    record = seasons_of(farm, 2024)[0].record("prediction")
    scene = date.fromisoformat(record["last_scene"])
    for expected in ("3 June 2024", f"{scene.day} {scene:%B %Y}", front["comment"]):
        assert expected in first.extract_text()
    assert first.images[0].image.size == (300, 80)
    early, late = (row["Yield (t/ha)"] for row in rows(pack, "Predictions")[:2])
    assert late == pytest.approx(record["mean"], abs=1e-3)
    assert f"{late - early:+.2f} t/ha since 6 May 2024".replace("-", "−") in text
    assert "2 past harvests of this field (1 of another crop)" in text
    assert "(1 of " in record["basis"]
    assert "patch 0.40 0.85 → 0.50" in text
    assert "Partly unchecked, because of shadow, haze or standing water" in text
    assert text.count("Few past years of this crop") == 1
    assert "RMSE" not in text


def test_the_curve_ends_on_the_last_clear_image_that_the_text_names(copy, tmp_path):
    def last_dates(year):
        pack = yieldsat.field_report(copy.folder, years=year, **one, output=tmp_path / str(year))
        end = rows(pack, "Season curves")[-1]["Date"]
        named = r"(?:Last satellite image|satellite image is from) (\d+ \w+ \d+)"
        return {f"{end.day} {end:%B %Y}", *re.findall(named, pdf_text(pack["pdf"]))}

    season = seasons_of(copy, 2024)[0]
    one, seen = (
        {"fields": season.field},
        date.fromisoformat(season.record("prediction")["last_scene"]),
    )
    cover(season, "cloud", 1, seen, seen, where=disc(season, 5))
    output = tmp_path / "p.tif"
    yieldsat.predict(farm=copy.folder, years=2024, as_of=DAYS[1], typical_yield=5, output=output)
    assert last_dates(2024) == {f"{seen.day} {seen:%B %Y}"}
    assert len(last_dates(2023)) == 1


def test_a_logo_must_be_a_picture(farm, tmp_path):
    for name in ("logo.png", "logo.svg"):
        (tmp_path / name).write_text("Agro & Co")
        with pytest.raises(InputError, match="`logo`"):
            yieldsat.field_report(farm.folder, logo=tmp_path / name, output=tmp_path / "pack")


def test_logos_as_drawing_programs_save_them(tmp_path, monkeypatch):
    Image.fromarray(np.full((9, 9), 2**15, np.uint16)).save(tmp_path / "grey.png")
    Image.new("L", (9, 9), 128).save(tmp_path / "plain.png")
    assert read_logo(tmp_path / "grey.png") == read_logo(tmp_path / "plain.png")
    svg = '<?xml version="1.0" encoding="{}"?><svg xmlns="http://www.w3.org/2000/svg">{}</svg>'
    for encoding in ("utf-16", "iso-8859-1"):
        (tmp_path / "a.svg").write_text(svg.format(encoding, "<text>Müller</text>"), encoding)
        assert "Müller" in read_logo(tmp_path / "a.svg")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.svg").write_text(svg.format("utf-8", '<image href="grey.png"/>'))
    with pytest.raises(InputError, match="Embed"):
        read_logo(tmp_path / "a.svg")


def test_a_record_of_format_1_shows_its_english_only_in_english(copy, tmp_path):
    for season in seasons_of(copy, 2024):
        record = season.record("prediction") | {"flags": ["unseen region"], "basis": "Old words."}
        del record["remarks"]
        season.write_record("prediction", record)
    english, german = (
        pdf_text(yieldsat.field_report(copy.folder, language=name, output=tmp_path / name)["pdf"])
        for name in ("en", "de")
    )
    assert "unseen region" in english
    assert "Old words." in english
    assert "Vorbehalte" in german
    assert not {"unseen", "old"} & words(german)


def test_a_prediction_beside_a_partial_harvest_is_for_the_same_ground(copy, tmp_path):
    season = seasons_of(copy, 2023)[0]
    harvest, predicted = (read_raster(season.path(name)) for name in ("yield", "prediction"))
    harvest.first[:, season.grid.width // 2 :] = np.nan
    write_raster(season.path("yield"), harvest)
    season.write_record("yield", season.record("yield") | {"logged_share": 0.5})
    pack = yieldsat.field_report(
        copy.folder, years=2023, fields=season.field, output=tmp_path / "pack"
    )
    first, second = rows(pack, "Fields")
    assert first["Area (ha)"] == second["Area (ha)"] < 0.7 * season.area_ha
    expected = np.nanmean(predicted.first[np.isfinite(harvest.first)])
    assert second["Yield (t/ha)"] == pytest.approx(expected, abs=2e-3)


def test_the_years_of_a_field_share_a_page_and_a_scale(farm, tmp_path):
    pack = yieldsat.field_report(
        farm.folder, years=[2022, 2023, 2024], fields=NAMES["Field 01"], output=tmp_path
    )
    page = PdfReader(pack["pdf"]).pages[-1].extract_text()
    assert all(f"{year}, " in page for year in (2022, 2023, 2024))
    assert page.count("% of the season's mean") == 1
    layers = pack["project"].read_text("utf-8").split('<maplayer type="raster">')[1:]
    assert len({tuple(re.findall(r'item value="(.*?)"', layer)) for layer in layers}) == 2  # crops


def test_annexes_come_in_the_packs_units(farm, annexes, tmp_path):
    metric, american = (
        yieldsat.field_report(farm.folder, unit=unit, **annexes, output=tmp_path / unit[:1])
        for unit in ("t/ha", "bu/ac")
    )
    (per_ha, _), (per_acre, _) = rows(metric, "Profit"), rows(american, "Profit")
    assert per_acre["Profit per ac"] == pytest.approx(per_ha["Profit per ha"] / 2.47105, abs=0.01)
    assert per_acre["Profit"] == pytest.approx(per_ha["Profit"])
    assert "per ha" not in pdf_text(american["pdf"])
    zones, (product, _) = rows(metric, "Zones")[:2], rows(metric, "Prescriptions")
    assert [zone["KAS (kg/ha)"] for zone in zones] == pytest.approx([100, 187.5], abs=0.1)
    needed = sum(zone["KAS (kg/ha)"] * zone["Area (ha)"] for zone in zones)
    assert product["Amount"] == pytest.approx(needed, rel=1e-3)


def test_zones_of_other_ground_or_clients_stay_out(tmp_path):
    halves = [plot(0, 0, 100, 300), plot(100, 0, 100, 300)]
    given = {
        "input": write_map(tmp_path / "a.tif", stripes(8, 6)),
        "boundaries": write_polygons(
            tmp_path / "f.gpkg", halves, name=["A", "B"], client=["Meyer", "Rival"]
        ),
        "client": "Meyer",
    }
    zones = write_polygons(tmp_path / "z.gpkg", halves, zone=["loam", "secret"])
    text = pdf_text(yieldsat.field_report(**given, zones=zones, output=tmp_path / "pack")["pdf"])
    assert "loam 3.00" in text
    assert "secret" not in text
    zones = write_polygons(tmp_path / "r.gpkg", halves, zone=["1", "2"], client=["Rival"] * 2)
    with pytest.raises(InputError, match="none of this pack's fields"):
        yieldsat.field_report(**given, zones=zones, output=tmp_path / "pack")
    with pytest.raises(InputError, match="nothing that prescription has written"):
        yieldsat.field_report(**given, prescriptions=zones, output=tmp_path / "pack")


@pytest.mark.parametrize(("typed", "basis"), [(None, 13.5), ("soja=13", 13), ("14", 14)])
def test_soybean_in_argentina_is_shown_as_it_is_traded(tmp_path, typed, basis):
    pampas = {"crs": "EPSG:32720", "transform": from_origin(700_000, 6_250_000, 10, 10)}
    source = write_map(
        tmp_path / "a.tif", stripes(3), **pampas, crop="soybean", moisture_basis="15"
    )
    pack = yieldsat.field_report(input=source, trade_moisture=typed, output=tmp_path / "pack")
    (row,) = rows(pack, "Fields")
    assert row["Moisture basis (%)"] == basis
    assert row["Total (t)"] == pytest.approx(9 * 85 / (100 - basis), abs=1e-3)
    stored = read_raster(next(pack["output"].glob("maps/*.tif")))
    assert np.nansum(stored.first) / 100 == pytest.approx(row["Total (t)"], abs=1e-3)
    assert float(stored.tags["moisture_basis"]) == basis
    money = {"price": 400, "costs": 1000, "trade_moisture": typed}
    profit = yieldsat.profit_map(input=source, **money, output=tmp_path / "profit.tif")
    assert profit["profit"] == pytest.approx(400 * row["Total (t)"] - 3000, abs=0.5)
    pack = yieldsat.field_report(
        input=source, trade_moisture=typed, profit=profit["output"], output=tmp_path / "pack"
    )
    assert rows(pack, "Profit")[0]["Break-even yield (t/ha)"] == pytest.approx(2.5)
    assert f" 400 per t at {basis}% moisture" in pdf_text(pack["pdf"])  # dollars or pesos


def test_a_southern_forecast_s_profit_has_its_season_currency_and_tense(tmp_path):
    pampas = {"crs": "EPSG:32720", "transform": from_origin(700_000, 6_250_000, 10, 10)}
    source = write_map(tmp_path / "a.tif", stripes(3), **pampas, crop="soybean", year="2024")
    known = read_raster(source)
    bands = {"yield": known.first, "lower": known.first - 1, "upper": known.first + 1}
    write_raster(source, replace(known, bands=bands))
    money = {"input": source, "price": 300, "costs": 1000, "output": tmp_path / "profit.tif"}
    with pytest.raises(InputError, match="a code such as EUR"):
        yieldsat.profit_map(**money, currency="pesos")
    yieldsat.profit_map(**money, currency="usd", table=tmp_path / "profit.csv")
    assert (tmp_path / "profit.csv").read_text().rstrip().endswith(",USD")
    pack = yieldsat.field_report(input=source, profit=money["output"], output=tmp_path / "pack")
    text = pdf_text(pack["pdf"])
    assert "Yield report 2023/24" in text
    assert "Predicted profit per ha −US$100 −US$300 from 3.00 ha" in text
    assert "Predicted at a loss 3.00 ha" in text
    assert "Soybean 2023/24 US$300 per t at unstated moisture US$1,000" in text
    assert rows(pack, "Profit")[0]["Currency"] == "USD"
    assert [(row["Year"], row["Season"]) for row in rows(pack, "Fields")] == [
        (2024, "Soybean 2023/24")
    ]
    assert [path.name for path in pack["output"].glob("maps/*.tif")] == [
        "a-Soybean-2024_predicted.tif"
    ]


@pytest.mark.parametrize(
    ("countries", "code"),
    [("DE FR", "EUR"), ("BR", "BRL"), ("UY US", "USD"), ("AR", ""), ("DE US", ""), ("DE ", "")],
)
def test_a_currency_is_assumed_only_where_it_is_sure(countries, code):
    assert usual_currency(countries.split(" ")) == code


def test_maps_of_different_moisture_add_up_at_one_basis(copy, tmp_path):
    for season, moisture in zip(seasons_of(copy, 2022), (10, 20), strict=True):
        save_season(replace(season, crop="wheat"))
        season.write_record("yield", season.record("yield") | {"moisture_basis": moisture})
    pack = yieldsat.field_report(copy.folder, years=2022, trade_moisture=14, output=tmp_path / "p")
    fields = rows(pack, "Fields")
    area, tonnes = (sum(row[name] for row in fields) for name in ("Area (ha)", "Total (t)"))
    assert f"All fields {area:.2f} {tonnes / area:.2f} {tonnes:.1f}" in pdf_text(pack["pdf"])


def test_a_doubt_about_every_prediction_is_said_once_beside_other_years(farm, tmp_path):
    pack = yieldsat.field_report(farm.folder, years=[2022, 2024], output=tmp_path)
    assert pdf_text(pack["pdf"]).count("Few past years of this crop") == 1


@pytest.mark.parametrize(
    ("stated", "place", "code"),
    [
        *(("Brasil", (9, 52), "BR"), ("deutschland", (0, 0), "DE"), ("Paraguay", (-60, -33), "PY")),
        *((None, (-60.6, -33.9), "AR"), ("", (-58.03, -33.25), "UY"), ("", (-55.7, -12.5), "BR")),
        *(
            ("Home", (11.7, 48.4), "DE"),
            ("", (1.5, 48.4), "FR"),
            ("", (-55.9, -25.5), ""),
            ("", (-93.3, 41.5), "US"),
        ),
    ],
)
def test_a_country_is_known_by_its_name_or_else_its_place(stated, place, code):
    assert country_of([stated], [shapely.Point(place)]) == code


def test_one_moisture_for_all_spares_silage_and_must_be_in_per_cent():
    display = Display("t/ha", "DE", parse_moistures(["14"]))
    assert display.units_of_farm(find_crop("silage maize"), None).moisture == 65
    for typed in (["0.14"], ["wheat=86"], ["13", "5"]):
        with pytest.raises(InputError, match="`trade_moisture`"):
            parse_moistures(typed)


def test_the_log_names_the_fields_that_the_latest_year_leaves_out(tmp_path, caplog):
    settings = {"fields": 2, "years": (2022, 2023), "regions": 1, "products": ("yield",)}
    farm = simulate_farm(tmp_path / "farm", **settings)
    fallow = next(season for season in farm.seasons() if season.year == 2023)
    shutil.rmtree(fallow.folder)
    assert yieldsat.field_report(farm=farm.folder, output=tmp_path / "pack")["count"] == 1
    assert f"Left out, with no season in 2023: {fallow.field}." in caplog.text
