"""Reading weigh tickets."""

import pytest

from yieldsat import InputError
from yieldsat.core.tables.reading import read_table
from yieldsat.core.tables.tickets import parse_tickets, total_weight


@pytest.fixture
def read(tmp_path):
    def write_and_read(text):
        (path := tmp_path / "tickets.csv").write_text(text, "utf-8")
        return parse_tickets(read_table(path), path)

    return write_and_read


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
        ("field,tonnes,moisture\nA,3,0.15", "per cent"),
    ],
)
def test_unclear_tickets_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
