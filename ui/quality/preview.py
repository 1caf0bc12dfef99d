"""One season laid out for judging: its maps, histogram, points and suggested label."""

import numpy as np
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QImage
from qgis.PyQt.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from ...bridge.settings import yield_ramp
from ...core.common.colours import KEPT_COLOUR, reason_colour
from ...core.common.display_units import DisplayUnits
from ...core.common.errors import YieldSatError
from ...core.common.grid import Grid
from ...core.farm.season import Season
from ..background import BackgroundReader
from ..canvas import SeasonMap
from ..farm.files import FlaggedPoints, field_pixels, read_bands, read_points, read_yield
from ..farm.listing import SeasonEntry, render_key
from ..rendering import ColourScale, MapImage, Outline, points_image
from ..units import display_units
from ..widgets import arrange, plain_label
from .charts import Histogram, Legend, MapThumbnail, Measures
from .tonnes import tonnes_line

Rows = list[tuple[str, str, int]]
COUNT_RAMP = ("#deebf7", "#9ecae1", "#4292c6", "#08468b")
SPREAD_RAMP = ("#f2e8f5", "#c3a5d8", "#8856a7", "#4d004b")
NOTHING = MapImage(ends=("none", ""))


class Preview(QWidget):
    failed = pyqtSignal(str)

    def __init__(self, season_map: SeasonMap) -> None:
        super().__init__()
        self._map = season_map
        self._shown: object = None
        self._points: FlaggedPoints | None = None
        self._reader = BackgroundReader(self, self.failed.emit)

        self.tiles = {
            "mean": MapThumbnail("Yield", "The mean yield of each 10 m pixel."),
            "count": MapThumbnail("Count", "How many points each pixel's yield rests on."),
            "std": MapThumbnail("Std", "The standard deviation of the yields within each pixel."),
            "points": MapThumbnail("Points", "Logged points: grey if kept, coloured if removed."),
        }
        self.tiles["mean"].setChecked(True)
        self.forecast = MapThumbnail("Forecast", "The forecast yield of each 10 m pixel.")
        self.histogram, self.legend = Histogram(), Legend()
        self.tonnes, self.suggestion, self.measures = plain_label(), plain_label(), Measures()

        tiles = QHBoxLayout()
        tiles.setSpacing(3)
        for tile in (*self.tiles.values(), self.forecast):
            tiles.addWidget(tile, 1)
            tile.clicked.connect(self.put_on_map)
        self.forecast.setCheckable(False)  # The chosen tile holds for the next yield map.
        self.forecast.hide()
        self.outlook = plain_label()
        self.outlook.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.outlook.setContentsMargins(6, 0, 0, 0)
        tiles.addWidget(self.outlook, 2)
        below = self.histogram, self.measures, self.suggestion, self.legend
        layout = arrange(QVBoxLayout(self), *below, stretch=self.histogram, margins=(4, 6, 4, 4))
        layout.insertLayout(0, tiles, 3)
        layout.insertWidget(0, self.tonnes)

    def display(self, entry: SeasonEntry | None) -> None:
        self._describe(entry)
        shown = entry and (render_key(entry.season), _units_of(entry), bool(entry.forecast))
        if shown == self._shown:
            return
        self._shown, self._points = shown, None
        self._reader.cancel()
        outline = Outline.of(entry.season) if entry else None
        for tile in self.tiles.values():
            tile.display(outline, NOTHING)
            tile.setVisible(not (entry and entry.forecast))
        self.forecast.setVisible(bool(entry and entry.forecast))
        self.histogram.clear()
        self.legend.display([])
        if entry and outline:
            season = entry.season
            # Read on the main thread, so that no key can label a map before it is shown.
            draw = self._draw_forecast if entry.forecast else self._draw_rasters
            try:
                draw(season, outline, _units_of(entry))
            except YieldSatError as error:
                self.failed.emit(str(error))
            if season.has("points"):
                self.tiles["points"].display(outline, MapImage())
                self._reader.request(lambda: _drawn_points(season), self._take_points)
            if self._map.owner in (None, self):
                self.put_on_map()

    def put_on_map(self) -> None:
        tile = next(tile for tile in self.tiles.values() if tile.isChecked())
        tile = tile if self.forecast.isHidden() else self.forecast
        if tile.outline:
            picture = tile.picture
            if tile is self.tiles["points"] and self._points:
                picture = _close_up(self._points, tile.outline.grid)
            # With no yield map to judge, the map is free for the prediction.
            mapped = self.tiles["mean"].picture is not NOTHING
            self._map.show(tile.outline, picture, self if mapped else None)

    def _draw_forecast(self, season: Season, outline: Outline, units: DisplayUnits) -> None:
        self.forecast.display(outline, NOTHING)
        if (values := read_bands(season, "prediction").get("yield")) is not None:
            scale = ColourScale.fitting(yield_ramp(), values)
            picture = scale.picture(f"Forecast, {units.label}", values, units.yield_text)
            self.forecast.display(outline, picture)

    def _draw_rasters(self, season: Season, outline: Outline, units: DisplayUnits) -> None:
        bands = read_yield(season)
        for name, title, ramp, number in (
            ("mean", f"Yield, {units.label}", yield_ramp(), units.yield_text),
            ("count", "Points in each pixel", COUNT_RAMP, "{:.0f}".format),
            ("std", f"Standard deviation, {units.unit}", SPREAD_RAMP, units.yield_text),
        ):
            if name not in bands or np.isnan(bands[name]).all():
                continue
            values = np.where(np.isnan(bands["mean"]), np.nan, bands[name])
            scale = ColourScale.fitting(ramp, values)
            self.tiles[name].display(outline, scale.picture(title, values, number))
            if name == "mean":
                self.histogram.display(values[field_pixels(season)], scale, units)

    def _take_points(self, drawn: tuple[FlaggedPoints, QImage, Rows]) -> None:
        self._points, small, rows = drawn
        tile = self.tiles["points"]
        total = sum(count for _, _, count in rows)
        tile.display(tile.outline, MapImage(image=small, ends=(f"{total:,}", "")))
        self.legend.display(rows if total else [])
        if tile.isChecked() and self._map.owner is self:
            self.put_on_map()

    def _describe(self, entry: SeasonEntry | None) -> None:
        quality = entry.quality if entry else {}
        if label := quality.get("suggestion"):
            text = " ".join([f"Suggested: {label}.", *quality.get("reasons", [])])
        elif entry and entry.mapped:
            text = "No suggestion yet. Assess quality, in the toolbar, makes one."
        else:
            text = "This season has no yield map." if entry else ""
        self.outlook.setText(_outlook(entry) if entry and entry.forecast else "")
        self.outlook.setVisible(bool(self.outlook.text()))
        self.suggestion.setVisible(not self.outlook.text())
        for chart in (self.histogram, self.legend):
            chart.setVisible(not self.outlook.text())
        self.suggestion.setText(text)
        try:
            self.tonnes.setText(tonnes_line(entry.season) if entry else "")
        except (YieldSatError, OSError) as error:
            self.tonnes.setText(str(error))
        self.tonnes.setVisible(bool(self.tonnes.text()))
        self.measures.display(quality.get("measures", {}))


def _units_of(entry: SeasonEntry) -> DisplayUnits:
    return display_units(entry.season, entry.moisture_basis)


def _outlook(entry: SeasonEntry) -> str:
    record, units = entry.forecast or {}, _units_of(entry)
    day = f", as of {record['as_of']}" if record.get("as_of") else ""
    lines = [f"Forecast: {units.yield_text(record['mean'])} {units.label}{day}."]
    if record.get("mean_lower") is not None:
        low, high = (units.yield_text(record[name]) for name in ("mean_lower", "mean_upper"))
        lines.append(f"{record['level']:.0%} interval: {low} to {high}.")
    lines += [f"⚠ {flag}" for flag in record.get("flags") or []]
    lines.append("The dock Time series has its course, and any places to visit.")
    return "\n".join([*lines, "", record.get("basis") or ""]).strip()


def _drawn_points(season: Season) -> tuple[FlaggedPoints, QImage, Rows]:
    """The points, their image for a tile, and the rows of their legend."""
    points, grid = read_points(season), season.grid
    kept, *removed = np.bincount(points.reason + 1, minlength=len(points.reasons) + 1).tolist()
    names = [reason.replace("_", " ") for reason in points.reasons]
    rows = zip(map(reason_colour, points.reasons), names, removed, strict=True)
    legend = [(KEPT_COLOUR, "kept", kept), *sorted(rows, key=lambda row: -row[2])]
    return points, points_image(points, grid, side=256, dot=2), legend


def _close_up(points: FlaggedPoints, grid: Grid) -> MapImage:
    side = min(2400, 24 * max(grid.shape))
    dot = max(2, side // max(grid.shape) // 4)
    return MapImage("Points: grey if kept", points_image(points, grid, side=side, dot=dot))
