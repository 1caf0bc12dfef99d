"""Re-cleaning a season with clicks and keys, against the real backend."""

import numpy as np
import pytest
from qgis.PyQt.QtCore import QPoint, QPointF, Qt
from qgis.PyQt.QtGui import QWheelEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QMessageBox
from support.docks import LEFT, PLAIN, click_button, push, stored, visible

from yieldsat.bridge import settings
from yieldsat.core.tools.farm import MAP_PARAMETERS
from yieldsat.ui.farm.files import read_bands

LOGGED, UNLOGGED = "A_wheat_2021", "B_wheat_2021"


@pytest.fixture(scope="module")
def original(backend, tmp_path_factory):
    """A log with a flow delay of 9 s, and a field without a log."""
    folder = tmp_path_factory.mktemp("logged")
    backend(
        "import os, yieldsat; from support import combine, harvests as h;"
        f"os.chdir({str(folder)!r});"
        "combine.harvest(delay=9).assign(field='A').to_parquet('a.parquet');"
        "yieldsat.add_harvests('a.parquet', farm='farm');"
        "fields = h.save_polygons('b.gpkg', [h.rectangle()], field=['B']);"
        "yieldsat.add_fields(fields, farm='farm', crop='wheat', harvest_date='2021-07-20')"
    )
    return folder / "farm"


@pytest.fixture
def window(provider, docks, wait_until):
    docks.show_quality()
    docks.farm.choose(LOGGED)
    push(docks.quality, docks.quality.reclean)
    window = docks.quality.cleaning
    window.settle = lambda: wait_until(lambda: not (window.previewer.busy or window.is_keeping))
    window.settle()
    return window


def type_into(box, text):
    box.selectAll()
    QTest.keyClicks(box, text)
    QTest.keyClick(box, Qt.Key.Key_Return)


def test_change_keep_and_reset(window, docks, farm):
    boxes, first = window.controls.boxes, window.preview
    assert {*boxes, "skip_filters"} == {parameter.name for parameter in MAP_PARAMETERS}
    assert all(box.isVisible() for box in boxes.values())
    assert boxes["delay"].specialValueText() == "auto 9 s" and not window.keep.isEnabled()
    assert window.filters.counts["header_up"].text() == f"{first.counts['header_up']:,}"

    QTest.keyClick(boxes["delay"], Qt.Key.Key_Down)  # from what was found
    type_into(boxes["start_trim"], "0")
    window.controls.switches["local_outlier"].click()
    window.settle()
    shown, wanted = window.preview, {"delay": 8, "start_trim": 0, "skip_filters": ["local_outlier"]}
    assert stored(farm, LOGGED, "harvest")["settings"] == {"rules": "expert"}
    assert not np.array_equal(shown.yields, first.yields, equal_nan=True)

    assert window.results.basis.text().startswith("Yields in t/ha at 15% moisture")
    assert f"{shown.record['mapped_ha']:.2f} ha" in window.results.basis.text()

    docks.quality.reviews.label([docks.farm.season], "good")
    QTest.mouseClick(window.keep, LEFT)
    window.settle()
    assert docks.farm.current.awaits_label
    assert stored(farm, LOGGED, "harvest")["settings"] == {"rules": "expert"} | wanted
    np.testing.assert_array_equal(read_bands(docks.farm.season, "yield")["mean"], shown.yields)
    assert window.results.map.figure in window.stored_totals.text()
    assert not window.keep.isEnabled()

    docks.quality.reviews.label([docks.farm.season], "bad")
    QTest.mouseClick(window.defaults, LEFT)
    window.settle()
    QTest.mouseClick(window.keep, LEFT)
    window.settle()
    assert stored(farm, LOGGED)["label"] == "bad"  # Or the map would enter forecasts unseen.
    np.testing.assert_array_equal(read_bands(docks.farm.season, "yield")["mean"], first.yields)


def test_closing_asks_about_changes_that_are_not_kept(window):
    window.controls.boxes["delay"].setValue(3)
    for answer in ("Cancel", "Discard"):
        QTest.keyClick(window, Qt.Key.Key_Escape)
        assert window.isVisible()
        click_button(visible(window, QMessageBox), answer)
    assert not window.isVisible()
    window.show()
    assert not window.revert.isEnabled()
    assert window.close()


def test_only_the_latest_settings_are_ever_shown(window, docks, wait_until):
    shown = []
    window.previewer.ready.connect(lambda preview: shown.append(preview.record["delay"]))
    window.controls.boxes["delay"].setValue(3)
    wait_until(lambda: window.previewer._running)
    window.controls.boxes["delay"].setValue(5)
    assert not (window.results.map.is_current or window.results.map.figure)
    assert not window.keep.isEnabled()
    window.settle()
    assert shown == [5] and window.results.map.is_current

    window.controls.boxes["delay"].setValue(6)
    wait_until(lambda: window.previewer._running)
    docks.farm.choose(UNLOGGED)
    wait_until(lambda: not window.previewer._running)
    assert shown == [5] and window.notice.isVisible() and "no points" in window.notice.text()
    docks.farm.choose(LOGGED)  # What was tried is still there.
    window.settle()
    assert shown == [5, 6] and window.keep.isEnabled()


def test_thresholds_are_in_the_users_units_and_a_bad_one_cannot_be_kept(window, farm):
    settings.DISPLAY_UNIT.set("bu/ac")
    settings.changes.applied.emit()
    boxes = window.controls.boxes
    boxes["max_yield"].selectAll()
    QTest.keyClicks(boxes["max_yield"], "140")
    window.settle()  # Its answer must leave a number alone that is still being typed.
    QTest.keyClicks(boxes["max_yield"], "\b\b50\r")
    type_into(boxes["min_speed"], "2")
    window.settle()
    assert (boxes["max_yield"].text(), boxes["min_speed"].text()) == ("150.0 bu/ac", "2.0 mph")
    assert window.preview.used["max_yield"] == pytest.approx(10.088, abs=0.001)
    assert window.preview.used["min_speed"] == pytest.approx(3.219, abs=0.001)

    type_into(boxes["max_speed"], "1")
    window.settle()
    assert "must be below" in window.status.text()
    assert not (window.keep.isEnabled() or window.results.map.is_current)
    boxes["max_speed"].clear()
    window.settle()
    assert window.keep.isEnabled() and window.controls.settings.keys() == {"max_yield", "min_speed"}


def test_the_views_zoom_together_and_a_count_shows_its_points(window):
    views = window.results.before, window.results.after, window.results.map
    pictures = [view.grab().toImage() for view in views]
    at, none = QPointF(views[0].rect().center()), Qt.MouseButton.NoButton
    turn = QPoint(), QPoint(0, 240), none, PLAIN, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(views[0], QWheelEvent(at, at, *turn))
    assert all(view.grab().toImage() != old for view, old in zip(views, pictures, strict=True))
    QTest.mouseDClick(views[2], LEFT)
    assert [view.grab().toImage() for view in views] == pictures

    QTest.mouseClick(window.filters.counts["header_up"], LEFT)
    assert views[1].figure == f"{window.preview.counts['header_up']:,} points"
    QTest.mouseClick(window.results.chart, LEFT, pos=QPoint(0, 20))
    assert window.controls.settings == {"delay": -20}
    window.settle()
