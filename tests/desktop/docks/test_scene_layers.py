import processing
import pytest
from qgis.core import QgsDateTimeRange
from qgis.PyQt.QtCore import QDateTime, Qt
from support.docks import push


@pytest.fixture
def farm(farm):
    return farm.rename(farm.with_name("Müller; Söhne & $Co"))


def test_the_button_adds_one_layer_for_each_day_to_show(
    provider, docks, project, expected, wait_until, monkeypatch, tmp_path
):
    def accept(name, parameters):
        return processing.runAndLoadResults(name, parameters | {"OUTPUT": str(tmp_path / "a; b")})

    monkeypatch.setattr(processing, "execAlgorithmDialog", accept)
    docks.show_series()
    wait_until(lambda: docks.series.field)
    for _ in range(2):  # The second run adds nothing.
        push(docks.series, docks.series.layers)
    [group] = project.layerTreeRoot().children()
    layers = [node.layer() for node in group.findLayers()]
    names = [layer.name() for layer in layers]
    assert group.name() == docks.farm.season.id
    assert names == sorted(set(names), reverse=True)
    assert {*names} <= {*expected["dates"]}
    assert len(names) >= sum(median is not None for median in expected["medians"])
    assert all(layer.source().endswith(".tif") and layer.isValid() for layer in layers)

    for day in (day for day in expected["dates"] if names[-1] <= day <= names[0]):
        start = QDateTime.fromString(f"{day}T00:00:00Z", Qt.DateFormat.ISODate)
        frame = QgsDateTimeRange(start, start.addDays(1), True, False)
        shown = [
            layer.name()
            for layer in layers
            if layer.temporalProperties().isVisibleInTemporalRange(frame)
        ]
        assert shown == [max(name for name in names if name <= day)]
