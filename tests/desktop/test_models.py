"""Saved models and batch mode."""

import json
import os
import subprocess
from pathlib import Path

import processing
import pytest
from osgeo import gdal
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import (
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingModelAlgorithm,
    QgsRectangle,
    QgsVectorLayer,
)
from support.plain_log import DRY_YIELDS, write_plain_log

from yieldsat.bridge.children import clean_environment
from yieldsat.resources import sample_models

HARVEST_TO_RASTER = "yieldsat:Harvest to raster"
WHOLE, NORTH = pytest.approx(DRY_YIELDS), pytest.approx([DRY_YIELDS[1]] * 2)


def yield_range(path):
    with gdal.ExceptionMgr():
        dataset = gdal.Open(str(path))
        return dataset.GetRasterBand(1).ComputeRasterMinMax(False)


@pytest.fixture
def sources(tmp_path, project):
    """One log as a file and as a memory layer, and its northern half as a selection."""
    log = write_plain_log(tmp_path / "Feld Süd.csv")
    text = QgsVectorLayer(
        f"{log.as_uri()}?xField=lon&yField=lat&crs=EPSG:4326", "", "delimitedtext"
    )
    layer = project.addMapLayer(text.materialize(QgsFeatureRequest()))
    layer.setName("Feld Süd")
    layer.selectByExpression("wet_yield_t_ha = 9")
    return [str(log), layer.id(), QgsProcessingFeatureSourceDefinition(layer.id(), True)]


@pytest.mark.parametrize("path", sample_models(), ids=lambda path: path.stem)
def test_a_sample_model_is_in_the_toolbox_and_fits_the_tools(path, provider):
    saved = QgsProcessingModelAlgorithm()
    assert saved.fromFile(str(path))
    model = provider.algorithm(saved.name())
    assert model.validate() == (True, [])
    assert all(definition.help() for definition in model.parameterDefinitions())
    for step in model.childAlgorithms().values():
        names = {definition.name() for definition in step.algorithm().parameterDefinitions()}
        assert set(step.parameterSources()) <= names


def test_the_model_runs_on_a_file_a_memory_layer_and_a_selection(sources, provider, tmp_path):
    found = []
    for source in sources:
        parameters = {"log": source, "rules": "paper", "yield_points": "memory:"}
        results = processing.run(HARVEST_TO_RASTER, parameters | {"yield_map": "TEMPORARY_OUTPUT"})
        found.append((results["yield_points"].featureCount(), yield_range(results["yield_map"])))
    assert found == [(299, WHOLE), (299, WHOLE), (150, NORTH)]


def test_the_models_outputs_load_styled(sources, provider, project):
    outputs = dict.fromkeys(["yield_map", "yield_points", "removed_points"], "TEMPORARY_OUTPUT")
    processing.runAndLoadResults(HARVEST_TO_RASTER, {"log": sources[0], "rules": "paper"} | outputs)
    renderers = {layer.name(): layer.renderer().type() for layer in project.mapLayers().values()}
    assert renderers == {
        "Feld Süd": "singleSymbol",
        "Yield map": "singlebandpseudocolor",
        "Yield points": "graduatedSymbol",
        "Removed points": "categorizedSymbol",
    }


def test_the_batch_dialog_runs_every_row(sources, provider, tmp_path, wait_until):
    dialog = BatchAlgorithmDialog(provider.algorithm("Harvest to raster").create())
    panel, maps = dialog.mainWidget(), [tmp_path / f"map {row}.tif" for row in range(3)]
    table = [
        {
            "PARAMETERS": {"log": source, "rules": "paper"},
            "OUTPUTS": {"yield_map": str(path), "yield_points": str(path.with_suffix(".gpkg"))},
        }
        for source, path in zip(sources, maps, strict=True)
    ]
    panel.load_batch_file_3_40_version({"rows": table})
    rows = [panel.parametersForRow(row, dialog.processingContext())[0] for row in range(3)]
    rows[2]["log"] = sources[2]  # QGIS's table has no box for selected features.
    dialog.show()
    dialog.execute(rows)
    wait_until(lambda: maps[2].exists() and not dialog.cancelButton().isEnabled())
    assert [yield_range(path) for path in maps] == [WHOLE, WHOLE, NORTH]
    dialog.deleteLater()


@pytest.fixture
def simulated_services(provider, monkeypatch):
    program = Path(__file__).parents[1] / "support" / "services.py"
    command, pipe = [os.environ["YIELDSAT_PYTHON"], program], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=clean_environment()) as server:
        for variable, address in json.loads(server.stdout.readline()).items():
            monkeypatch.setenv(variable, address)
        provider.workers.retire_idle()  # It has the earlier addresses.
        yield
        provider.workers.retire_idle()


def test_a_folder_of_logs_becomes_a_forecast(simulated_services, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for number in range(3):
        write_plain_log(logs / f"Field {number}.csv", passes=12, metres_north=300 * number)
    columns = "field=field:string&field=crop:string&field=seeding_date:string"
    fields = QgsVectorLayer(f"Polygon?crs=EPSG:4326&{columns}", "Standing", "memory")
    field = QgsFeature(fields.fields())
    field.setAttributes(["Süd", "wheat", "2022-10-10"])
    field.setGeometry(QgsGeometry.fromRect(QgsRectangle(11.690, 48.400, 11.692, 48.401)))
    fields.dataProvider().addFeature(field)
    given = {"logs": str(logs), "farm": str(tmp_path / "farm"), "fields": fields}
    outputs = dict.fromkeys(["model_file", "forecast", "field_table"], "TEMPORARY_OUTPUT")
    results = processing.run(
        "yieldsat:Folder to forecast", given | outputs | {"as_of": "2023-07-01"}
    )
    (row,) = results["field_table"].getFeatures()
    low, high = yield_range(results["forecast"])
    assert low <= row["mean"] <= high
    assert row["mean"] == pytest.approx(sum(DRY_YIELDS) / 2, abs=0.5)
    assert (row["field"], row["as_of"]) == ("Süd", "2023-07-01")
