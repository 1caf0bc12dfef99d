"""A crop's development, as the NDVI of its field shows it: when it was sown, and how late it is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np

from .scenes import MIN_CLEAR_SHARE, Scenes
from .screening import screened_clear

MAX_DELAY = 45  # days, either way
# Standard deviations between fields and years: of the delay in days, of the logarithm of the
# curve's height, of its base, and of one scene's NDVI around the fitted curve.
DELAY_SPREAD, HEIGHT_SPREAD, BASE_SPREAD, NDVI_NOISE = 20.0, 0.25, 0.06, 0.04
# Scenes within so many days of each other share their errors, and together count as one.
INDEPENDENT_DAYS = 10
BARE_NDVI = 0.2
MAX_SCALING = 1.5  # standard deviations of height and base that do not count as a misfit
# A seedbed is no greener than this, lies within this of the lowest NDVI, and the crop adds this.
MAX_SEEDBED_NDVI, SEEDBED_RANGE, MIN_RISE = 0.4, 0.05, 0.15
SEEDING_SEARCH = 90  # days after an assumed date, and half as many before it
EMERGENCE_DAYS = 14  # from seeding until a crop shows in the NDVI
MAX_SEEDING_GAP = 50  # days without a scene, in which the crop emerged
MAX_RISE_DAYS = 60  # a slower crop is wintering, and its curve does not date its seeding


@dataclass(frozen=True)
class GreenCurve:
    """A field's mean NDVI in the scenes that show enough of it."""

    dates: np.ndarray
    ndvi: np.ndarray
    channels: np.ndarray | None = None  # (scene, channel): other means, for the usual curve

    @classmethod
    def of(
        cls, scenes: Scenes, mask: np.ndarray | bool = True, screened: np.ndarray | None = None
    ) -> "GreenCurve":
        clear = (screened_clear(scenes) if screened is None else screened) & mask
        pixels = np.broadcast_to(mask, clear.shape[1:]).sum()
        usable = clear.sum(axis=(1, 2)) >= max(MIN_CLEAR_SHARE * pixels, 1)
        ndvi = np.nan_to_num(scenes.select(usable).with_near_infrared().values("NDVI"))
        return cls(scenes.dates[usable], ndvi.mean(axis=(1, 2), where=clear[usable]))

    def until(self, day: date | None) -> "GreenCurve":
        known = self.dates <= np.datetime64(day or date.max)
        channels = None if self.channels is None else self.channels[known]
        return GreenCurve(self.dates[known], self.ndvi[known], channels)

    def days_from(self, day: date) -> np.ndarray:
        return (self.dates - np.datetime64(day)).astype(int)


@dataclass(frozen=True)
class Development:
    delay: int = 0  # days behind the usual curve; negative if ahead
    misfit: float = 0  # root mean square of the NDVI that the usual curve leaves unexplained
    usual: "UsualCurve | None" = field(default=None, repr=False)


@dataclass(frozen=True)
class UsualCurve:
    """The NDVI of a kind of season, by days from a reference day such as its expected harvest."""

    days: tuple[int, ...]
    ndvi: tuple[float, ...]
    channels: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def fit(cls, curves: Sequence[tuple[GreenCurve, date]]) -> "UsualCurve":
        """From curves that have a scene, each with its reference day.

        They are brought into step first, or early and late years would blur the average.
        """
        delays = np.zeros(len(curves), int)
        for _ in range(2):
            usual = cls._average(curves, delays)
            delays = np.array([usual.compare(curve, day).delay for curve, day in curves])
            delays -= round(delays.mean())
        return cls._average(curves, delays)

    @classmethod
    def _average(
        cls, curves: Sequence[tuple[GreenCurve, date]], delays: np.ndarray
    ) -> "UsualCurve":
        days = [
            curve.days_from(day) - delay for (curve, day), delay in zip(curves, delays, strict=True)
        ]
        steps = np.arange(min(map(min, days)), max(map(max, days)) + 5, 5)
        values, weights = [], []
        for (curve, _), seen in zip(curves, days, strict=True):
            rows = [curve.ndvi, *([] if curve.channels is None else curve.channels.T)]
            values.append([np.interp(steps, seen, row) for row in rows])
            # A curve says little about the days far from its scenes.
            distance = np.abs(steps[:, None] - seen).min(1)
            weights.append([1 / (1 + (distance / INDEPENDENT_DAYS) ** 4)] * len(rows))
        ndvi, *channels = map(tuple, np.average(values, 0, weights).round(4).tolist())
        return cls(tuple(steps.tolist()), ndvi, tuple(channels))

    def channels_on(self, days: np.ndarray) -> np.ndarray:
        """(day, channel)"""
        return np.stack([np.interp(days, self.days, row) for row in self.channels], 1)

    def compare(self, curve: GreenCurve, day: date) -> Development:
        """The delay at which this curve, scaled in height, best explains the field's.

        A thin crop is thus not taken for a late one. Where the scenes say little, as in winter,
        the delay stays near 0.
        """
        if not len(days := curve.days_from(day)):
            return Development()
        delays = np.arange(-MAX_DELAY, MAX_DELAY + 1)
        usual = np.interp(days - delays[:, None], self.days, self.ndvi)  # (delay, scene)
        weights = 1 / np.maximum(1 - np.abs(days[:, None] - days) / INDEPENDENT_DAYS, 0).sum(1)
        # Height and base have Gaussian priors, so each delay is a ridge regression.
        height = (usual - BARE_NDVI) * HEIGHT_SPREAD
        design = np.stack([height, np.full_like(usual, BASE_SPREAD)], 1)
        weighted, errors = design * weights / NDVI_NOISE**2, (curve.ndvi - usual)[..., None]
        fitted = np.linalg.solve(weighted @ design.swapaxes(1, 2) + np.eye(2), weighted @ errors)
        squares = (errors - design.swapaxes(1, 2) @ fitted)[..., 0] ** 2 @ weights
        cost = squares / NDVI_NOISE**2 + (fitted**2).sum((1, 2)) + (delays / DELAY_SPREAD) ** 2
        chances = np.exp((cost.min() - cost) / 2)
        # Scaled to nothing, the usual curve would even fit a fallow.
        best = cost.argmin()
        unexplained = errors[best] - design[best].T @ fitted[best].clip(-MAX_SCALING, MAX_SCALING)
        misfit = np.sqrt(np.average(unexplained[:, 0] ** 2, weights=weights))
        return Development(round(np.average(delays, weights=chances)), float(misfit), self)


def observed_seeding(curve: GreenCurve, assumed: date) -> date | None:
    """When the crop was sown, or None unless the scenes show a seedbed and then a crop on it."""
    days = curve.days_from(assumed)
    near = np.flatnonzero((days >= -SEEDING_SEARCH / 2) & (days <= SEEDING_SEARCH))
    if not len(near):
        return None
    lowest = near[curve.ndvi[near].argmin()]
    rise = curve.ndvi[lowest:] - curve.ndvi[lowest]
    if curve.ndvi[lowest] > MAX_SEEDBED_NDVI or rise.max() < MIN_RISE:
        return None
    # A field can lie bare for months, so count back from the end of that time.
    risen = (rise >= MIN_RISE).argmax()
    last_bare = lowest + np.flatnonzero(rise[:risen] <= SEEDBED_RANGE)[-1]
    pair = slice(last_bare, last_bare + 2)
    if np.ptp(days[pair]) > MAX_SEEDING_GAP:
        return None
    shows = np.interp(curve.ndvi[lowest] + SEEDBED_RANGE, curve.ndvi[pair], days[pair])
    sown = round(shows) - EMERGENCE_DAYS
    if sown > SEEDING_SEARCH or days[lowest + risen] - shows > MAX_RISE_DAYS:
        return None
    return assumed + timedelta(sown)
