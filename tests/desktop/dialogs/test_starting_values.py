"""What a dialog starts with: the open farm, the options, and its last run."""

from pathlib import Path

import pytest
from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelOutput,
    QgsProject,
    QgsVectorLayer,
)
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtTest import QTest
from support.dialogs import change, pick, values, visible, widget

from yieldsat.bridge.settings import AUTHOR, DEVICE, DISPLAY_UNIT, LOGO
from yieldsat.core.tools.pack import PACK_STYLE
from yieldsat.processing_provider.styles import STYLE_PROPERTY
from yieldsat.processing_provider.values import plain, value_of


def test_scripts_and_models_never_get_the_open_farm(dialog, provider, run, fields):
    with pytest.raises(QgsProcessingException, match="'Farm' is required"):
        run("add_fields", INPUT=fields)
    model = QgsProcessingModelAlgorithm()
    window = ModelerParametersDialog(provider.algorithm("list_seasons").create(), model)
    window.show()
    QTest.qWait(1)
    assert window.findChild(QgsFileWidget).filePath() == ""
    window.close()


def test_the_suggested_farm_gives_way_to_an_input_but_a_chosen_one_stays(dialog, farm, fields):
    window = dialog("predict", INPUT=fields)
    assert not values(window)["FARM"]
    change(window, INPUT=None)
    assert values(window)["FARM"] == farm
    window = dialog("predict", FARM=farm, INPUT=fields)
    assert values(window)["FARM"] == farm
    assert values(dialog("add_fields", INPUT=fields))["FARM"] == farm


def test_the_weekly_update_proposes_the_same_folder_every_week(dialog, farm):
    def folder(window):
        return plain(values(window)["OUTPUT"], QgsProcessingContext())

    Path(f"{farm} updates").mkdir()
    window = dialog("update_farm")
    assert folder(window) == f"{farm} updates"
    change(window, FARM=f"{farm}-2")
    assert folder(window) == f"{farm}-2 updates"
    assert folder(dialog("update_farm", OUTPUT=f"{farm}-mine")) == f"{farm}-mine"


def test_a_saved_model_does_not_name_the_open_farm(dialog, farm):
    step, output = (
        QgsProcessingModelChildAlgorithm("yieldsat:update_farm"),
        QgsProcessingModelOutput("packs"),
    )
    output.setChildOutputName("OUTPUT")
    step.setModelOutputs({"packs": output})
    model = QgsProcessingModelAlgorithm()
    model.addChildAlgorithm(step)
    model.updateDestinationParameters()

    assert model.destinationParameterDefinitions()
    assert farm not in str(model.toVariant())


def test_distribute_total_takes_the_device_of_the_options(dialog):
    DEVICE.set("cpu")
    try:
        assert values(dialog("distribute_total"))["DEVICE"] == "cpu"
    finally:
        DEVICE.set("")


def test_the_pack_folder_follows_the_client(dialog, farm):
    def folder():
        return Path(plain(values(window)["OUTPUT"], QgsProcessingContext()))

    window = dialog("field_report", CLIENT="Smith")
    assert folder() == Path(f"{farm} packs", "Smith")
    pick(widget(window, "CLIENT"), "John")
    assert folder() == Path(f"{farm} packs", "John")
    change(window, OUTPUT=f"{farm}-mine", CLIENT="Smith")
    assert folder() == Path(f"{farm}-mine")


def test_the_next_dialog_remembers_a_good_run_but_not_its_packs_style(dialog, farm):
    window = dialog("update_farm", AUTHOR="Ana", TYPICAL_YIELD="wheat=7", UNIT="bu/ac", LEVEL=80)
    widget(window, "LANGUAGE").setCurrentText("Spanish")
    assert values(window)["LANGUAGE"] == "es"
    window.algorithmFinished.emit(True, {})
    names = "TYPICAL_YIELD", "LEVEL", "AUTHOR", "UNIT", "LANGUAGE"
    given = values(dialog("update_farm"))
    assert [given[name] or None for name in names] == ["wheat=7", 80, None, None, None]
    assert not values(dialog("update_farm", FARM=f"{farm}-2"))["TYPICAL_YIELD"]


def test_the_options_unit_is_only_that_of_a_first_pack(dialog, farm):
    DISPLAY_UNIT.set("bu/ac")
    try:
        given = values(dialog("update_farm"))
    finally:
        DISPLAY_UNIT.set("")
    assert (given["UNIT"] or None, given["FIRST_UNIT"]) == (None, "bu/ac")
    assert not given["RESET_STYLE"]


def test_an_emptied_box_does_not_take_the_options_author_or_logo(dialog, farm, tmp_path):
    def passed(given):
        parameters = (item for item in PACK_STYLE if item.name in {"author", "logo"})
        return [value_of(item, given, QgsProcessingContext()) for item in parameters]

    AUTHOR.set("Ana")
    LOGO.set(logo := str(tmp_path / "logo.png"))
    try:
        window = dialog("update_farm")
        assert passed(values(window)) == passed({}) == ["Ana", logo]
        widget(window, "AUTHOR").clear()
        widget(window, "LOGO").lineEdit().clear()
        assert passed(values(window)) == [None, None]
    finally:
        AUTHOR.set("")
        LOGO.set("")


def test_a_prescription_starts_with_the_projects_zones(dialog, fields):
    assert "RATES" in visible(dialog("prescription"))
    zones = QgsProject.instance().addMapLayer(QgsVectorLayer(fields, "Zones"))
    assert not values(dialog("prescription"))["ZONES"]
    zones.setCustomProperty(STYLE_PROPERTY, "zones")
    assert values(dialog("prescription"))["ZONES"] == zones.id()
