"""A farm of several clients, and Processing's own dialogs while it is open."""

import json
from pathlib import Path

import processing
import pytest
from qgis.core import (
    QgsSettings,
)
from qgis.PyQt.QtTest import QTest
from support.dialogs import advanced

from yieldsat.bridge.settings import LAST_FARM

SEASONS = [
    ("Smith, John", "Top, east", "wheat", 2023),
    ("Smith, John", "Plot 10", "corn", 2024),
    ("Smith, John", "Plot 9", "corn", 2024),
    ("Smith", "Mill", "wheat", 2024),
    ("John", "Pond", "barley", 2022),
    ("", "Yard", "wheat", 2024),
]


@pytest.fixture(scope="module")
def fields(tmp_path_factory):
    def feature(number, client, field, crop, year):
        west, east = 11 + number / 100, 11.003 + number / 100
        ring = [[west, 48], [east, 48], [east, 48.002], [west, 48.002], [west, 48]]
        details = {"client": client, "field": field, "crop": crop, "harvest_date": f"{year}-08-20"}
        shape = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": details, "geometry": shape}

    features = [feature(number, *season) for number, season in enumerate(SEASONS)]
    path = tmp_path_factory.mktemp("widgets") / "fields.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return str(path)


@pytest.fixture(scope="module")
def farm(session_plugin, fields):
    folder = str(Path(fields).with_name("farm"))
    return processing.run("yieldsat:add_fields", {"INPUT": fields, "FARM": folder})["FARM"]


@pytest.fixture
def dialog(provider, iface, farm, monkeypatch):
    """Opens a tool's dialog, with its advanced parameters, while `farm` is open."""
    monkeypatch.setattr("processing.gui.ParametersPanel.iface", None)
    monkeypatch.setattr("processing.tools.general.iface", iface)
    LAST_FARM.set(farm)
    opened = []

    def dialog(name, **parameters):
        opened.append(window := processing.createAlgorithmDialog(f"yieldsat:{name}", parameters))
        window.show()
        QTest.qWait(1)
        if group := advanced(window):
            group.setProperty("collapsed", False)
        return window

    yield dialog
    LAST_FARM.set("")
    QgsSettings().remove("yieldsat/last_run")
    for window in opened:
        window.close()
