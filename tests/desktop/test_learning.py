"""Every model through Processing."""

import pytest
from qgis.core import QgsRasterLayer, QgsVectorLayer

from yieldsat.core.learning.config import AUTO, FEATURE_FUSION, SINGLE_NETWORKS


@pytest.fixture(scope="module")
def farm(backend, tmp_path_factory):
    folder = tmp_path_factory.mktemp("learning") / "farm"
    backend(
        "from pathlib import Path\n"
        "from yieldsat.core.simulation import simulate_farm\n"
        f"simulate_farm(Path({str(folder)!r}), years=[2022], field_ha=0.3, revisit_days=15)"
    )
    return str(folder)


@pytest.mark.parametrize("name", [AUTO, *SINGLE_NETWORKS, "3d-lstm-ensemble"])
def test_a_model_trains_saves_and_predicts(name, farm, run, tmp_path):
    small = {"EPOCHS": 1, "MEMBERS": 2, "CHANNELS": 4}
    model = run("train", FARM=farm, MODEL=name, OUTPUT=str(tmp_path / "m.safetensors"), **small)
    outputs = {"OUTPUT": str(tmp_path / "yield.tif"), "TABLE": "memory:"}
    result = run("predict", FARM=farm, MODEL=model["OUTPUT"], **outputs)
    raster = QgsRasterLayer(result["OUTPUT"])
    assert raster.bandCount() == (9 if name in FEATURE_FUSION else 4)
    means = {feature["season"]: feature["mean"] for feature in result["TABLE"].getFeatures()}
    assert len(means) == 8
    # After one epoch a network may give two fields the same mean, but never a flat map.
    pixels = raster.dataProvider().bandStatistics(1)
    low, high = (round(value, 4) for value in (pixels.minimumValue, pixels.maximumValue))
    assert pixels.range > 0
    assert all(low <= mean <= high and 2 < mean < 15 for mean in means.values())


def test_held_out_predictions_are_a_layer(farm, run, tmp_path):
    quick = {"FOLDS": 2, "THROUGH_SEASON": False, "PANELS": "Field 01"}
    result = run("evaluate", FARM=farm, OUTPUT=str(tmp_path / "scores"), **quick)
    layer = result["HELD_OUT"]
    layer = QgsVectorLayer(layer) if isinstance(layer, str) else layer
    assert len(layer.uniqueValues(layer.fields().indexOf("season"))) == 8
