"""Parameters that the chosen rule does not use are hidden, and stay out of the run."""

import shutil

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
)
from qgis.PyQt.QtCore import QDate
from support.dialogs import advanced, change, pick, press_run, values, visible, widget
from support.plain_log import write_plain_log

from yieldsat.processing_provider.values import plain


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
