"""What the pick lists offer, and what a run takes from them."""

import shutil

import pytest
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import (
    QgsVectorLayer,
)
from qgis.PyQt.QtTest import QTest
from support.dialogs import pick, press_run, values, widget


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
