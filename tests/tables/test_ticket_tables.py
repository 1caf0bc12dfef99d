"""Reading weigh tickets."""

from datetime import date

import geopandas as gpd
import pytest
import shapely
import xlsxwriter

from yieldsat import InputError
from yieldsat.core.gis.ticket_reader import read_tickets
from yieldsat.core.tables.tickets import total_weight

HEADER = ["Field", "Date", "Net (kg)", "Moist %"]
NORTH = [["North", "2024-07-20", 12400, 16], ["North", "2024-07-20", 12600, 15]]
LATER = [["North", "2024-07-21", 15000, 14], ["South", "2024-07-22", 9000, 14]]


@pytest.fixture
def read(tmp_path):
    def write_and_read(text):
        (path := tmp_path / "tickets.csv").write_text(text, "utf-8")
        return read_tickets(path)

    return write_and_read


@pytest.fixture
def read_book(tmp_path):
    def write_and_read(sheets):
        with xlsxwriter.Workbook(path := tmp_path / "tickets.xlsx") as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return read_tickets(path)

    return write_and_read


def totals(tickets):
    fields = {ticket.field for ticket in tickets}
    return {
        field: round(sum(load.tonnes for load in tickets if load.field == field), 3)
        for field in fields
    }


def test_an_untested_load_is_as_wet_as_the_others(read):
    loads = read("field,tonnes,moisture\nA,6,20\nA,2,16\nA,4,\nSubtotal,12,\nB,,\n")
    assert total_weight(loads) == pytest.approx((12, 19))


@pytest.mark.parametrize(
    "text",
    [
        "Field,Gross (kg),Tare (kg),Net (kg),Moisture (%)\nA,20500,8000,12500,14.5\n",
        "Wiegescheine\n\nSchlag;Nettogewicht dt;Feuchte\nA;125;14,5\nSumme;125;\n",
        "lote,peso_neto_kg,humedad\nA,12500,14.5\n,12500,\n",
        "field,net lbs,moisture\nA,27557.8,14.5\nB,,\n",
        "Field,Net (kg),Moist %,Moisture discount\nA,12.500,14.5,2\n",
        'Field,NetWt_kg,MC %\nA,"12,500",14.5%\n',
        "Schlag;Netto in kg;Kornfeuchte\nA;12.500;14,5\n",
        "Schlag;Netto;TS %\n;kg;%\nA;12 500;85,5\n",
        "Parcelle;Poids net;H2O\nA;12.500 kg;14,5\n",
        "field,weight,unit,grain moisture\nA,12.5,t,0.145\n",
        "field,gross kg,tare kg,M.C.\nA,20.500,8.000,14.5\n",
        "Field: A\n\nticket,metric tons,moisture\n1,12.500,14.5\n",
    ],
)
def test_tickets_as_scales_print_them(read, text):
    (ticket,) = read(text)
    assert (ticket.tonnes, ticket.moisture) == pytest.approx((12.5, 14.5), rel=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("field,net tons\nA,12", "column named 'tonnes'"),
        ("field,tonnes (t/ha)\nA,8", "column named 'tonnes'"),
        ("field,tonnes\nA,3\nA,\nA,4", "lacks the weight of one load of A"),
        ("field,tonnes\nA,-3", "negative"),
        ("field,tonnes\nA,3\n,5", "without a field"),
        ("field,tonnes,moisture\nA,3,0.15\nA,4,15", "per cent"),
        ("field,net kg\nA,19.000\nA,18.54", "too light for a load"),
        ("field;tonnes\nA;19.000", "decimals or thousands"),
        ("field,tonnes,moisture in,moisture out\nA,3,20,14", "could be the moisture"),
        ("field,weight kg,tare kg\nA,20500,8000", "net weight"),
        ("Field: A\nticket,driver,tonnes\n1,Jo,3\nB,,\n2,Jo,4", "begins another field"),
    ],
)
def test_unclear_tickets_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "rows",
    [
        "{a}{b}North total,,25,\n{c}South total,,9,\nGrand total,,34,",
        "{a}{b}Summe North,,25,15\n{c}",
        "{a}{b}North Ergebnis,,25,\n{c}",
        "{a}{b}North,Total,25,\n{c}South,Total,9,",
        "{a}{b},,25,\n{c},,9,\n,,34,",
        "{a}{b}North,,25,15.5\n{c}South,,9,14",
        "{a}{b}North,2024-07-20,25,15.5\n{c}",
        "North,,25,\n{a}{b}{c}",
        "{a}{c}{b}North,,25,\nSouth,,9,",
        "{a}{b}{c}Total week 30,,34,",
        "{a}{b}South total,,9,",
        "North,,,\n{a}{b}South,,,\n{c}",
    ],
)
def test_a_subtotal_does_not_double_a_field(read, rows):
    loads = ("North,2024-07-20,12.4,16\n", "North,2024-07-20,12.6,15\n", "South,2024-07-22,9,14\n")
    text = "field,date,tonnes,moisture\n" + rows.format(**dict(zip("abc", loads, strict=True)))
    assert totals(read(text)) == {"North": 25, "South": 9}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ticket,field,tonnes\n1,A,10\n2,A,10\n3,A,20", {"A": 40}),
        ("field,date,tonnes\nA,2024-07-20,10\nA,2024-07-20,10\nA,2024-07-21,20", {"A": 40}),
        ("field,tonnes\nA,10\nA,10\nA,20\nA,15", {"A": 55}),
        ("field,tonnes\nA,10\nA,10", {"A": 20}),
        ("field,year,tonnes\nA,2022,10\nA,2023,10\nA,2024,20", {"A": 40}),
        ("field,tonnes\nA,10\nB,10\nLa Somme,20", {"A": 10, "B": 10, "La Somme": 20}),
        ("field,buyer,tonnes\nA,Total Grain,10\nA,Mill,12", {"A": 22}),
    ],
)
def test_loads_that_look_like_sums_count(read, text, expected):
    assert totals(read(text)) == expected


@pytest.mark.parametrize(
    "extra",
    [
        {},
        {"Notes": [["Ask the mill about the dockage"]]},
        {"Summary": [["Field", "Tonnes"], ["North", 39.2], ["South", 9], ["Total", 48.2]]},
        {"Totals": [["Crop", "Tonnes"], ["Wheat", 49]]},
        {"Sheet3": [["Field", "Tonnes"], ["North", 40], ["South", 9]]},
        {"All": [HEADER, *NORTH, *LATER]},
        {"All": [HEADER, *NORTH, *LATER], "Fields": [["Field", "t"], ["North", 40], ["South", 9]]},
    ],
)
def test_every_sheet_counts_once(read_book, extra):
    tickets = read_book(extra | {"Mill": [HEADER, *NORTH], "Port": [HEADER, *LATER]})
    assert totals(tickets) == {"North": 40, "South": 9}
    assert all(ticket.moisture for ticket in tickets)


def test_a_summary_gives_the_fields_that_have_no_loads(read_book, caplog):
    summary = [["Field", "Tonnes"], ["North", 31], ["East", 7]]
    assert totals(read_book({"Summary": summary, "Loads": [HEADER, *NORTH]})) == {
        "North": 25,
        "East": 7,
    }
    assert "North is 31 t, but its loads come to 25 t" in caplog.text


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ([["Field", "Tonnes"], ["North", 24.2]], "name it 'Summary'"),
        ([["Field", "Net"], ["North", 15000]], "sheet 'Sheet2': It needs a column named 'tonnes'"),
        ([["Ticket", "Net kg"], [1, 15000]], "needs a column named 'field'"),
    ],
)
def test_an_unclear_sheet_is_refused(read_book, second, message):
    with pytest.raises(InputError, match=message):
        read_book({"Sheet1": [HEADER, *NORTH], "Sheet2": second})


def test_names_and_titles_give_field_year_and_crop(read_book):
    loads = [["Ticket", "Net kg", "MC"], [1, 12000, 0.145]]
    by_field = [["Field", "Tonnes", "MC"], ["East", 12, 14.5]]
    tickets = read_book(
        {
            "North 2023": loads,
            "Sheet2": [["Harvest 2021/22, printed 3 May 2024"], ["Field:", "South"], *loads],
            "2020": by_field,
            "Gerste": [["Wiegescheine 2019 vom 01.02.2020"], *by_field],
        }
    )
    assert [(load.field, load.year, load.crop, round(load.moisture, 1)) for load in tickets] == [
        ("North", "2023", None, 14.5),
        ("South", "2021/22", None, 14.5),
        ("East", "2020", None, 14.5),
        ("East", "2019", "Gerste", 14.5),
    ]


def test_a_layer_holds_tickets(tmp_path):
    table = {"field": ["A", "A"], "date": [date(2024, 7, 20)] * 2, "net_kg": [19000, 6500.0]}
    layer = gpd.GeoDataFrame(table, geometry=[shapely.Point(11, 48)] * 2, crs=4326)
    layer.to_file(path := tmp_path / "loads.gpkg")
    assert [(load.tonnes, load.day) for load in read_tickets(path)] == [
        (19, date(2024, 7, 20)),
        (6.5, date(2024, 7, 20)),
    ]


@pytest.mark.parametrize(
    ("header", "weight"),
    [
        ("Perceel;Datum;Netto (kg);Vocht", 19000),
        ("Nazwa pola;Data;Waga netto (t);Wilgotność (%)", 19),
        ("Поле;Дата;Нетто, кг;Влажность, %", 19000),
        ("Parcelle;Date;Poids net (q);Humidité", 190),
    ],
)
def test_tickets_know_the_languages_of_logs(read, header, weight):
    [ticket] = read(f"Name;{header}\nHuber;North;2024-07-25;{weight};25")
    assert (ticket.field, ticket.day, ticket.moisture) == ("North", date(2024, 7, 25), 25)
    assert ticket.tonnes == pytest.approx(19)


@pytest.mark.parametrize("label", ["Razem", "Totaal", "Итого:"])
def test_and_their_words_for_a_sum(read, label):
    tickets = read(f"Pole;Netto (t)\nNorth;9\nNorth;10\n{label};19")
    assert [ticket.tonnes for ticket in tickets] == [9, 10]
