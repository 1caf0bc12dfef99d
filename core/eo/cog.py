"""Reading chosen pixels of a Cloud-Optimised GeoTIFF: one request for its header, one per block."""

import io
import math
import struct
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import tifffile
from rasterio.transform import Affine

from .web import Client, ServiceError, Signer, gather

HEADER_BYTES = 16_384
MOST_HEADER_REQUESTS = 8
_RASTER_TYPE, _GEOGRAPHIC_CRS, _PROJECTED_CRS = 1025, 2048, 3072
_PIXEL_IS_POINT = 2

# For each block: flat indices into a target array, and into the block.
Placement = dict[int, tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class CogLayout:
    """A COG's grid and block size. All dates of one band and tile share it, and its placements."""

    crs: str
    transform: Affine
    shape: tuple[int, int]
    block: tuple[int, int]

    def place(self, targets: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> Placement:
        height, width = self.block
        blocks = rows // height * math.ceil(self.shape[1] / width) + columns // width
        sources = rows % height * width + columns % width
        chosen = {int(block): blocks == block for block in np.unique(blocks)}
        return {block: (targets[mask], sources[mask]) for block, mask in chosen.items()}


class Cog:
    def __init__(
        self, client: Client, address: str, signer: Signer | None, page: tifffile.TiffPage
    ) -> None:
        self._fetch = partial(client.fetch, address, signer=signer)
        self._page = page
        self._decode = page.decode
        self.layout = _layout(page)

    @classmethod
    async def open(cls, client: Client, address: str, signer: Signer | None = None) -> "Cog":
        header = _RemoteHeader()

        def parse(start: int, content: bytes) -> "Cog | None":
            header.parts[start], header.missing = content, None
            header.seek(0)
            try:
                page = tifffile.TiffFile(header, size=2**62).pages.first
                return cls(client, address, signer, page)
            except _MissingBytes:
                return None
            except (struct.error, AttributeError) as error:
                raise ValueError("it is not a GeoTIFF") from error

        # A plain GeoTIFF may keep its tags anywhere.
        for _ in range(MOST_HEADER_REQUESTS):
            span = header.missing or range(HEADER_BYTES)
            if cog := await client.fetch(
                address, partial(parse, span.start), span=span, signer=signer
            ):
                return cog
        raise ServiceError(f"{client.name} sent a GeoTIFF whose header cannot be read.", 415)

    async def read(self, placements: Sequence[Placement], targets: Sequence[np.ndarray]) -> None:
        """Copy pixels into each contiguous target, by its placement. Each block is fetched once."""
        users = defaultdict(list)
        for placement, target in zip(placements, targets, strict=True):
            for block, (into, source) in placement.items():
                users[block].append((target.reshape(-1), into, source))

        def scatter(block: int, content: bytes) -> None:
            if len(content) != self._page.databytecounts[block]:
                raise ValueError("a block is cut short")
            values = np.asarray(self._decode(content, block)[0]).ravel()
            for target, into, source in users[block]:
                target[into] = values[source]

        starts, sizes = self._page.dataoffsets, self._page.databytecounts
        await gather(
            self._fetch(partial(scatter, block), span=range(start, start + sizes[block]))
            for block in users
            if (start := starts[block]) and sizes[block]  # a sparse file omits empty blocks
        )


def _layout(page: tifffile.TiffPage) -> CogLayout:
    tags = page.tags
    directory = tags["GeoKeyDirectoryTag"].value
    keys = dict(zip(directory[4::4], directory[7::4], strict=True))
    width, height, _ = tags["ModelPixelScaleTag"].value
    column, row, _, x, y, _ = tags["ModelTiepointTag"].value[:6]
    if keys.get(_RASTER_TYPE) == _PIXEL_IS_POINT:
        column, row = column + 0.5, row + 0.5
    transform = Affine(width, 0, x - column * width, 0, -height, y + row * height)
    code = keys.get(_PROJECTED_CRS) or keys[_GEOGRAPHIC_CRS]
    (rows, columns), (block_rows, block_columns) = page.shape, page.chunks
    return CogLayout(f"EPSG:{code}", transform, (rows, columns), (block_rows, block_columns))


class _MissingBytes(BaseException):
    """Not an `Exception`, which tifffile would take for a damaged tag and pass over."""


class _RemoteHeader(io.BytesIO):
    """The parts of a remote file that have been fetched, as a stream."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: dict[int, bytes] = {}
        self.missing: range | None = None

    def read(self, size: Any = -1) -> bytes:
        position = self.tell()
        for start, content in self.parts.items():
            if start <= position and position + size <= start + len(content):
                self.seek(position + size)
                return content[position - start : position - start + size]
        self.missing = range(position, position + size + 4 * HEADER_BYTES)
        raise _MissingBytes

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        view[:] = self.read(len(view))
        return len(view)
