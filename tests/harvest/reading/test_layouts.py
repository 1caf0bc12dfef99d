"""One simulated harvest, in the columns and units of many programs."""

import json

import pytest
import shapely
from support import logs
from support.logs import FOOT, INCH, IOWA, MILE, PAMPAS, POUND, POUNDS_PER_ACRE

from yieldsat.core.common.errors import InputError
from yieldsat.core.harvest.reading.vocabulary import recognise

ALL = ("moisture", "swath", "distance", "speed")
# Wet yield, dry yield, flow, moisture, swath, distance and speed.
METRIC_NAMES = {
    "English": "Yld Mass(Wet)(tonne/ha)|Yld Mass(Dry)(tonne/ha)|Crop Flw(M)(tonne/h)|Moisture(%)"
    "|Swth Wdth(m)|Distance(m)|Speed(km/h)",
    "Spanish": "Masa de rend.(húmedo)(tonne/ha)|(seco)Masa de rend.(tonne/ha)"
    "|Flj cultivos(M)(tonne/h)|Humedad(%)|Anch. de fja.(m)|Distancia(m)|Velocidad(km/h)",
    "Portuguese": "Massa úmida (t/ha)|Massa seca (t/ha)|Fluxo (t/h)|Umidade(%)|Largura(m)"
    "|Distância(m)|Velocidade(km/h)",
    "German": "Ertr.masse (Nass)(tonne/ha)|Ertr.masse (Tr.)(tonne/ha)|Fruchtdurchs. (M)(tonne/h)"
    "|Feuchtigkeit(%)|Schw.breite(m)|Entfernung(m)|Tempo(km/h)",
    "French": "Rendement humide (t/ha)|Rendement sec (t/ha)|Débit (t/h)|Humidité (%)|Largeur (m)"
    "|Distance (m)|Vitesse (km/h)",
}


def metric_columns(truth, language):
    dry = logs.dried(truth, 15, only_shrinks=True)
    values = [truth.wet, dry, 3.6 * truth.flow, *(truth[name] for name in ALL)]
    wet, *others = zip(METRIC_NAMES[language].split("|"), values, strict=True)
    # The dry yield comes first, so that taking the first yield is wrong.
    return dict([*others, wet])


def deere(truth):
    return {
        "DISTANCE": truth.distance / FOOT,
        "SWATHWIDTH": truth.swath / FOOT,
        "VRYIELDVOL": logs.dried(truth, 15, only_shrinks=True) / POUNDS_PER_ACRE / 56,
        "WetMass": truth.wet / POUNDS_PER_ACRE,
        "Moisture": truth.moisture,
        "Crop": 173,
        "IsoTime": truth.time.dt.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
    }


@pytest.mark.parametrize("language", METRIC_NAMES)
def test_five_languages(language, truth, tmp_path, imported, matches):
    path = logs.save(tmp_path / "log.csv", logs.table(truth, metric_columns(truth, language)))
    matches(imported(path).points, truth, *ALL)


@pytest.mark.filterwarnings("ignore:Column names longer", "ignore:.*Normalized/laundered")
@pytest.mark.parametrize("language", METRIC_NAMES)
def test_names_cut_by_a_shapefile_without_prj_or_cpg(language, truth, tmp_path, imported, matches):
    columns = metric_columns(truth, language) | {"Field": "Mühle"}
    path = logs.save(tmp_path / "log.shp", logs.layer(truth, columns), encoding="cp1252")
    for suffix in (".prj", ".cpg"):
        path.with_suffix(suffix).unlink()
    found = imported(path)
    matches(found.points, truth, *ALL)
    assert found.result["fields"] == ["Mühle"]


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".geojson", ".parquet", ".fgb"])
def test_deere_without_its_json(suffix, tmp_path, imported, matches):
    truth = logs.harvest(IOWA)
    found = imported(logs.save(tmp_path / f"log{suffix}", logs.layer(truth, deere(truth))))
    matches(found.points, truth, "time", "swath", "distance")
    assert found.result["crop"] == "corn"
    assert found.evidence["wet_yield"]["unit"] == "lb/ac"
    assert "spacing" in found.evidence["distance"]["reason"]


def test_swath_polygons_become_their_centres(truth, tmp_path, imported, matches):
    layer = logs.layer(truth, deere(truth)).to_crs(32632)
    layer.geometry = shapely.buffer(layer.geometry.array, 2, cap_style="square")
    matches(imported(logs.save(tmp_path / "log.gpkg", layer)).points, truth)


@pytest.mark.parametrize("columns", [10, 15])
def test_advanced_text_gets_its_yield_from_the_flow(columns, tmp_path, imported, matches):
    truth = logs.harvest(IOWA)
    path = logs.save(tmp_path / "log.txt", logs.advanced(truth).iloc[:, :columns], header=False)
    matches(imported(path).points, truth, "time", *ALL)


def test_other_text_without_a_header_is_not_taken_for_advanced(tmp_path, imported, matches):
    truth = logs.harvest(IOWA)
    table = logs.advanced(truth)
    table[2], table[5] = truth.wet, truth.heading + 1.5 * truth.wet**3
    path = logs.save(tmp_path / "log.txt", table, header=False)
    with pytest.raises(InputError, match=r"no header.*`columns`"):
        imported(path)
    found = imported(path, columns="x=1,y=2,wet_yield=3", yield_unit="t/ha")
    matches(found.points, truth)
    assert found.points["moisture"].isna().all()


def test_flow_settles_pounds_against_kilograms(tmp_path, imported, matches):
    truth = logs.harvest(IOWA, mean=1.8)
    columns = {
        "Yield": truth.wet / POUNDS_PER_ACRE,
        "Flow (lb/s)": truth.flow / POUND,
        "Width (in)": truth.swath / INCH,
        "Speed (mph)": truth.speed / MILE,
    }
    found = imported(logs.save(tmp_path / "log.csv", logs.table(truth, columns)))
    matches(found.points, truth, "swath", "speed")
    assert found.evidence["wet_yield"]["unit"] == "lb/ac"


@pytest.mark.parametrize(
    ("place", "size", "others", "candidates"),
    [
        (PAMPAS, 60, {}, "qq/ha.*sc/ha.*bu/ac"),
        (IOWA, 3000, {}, "kg/ha.*lb/ac"),
        (IOWA, 8, {"Swath (ft)": 30}, "t/ha.*bu/ac"),
        (IOWA, 3000, {"Swath (m)": 9}, "kg/ha.*lb/ac"),
        (IOWA, 22, {}, "bu/ac"),
    ],
)
@pytest.mark.parametrize("name", ["Yield", "Yld_Wet"])
def test_a_size_that_fits_several_units_is_asked_about(
    name, place, size, others, candidates, tmp_path, imported
):
    truth = logs.harvest(place, mean=size)
    path = logs.save(tmp_path / "log.csv", logs.table(truth, {name: truth.wet, **others}))
    with pytest.raises(InputError, match=f"`yield_unit`. Candidates: .*{candidates}"):
        imported(path)


def test_good_corn_in_bushels_is_not_a_failure_in_pounds(tmp_path, imported, matches):
    truth = logs.harvest(IOWA, mean=13)
    columns = {"Yield": truth.wet / POUNDS_PER_ACRE / 56, "Swath (ft)": 30, "Crop": "Corn"}
    matches(imported(logs.save(tmp_path / "log.csv", logs.table(truth, columns))).points, truth)


def test_bushels_need_a_crop(truth, tmp_path, imported, matches):
    columns = {"Yield (bu/ac)": truth.wet / POUNDS_PER_ACRE / 48}
    path = logs.save(tmp_path / "log.csv", logs.table(truth, columns))
    with pytest.raises(InputError, match=r"Set `crop`.*barley"):
        imported(path)
    matches(imported(path, crop="Gerste").points, truth)


def test_a_dried_yield_is_not_proved_wet_by_its_dry_majority(truth, tmp_path, imported, matches):
    columns = {"Yield": logs.dried(truth, 17, only_shrinks=True), "Flow (kg/s)": truth.flow}
    columns |= {name: truth[name] for name in ALL}
    matches(imported(logs.save(tmp_path / "log.csv", logs.table(truth, columns))).points, truth)


def test_a_mass_per_point_is_not_a_yield(truth, tmp_path, imported, matches):
    columns = {"Wet Mass": truth.flow, "Wet Yield (dt/ha)": 10 * truth.wet}
    columns |= {"Distance (m)": truth.distance}
    matches(imported(logs.save(tmp_path / "a.csv", logs.table(truth, columns))).points, truth)
    columns["Yield (dt/ha)"] = columns.pop("Wet Yield (dt/ha)")
    matches(imported(logs.save(tmp_path / "b.csv", logs.table(truth, columns))).points, truth)


@pytest.mark.parametrize("basis", [0, 13, 15.5])
def test_a_dry_yield_needs_its_basis(basis, truth, tmp_path, imported, matches):
    columns = {"Dry yield (t/ha)": logs.dried(truth, basis), "Moisture": truth.moisture}
    path = logs.save(tmp_path / "log.csv", logs.table(truth, columns))
    with pytest.raises(InputError, match="Set `moisture_basis`"):
        imported(path)
    matches(imported(path, moisture_basis=basis).points, truth, "moisture")


@pytest.mark.parametrize(
    ("name", "basis", "scale"), [("Rdmt_sec", 0, 1000), ("Yield at 13% (t/ha)", 13, 1)]
)
def test_a_known_basis_is_undone(name, basis, scale, truth, tmp_path, imported, matches):
    columns = {name: scale * logs.dried(truth, basis), "Humidité": truth.moisture}
    matches(imported(logs.save(tmp_path / "log.csv", logs.table(truth, columns))).points, truth)


def test_deere_never_scaled_dry_grain_up(tmp_path, imported, matches):
    truth = logs.harvest(IOWA)
    layer = logs.layer(truth, deere(truth)).drop(columns="WetMass")
    matches(imported(logs.save(tmp_path / "log.shp", layer), moisture_basis=15).points, truth)


def test_words_that_change_their_meaning(truth, tmp_path, imported, matches):
    columns = {"Tempo": truth.time, "Velocidade": truth.speed, "Produtividade (t/ha)": truth.wet}
    path = logs.save(tmp_path / "pt.csv", logs.table(truth, columns | {"Rumo": "NNE"}))
    matches(imported(path).points, truth, "time", "speed")
    german = truth.rename(columns={"lon": "Länge", "lat": "Breite", "wet": "Ertrag t/ha"})
    matches(imported(logs.save(tmp_path / "de.csv", german)).points, truth, "swath")


def test_the_airs_humidity_is_not_the_grains(truth, tmp_path, imported, matches):
    table = logs.table(truth, {"air": 60, "Humedad(%)": truth.moisture, "Rinde t/ha": truth.wet})
    path = logs.save(tmp_path / "log.csv", table.rename(columns={"air": "Humedad(%)"}))
    matches(imported(path).points, truth, "moisture")


def test_decoys_have_no_role():
    decoys = "Target Yield|Wind Speed|Soil moisture|Prod.(ha/h)|Y_Offset_f|Crop_Flw_V|GPS Status"
    assert recognise([*decoys.split("|"), "DRYMATTER", "Air Humidity", "Diff_Statu"])[1] == []


def test_a_mapping_is_saved_and_reused(truth, tmp_path, imported, matches):
    path = logs.save(tmp_path / "a.csv", logs.table(truth, {"Z1": 10 * truth.wet, "Z2": 900}))
    with pytest.raises(InputError, match=r"Z1, Z2.*`columns`"):
        imported(path)
    mapping = tmp_path / "mapping.json"
    units = {"yield_unit": "dt/ha", "swath_unit": "cm"}
    imported(path, columns="wet_yield=Z1,swath=z2", save_mapping=mapping, **units)
    other = logs.harvest(PAMPAS, mean=3)
    path = logs.save(tmp_path / "b.csv", logs.table(other, {"Z2": 900, "Z1": 10 * other.wet}))
    matches(imported(path, mapping=mapping).points, other, "swath")
    mapping.write_text(json.dumps({"format": 1, "columns": [{"column": "Z1", "role": "size"}]}))
    with pytest.raises(InputError, match="not a saved mapping"):
        imported(path, mapping=mapping)


@pytest.mark.parametrize("language", METRIC_NAMES)
def test_a_mapping_reads_its_own_file_the_same(language, truth, tmp_path, imported):
    columns = metric_columns(truth, language)
    columns.popitem()
    path = logs.save(tmp_path / "log.csv", logs.table(truth, columns))
    first = imported(path, save_mapping=tmp_path / "mapping.json").points
    assert imported(path, mapping=tmp_path / "mapping.json").points.equals(first)


def test_imported_points_import_unchanged(truth, tmp_path, imported):
    first = imported(logs.save(tmp_path / "log.csv", logs.plain(truth)), crop="wheat")
    again = imported(first.result["output"].rename(tmp_path / "again.gpkg"))
    assert again.points.equals(first.points)
