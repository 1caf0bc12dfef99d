"""Measuring a yield map against the paper's labelling guideline.

Each measure runs from 0 to 1, and higher is better.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

# A map is bad if a measure is below the first value, and good if all reach the second.
LIMITS = {
    "coverage": (0.6, 0.85),
    "stripe_freedom": (0.4, 0.7),
    "variability": (0.4, 0.7),
    "smoothness": (0.4, 0.7),
}
# Shares of the map's typical yield.
WORST_STRIPES, AMPLE_SPREAD, FLAT, JUMP = 0.2, 0.05, 0.005, 0.25
WORST_JUMP_SHARE = 0.05
LARGEST_JUMP = 4  # pixels; anything larger is a feature of the field
FEWEST_PIXELS = 30
_STRIPE_LAGS = np.arange(3, 9)  # pixels along a stripe


@dataclass(frozen=True)
class Assessment:
    measures: dict[str, float | None]  # None where the map is too small to tell
    suggestion: str
    reasons: list[str]


def assess(yields: np.ndarray, field: np.ndarray) -> Assessment:
    """Judge a map in t/ha, NaN where it is empty, within the mask of its field."""
    # The outermost pixels are partly hedge or headland on any map.
    inner = ndimage.binary_erosion(field)
    field = inner if inner.sum() >= FEWEST_PIXELS else field
    yields = np.where(field, yields, np.nan)
    mapped = np.isfinite(yields)
    coverage = mapped.sum() / max(field.sum(), 1)
    findings = {"coverage": (coverage, f"{1 - coverage:.0%} of the field has no yield.")}
    if mapped.sum() >= FEWEST_PIXELS:
        typical = max(np.median(yields[mapped]), yields[mapped].mean(), 1e-6)
        relative = yields / typical
        jumps = _jumps(relative)
        findings |= {
            "stripe_freedom": _stripe_freedom(np.where(jumps, np.nan, relative)),
            "variability": _variability(relative),
            "smoothness": _smoothness(jumps[mapped]),
        }
    measures = {name: round(float(np.clip(found[0], 0, 1)), 3) for name, found in findings.items()}
    worst_first = sorted(measures, key=lambda name: measures[name])
    reasons = [findings[name][1] for name in worst_first if measures[name] < LIMITS[name][1]]
    if len(measures) < len(LIMITS):
        reasons.append(f"With {mapped.sum()} pixels, the map is too small to judge its pattern.")
    if any(value < LIMITS[name][0] for name, value in measures.items()):
        suggestion = "bad"
    else:
        suggestion = "average" if reasons else "good"
    reasons = reasons or ["The map is dense and varied, with no strong stripes and few jumps."]
    return Assessment(dict.fromkeys(LIMITS) | measures, suggestion, reasons)


def _stripe_freedom(relative: np.ndarray) -> tuple[float, str]:
    """Stripes are fine detail that stays alike for 30 to 80 m in one direction only."""
    detail = relative - _local_mean(relative)
    known = np.isfinite(detail)
    products, pairs = _autocorrelation(np.where(known, detail, 0)), _autocorrelation(known)
    angles = np.radians(np.arange(0, 180, 3))[:, None]
    rays = np.array([_STRIPE_LAGS * np.sin(angles), _STRIPE_LAGS * np.cos(angles)])
    along, counted = (
        ndimage.map_coordinates(by_lag, rays, order=1, mode="grid-wrap").sum(axis=1)
        for by_lag in (products, pairs)
    )
    # The added pairs keep a direction that barely crosses the field from winning by chance.
    covariance = along / (counted + FEWEST_PIXELS * len(_STRIPE_LAGS))
    strength = np.sqrt(covariance.max() - np.median(covariance))
    return 1 - strength / WORST_STRIPES, f"Stripes move the yield by about {strength:.0%}."


def _variability(relative: np.ndarray) -> tuple[float, str]:
    mapped = np.isfinite(relative)
    highest = ndimage.maximum_filter(np.where(mapped, relative, -np.inf), 3)
    lowest = ndimage.minimum_filter(np.where(mapped, relative, np.inf), 3)
    surrounded = ndimage.uniform_filter(mapped.astype(float), 3, mode="constant") > 0.5
    flat = ((highest - lowest < FLAT) & surrounded)[mapped].mean()
    # Half the range of the middle 68%: a standard deviation that single pixels cannot raise.
    spread = np.ptp(np.percentile(relative[mapped], [16, 84])) / 2
    enough = min(spread / AMPLE_SPREAD, 1)
    if 1 - flat <= enough:
        return (1 - flat) * enough, f"The yield is constant over {flat:.0%} of the map."
    return (1 - flat) * enough, f"The yield varies by only {spread:.1%}."


def _smoothness(jumps: np.ndarray) -> tuple[float, str]:
    share = jumps.mean()
    return 1 - share / WORST_JUMP_SHARE, f"{share:.1%} of the pixels are isolated jumps."


def _jumps(relative: np.ndarray) -> np.ndarray:
    """Specks far above or below the rest of the 5 × 5 pixels around them.

    A pixel of a stripe, or at the edge of a patch, has too many similar neighbours to count.
    """
    mapped, jumps = np.isfinite(relative), np.zeros(relative.shape, bool)
    padded = np.pad(relative, 2, constant_values=np.nan)
    windows = np.sort(sliding_window_view(padded, (5, 5))[mapped].reshape(-1, 25))  # NaN last
    counts, rows = np.isfinite(windows).sum(axis=1), np.arange(len(windows))
    speck = counts * LARGEST_JUMP // 25
    low, high = windows[rows, speck], windows[rows, counts - 1 - speck]
    jumps[mapped] = (relative[mapped] < low - JUMP) | (relative[mapped] > high + JUMP)
    return jumps


def _local_mean(values: np.ndarray) -> np.ndarray:
    mapped = np.isfinite(values)
    sums = ndimage.uniform_filter(np.where(mapped, values, 0), 5, mode="constant")
    weights = ndimage.uniform_filter(mapped.astype(float), 5, mode="constant")
    return sums / np.where(mapped, weights, np.nan)


def _autocorrelation(values: np.ndarray) -> np.ndarray:
    shape = [fft.next_fast_len(int(side + _STRIPE_LAGS[-1] + 2)) for side in values.shape]
    return fft.irfft2(np.abs(fft.rfft2(values, shape)) ** 2, shape)
