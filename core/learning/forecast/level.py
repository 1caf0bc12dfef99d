"""A field's mean yield from past yields and canopies: a Bayesian linear mixed model.

Yield, as a share of its client's average of the crop, is a sum of effects of crop, client, field
and year, and a response to the canopy. Every effect has a stated prior, so one model serves a
client with no past, with one year and with ten. Its three variances are integrated over a grid.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.special import ndtr, softmax

# Prior standard deviations, as shares of the crop's average yield.
CROP_SD, COUNTRY_SD, CLIENT_SD = 0.5, 0.2, 0.08
TYPICAL_SD = 0.1  # of a typical yield that the user gives
YEAR_SD = 0.07  # shared by a year's fields, and not shown by the canopy
UNSEEN_YEAR_SD = 0.15  # what the canopy would show of a year, had it other years to compare with
SEASON_SD = 0.08  # of one field in one year
FIELD_SD = 0.12  # lasting, and the same for every crop
# The logarithm of each of those three may be off by this much: all together, and each by itself.
COMMON_DOUBT, SEPARATE_DOUBT = 0.6, 0.5
ACROSS_CROPS = 0.3  # the share of the year's variance that all crops have in common
TREND, TREND_SD = 0.01, 0.01  # a year, from breeding and management
# Per cent of yield for each per cent of canopy: between fields, between years, and for the rest.
# A year's yield follows the light that its crop absorbs. One field's canopy is a noisier guide.
RESPONSE = np.array([0.5, 1.0, 0.7])
RESPONSE_COMMON_SD, RESPONSE_SD = 0.4, 0.25
# A field's usual canopy is shrunk as if it had so many more seasons of the crop's mean.
CANOPY_SHRINKAGE = 0.25
# A canopy this far from its year's median, as of a failed crop, says nothing of other fields.
OUTLIER = 0.3
# A yield under this share of both its peers' and its field's best is a failed crop, or a total that
# lacks most of its loads. Its peers are its client's crop in that year or, if few, in all years.
LOST_HARVEST, FEWEST_PEERS = 0.25, 3
LOWEST_SHARE = 0.05  # of the average: a linear response must not reach zero


@dataclass(frozen=True)
class Observation:
    crop: str
    kind: str  # of season, such as winter or spring
    year: int
    country: str
    client: str
    field_id: str
    canopy: float  # NaN if unknown
    mean_yield: float  # t/ha; NaN if unknown


@dataclass(frozen=True)
class Level:
    """A predictive distribution in t/ha, as a mixture of normal ones."""

    mean: float
    season_factor: float  # the mean against what the field would yield with its usual canopy
    weights: np.ndarray
    deviations: np.ndarray
    has_canopy: bool  # whether its canopy was compared with any other
    sees_year: bool  # whether anything tells this year from a usual one

    def margin(self, level: float) -> float:
        """Half the width of the interval that holds this share."""
        widths = np.sqrt(self.weights @ self.deviations**2) * np.linspace(0, 6, 121)
        held = (2 * ndtr(widths[:, None] / self.deviations) - 1) @ self.weights
        return float(np.interp(level, held, widths))


class LevelModel:
    """Fitted on the observations that have a yield. It predicts the others."""

    def __init__(self, observations: Sequence[Observation]) -> None:
        lost = lost_harvests(observations)
        self._observations = observations = [
            replace(row, mean_yield=np.nan) if row in lost else row for row in observations
        ]
        yields = np.array([row.mean_yield for row in observations])
        known, crops = np.isfinite(yields), np.array([row.crop for row in observations])
        self.averages = {
            str(crop): max(float(yields[known & (crops == crop)].mean()), 0.01)
            for crop in np.unique(crops[known])
        }
        names, fields = np.unique([row.field_id for row in observations], return_inverse=True)
        self._fields = {str(name): number for number, name in enumerate(names)}
        self._canopy = _canopy_parts(observations, fields)
        self._design, self._prior, self._scales, of_year = _design(observations, self._canopy)
        self._units, self._unit_variances = _client_averages(observations)
        self._has_canopy, self._sees_year = _comparisons(observations)
        shares = yields[known] / self._units[known] - 1
        self._fit(self._design[known], shares - self._prior[known], fields[known], of_year)

    def _fit(
        self, design: np.ndarray, target: np.ndarray, fields: np.ndarray, of_year: np.ndarray
    ) -> None:
        """Field effects are eliminated in closed form, so the cost hardly grows with the farm."""
        season, field, year, log_prior = _variance_grid()
        table = np.column_stack([design, target])
        self._counts = np.bincount(fields, minlength=len(self._fields))
        self._sums = np.zeros((len(self._fields), table.shape[1]))
        np.add.at(self._sums, fields, table)
        ratios, which = np.unique((field / season).round(9), return_inverse=True)
        pooling = ratios[:, None] / (1 + ratios[:, None] * self._counts)
        gram = table.T @ table - (self._sums.T * pooling[:, None]) @ self._sums
        gram = gram[which] / season[:, None, None]
        variances = np.where(of_year, year[:, None], 1) * self._scales**2
        precision = gram[:, :-1, :-1] + np.eye(len(of_year)) / variances[:, None]
        moments = gram[:, :-1, -1]
        effects = np.linalg.solve(precision, moments[..., None])[..., 0]
        deviance = (
            gram[:, -1, -1]
            - (effects * moments).sum(1)
            + np.linalg.slogdet(precision)[1]
            + np.log(variances).sum(1)
            + len(target) * np.log(season)
            + np.log1p(ratios[:, None] * self._counts).sum(1)[which]
        )
        weights = softmax(log_prior - deviance / 2)
        kept = weights > 1e-3 * weights.max()
        self._weights, self._effects = weights[kept] / weights[kept].sum(), effects[kept]
        self._covariance, self._pooling = np.linalg.inv(precision[kept]), pooling[which[kept]]
        self._season, self._field, self._year = season[kept], field[kept], year[kept]

    @property
    def response(self) -> np.ndarray:
        """As `RESPONSE`, after learning."""
        effects = self._weights @ self._effects
        return RESPONSE + effects[0] + effects[1:4]

    def predict(self, row: int, ground: Mapping[str, float] | None = None) -> Level:
        """`ground` gives the share of its outline that lies on each field, if it was redrawn."""
        past, unexplained = self._field_past(row, ground)
        features = self._design[row] - past[:, :-1]
        means = 1 + self._prior[row] + past[:, -1] + (features * self._effects).sum(1)
        variances = (
            self._season
            + self._field * unexplained
            + np.einsum("gi,gij,gj->g", features, self._covariance, features)
            + self._unit_variances[row]
        )
        mean, average = self._weights @ means, self._units[row]
        usual = mean - self._canopy[row, 1:] @ self.response[1:]
        variances += (means - mean) ** 2
        mean, usual = max(mean, LOWEST_SHARE), max(usual, LOWEST_SHARE)
        return self._level(row, average, mean, usual, variances)

    def from_typical(
        self, row: int, typical: float, ground: Mapping[str, float] | None = None, *, of_field: bool
    ) -> Level:
        """A typical yield that is `of_field` already says how it compares with other fields.

        Otherwise its usual canopy tells that, and so do its harvests of other crops.
        """
        canopy = self._canopy[row] * [not of_field, 1, 1]
        past, unexplained = (part * (not of_field) for part in self._field_past(row, ground))
        lasting = self._weights @ (past[:, -1] - (past[:, :-1] * self._effects).sum(1))
        shares = 1 + lasting + np.cumsum(canopy * self.response)[[0, -1]]
        usual, mean = np.maximum(shares, LOWEST_SHARE)
        response = np.r_[canopy.sum(), canopy]
        variances = (
            TYPICAL_SD**2
            + self._year
            + self._season
            + self._field * unexplained
            + self._covariance[:, :4, :4] @ response @ response
        )
        return self._level(row, typical, mean, usual, variances)

    def _field_past(
        self, row: int, ground: Mapping[str, float] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The field's shrunk means of the design and the target, and its variance's share left."""
        ground = ground or {self._observations[row].field_id: 1.0}
        numbers, shares = [self._fields[name] for name in ground], np.array([*ground.values()])
        pooling = self._pooling[:, numbers] * shares
        return pooling @ self._sums[numbers], 1 - pooling @ self._counts[numbers]

    def _level(
        self, row: int, unit: float, mean: float, usual: float, variances: np.ndarray
    ) -> Level:
        """From shares of `unit`."""
        deviations = unit * np.sqrt(variances + UNSEEN_YEAR_SD**2 * (not self._sees_year[row]))
        seen = self._has_canopy[row], self._sees_year[row]
        return Level(float(unit * mean), float(mean / usual), self._weights, deviations, *seen)


def lost_harvests(observations: Sequence[Observation]) -> set[Observation]:
    """Those whose yield is so low that it says nothing of their field's usual level."""
    peers: dict[tuple[object, ...], list[float]] = defaultdict(list)
    known = [row for row in observations if row.mean_yield > 0]
    for row in known:
        peers[row.client, row.crop].append(row.mean_yield)
        peers[row.client, row.crop, row.year].append(row.mean_yield)
    medians = {key: float(np.median(values)) for key, values in peers.items()}
    shares, by_field = {}, defaultdict(list)
    for row in known:
        key = row.client, row.crop, row.year
        shares[row] = row.mean_yield / medians[key if len(peers[key]) >= FEWEST_PEERS else key[:2]]
        by_field[row.field_id].append(shares[row])
    best = {name: min(max(found), 1) if found[1:] else 1 for name, found in by_field.items()}
    return {row for row in known if shares[row] < LOST_HARVEST * best[row.field_id]}


def _client_averages(observations: Sequence[Observation]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's client's average of its crop, and the relative variance of one that is guessed.

    The guess is the crop's average, in the same country if known, scaled by how the client's other
    crops compare with theirs. It is as uncertain as the clients differ.
    """
    yields: dict[tuple[str, ...], list[float]] = defaultdict(list)
    keys = [(row.crop, row.country, row.client) for row in observations]
    for key, row in zip(keys, observations, strict=True):
        for length in (1, 2, 3) if np.isfinite(row.mean_yield) else ():
            yields[key[:length]].append(row.mean_yield)
    means = {key: max(float(np.mean(values)), 0.01) for key, values in yields.items()}
    ratios = {key: mean / means[key[:2]] for key, mean in means.items() if len(key) == 3}
    spread = float(np.var([*ratios.values()] or 0))
    found = {key: (means[key], 0.0) for key in ratios}
    for key in set(keys) - set(found):
        standing = np.mean([ratios[other] for other in ratios if other[1:] == key[1:]] or 1)
        found[key] = standing * means.get(key[:2], means.get(key[:1], np.nan)), spread
    averages, variances = np.array([found[key] for key in keys]).T
    return averages, variances


def _comparisons(observations: Sequence[Observation]) -> tuple[list[bool], list[bool]]:
    """For each row, `has_canopy` and `sees_year` of its level."""
    seen: dict[tuple[str, ...], Counter[int]] = defaultdict(Counter)
    for row in observations:
        if np.isfinite(row.canopy):
            seen[row.country, row.crop, row.kind][row.year] += 1
    harvested = {(row.country, row.crop, row.year) for row in observations if row.mean_yield > 0}
    has_canopy, sees_year = [], []
    for row in observations:
        years = seen[row.country, row.crop, row.kind]
        has_canopy.append(bool(np.isfinite(row.canopy)) and years.total() > 1)
        is_compared = row.year in years and len(years) > 1
        sees_year.append(is_compared or (row.country, row.crop, row.year) in harvested)
    return has_canopy, sees_year


def _variance_grid() -> tuple[np.ndarray, ...]:
    """The variances of season, field and year at each point, and its log prior."""
    common, separate = np.linspace(-3, 3, 15), np.linspace(-2, 2, 5)
    scores = np.array(list(product(common, separate, separate))).T
    season = np.exp(2 * COMMON_DOUBT * scores[0])
    # That a client's fields are alike says less about its weather than about its fields.
    field, year = [season, np.sqrt(season)] * np.exp(2 * SEPARATE_DOUBT * scores[1:])
    return SEASON_SD**2 * season, FIELD_SD**2 * field, YEAR_SD**2 * year, -(scores**2).sum(0) / 2


def _canopy_parts(observations: Sequence[Observation], fields: np.ndarray) -> np.ndarray:
    """Each canopy against its crop's mean, in three parts: its field's, its year's, the rest."""
    canopy = np.array([row.canopy for row in observations])
    parts, seen = np.zeros((len(canopy), 3)), np.isfinite(canopy)
    if not seen.any():
        return parts
    # Under another climate, the same canopy means another yield.
    crops = _numbered([(row.country, row.crop, row.kind) for row in observations])[seen]
    years = _numbered([(row.country, row.crop, row.year) for row in observations])[seen]

    def means(
        values: np.ndarray, groups: np.ndarray, extra: float = 1e-9, among: Any = Ellipsis
    ) -> np.ndarray:
        return np.bincount(groups[among], values[among], len(canopy)) / (
            np.bincount(groups[among], minlength=len(canopy)) + extra
        )

    relative = canopy[seen] / means(canopy[seen], crops)[crops] - 1
    of_field = np.zeros(len(canopy))
    for _ in range(20):
        rest = relative - of_field[fields[seen]]
        usual = np.abs(rest - ndimage.median(rest, years, np.arange(len(canopy)))[years]) < OUTLIER
        of_crop = means(rest, crops, among=usual)[crops]
        # A year of one field says as much about that field as about the year.
        of_year = means(rest - of_crop, years, 1, among=usual)[years]
        of_field = means(relative - of_crop - of_year, fields[seen], CANOPY_SHRINKAGE)
    parts[:, 0] = of_field[fields]
    parts[seen, 1] = of_year
    parts[seen, 2] = relative - of_crop - of_year - parts[seen, 0]
    return parts


def _design(observations: Sequence[Observation], canopy: np.ndarray) -> tuple[np.ndarray, ...]:
    """The columns, each row's prior mean, each column's prior scale, and which are of years."""
    years = np.array([row.year for row in observations], float)
    years -= years.mean()
    blocks = [(canopy.sum(1), RESPONSE_COMMON_SD, False), (canopy, RESPONSE_SD, False)]
    blocks.append((years, TREND_SD, False))
    for names, scale in (
        (("crop",), CROP_SD),
        (("country", "crop", "kind"), COUNTRY_SD),
        (("country", "client"), CLIENT_SD),
        (("country", "year"), ACROSS_CROPS**0.5),
        (("country", "crop", "year"), (1 - ACROSS_CROPS) ** 0.5),
    ):
        groups = _numbered([tuple(getattr(row, name) for name in names) for row in observations])
        blocks.append((np.eye(groups.max() + 1)[groups], scale, "year" in names))
    columns, scales, of_year = zip(*blocks, strict=True)
    widths = [block.size // len(years) for block in columns]
    prior = canopy @ RESPONSE + TREND * years
    return np.column_stack(columns), prior, np.repeat(scales, widths), np.repeat(of_year, widths)


def _numbered(keys: Sequence[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
