"""A date that is typed into a Processing dialog is the one that runs, or is refused."""

import gc

import processing
import pytest
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
from qgis.core import QgsProcessingModelAlgorithm
from qgis.PyQt.QtCore import QDate, QEvent, Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QCalendarWidget, QDateTimeEdit, QMessageBox

DAY = QDate(2025, 6, 15)


@pytest.fixture(autouse=True)
def desktop(provider, iface, monkeypatch):
    monkeypatch.setattr("processing.gui.ParametersPanel.iface", None)
    monkeypatch.setattr("processing.tools.general.iface", iface)


def line_of(window):
    """What has the keys once the user goes to the window's date box."""
    window.show()
    QTest.qWait(1)
    gc.collect()
    box = window.findChild(QDateTimeEdit)
    return box.focusProxy() or box


def type_into(line, text):
    line.selectAll()
    QTest.keyClicks(line, text)


@pytest.mark.parametrize(
    ("tool", "name"), [("update_farm", "AS_OF"), ("Folder to forecast", "as_of")]
)
def test_a_typed_date_counts_at_once(tool, name):
    window = processing.createAlgorithmDialog(f"yieldsat:{tool}")
    line, wrapper = line_of(window), window.mainWidget().wrappers[name]
    assert not line.text()
    today = QDate.currentDate()  # QGIS's empty box already holds it.
    days = {today.toString("yyyy-MM-dd"): today, "2025-06-15": DAY, " ": None, "15.6.2025": DAY}
    for text, day in days.items():
        type_into(line, text)
        assert wrapper.parameterValue() == day
    QTest.keyClick(line, Qt.Key.Key_Up)
    assert wrapper.parameterValue() == DAY
    window.setParameters({name: "2024-07-31"})
    assert line.text() == "2024-07-31"


@pytest.mark.parametrize("text", ["2025-06-31", "05/06/2025", "2025-06-150"])
def test_an_unclear_date_is_refused_and_changes_nothing(text):
    window = processing.createAlgorithmDialog("yieldsat:update_farm", {"AS_OF": "2024-07-31"})
    type_into(line := line_of(window), text)
    QTest.keyClick(line, Qt.Key.Key_Return)

    assert text in window.findChild(QMessageBox).text()
    assert line.text() == "2024-07-31"
    assert window.mainWidget().wrappers["AS_OF"].parameterValue() == QDate(2024, 7, 31)


@pytest.mark.parametrize(
    ("tool", "name", "text"),
    [("update_farm", "AS_OF", "2025-06-15"), ("prescription", "TOTAL", " ")],
)
def test_a_dialog_may_be_deleted_in_mid_edit(tool, name, text, qgis_app, wait_until):
    """A change of a date or a number would then crash QGIS."""
    window = processing.createAlgorithmDialog(f"yieldsat:{tool}", {"TOTAL": 7})
    window.show()
    QTest.qWait(1)
    window.activateWindow()
    (box := window.mainWidget().wrappers[name].wrappedWidget()).setFocus()
    wait_until(box.hasFocus)
    type_into(qgis_app.focusWidget(), text)
    window.deleteLater()
    qgis_app.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    assert window not in qgis_app.topLevelWidgets()


def test_a_day_from_the_calendar_counts():
    window = processing.createAlgorithmDialog("yieldsat:update_farm")
    (line := line_of(window)).actions()[0].trigger()
    line.findChild(QCalendarWidget).clicked.emit(DAY)

    assert window.mainWidget().wrappers["AS_OF"].parameterValue() == DAY


def test_a_batch_row_takes_a_typed_date(provider):
    window = BatchAlgorithmDialog(provider.algorithm("update_farm").create())
    type_into(line_of(window), "2025-06-15")
    panel = window.mainWidget()

    assert panel.wrappers[0][panel.parameter_to_column["AS_OF"]].parameterValue() == DAY


def test_a_models_step_takes_a_typed_date(provider):
    model = QgsProcessingModelAlgorithm()
    window = ModelerParametersDialog(provider.algorithm("update_farm").create(), model)
    type_into(line_of(window), "2025-06-15")

    assert window.widget.widget.wrappers["AS_OF"].value().staticValue() == DAY
