"""Building a dataset from the seasons of a farm, or of the paper's 24-step files."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...common import progress
from ...common.crops import find_crop
from ...common.errors import InputError
from ...common.files import fingerprint
from ...common.moisture import at_moisture
from ...common.text import some
from ...dataset.steps_reader import StepsSeason
from ...farm.geometry import cropped_share
from ...farm.season import Product, Season
from ...farm.weighed import credible_tonnes
from ...gis.rasters import read_raster
from ..config import MODALITIES
from .field_data import FieldData
from .labelled_season import LabelledSeason
from .loader import load_field, load_steps, modality_sources, source_convention

# Fields that share more than this of the smaller one's area always fall in the same fold.
MAX_OVERLAP = 0.02

StoredSeason = Season | StepsSeason


def usable_seasons(
    seasons: Sequence[StoredSeason], farm: Path, *, with_history: bool = False
) -> list[StoredSeason]:
    """Those with a yield map and imagery. Simulated seasons are never mixed with real ones.

    `with_history`, a weighed total will do for a map, and a season needs no imagery of its own.
    """
    mapped = [
        season for season in seasons if _has(season, "yield") or (with_history and _weighed(season))
    ]
    if not mapped:
        remedy = "add_harvests, or add_totals for auto"
        raise InputError(f"No usable season of {farm} has a yield map. Run {remedy}.")
    usable = [season for season in mapped if _has(season, "sentinel2")]
    if not usable:
        raise InputError(f"No season of {farm} has imagery. Run download_eo or import_scenes.")
    if bare := [season.title for season in mapped if not _has(season, "sentinel2")]:
        fate = "Used only as the fields' past" if with_history else "Left out"
        progress.warn(f"{fate}, as they have no imagery: {some(sorted(bare))}.")
    usable = mapped if with_history else usable
    real = [season for season in usable if not season.simulated]
    if real and (simulated := len(usable) - len(real)):
        progress.warn(f"Left out, as the others are real: {simulated} simulated seasons.")
    return real or usable


def build_dataset(seasons: Sequence[StoredSeason]) -> list[LabelledSeason]:
    """A modality is dropped from seasons whose source for it does not match the majority's."""
    field_ids = _merge_overlapping([season for season in seasons if isinstance(season, Season)])
    all_sources = list(map(modality_sources, seasons))
    for name in MODALITIES:
        present = [sources for sources in all_sources if name in sources]
        conventions = [source_convention(name, sources[name]) for sources in present]
        counts = Counter(conventions)
        usual = max(sorted(counts), key=counts.__getitem__, default=None)
        pairs = zip(present, conventions, strict=True)
        if dropped := [sources.pop(name) for sources, convention in pairs if convention != usual]:
            progress.warn(
                f"The {name} of {len(dropped)} seasons is not used: it is of {dropped[0]}, which "
                "does not mean the same as that of the others."
            )
    return [
        _labelled(season, field_ids.get(season.id, season.field_id), sources)
        for season, sources in zip(seasons, all_sources, strict=True)
    ]


def _has(season: StoredSeason, product: Product) -> bool:
    return isinstance(season, StepsSeason) or season.has(product)


def _weighed(season: StoredSeason) -> float | None:
    if not (isinstance(season, Season) and (tonnes := credible_tonnes(season))):
        return None
    return tonnes / (season.area_ha * cropped_share(season))


def as_history(season: Season) -> LabelledSeason:
    """Any season of a farm, for a forecast to look back on. A map labelled bad does not count."""
    labelled = _labelled(season, season.field_id, {})
    if season.review.label != "bad":
        return labelled
    load = partial(_load_unmapped, season)
    version = f"{labelled.version} bad"
    return replace(labelled, has_map=False, is_bad=True, load=load, version=version)


def _labelled(season: StoredSeason, field_id: str, sources: dict[str, str]) -> LabelledSeason:
    if isinstance(season, Season):
        products: tuple[Product, ...] = ("yield", "sentinel2", "weather", "soil", "terrain")
        files = [season.path(name) for name in products if season.has(name)]
        grid, boundary, cropped = season.grid, season.boundary, cropped_share(season)
        calendar, season_type, typical = season.calendar, season.season_type, season.typical_yield
    else:
        files, grid, boundary, cropped = [season.file], None, None, 1.0
        calendar, season_type, typical = find_crop(season.crop), None, None
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
    facts = [season.crop, season.seeding_date, season.harvest_date, boundary, sources]
    due = calendar.harvest_after(season.seeding_date, lat=-1 if season.southern else 1)
    facts += [weighed := _weighed(season), typical, calendar.standard_moisture, due, cropped]
    return LabelledSeason(
        id=season.id,
        field=season.field,
        field_id=field_id,
        crop=season.crop,
        country=season.country,
        region=season.region,
        year=season.year,
        seeding=season.seeding_date,
        harvest=season.harvest_date,
        southern=season.southern,
        simulated=season.simulated,
        grid=grid,
        sources=sources,
        ground=season.field_id,
        outline=boundary and shapely.geometry.shape(boundary),
        season_type=season_type,
        due=due,
        has_map=_has(season, "yield"),
        has_imagery=_has(season, "sentinel2"),
        cropped_share=cropped,
        weighed=weighed,
        typical_yield=typical,
        version=fingerprint(stamps, facts),
        load=partial(_load, season, sources),
    )


def _load(
    season: StoredSeason, available: Collection[str], modalities: Collection[str]
) -> tuple[FieldData, np.ndarray]:
    modalities = [name for name in modalities if name in available]
    if isinstance(season, StepsSeason):
        return load_steps(season, modalities)
    if not season.has("yield"):
        return _load_unmapped(season, modalities)
    field = load_field(season, modalities)
    yields = read_raster(season.path("yield"), season.grid).first
    # The crop's standard moisture may have been changed since the map was made.
    if (basis := season.record("yield").get("moisture_basis")) is not None:
        standard = find_crop(season.crop).standard_moisture
        yields = yields * at_moisture(1.0, measured=basis, target=standard)
    return field, yields


def _load_unmapped(season: Season, modalities: Collection[str]) -> tuple[FieldData, np.ndarray]:
    return load_field(season, modalities), np.full(season.grid.shape, np.nan, np.float32)


def _merge_overlapping(seasons: Sequence[Season]) -> dict[str, str]:
    """Each season's field id, with one id for fields that overlap, as after a field was split."""
    if not seasons:
        return {}
    shapes = np.array([shapely.geometry.shape(season.boundary) for season in seasons])
    pairs = shapely.STRtree(shapes).query(shapes, "intersects")
    ids, field = np.unique([season.field_id for season in seasons], return_inverse=True)
    first, second = pairs[:, field[pairs[0]] < field[pairs[1]]]
    shared = shapely.area(shapely.intersection(shapes[first], shapes[second]))
    joined = shared > MAX_OVERLAP * np.minimum(*shapely.area([shapes[first], shapes[second]]))
    links = (np.ones(joined.sum()), (field[first[joined]], field[second[joined]]))
    _, groups = connected_components(coo_array(links, (len(ids),) * 2), directed=False)
    merged = ids[np.unique(groups, return_index=True)[1]][groups[field]]
    return dict(zip([season.id for season in seasons], merged.tolist(), strict=True))
