"""Smooth polygons from a map of classes.

The lines between classes are smoothed once each and then cut the field into faces, so
neighbours share every vertex: there can be no gap and no overlap.
"""

import heapq
from collections import Counter

import numpy as np
import rasterio.features
import shapely
from scipy import ndimage

from ...common.grid import Grid
from ...gis.rasters import transform_of

ROUNDING_PIXELS = 1.0
TOLERANCE_METRES = 0.3
# A patch that is nowhere this wide is a sliver, however long.
MIN_WIDTH_METRES = 10.0


def polygonise(
    classes: np.ndarray, grid: Grid, outline: shapely.Geometry, min_area: float
) -> dict[int, shapely.MultiPolygon]:
    """Each class's part of `outline`, in patches of at least `min_area` square metres.

    `classes` are small whole numbers that cover the whole grid, beyond the outline too.
    """
    lines = [_rounded(line, grid.size) for line in _borders(classes, grid)]
    noded = shapely.union_all([outline.boundary, shapely.MultiLineString(lines)])
    faces = shapely.get_parts(shapely.polygonize([noded]))
    shapely.prepare(outline)
    faces = faces[shapely.contains(outline, shapely.point_on_surface(faces))]
    labels = _absorb_small(faces, _majority(faces, classes, grid), min_area)
    return {
        int(label): shapely.multipolygons(
            shapely.get_parts(shapely.coverage_union_all(faces[labels == label]))
        )
        for label in np.unique(labels)
    }


def _borders(classes: np.ndarray, grid: Grid) -> np.ndarray:
    """The pixel edges between classes, joined into lines from junction to junction."""
    edges = []
    for axis, across, along in ((1, (1, 0), (0, 1)), (0, (0, 1), (1, 0))):
        starts = np.argwhere(np.diff(classes, axis=axis))[:, ::-1] + across
        edges.append(np.stack([starts, starts + along], axis=1))
    corners = np.concatenate(edges) * (grid.size, -grid.size) + (grid.left, grid.top)
    if not len(corners):
        return np.array([])
    return shapely.get_parts(
        shapely.line_merge(shapely.multilinestrings(shapely.linestrings(corners)))
    )


def _rounded(line: shapely.LineString, pixel: float) -> shapely.LineString:
    per_pixel = 3
    points = shapely.get_coordinates(line.segmentize(pixel / per_pixel * 1.001))
    sigma = ROUNDING_PIXELS * per_pixel
    if line.is_closed:
        smooth = ndimage.gaussian_filter1d(points[:-1], sigma, axis=0, mode="wrap")
        smooth = np.vstack([smooth, smooth[0]])
    else:
        # Mirroring the line keeps its end points in place, so it still meets its neighbours.
        margin = int(4 * sigma) + 1
        mirrored = np.pad(points, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
        smooth = ndimage.gaussian_filter1d(mirrored, sigma, axis=0)[margin:-margin]
        smooth[[0, -1]] = points[[0, -1]]
    return shapely.LineString(smooth).simplify(TOLERANCE_METRES)


def _majority(faces: np.ndarray, classes: np.ndarray, grid: Grid) -> np.ndarray:
    numbers = rasterio.features.rasterize(
        zip(faces, range(len(faces)), strict=True),
        grid.shape,
        fill=-1,
        transform=transform_of(grid),
        dtype="int32",
    )
    votes = np.zeros((len(faces), classes.max() + 1))
    np.add.at(votes, (numbers[numbers >= 0], classes[numbers >= 0]), 1)
    # This vote decides for a face that holds no pixel's centre.
    x, y = shapely.get_coordinates(shapely.point_on_surface(faces)).T
    votes[np.arange(len(faces)), classes[grid.locate(x=x, y=y)]] += 0.5
    return votes.argmax(axis=1)


def _absorb_small(faces: np.ndarray, labels: np.ndarray, min_area: float) -> np.ndarray:
    """Give each small patch, smallest first, to the neighbour that is most like it."""
    areas = shapely.area(faces)
    radii = shapely.length(shapely.maximum_inscribed_circle(faces, 1.0))
    borders = _shared_lengths(faces)
    members = {index: [index] for index in range(len(faces))}

    def join(patch: int, host: int) -> None:
        members[host] += members.pop(patch)
        areas[host] += areas[patch]
        radii[host] = max(radii[host], radii[patch])
        for other, length in borders[patch].items():
            del borders[other][patch]
            if other != host:
                borders[other][host] += length
                borders[host][other] += length

    queue = sorted(zip(areas.tolist(), members, strict=True))
    while queue:
        area, patch = heapq.heappop(queue)
        if patch not in members or area != areas[patch] or not borders[patch]:
            continue
        if area < min_area or 2 * radii[patch] < MIN_WIDTH_METRES:
            _, _, host = min(
                (abs(labels[other] - labels[patch]), -length, other)
                for other, length in borders[patch].items()
            )
            join(patch, host)
            while twins := [other for other in borders[host] if labels[other] == labels[host]]:
                join(twins[0], host)
            heapq.heappush(queue, (areas[host], host))
    merged = labels.copy()
    for host, group in members.items():
        merged[group] = labels[host]
    return merged


def _shared_lengths(faces: np.ndarray) -> list[Counter]:
    """For each face, the length of its border with each neighbour."""
    rings, owners = shapely.get_rings(faces, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    vertices = points[:, 0] + 1j * points[:, 1]
    within = ring[:-1] == ring[1:]
    segments = np.sort(np.column_stack([vertices[:-1], vertices[1:]])[within], axis=1)
    order = np.lexsort(segments.T)
    segments, owners = segments[order], owners[ring[:-1][within]][order]
    borders: list[Counter] = [Counter() for _ in faces]
    for index in np.flatnonzero((segments[:-1] == segments[1:]).all(axis=1)):
        face, other = owners[index : index + 2].tolist()
        length = abs(segments[index, 0] - segments[index, 1])
        borders[face][other] += length
        borders[other][face] += length
    return borders
