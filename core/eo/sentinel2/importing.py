"""`import_scenes`: merge the user's Sentinel-2 files into the seasons that they cover."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely

from ...common import progress
from ...common.errors import InputError
from ...common.scenes import BANDS, SCL_BARE, is_clear
from ...common.text import some
from ...farm.geometry import field_mask
from ...farm.season import Season
from ...farm.store import Farm
from ..periods import period_of
from ..sampling import footprint
from .clips import SCL_DEFECTIVE, SCL_UNCLASSIFIED, Clip, classes_of, read_clips
from .files import LocalProduct, find_products
from .left_out import LeftOut
from .names import CLOUD, SCL, names_sentinel2
from .offset_detection import OffsetDetector, OffsetQuestionError, UnsettledOffsetError
from .offsets import without_offset
from .scene_buffer import Scene, SceneBuffer

NO_MASK = "There is no SCL or cloud mask. Add one, or set `assume_clear`."
NO_CLASSES = (
    "SCL is 1 everywhere, or holds no class, so no pixel is clear. It may be a data mask. Add the "
    "real SCL, or set `assume_clear`."
)
# As a ratio. Overlapping tiles and reprocessed copies of one scene lie much closer.
MOST_DISAGREEMENT = 1.15

Part = tuple[LocalProduct, Clip, int]  # with its offset


def import_scenes(
    *, input: Path, farm: Path, bands: Sequence[str], offset: str, assume_clear: bool
) -> dict[str, Any]:
    seasons = Farm.open(farm).seasons()
    if not seasons:
        raise InputError(f"The farm {farm} has no seasons yet. Add harvests or fields first.")
    Farm(farm).sweep()
    left_out = LeftOut()
    given_offset = None if offset == "auto" else int(offset)
    importer = SceneImporter(seasons, given_offset, assume_clear, left_out)
    # Listing a folder of thousands of scenes for each file's sidecars would take most of the time.
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):
        with progress.stage(0, 0.3):
            products = find_products(input, bands, left_out)
        if not any(product.has_bands for product in products):
            raise left_out.refuse(
                f"`input` holds no Sentinel-2 bands with a date in the name of their file or "
                f"folder, such as 2024-06-30: {input}. Bands that are named as something else, "
                "such as an index, do not count."
            )
        with progress.stage(0.3, 1):
            try:
                importer.run(products)
            except OffsetQuestionError as question:
                raise InputError(str(question), needs=("offset",)) from None

    if not importer.scene_counts:
        days = [product.day for product in products]
        raise left_out.refuse(
            f"No scene in `input` ({min(days)} to {max(days)}) shows a field of the farm between "
            "its seeding and its harvest."
        )
    left_out.report()
    _report_offsets(importer.offsets, given_offset)
    if clouded := [name for name in importer.scene_counts if name not in importer.seen_clear]:
        progress.warn(
            f"No imported pixel of {some(clouded)} is clear, so no model can use these scenes. "
            "Check their masks: clear is 4 or 5 in SCL, and 0 in a cloud mask."
        )
    if absent := [name for name in BANDS if name not in importer.bands_seen]:
        progress.warn(f"The scenes lack {', '.join(absent)}. These are stored as nodata.")
    if without_imagery := [season.title for season in seasons if not season.has("sentinel2")]:
        progress.warn(f"There is still no imagery of {some(without_imagery)}.")
    return {
        "seasons": len(importer.scene_counts),
        "scenes": importer.scene_counts.total(),
        "ignored": left_out.count,
    }


def _report_offsets(offsets: Mapping[str, int], given: int | None) -> None:
    for offset in sorted(set(offsets.values())):
        names = some([name for name in offsets if offsets[name] == offset])
        if given in (None, offset):
            progress.info(f"An offset of {offset} was used for {names}.")
        else:
            progress.warn(
                f"An offset of {offset} was used for {names}, although `offset` is {given}: "
                "their metadata or values, or those of similar files, show it."
            )


class SceneImporter:
    """Works date by date, so that each file is opened once for all the seasons in it."""

    def __init__(
        self, seasons: Sequence[Season], offset: int | None, assume_clear: bool, left_out: LeftOut
    ) -> None:
        self.seasons, self.assume_clear, self.left_out = seasons, assume_clear, left_out
        self.scene_counts: Counter[str] = Counter()
        self.seen_clear: set[str] = set()
        self.bands_seen: set[str] = set()
        self.offsets: dict[str, int] = {}  # by the name of each product that was stored
        self._periods = [period_of(season) for season in seasons]
        grids = [season.grid for season in seasons]
        self._tree = shapely.STRtree([footprint(grid.bounds, grid.crs) for grid in grids])
        self._field_mask = cache(lambda index: field_mask(seasons[index]))
        self._offset_detector = OffsetDetector(offset)
        self._buffer = SceneBuffer()

    def run(self, products: Sequence[LocalProduct]) -> None:
        by_day: dict[date, list[LocalProduct]] = defaultdict(list)
        for product in sorted(products, key=lambda found: (found.baseline or 0, found.name)):
            by_day[product.day].append(product)
        postponed = []
        for day in progress.track(sorted(by_day), "Importing scenes"):
            try:
                self._import(day, by_day[day])
            except UnsettledOffsetError:
                postponed.append(day)  # a clearer date may yet settle it
        self._offset_detector.has_seen_all = True
        for day in progress.track(postponed, "Importing scenes"):
            self._import(day, by_day[day])
        self._buffer.store()

    def _import(self, day: date, products: list[LocalProduct]) -> None:
        clips = [(product, self._read(product)) for product in products]
        masks = [(product, found) for product, found in clips if found and not product.has_bands]
        parts: dict[int, list[Part]] = defaultdict(list)
        unsettled = None
        for product, found in clips:
            if product.has_bands and (masked := self._masked(product, found, masks)):
                try:
                    offset = self._offset_detector.offset_of(product, list(masked.values()))
                except UnsettledOffsetError as error:
                    unsettled = error  # the day's other products still count as evidence
                    continue
                except InputError as fault:
                    self.left_out.add(product.name, fault)
                    continue
                for index, clip in masked.items():
                    parts[index].append((product, clip, offset))
        if unsettled:
            raise unsettled
        for index, season_parts in parts.items():
            kept = self._without_strangers(season_parts)
            season, scene = self.seasons[index], _merged(kept)
            self.bands_seen.update(*(product.bands for product, _, _ in kept))
            if (classes := scene.scl[self._field_mask(index)]).any():
                self._buffer.add(season, day, scene)
                self.scene_counts[season.id] += 1
                self.offsets |= scene.offsets
                if is_clear(classes).any():
                    self.seen_clear.add(season.id)
        if self._buffer.is_due:
            self._buffer.store()

    def _without_strangers(self, parts: list[Part]) -> list[Part]:
        """Leave out what contradicts a likelier Sentinel-2 scene of its date, as a drone's does."""
        kept = []
        for part in parts:
            likelier = (other for other in parts if _credibility(other) > _credibility(part))
            if rival := next((other for other in likelier if _disagree(part, other)), None):
                cause = f"The values differ from those of {rival[0].name}, like another sensor's."
                self.left_out.add(part[0].name, InputError(cause))
            else:
                kept.append(part)
        return kept

    def _read(self, product: LocalProduct) -> dict[int, Clip]:
        near = self._tree.query(product.outline, predicate="intersects")
        indices = [index for index in near.tolist() if self._periods[index].holds(product.day)]
        if indices:
            grids = [self.seasons[index].grid for index in indices]
            with self.left_out.on_fault(product.name):
                return dict(zip(indices, read_clips(product, grids), strict=True))
        return {}

    def _masked(
        self,
        product: LocalProduct,
        found: dict[int, Clip],
        masks: list[tuple[LocalProduct, dict[int, Clip]]],
    ) -> dict[int, Clip]:
        """The clips that hold data. One without a mask gets that day's best-fitting mask file."""
        result = {}
        for index, clip in found.items():
            if not any(clip[name].any() for name in clip.keys() & BANDS):
                continue
            if not clip.keys() & {SCL, CLOUD}:
                near = [(mask, clips[index]) for mask, clips in masks if index in clips]
                near.sort(key=lambda pair: _mask_fit(pair[0], product))
                for name, values in (item for _, mask in near for item in mask.items()):
                    clip[name] = np.where(values > 0, values, clip.get(name, values))
            fault = NO_MASK
            if SCL in clip and clip[SCL].max() <= SCL_DEFECTIVE:
                fault = NO_CLASSES
                del clip[SCL]
            if not clip.keys() & {SCL, CLOUD}:
                if not self.assume_clear:
                    self.left_out.add(product.name, InputError(fault, needs=("assume_clear",)))
                    continue
                clip[CLOUD] = np.full(self.seasons[index].grid.shape, SCL_BARE, np.uint8)
            result[index] = clip
        return result


def _mask_fit(mask: LocalProduct, product: LocalProduct) -> tuple[float, bool]:
    shared = shapely.intersection(mask.outline, product.outline).area
    overlap = shared / (mask.outline.area + product.outline.area - shared)
    return round(overlap, 2), Path(mask.name).parent == Path(product.name).parent


def _credibility(part: Part) -> tuple[bool, int]:
    return names_sentinel2(Path(part[0].name).name), len(part[0].bands)


def _disagree(first: Part, second: Part) -> bool:
    """Whether most of the ground that both show clear is much brighter in one, in every band."""
    one, other = _merged([first]), _merged([second])
    shared = (
        is_clear(one.scl) & is_clear(other.scl) & (one.reflectance > 0) & (other.reflectance > 0)
    )
    ratios = [
        np.median(band[seen] / other_band[seen])
        for band, other_band, seen in zip(one.reflectance, other.reflectance, shared, strict=True)
        if seen.any()
    ]
    return bool(ratios) and bool(np.abs(np.log(ratios)).min() > np.log(MOST_DISAGREEMENT))


def _merged(parts: list[Part]) -> Scene:
    """One scene. Valid pixels of later clips replace earlier ones."""
    shape = next(iter(parts[0][1].values())).shape
    reflectance, scl = np.zeros((len(BANDS), *shape), np.uint16), np.zeros(shape, np.uint8)
    for _, clip, offset in parts:
        bands = {name: without_offset(clip[name], offset) for name in clip.keys() & BANDS}
        classes = clip[SCL] if SCL in clip else classes_of(bands, clip[CLOUD])
        for name, values in bands.items():
            np.copyto(reflectance[BANDS.index(name)], values, where=values > 0)
        valid = np.any(list(bands.values()), axis=0)
        np.copyto(scl, np.where(classes > 0, classes, SCL_UNCLASSIFIED), where=valid)
    return Scene(reflectance, scl, "files", {product.name: offset for product, _, offset in parts})
