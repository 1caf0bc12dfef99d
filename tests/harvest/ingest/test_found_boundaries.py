"""Boundaries in ISOXML and KML, and what else lies in a folder of logs."""

import shutil
import zipfile

import geopandas as gpd
import pandas as pd
import pytest
from support.harvests import UTM, YIELD, add, drive, rectangle, save, save_polygons, seasons_of

import yieldsat
from yieldsat.core.common.errors import InputError


def corners(shape):
    """Without the closing one."""
    return list(gpd.GeoSeries([shape], crs=UTM).to_crs(4326)[0].exterior.coords)[:-1]


def task_data(folder, *rings):
    lines = "".join(
        f'<LSG A="{kind}">'
        + "".join(f'<PNT A="2" C="{lat}" D="{lon}"/>' for lon, lat in corners(ring))
        + "</LSG>"
        for kind, ring in enumerate(rings, 1)
    )
    folder.mkdir(parents=True)
    (folder / "TASKDATA.XML").write_text(
        '<ISO11783_TaskData><CTR A="CTR1" B="Huber"/><CTP A="CTP1" B="Weizen"/>'
        f'<PFD A="PFD1" C="Mill" E="CTR1" G="CTP1"><PLN A="1">{lines}</PLN></PFD>'
        '<PFD A="PFD2" C="Bare"/></ISO11783_TaskData>'
    )
    return folder / "TASKDATA.XML"


def kml(path, **shapes):
    folders = "".join(
        f"<Folder><name>{name}s</name><Placemark><name>{name}</name><Polygon><outerBoundaryIs>"
        f"<LinearRing><coordinates>{' '.join(f'{x},{y}' for x, y in corners(shape))}</coordinates>"
        "</LinearRing></outerBoundaryIs></Polygon></Placemark></Folder>"
        for name, shape in shapes.items()
    )
    path.write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>'
    )
    if path.suffix == ".kmz":
        text = path.read_text()
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("doc.kml", text)
    return path


def described(farm):
    seasons = seasons_of(farm).values()
    return sorted((season.field, round(season.area_ha, 2), season.traced) for season in seasons)


def test_fields_from_a_task_set(tmp_path, farm):
    path = task_data(tmp_path / "TASKDATA", rectangle(), rectangle(20, 20, 50, 20))
    yieldsat.add_fields(path, farm=farm, harvest_date="2023-07-20")
    assert described(farm) == [("Mill", 0.9, False)]
    (season,) = seasons_of(farm).values()
    assert (season.crop, season.region) == ("wheat", "Huber")


@pytest.mark.parametrize("name", ["a.kml", "a.kmz"])
def test_open_rings_in_several_folders_of_a_kml(tmp_path, farm, name):
    path = kml(tmp_path / name, Mill=rectangle(), Pond=rectangle(300, width=200))
    yieldsat.add_fields(path, farm=farm, crop="wheat", harvest_date="2023-07-20")
    assert described(farm) == [("Mill", 1, False), ("Pond", 2, False)]


@pytest.mark.parametrize("kind", ["kml", "kmz", "shapefile", "task set", "zip"])
def test_boundaries_among_the_logs(stick, farm, tmp_path, kind, caplog):
    caplog.set_level("INFO")
    save(stick / "a_wheat.csv", drive())
    outline = rectangle(-5, -5, 110, 110)
    if kind in ("kml", "kmz"):
        kml(stick / f"b.{kind}", Mill=outline)
    elif kind == "shapefile":
        save_polygons(stick / "b.shp", [outline], Name=["Mill"])
    elif kind == "task set":
        task_data(stick / "TASKDATA", outline)
    else:
        shutil.make_archive(stick / "b", "zip", task_data(tmp_path / "TASKDATA", outline).parent)
    result = add(stick, farm)
    assert described(farm) == [("Mill", 1.21, False)]
    assert "serve as field boundaries" in result["skipped"][0]["cause"]
    assert (caplog.text.count("serve as field"), caplog.text.count("Skipped")) == (1, 0)
    ledger = (farm / "ledger.json").read_bytes()
    add(stick, farm)
    assert (farm / "ledger.json").read_bytes() == ledger


@pytest.mark.parametrize(
    ("name", "width", "columns"),
    [
        ("fields", 50, {"zone": [1, 2]}),
        ("b", 50, {"id": [1, 2]}),
        ("b", 50, {"name": ["Zone A", "Zone B"]}),
        ("management", 50, {"name": ["High", "Low"]}),
        ("yield_contours", 50, {"id": [1, 2]}),
        ("parcels", 50, {"name": ["114/2", "115"]}),
        ("boundaries", 900, {"name": ["Estate", "Forest"]}),
    ],
)
def test_other_polygons_are_not_taken(stick, farm, name, width, columns):
    save(stick / "a_wheat.csv", drive())
    shapes = [rectangle(width=width), rectangle(width, width=width)]
    save_polygons(stick / f"{name}.gpkg", shapes, **columns)
    add(stick, farm)
    assert [traced for *_, traced in described(farm)] == [True]


def test_a_layer_of_boundaries_divides_a_log(stick, farm):
    save(stick / "a_wheat.csv", drive())
    halves = [rectangle(width=50), rectangle(50, width=50)]
    save_polygons(stick / "boundaries.gpkg", halves, name=["Mill", "Pond"])
    add(stick, farm)
    assert described(farm) == [("Mill", 0.5, False), ("Pond", 0.5, False)]


def test_declared_boundaries_beat_polygons_that_only_have_names(stick, farm):
    save(stick / "a_wheat.csv", drive())
    save_polygons(stick / "boundaries.gpkg", [rectangle()], name=["Mill"])
    apart = [rectangle(width=48), rectangle(52, width=48)]
    save_polygons(stick / "cadastre.gpkg", apart, name=["ZB12", "ZB13"])
    add(stick, farm)
    assert described(farm) == [("Mill", 1, False)]


def test_a_layer_is_read_in_the_languages_of_logs(tmp_path, farm):
    save_polygons(path := tmp_path / "a.gpkg", [rectangle()], Nazwa=["Łąka"], Uprawa=["wheat"])
    yieldsat.add_fields(path, farm=farm, harvest_date="2023-07-20")
    assert described(farm) == [("Łąka", 1, False)]


def test_crop_serves_for_placeholders_and_unknown_codes(stick, farm):
    save(stick / "a.csv", drive(Crop="ww", Field="n/a", Client="No Client"))
    save(stick / "b.csv", drive(500, Crop="NO Product"))
    save(stick / "c.csv", drive(1000).set_axis(list("abcdefghijkl")[: drive().shape[1]], axis=1))
    result = add(stick, farm, crop="wheat")
    assert sorted((row["field"], row["crop"]) for row in result["seasons"]) == [
        ("a", "wheat"),
        ("b", "wheat"),
    ]
    assert [row["file"] for row in result["failed"]] == ["c.csv"]


def test_a_given_unit_beats_the_custom_of_the_place(stick, farm):
    save(stick / "a_wheat.csv", drive(level=90).rename(columns={YIELD: "Wet yield"}))
    save(stick / "b_wheat.csv", drive(500, level=8))
    seasons = add(stick, farm, yield_unit="sc/ha")["seasons"]
    assert sorted(row["mean"] for row in seasons) == pytest.approx([5.4, 8], rel=0.01)


@pytest.mark.parametrize("dropped", [["Time"], []])
def test_cuts_of_one_date_are_refused_until_a_plan_chooses(stick, farm, tmp_path, dropped):
    cuts = [drive(level=level, Cut=f"H{level}").drop(columns=dropped) for level in (3, 6)]
    if not dropped:
        cuts[1]["Time"] = drive(start="2023-07-20 15:00")["Time"]
    log, plan = save(stick / "a.csv", *cuts), tmp_path / "plan.csv"
    given = {"crop": "wheat", "date": "2023-07-20"}
    with pytest.raises(InputError, match=r"several cuts.*`plan`"):
        add(log, farm, **given)
    assert not seasons_of(farm)
    add(log, farm, preview=plan, **given)
    rows = pd.read_csv(plan, dtype=str)
    rows.assign(add=rows["field"].map({"H3": "no", "H6": "yes"})).to_csv(plan, index=False)
    (season,) = add(log, farm, plan=plan, **given)["seasons"]
    assert season["mean"] == pytest.approx(6, rel=0.05)
