"""The pack's GeoTIFFs and boundaries, and a QGIS project that finds them by relative paths."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import jinja2
import numpy as np
import pyproj
from matplotlib.colors import to_hex

from ...common import progress
from ...common.colours import Ramp
from ...common.text import xml_text
from ...gis.crs import LON_LAT
from ...gis.layer_writer import write_layer
from ...gis.rasters import Raster, encode_cog
from ...reporting.language import tr
from ...reporting.maps import colour_map
from ..output_folder import file_stems
from .field_summary import FieldSummary, by_field
from .field_total import FieldMap
from .legend import class_breaks, class_labels

FIELDS_FILE = "maps/fields.gpkg"
CLASSES = 9
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: value if hasattr(value, "__html__") else xml_text(value),
)


def write_project(path: Path, summaries: Sequence[FieldSummary], title: str, ramp: Ramp) -> None:
    """Write the project, and its layers into `maps` beside it, in a folder that is staged."""
    (path.parent / FIELDS_FILE).parent.mkdir(exist_ok=True)
    names = [f"{summary.field.name} {summary.season}".strip() for summary in summaries]
    stems = file_stems(
        [f"{row.field.name} {row.crop} {row.year or ''}".strip() for row in summaries]
    )
    layers, breaks = [], {}
    for seasons in by_field(summaries):  # A field's years share their classes, crop by crop.
        for summary in seasons:
            maps = [item for other in seasons if other.crop == summary.crop for item in other.maps]
            breaks[id(summary)] = class_breaks(maps, CLASSES) if maps else []
    for summary, name, stem in progress.track(
        list(zip(summaries, names, stems, strict=True)), "Writing the maps"
    ):
        for index, field_map in enumerate(summary.maps):
            source = f"maps/{stem}_{field_map.kind.lower()}.tif"
            (path.parent / source).write_bytes(encode_cog(_stored(summary, field_map)))
            layers.append(
                {
                    "name": tr(
                        "{subject}: {text}",
                        subject=name,
                        text=f"{tr(field_map.kind).lower()}, {field_map.units.label}",
                    ),
                    "source": source,
                    "crs": pyproj.CRS(summary.field.grid.crs),
                    "visible": index == 0,
                    "classes": _classes(field_map, breaks[id(summary)], ramp),
                }
            )
    crs = pyproj.CRS(summaries[0].field.grid.crs)
    fields = _boundaries(summaries).to_crs(crs)
    write_layer(path.parent / FIELDS_FILE, fields)
    west, south, east, north = fields.total_bounds
    margin = 0.05 * max(east - west, north - south)
    project = _TEMPLATES.get_template("project.xml").render(
        title=title,
        crs=crs,
        layers=layers,
        fields=FIELDS_FILE,
        fields_name=tr("Fields"),
        extent=(west - margin, south - margin, east + margin, north + margin),
    )
    path.write_text(project, "utf-8")


def _stored(summary: FieldSummary, field_map: FieldMap) -> Raster:
    """The raster to write. It stays in t/ha: only the legend uses the display unit."""
    bands = {name: band for name, band in field_map.raster.bands.items() if np.isfinite(band).any()}
    moisture = field_map.units.moisture
    crop = summary.field.crop and summary.field.crop.name
    tags = {"crop": crop, "year": summary.year, "moisture_basis": moisture}
    stated = {name: str(value) for name, value in tags.items() if value not in (None, "")}
    return Raster(field_map.raster.grid, bands, dict.fromkeys(bands, "t/ha"), stated)


def _classes(field_map: FieldMap, breaks: Sequence[float], ramp: Ramp) -> list[dict[str, Any]]:
    """Each class's upper end in t/ha, with its colour and its label in the display unit."""
    spans = class_labels(breaks)
    uppers = [value / field_map.units.per_tonne_per_hectare for value in breaks]
    colours = colour_map(ramp)((np.arange(len(spans)) + 0.5) / len(spans))
    return [
        {"upper": upper, "label": f"{span} {field_map.units.unit}", "colour": to_hex(colour)}
        for upper, span, colour in zip([*uppers, "inf"], spans, colours, strict=True)
    ]


def _boundaries(summaries: Sequence[FieldSummary]) -> gpd.GeoDataFrame:
    columns = {
        "field": [summary.field.name for summary in summaries],
        "season": [summary.season for summary in summaries],
        "area_ha": [round(summary.field.hectares, 3) for summary in summaries],
        "geometry": [summary.field.boundary for summary in summaries],
    }
    return gpd.GeoDataFrame(columns, crs=LON_LAT)
