"""The settings that a client's next pack keeps, and that no other client gets."""

import json
import re
from dataclasses import replace

import pandas as pd
import pytest
from PIL import Image
from pypdf import PdfReader
from support.advice import pdf_text
from support.weekly import WEEKS, standing, statuses

import yieldsat
from yieldsat.core.farm.season import save_season


def test_a_client_keeps_its_settings_until_others_are_given(update, tmp_path):
    def shown():
        text = pdf_text(report)
        return [
            word for word in ("Rendimiento", "Ana", "bu/ac", "Soon") if word in text.title() + text
        ]

    only = {"regions": "Region 1"}
    Image.new("RGB", (30, 8)).save(logo := tmp_path / "private name.png")
    style = {"author": "Ana", "logo": logo, "unit": "bu/ac", "trade_moisture": "13", "paper": "A4"}
    style |= {"colours": "red-green", "first_language": "es"}
    report = update(**only, **style)["clients"][0]["pack"] / "report.pdf"
    assert statuses(update(**only, **style)) == ["unchanged"]
    logo.unlink()
    assert statuses(update(**only)) == ["unchanged"]
    assert statuses(update(**only, comment="Soon")) == ["updated"]
    assert shown() == ["Rendimiento", "Ana", "bu/ac", "Soon"]
    assert PdfReader(report).pages[0].images[0].image.size == (30, 8)
    assert "private" not in report.with_name(".field_report.json").read_text("utf-8")
    update(**only, reset_style=["logo", "author"], first_unit="dt/ha")
    assert (shown(), list(PdfReader(report).pages[0].images)) == (["Rendimiento", "bu/ac"], [])
    update(**only, language="en", unit="t/ha")
    assert shown() == []


@pytest.mark.parametrize("respelt", [0, -1])
def test_a_client_keeps_its_pack_and_settings_under_a_second_spelling(farm, update, respelt):
    report = update(regions="Region 1", unit="dt/ha")["clients"][0]["pack"] / "report.pdf"
    season = [season for season in standing(farm) if season.region == "Region 1"][respelt]
    save_season(replace(season, region="REGION 1"))
    assert statuses(update(regions="Region 1")) == ["updated"]
    assert "dt/ha" in pdf_text(report)


def test_a_first_pack_follows_only_its_own_clients_pack_beside_the_farm(farm, update):
    for season in farm.seasons():
        save_season(replace(season, region="A/B" if season.region == "Region 1" else "A B"))
    beside = farm.folder.with_name("farm packs") / "A-B"
    yieldsat.field_report(farm.folder, client="A/B", unit="dt/ha", output=beside)
    texts = {row["client"]: pdf_text(row["pack"] / "report.pdf") for row in update()["clients"]}
    assert ("dt/ha" in texts["A/B"], "dt/ha" in texts["A B"]) == (True, False)


def test_the_packs_beside_the_farm_share_their_settings_and_another_has_its_own(farm, tmp_path):
    def unit(folder, **settings):
        if folder.name == "farm updates":
            only = {"as_of": WEEKS[0], "regions": "Region 1"}
            folder = yieldsat.update_farm(farm.folder, output=folder, **only)["clients"][0]["pack"]
        else:
            yieldsat.field_report(farm.folder, client="Region 1", output=folder, **settings)
        return re.search("[dt]+/ha|bu/ac", pdf_text(folder / "report.pdf"))[0]

    updates, pack = tmp_path / "farm updates", tmp_path / "farm packs" / "Region-1"
    assert (unit(updates), unit(bank := tmp_path / "bank", unit="bu/ac")) == ("t/ha", "bu/ac")
    assert (unit(pack, unit="dt/ha"), unit(updates), unit(bank)) == ("dt/ha", "dt/ha", "bu/ac")


def test_a_renamed_client_keeps_its_settings_but_a_new_tenant_gets_none(farm, update):
    def keeps_its_unit():
        packs = {row["client"]: row["pack"] for row in update(typical_yield="7")["clients"]}
        return {name for name in packs if "dt/ha" in pdf_text(packs[name] / "report.pdf")}

    update(regions="Region 1", unit="dt/ha")
    yieldsat.edit_seasons(farm.folder, regions="Region 1", region="Huber")
    assert keeps_its_unit() == {"Huber"}
    leased = next(season for season in standing(farm) if season.region == "Huber")
    save_season(replace(leased, region="Tenant"))
    assert keeps_its_unit() == {"Huber"}


@pytest.mark.parametrize("case", ["takeover", "joint pack", "no clients"])
def test_a_pack_of_someone_else_is_not_taken_for_a_rename(case, farm, tmp_path):
    def pack(name, **settings):
        output = tmp_path / "farm packs" / name
        return pdf_text(yieldsat.field_report(farm.folder, output=output, **settings)["pdf"])

    if case == "no clients":
        for season in farm.seasons():
            save_season(replace(season, region=""))
    whose = (
        {"regions": ["Region 1", "Region 2"]} if case == "joint pack" else {"client": "Region 1"}
    )
    assert "dt/ha" in pack("first", unit="dt/ha", **whose)
    if case == "takeover":
        yieldsat.edit_seasons(farm.folder, regions="Region 1", region="Region 2")
    assert "dt/ha" not in pack("second", client="Region 2")


def test_one_crops_moisture_leaves_the_others_as_they_were(update):
    def kept(*moistures):
        pack = update(regions="Region 1", trade_moisture=moistures)["clients"][0]["pack"]
        return json.loads((pack / ".field_report.json").read_bytes())["style"]["trade_moisture"]

    kept("wheat=13", "corn=14")
    assert kept("corn=15") == ["corn=15.0000", "wheat=13.0000"]
    assert kept("12") == ["wheat=12.0000"]


def test_a_namesake_in_another_country_passes_on_no_settings(farm, update):
    for season in farm.seasons():
        country = "Germany" if season.region == "Region 1" else "Austria"
        save_season(replace(season, region="Berg", country=country))
    beside = farm.folder.with_name("farm packs") / "Berg"
    yieldsat.field_report(farm.folder, countries="Austria", author="Lagerhaus", output=beside)
    packs = {row["country"]: pdf_text(row["pack"] / "report.pdf") for row in update()["clients"]}
    assert [country for country, text in packs.items() if "Lagerhaus" in text] == ["Austria"]


def test_a_moisture_is_kept_only_for_the_crops_that_it_was_given_for(farm, tmp_path):
    def basis(year, **settings):
        chosen = {"client": "Region 1", "years": year, "output": tmp_path / "pack"}
        pack = yieldsat.field_report(farm.folder, **chosen, **settings)
        return set(pd.read_excel(pack["spreadsheet"], engine="openpyxl")["Moisture basis (%)"])

    for season in standing(farm):
        save_season(replace(season, crop="corn"))
    yieldsat.predict(farm=farm.folder, as_of=WEEKS[0], typical_yield=9, output=tmp_path / "p.tif")
    usual = basis(2024)
    assert basis(2023, trade_moisture="11") == {11}
    assert (basis(2024), basis(2023)) == (usual, {11})
