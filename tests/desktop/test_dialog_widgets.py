"""The open farm, pick lists and hidden parameters, in Processing's own dialogs."""

import gc
import json
import shutil
from pathlib import Path

import processing
import pytest
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelOutput,
    QgsProject,
    QgsSettings,
    QgsVectorLayer,
)
from qgis.gui import QgsFileWidget, QgsProcessingParametersGenerator
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QDate, Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QListWidget,
    QToolButton,
    QWidget,
)
from support.plain_log import write_plain_log

from yieldsat.bridge.settings import AUTHOR, DEVICE, DISPLAY_UNIT, LAST_FARM, LOGO
from yieldsat.core.tools.catalogue import TOOLS
from yieldsat.core.tools.pack import PACK_STYLE
from yieldsat.processing_provider import algorithms
from yieldsat.processing_provider.dialogs.visibility import advanced_group
from yieldsat.processing_provider.styles import STYLE_PROPERTY
from yieldsat.processing_provider.values import plain, value_of

LEFT = Qt.MouseButton.LeftButton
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


def advanced(window):
    return next(filter(None, map(advanced_group, window.mainWidget().wrappers.values())), None)


def change(window, **parameters):
    """As a user would, who can also choose no layer."""
    window.setParameters(parameters)
    for name in (name for name, value in parameters.items() if value is None):
        QTest.keyClick(widget(window, name).findChild(QComboBox), Qt.Key.Key_Home)


def widget(window, name):
    return window.mainWidget().wrappers[name].wrappedWidget()


def values(window):
    return window.createProcessingParameters(QgsProcessingParametersGenerator.Flag.SkipValidation)


def visible(window):
    return {name for name in window.mainWidget().wrappers if widget(window, name).isVisible()}


def pick(box, *names):
    """Opens the list, clicks on these names, and gives all that it offered."""
    QTest.mouseClick(box.findChild(QToolButton), LEFT)
    popup = box.findChild(QListWidget)
    assert popup.isVisible()
    offered = [popup.item(row).text() for row in range(popup.count())]
    for name in names:
        popup.scrollToItem(item := popup.item(offered.index(name)))
        corner = popup.visualItemRect(item).topLeft()
        corner.setX(10), corner.setY(corner.y() + 8)  # on the tick box, where there is one
        QTest.mouseClick(popup.viewport(), LEFT, pos=corner)
    QTest.keyClick(popup, Qt.Key.Key_Escape)
    return offered


def press_run(window, wait_until):
    outcomes = []
    window.algorithmFinished.connect(lambda succeeded, results: outcomes.append(results))
    QTest.mouseClick(window.runButton(), LEFT)
    wait_until(lambda: outcomes)
    assert outcomes[0], window.feedback.textLog()
    return outcomes[0]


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


def test_scripts_and_models_never_get_the_open_farm(dialog, provider, run, fields):
    with pytest.raises(QgsProcessingException, match="'Farm' is required"):
        run("add_fields", INPUT=fields)
    model = QgsProcessingModelAlgorithm()
    window = ModelerParametersDialog(provider.algorithm("list_seasons").create(), model)
    window.show()
    QTest.qWait(1)
    assert window.findChild(QgsFileWidget).filePath() == ""
    window.close()


def test_a_dialog_needs_no_widget_hook(dialog, farm, monkeypatch):
    """Releases after QGIS 4.2 have none."""
    monkeypatch.setattr(algorithms, "add_widget_hook", lambda algorithm: None)
    window = dialog("predict")
    assert values(window)["FARM"] == farm
    assert "CROP" not in visible(window)
    assert pick(widget(window, "YEARS")) == ["2024", "2023", "2022"]


def test_the_suggested_farm_gives_way_to_an_input_but_a_chosen_one_stays(dialog, farm, fields):
    window = dialog("predict", INPUT=fields)
    assert not values(window)["FARM"]
    change(window, INPUT=None)
    assert values(window)["FARM"] == farm
    window = dialog("predict", FARM=farm, INPUT=fields)
    assert values(window)["FARM"] == farm
    assert values(dialog("add_fields", INPUT=fields))["FARM"] == farm


def test_lists_follow_the_farm_and_the_other_filters(dialog, tmp_path):
    window = dialog("edit_seasons")
    assert pick(widget(window, "YEARS")) == ["2024", "2023", "2022"]
    assert pick(widget(window, "REGIONS"), "Smith, John") == [
        *("(none)", "John", "Smith", "Smith, John")
    ]
    assert pick(widget(window, "FIELDS")) == ["Plot 9", "Plot 10", "Top, east"]
    assert pick(widget(window, "CROPS")) == ["corn", "wheat"]
    assert pick(widget(window, "REGION"), "John") == ["John", "Smith", "Smith, John"]
    crops = pick(widget(window, "CROP"), "rye")
    assert crops[:3] == ["barley", "corn", "wheat"]
    QTest.keyClicks(widget(window, "FIELD"), "New name")
    given = values(window)
    assert [given[name] for name in ("REGION", "CROP", "FIELD")] == ["John", "rye", "New name"]
    widget(window, "FARM").setFilePath(str(tmp_path))
    assert pick(widget(window, "FIELDS")) == ["The chosen farm has none"]


@pytest.mark.parametrize(
    ("name", "clicks", "expected"),
    [
        ("REGIONS", ["Smith, John"], {"Top, east", "Plot 9", "Plot 10"}),
        ("REGIONS", ["Smith", "John"], {"Mill", "Pond"}),
        ("REGIONS", ["Smith", "(none)", "Smith"], {"Yard"}),
        ("FIELDS", ["Top, east", "Mill"], {"Top, east", "Mill"}),
        ("YEARS", ["2022", "2023"], {"Top, east", "Pond"}),
    ],
)
def test_a_run_takes_what_was_ticked(name, clicks, expected, dialog, wait_until, tmp_path):
    window = dialog("list_seasons", OUTPUT=str(tmp_path / "seasons.gpkg"))
    pick(widget(window, name), *clicks)
    layer = QgsVectorLayer(press_run(window, wait_until)["OUTPUT"])
    assert {feature["field"] for feature in layer.getFeatures()} == expected


def test_each_row_of_a_batch_lists_its_own_farm(dialog, provider, farm, tmp_path):
    other = shutil.copytree(farm, tmp_path / "other")
    for folder in [path for path in other.glob("*/season.json") if "Pond" not in path.read_text()]:
        shutil.rmtree(folder.parent)
    window = BatchAlgorithmDialog(provider.algorithm("list_seasons").create())
    panel, output = window.mainWidget(), {"OUTPUT": str(tmp_path / "seasons.gpkg")}
    rows = [{"YEARS": "2023, 2024"}, {"FARM": str(other), "FIELDS": "Pond"}]
    panel.load_batch_file_3_40_version(
        {"rows": [{"PARAMETERS": row, "OUTPUTS": output} for row in rows]}
    )
    window.show()
    QTest.qWait(1)
    column = panel.parameter_to_column["REGIONS"]
    assert [pick(row[column].wrappedWidget()) for row in panel.wrappers] == [
        ["(none)", "Smith", "Smith, John"],
        ["John"],
    ]
    assert panel.valueForParameter(0, "FARM") == farm
    assert panel.valueForParameter(0, "YEARS") == "2023, 2024"
    window.close()


def test_only_the_chosen_models_settings_show_also_after_folding(dialog):
    window = dialog("train")
    settings = {"INPUTS", "MEMBERS", "EPOCHS", "KERNEL", "CHANNELS"}
    group = advanced(window)
    for model, expected in {
        "lstm": {"EPOCHS"},
        "3d-convlstm-fusion-ensemble": settings,
        "auto": {"INPUTS"},
    }.items():
        group.setProperty("collapsed", True)
        widget(window, "MODEL").setCurrentText(model)
        assert not visible(window) & settings
        group.setProperty("collapsed", False)
        assert visible(window) & settings == expected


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


def test_a_hidden_value_stays_out_of_the_run_and_comes_back(dialog, farm, fields, wait_until):
    window = dialog("remove_seasons", FARM=str(shutil.copytree(farm, f"{farm}-copy")))
    pick(widget(window, "FIELDS"), "Mill")
    assert press_run(window, wait_until)["COUNT"] == 1
    window.showParameters()
    widget(window, "UNDO").click()  # The tool refuses `undo` together with a filter.
    assert visible(window) == {"FARM", "UNDO", "REMOVAL"}
    assert press_run(window, wait_until)["RESTORED_COUNT"] == 1
    widget(window, "UNDO").click()
    assert values(window)["FIELDS"] == "Mill"


def test_a_prescription_shows_one_rule_at_a_time(dialog, fields):
    rules = {"INPUT", "RATES", "RATE_COLUMN", "REMOVAL", "CONTENT", "YIELD_GOAL", "ZONE_COLUMN"}
    window = dialog("prescription", ZONES=fields)
    assert visible(window) & rules == {"INPUT", "RATES", "RATE_COLUMN", "REMOVAL"}
    window.setParameters({"REMOVAL": 20, "CONTENT": 46})
    assert visible(window) & rules == {"INPUT", "REMOVAL", "CONTENT", "YIELD_GOAL"}
    window.setParameters({"REMOVAL": None, "RATES": "1, 2"})
    assert visible(window) & rules == {"RATES", "ZONE_COLUMN"}
    assert values(window)["CONTENT"] == 100


def test_every_kind_of_widget_is_emptied_when_it_hides(dialog, fields, tmp_path):
    log = str(write_plain_log(tmp_path / "log.csv"))
    crs = QgsCoordinateReferenceSystem("EPSG:25832")
    cases = {
        "compare_yield": (
            {"INPUT": log, "CROP": "rye", "YIELD_UNIT": "kg/ha", "CRS": crs, "MAPPING": log}
            | {"DATE": QDate(2024, 7, 1), "MOISTURE_BASIS": 0, "COLUMNS": "x=a"},
            {"INPUT": None},
        ),
        "clean_harvest": ({"BOUNDARY": fields, "DELAY": 0}, {"RULES": "paper"}),
        "train": ({"MODEL": "aff", "INPUTS": ["soil"]}, {"MODEL": "lstm"}),
        "evaluate": ({"MODEL": ["lstm", "aff"], "INPUTS": ["soil"]}, {"MODEL": ["lstm"]}),
    }
    context = QgsProcessingContext()
    for name, (filled, rule) in cases.items():
        window = dialog(name, **filled)
        before, stale = values(window), filled.keys() - rule.keys()
        assert all(plain(before[key], context) is not None for key in stale)
        change(window, **rule)
        assert not visible(window) & stale
        assert {key: plain(values(window)[key], context) for key in stale} == dict.fromkeys(stale)
        window.setParameters({key: before[key] for key in rule})
        assert {key: values(window)[key] for key in stale} == {key: before[key] for key in stale}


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
