"""What Processing was given for a parameter, as a plain Python value.

Processing's own conversions turn what they cannot read into the default, so a typing error
would pass in silence. The declarations refuse it.
"""

from collections.abc import Mapping
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
)
from qgis.PyQt.QtCore import QDate, QDateTime, Qt, QVariant

from ..core.tools.declaration import Kind, Parameter
from .definitions import default_of, files_name


def value_of(parameter: Parameter, given: Mapping[str, Any], context: QgsProcessingContext) -> Any:
    """Layers stay layers; everything else becomes text, a number, a list of them or None."""
    value = plain(given.get(parameter.name.upper()), context)
    if parameter.kind is Kind.FILE_OR_FOLDER:
        paths = [*listed(value), *listed(plain(given.get(files_name(parameter)), context))]
        value = paths if parameter.multiple else ";".join(map(str, paths)) or None
    if value is None:
        is_emptied = parameter.name.upper() in given and parameter.optional
        return None if is_emptied and not parameter.default else default_of(parameter)
    return _crs_text(value, context) if parameter.kind is Kind.CRS else value


def listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def plain(value: Any, context: QgsProcessingContext) -> Any:
    match value:
        case QgsProcessingOutputLayerDefinition():
            return plain(value.sink, context)
        case QgsProperty():
            return plain(value.value(context.expressionContext())[0], context)
        case QDate() | QDateTime():
            return value.toString(Qt.DateFormat.ISODate) or None
        case QgsCoordinateReferenceSystem():
            return value if value.isValid() else None
        case list() | tuple():
            return [leaf for item in value for leaf in listed(plain(item, context))] or None
        case QVariant() | "":  # PyQt passes only NULL as a QVariant.
            return None
    return value


def _crs_text(value: Any, context: QgsProcessingContext) -> str:
    crs = QgsProcessingUtils.variantToCrs(value, context)
    if not crs.isValid():
        return value.name() if isinstance(value, QgsMapLayer) else str(value)
    if crs.authid().startswith("EPSG:"):
        return crs.authid()
    return crs.toWkt(Qgis.CrsWktVariant.Preferred)
