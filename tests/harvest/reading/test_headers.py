"""Headers, units and placeholders as other programs and languages write them."""

import numpy as np
import pytest
from support import logs
from support.logs import BAVARIA, FOOT, IOWA, PAMPAS, POUND, POUNDS_PER_ACRE

from yieldsat.core.common.errors import InputError
from yieldsat.core.harvest.reading import NotALog
from yieldsat.core.harvest.reading.formats import open_tables
from yieldsat.core.harvest.reading.overrides import AnyTable
from yieldsat.core.harvest.reading.vocabulary import recognise

KAZAKHSTAN, DON = (69.0, 52.0), (39.2, 51.3)


@pytest.fixture
def table(tmp_path):
    return lambda truth, columns, name="a.csv": logs.save(
        tmp_path / name, logs.table(truth, columns)
    )


def amounts(truth):
    pounds = truth.flow / POUND
    lengths = {"distance": truth.distance / FOOT, "equipmentWidth": truth.swath / FOOT}
    return {"wetMass": pounds, "wetVolume": pounds / 60, **lengths}


def test_mass_per_point_is_no_yield(table, imported, matches):
    truth = logs.harvest(IOWA)
    pounds = truth.wet / POUNDS_PER_ACRE
    per_area = {"wetMassPerArea": pounds, "wetVolumePerArea": pounds / 60}
    matches(imported(table(truth, amounts(truth) | per_area)).points, truth, "swath")


@pytest.mark.parametrize("leaf", [{}, {"operationType": "harvested"}])
def test_nor_is_it_where_the_file_has_no_other(table, imported, leaf):
    truth = logs.harvest(IOWA)
    with pytest.raises(InputError):
        imported(table(truth, amounts(truth) | leaf), crop="wheat")


@pytest.mark.parametrize(
    ("others", "share"),
    [
        ({"Tgt_Rate_l": 900, "Width (m)": 9}, 1),
        ({"Dosis aplicada (kg/ha)": 900, "Width (m)": 9}, 1),
        ({"Width (m)": 28}, 1),
        ({"Width (m)": 9}, 0.04),
    ],
)
def test_a_spreader_is_no_combine(table, imported, truth, others, share):
    path = table(truth, {"Flow (kg/s)": truth.flow * share, "Speed (km/h)": truth.speed, **others})
    with pytest.raises(NotALog, match="spread"):
        imported(path)
    ((_, read),) = open_tables(path, AnyTable())
    assert set(read().table) >= others.keys()
    assert imported(path, columns="flow=Flow (kg/s)").result["points"] == len(truth)


def test_a_trial_with_rates_and_yields_is_a_harvest(table, imported, matches, truth):
    columns = {"Target Rate (lb/ac)": 120, "Yield (t/ha)": truth.wet}
    matches(imported(table(truth, columns)).points, truth)


@pytest.mark.parametrize(
    ("name", "crop"),
    [
        ("Winter barley yield", "barley"),
        ("Weizenertrag t/ha", "wheat"),
        ("RindeMaiz", "corn"),
        ("Resa orzo", "barley"),
    ],
)
def test_a_crop_beside_the_yield(table, imported, matches, truth, name, crop):
    found = imported(table(truth, {name: truth.wet}))
    matches(found.points, truth)
    assert found.result["crop"] == crop


def test_the_yields_of_two_crops_are_asked_about(table, imported, matches, truth):
    path = table(truth, {"corn_yield": truth.wet * 1.5, "wheat_yield": truth.wet})
    with pytest.raises(InputError, match="several crops"):
        imported(path)
    matches(imported(path, crop="wheat").points, truth)


@pytest.mark.parametrize(
    "names",
    [
        "yld_mss_w crp_flw_m mostr__ dstnc_f swth_wdt_",
        "Yld_M_W Crp_F_M Mostr__ Dstnc_f Swth_W_",
        "wet_yld grn_flw mostr distnc swth_wdth",
    ],
)
def test_names_that_r_has_abbreviated(tmp_path, imported, matches, names):
    truth = logs.harvest(IOWA)
    values = [truth.wet / POUNDS_PER_ACRE, truth.flow / POUND, truth.moisture]
    values += [truth.distance / FOOT, truth.swath / FOOT]
    columns = dict(zip(names.split(), values, strict=True)) | {"Durtn_s": 1}
    found = imported(logs.save(tmp_path / "a.shp", logs.layer(truth, columns)))
    matches(found.points, truth, "moisture", "distance", "swath")


def test_other_columns_stay_unknown():
    names = ["ID", "rnd", "as", "field_7", "Target yield", "Wheat price", "Wind speed", "Yld_Goal"]
    assert recognise(names)[1] == []
    assert recognise([name for name in names if len(name) <= 10])[1] == []


@pytest.mark.parametrize(
    "header",
    [
        "Longitudine;Latitudine;Resa umida (q/ha);Umidità;Larghezza di lavoro (m);Data e ora",
        "Lengtegraad;Breedtegraad;Natte opbrengst (dt/ha);Vochtgehalte;Werkbreedte (m);Tijdstip",
        "Længdegrad;Breddegrad;Udbytte (hkg/ha);Vandindhold;Skærebredde (m);Tid",
        "Longitud;Latitud;Avkastning (dt/ha);Fukthalt;Arbetsbredd (m);Tidpunkt",
        "Długość geogr.;Szerokość geograficzna;Plon (dt/ha);Wilgotność;Szerokość robocza;Czas",
        "Zeměpisná délka;Zeměpisná šířka;Výnos zrna (q/ha);Vlhkost;Šířka záběru (m);Datum a čas",
        "Hosszúság;Földrajzi szélesség;Nedves hozam (q/ha);Nedvesség;Munkaszélesség;Időpont",
        "Долгота;Широта;Урожайность, ц/га;Влажность зерна;Ширина захвата, м;Дата и время",
        "Довгота;Широта;Врожайність (ц/га);Вологість;Ширина захвату;Час",
    ],
)
def test_further_languages(tmp_path, imported, matches, truth, header):
    rows = truth.assign(wet=truth.wet * 10)[["lon", "lat", "wet", "moisture", "swath", "time"]]
    path = logs.save(
        tmp_path / "a.csv",
        rows,
        header=header.split(";"),
        sep=";",
        decimal=",",
    )
    matches(imported(path).points, truth, "moisture", "swath", "time")


@pytest.mark.parametrize(
    "parts",
    [
        {"Jahr": "%Y", "Monat": "%m", "Tag": "%d", "Stunde": "%H", "Minute": "%M", "Sekunde": "%S"},
        {"Año": "%y", "Mes": "%m", "Día": "%d", "Hora": "%H", "Minuto": "%M", "Segundo": "%S"},
        {"Day": "%d", "Month": "%m", "Year": "%Y", "Time": "%H:%M:%S"},
        {"Date": "%Y-%m-%d", "hour": "%H", "min": "%M", "sec": "%S"},
        {"year": "%Y", "DOY": "%j", "time": "%H:%M:%S"},
    ],
)
def test_a_date_in_several_columns(table, imported, matches, truth, parts):
    columns = {name: truth.time.dt.strftime(pattern) for name, pattern in parts.items()}
    matches(imported(table(truth, columns | {"Yield t/ha": truth.wet})).points, truth, "time")


def test_rows_longer_than_the_header(tmp_path, imported, matches, truth):
    rows = truth[["lon", "lat", "wet", "moisture", "heading"]].to_csv(header=False, index=False)
    (path := tmp_path / "a.csv").write_text(f"lon (deg),lat (deg),yield (t/ha)\n{rows}")
    matches(imported(path).points, truth)


@pytest.mark.parametrize("row", ["11,7{0:03},48,4{0:03},7,5", "11.7{0:03},48.4{0:03},7,{0:03}.5"])
def test_but_not_because_numbers_were_split(tmp_path, imported, row):
    (path := tmp_path / "a.csv").write_text("\n".join(["x,y,yield", *map(row.format, range(40))]))
    with pytest.raises(InputError, match="out of place"):
        imported(path)


@pytest.mark.parametrize(
    "blank",
    [
        *("NA", "NO Product", "---", "<None>", "Sin nombre", "F1:Unknown", "k.A.", "n.v.t."),
        *("Non renseigné", "Sin asignar", "brak", "нет данных", "n.d.", "Néant"),
    ],
)
def test_placeholders_name_nothing(table, imported, truth, blank):
    found = imported(table(truth, {"Yield t/ha": truth.wet, "Crop": blank, "Field": blank}))
    assert (found.result["crop"], found.result["fields"]) == (None, [])


def test_one_name_in_two_spellings_is_one_field(table, imported, truth):
    names = np.resize(["Am Bühl", "Am\xa0Bu\u0308hl"], len(truth))
    found = imported(table(truth, {"Yield t/ha": truth.wet, "Field": names}))
    assert found.result["fields"] == ["Am Bühl"]


def test_a_name_beats_a_number(table, imported, truth):
    found = imported(table(truth, {"Yield t/ha": truth.wet, "Lote": 4, "Nombre lote": "Nashua"}))
    assert found.result["fields"] == ["Nashua"]


@pytest.mark.parametrize(
    ("place", "crop", "unit", "size"),
    [
        (IOWA, "soybean", "bu/ac", 0.06725),
        (PAMPAS, None, "kg/ha", 0.001),
        (BAVARIA, "rye", "dt/ha", 0.1),
        (DON, "wheat", "t/ha", 1),
        (DON, "wheat", "dt/ha", 0.1),
    ],
)
def test_the_one_unit_of_the_place(table, imported, matches, place, crop, unit, size):
    truth = logs.harvest(place, mean=4.5)
    found = imported(table(truth, {"yield": truth.wet / size}), crop=crop)
    matches(found.points, truth)
    assert f"read as {unit}" in found.warnings


@pytest.mark.parametrize(
    ("place", "crop", "size"),
    [
        *((PAMPAS, "corn", 90), (IOWA, "corn", 9000), (BAVARIA, None, 60), (BAVARIA, "wheat", 300)),
        *((IOWA, "rice", 77), (IOWA, "sorghum", 45), (KAZAKHSTAN, "wheat", 7), (DON, "barley", 12)),
    ],
)
def test_what_the_place_leaves_open(table, imported, place, crop, size):
    truth = logs.harvest(place, mean=size)
    with pytest.raises(InputError, match="Set `yield_unit`"):
        imported(table(truth, {"yield": truth.wet}), crop=crop)


def test_adapt_fixes_its_unit(tmp_path, imported, matches):
    truth = logs.harvest(IOWA, mean=45)
    layer = logs.layer(truth, {"YieldWetMassPerArea": truth.wet * 1000})
    matches(imported(logs.save(tmp_path / "a.parquet", layer)).points, truth)


def test_a_given_unit_is_not_reported_for_an_unused_column(table, imported, matches, truth):
    columns = {"Wet yield (t/ha)": truth.wet, "Dry yield (t/ha)": truth.wet * 0.9}
    columns |= {"Wet yield vol (L/ha)": truth.wet * 1000 / 0.77232, "Flow (kg/s)": truth.flow}
    columns |= {"Swath (m)": truth.swath, "Speed (km/h)": truth.speed}
    found = imported(table(truth, columns), yield_unit="kg/ha")
    matches(found.points, truth)
    assert "is read as kg/ha" not in found.warnings
    assert "`yield_unit` was not used" in found.warnings


@pytest.mark.parametrize(
    ("header", "shuffled", "is_failure"),
    [
        ("lon lat Q7", False, True),
        ("μήκος πλάτος απόδοση", False, True),
        ("lon lat EC_SH", False, False),
        ("lon lat Rate", False, False),
        ("lon lat Q7", True, False),
    ],
)
def test_what_looks_like_a_harvest_is_a_failure(
    tmp_path, imported, truth, header, shuffled, is_failure
):
    rows = truth.iloc[np.random.default_rng(0).permutation(len(truth))] if shuffled else truth
    path = logs.save(tmp_path / "a.csv", rows[["lon", "lat", "wet"]], header=header.split())
    with pytest.raises(InputError) as raised:
        imported(path)
    assert isinstance(raised.value, NotALog) != is_failure
    assert (f"could be {header.split()[2]}" in str(raised.value)) == is_failure


@pytest.mark.parametrize("whole", [{"Time": "%Y-%m-%d %H:%M:%S"}, {"Time": "%H:%M:%S"}])
def test_parts_do_not_displace_a_finer_time(table, imported, matches, truth, whole):
    parts = {"Year": "%Y", "Month": "%m", "Day": "%d", "Hour": "%H", "Minute": "%M"} | whole
    columns = {name: truth.time.dt.strftime(pattern) for name, pattern in parts.items()}
    matches(imported(table(truth, columns | {"Yield t/ha": truth.wet})).points, truth, "time")


def test_a_flow_with_moisture_and_a_rate_is_asked_about(table, imported, matches, truth):
    columns = {"Flow (kg/s)": truth.flow, "Moisture": truth.moisture, "Seed rate": 180}
    path = table(truth, columns | {"Width (m)": truth.swath, "Speed (km/h)": truth.speed})
    with pytest.raises(InputError, match="Seed rate") as raised:
        imported(path)
    assert not isinstance(raised.value, NotALog)
    matches(imported(path, columns="flow=Flow (kg/s)").points, truth)


@pytest.mark.parametrize(("header", "fields"), [("Yield t/ha", []), ("Udbytte t/ha", ["Rock"])])
def test_mark_is_a_field_only_in_danish(table, imported, truth, header, fields):
    assert imported(table(truth, {header: truth.wet, "Mark": "Rock"})).result["fields"] == fields


def test_beans_in_an_american_header_name_no_crop(table, imported):
    truth = logs.harvest(IOWA, mean=3.5)
    assert imported(table(truth, {"Bean yield t/ha": truth.wet})).result["crop"] is None


def test_decimal_commas_beside_points_are_no_extra_column(tmp_path, imported, truth):
    rows = [
        f"{row.lon},{row.lat},{f'{row.wet:.2f}'.replace('.', ',')}" for row in truth.itertuples()
    ]
    (path := tmp_path / "a.csv").write_text("\n".join(["lon,lat,yield (t/ha)", *rows]))
    with pytest.raises(InputError, match="out of place"):
        imported(path)


@pytest.mark.parametrize("sibling_first", [False, True])
def test_moisture_and_width_in_a_sibling_log(tmp_path, imported, matches, truth, sibling_first):
    path = logs.task_set(tmp_path / "set", truth, [(84, "DET1", truth.wet * 1e5)])
    others = [(99, "DET1", truth.moisture * 1e4), (67, "DET1", truth.swath * 1000)]
    for file in logs.task_set(tmp_path / "other", truth, others).parent.glob("TLG*"):
        file.rename(path.with_name(f"TLG00002{file.suffix}"))
    place = "<TLG" if sibling_first else "</TSK>"
    path.write_text(path.read_text().replace(place, f"<TLG A='TLG00002'/>{place}"))
    matches(imported(path).points, truth, "moisture", "swath")


def test_the_crop_code_of_case_ih_and_new_holland(tmp_path, imported, truth):
    path = logs.task_set(tmp_path / "set", truth, [(84, "DET1", truth.wet * 1e5)])
    path.write_text(
        path.read_text().replace(' G="CTP1"', "").replace("<TSK", '<TSK P094_Crop_Type="10"')
    )
    assert imported(path).result["crop"] == "rapeseed"


@pytest.mark.parametrize("name", ["Yield (kg)", "Yield [lb]", "Wet mass (kg)"])
def test_a_mass_without_an_area_is_not_offered_as_the_yield(table, imported, truth, name):
    with pytest.raises(InputError, match="mass cut at each point") as raised:
        imported(table(truth, {name: truth.flow}), crop="wheat")
    assert "`columns`" not in str(raised.value)


def test_a_bare_flow_is_a_harvest_only_of_a_crop(table, imported, matches, truth):
    columns = {"Mass flow (kg/s)": truth.flow, "Width (m)": truth.swath, "Speed km/h": truth.speed}
    with pytest.raises(InputError, match="'Lime', is no crop"):
        imported(table(truth, columns | {"Product": "Lime"}), crop="wheat")
    matches(imported(table(truth, columns | {"Product": "Winter wheat"})).points, truth)


@pytest.mark.parametrize(
    ("place", "unit", "size"),
    [
        (BAVARIA, "t/ac", 2.4711),
        (IOWA, "t/ac", 2.2417),
        (IOWA, "tonnes/ac", 2.4711),
        (BAVARIA, "kg/ac", 0.0024711),
        (BAVARIA, "kg/da", 0.01),
    ],
)
def test_acres_and_decares(table, imported, matches, place, unit, size):
    truth = logs.harvest(place)
    matches(imported(table(truth, {f"Yield ({unit})": truth.wet / size})).points, truth)


def test_dry_matter_gives_the_moisture_only_as_a_percentage(table, imported, matches, truth):
    columns = {"Wet yield (t/ha)": truth.wet}
    found = imported(table(truth, columns | {"Dry matter (%)": 100 - truth.moisture}))
    matches(found.points, truth, "moisture")
    found = imported(table(truth, columns | {"Dry matter": 0.85 * truth.wet}))
    assert found.points["moisture"].isna().all()
