"""Every dialog and batch is extended, and leaves nothing behind."""

import gc

import processing
import pytest
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import (
    QgsProcessingContext,
)
from qgis.PyQt import sip
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import (
    QWidget,
)
from support.dialogs import advanced, pick, values, visible, widget

from yieldsat.core.tools.catalogue import TOOLS
from yieldsat.processing_provider import algorithms
from yieldsat.processing_provider.values import value_of


def test_every_dialog_suggests_the_open_farm_and_follows_its_conditions(dialog, farm):
    for name in [*TOOLS, "Folder to forecast"]:
        window = dialog(name)
        given = {key.upper(): value for key, value in values(window).items()}
        assert given.get("FARM", farm) == farm, name
        parameters = TOOLS[name].parameters if name in TOOLS else ()
        context = QgsProcessingContext()
        plain_values = {item.name: value_of(item, given, context) for item in parameters}
        for parameter in parameters:
            is_used = all(condition.holds(plain_values) for condition in parameter.when)
            assert (parameter.name.upper() in visible(window)) == is_used, (name, parameter.name)


def test_every_tool_opens_as_a_batch(provider):
    for name in TOOLS:
        window = BatchAlgorithmDialog(provider.algorithm(name).create())
        QTest.qWait(1)
        assert hasattr(window.mainWidget().wrappers[0][0], "yieldsat_form"), name


def test_a_dialog_needs_no_widget_hook(dialog, farm, monkeypatch):
    """Releases after QGIS 4.2 have none."""
    monkeypatch.setattr(algorithms, "add_widget_hook", lambda algorithm: None)
    window = dialog("predict")
    assert values(window)["FARM"] == farm
    assert "CROP" not in visible(window)
    assert pick(widget(window, "YEARS")) == ["2024", "2023", "2022"]


@pytest.mark.parametrize("tool", ["train", "predict"])
def test_nothing_points_at_the_widgets_of_a_deleted_dialog(tool, provider, iface, monkeypatch):
    """Python would take the next widget at that address for the old one, and QGIS may crash."""
    monkeypatch.setattr("processing.gui.ParametersPanel.iface", None)
    monkeypatch.setattr("processing.tools.general.iface", iface)
    window = processing.createAlgorithmDialog(f"yieldsat:{tool}")
    QTest.qWait(1)
    assert advanced(window)
    addresses = set(map(sip.unwrapinstance, window.findChildren(QWidget)))
    widgets = [item for item in gc.get_objects() if issubclass(type(item), QWidget)]
    alive = [item for item in widgets if not sip.isdeleted(item)]
    inside = [item for item in alive if sip.unwrapinstance(item) in addresses]
    sip.delete(window)
    assert [type(item) for item in inside if not sip.isdeleted(item)] == []
