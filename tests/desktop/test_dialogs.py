"""Pressing Run in Processing's dialogs, whose background task `processing.run` skips."""

import os
import re
from pathlib import Path

import pytest
from processing.gui.AlgorithmDialog import AlgorithmDialog
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QCheckBox
from support.plain_log import write_plain_log

from yieldsat.bridge import backend
from yieldsat.bridge.settings import COLOURS
from yieldsat.core.tools.catalogue import TOOLS
from yieldsat.core.tools.declaration import Kind
from yieldsat.processing_provider.styles import STYLE_PROPERTY

SUFFIXES = {Kind.NEW_LAYER: ".gpkg", Kind.NEW_RASTER: ".tif"}
MAPPING_TOOLS = [
    tool
    for tool in TOOLS.values()
    if any(output.style for output in (*tool.parameters, *tool.results))
    or any(parameter.kind in SUFFIXES for parameter in tool.parameters)
]


@pytest.fixture(scope="module")
def inputs(session_plugin, tmp_path_factory):
    """What each tool needs, from a small simulated farm."""
    import processing

    folder = tmp_path_factory.mktemp("inputs")

    def make(name, output, **parameters):
        processing.run(f"yieldsat:{name}", parameters | {"OUTPUT": str(folder / output)})
        return str(folder / output)

    small = {"FIELD_COUNT": 4, "YEAR_COUNT": 2}
    farm = {"FARM": make("create_demo", "demo", **small) + "/farm"}
    log = str(min((folder / "demo" / "logs").rglob("*.csv")))
    points = {"INPUT": make("import_harvest", "points.gpkg", INPUT=log)}
    dry = {"INPUT": make("scale_dry_yield", "dry.gpkg", **points)}
    zones = make("yield_zones", "zones.gpkg", ZONES=3, **farm)
    return {
        "import_harvest": {"INPUT": log},
        "clean_harvest": points,
        "scale_dry_yield": points,
        "calibrate_harvest": dry | {"WEIGHED_TONNES": 30},
        "field_boundary": points,
        "rasterize_yield": dry,
        "list_seasons": farm,
        "assess_quality": farm,
        "preview_cleaning": farm | {"SEASON": min(folder.glob("demo/farm/*/points.*")).parent.name},
        "export_scenes": farm | {"YEARS": "2024"},
        "create_demo": {"FIELD_COUNT": 1, "YEAR_COUNT": 1},
        "evaluate": farm | {"FOLDS": 4, "THROUGH_SEASON": False},
        "predict": farm | {"MODEL": make("train", "model.safetensors", **farm)},
        "distribute_total": farm | {"YEARS": "2024"},
        "update_farm": farm | {"AS_OF": "2025-06-15"},
        "yield_zones": farm,
        "prescription": {"ZONES": zones, "TOTAL": 900, "CLIENT": "Region 1"},
        "compare_yield": {"INPUT": log, "TREATMENTS": zones, "BY": "zone"},
        "profit_map": farm | {"YEARS": "2024", "PRICE": "2024=200", "COSTS": "1200"},
    }


@pytest.fixture
def press_run(provider, iface, wait_until, monkeypatch):
    """Fill in an algorithm's dialog, tick every box that opens an output, and press Run."""
    monkeypatch.setattr("processing.gui.ParametersPanel.iface", None)

    def press_run(name, parameters):
        dialog = AlgorithmDialog(provider.algorithm(name).create(), parent=iface.mainWindow())
        dialog.show()
        dialog.setParameters(parameters)
        for output in dialog.algorithm().destinationParameterDefinitions():
            widget = dialog.mainWidget().wrappers[output.name()].wrappedWidget()
            for box in widget.findChildren(QCheckBox):
                box.setChecked(box.isEnabled())
        outcomes = []
        dialog.algorithmFinished.connect(lambda succeeded, _: outcomes.append(succeeded))
        QTest.mouseClick(dialog.runButton(), Qt.MouseButton.LeftButton)
        assert not dialog.runButton().isEnabled(), "The dialog refused its parameters."
        log = dialog.feedback
        wait_until(lambda: outcomes)
        assert outcomes == [True], log.textLog()
        dialog.close()

    return press_run


def shown(project):
    """The name and style of each layer in the layer tree."""
    layers = [node.layer() for node in project.layerTreeRoot().findLayers()]
    assert all(layer.isValid() for layer in layers)
    return sorted((layer.name(), layer.customProperty(STYLE_PROPERTY)) for layer in layers)


@pytest.mark.parametrize("named", [False, True], ids=["temporary", "named"])
@pytest.mark.parametrize("tool", MAPPING_TOOLS, ids=lambda tool: tool.id)
def test_every_output_loads_named_and_styled(tool, named, inputs, press_run, project, tmp_path):
    parameters = dict(inputs[tool.id])
    expected = [(result.label, result.style) for result in tool.results if result.style]
    for output in tool.parameters:
        if output.kind in SUFFIXES or output.kind is Kind.NEW_FOLDER:
            path = tmp_path / f"{output.name}{SUFFIXES.get(output.kind, '')}"
            parameters[output.name.upper()] = str(path) if named else "TEMPORARY_OUTPUT"
        if output.kind in SUFFIXES:
            expected.append((output.label, output.style))
    press_run(tool.id, parameters)
    if any(result.multiple for result in tool.results):  # These are named after their files.
        assert {style for _, style in shown(project)} == {style for _, style in expected}
    else:
        assert shown(project) == sorted(expected)


def test_zones_from_one_season_load_no_stability(inputs, press_run, project):
    press_run("yield_zones", inputs["yield_zones"] | {"YEARS": "2024"})
    assert shown(project) == [("Productivity", "relative"), ("Zones", "zones")]


def test_a_pack_takes_the_colours_of_the_options(inputs, run, tmp_path):
    parameters = inputs["list_seasons"] | {"CLIENT": "Region 1", "OUTPUT": str(tmp_path / "pack")}
    COLOURS.set("red-green")
    try:
        project = Path(run("field_report", **parameters)["PROJECT"]).read_text("utf-8")
    finally:
        COLOURS.set("")
    lowest = QColor(re.search(r'color="(#\w{6})"', project)[1])
    assert lowest.red() > 2 * lowest.blue()


def test_a_models_outputs_load(inputs, press_run, project, tmp_path):
    outputs = {
        "yield_map": str(tmp_path / "map.tif"),
        "yield_points": str(tmp_path / "points.gpkg"),
        "removed_points": "TEMPORARY_OUTPUT",
    }
    press_run("Harvest to raster", {"log": inputs["import_harvest"]["INPUT"]} | outputs)
    assert [style for _, style in shown(project)] == ["removed_points", "yield", "yield_points"]


@pytest.mark.parametrize("load", [True, False])
def test_the_batch_dialog_loads_every_row_if_asked(
    load, inputs, provider, project, tmp_path, wait_until
):
    dialog = BatchAlgorithmDialog(provider.algorithm("rasterize_yield").create())
    rows = [
        {"PARAMETERS": inputs["rasterize_yield"], "OUTPUTS": {"OUTPUT": str(tmp_path / name)}}
        for name in ("north.tif", "south.tif")
    ]
    dialog.mainWidget().load_batch_file_3_40_version({"rows": rows})
    dialog.mainWidget().checkLoadLayersOnCompletion.setChecked(load)
    dialog.show()
    QTest.mouseClick(dialog.runButton(), Qt.MouseButton.LeftButton)
    wait_until(lambda: (tmp_path / "south.tif").exists() and dialog.runButton().isEnabled())
    assert shown(project) == [("Yield map", "yield")] * 2 * load
    dialog.deleteLater()


def test_our_layer_loads_from_among_the_users(inputs, press_run, project, tmp_path):
    path = tmp_path / "farm.gpkg"
    for table in ("farm", "roads"):
        address = f"ogr:dbname='{path}' table=\"{table}\" (geom)"
        press_run("list_seasons", inputs["list_seasons"] | {"OUTPUT": address})
    for _ in range(2):
        press_run("import_harvest", inputs["import_harvest"] | {"OUTPUT": str(path)})
    styles = {
        layer.source().partition("|layername=")[2]: layer.customProperty(STYLE_PROPERTY)
        for layer in project.mapLayers().values()
    }
    assert styles == {"farm": "seasons", "roads": "seasons", "farm_2": "yield_points"}
    assert project.count() == 3


def test_a_shown_output_stays_itself_when_its_file_gains_a_layer(
    inputs, press_run, project, tmp_path
):
    path = tmp_path / "out.gpkg"
    for _ in range(2):
        press_run("import_harvest", inputs["import_harvest"] | {"OUTPUT": str(path)})
        address = f"ogr:dbname='{path}' table=\"roads\" (geom)"
        press_run("list_seasons", inputs["list_seasons"] | {"OUTPUT": address})
    sources = {layer.source() for layer in project.mapLayers().values()}
    assert sources == {f"{path}|layername={table}" for table in ("out", "roads")}
    assert project.count() == 2


def test_a_crs_outlives_the_thread_of_the_run(press_run, project, tmp_path):
    """QGIS 3.44 empties a cached CRS when the thread that first made it ends."""
    pool = QgsApplication.taskManager().threadPool()
    if pool.expiryTimeout() > 0:
        pool.waitForDone()
        pool.setExpiryTimeout(100)
    log = write_plain_log(tmp_path / "log.csv")
    log.write_text(log.read_text().replace("\n11.", "\n101."))  # in a zone that no test has used
    press_run("import_harvest", {"INPUT": str(log), "OUTPUT": "TEMPORARY_OUTPUT"})
    QTest.qWait(500)
    (layer,) = project.mapLayers().values()
    assert "UTM zone 47N" in layer.crs().toWkt()


def test_kept_symbology_draws_values_that_are_new(inputs, press_run, project, tmp_path):
    parameters = inputs["prescription"] | {"TOTAL": None, "OUTPUT": str(tmp_path / "rx")}
    press_run("prescription", parameters | {"RATES": "50, 60, 70"})
    (layer,) = project.mapLayers().values()
    layer.renderer().updateCategoryLabel(2, "Mine")
    press_run("prescription", parameters | {"RATES": "70, 150, 180"})
    labels = [category.label() for category in layer.renderer().categories()]
    assert labels == ["Mine", "150 kg/ha", "180 kg/ha"]


def test_points_in_a_csv_file_load_where_they_are(inputs, press_run, project, tmp_path):
    press_run("import_harvest", inputs["import_harvest"] | {"OUTPUT": str(tmp_path / "a.csv")})
    press_run("list_seasons", inputs["list_seasons"] | {"OUTPUT": str(tmp_path / "b.csv")})
    assert shown(project) == [("Harvest points", "yield_points"), ("Seasons", None)]
    (points,) = project.mapLayersByName("Harvest points")
    fields = QgsVectorLayer(str(Path(inputs["predict"]["FARM"]).with_name("fields.gpkg")))
    assert points.crs() == fields.crs()
    assert fields.extent().buffered(0.001).contains(points.extent())
    assert points.renderer().classAttribute() == "wet_yield"


@pytest.fixture(params=["posix", "windows"])
def system(request, provider, monkeypatch):
    """On the simulated Windows, workers cannot replace a file that this QGIS has open."""
    if request.param == "windows":
        launcher = Path(__file__).parents[1] / "support" / "windows_worker.py"
        monkeypatch.setattr(
            backend, "command", lambda python, _: [python, launcher, str(os.getpid())]
        )
    provider.workers.retire_idle()
    yield
    provider.workers.retire_idle()


def test_a_rerun_refits_our_symbology_and_keeps_the_users(system, press_run, project, tmp_path):
    outputs = {"yield_map": str(tmp_path / "map.tif"), "yield_points": str(tmp_path / "points.shp")}
    outputs["removed_points"] = None

    def run_on(yields):
        log = write_plain_log(tmp_path / "log.csv")
        log.write_text(log.read_text().replace(",9.0,", f",{yields},"))
        press_run("Harvest to raster", {"log": str(log), "rules": "paper"} | outputs)
        assert project.count() == 2
        return sorted(project.mapLayers().values(), key=lambda layer: layer.providerType())

    raster, points = run_on(9)
    raster.setOpacity(0.5)
    assert project.write(str(tmp_path / "saved.qgz")) and project.read(str(tmp_path / "saved.qgz"))
    raster, points = run_on(11)
    assert raster.renderer().classificationMax() == pytest.approx(11 * 80 / 85, abs=0.1)
    assert points.renderer().ranges()[-1].upperValue() == pytest.approx(11 * 80 / 85)
    assert raster.opacity() == 0.5

    shader = raster.renderer().shader().rasterShaderFunction()
    shader.setColorRampItemList([shader.ColorRampItem(5, QColor("blue"), "Mine")])
    raster.setName("Mine")
    for layer in (raster, points):
        layer.setCrs(QgsCoordinateReferenceSystem("EPSG:25832"))
    points.renderer().updateRangeLabel(0, "Poor")
    raster, points = run_on(12)
    assert (raster.name(), raster.renderer().legendSymbologyItems()) == (
        "Mine",
        [("Mine", QColor("blue"))],
    )
    assert points.renderer().ranges()[0].label() == "Poor"
    assert points.renderer().ranges()[-1].upperValue() == pytest.approx(12 * 80 / 85)
    assert raster.crs().authid() == points.crs().authid() == "EPSG:25832"
    assert raster.dataProvider().bandStatistics(1).maximumValue == pytest.approx(12 * 80 / 85)
    assert points.maximumValue(points.fields().indexOf("wet_yield")) == 12


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("train", "model.safetensors", "model-2.safetensors"),
        ("Folder to forecast", "model.safetensors", "model-2.safetensors"),
        ("field_report", "pack", "pack-2"),
    ],
)
def test_models_and_packs_default_to_a_free_name_that_lasts(
    name, first, second, provider, project, tmp_path, monkeypatch
):
    monkeypatch.setattr("processing.gui.ParametersPanel.iface", None)

    def default():
        dialog = AlgorithmDialog(provider.algorithm(name).create())
        wrappers = dialog.mainWidget().wrappers
        value = wrappers.get("OUTPUT", wrappers.get("model_file")).parameterValue()
        is_defined = isinstance(value, QgsProcessingOutputLayerDefinition)
        return Path(value.sink.staticValue() if is_defined else value)

    assert default().parent.name == "YieldSAT"
    assert not default().is_relative_to(QgsProcessingUtils.tempFolder())
    QgsProject.instance().setFileName(str(tmp_path / "project.qgz"))
    assert default() == tmp_path / first
    default().touch()
    assert default() == tmp_path / second
