"""Bringing a tool's outputs into the project, named and styled."""

from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProject,
)
from qgis.PyQt import sip

from ..core.common.formats import LATITUDE, LAYER_NAME, LONGITUDE
from ..core.common.geopackage import output_layer
from .open_layers import layers_showing
from .outputs import PROVIDER_PREFIX
from .project_crs import has_no_map, show_in_metres
from .styles import apply_style

# Without these, QGIS opens the points of a CSV file as a table of text.
CSV_OPTIONS = (
    f"|option:X_POSSIBLE_NAMES={LONGITUDE}|option:Y_POSSIBLE_NAMES={LATITUDE}"
    "|option:AUTODETECT_TYPE=YES"
)


def layer_source(path: Path) -> str:
    """How QGIS addresses the layer that a tool wrote, perhaps among others in the same file."""
    if path.suffix.lower() == ".gpkg" and (layer := output_layer(path)).shares_file:
        return f"{path}{LAYER_NAME}{layer.name}"
    return str(path)


def load_on_completion(
    source: str,
    details: QgsProcessingContext.LayerDetails,
    style: str,
    context: QgsProcessingContext,
) -> None:
    """Call this after the run: a background task replaces the list of layers that it found."""
    if source.lower().endswith(".gpkg"):  # A bare path would show whichever layer comes first.
        source += f"{LAYER_NAME}{output_layer(Path(source)).name}"
    pending = context.layersToLoadOnCompletion()
    if _is_shown(source, details.project):
        # That layer has been reloaded, and keeps the name and symbology that the user gave it.
        pending.pop(source, None)
        context.setLayersToLoadOnCompletion(pending)
        return
    if source.lower().endswith(".csv"):
        source += CSV_OPTIONS
    context.addLayerToLoadOnCompletion(source, details)
    styler = _Styler(style, is_first=has_no_map(details.project))
    context.layerToLoadOnCompletionDetails(source).setPostProcessor(styler)
    # Owning itself keeps the Python object alive until the context deletes the C++ one.
    sip.transferto(styler, styler)


def _is_shown(source: str, project: QgsProject) -> bool:
    path, _, table = source.partition(LAYER_NAME)
    if PROVIDER_PREFIX.match(source) or not Path(path).is_absolute():
        return False
    return any(
        not table or f"layername={table}" in layer.source().split("|")
        for layer in layers_showing(project, Path(path))
    )


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: str, *, is_first: bool) -> None:
        super().__init__()
        self.style, self.is_first = style, is_first
        self.crs_before = QgsProject.instance().crs()

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        if CSV_OPTIONS in layer.source() and layer.isSpatial():
            layer.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
        if self.style:
            apply_style(layer, self.style)
        if self.is_first:
            show_in_metres(layer, self.crs_before)
