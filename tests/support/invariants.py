"""What must hold for every farm, checked from its files alone."""

from itertools import combinations

import numpy as np
from shapely.geometry import shape
from support.harvests import map_of, seasons_of

from yieldsat.core.farm.manifest import load_manifest
from yieldsat.core.farm.season import end_of
from yieldsat.core.harvest.ingest.map_refresh import is_stale


def state(farm):
    """All that a user sees of the seasons, apart from their ids."""
    rows = []
    for season in seasons_of(farm).values():
        record, review = season.record("yield"), season.review
        rows.append(
            {
                "when": (season.year, str(season.seeding_date), str(season.harvest_date)),
                "where": tuple(np.round(shape(season.boundary).bounds, 6).tolist()),
                "what": (season.field, season.crop, season.region, round(season.area_ha, 3)),
                "review": (review.label, review.notes, len(review.excluded)),
                "weighed": round((load_manifest(season).weighed or {}).get("tonnes", 0), 6),
                "tonnes": round(record.get("mapped_tonnes") or 0, 4),
                "map": season.has("yield") and np.nan_to_num(map_of(season)).round(3).tobytes(),
            }
        )
    return sorted(rows, key=lambda row: (row["when"], row["where"]))


def assert_no_ground_is_used_twice(farm):
    for first, second in combinations(seasons_of(farm).values(), 2):
        one, other = shape(first.boundary), shape(second.boundary)
        if one.intersection(other).area > 0.001 * min(one.area, other.area):
            start = max(first.seeding_date, second.seeding_date)
            shared_days = (min(end_of(first), end_of(second)) - start).days
            # The calendar only guesses when a standing crop will be ripe.
            leeway = 0 if first.harvest_date and second.harvest_date else 45
            assert shared_days <= leeway, (first.id, second.id)


def assert_maps_are_current(farm):
    for season in seasons_of(farm).values():
        assert not is_stale(season), season.id
        assert season.has("yield") == bool(load_manifest(season).parts), season.id
