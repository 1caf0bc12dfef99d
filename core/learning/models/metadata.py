"""What a model was trained on, and so what it can vouch for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from ...common.crops import find_crop
from ...common.grid import Grid
from ..data.horizon import Novel
from ..data.labelled_season import Example
from ..data.training_set import MIN_FIELDS, MIN_YEARS, Lesson

# A modality that this share of the seasons lacked may be absent in prediction too.
PRACTISED_ABSENCE = 0.1
# Gaps between scenes count from so many days before the end, once the crop has come up.
GROWING_DAYS, EMERGENCE_DAYS = 140, 20
HARMLESS_GAP = 45


@dataclass(frozen=True)
class Experience:
    seasons: dict[str, list[float] | None]  # each id, with its grid's corner
    fields: dict[str, int]  # by crop
    years: dict[str, list[int]]  # by crop
    seen_years: dict[str, list[int]]  # those of which enough fields were harvested
    places: list[str]
    moisture: dict[str, float]  # each crop's standard, in per cent
    sources: dict[str, str]  # of each modality that it uses
    dispensable: list[str]  # those that it has learnt to do without
    longest_gap: float  # days without a clear scene that it can bridge
    simulated: bool

    @classmethod
    def of(cls, lesson: Lesson, modalities: Collection[str]) -> "Experience":
        examples = [each.example for each in lesson.samples]
        by_crop = {crop: [e for e in examples if e.crop == crop] for crop in lesson.scale.averages}
        sources = {n: Counter(e.sources[n] for e in examples if n in e.sources) for n in modalities}
        nearly_all = (1 - PRACTISED_ABSENCE) * len(examples)
        gaps = [
            gaps_before(
                each.pixels.signals.curve.dates, each.example.seeding, lesson.end(each)
            ).max()
            for each in lesson.samples
        ]
        # One or two broken seasons teach nothing.
        usual_gap = np.quantile(gaps, min(0.99, 1 - (MIN_FIELDS - 1) / (len(gaps) - 1)))
        return cls(
            seasons={each.id: corner_of(each.grid) for each in examples},
            fields={crop: len({each.field_id for each in own}) for crop, own in by_crop.items()},
            years={crop: sorted({each.year for each in own}) for crop, own in by_crop.items()},
            seen_years=seen_years(examples),
            places=sorted({each.place for each in examples}),
            moisture={crop: find_crop(crop).standard_moisture for crop in by_crop},
            sources={name: own.most_common(1)[0][0] for name, own in sources.items() if own},
            dispensable=[name for name, own in sources.items() if own.total() <= nearly_all],
            longest_gap=max(1.25 * float(usual_gap), HARMLESS_GAP),
            simulated=any(each.simulated for each in examples),
        )

    def novel(self, crop: str, year: int) -> Novel:
        return "field" if year in self.seen_years[crop] else "year"

    def shortfall(self, crop: str, novel: Novel) -> str:
        """Why it cannot support an interval for such a season; empty if it can."""
        if (fields := self.fields[crop]) < MIN_FIELDS:
            return f"it needs {MIN_FIELDS} training fields of {crop}, and there were {fields}"
        if novel == "year" and (years := len(self.years[crop])) < MIN_YEARS:
            return f"a new year needs {MIN_YEARS} training years of {crop}, and there were {years}"
        return ""


def seen_years(examples: Sequence[Example]) -> dict[str, list[int]]:
    """For each crop, the years that are not new. One early map does not show a year."""
    grounds, years = defaultdict(set), defaultdict(set)
    for each in examples:
        grounds[each.year].add(each.field_id)
        years[each.crop].add(each.year)
    return {
        crop: sorted(year for year in own if len(grounds[year]) >= MIN_FIELDS)
        for crop, own in years.items()
    }


def gaps_before(dates: np.ndarray, seeding: date, end: date) -> np.ndarray:
    """For each scene, the days of growth since the one before it."""
    start = max(np.datetime64(end) - GROWING_DAYS, np.datetime64(seeding) + EMERGENCE_DAYS)
    return np.diff(np.maximum(dates, start), prepend=start).astype(int)


def corner_of(grid: Grid | None) -> list[float] | None:
    return [grid.left, grid.top] if grid else None
