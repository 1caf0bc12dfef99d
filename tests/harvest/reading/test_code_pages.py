"""Names in text files that are not Unicode."""

import pytest
from support import logs

from yieldsat.core.common.errors import InputError


@pytest.mark.parametrize("name", ["É", "Å", "Ça", "Champ à Paul", "NO", "Sem", "Nå"])
def test_a_short_name_in_windows_1252_stays_itself(tmp_path, imported, name):
    rows = logs.table(truth := logs.harvest(), {"Yield t/ha": truth.wet, "Field": name})
    found = imported(logs.save(tmp_path / "a.csv", rows, sep=";", encoding="cp1252"))
    assert found.result["fields"] == [name]


def test_cyrillic_in_a_legacy_encoding_is_a_failure(tmp_path, imported, truth):
    header = ["Долгота", "Широта", "Урожайность"]
    path = logs.save(
        tmp_path / "a.csv", truth[["lon", "lat", "wet"]], header=header, encoding="cp1251"
    )
    with pytest.raises(InputError, match=r"not Unicode.*UTF-8"):
        imported(path)


@pytest.mark.parametrize(("name", "read"), [("Łąka Górna", "Górna"), ("Řepiště", "Øepištì")])
def test_a_guessed_code_page_garbles_no_name_silently(
    tmp_path, monkeypatch, imported, truth, caplog, name, read
):
    monkeypatch.setattr("locale.getencoding", lambda: "UTF-8")
    rows = logs.table(truth, {"Yield t/ha": truth.wet, "Field": name})
    imported(logs.save(tmp_path / "a.csv", rows, encoding="cp1250"))
    assert f"{read}' in Windows-1252" in caplog.text


def test_a_western_table_on_a_western_windows_gets_no_warning(
    tmp_path, monkeypatch, imported, truth, caplog
):
    monkeypatch.setattr("locale.getencoding", lambda: "cp1252")
    rows = logs.table(truth, {"Yield t/ha": truth.wet, "Field": "Mühlacker"})
    imported(logs.save(tmp_path / "a.csv", rows, encoding="cp1252"))
    assert not [row for row in caplog.records if row.levelname == "WARNING" and "1252" in row.msg]


@pytest.mark.parametrize(("name", "code_page"), [("Łąka", "cp1250"), ("Поле 3", "cp1251")])
def test_a_table_from_the_users_own_excel_keeps_its_letters(
    tmp_path, monkeypatch, imported, truth, name, code_page
):
    monkeypatch.setattr("locale.getencoding", lambda: code_page)
    rows = logs.table(truth, {"Yield t/ha": truth.wet, "Field": name})
    found = imported(logs.save(tmp_path / "a.csv", rows, sep=";", encoding=code_page))
    assert found.result["fields"] == [name]
