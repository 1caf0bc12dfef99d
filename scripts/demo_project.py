"""The demo's QGIS project, whose print layout is also its PNG."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from demo_sheet import Sheet
from osgeo import gdal
from qgis.core import (
    QgsColorRampTransformer,
    QgsLayerTreeGroup,
    QgsMapLayer,
    QgsMarkerSymbol,
    QgsProject,
    QgsProperty,
    QgsRasterLayer,
    QgsRectangle,
    QgsReferencedRectangle,
    QgsSingleSymbolRenderer,
    QgsSymbolLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QUrl

from yieldsat.core.common.files import safe_name
from yieldsat.core.farm.season import Season
from yieldsat.core.farm.store import Farm
from yieldsat.processing_provider.styles import apply_style

TRUTH_FILE = "true_yield.tif"

gdal.UseExceptions()


def save_project(folder: Path, year: int) -> str:
    """Write demo.qgz and demo.png, and say how far the forecast lies from the truth."""
    project, seasons = QgsProject.instance(), Farm.open(folder / "farm").seasons()
    standing = [season for season in seasons if season.year == year]
    past = [season for season in seasons if season.year < year]
    example, forecast_file, truth_file = past[0], folder / "forecast.tif", folder / TRUTH_FILE
    truth_file.unlink(missing_ok=True)  # Warp would add to it
    gdal.Warp(truth_file, [season.folder / TRUTH_FILE for season in standing]).Close()
    summary = _error_summary(standing, forecast_file, past)

    root = project.layerTreeRoot()
    fields = _add(root, QgsVectorLayer(str(folder / "fields.gpkg"), "Fields"), "boundary")
    forecast = _add(root, QgsRasterLayer(str(forecast_file), f"Forecast {year}"), "yield")
    truth = _add(root, QgsRasterLayer(str(truth_file), f"True yield {year}"), "yield")
    harvest = root.addGroup(f"{example.field}, {example.year}")
    harvest.setItemVisibilityChecked(False)
    removed = _add(harvest, _removed_points(example), "removed_points")
    logged = _add(harvest, _log(folder, example, colours=truth))
    mapped = _add(harvest, QgsRasterLayer(str(example.path("yield")), "Yield map"), "yield")
    for layer in (forecast, mapped):
        layer.setRenderer(truth.renderer().clone())
    project.setCrs(forecast.crs())
    view = QgsReferencedRectangle(_area(standing), forecast.crs())
    project.viewSettings().setDefaultViewExtent(view)

    sheet = Sheet(project, "Simulated farm: from harvester logs to a yield forecast", summary)
    steps = {
        f"Log of {harvest.name()}": [logged, fields],
        "Removed by cleaning": [removed, fields],
        "Yield map, 10 m": [fields, mapped],
    }
    for column, (caption, layers) in enumerate(steps.items()):
        sheet.add_map(0, column, caption, layers, _area([example]))
    for column, region in enumerate(sorted({season.region for season in standing})):
        area = _area([season for season in standing if season.region == region])
        for row, layer in enumerate((forecast, truth), 1):
            sheet.add_map(row, column, f"{layer.name()}, {region}", [fields, layer], area)
    sheet.add_legend(0, "Reason for removal", removed)
    sheet.add_legend(1, "Yield in every map", truth)
    sheet.export(folder / "demo.png")
    if not project.write(str(folder / "demo.qgz")):
        raise OSError(project.error())
    project.clear()
    return summary


def _error_summary(seasons: Sequence[Season], forecast_file: Path, past: Sequence[Season]) -> str:
    """The forecast's errors, beside those of expecting the past years' average everywhere."""
    fields = []
    for season in seasons:
        west, south, east, north = season.grid.bounds
        cut = gdal.Translate("", forecast_file, format="MEM", projWin=(west, north, east, south))
        truth = gdal.Open(season.folder / TRUTH_FILE)
        values, observed = cut.ReadAsArray()[:3], truth.ReadAsArray()
        inside = observed != truth.GetRasterBand(1).GetNoDataValue()
        fields.append(np.vstack([observed[inside], values[:, inside]]))
    pixels, means = np.hstack(fields), np.array([field.mean(axis=1) for field in fields]).T
    average = np.mean([season.record("yield")["mean"] for season in past])

    def rmse(observed: np.ndarray, predicted: np.ndarray) -> float:
        return np.sqrt(np.mean((observed - predicted) ** 2))

    observed, forecast, lower, upper = pixels
    tags = gdal.Open(forecast_file).GetMetadata()
    level = float(tags["level"])
    coverage = np.mean((lower <= observed) & (observed <= upper))
    return (
        f"The forecast of {tags['as_of']} has an RMSE of {rmse(*means[:2]):.2f} t/ha per field and "
        f"{rmse(observed, forecast):.2f} per pixel; the past years' average has "
        f"{rmse(means[0], average):.2f} and {rmse(observed, average):.2f}.\n"
        f"Its {level:.0%} interval holds the true yield in {coverage:.0%} of the pixels."
    )


def _add(group: QgsLayerTreeGroup, layer: QgsMapLayer, style: str = "") -> QgsMapLayer:
    if not layer.isValid():
        raise OSError(f"Cannot open {layer.source()}.")
    if style:
        apply_style(layer, style)
    group.addLayer(QgsProject.instance().addMapLayer(layer, False))
    return layer


def _removed_points(season: Season) -> QgsVectorLayer:
    return QgsVectorLayer(f"{season.path('points')}|subset=reason IS NOT NULL", "Removed points")


def _log(folder: Path, season: Season, *, colours: QgsRasterLayer) -> QgsVectorLayer:
    """The file as the monitor wrote it, in the colours of a yield layer."""
    path = folder / "logs" / season.region / f"{safe_name(season.field)}_{season.year}.csv"
    address = QUrl.fromLocalFile(str(path))
    address.setQuery("xField=Longitude&yField=Latitude&crs=EPSG:4326")
    layer = QgsVectorLayer(address.toEncoded().data().decode(), "Harvester log", "delimitedtext")
    scale = colours.renderer().shader().rasterShaderFunction()
    ramp = scale.sourceColorRamp().clone()
    colour = QgsProperty.fromField("Wet yield (t/ha)")
    colour.setTransformer(QgsColorRampTransformer(scale.minimumValue(), scale.maximumValue(), ramp))
    symbol = QgsMarkerSymbol.createSimple({"size": "1.1", "outline_style": "no"})
    symbol.symbolLayer(0).setDataDefinedProperty(QgsSymbolLayer.Property.FillColor, colour)
    layer.setRenderer(QgsSingleSymbolRenderer(symbol))
    return layer


def _area(seasons: Sequence[Season]) -> QgsRectangle:
    area = QgsRectangle()
    for season in seasons:
        area.combineExtentWith(QgsRectangle(*season.grid.bounds))
    return area
