import shutil
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pypdf import PdfReader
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
from yieldsat.core.common.errors import InputError, OutputError
from yieldsat.core.farm.season import Review, save_review, save_season
from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.simulation import simulate_farm

AWKWARD = '=1+1 <b>&"$x_$ #panic() ../Поле'


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """Meyer has Field 01 and an awkwardly named one; Rival has one field."""
    farm = simulate_farm(
        tmp_path_factory.mktemp("farm"),
        fields=3,
        years=(2022, 2023),
        regions=1,
        revisit_days=20,
        cloudiness=0.2,
        products=("yield", "sentinel2"),
    )
    names = {"Field 02": "Rival's acre", "Field 03": AWKWARD}
    for season in farm.seasons():
        region = "Rival" if season.field == "Field 02" else "Meyer"
        save_season(replace(season, field=names.get(season.field, season.field), region=region))
        record = {"points": 5000, "removed": {"header_up": 321, "overlap": 45}}
        season.write_record("yield", season.record("yield") | record)
        store_prediction(season)
    return farm


@pytest.fixture(scope="module")
def pack(farm, tmp_path_factory):
    output = tmp_path_factory.mktemp("packs") / "Müller's pack"
    return yieldsat.field_report(farm.folder, client="meyer", author="Agro & Co", output=output)


def test_the_pdf_says_what_a_client_needs(pack, farm):
    text, season = pdf_text(pack["pdf"]), farm.seasons()[1]
    assert len(PdfReader(pack["pdf"]).pages) == 4
    for expected in (
        *("Yield report 2023", "Agro & Co", AWKWARD, "simulated"),
        *("Predicted yield", "Harvested yield", "t/ha at 15% moisture"),
        f"90% interval {7 * season.area_ha:.1f} – {9 * season.area_ha:.1f}",
        *("0.61 t/ha for a whole field", "removed 366 of 5,000", "Header up", "NDVI", " m "),
        season.record("sentinel2")["attribution"],
    ):
        assert expected in text


def test_nothing_of_another_client_is_in_it(pack):
    assert "Rival" not in pdf_text(pack["pdf"])
    assert "Rival" not in str(pd.read_excel(pack["spreadsheet"], None))
    files = [path for path in pack["output"].rglob("*") if path.is_file()]
    assert sum(path.suffix == ".tif" for path in files) == 4
    for path in files:
        assert b"Rival" not in path.read_bytes() + path.name.encode()
        assert str(pack["output"].parent).encode() not in path.read_bytes()


def test_names_stay_text_in_the_spreadsheet(pack):
    cell = openpyxl.load_workbook(pack["spreadsheet"])["Fields"]["A2"]
    assert (cell.value, cell.data_type) == (AWKWARD, "s")


@pytest.mark.parametrize("settings", [{}, {"client": "Meier"}, {"fields": "Rival's acre"}])
def test_the_client_is_never_guessed(farm, tmp_path, settings):
    with pytest.raises(InputError, match="Meyer, Rival"):
        yieldsat.field_report(farm.folder, output=tmp_path / "pack", **settings)


def test_a_folder_holds_one_client_and_only_the_latest_pack(farm, pack, tmp_path):
    output = shutil.copytree(pack["output"], tmp_path / "pack")
    with pytest.raises(OutputError, match="another client"):
        yieldsat.field_report(farm.folder, client="Rival", output=output)
    yieldsat.field_report(farm.folder, client="Meyer", fields="Field 01", years=2022, output=output)
    assert sorted(path.name for path in output.glob("maps/*.tif")) == [
        "Field-01-Wheat-2022_harvested.tif",
        "Field-01-Wheat-2022_predicted.tif",
    ]


def test_us_units_leave_the_maps_in_tonnes_at_the_packs_moisture(farm, tmp_path):
    results = yieldsat.field_report(
        farm.folder, client="Rival", unit="bu/ac", output=tmp_path / "pack"
    )
    row = pd.read_excel(results["spreadsheet"]).set_index("Map").loc["Predicted"]
    assert row["Yield (bu/ac)"] == pytest.approx(8 * 14.8697 * 85 / 86.5, rel=1e-4)
    assert row["Total (bu)"] == pytest.approx(row["Yield (bu/ac)"] * row["Area (ac)"], rel=1e-4)
    assert row["Moisture basis (%)"] == 13.5
    text = pdf_text(results["pdf"])
    assert "bu/ac at 13.5% moisture" in text
    assert " ft" in text
    assert "t/ha" not in text
    stored = read_raster(next(results["output"].glob("maps/*predicted.tif")))
    (season,) = (
        season for season in farm.seasons() if (season.region, season.year) == ("Rival", 2023)
    )
    in_farm = read_raster(season.path("prediction")).first
    np.testing.assert_allclose(stored.first, in_farm * 85 / 86.5, rtol=1e-6)
    assert stored.tags["moisture_basis"] == "13.5"


@pytest.mark.parametrize(("factor", "share"), [(1.1, 0.87), (1.1, 1), (None, 1)])
def test_a_weighed_total_counts_only_if_the_map_was_scaled_to_it(farm, tmp_path, factor, share):
    copy = Farm.open(shutil.copytree(farm.folder, tmp_path / "farm"))
    tickets = {"weighed_tonnes": 9999, "scale_factor": factor, "logged_share": share}
    for season in copy.seasons():
        season.write_record("yield", season.record("yield") | tickets)
        weighed = {"tonnes": 9999, "moisture": None, "field": None}
        season.write_record("harvest", season.record("harvest") | {"weighed": weighed})
    results = yieldsat.field_report(copy.folder, client="Rival", output=tmp_path / "pack")
    row = pd.read_excel(results["spreadsheet"]).set_index("Map").loc["Harvested"]
    assert (row["Total (t)"] == 9999) == bool(factor)
    assert ("does not fit" in row["Notes"]) == (not factor)


def test_fields_without_a_region_can_have_their_pack(farm, tmp_path):
    copy = Farm.open(shutil.copytree(farm.folder, tmp_path / "farm"))
    for season in copy.seasons():
        save_season(replace(season, region=season.region.replace("Rival", "")))
    results = yieldsat.field_report(copy.folder, regions="(none)", output=tmp_path / "pack")
    assert set(pd.read_excel(results["spreadsheet"])["Field"]) == {"Rival's acre"}


def test_a_prediction_for_another_crop_is_left_out(farm, tmp_path):
    copy = Farm.open(shutil.copytree(farm.folder, tmp_path / "farm"))
    for season in copy.seasons():
        save_review(season.folder, Review(corrections={"crop": "rye"}))
    with warnings_given() as given:
        results = yieldsat.field_report(copy.folder, client="Rival", output=tmp_path / "pack")
    assert "has changed since its prediction" in given[0]
    assert pd.read_excel(results["spreadsheet"])["Map"].tolist() == ["Harvested"]


def test_a_foreign_map_takes_the_stated_unit_crop_and_moisture(tmp_path):
    source = write_map(tmp_path / "a.tif", stripes(100), crop="wheat")
    stated = {"input_unit": "dt/ha", "crop": "corn", "input_moisture": 20}
    results = yieldsat.field_report(input=source, unit="bu/ac", output=tmp_path / "pack", **stated)
    row = pd.read_excel(results["spreadsheet"]).iloc[0]
    assert row["Total (bu)"] == pytest.approx(30 * 39.3683 * 80 / 84.5, rel=1e-5)


def test_a_foreign_raster_is_cut_to_the_clients_fields(tmp_path):
    source = write_map(tmp_path / "all.tif", stripes(60, 80, 190), unit="dt/ha")
    shapes = [plot(0, 0, 200, 300), plot(200, 0, 100, 300)]
    columns = {"name": ["Low", "Secret"], "client": ["Meyer", "Rival"]}
    boundaries = write_polygons(tmp_path / "fields.gpkg", shapes, **columns)
    results = yieldsat.field_report(
        input=source, boundaries=boundaries, client="Meyer", output=tmp_path / "pack"
    )
    assert "42.0 t" in pdf_text(results["pdf"])
    (path,) = results["output"].glob("maps/*.tif")
    assert np.nanmax(read_raster(path).first) == pytest.approx(8)


def test_a_partly_mapped_field_is_not_extrapolated(tmp_path):
    source = write_map(tmp_path / "half.tif", stripes(8, np.nan))
    boundaries = write_polygons(tmp_path / "fields.gpkg", [plot(0, 0, 200, 300)])
    results = yieldsat.field_report(input=source, boundaries=boundaries, output=tmp_path / "pack")
    text = pdf_text(results["pdf"])
    assert "24.0 t" in text
    assert "covers 50% of the field" in text


def test_a_distributed_total_is_reported_as_an_estimate(farm, tmp_path):
    (tmp_path / "totals.csv").write_text("field,year,tonnes\nField 01,2022,41.3\n")
    source = tmp_path / "estimate.tif"
    yieldsat.distribute_total(farm.folder, totals=tmp_path / "totals.csv", output=source)
    results = yieldsat.field_report(
        farm.folder, input=source, client="Meyer", output=tmp_path / "pack"
    )
    text = pdf_text(results["pdf"])
    assert "41.3 t" in text
    assert "not measured yield" in text
