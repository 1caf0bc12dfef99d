"""What a model was trained on, which decides what it may predict and with what warnings."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter

import numpy as np

from ...common.crops import find_crop
from ...common.grid import Grid
from ..data.horizon import HoldoutKind
from ..data.labelled_season import LabelledSeason, count_fields
from ..data.splits import MIN_FIELDS, MIN_YEARS, group_by
from ..data.training_set import TrainingSet
from ..features.spectral import FEATURE_VERSION

# A modality that this share of the training seasons lacked may be absent in prediction too.
MIN_ABSENT_SHARE = 0.1
# Gaps between scenes count only in the season's last days, and only after the crop has emerged.
GROWING_DAYS, EMERGENCE_DAYS = 140, 20
HARMLESS_GAP = 45


@dataclass(frozen=True)
class TrainingMetadata:
    seasons: dict[str, list[float] | None]  # each id, with its grid's corner
    fields: dict[str, int]  # by crop
    years: dict[str, list[int]]  # by crop
    seen_years: dict[str, list[int]]  # those in which enough fields were harvested
    places: list[str]
    moisture: dict[str, float]  # each crop's standard, in per cent
    sources: dict[str, str]  # of each modality that the model uses
    dispensable: list[str]  # modalities that it has learnt to do without
    longest_gap: float  # days without a clear scene that it can interpolate across
    simulated: bool
    feature_version: int = 1

    @classmethod
    def of(cls, train_set: TrainingSet, modalities: Collection[str]) -> "TrainingMetadata":
        dataset = train_set.seasons
        crops = dict(sorted(group_by(dataset, attrgetter("crop")).items()))
        sources = {
            name: Counter(season.sources[name] for season in dataset if name in season.sources)
            for name in modalities
        }
        nearly_all = (1 - MIN_ABSENT_SHARE) * len(dataset)
        gaps = [
            scene_gaps(sample.pixels.curve.dates, sample.season.seeding, horizon.end).max()
            for sample, horizon in train_set.at_lead(0)
        ]
        # One or two seasons with a long gap are too few for the model to have learnt from.
        usual_gap = np.quantile(gaps, min(0.99, 1 - (MIN_FIELDS - 1) / (len(gaps) - 1)))
        return cls(
            seasons={season.id: _corner(season.grid) for season in dataset},
            fields={crop: count_fields(seasons) for crop, seasons in crops.items()},
            years={crop: sorted({season.year for season in crops[crop]}) for crop in crops},
            seen_years=seen_years(dataset),
            places=sorted({season.place for season in dataset}),
            moisture={crop: find_crop(crop).standard_moisture for crop in crops},
            sources={name: uses.most_common(1)[0][0] for name, uses in sources.items() if uses},
            dispensable=[name for name, uses in sources.items() if uses.total() <= nearly_all],
            longest_gap=max(1.25 * float(usual_gap), HARMLESS_GAP),
            simulated=any(season.simulated for season in dataset),
            feature_version=FEATURE_VERSION,
        )

    def has_season(self, season_id: str, grid: Grid) -> bool:
        return self.seasons.get(season_id) == _corner(grid)

    def holdout_kind(self, crop: str, year: int) -> HoldoutKind:
        return "field" if year in self.seen_years[crop] else "year"

    def why_no_interval(self, crop: str, holdout: HoldoutKind) -> str:
        """Empty if the training data are enough for a prediction interval."""
        if (fields := self.fields[crop]) < MIN_FIELDS:
            return f"it needs {MIN_FIELDS} training fields of {crop}, and there were {fields}"
        if holdout == "year" and (years := len(self.years[crop])) < MIN_YEARS:
            return f"a new year needs {MIN_YEARS} training years of {crop}, and there were {years}"
        return ""


def seen_years(dataset: Sequence[LabelledSeason]) -> dict[str, list[int]]:
    """Each crop's years, without those in which too few fields were mapped to represent them."""
    years, crops = (group_by(dataset, attrgetter(name)) for name in ("year", "crop"))
    enough = {year for year, seasons in years.items() if count_fields(seasons) >= MIN_FIELDS}
    return {crop: sorted({season.year for season in crops[crop]} & enough) for crop in crops}


def scene_gaps(dates: np.ndarray, seeding: date, end: date) -> np.ndarray:
    """For each scene, the days of growth since the one before it."""
    start = max(np.datetime64(end) - GROWING_DAYS, np.datetime64(seeding) + EMERGENCE_DAYS)
    return np.diff(np.maximum(dates, start), prepend=start).astype(int)


def _corner(grid: Grid | None) -> list[float] | None:
    return [grid.left, grid.top] if grid else None
