"""Field boundaries that lie among the logs: layers, KML files and the fields of a task set."""

import re
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import shapely

from ...common import progress
from ...common.errors import InputError
from ...common.files import origin_of
from ...common.text import plain_words
from ...farm.ledger import Ledger
from ...gis.boundaries import FieldPolygon, polygons_of
from ...gis.layer_reader import KML_SUFFIXES, read_layer
from ...gis.task_data import TASK_FILE
from ..reading.archives import Allowance, unpack
from ..reading.discovery import LAYER_SUFFIXES, find_logs
from .boundary_sources import add_boundaries
from .source_files import Triage
from .updating import FarmUpdate

_BOUNDARY_WORD = re.compile(
    r"boundar|\bbdy|\bbnd|border|outline|fields\b|paddocks|grenze|schlage|felder|limite|contorn"
    r"|perimet|lotes|talhoes|parcel[al]|confin|granic|hranic|границ|контур|\bполя\b"
)
_ONE_METRE = 0.00001  # degrees
# In the name of a file or an attribute, these show parts of fields.
_PART_WORD = re.compile(
    r"\b(zon[aei]s?|zonen|rate|rx|prescri\w*|dos(e|is)|soil\w*|boden\w*|suelos?|musym|mukey|ambientes?"
    r"|trial|treatment|plots?|strips?|headlands?|buffer|grid)\b"
)


def add_found_boundaries(
    update: FarmUpdate, found: Triage, members: Mapping[str, Path], paths: Mapping[str, Path]
) -> None:
    """Enter them like the boundaries of another year, which count where a log bears them out.

    `members` are the `paths` with their archives opened.
    """
    skipped = {refusal.file for refusal in found.refusals if not refusal.failed}
    layers = []
    for file in (*found.unchanged, *found.to_read):
        # A member of an archive is known by where it would lie if the archive were a folder.
        outer = next(part for part in map(str, _lineage(file.name)) if part in paths)
        source = paths[outer].joinpath(*PurePosixPath(file.name).relative_to(outer).parts)
        for inner, path in _candidates(members[file.name], file.name in skipped, update.staging):
            if not _was_given(update.ledger, source / inner):
                polygons = _boundaries(path, f"{file.name}/{inner}")
                layers.append((file.name, source / inner, _is_declared(path), polygons))
    declared = shapely.STRtree(
        [
            polygon.boundary
            for *_, is_declared, polygons in layers
            if is_declared
            for polygon in polygons
        ]
    )
    for name, source, is_declared, polygons in layers:
        # Polygons that merely have names, such as a cadastre's, give way to declared boundaries.
        if kept := [
            polygon
            for polygon in polygons
            if is_declared or not declared.query(polygon.boundary.point_on_surface(), "within").size
        ]:
            add_boundaries(update.ledger, kept, source, is_season=False)
            cause = f"Its {len(kept)} polygon(s) serve as field boundaries."
            found.refusals = [
                replace(other, cause=cause, needs=(), is_used=True)
                if other.file == name and not other.failed
                else other
                for other in found.refusals
            ]
            if name not in skipped:
                progress.info(f"{name}: {cause}")


def _is_declared(path: Path) -> bool:
    """Whether the file's own name says that it holds boundaries."""
    return path.name.lower() == TASK_FILE or bool(_BOUNDARY_WORD.search(plain_words(path.stem)))


def _lineage(name: str) -> list[PurePosixPath]:
    return [PurePosixPath(name), *PurePosixPath(name).parents]


def _candidates(path: Path, is_skipped: bool, staging: Path) -> Iterator[tuple[str, Path]]:
    """The file, or those in an archive by their names there, if they could hold boundaries."""
    if path.suffix.lower() == ".zip":
        with suppress(InputError, OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            if is_skipped or any(name.lower().endswith(TASK_FILE) for name in archive.namelist()):
                folder = Path(tempfile.mkdtemp(dir=staging))
                unpack(path, folder, Allowance.of(path), 0)
                for member in find_logs([folder]):
                    if _may_hold_boundaries(member, is_skipped):
                        yield member.relative_to(folder).as_posix(), member
    elif _may_hold_boundaries(path, is_skipped):
        yield "", path


def _may_hold_boundaries(path: Path, is_skipped: bool) -> bool:
    is_layer = path.suffix.lower() in LAYER_SUFFIXES | KML_SUFFIXES
    return path.name.lower() == TASK_FILE or (is_skipped and is_layer)


def _was_given(ledger: Ledger, path: Path) -> bool:
    """Whether an earlier run took this layer by name, perhaps with columns of its own."""
    origin = origin_of(path)
    return any(harvest.layer == origin for harvest in ledger.harvests) or any(
        boundary.is_season and boundary.origin == origin for boundary in ledger.boundaries
    )


def _boundaries(path: Path, name: str) -> list[FieldPolygon]:
    """The file's polygons if its name or theirs show them to be whole fields; else none."""
    try:
        layer = read_layer(path)
        words = plain_words(" ".join([path.stem, *map(str, layer.columns)]))
        if _PART_WORD.search(words):
            return []
        polygons = polygons_of(layer, path, ())
    except InputError:
        return []
    names = [polygon.field for polygon in polygons if polygon.field]
    if (
        any(_PART_WORD.search(plain_words(name)) for name in names)
        and path.suffix.lower() != ".xml"
    ):
        return []
    if _is_declared(path):
        return polygons
    has_names = len({name for name in names if not name.isdecimal()}) == len(polygons)
    return _apart(polygons) if has_names or _BOUNDARY_WORD.search(plain_words(name)) else []


def _apart(polygons: list[FieldPolygon]) -> list[FieldPolygon]:
    """Those that touch no other. The rest may be zones or land parcels of one field."""
    shapes = [polygon.boundary for polygon in polygons]
    first, second = shapely.STRtree(shapes).query(shapes, "dwithin", _ONE_METRE)
    touching = set(first[first != second].tolist())
    return [polygon for index, polygon in enumerate(polygons) if index not in touching]
