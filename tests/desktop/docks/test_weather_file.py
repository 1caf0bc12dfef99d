"""A season's weather, after a spreadsheet has saved it."""

from types import SimpleNamespace

import pytest

from yieldsat.core.common.errors import InputError
from yieldsat.ui.farm.files import read_weather

HEADER = "date,temp_mean,temp_max,temp_min,precipitation"
FIRST, SECOND = "2023-04-01,8.5,12,3,0", "2023-04-02,9.5,14,4,"
CLEAN = f"{HEADER}\n{FIRST}\n{SECOND}\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "weather.csv"
        path.write_bytes(text.encode(encoding))
        return read_weather(SimpleNamespace(has=lambda _: True, path=lambda _: path))

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        f",,,,\n{CLEAN},,,,\n\n",
        f"{HEADER}\n{SECOND}\n{FIRST}",
        CLEAN.replace("-", ""),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("2023-04-01", "45017").replace("2023-04-02", "45018"),
        CLEAN.replace("2023-04-01", "4/1/2023").replace("2023-04-02", "4/2/2023"),
        CLEAN.replace("2023-04-01", "1-Apr-23").replace("2023-04-02", "2-Apr-23"),
        CLEAN.replace("2023-04-01", "1 abril 2023").replace("2023-04-02", "2 abril 2023"),
        CLEAN.replace("2023-04-01", "2023-4-1").replace("2023-04-02", "2023-4-2"),
        CLEAN.replace("2023-04-01", "45017.0").replace("2023-04-02", "45018.5"),
        CLEAN.replace("-01,", "-01T00:00:00Z,").replace("-02,", "-02 12:00 AM,"),
        CLEAN.replace("temp_mean", "Temp mean (°C)").replace("4,\n", "4,–\n"),
        CLEAN.replace(",", " "),
        CLEAN.replace("date", "Fecha"),
        f"{HEADER}\n{FIRST}\n{HEADER}\n{SECOND}\nTotal,,,,0",
        CLEAN + ",1,2,3,4",
        f"North field\n\n{CLEAN}",
    ],
)
def test_a_harmless_change_gives_the_same_values(read, text):
    weather = read(text)
    assert list(map(str, weather["date"])) == ["2023-04-01", "2023-04-02"]
    assert list(weather["temp_mean"]) == [8.5, 9.5]
    assert list(map(str, weather["precipitation"])) == ["0.0", "nan"]


def test_utf_16_is_read_and_a_header_alone_means_no_weather(read):
    assert list(read(CLEAN, "utf-16")["temp_mean"]) == [8.5, 9.5]
    assert read(HEADER) == {}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(".", ","),
        CLEAN.replace("8.5", "warm"),
        CLEAN.replace("2023-04-02", "soon"),
        CLEAN.replace("temp_max", "other"),
        f"{HEADER}\n4/1/2023,8.5,12,3,0",
        CLEAN + FIRST,
        "",
    ],
)
def test_any_other_change_gives_one_plain_message(read, text):
    with pytest.raises(InputError, match=r"is damaged: .* fetch the weather again"):
        read(text)
