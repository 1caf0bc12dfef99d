"""The XML of an ISO 11783-10 task set, and the field boundaries in it."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import defusedxml.ElementTree
import geopandas as gpd
import shapely

from ..common.errors import InputError
from ..common.paths import sorted_paths
from ..tables.values import is_placeholder
from .crs import LON_LAT

TASK_FILE = "taskdata.xml"
MAX_XML_BYTES = 64_000_000  # all files of one task set together

_BOUNDARY = "1"  # a type of polygon
_EXTERIOR, _INTERIOR = "1", "2"  # types of line


class TaskData:
    def __init__(self, path: Path) -> None:
        # Names from the XML are only ever looked up here, so none can lead out of the folder.
        self.files = {
            file.name.casefold(): file
            for file in sorted_paths(path.parent.iterdir())
            if file.is_file() and not file.is_symlink()
        }
        self._xml_bytes = 0
        self.root = self.parse(path)
        for name in dict.fromkeys(element.get("A") for element in self.root.findall("XFR")):
            self.root.extend(self.parse(self.file(f"{name}.xml")))
        self._by_id = {(element.tag, element.get("A")): element for element in self.root}

    def attribute(self, tag: str, key: str | None, name: str) -> str | None:
        """An attribute of the element with this id, unless it is a placeholder."""
        element = self._by_id.get((tag, key))
        text = "" if element is None else element.get(name, "")
        return None if is_placeholder(text) else text

    def client(self, customer: str | None, farm: str | None) -> str | None:
        return self.attribute("CTR", customer, "B") or self.attribute("FRM", farm, "B")

    def boundaries(self) -> gpd.GeoDataFrame:
        """The fields that have an outline, with their crop and client."""
        rows = [
            {
                "field": field.get("C"),
                "crop": self.attribute("CTP", field.get("G"), "B"),
                "region": self.client(field.get("E"), field.get("F")),
                "geometry": outline,
            }
            for field in self.root.iter("PFD")
            if not (outline := _outline(field)).is_empty
        ]
        if not rows:
            raise InputError("None of its fields has a boundary.")
        return gpd.GeoDataFrame(rows, crs=LON_LAT)

    def file(self, name: str) -> Path:
        if name.casefold() not in self.files:
            raise InputError(f"It refers to {name[:60]}, which is not in its folder.")
        return self.files[name.casefold()]

    def parse(self, path: Path) -> Element:
        self._xml_bytes += path.stat().st_size
        if self._xml_bytes > MAX_XML_BYTES:
            raise InputError(f"Its XML is above the limit of {MAX_XML_BYTES:,} bytes.")
        try:
            return defusedxml.ElementTree.parse(path, forbid_dtd=True).getroot()
        except defusedxml.DefusedXmlException as error:
            raise InputError(f"{path.name} has a DTD, which ISOXML never has.") from error
        except (ParseError, LookupError, ValueError) as error:
            raise InputError(f"{path.name} is not valid XML: {error}.") from error


def _outline(field: Element) -> shapely.Geometry:
    def area(polygon: Element, kind: str) -> shapely.Geometry:
        return shapely.union_all(list(map(_ring, polygon.findall(f"LSG[@A='{kind}']"))))

    polygons = field.findall(f"PLN[@A='{_BOUNDARY}']")
    # Some terminals write each hole as a polygon of its own.
    holes = [area(polygon, _INTERIOR) for polygon in polygons if area(polygon, _EXTERIOR).is_empty]
    parts = [area(polygon, _EXTERIOR).difference(area(polygon, _INTERIOR)) for polygon in polygons]
    return shapely.union_all(parts).difference(shapely.union_all(holes))


def _ring(line: Element) -> shapely.Geometry:
    try:
        corners = [
            (float(point.attrib["D"]), float(point.attrib["C"])) for point in line.iter("PNT")
        ]
    except (KeyError, ValueError) as error:
        raise InputError("A point of a boundary has no readable position.") from error
    polygon = shapely.Polygon(corners if len(corners) > 2 else None)
    return shapely.make_valid(polygon, method="structure", keep_collapsed=False)
