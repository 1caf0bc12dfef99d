"""Seasons of a farm, or of the dataset's 24-step files, as examples to learn from."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...common import progress
from ...common.crops import find_crop
from ...common.files import fingerprint
from ...common.grid import Window
from ...common.scenes import Scenes
from ...dataset.steps_reader import StepsSeason
from ...farm.season import Product, Season
from ...gis.rasters import read_raster
from ..config import MODALITIES
from .field_data import Layers, Observations, Weather
from .labelled_season import Example
from .loader import daily, meaning, observe, sources_of, stacked

# Fields that share more of the smaller one's area are never parted by a split.
MAX_OVERLAP = 0.02


def examples_of(seasons: Sequence[Season | StepsSeason]) -> list[Example]:
    """An input that means something else than in most seasons counts as absent."""
    grounds = _joined_grounds([each for each in seasons if isinstance(each, Season)])
    sources = [sources_of(e) if isinstance(e, Season) else dict(e.sources) for e in seasons]
    for name in MODALITIES:
        having = [each for each in sources if name in each]
        counts = Counter(meaning(name, each[name]) for each in having)
        usual = max(sorted(counts), key=counts.__getitem__, default=None)
        if others := [each.pop(name) for each in having if meaning(name, each[name]) != usual]:
            progress.warn(
                f"The {name} of {len(others)} seasons is not used: it is of {others[0]}, which "
                "does not mean the same as that of the others."
            )
    return [
        replace(_example(season, found), field_id=grounds.get(season.id, season.field_id))
        for season, found in zip(seasons, sources, strict=True)
    ]


def _example(season: Season | StepsSeason, sources: dict[str, str]) -> Example:
    if isinstance(season, Season):
        products: tuple[Product, ...] = ("yield", "sentinel2", "weather", "soil", "terrain")
        files = [season.path(name) for name in products if season.has(name)]
        grid, boundary, load = season.grid, season.boundary, partial(_load_season, season, sources)
    else:
        files = [season.file]
        grid, boundary, load = None, None, partial(_load_steps, season, sources)
    stamps = [(each.st_size, each.st_mtime_ns) for each in (file.stat() for file in files)]
    facts = [season.crop, season.seeding_date, season.harvest_date, boundary, sources]
    return Example(
        id=season.id,
        field=season.field,
        field_id=season.field_id,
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
        version=fingerprint(stamps, facts),
        load=load,
    )


def _load_season(
    season: Season, available: Collection[str], modalities: Collection[str]
) -> tuple[Observations, np.ndarray]:
    field = observe(season, [name for name in modalities if name in available])
    yields = read_raster(season.path("yield"), season.grid).first
    # A map keeps the moisture that it was made at, whatever the crop table says by now.
    standard = find_crop(season.crop).standard_moisture
    basis = season.record("yield").get("moisture_basis")
    return field, yields if basis is None else yields * ((100 - basis) / (100 - standard))


def _load_steps(
    season: StepsSeason, available: Collection[str], modalities: Collection[str]
) -> tuple[Observations, np.ndarray]:
    modalities = [name for name in modalities if name in available]
    data, mask = season.load(), np.zeros(season.shape, bool)
    mask[*season.cells] = True
    found: dict[Product, dict[str, np.ndarray]] = {"soil": data.soil, "terrain": data.terrain}
    static = {n: stacked(n, own, mask.shape) for n, own in found.items() if n in modalities and own}

    def read(window: Window) -> Layers:
        cut, scenes = (..., *window), data.scenes
        layers = {str(name): values[cut] for name, values in static.items()}
        return Layers(Scenes(scenes.dates, scenes.reflectance[cut], scenes.scl[cut]), layers)

    weather = None
    if "weather" in modalities:
        weather = Weather(
            season.seeding_date,
            daily(data.weather, season.seeding_date, season.harvest_date),
            data.scenes.dates,
        )
    field = Observations(
        crop=season.crop,
        year=season.year,
        seeding=season.seeding_date,
        southern=season.southern,
        position=None,
        mask=mask,
        weather=weather,
        read=read,
    )
    return field, data.yields


def _joined_grounds(seasons: Sequence[Season]) -> dict[str, str]:
    """Each season's ground, with those that overlap as one: a field that was split, say."""
    if not seasons:
        return {}
    shapes = np.array([shapely.geometry.shape(each.boundary) for each in seasons])
    first, second = shapely.STRtree(shapes).query(shapes, "intersects")
    names, ground = np.unique([each.field_id for each in seasons], return_inverse=True)
    first, second = (each[ground[first] < ground[second]] for each in (first, second))
    shared = shapely.area(shapely.intersection(shapes[first], shapes[second]))
    joined = shared > MAX_OVERLAP * np.minimum(*shapely.area([shapes[first], shapes[second]]))
    links = (np.ones(joined.sum()), (ground[first[joined]], ground[second[joined]]))
    _, groups = connected_components(coo_array(links, (len(names),) * 2), directed=False)
    leaders = names[np.unique(groups, return_index=True)[1]]
    return {each.id: str(leaders[groups[own]]) for each, own in zip(seasons, ground, strict=True)}
