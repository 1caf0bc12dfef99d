"""Number boxes take a decimal comma or point in any locale."""

import gc

import processing
import pytest
from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
from qgis.core import QgsProcessingModelAlgorithm
from qgis.PyQt.QtCore import QEvent, QLocale
from qgis.PyQt.QtGui import QFocusEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QDoubleSpinBox, QMessageBox

from yieldsat.core.common.display_units import DisplayUnits
from yieldsat.core.tools.farm import MAP_PARAMETERS
from yieldsat.ui.cleaning.controls import ThresholdBox


@pytest.fixture
def window(provider, iface, monkeypatch):
    monkeypatch.setattr("processing.gui.ParametersPanel.iface", None)
    monkeypatch.setattr("processing.tools.general.iface", iface)
    window = processing.createAlgorithmDialog("yieldsat:prescription", {"TOTAL": 7})
    window.show()
    QTest.qWait(1)
    yield window
    window.close()


@pytest.mark.parametrize("locale", ["en_US", "de_DE", "fr_FR"])
def test_a_typed_number_is_the_meant_one_or_is_asked_about(locale, window):
    total = window.mainWidget().wrappers["TOTAL"]
    box = total.wrappedWidget()
    box.setLocale(QLocale(locale))

    def answers_after(text):
        box.selectAll()
        QTest.keyClicks(box, text)
        QApplication.sendEvent(box, QFocusEvent(QEvent.Type.FocusOut))
        asked = [message for message in window.findChildren(QMessageBox) if message.isVisible()]
        return {button.text(): button for message in asked for button in message.buttons()}

    clear = {"0,6": 0.6, "4.5": 4.5, "1.200,5": 1200.5, "1,200,000": 1.2e6, "1 200": 1200, "": None}
    clear |= {"2,5e3": 2500}
    for text, number in clear.items():
        assert not answers_after(text or "\b"), text
        assert total.parameterValue() == number
    for text in ("1,200", "1.200"):
        answers = answers_after(text)
        assert len(answers) == 2
        answers["1200"].click()
        assert total.parameterValue() == 1200
    for text in ("1,2,3", "12 kg", "-5"):
        (answer,) = answers_after(text).values()
        answer.click()
        assert total.parameterValue() == 1200


@pytest.mark.parametrize(("locale", "text"), [("en_US", "4,5"), ("de_DE", "4.5")])
def test_a_cleaning_threshold_takes_the_other_separator(locale, text, provider):
    box, edits = ThresholdBox(next(p for p in MAP_PARAMETERS if p.name == "min_speed")), []
    box.setLocale(QLocale(locale))
    box.display(None, DisplayUnits("t/ha", None, None))
    box.edited.connect(edits.append)
    QTest.keyClicks(box, f"{text}\r")
    assert edits[-1] == box.value() == 4.5


def test_a_models_step_takes_a_decimal_comma(provider):
    model = QgsProcessingModelAlgorithm()
    window = ModelerParametersDialog(provider.algorithm("profit_map").create(), model)
    window.show()
    QTest.qWait(1)
    gc.collect()
    QTest.keyClicks(box := window.findChild(QDoubleSpinBox), "0,6")
    assert box.value() == 0.6
    window.close()
