"""The held-out skill and interval calibration that training stores in a model, per lead time."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..data.horizon import HoldoutKind
from ..data.splits import MIN_YEARS, group_by, group_numbers
from ..data.training_set import TrainingSet
from ..models.estimator import HeldOutPrediction
from ..uncertainty.intervals import IntervalCalibration
from .metrics import ErrorStatistics, beats, compute_metrics


@dataclass(frozen=True)
class Validation:
    holdout: HoldoutKind = field(metadata={"key": "novel"})
    lead: int
    seasons: int
    metrics: dict[str, float] = field(metadata={"key": "scores"})
    baseline: dict[str, float]  # the crop average's metrics
    calibration: IntervalCalibration | None

    @property
    def beats_average(self) -> bool:
        return beats(self.metrics, self.baseline)

    @property
    def summary(self) -> str:
        unseen = "years" if self.holdout == "year" else "fields of the same years"
        when = f"about {self.lead} days before harvest" if self.lead else "at harvest"
        model, average = self.metrics, self.baseline
        text = (
            f"On held-out {unseen}, {when}, the model is typically off by "
            f"{model['field_rmse']:.2f} t/ha for a field and {model['pixel_rmse']:.2f} t/ha for a "
            f"pixel; the crop average is off by {average['field_rmse']:.2f} and "
            f"{average['pixel_rmse']:.2f}."
        )
        if not self.beats_average:
            return f"{text} It does not beat the crop average."
        if not beats(model, average, "field"):
            return f"{text} For whole fields it does not beat the crop average."
        return text


def validate(train_set: TrainingSet, held_out: Sequence[HeldOutPrediction]) -> list[Validation]:
    groups = group_by(held_out, lambda prediction: (prediction.holdout, prediction.lead))
    averages = {holdout: _held_out_averages(train_set, holdout) for holdout, _ in groups}
    validations = []
    for (holdout, lead), group in sorted(groups.items()):
        model, baseline = [], []
        for prediction in group:
            season, pixels = prediction.sample.season, prediction.sample.map_pixels
            truth = (season.id, season.field_id, prediction.observed)
            predicted = train_set.scaler.inverse_transform(prediction.normalised, season.crop)
            average = np.full_like(truth[-1], averages[holdout][season.id])
            model.append(ErrorStatistics.of(*truth, predicted, pixels))
            baseline.append(ErrorStatistics.of(*truth, average, pixels))
        years = {prediction.sample.season.year for prediction in group}
        enough = holdout == "field" or len(years) >= MIN_YEARS
        calibration = IntervalCalibration.fit(group, train_set.scaler) if enough else None
        metrics = compute_metrics(model), compute_metrics(baseline)
        validations.append(Validation(holdout, lead, len(group), *metrics, calibration))
    return validations


def _held_out_averages(train_set: TrainingSet, holdout: HoldoutKind) -> dict[str, float]:
    """For each season, its crop's average on the other fields or in the other years."""
    dataset, samples = train_set.seasons, train_set.samples
    means, pixels = np.array([(sample.map_mean, sample.map_pixels) for sample in samples]).T
    crops = np.unique([season.crop for season in dataset], return_inverse=True)[1]
    groups, averages = group_numbers(dataset, holdout), {}
    for season, crop, group in zip(dataset, crops, groups, strict=True):
        weights = pixels * (crops == crop) * (groups != group)
        fallback = train_set.scaler.averages[season.crop]
        averages[season.id] = means @ weights / weights.sum() if weights.any() else fallback
    return averages
