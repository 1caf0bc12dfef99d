"""Mosaicking one day's catalogue items onto all the fields that they cover."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from ...common.grid import Grid
from ...common.scenes import BANDS, SCL_WATER, is_clear
from ..cog import Cog, CogLayout, Placement
from ..sampling import nearest
from ..web import Client, ServiceError, Signer, gather
from .catalogues import COLLECTION_1, PLANETARY, Item
from .names import SCL
from .offsets import proves_no_offset, without_offset
from .scene_buffer import Scene

# Pixels around a field in which to look for dark ground.
DARK_PIXEL_MARGIN = 100
# So much water is a flood, which is fetched although no pixel is clear. Less may be a pond.
FLOODED_SHARE = 0.5

# A scene, the reason why it is missing, or None for a day that is cloudy or off the field.
SceneResult = Scene | ServiceError | None


class TargetField:
    def __init__(self, grid: Grid, mask: np.ndarray, outline: shapely.Geometry) -> None:
        self.grid, self.mask, self.outline = grid, mask, outline  # the outline in lon/lat
        self._placements: dict[CogLayout, Placement] = {}

    def placement(self, layout: CogLayout) -> Placement:
        if layout not in self._placements:
            pixels = nearest(self.grid, layout.crs, layout.transform, layout.shape)
            self._placements[layout] = layout.place(*pixels)
        return self._placements[layout]

    def is_covered_by(self, scene: Scene) -> bool:
        """By the bands that it has."""
        values = scene.reflectance[:, self.mask]
        return bool(values.any() and values[values.any(axis=1)].all())


class StoredBands(NamedTuple):
    """The bands that a cube has of one day, and the products that they came from."""

    products: set[str]
    bands: set[str]


@dataclass
class _BandMosaic:
    """One band of one field, filled from `items` in turn until `wanted` has no gap."""

    field: TargetField
    items: list[Item]
    wanted: np.ndarray
    values: np.ndarray
    used: list[Item]


class _UnusableItemError(Exception):
    def __init__(self, item: Item, cause: ServiceError) -> None:
        self.item, self.cause = item, cause


class DayReader:
    """`cheaper` names the copies to read in place of items, for as long as they can be had."""

    def __init__(
        self,
        client: Client,
        tokens: Signer,
        *,
        keep_cloudy: bool,
        bands: Collection[str] = BANDS,
        stored: Mapping[TargetField, StoredBands] | None = None,
        cheaper: Mapping[Item, Item] | None = None,
    ) -> None:
        self._client, self._tokens, self._keep_cloudy = client, tokens, keep_cloudy
        self._bands, self._stored = bands, stored or {}
        self._cheaper = cheaper or {}
        self.clear_fields: set[TargetField] | None = None  # once SCL has been read
        self._cogs: dict[tuple[Item, str], Cog] = {}
        self._offsets: dict[Item, int] = {}
        self._offset_lock = asyncio.Lock()

    @property
    def fetched(self) -> int:
        return sum(cog.fetched for cog in self._cogs.values())

    async def read(
        self, candidates: Mapping[TargetField, Sequence[Item]]
    ) -> dict[TargetField, SceneResult]:
        faults: dict[Item, ServiceError] = {}
        results: dict[TargetField, SceneResult] = {}
        while True:
            usable = {
                field: [item for item in items if item not in faults]
                for field, items in candidates.items()
                if field not in results
            }
            try:
                return results | await self._read(usable, candidates, faults)
            except _UnusableItemError as error:
                faults[error.item] = error.cause
                # Another copy may have other values, so it replaces only what is lost for good.
                is_lost = error.cause.is_permanent or error.cause.is_garbled
                if not (is_lost or error.item in self._cheaper.values()):
                    results |= {
                        field: error.cause for field in usable if error.item in usable[field]
                    }

    async def _read(
        self,
        usable: Mapping[TargetField, Sequence[Item]],
        candidates: Mapping[TargetField, Sequence[Item]],
        faults: Mapping[Item, ServiceError],
    ) -> dict[TargetField, SceneResult]:
        classes = await self._classes(usable)
        results: dict[TargetField, SceneResult] = dict.fromkeys(usable)
        for field in usable:
            products = {item.product for item in usable[field]}
            lost = [faults[item] for item in candidates[field] if item.product not in products]
            if lost and not (field in classes and classes[field].values[field.mask].all()):
                results[field] = lost[0]
                classes.pop(field, None)
        useful = [layer for layer in classes.values() if self._is_useful(layer)]
        self.clear_fields = {layer.field for layer in useful}
        return results | await self._scenes(useful)

    def _is_useful(self, scl: _BandMosaic) -> bool:
        inside = scl.values[scl.wanted]
        if self._keep_cloudy or scl.field in self._stored:
            return bool(inside.any())
        return bool(is_clear(inside).any() or (inside == SCL_WATER).mean() >= FLOODED_SHARE)

    def _kept_bands(self, scl: _BandMosaic) -> set[str]:
        """Stored bands stay only if the others will come from the same products."""
        stored, products = self._stored.get(scl.field), {item.product for item in scl.used}
        return stored.bands if stored and stored.products == products else set()

    async def _classes(
        self, candidates: Mapping[TargetField, Sequence[Item]]
    ) -> dict[TargetField, _BandMosaic]:
        """Each field's SCL from its clearest overpass. Two satellites are never mixed."""
        layers = [
            _BandMosaic(field, items, field.mask, np.zeros(field.grid.shape, np.uint8), [])
            for field, found in candidates.items()
            for items in by_overpass(field, found, self._cheaper)
        ]
        await self._fill(SCL, layers)

        def rank(layer: _BandMosaic) -> tuple[int, ...]:
            inside = layer.values[layer.wanted]
            return tuple(map(np.count_nonzero, (is_clear(inside), inside == SCL_WATER, inside)))

        return {layer.field: layer for layer in sorted(layers, key=rank)}

    async def _scenes(self, classes: Sequence[_BandMosaic]) -> dict[TargetField, Scene]:
        stacks = [np.zeros((len(BANDS), *scl.values.shape), np.uint16) for scl in classes]
        seen = [scl.wanted & (scl.values > 0) for scl in classes]
        kept = list(map(self._kept_bands, classes))
        bands = [
            [
                _BandMosaic(
                    scl.field,
                    scl.used + scl.items if name in self._bands and name not in has else [],
                    wanted,
                    stack[index],
                    [],
                )
                for scl, wanted, stack, has in zip(classes, seen, stacks, kept, strict=True)
            ]
            for index, name in enumerate(BANDS)
        ]
        await gather(map(self._fill, BANDS, bands))
        scenes = {}
        for scl, stack, has, *layers in zip(classes, stacks, kept, *bands, strict=True):
            offsets = {item.id: self._offsets[item] for layer in layers for item in layer.used}
            omitted = set(BANDS).difference(self._bands, has)
            scenes[scl.field] = Scene(stack, scl.values, scl.used[0].catalogue.id, offsets, omitted)
        return scenes

    async def _fill(self, name: str, layers: Sequence[_BandMosaic]) -> None:
        while layers := [layer for layer in layers if layer.items]:
            by_item = defaultdict(list)
            for layer in layers:
                by_item[layer.items.pop(0)].append(layer)
            await gather(self._fill_from(item, name, group) for item, group in by_item.items())
            layers = [layer for layer in layers if not layer.values[layer.wanted].all()]

    async def _fill_from(self, item: Item, name: str, layers: Sequence[_BandMosaic]) -> None:
        try:
            offset = 0 if name == SCL else await self._offset(item, layers[0].field)
            parts = await self._pixels(item, name, [layer.field for layer in layers])
        except ServiceError as error:
            raise _UnusableItemError(item, error) from None
        for layer, part in zip(layers, parts, strict=True):
            if part[layer.wanted].any():
                np.copyto(layer.values, without_offset(part, offset), where=layer.values == 0)
                layer.used.append(item)

    async def _pixels(
        self, item: Item, name: str, fields: Sequence[TargetField]
    ) -> list[np.ndarray]:
        if (item, name) not in self._cogs:
            signer = item.signer(self._tokens)
            self._cogs[item, name] = await Cog.open(self._client, item.assets[name], signer)
        cog = self._cogs[item, name]
        dtype = np.uint8 if name == SCL else np.uint16
        parts = [np.zeros(field.grid.shape, dtype) for field in fields]
        await cog.read([field.placement(cog.layout) for field in fields], parts)
        return parts

    async def _offset(self, item: Item, near: TargetField) -> int:
        if item.offset is not None:
            return self._offsets.setdefault(item, item.offset)
        async with self._offset_lock:
            if item not in self._offsets:
                around = [TargetField(near.grid.padded(DARK_PIXEL_MARGIN), near.mask, near.outline)]
                [scl], [red] = await gather(
                    self._pixels(item, band, around) for band in (SCL, "B04")
                )
                if not proves_no_offset({"B04": red}, is_clear(scl)):
                    text = f"The reflectance offset of {item.id} is unknown, and it has no copy."
                    raise ServiceError(text, 422)
                self._offsets[item] = 0
        return self._offsets[item]


def by_overpass(
    target: TargetField, items: Sequence[Item], cheaper: Mapping[Item, Item]
) -> list[list[Item]]:
    """The items of each overpass, the best first, without second copies of a product."""

    def rank(item: Item) -> tuple[object, ...]:
        return (
            item.offset is not None,
            item.crs == target.grid.crs,
            item.footprint.covers(target.outline),
            item.catalogue != PLANETARY,  # whose tokens are often throttled
            item.baseline,
            item.collection == COLLECTION_1,
            item.product,
        )

    overpasses: dict[tuple[str, str], dict[str, Item]] = defaultdict(dict)
    for item in sorted(items, key=rank, reverse=True):
        copy = cheaper[item] if cheaper.get(item) in items else item
        overpasses[item.overpass].setdefault(item.product, copy)
    return [list(overpasses[key].values()) for key in sorted(overpasses)]
