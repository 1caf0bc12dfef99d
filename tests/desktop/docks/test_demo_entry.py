"""The menu entry that makes the demo farm, shows it and forecasts its standing crop."""

import pytest
from processing import createAlgorithmDialog
from support.docks import click_button, messages

from yieldsat.bridge import settings
from yieldsat.ui import demo, tasks
from yieldsat.ui.docks import Docks


@pytest.fixture
def started(provider, tmp_path, monkeypatch):
    """The tools that the entry starts, which make a smaller farm in a folder of the test's."""
    names = []

    def start(name, parameters, done):
        names.append(name)
        small = {"FIELD_COUNT": 3, "YEAR_COUNT": 1} if name == "create_demo" else {}
        return tasks.start_algorithm(name, parameters | small, done)

    monkeypatch.setattr(demo, "start_algorithm", start)
    monkeypatch.setattr(demo.backend, "home", lambda: tmp_path)
    yield names
    tasks.abandon_all()


def test_the_demo_is_made_once_and_gets_a_forecast(iface, started, project, wait_until):
    shown = []
    for _ in range(2):
        demo.open_demo(iface, shown.append)
    wait_until(lambda: "forecast" in messages(iface) or "stopped" in messages(iface))
    demo.open_demo(iface, shown.append)

    assert started == ["create_demo", "train", "predict"]
    assert len(shown) == 2
    assert [path.parent.name[-4:] for path in shown[0].glob("*/prediction.tif")] == ["2025"] * 3
    assert [layer.featureCount() for layer in project.mapLayers().values()] == [3]


def test_the_empty_dock_offers_the_demo(iface):
    asked = []
    docks = Docks(iface, open_demo=lambda: asked.append(True))
    docks.show_quality()
    click_button(docks.quality, "Try the demo farm")
    docks.unload()
    assert asked


def test_the_tools_dialog_hands_its_farm_to_the_docks(run_dialog, tmp_path):
    made = []
    settings.changes.farm_made.connect(made.append)
    dialog = createAlgorithmDialog("yieldsat:create_demo", {"FIELD_COUNT": 1, "YEAR_COUNT": 1})
    dialog.show()
    run_dialog(OUTPUT=str(tmp_path / "demo"))
    settings.changes.farm_made.disconnect(made.append)
    assert made == [tmp_path / "demo" / "farm"]


def test_a_demo_that_cannot_be_made_says_why(iface, started, tmp_path, wait_until):
    (tmp_path / "demo" / "farm").mkdir(parents=True)
    shown = []
    demo.open_demo(iface, shown.append)
    wait_until(lambda: "stopped" in messages(iface))

    assert "already holds" in messages(iface)
    assert not shown
