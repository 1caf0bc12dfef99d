import os
import time
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from support.services_farm import add_seasons, download, plot
from support.services_ground import weather_on

from yieldsat.core.common.covariates import WEATHER
from yieldsat.core.common.errors import InputError
from yieldsat.core.eo.download import download_missing
from yieldsat.core.eo.weather import parse_power
from yieldsat.core.eo.web import ServiceError
from yieldsat.core.farm.weather import read_weather, write_weather

DAY = date(2023, 5, 7)


def stored(season):
    return read_weather(season.path("weather"))


def test_without_a_key_the_source_is_free_for_commercial_use(services, farm):
    [season] = add_seasons(farm)
    download(season, "weather")
    assert services.counted() == {"power": 1}
    assert season.record("weather")["source"] == "nasa-power"
    table = stored(season)
    assert (table.index[0].date(), table.index[-1].date()) == (
        season.seeding_date,
        season.harvest_date,
    )
    assert table.loc[str(DAY)].sub([1, 1, 1, 0]).tolist() == pytest.approx(weather_on(DAY))


def test_era5_is_asked_for_as_it_is_and_once_per_cell(services, farm, caplog):
    first, second = add_seasons(farm, plot(), plot(900))
    download(first, "weather", weather_source="era5")
    [request] = services.requests
    pure = {"models": "era5", "elevation": "nan", "cell_selection": "nearest", "timezone": "GMT"}
    assert request.query.items() >= (pure | {"longitude": "11.75", "latitude": "48.5"}).items()
    assert stored(second).loc[str(DAY)].tolist() == pytest.approx(weather_on(DAY))
    assert "non-commercial" in caplog.text


def test_a_key_selects_era5_and_is_written_nowhere(services, farm, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    [season] = add_seasons(farm)
    monkeypatch.setenv("YIELDSAT_OPEN_METEO_KEY", "a-wrong-key")
    with pytest.raises(ServiceError, match=r"API key \*\*\* is invalid"):
        download(season, "weather")
    monkeypatch.setenv("YIELDSAT_OPEN_METEO_KEY", services.key)
    result = download(season, "weather")
    assert services.counted() == {"customer": 2}
    written = "".join(path.read_text("utf-8") for path in farm.rglob("*") if path.is_file())
    for key in (services.key, "a-wrong-key"):
        assert key not in written + caplog.text + str(result)


@pytest.mark.parametrize("source", ["era5", "nasa-power"])
def test_unpublished_days_stay_missing_and_fill_later(services, farm, source):
    today = date.today()
    hole = today - timedelta(days=20)
    services.unpublished = lambda day: day == hole or day > today - timedelta(days=5)
    [season] = add_seasons(farm, seeding=today - timedelta(days=40), harvest=None)
    [gap] = download(season, "weather", weather_source=source)["missing"]
    assert f"1 days from {hole}" in gap["reason"]
    assert stored(season).loc[[str(hole), str(today - timedelta(days=3))]].isna().all(axis=None)

    services.unpublished = lambda day: False
    assert download(season, "weather")["complete"]
    assert stored(season).notna().all(axis=None)
    query = services.requests[-1].query
    assert date.fromisoformat(query.get("start_date") or query["start"]) == hole
    services.counted()
    download(season, "weather")
    assert not services.counted()


@pytest.mark.parametrize("release_0_1_0", [False, True])
def test_provisional_days_of_nasa_power_are_replaced(services, farm, release_0_1_0):
    today = date.today()
    harvest = today - timedelta(days=20)
    [season] = add_seasons(farm, seeding=today - timedelta(days=150), harvest=harvest)
    download(season, "weather")
    final = weather_on(harvest)[0] + 1
    assert stored(season)["temp_mean"].iloc[-1] == pytest.approx(final + 1)

    record = season.record("weather") | {"asked": today - timedelta(days=1)}
    if release_0_1_0:
        del record["asked"], record["provisional"]
        os.utime(season.path("weather"), (time.time() - 86_400,) * 2)
    season.write_record("weather", record)
    services.is_provisional = lambda day: False
    assert download(season, "weather")["seasons"] == 1
    assert stored(season)["temp_mean"].iloc[-1] == pytest.approx(final)
    assert date.fromisoformat(services.requests[-1].query["start"]) > season.seeding_date
    services.counted()
    download(season, "weather")
    assert not services.counted()


def test_final_days_are_never_asked_for_again(services, farm):
    [season] = add_seasons(farm)
    download(season, "weather")
    season.write_record("weather", season.record("weather") | {"asked": "2024-01-01"})
    download(season, "weather")
    assert services.counted() == {"power": 1}


def test_a_demanded_source_replaces_the_other_whole(services, farm):
    [season] = add_seasons(farm)
    download(season, "weather")
    assert download_missing([season], ["weather"], weather_source="era5", until=DAY).gaps == []
    assert season.record("weather")["source"] == "era5"
    assert stored(season).index[-1] == pd.Timestamp(DAY)
    assert stored(season).iloc[-1].tolist() == pytest.approx(weather_on(DAY))
    with pytest.raises(InputError, match="'simulated' cannot be downloaded"):
        download_missing([season], ["weather"], weather_source="simulated")


def test_the_recorded_answer_of_nasa_power_is_read(shared_data):
    content = (shared_data / "eo/weather/nasa-power-daily.csv").read_bytes()
    # It has no rain; wind stands in for it.
    table = parse_power(content.replace(b"RH2M,WS10M", b"RH2M,PRECTOTCORR"))
    assert table.loc["1983-01-01"].tolist() == [-24.36, -22.7, -25.37, 1.93]


def test_a_season_that_has_not_begun_needs_nothing(services, farm):
    [season] = add_seasons(farm, seeding=date.today() + timedelta(days=9), harvest=None)
    assert download(season, ["weather", "sentinel2"])["complete"]
    assert not services.requests


def test_a_table_that_was_edited_is_read_in_order_or_refused(tmp_path):
    path = tmp_path / "weather.csv"
    head = "date,temp_mean,temp_max,temp_min,precipitation\n"
    path.write_text(f"{head}2023-05-02,2,3,1,\n2023-05-01,5,6,4,0\n,,,,\n,,,,\n")
    assert read_weather(path)["temp_mean"].tolist() == [5, 2]
    path.write_text(f"{head}2023-05-01,2,3,1,0\n2023-05-01,5,6,4,0\n")
    with pytest.raises(InputError, match="damaged"):
        read_weather(path)


@pytest.mark.parametrize("days", [5, 200])
@pytest.mark.parametrize(
    "spelling",
    [
        {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "encoding": "utf-8-sig"},
        {"sep": ";", "decimal": ",", "date_format": "%d/%m/%y"},
        {"decimal": ","},
        {"date_format": "%m/%d/%Y"},
        {"sep": "\t", "encoding": "utf-16"},
    ],
)
def test_a_table_that_a_spreadsheet_saved_reads_the_same(tmp_path, spelling, days):
    values = np.random.default_rng(0).uniform(-5, 30, (days, 4)).round(3)
    values[2, 3] = np.nan
    weather = pd.DataFrame(values, pd.date_range("2023-05-01", periods=days), list(WEATHER))
    write_weather(path := tmp_path / "weather.csv", weather)
    clean = read_weather(path)
    weather.to_csv(path, index_label="date", **spelling)
    pd.testing.assert_frame_equal(read_weather(path), clean)
