"""Variety, product and elevation."""

import struct

import pytest
from support.harvests import drive, save

import yieldsat

NAMES = ["variety", "product", "elevation"]


def test_they_are_kept_from_a_table(tmp_path):
    labels = {"Hybrid": "P1197", "Product": "Wheat trial", "Elevation(ft)": 1000}
    points = yieldsat.harvest.read(save(tmp_path / "a.csv", drive(**labels)))
    assert list(points[NAMES].iloc[0]) == ["P1197", "Wheat trial", pytest.approx(304.8)]


def test_and_from_isoxml(tmp_path):
    (tmp_path / "TASKDATA.XML").write_text(
        '<ISO11783_TaskData><CTP A="CTP1" B="Wheat"><CVT A="CVT1" B="Reform"/></CTP>'
        '<PDT A="PDT1" B="Milling wheat"/><PFD A="PFD1" C="Am Bach" G="CTP1" H="CVT1"/>'
        '<TSK A="TSK1" E="PFD1"><PAN A="PDT1"/><TLG A="TLG00001"/></TSK></ISO11783_TaskData>'
    )
    (tmp_path / "TLG00001.xml").write_text('<TIM A=""><PTN A="" B="" C=""/><DLV A="0054"/></TIM>')
    records = [
        struct.pack(
            "<IHiiiBBi", 1000 * n, 15000, 484_000_000 + 200 * n, 117_000_000, 452_500, 1, 0, 800_000
        )
        for n in range(20)
    ]
    (tmp_path / "TLG00001.bin").write_bytes(b"".join(records))
    points = yieldsat.harvest.read(tmp_path / "TASKDATA.XML")
    assert list(points[NAMES].iloc[0]) == ["Reform", "Milling wheat", pytest.approx(452.5)]


@pytest.mark.parametrize(
    ("name", "variety", "metres"),
    [
        ("agleader-text-16col-soy/sample1.txt", "F9891RRN", 1381.17 * 0.3048),
        ("deere-metric-argentina/recorte 3857.shp", "4613", 316.8),
    ],
)
def test_and_from_real_exports(shared_data, name, variety, metres):
    points = yieldsat.harvest.read(shared_data / "harvest" / name)
    assert variety in set(points["variety"].dropna())
    assert points["elevation"].median() == pytest.approx(metres, rel=0.03)


def test_points_of_the_first_release_lack_them_and_still_map(tmp_path):
    points = yieldsat.harvest.read(save(tmp_path / "a.csv", drive()))
    points.drop(columns=NAMES).to_file(old := tmp_path / "old.gpkg")
    assert yieldsat.import_harvest(old, output=tmp_path / "new.gpkg")["format"] == "YieldSAT points"
    (season,) = yieldsat.add_harvests(old, farm=tmp_path / "farm")["seasons"]
    assert season["mapped_tonnes"] == pytest.approx(8, rel=0.02)
