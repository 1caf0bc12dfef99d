"""Copying features between QGIS and the files that the backend reads and writes."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateTransformContext,
    QgsFeatureIterator,
    QgsFeatureRequest,
    QgsFeatureSink,
    QgsProcessingFeatureSource,
    QgsVectorFileWriter,
)
from qgis.PyQt import sip

from ..bridge.errors import CancelledError
from ..core.common.errors import OutputError

BATCH_SIZE = 2000


def copy_features(
    features: QgsFeatureIterator, sink: QgsFeatureSink, cancelled: Callable[[], bool]
) -> None:
    while batch := list(islice(features, BATCH_SIZE)):
        if cancelled():
            raise CancelledError
        if not sink.addFeatures(batch, QgsFeatureSink.Flag.FastInsert):
            raise OutputError(f"Cannot write the features: {sink.lastError()}")


def save_source(
    source: QgsProcessingFeatureSource, path: Path, cancelled: Callable[[], bool]
) -> None:
    """Write the features as QGIS shows them: with edits, virtual fields and the assigned CRS."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "GPKG"
    # Avoid the attributes' names. The default key, fid, may be an attribute with duplicates.
    options.layerOptions = ["SPATIAL_INDEX=NO", "FID=yieldsat_row", "GEOMETRY_NAME=yieldsat_shape"]
    layout = (source.fields(), source.wkbType(), source.sourceCrs())
    writer = QgsVectorFileWriter.create(
        str(path), *layout, QgsCoordinateTransformContext(), options
    )
    try:
        if writer.hasError() != QgsVectorFileWriter.WriterError.NoError:
            raise OutputError(f"Cannot copy '{source.sourceName()}': {writer.errorMessage()}")
        # The backend repairs invalid polygons.
        unchecked = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
        copy_features(source.getFeatures(QgsFeatureRequest(), unchecked), writer, cancelled)
    finally:
        sip.delete(writer)  # Only that closes the file.
