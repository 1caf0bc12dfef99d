import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal
from qgis.PyQt.QtCore import QEvent, Qt
from qgis.PyQt.QtGui import QKeyEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QApplication, QDialogButtonBox
from support.docks import (
    CONTROL,
    FIRST,
    LEFT,
    RIGHT,
    SECOND,
    SHIFT,
    THIRD,
    change,
    click_pixel,
    click_row,
    column,
    messages,
    press,
    push,
    stored,
)

from yieldsat.bridge import settings
from yieldsat.core.common.colours import YIELD_RAMPS
from yieldsat.ui.quality.corrections import CorrectionDialog


def correct(dock, **values):
    push(dock, dock.correct)
    dialog = dock.findChildren(CorrectionDialog)[-1]
    for name, value in values.items():
        editor = dialog.editors[name]
        if name.endswith("_date"):
            editor.setText(value)
        else:
            editor.setCurrentText(value)
    QTest.mouseClick(dialog.buttons.button(QDialogButtonBox.StandardButton.Ok), LEFT)
    return dialog


def draw_area(docks, corners):
    for corner in corners:
        click_pixel(docks, *corner)
    click_pixel(docks, *corners[-1], RIGHT)


def test_a_season_shows_its_maps_points_and_suggestion(dock, farm, expected, wait_until):
    preview = dock.preview
    wait_until(lambda: preview.legend.rows)

    assert all(tile.picture.image is not None for tile in preview.tiles.values())
    assert preview.histogram.counts.sum() == expected["pixels"]
    assert preview.histogram.mean == pytest.approx(stored(farm, FIRST, "yield")["mean"])
    counts = [(name, count) for _, name, count in preview.legend.rows]
    assert counts == [("kept", 850), ("overlap", 100), ("pass start", 50)]
    assert stored(farm, FIRST, "quality")["reasons"][0] in preview.suggestion.text()
    assert not stored(farm, FIRST)


def test_one_key_labels_and_moves_on_past_seasons_without_a_map(dock, farm):
    for key in "ga3":
        press(key)

    reviews = [stored(farm, season) for season in (FIRST, SECOND, THIRD)]
    assert [review["label"] for review in reviews] == ["good", "average", "bad"]
    assert column(dock, 6)[:5] == ["good", "average", None, "bad", None]
    assert dock.farm.season.id == "Field-02_wheat_2023"
    click_row(dock.seasons.view, 0)
    assert reviews[0]["reviewer"] in dock.label_panel.signature.text()
    assert reviews[0]["reviewed_at"][:10] in dock.label_panel.signature.text()
    press(Qt.Key.Key_Delete)
    assert stored(farm, FIRST)["label"] is stored(farm, FIRST)["reviewer"] is None


def test_keys_go_on_working_after_a_click_on_a_button_or_a_map(dock, farm):
    QTest.mouseClick(dock.label_panel.buttons["bad"], LEFT)
    QTest.mouseClick(dock.preview.tiles["std"], LEFT)
    press("g")

    assert [stored(farm, season)["label"] for season in (FIRST, SECOND)] == ["bad", "good"]
    assert dock.map.overlay.picture.image == dock.preview.tiles["std"].picture.image


def test_a_held_key_labels_one_map(dock, farm):
    press("b")
    repeat = QKeyEvent(
        QEvent.Type.KeyPress, Qt.Key.Key_B, Qt.KeyboardModifier.NoModifier, "b", True
    )
    QApplication.sendEvent(dock.seasons.view, repeat)

    assert stored(farm, FIRST)["label"] == "bad"
    assert not stored(farm, SECOND)


def test_undo_returns_to_the_season_and_comes_before_qgis_undo(dock, farm, iface):
    theirs, fired = QAction(iface.mainWindow()), []
    theirs.setShortcut("Ctrl+Z")
    theirs.triggered.connect(fired.append)
    iface.mainWindow().addAction(theirs)
    press("g")
    press("b")
    press("z", CONTROL)

    assert [stored(farm, season)["label"] for season in (FIRST, SECOND)] == ["good", None]
    assert dock.farm.season.id == SECOND
    assert not fired


def test_a_colleagues_changes_survive_labelling_and_undo(dock, farm, iface):
    change(farm, FIRST, "review", notes="Hail in June", corrections={"region": "North"})
    press("g")
    assert stored(farm, FIRST)["notes"] == "Hail in June"
    assert stored(farm, FIRST)["corrections"] == {"region": "North"}

    change(farm, FIRST, "review", label="bad", reviewer="other")
    press("z", CONTROL)
    assert stored(farm, FIRST)["label"] == "bad"
    assert "someone has changed it" in messages(iface)


def test_notes_are_saved_while_typing_and_never_label(dock, farm, wait_until):
    press("n")
    QTest.keyClicks(QApplication.focusWidget(), "a bad gap")
    wait_until(lambda: stored(farm, FIRST).get("notes") == "a bad gap")
    assert stored(farm, FIRST)["label"] is None

    QTest.keyClicks(QApplication.focusWidget(), " here")
    QTest.mouseClick(dock.label_panel.buttons["good"], LEFT)
    assert stored(farm, FIRST)["notes"] == "a bad gap here"
    assert dock.label_panel.notes.toPlainText() == ""


def test_notes_that_two_people_write_at_once_are_both_kept(dock, farm):
    press("n")
    QTest.keyClicks(QApplication.focusWidget(), "mine")
    change(farm, FIRST, "review", notes="theirs")
    press(Qt.Key.Key_Escape)

    assert stored(farm, FIRST)["notes"] == "theirs\nmine"
    assert dock.seasons.view.hasFocus()


def test_the_table_sorts_and_filters_and_keeps_its_season(dock):
    header = dock.seasons.view.horizontalHeader()
    point = header.rect().center()
    point.setX(header.sectionViewportPosition(4) + 15)
    QTest.mouseClick(header.viewport(), LEFT, pos=point)
    yields = [float(text) for text in column(dock, 4)[:6]]
    assert yields == sorted(yields)
    assert column(dock, 4)[6:] == [None] * 3
    assert dock.seasons.table.ids[dock.seasons.view.currentIndex().row()] == FIRST

    QTest.keyClicks(dock.seasons.search, "FIELD 03 2023")
    assert dock.seasons.table.ids == ["Field-03_wheat_2023"] == [dock.farm.season.id]


def test_a_key_labels_nothing_that_the_filter_hides(dock, farm):
    dock.seasons.kind.setCurrentText("Bad")
    press("g")

    assert not stored(farm, FIRST)


def test_rows_stay_put_while_the_unlabelled_are_labelled(dock):
    dock.seasons.kind.setCurrentText("Unlabelled")
    for key in "gggggg":
        press(key)

    assert column(dock, 6) == ["good"] * 6
    assert "6 of 6" in dock.progress.text()


def test_counts_by_crop_and_region(dock):
    for key in "ggb":
        press(key)
    QTest.mouseClick(dock.tabs.tabBar(), LEFT, pos=dock.tabs.tabBar().tabRect(2).center())
    dock.grab()

    rows = dict(dock.counts.rows)
    assert rows["All maps"] == rows["wheat"] == {"good": 2, "bad": 1, None: 3}
    assert rows["Region 1"] == {"good": 2, None: 2}
    assert rows["Region 2"] == {"bad": 1, None: 1}


def test_many_seasons_are_corrected_and_undone_at_once(dock, farm):
    click_row(dock.seasons.view, 3, SHIFT)
    assert "region" not in correct(dock, crop="barley", country="Österreich").editors

    assert column(dock, 2)[:5] == ["barley"] * 4 + ["wheat"]
    assert stored(farm, THIRD)["corrections"] == {"crop": "barley", "country": "Österreich"}
    assert stored(farm, THIRD, "season")["crop"] == "wheat"
    push(dock, dock.undo)
    assert set(column(dock, 2)) == {"wheat"}


@pytest.mark.parametrize("seeding", ["2022-10-01", "2.9.2021"])
def test_a_date_that_does_not_suit_one_season_changes_none(dock, farm, seeding):
    click_row(dock.seasons.view, 1, SHIFT)
    dialog = correct(dock, seeding_date=seeding)

    assert "Nothing was changed" in dialog.fault.text()
    assert not stored(farm, FIRST)
    assert not stored(farm, SECOND)


def test_a_harvest_cannot_be_corrected_into_the_future(dock, farm):
    dock.seasons.select("Field-01_wheat_2024")
    assert "future" in correct(dock, harvest_date="2099-07-01").fault.text()


def test_a_drawn_area_is_excluded_here_and_by_the_tools(
    dock, docks, farm, expected, provider, wait_until
):
    row, col = expected["pixel"]
    before = dock.preview.histogram.counts.sum()

    def rebuilt_with(pixels):
        wait_until(lambda: stored(farm, FIRST, "yield").get("pixels") == pixels)
        mean = stored(farm, FIRST, "yield")["mean"]
        wait_until(lambda: dock.farm.current.mean_yield == mean and not dock.runner.busy)

    push(dock, dock.exclude)
    draw_area(
        docks, [(row + r, col + c) for r, c in ((-2.5, -2.5), (-2.5, 2.5), (1.5, 2.5), (1.5, -2.5))]
    )
    assert dock.preview.histogram.counts.sum() == before - 20

    rebuilt_with(before - 20)
    assert len(stored(farm, FIRST)["excluded"]) == 1
    push(dock, dock.restore)
    assert stored(farm, FIRST)["excluded"] == []
    rebuilt_with(before)
    push(dock, dock.undo)
    rebuilt_with(before - 20)


def test_a_crossed_line_is_mended_and_an_area_elsewhere_refused(dock, docks, farm, iface):
    push(dock, dock.exclude)
    draw_area(docks, [(0, 0), (0, 1), (1, 0)])
    assert "outside" in messages(iface)
    assert not stored(farm, FIRST)

    draw_area(docks, [(10, 10), (16, 16), (10, 16), (16, 10)])
    assert stored(farm, FIRST)["excluded"][0]["type"] == "MultiPolygon"


def test_maps_follow_the_colours_of_the_options(dock):
    assert dock.preview.tiles["mean"].picture.ramp == YIELD_RAMPS["purple-yellow"]
    settings.COLOURS.set("red-green")
    settings.changes.applied.emit()

    assert dock.preview.tiles["mean"].picture.ramp == YIELD_RAMPS["red-green"]


def test_added_layers_are_styled_copies(dock, farm, project):
    push(dock, dock.add_layers)

    layers = {layer.name(): layer for layer in project.mapLayers().values()}
    assert [layers[f"{name} points"].featureCount() for name in ("Kept", "Removed")] == [850, 150]
    assert layers["Yield"].renderer().type() == "singlebandpseudocolor"
    assert not any(str(farm) in layer.source() for layer in layers.values())


def test_a_label_that_cannot_be_saved_is_reported_and_does_not_move_on(dock, farm, iface):
    shutil.rmtree(farm / FIRST)
    press("g")

    assert "Nothing was saved" in messages(iface)
    assert dock.farm.season.id == FIRST
    assert not (farm / FIRST).exists()


def test_a_label_survives_a_kill(farm):
    here = Path(__file__).parents[1]
    code = f"""
import os, runpy, sys
sys.path.insert(0, {str(here.parent)!r})
runpy.run_path({str(here / "conftest.py")!r})
from qgis.core import QgsApplication
app = QgsApplication([], True)
app.initQgis()
from qgis.PyQt.QtTest import QTest
from yieldsat.ui.docks import Docks
from support.interface import Interface
docks = Docks(Interface())
docks.open_farm({str(farm)!r})
docks.show_quality()
while not docks.farm.current:
    QTest.qWait(5)
QTest.keyClick(docks.quality.seasons.view, "b")
os.kill(os.getpid(), 9)
"""
    variables = os.environ | {"TMPDIR": str(farm.parent)}
    ended = subprocess.run([sys.executable, "-c", code], env=variables, timeout=300)
    assert abs(ended.returncode) == 9
    assert stored(farm, FIRST)["label"] == "bad"


def test_a_review_survives_a_rerun_of_add_harvests(dock, docks, run, tmp_path, wait_until):
    demo = run("create_demo", FIELD_COUNT=1, YEAR_COUNT=1, OUTPUT=str(tmp_path / "demo"))
    farm = Path(demo["FARM"])
    docks.open_farm(farm)
    wait_until(lambda: docks.farm.current and dock.preview.legend.rows)
    season = docks.farm.season
    row, col = season.grid.height // 2, season.grid.width // 2
    correct(dock, country="Elsewhere")
    push(dock, dock.exclude)
    draw_area(docks, [(row - 3, col - 3), (row - 3, col + 3), (row + 3, col)])
    QTest.mouseClick(dock.label_panel.buttons["average"], LEFT)
    wait_until(lambda: "excluded" in [name for _, name, _ in dock.preview.legend.rows])
    wait_until(lambda: not dock.runner.busy)  # The rebuild also writes to this season.
    review = stored(farm, season.id)

    run("add_harvests", INPUT=demo["LOGS"], FARM=str(farm), FIELDS=demo["FIELDS"], RULES="paper")
    docks.farm.reload()
    wait_until(lambda: not docks.farm.busy)
    wait_until(lambda: "excluded" in [name for _, name, _ in dock.preview.legend.rows])
    assert stored(farm, season.id) == review
    assert docks.farm.season.review.label == "average"
    assert docks.farm.season.country == "Elsewhere"


def test_pixels_beyond_the_boundary_stay_out_of_the_mean(dock, docks, farm):
    before = dock.preview.histogram.mean
    path, options = str(farm / FIRST / "yield.tif"), ["IGNORE_COG_LAYOUT_BREAK=YES"]
    with gdal.ExceptionMgr(), gdal.OpenEx(path, gdal.OF_UPDATE, open_options=options) as raster:
        raster.GetRasterBand(1).WriteArray(np.full((1, 5), 30))
    docks.farm.choose(SECOND)
    docks.farm.choose(FIRST)

    assert dock.preview.tiles["mean"].picture.image.pixel(0, 0)
    assert dock.preview.histogram.mean == before
