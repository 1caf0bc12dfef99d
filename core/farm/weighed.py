"""The weighed total that a season has stored, and whether it counts. Safe to import in QGIS."""

from enum import Enum
from math import isclose
from typing import Any

from ..common.crops import find_crop
from ..common.files import fingerprint
from ..common.moisture import at_moisture
from .manifest import last_load, load_manifest
from .season import WHOLE_FIELD, Season

_WORST_SENSOR = 2.0  # A total further from the map than this factor is not this field's.
_WORST_TRACED = 1.25  # Beyond this, missing ground is likelier than a poor sensor.
_LEAST_DELIVERED = 0.75  # Below this share of a map, missing loads are likelier than a poor sensor.
_ALL_CUT = 0.9  # The loads of what is cut after this share cannot be told from a monitor's error.


class Verdict(str, Enum):
    FITS = "fits"
    LACKS_LOADS = "lacks loads"
    TOO_FAR = "too far"
    MORE_GROUND = "more ground"


def covered_share(share: float | None) -> float:
    """The share of a field that a map stands for, given the share that was logged."""
    return share if share is not None and share < WHOLE_FIELD else 1


def judge_total(factor: float, share: float | None, cut_share: float | None) -> Verdict:
    """Judge a total that is `factor` times what the map implies for the whole field.

    `share` is the field's logged share, unless it was traced. If more loads may follow,
    `cut_share` is how much of the log had been cut by the day of the last one.
    """
    if share is None and factor > _WORST_TRACED:
        return Verdict.MORE_GROUND
    if cut_share is not None:
        # Loads that are nearer to what had been cut than to the whole harvest are only its first.
        halfway = (cut_share + 1) / 2 if cut_share < _ALL_CUT else 0
        if factor < max(_LEAST_DELIVERED, halfway):
            return Verdict.LACKS_LOADS
    part = covered_share(share)
    least = _LEAST_DELIVERED * part if part < 1 else 1 / _WORST_SENSOR
    return Verdict.FITS if least <= factor <= _WORST_SENSOR else Verdict.TOO_FAR


def verdict_entry(weighed: dict[str, Any], verdict: Verdict) -> dict[str, Any]:
    """For a map's record. A map without logs outlives its total, so the entry names that."""
    return {"weighing": {"verdict": verdict, "total": fingerprint(weighed)}}


def weighed_tonnes(season: Season) -> float | None:
    """As entered, at the crop's standard moisture. To work with it, take `credible_tonnes`."""
    weighed = load_manifest(season).weighed
    return _standard_tonnes(season, weighed) if weighed else None


def credible_tonnes(season: Season) -> float | None:
    """The weighed tonnes at standard moisture, if they count as the season's harvest."""
    manifest = load_manifest(season)
    if not (weighed := manifest.weighed):
        return None
    tonnes, record = _standard_tonnes(season, weighed), season.record("yield")
    if not record.get("mean") or is_scaled_to(record, tonnes):
        return tonnes
    if weighed.get("field"):
        return None  # Another year shows that the season is only a part of the weighed field.
    stored = record.get("weighing", {})
    if stored.get("total") == fingerprint(weighed):
        verdict = stored["verdict"]
    else:  # The map has no logs, or is from an earlier release.
        hectares = (season.traced and record.get("mapped_ha")) or season.area_ha
        factor, share = tonnes / (record["mean"] * hectares), record.get("logged_share")
        verdict = judge_total(factor, share, 1 if last_load(season, manifest) else None)
    # A bad map is no evidence of the yield, but it still outlines a traced field.
    if season.review.label == "bad" and verdict != Verdict.MORE_GROUND:
        return tonnes if tonnes <= find_crop(season.crop).max_yield * season.area_ha else None
    return tonnes if verdict == Verdict.FITS else None


def is_scaled_to(record: dict[str, Any], tonnes: float) -> bool:
    """Whether a map holds these tonnes. One without logs is not scaled again."""
    return bool(record.get("scale_factor")) and isclose(tonnes, record["weighed_tonnes"])


def _standard_tonnes(season: Season, weighed: dict[str, Any]) -> float:
    standard = find_crop(season.crop).standard_moisture
    return at_moisture(weighed["tonnes"], measured=weighed["moisture"] or standard, target=standard)
