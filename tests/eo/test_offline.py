"""Tools that can use stored data do not wait for a network that is not there."""

import socket
from contextlib import suppress

import pytest
from support.services_farm import add_seasons, days, plot
from support.services_imagery import Scene, Tile

import yieldsat
from yieldsat.core.common.services import ADDRESSES, ATTEMPTS, EARTH_SEARCH, TIMEOUT
from yieldsat.core.eo import web
from yieldsat.core.eo.download import download_missing
from yieldsat.core.eo.link import unless_offline

SEEN, DAY = "2023-05-10", "2023-05-20"


@pytest.fixture
def season(farm, monkeypatch):
    """Of two that stand too far apart to share a search."""
    monkeypatch.setenv(ATTEMPTS.variable, "6")
    far = plot(tile=Tile(name="32ULU", left=398_160))
    return add_seasons(farm, plot(), far, harvest=None)[0]


def predict(farm):
    output = farm.with_suffix(".tif")
    return yieldsat.predict(farm=farm, as_of=DAY, typical_yield=7, output=output)["seasons"]


def update(farm):
    output = farm.with_name("out")
    return yieldsat.update_farm(farm, as_of=DAY, typical_yield="7", output=output)["forecasts"]


@pytest.mark.parametrize(("tool", "scheme"), [(predict, "http"), (update, "https")])
def test_on_a_silent_network_each_catalogue_is_tried_once(
    farm, season, monkeypatch, caplog, tool, scheme
):
    monkeypatch.setenv(TIMEOUT.variable, "0.6")
    monkeypatch.setattr(web, "RETRY_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for setting in ADDRESSES:
            monkeypatch.setenv(setting.variable, f"{scheme}://127.0.0.1:{silent.getsockname()[1]}")
        assert tool(farm) == 2
        silent.setblocking(False)
        connections = 0
        with suppress(BlockingIOError):
            while True:
                silent.accept()[0].close()
                connections += 1
    assert connections <= 2
    # Over HTTPS, the silence shows while connecting.
    assert scheme == "http" or "was silent for 0.2 s" in caplog.text


def test_once_a_service_has_answered_a_request_gets_all_its_attempts(
    farm, season, services, monkeypatch
):
    monkeypatch.setattr(web, "RETRY_SECONDS", 0)
    services.scenes, failed = [Scene(f"{SEEN}T10:17:00")], []

    def fault(request):
        if request.service == "earth" and len(failed) < 4:
            failed.append(request)
            return "truncated" if failed[1:] else 503
        return None

    services.fault = fault
    predict(farm)
    assert (len(failed), days(season)) == (4, [SEEN])


def test_a_blocked_catalogue_does_not_cost_the_weather(season, services, monkeypatch):
    monkeypatch.setattr(web, "RETRY_SECONDS", 0)
    with socket.socket() as refusing, unless_offline():
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv(EARTH_SEARCH.variable, f"http://127.0.0.1:{refusing.getsockname()[1]}")
        result = download_missing([season], ["sentinel2", "weather"], catalogue="earth-search")
    assert [gap.product for gap in result.gaps] == ["sentinel2"]
    assert season.has("weather")


def test_a_first_search_that_is_too_slow_is_reported_and_made_up_for(
    farm, season, services, monkeypatch, caplog
):
    services.scenes, services.fault = [Scene(f"{SEEN}T10:17:00")], lambda request: "stall"
    with monkeypatch.context() as patch:
        patch.setenv(TIMEOUT.variable, "0.1")
        patch.setattr(web, "RETRY_SECONDS", 0)
        update(farm)
    assert "not all data could be fetched" in caplog.text
    services.fault = lambda request: None
    update(farm)
    assert days(season) == [SEEN]
