"""Finding the Sentinel-2 products in a folder tree, without reading their pixels."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path, PurePath

import numpy as np
import rasterio
import shapely
from defusedxml import ElementTree

from ...common import progress
from ...common.errors import InputError
from ...common.paths import sorted_paths
from ...common.scenes import BANDS, REFLECTANCE_SCALE
from ...gis.rasters import open_raster
from ..periods import local_day
from ..sampling import footprint
from .left_out import LeftOut
from .names import (
    CLOUD,
    SCL,
    are_names,
    baseline_in,
    is_browser_band,
    is_composite,
    is_derived,
    layer_in,
    moment_in,
    names_sentinel2,
    other_imagery_in,
    without_layer,
)
from .offsets import FIRST_OFFSET_BASELINE

DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".jp2": "JP2OpenJPEG"}
SAFE_METADATA = "MTD_MSIL2A.xml"
MOST_XML_BYTES = 10_000_000
# Reflectance 1 in the 16-bit files of Copernicus Browser.
BROWSER_SCALE = 65_535
FINEST_PIXEL = 0.00001  # degrees, or about 1 m


@dataclass(frozen=True)
class SceneFile:
    address: str  # for GDAL
    layers: dict[str, int]  # a band, `SCL` or `CLOUD`, and its number in the file
    day: date
    outline: shapely.Geometry  # lon/lat
    pixel_area: float
    is_float: bool
    offset: int | None  # by its own metadata
    is_scaled: bool  # It declares a scale. An offset of 0 beside it may be only the default.
    gain: float  # turns its integers into reflectance × 10,000


@dataclass(frozen=True)
class LocalProduct:
    """The files of one scene or clip: a SAFE, a stack of bands, or one-band files named alike."""

    name: str
    files: list[SceneFile]  # the finest last
    baseline: float | None
    offset: int | None  # by metadata

    @property
    def day(self) -> date:
        return self.files[0].day

    @property
    def outline(self) -> shapely.Geometry:
        return self.files[-1].outline

    @property
    def bands(self) -> set[str]:
        return {name for file in self.files for name in file.layers if name in BANDS}

    @property
    def has_bands(self) -> bool:
        return bool(self.bands)


@dataclass(frozen=True)
class _Entry:
    address: str
    name: PurePath  # from the searched folder's own name on
    safe: Path | None  # the SAFE folder or archive that it belongs to


def find_products(source: Path, bands: Sequence[str], left_out: LeftOut) -> list[LocalProduct]:
    groups: dict[tuple[str, Path | None], list[SceneFile]] = defaultdict(list)
    for entry in progress.track(list(_entries(source, left_out)), "Looking for scenes"):
        with left_out.on_fault(entry.name.as_posix()):
            if not (file := _describe(entry, bands)):
                left_out.unrelated += 1
                continue
            name = entry.name
            if entry.safe:
                name = entry.safe.relative_to(source.parent)
            elif len(file.layers) == 1:
                name = name.with_name(without_layer(name.stem) or "_")
            groups[name.as_posix(), entry.safe].append(file)
    products = []
    for (product_name, safe), files in groups.items():
        with left_out.on_fault(product_name):
            products.append(_product(product_name, safe, files))
    return products


def open_scene(address: str) -> AbstractContextManager[rasterio.DatasetReader]:
    """Open with the suffix's driver only, or GDAL would follow the links of a disguised VRT."""
    return open_raster(address, DRIVERS[PurePath(address).suffix.lower()])


def _other_imagery(entry: _Entry) -> str | None:
    """The innermost name that states a kind decides: a folder "L1C to L2A" may hold L2A."""
    for part in reversed(entry.name.parts):
        if "L2A" in part.upper():
            break
        if kind := other_imagery_in(part):
            return kind
    return None


def _entries(source: Path, left_out: LeftOut) -> Iterator[_Entry]:
    for path in sorted_paths(source.rglob("*")) if source.is_dir() else [source]:
        name = path.relative_to(source.parent)
        if any(part.startswith((".", "__MACOSX")) for part in name.parts[1:]):
            continue
        if path.suffix.lower() == ".zip" and "MSIL" in path.name:
            members = []
            with left_out.on_fault(name.as_posix()), _archive(path) as archive:
                members = archive.namelist()
            for member in filter(_is_safe_band, map(PurePath, members)):
                yield _Entry(f"/vsizip/{{{path}}}/{member.as_posix()}", name / member, path)
        elif path.suffix.lower() in DRIVERS and path.is_file():
            if "GRANULE" not in name.parts[1:]:
                yield _Entry(str(path), name, None)
            elif _is_safe_band(name):
                above_granule = name.parts[: name.parts.index("GRANULE", 1)]
                yield _Entry(str(path), name, source.parent.joinpath(*above_granule))


def _is_safe_band(name: PurePath) -> bool:
    return "IMG_DATA" in name.parts and name.suffix in DRIVERS and bool(layer_in(name.stem))


def _archive(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise InputError("The ZIP archive is not whole. Download it again.") from error


def _describe(entry: _Entry, bands: Sequence[str]) -> SceneFile | None:
    if kind := _other_imagery(entry):
        raise InputError(f"{kind} files cannot be used: only Sentinel-2 Level-2A will do.")
    names = (*reversed(entry.name.parts), entry.name.as_posix())
    dated = next(filter(moment_in, names), "")
    if (moment := moment_in(dated)) is None:
        return None
    with open_scene(entry.address) as dataset:
        layers = _layers(dataset, entry.name, bands)
        if not layers:
            return None
        if is_composite(dated):
            raise InputError("The name is that of a composite of many days. Export single scenes.")
        if not dataset.crs:
            raise InputError("There is no coordinate reference system.")
        outline = footprint(dataset.bounds, dataset.crs.to_wkt())
        pixel = np.sqrt(outline.area / (dataset.width * dataset.height))
        if pixel < FINEST_PIXEL and not names_sentinel2(entry.name.stem):
            raise InputError("The pixels are those of a drone or an aircraft, not Sentinel-2's.")
        if isinstance(moment, datetime):
            moment = local_day(moment, outline.representative_point().x)
        first = min(layers.values()) - 1
        declared = np.isclose(dataset.scales[first], 1 / REFLECTANCE_SCALE)
        offset = (round(-dataset.offsets[first] * REFLECTANCE_SCALE) or None) if declared else None
        gain = 1.0
        if is_browser_band(entry.name.stem) and not declared:
            offset = 0  # The Browser harmonises all baselines.
            if dataset.dtypes[first] == "uint16":
                gain = REFLECTANCE_SCALE / BROWSER_SCALE
        return SceneFile(
            entry.address,
            layers,
            moment,
            outline,
            pixel_area=abs(dataset.transform.determinant),
            is_float=dataset.dtypes[first].startswith("float"),
            offset=offset,
            is_scaled=bool(declared),
            gain=gain,
        )


def _layers(
    dataset: rasterio.DatasetReader, name: PurePath, bands: Sequence[str]
) -> dict[str, int]:
    names = [layer_in(description or "") for description in dataset.descriptions]
    # The Browser can add its data mask as a second band.
    if dataset.count == 1 or is_browser_band(name.stem):
        is_described = names[0] and are_names(dataset.descriptions[:1])
        if not (is_described or is_derived(dataset.descriptions[0] or "")):
            names = [layer_in(name.stem) or names[0]]
    elif not are_names(dataset.descriptions):
        names = [layer_in(band) for band in bands] if dataset.count == len(bands) else []
        is_picture = dataset.count < 4 or dataset.dtypes[0] == "uint8" or is_derived(name.stem)
        if not names and not is_picture:
            raise InputError(
                f"The {dataset.count} bands have no names. If they are Sentinel-2's, list all in "
                "`bands` in the file's order, such as B02, B03, B04, B08. Write skip for any "
                "other, such as a data mask.",
                needs=("bands",),
            )
    # Eight bits hold a picture or a mask, never reflectance.
    kinds = (SCL, CLOUD) if dataset.dtypes[0] == "uint8" else (SCL, CLOUD, *BANDS)
    return {layer: number for number, layer in enumerate(names, 1) if layer and layer in kinds}


def _product(name: str, safe: Path | None, files: list[SceneFile]) -> LocalProduct:
    files = sorted(files, key=lambda file: -file.pixel_area)
    finest = {layer: file for file in files for layer in file.layers}
    files = [file for file in files if any(finest[layer] is file for layer in file.layers)]
    baseline = baseline_in(name)
    stated = [_safe_offset(safe) if safe else None, *(file.offset for file in files)]
    if baseline is not None and baseline < FIRST_OFFSET_BASELINE:
        stated.append(0)
    return LocalProduct(
        name, files, baseline, next((offset for offset in stated if offset is not None), None)
    )


def _safe_offset(safe: Path) -> int | None:
    if safe.is_dir():
        if not (safe / SAFE_METADATA).is_file():
            return None
        stream = (safe / SAFE_METADATA).open("rb")
    else:
        with _archive(safe) as archive:
            members = [name for name in archive.namelist() if name.endswith(SAFE_METADATA)]
            if not members:
                return None
            stream = archive.open(members[0])  # type: ignore[assignment]
    try:
        with stream:
            root = ElementTree.fromstring(stream.read(MOST_XML_BYTES))
        return -int(root.findtext(".//{*}BOA_ADD_OFFSET") or 0)
    except (ElementTree.ParseError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {SAFE_METADATA} in {safe}: {error}.") from error
