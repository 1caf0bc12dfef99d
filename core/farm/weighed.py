"""The weighed total that a season has stored."""

from ..common.crops import find_crop
from ..common.moisture import at_moisture
from .manifest import load_manifest
from .overlap import WHOLE_FIELD
from .season import Season


def weighed_tonnes(season: Season) -> float | None:
    """At the crop's standard moisture, whether or not the season has a yield map."""
    if not (weighed := load_manifest(season).weighed):
        return None
    standard = find_crop(season.crop).standard_moisture
    return at_moisture(weighed["tonnes"], measured=weighed["moisture"] or standard, target=standard)


def is_contradicted(season: Season) -> bool:
    """Whether a map of all its ground was too far from the total to be scaled to it."""
    record = season.record("yield")
    is_unscaled = record.get("weighed_tonnes") and not record.get("scale_factor")
    return bool(is_unscaled) and (record.get("logged_share") or 1) >= WHOLE_FIELD
