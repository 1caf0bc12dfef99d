"""A tool's parameters and results as Processing defines them."""

import math
import os
import re
from collections.abc import Iterator
from html import escape
from itertools import count, filterfalse
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingOutputBoolean,
    QgsProcessingOutputDefinition,
    QgsProcessingOutputFile,
    QgsProcessingOutputFolder,
    QgsProcessingOutputHtml,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingOutputNumber,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputString,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDateTime,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingUtils,
    QgsProject,
)
from qgis.PyQt.QtCore import QStandardPaths

from ..bridge.reporter import spelled
from ..bridge.settings import PARAMETER_DEFAULTS
from ..core.common.files import safe_name
from ..core.tools.declaration import DESTINATIONS, Kind, Parameter, Tool

Source = Qgis.ProcessingSourceType
FOLDER = Qgis.ProcessingFileParameterBehavior.Folder

_GEOMETRIES = {
    "point": Source.VectorPoint,
    "polygon": Source.VectorPolygon,
    "none": Source.Vector,
    None: Source.VectorAnyGeometry,
}
_OUTPUTS = {
    Kind.FLAG: QgsProcessingOutputBoolean,
    Kind.INTEGER: QgsProcessingOutputNumber,
    Kind.NUMBER: QgsProcessingOutputNumber,
    Kind.FILE: QgsProcessingOutputFile,
    Kind.FOLDER: QgsProcessingOutputFolder,
    Kind.FARM: QgsProcessingOutputFolder,
    Kind.LAYER: QgsProcessingOutputVectorLayer,
    Kind.TABLE: QgsProcessingOutputVectorLayer,
    Kind.RASTER: QgsProcessingOutputRasterLayer,
}


class LayerDestination(QgsProcessingParameterFeatureSink):
    def generateTemporaryDestination(self, context: QgsProcessingContext | None = None) -> str:
        """The steps of a model pass files, which avoids copying every point twice."""
        return QgsProcessingUtils.generateTempFilename(f"{self.name()}.gpkg", context)


def files_name(parameter: Parameter) -> str:
    """No QGIS chooser takes both files and folders, so such a parameter gets a second one."""
    return f"{parameter.name.upper()}_FILES"


def default_of(parameter: Parameter) -> Any:
    if parameter.choices and parameter.optional and not parameter.default:
        return None  # Empty has a meaning here, such as the unit of the earlier pack.
    option = PARAMETER_DEFAULTS.get(parameter.name)
    chosen = option.value if option and option.value != option.default else None
    if chosen and (chosen in parameter.choices or not parameter.choices):
        return chosen
    return list(parameter.default) if isinstance(parameter.default, tuple) else parameter.default


def help_of(tool: Tool) -> str:
    """The side panel of a dialog also explains the main parameters; qgis_process lists all."""
    if _in_terminal():
        return _markup(tool, tool.help)
    # QGIS sets its help in dark grey, and <b> in near black, even under a dark theme.
    colour = QgsApplication.palette().text().color().name()
    lines = [_markup(tool, tool.help)] + [
        f"<strong>{_markup(tool, parameter.label)}</strong>: {_markup(tool, parameter.help)}"
        for parameter in tool.parameters
        if not parameter.advanced
    ]
    return "\n".join(f'<span style="color: {colour}">{line}</span>' for line in lines)


def _markup(tool: Tool, text: str) -> str:
    return spelled(tool, text) if _in_terminal() else escape(spelled(tool, text), quote=False)


def _in_terminal() -> bool:
    return QgsApplication.platform() == "qgis_process"


def parameters_of(tool: Tool) -> Iterator[QgsProcessingParameterDefinition]:
    for parameter in tool.parameters:
        # qgis_process numbers the choices, although only their names are accepted.
        choices = f" Choices: {', '.join(parameter.choices)}." if parameter.choices else ""
        for definition in _definitions(parameter):
            definition.setHelp(_markup(tool, parameter.help + choices))
            if parameter.advanced:
                definition.setFlags(definition.flags() | Qgis.ProcessingParameterFlag.Advanced)
            if parameter.kind in {Kind.NEW_FILE, Kind.NEW_FOLDER} and parameter.required:
                definition.setGuiDefaultValueOverride(str(_permanent_path(parameter)))
            yield definition


def add_widget_hook(algorithm: QgsProcessingAlgorithm) -> None:
    """Have batch and model dialogs call `dialogs.hooks`. Releases after 4.2 drop this hook."""
    inputs = (item for item in algorithm.parameterDefinitions() if not item.isDestination())
    if Qgis.versionInt() < 40300 and (first := next(inputs, None)):
        hook = {"class": f"{__package__}.dialogs.hooks.WidgetHook"}
        first.setMetadata(first.metadata() | {"widget_wrapper": hook})


def work_folder() -> Path:
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    return Path(QgsProject.instance().homePath() or Path(documents, "YieldSAT"))


def _permanent_path(parameter: Parameter) -> Path:
    """A free name beside the project, or else among the user's documents.

    QGIS deletes a temporary output when it closes, and warns only of layers.
    """
    folder = work_folder()
    stem = safe_name(re.sub(" (file|folder)$", "", parameter.label.lower()))
    stems = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    paths = (folder / f"{name}{parameter.suffix}" for name in stems)
    return next(filterfalse(os.path.exists, paths))


def outputs_of(tool: Tool) -> Iterator[QgsProcessingOutputDefinition]:
    for parameter in tool.parameters:
        if parameter.kind is Kind.FARM:
            yield QgsProcessingOutputFolder(parameter.name.upper(), parameter.label)
    for result in tool.results:
        output = _OUTPUTS.get(result.kind, QgsProcessingOutputString)
        if result.multiple:
            output = QgsProcessingOutputMultipleLayers
        is_page = result.kind is Kind.FILE and result.name == "report"
        yield (QgsProcessingOutputHtml if is_page else output)(result.name.upper(), result.label)


def _definitions(parameter: Parameter) -> list[QgsProcessingParameterDefinition]:
    name, label = parameter.name.upper(), parameter.label
    if parameter.kind is Kind.FILE_OR_FOLDER:
        files = (files_name(parameter), "... or choose files instead of a folder")
        return [
            QgsProcessingParameterFile(name, label, FOLDER, optional=True),
            QgsProcessingParameterMultipleLayers(*files, Source.File, optional=True),
        ]
    if parameter.kind in DESTINATIONS:
        kind, details = _destination(parameter)
        # By default, a dialog creates only the optional outputs that it can show as layers.
        # Asking for another file, such as a preview, may change what the tool does.
        is_shown = parameter.kind in {Kind.NEW_LAYER, Kind.NEW_RASTER} and not parameter.advanced
        details["createByDefault"] = is_shown or not parameter.optional
    else:
        kind, details = _path(parameter) if parameter.is_path else _value(parameter)
    default = default_of(parameter)
    return [kind(name, label, defaultValue=default, optional=parameter.optional, **details)]


def _value(parameter: Parameter) -> tuple[type, dict[str, Any]]:
    match parameter.kind:
        case Kind.CHOICE:
            return QgsProcessingParameterEnum, {
                "options": list(parameter.choices),
                "allowMultiple": parameter.multiple,
                "usesStaticStrings": True,
            }
        case _ if parameter.multiple:
            return QgsProcessingParameterString, {}
        case Kind.FLAG:
            return QgsProcessingParameterBoolean, {}
        case Kind.INTEGER | Kind.NUMBER:
            types = Qgis.ProcessingNumberParameterType
            limits = {"minValue": parameter.minimum, "maxValue": parameter.maximum}
            return QgsProcessingParameterNumber, {
                "type": types.Integer if parameter.kind is Kind.INTEGER else types.Double,
                **{name: limit for name, limit in limits.items() if math.isfinite(limit)},
            }
        case Kind.DATE:
            return QgsProcessingParameterDateTime, {
                "type": Qgis.ProcessingDateTimeParameterDataType.Date
            }
        case Kind.CRS:
            return QgsProcessingParameterCrs, {}
    return QgsProcessingParameterString, {}


def _path(parameter: Parameter) -> tuple[type, dict[str, Any]]:
    vectors = _GEOMETRIES[parameter.geometry] if parameter.kind is Kind.LAYER else Source.Vector
    if parameter.multiple:
        others = {Kind.RASTER: Source.Raster, Kind.FILE: Source.File, Kind.FOLDER: Source.File}
        layers = others.get(parameter.kind, vectors)
        return QgsProcessingParameterMultipleLayers, {"layerType": layers}
    match parameter.kind:
        case Kind.FILE:
            return QgsProcessingParameterFile, {"fileFilter": _filter(parameter)}
        case Kind.FOLDER | Kind.FARM:
            return QgsProcessingParameterFile, {"behavior": FOLDER}
        case Kind.RASTER:
            return QgsProcessingParameterRasterLayer, {}
    return QgsProcessingParameterFeatureSource, {"types": [vectors]}


def _destination(parameter: Parameter) -> tuple[type, dict[str, Any]]:
    match parameter.kind:
        case Kind.NEW_LAYER:
            return LayerDestination, {"type": _GEOMETRIES[parameter.geometry]}
        case Kind.NEW_RASTER:
            return QgsProcessingParameterRasterDestination, {}
        case Kind.NEW_FILE:
            return QgsProcessingParameterFileDestination, {"fileFilter": _filter(parameter)}
    return QgsProcessingParameterFolderDestination, {}


def _filter(parameter: Parameter) -> str:
    suffix, everything = parameter.suffix, "All files (*.*)"
    return f"{suffix[1:].upper()} files (*{suffix});;{everything}" if suffix else everything
