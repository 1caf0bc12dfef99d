"""The weighed total that a season has stored."""

from ..common.crops import find_crop
from ..common.moisture import at_moisture
from .manifest import load_manifest
from .overlap import WHOLE_FIELD
from .season import Season

WORST_SENSOR = 2.0  # A total further from the map than this factor is not this field's.
LEAST_DELIVERED = 0.75  # Below this share of a map, missing loads are likelier than a poor sensor.


def weighed_tonnes(season: Season) -> float | None:
    """At the crop's standard moisture, whether or not the season has a yield map."""
    if not (weighed := load_manifest(season).weighed):
        return None
    standard = find_crop(season.crop).standard_moisture
    return at_moisture(weighed["tonnes"], measured=weighed["moisture"] or standard, target=standard)


def credible_tonnes(season: Season) -> float | None:
    """The weighed tonnes, unless a map that nobody has labelled bad contradicts them."""
    tonnes = weighed_tonnes(season)
    return None if tonnes and season.review.label != "bad" and is_contradicted(season) else tonnes


def is_contradicted(season: Season) -> bool:
    """Whether its map was not scaled to the total, because the two are too far apart."""
    record = season.record("yield")
    if not (weighed := record.get("weighed_tonnes")) or record.get("scale_factor"):
        return False
    if (share := record.get("logged_share") or 1) >= WHOLE_FIELD:
        return True
    mapped = record["mapped_tonnes"]  # of the logged part
    implied = mapped / share  # for the whole field
    # Loads that come to no more than the logged part may be those of that part alone.
    least = implied if (load_manifest(season).weighed or {}).get("may_lack_loads") else mapped
    return not LEAST_DELIVERED * least <= weighed <= WORST_SENSOR * implied
