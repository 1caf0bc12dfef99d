import csv
import shutil
from datetime import timedelta

import numpy as np
import pytest
from qgis.core import QgsApplication, QgsCoordinateReferenceSystem, QgsVectorLayer
from qgis.PyQt.QtCore import QPointF, Qt
from qgis.PyQt.QtGui import QImage
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QFileDialog
from support.docks import (
    FIRST,
    LEFT,
    SECOND,
    SHIFT,
    THIRD,
    change,
    click_pixel,
    click_row,
    hover,
    messages,
    on_screen,
    push,
)

from yieldsat.ui.farm.reviews import ReviewEditor
from yieldsat.ui.series.timeline import seconds


@pytest.fixture
def dock(docks, wait_until):
    docks.show_series()
    wait_until(lambda: docks.series.strip.scenes.frames)
    docks.map.zoom_to_season()
    push(docks.series, docks.series.pick)
    return docks.series


@pytest.fixture
def probe(dock, docks, expected, wait_until):
    click_pixel(docks, *expected["pixel"])
    wait_until(lambda: dock.pixels.probes)
    return dock.pixels.probes[0]


def curves(dock):
    """The values of each line in the upper plot: the field's, then the pixels'."""
    lines = dock.timeline.median, *dock.timeline.lines.values()
    return [line.yData for line in lines if line.isVisible()]


def export(dock, action, path):
    push(dock, action)
    dialog = dock.findChildren(QFileDialog)[-1]
    dialog.fileSelected.emit(str(path))
    dialog.close()


def test_the_field_is_plotted_as_the_backend_reads_it(dock, expected):
    medians = np.array(expected["medians"], float)
    cloudy = np.array(expected["dates"], "datetime64[D]")[np.isnan(medians)]

    assert curves(dock)[0] == pytest.approx(medians[np.isfinite(medians)], abs=1e-6)
    assert len(cloudy)
    assert dock.timeline.cloud_marks.xvals == list(seconds(cloudy))
    assert dock.timeline.rain_bars.yData.sum() == pytest.approx(expected["rain"])


def test_a_click_plots_that_pixels_clear_values(dock, probe, expected, wait_until):
    assert curves(dock)[1] == pytest.approx(np.array(expected["NDVI"])[expected["clear"]])

    dock.variable.setCurrentText("B11 SWIR 1")
    wait_until(lambda: dock.field.spread.variable == "B11")
    assert curves(dock)[1] == pytest.approx(np.array(expected["B11"])[expected["clear"]])


def test_yield_interval_and_soil_of_field_and_pixel(dock, probe, expected):
    value = expected["yield"]
    text = " ".join(dock.values_panel.table.toPlainText().split())
    assert f"{value:.2f} Predicted, t/ha 9.00 {value + 1:.2f}" in text
    assert f"90% interval from 8.50 {value - 1:.2f} to 9.50 {value + 3:.2f}" in text
    assert "A <b>new</b> year." in text

    dock.values_panel.setCurrentIndex(1)
    assert dock.values_panel.soil.lines["A"].xData[0] == pytest.approx(expected["clay"])


def test_the_weather_follows_the_time_axis(dock):
    dock.timeline.values.setXRange(1.64e9, 1.65e9, padding=0)

    for view in (dock.timeline.weather, dock.timeline.rain):
        assert view.viewRange()[0] == pytest.approx([1.64e9, 1.65e9], abs=86_400 / 2)


def test_pins_stay_while_the_loose_pixel_moves(dock, docks, probe, expected, wait_until):
    row, column = expected["pixel"]
    push(dock, dock.pin)
    click_pixel(docks, row + 2, column)
    click_pixel(docks, row + 3, column)
    click_pixel(docks, row, column + 3, modifier=SHIFT)
    wait_until(lambda: len(dock.pixels.probes) == 3)

    assert dock.pixels.probes[0].place == probe.place
    assert len(curves(dock)) == 4
    assert [marker.name for marker in docks.map.overlay.markers] == ["A", "B", "C"]
    push(dock, dock.clear)
    wait_until(lambda: len(curves(dock)) == 1 and not docks.map.overlay.markers)


def test_a_pixel_follows_its_field_into_another_year(dock, probe, wait_until):
    QTest.keyClick(dock.chooser, Qt.Key.Key_Down)
    wait_until(lambda: dock.field.season.id == dock.pixels.probes[0].season.id == SECOND)

    assert dock.pixels.probes[0].place == probe.place
    assert dock.windowTitle().endswith(" – Field 01 · wheat 2023 · Region 1")


def test_a_click_on_another_field_goes_to_its_season_of_that_year(dock, docks, wait_until):
    grid = docks.farm.entries[THIRD].season.grid
    docks.farm.choose(THIRD)
    docks.map.zoom_to_season()
    docks.farm.choose(FIRST)
    click_pixel(docks, grid.height // 2, grid.width // 2, grid=grid)
    wait_until(lambda: dock.pixels.probes and dock.field.season.id == THIRD)

    click_pixel(docks, 0, 0)
    assert "no field" in messages(docks.iface)


@pytest.mark.parametrize(("crs", "rotation"), [("EPSG:3857", 0), ("EPSG:4326", 30)])
def test_a_chosen_scene_lies_in_its_place_on_the_map(dock, docks, expected, project, crs, rotation):
    project.addMapLayer(QgsVectorLayer("Point", "anything", "memory"))
    canvas = docks.map.canvas
    canvas.setDestinationCrs(QgsCoordinateReferenceSystem(crs))
    canvas.setRotation(rotation)
    docks.map.zoom_to_season()
    click_row(dock.strip.scenes, 2)

    scene, screen = dock.strip.scenes.frames[2].picture.image, canvas.viewport().grab().toImage()
    row, column = expected["pixel"]
    for pixel in [(row, column), (row - 4, column + 3), (row + 5, column - 2)]:
        assert screen.pixel(on_screen(docks, *pixel)) == scene.pixel(*pixel[::-1])


def test_the_strip_runs_from_seeding_to_harvest_and_ends_in_the_yield(dock, expected):
    season, strip = dock.field.season, dock.strip
    assert min(frame.clear_share for frame in strip.scenes.frames) >= 0.3
    assert [frame.caption for frame in strip.yields.frames] == ["Measured", "Predicted"]

    strip.selection.setCurrentText("All")
    first, last = str(season.seeding_date), str(season.harvest_date)
    growing = [day for day in expected["dates"] if first <= day <= last]
    assert [str(frame.day) for frame in strip.scenes.frames] == growing


def test_a_click_on_the_plot_shows_the_nearest_scene(dock, docks):
    frame, timeline = dock.strip.scenes.frames[4], dock.timeline
    point = timeline.values.vb.mapViewToScene(QPointF(float(seconds(frame.day)) + 86_400, 0.5))
    QTest.mouseClick(timeline.viewport(), LEFT, pos=timeline.mapFromScene(point))

    assert docks.map.overlay.picture.image == frame.picture.image
    assert dock.strip.scenes.currentRow() == 4


def test_export(dock, docks, probe, expected, farm, tmp_path, wait_until):
    change(farm, FIRST, "season", field="=1+1")
    docks.farm.catch_up()
    wait_until(lambda: dock.field.season.field == "=1+1")
    export(dock, dock.csv, tmp_path / "series.csv")
    export(dock, dock.png, tmp_path / "series.png")

    with (tmp_path / "series.csv").open(encoding="utf-8-sig") as lines:
        days = list(csv.DictReader(lines))
    scenes = [day for day in days if day["clear_share"]]
    assert [day["date"] for day in scenes] == expected["dates"]
    assert [float(day["A_NDVI"]) for day in scenes] == pytest.approx(expected["NDVI"], abs=1e-6)
    assert [day["A_clear"] == "1" for day in scenes] == expected["clear"]
    assert sum(float(day["precipitation"] or 0) for day in days) == pytest.approx(expected["rain"])
    assert days[0]["field"] == "'=1+1"
    assert QImage(str(tmp_path / "series.png")).width() == 2000


def test_an_export_that_cannot_be_written_says_so(dock, farm, iface):
    export(dock, dock.csv, farm / "farm.json" / "series.csv")

    assert "Cannot write" in messages(iface)


def test_a_season_without_data_says_what_is_missing(dock, docks, farm, wait_until):
    for name in ("sentinel2.nc", "weather.csv", "soil.tif", "terrain.tif", "yield.tif"):
        (farm / SECOND / name).unlink()
    docks.farm.choose(SECOND)
    wait_until(lambda: dock.field.season.id == SECOND)
    click_pixel(docks, 12, 12)
    wait_until(lambda: dock.pixels.probes)
    dock.grab()

    assert "yet: imagery, weather, soil, terrain" in dock.missing.text()


@pytest.mark.parametrize("name", ["sentinel2.nc", "soil.tif", "weather.csv"])
def test_a_damaged_file_is_named(dock, docks, farm, name, wait_until):
    path = farm / SECOND / name
    path.write_bytes(path.read_bytes()[:203] + b"\xff")
    docks.farm.choose(SECOND)
    wait_until(lambda: dock.field is None)

    assert f"{name} is damaged" in dock.missing.text()


def test_the_pointer_reads_out_a_scenes_values(dock, probe, expected):
    index, timeline = expected["clear"].index(True), dock.timeline
    day = expected["dates"][index]
    place = timeline.values.vb.mapViewToScene(QPointF(float(seconds(np.datetime64(day))), 0.5))
    hover(timeline, timeline.mapFromScene(place))

    assert timeline.caption.toPlainText().startswith(day)
    assert timeline.caption.toPlainText().endswith(f"A {expected['NDVI'][index]:.3f}")


def test_a_standing_crop_shows_its_forecast_on_the_map(dock, docks, farm, wait_until):
    standing = "Field-01_wheat_2024"
    for name in ("prediction.tif", "prediction.json"):
        shutil.copy(farm / FIRST / name, farm / standing)
    docks.show_quality()
    docks.farm.choose(standing)
    wait_until(lambda: dock.field.season.id == standing)

    assert docks.map.overlay.picture.title == "Predicted yield, t/ha at 15% moisture"


def test_a_forecast_is_withheld_once_its_season_is_corrected(dock, docks, wait_until):
    wait_until(lambda: dock.field and "Predicted" in dock.field.maps)
    season = dock.field.season
    ReviewEditor("Ann").correct([season], {"seeding_date": str(season.seeding_date + timedelta(9))})
    docks.farm.refresh([season.id])
    wait_until(lambda: dock.field and "Predicted" not in dock.field.maps)

    assert "seeding date has changed" in dock.missing.text()
    assert np.isnan(dock.field.site_values.predicted).all()


def test_download_opens_its_tool_on_this_farm(dock, farm, provider, monkeypatch):
    opened = []
    monkeypatch.setattr("processing.execAlgorithmDialog", lambda *call: opened.append(call))
    push(dock, dock.download)

    ((name, parameters),) = opened
    assert QgsApplication.processingRegistry().algorithmById(name).parameterDefinition("FARM")
    assert parameters == {"FARM": str(farm)}
