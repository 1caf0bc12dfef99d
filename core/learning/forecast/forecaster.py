"""Joining a field's past, its imagery and a model of maps into one forecast with intervals."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ...common.crops import find_crop
from ...common.messages import Remark, data_of
from ...common.yield_pattern import RELATIVE_LIMITS
from ..config import AUTO
from ..data.field_data import FieldData
from ..data.labelled_season import LabelledSeason
from ..data.splits import MIN_YEARS
from ..trained_model import FieldEstimate, Model, track_record_of
from .canopy import lead_of, relevance
from .lost_crop import yield_ceiling
from .past import LevelForecast, Past, imagery_pattern
from .pattern import combine, lasting_pattern
from .track_record import LevelSkill, TrackRecord

# The prior error of the pattern, as a share of the field's mean.
PATTERN_SD = 0.15
# A model of maps counts in full up to the first median novelty, and not at all from the second.
NOVELTY_RANGE = (1.0, 1.5)
# Its pattern counts only so much in a new year, until held-out years have tested it.
UNTESTED_TRUST = 0.5
FAILED_CROP = 0.6  # of the yield that its usual canopy would give
NOTABLE_LOSS = 0.02  # of the field's tonnes
IN_TONNES = ("yield", "lower", "upper")
BARE_GROUND = Remark("part of it is bare or very thin, which lowers the forecast", "bare_ground")
FAR_FROM_TRAINING = Remark(
    "far from the training data, so it falls back on history and the plain pattern", "far"
)
UNSEEN_YEAR = Remark(
    "it cannot tell a poor year from a good one: download the imagery of this crop's earlier years",
    "unseen_year",
)
MAP_MODEL, IMAGERY = (
    Remark("a model of yield maps", "model"),
    Remark("this season's imagery", "imagery"),
)
MODEL_ALONE = Remark(
    f"The forecast rests on {MAP_MODEL} and {IMAGERY}.",
    "basis",
    level=[MAP_MODEL.data, IMAGERY.data],
)


@dataclass(frozen=True)
class FieldForecast:
    indices: np.ndarray  # in the field's flattened grid
    bands: dict[str, np.ndarray]  # yield, lower, upper, novelty, then any modality weights
    margin: float  # of the field's mean, t/ha; NaN like the bounds if there is no interval
    basis: str = MODEL_ALONE
    flags: list[str] = field(default_factory=list)
    level: LevelForecast | None = None  # None where a model of maps alone gives the level
    skill: LevelSkill | None = None
    maps: list[str] = field(default_factory=list)  # the ids of the seasons behind its pattern


@dataclass(frozen=True)
class _Trust:
    """How much a model of maps counts, from 0 to 1."""

    level: float = 0
    pattern: float = 0
    is_calibrated: bool = False  # whether its own intervals hold
    is_far: bool = False
    skill: LevelSkill | None = None  # of the level that results


@dataclass(frozen=True)
class Forecaster:
    """For one season on one day."""

    season: LabelledSeason
    data: FieldData
    cutoff: date | None  # None once it is harvested
    past: Past
    model: Model | TrackRecord | None
    estimate: FieldEstimate | None  # by a model of maps
    typical_yield: float | None = None
    find_ceiling: Callable[[FieldData, date], np.ndarray | None] = yield_ceiling

    def forecast(self, coverage: float) -> FieldForecast | None:
        """None if nothing says what the field may yield."""
        forecast = self._blend(coverage)
        if not forecast or self._is_network or self._is_format_1 or not self._lead:
            return forecast
        # A root or forage crop is bare where it has been lifted or cut.
        is_cut_green = find_crop(self.season.crop).is_bulky
        if is_cut_green or (ceiling := self.find_ceiling(self.data, self.day)) is None:
            return forecast
        yields = forecast.bands["yield"]
        lost = np.maximum(yields - yields.mean() * ceiling[forecast.indices], 0).astype(np.float32)
        lowered = {name: np.maximum(forecast.bands[name] - lost, 0) for name in IN_TONNES}
        flags = [BARE_GROUND] if lost.sum() > NOTABLE_LOSS * yields.sum() else []
        return replace(forecast, bands=forecast.bands | lowered, flags=forecast.flags + flags)

    def _blend(self, coverage: float) -> FieldForecast | None:
        estimate, trust = self.estimate, self._trust
        alone = (
            FieldForecast(estimate.indices, estimate.bands, estimate.margin) if estimate else None
        )
        suffices = trust.level == 1 and trust.is_calibrated
        if self._is_format_1 or (self._is_network and suffices):
            return alone
        if not (estimate or self._may_fall_back):
            return alone
        if not (level := None if suffices else self._level) and not suffices:
            return alone
        if level and level.is_remote and trust.level < 1:
            return None
        pattern, sources, maps = self._pattern()
        if suffices and not maps:
            return alone
        mean = self._learnt.mean()
        if level:
            mean += (1 - trust.level) * (level.level.mean - mean)
        yields = mean * pattern / pattern.mean()
        margin, offsets = self._interval(level, mean, coverage)
        values = np.maximum([yields, *(yields + offsets)], 0).astype(np.float32)
        bands = dict(zip(IN_TONNES, values, strict=True))
        others = estimate.bands if estimate else {"novelty": np.full_like(values[0], np.nan)}
        bands |= {name: others[name] for name in others if name not in bands}
        words = self._basis(level, sources), self._flags(level)
        return FieldForecast(self._indices, bands, margin, *words, level, trust.skill, maps)

    @property
    def day(self) -> date:
        return self.season.history_day(self.cutoff)

    @property
    def _is_format_1(self) -> bool:
        return bool(self.model and not track_record_of(self.model))

    @property
    def _is_network(self) -> bool:
        """A network stays the paper's. It only borrows an interval where it has none."""
        return isinstance(self.model, Model) and self.model.config.model != AUTO

    @property
    def _may_fall_back(self) -> bool:
        """Without usable scenes `auto` still forecasts a new year, for a field with a past."""
        model, season = self.model, self.season
        if not isinstance(model, Model) or (
            season.crop not in model.crops and not self._is_network
        ):
            return True
        return not (self._is_network or self._is_known_year) and self._has_own_level

    @property
    def _has_own_level(self) -> bool:
        return bool(self._level and (self._level.of_field or self._level.typical_yield))

    @property
    def _is_known_year(self) -> bool:
        """A year that the model saw only on other clients says less than the field's own past."""
        model, season = self.model, self.season
        return (
            isinstance(model, Model)
            and model.metadata.holdout_kind(season.crop, season.year) == "field"
            and (season.place in model.metadata.places or not self._has_own_level)
        )

    @cached_property
    def _indices(self) -> np.ndarray:
        return self.estimate.indices if self.estimate else np.flatnonzero(self.data.mask)

    @cached_property
    def _learnt(self) -> np.ndarray:
        if self.estimate:
            return self.estimate.bands["yield"].astype(float)
        return np.zeros(len(self._indices))

    @cached_property
    def _level(self) -> LevelForecast | None:
        level = self.past.level(self.season, self.day, self.typical_yield)
        if self.estimate and (not level or level.is_remote):
            # Only the model of maps is left, which cannot forget its later harvests anyway.
            return self.past.level(self.season, self.day, hindsight=True)
        return level

    @cached_property
    def _lead(self) -> int | None:
        return lead_of(self.past.record(self.season), self.day)

    @cached_property
    def _trust(self) -> _Trust:
        estimate, track_record = self.estimate, track_record_of(self.model)
        if not track_record:
            return _Trust()
        trust = 0.0
        if estimate:
            trust = float(np.interp(np.median(estimate.bands["novelty"]), NOVELTY_RANGE, [1, 0]))
            if self._is_network:
                return _Trust(1, 1, not estimate.no_interval)
            if self._is_known_year:
                return _Trust(trust, trust, not estimate.no_interval, trust < 1)
        lead = estimate.horizon.lead if estimate else (self.season.due - self.day).days
        skill = None if self._level and self._level.typical_yield else track_record.skill(lead)
        return _Trust(
            level=trust * skill.learner_weight if skill else 0,
            pattern=trust * (1 if estimate and estimate.validation else UNTESTED_TRUST),
            is_far=bool(estimate) and trust < 1,
            skill=skill,
        )

    def _pattern(self) -> tuple[np.ndarray, list[str], list[str]]:
        """Each pixel's share of the mean, its sources in words, and the past seasons among them."""
        learnt, trust = self._learnt, self._trust.pattern
        if self._is_network:
            return learnt + 1e-6, [IMAGERY], []
        current = trust * (learnt / max(learnt.mean(), 1e-6) - 1)
        plain = imagery_pattern(self.data, self.day) if trust < 1 and self._lead else None
        if plain is not None and self._lead:
            current += (1 - trust) * relevance(self._lead) * (plain.ravel()[self._indices] - 1)
        patterns, sources, maps = [current], list[str]([IMAGERY] if current.any() else []), {}
        # Past imagery stands in for maps, unless a model of maps already explains the pattern.
        for of_imagery in (False, True) if trust < 1 else (False,):
            maps = self.past.maps(self.season, self.day, self.data.mask, of_imagery=of_imagery)
            if (lasting := lasting_pattern([*maps.values()], self.data.mask)) is not None:
                patterns.append(lasting.ravel()[self._indices])
                kind = "imagery" if of_imagery else "yield maps"
                text = f"the {kind} of {_counted(len(maps), 'past season')}"
                code = "past_imagery" if of_imagery else "past_maps"
                sources.append(Remark(text, code, count=len(maps)))
                break
        return np.maximum(1 + combine(patterns), RELATIVE_LIMITS[0]), sources, list(maps)

    def _interval(
        self, level: LevelForecast | None, mean: float, coverage: float
    ) -> tuple[float, np.ndarray]:
        """The margin of the mean, and what to add to each pixel for its two bounds."""
        margin, offsets, trust = 0.0, np.zeros((2, len(self._indices))), self._trust
        if level:
            # A model of maps that was never tested may be as far off as it is from the level.
            doubt = 0 if trust.skill or trust.is_calibrated else mean - level.level.mean
            margin = float(np.hypot(level.level.margin(coverage), doubt))
            width = np.hypot(margin, ndtri((1 + coverage) / 2) * PATTERN_SD * mean)
            offsets += [[-width], [width]]
        if self.estimate and trust.is_calibrated:
            bounds = np.array([self.estimate.bands[name] for name in ("lower", "upper")])
            margin += trust.level * (self.estimate.margin - margin)
            offsets += trust.level * (bounds - self._learnt - offsets)
        return margin, offsets

    def _flags(self, level: LevelForecast | None) -> list[str]:
        trust = self._trust
        flags: list[str] = [FAR_FROM_TRAINING] if trust.is_far else []
        if level and (level.typical_yield or level.years < MIN_YEARS):
            years = ("no past", "one year", "two years")[0 if level.typical_yield else level.years]
            text = f"with {years} of {self.season.crop}, the interval leans on a stated prior"
            flags.append(Remark(text, "short_past"))
        if level and level.level.season_factor < FAILED_CROP:
            text = "its canopy is far thinner than usual: check that the crop is standing"
            flags.append(Remark(text, "thin_canopy"))
        if level and self._lead and trust.level < 1 and not level.level.sees_year:
            flags.append(UNSEEN_YEAR)
        if trust.skill and not trust.skill.beats_average:
            text = f"in held-out years the forecast does not beat {trust.skill.rival}"
            flags.append(Remark(text, "no_skill"))
        return flags

    def _basis(self, level: LevelForecast | None, pattern: list[str]) -> str:
        """What the forecast rests on, in words that name no other client."""
        sources: list[str] = [MAP_MODEL] if self._trust.level else []
        if level and self._trust.level < 1:
            if level.typical_yield:
                text = f"a typical yield of {level.typical_yield:g} t/ha"
                sources.append(Remark(text, "typical_yield", t_ha=level.typical_yield))
            elif level.of_field:
                text = f"{_counted(level.of_field, 'past harvest')} of this field"
                if level.of_other_crops:
                    same = level.of_field - level.of_other_crops
                    text += f" ({same or 'none'} of {self.season.crop})"
                counts = {"count": level.of_field, "other_crops": level.of_other_crops}
                sources.append(Remark(text, "harvests", **counts))
            on_ground = level.of_field + len(self.past.lost_harvests(self.season, self.day))
            if not level.typical_yield and (self.model or len(level.used) > on_ground):
                text = f"the {'model' if self.model else 'client'}'s other harvests"
                sources.append(Remark(text, "other_harvests"))
            if level.level.has_canopy and level.level.sees_year:
                change = level.level.season_factor - 1
                text = f"this season's canopy ({change:+z.0%})"
                sources.append(Remark(text, "canopy", change=change))
            elif level.level.has_canopy:
                text = "how its canopy compares with other fields, but not with other years"
                sources.append(Remark(text, "canopy_of_fields"))
        within = f"Its pattern rests on {_listed(pattern)}." if pattern else "Its map is flat."
        parts = {"level": list(map(data_of, sources)), "pattern": list(map(data_of, pattern))}
        return Remark(f"The forecast rests on {_listed(sources)}. {within}", "basis", **parts)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
