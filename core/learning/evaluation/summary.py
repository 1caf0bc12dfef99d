"""Summarising cross-validations in the form of `metrics.json`."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from ..data.horizon import LEADS
from ..data.labelled_season import LabelledSeason
from ..data.splits import group_by
from .cross_validation import CrossValidation
from .fold_job import SeasonResult
from .metrics import beats, compute_metrics, paired_difference


def country_and_crop(season: LabelledSeason) -> str:
    return " ".join(filter(None, (season.country, season.crop)))


def summarise(cv: CrossValidation, seasons: Mapping[str, LabelledSeason], level: float) -> dict:
    results = cv.results()
    pairs = group_by(results, lambda result: country_and_crop(seasons[result.errors.season]))
    return {
        "model": cv.model,
        "split": cv.split,
        **_metrics(results),
        "intervals": _intervals(results) | {"baseline_width": _baseline_width(cv, level)},
        "past_average": _against_past_average(results),
        "pairs": {name: _metrics(group) for name, group in sorted(pairs.items())},
        "skill": "new-year" if cv.split in ("year", "forward") else "same-season",
        "through_season": [_forecast(lead, cv.results(lead)) for lead in LEADS if cv.results(lead)],
        "importance": {kind: _mean_importance(cv, kind) for kind in ("dates", "inputs")},
    }


def compare_models(cvs: Sequence[CrossValidation], seed: int) -> list[dict[str, Any]]:
    """The first model of each split less each of the others, on the seasons that both scored."""
    firsts: dict[str, CrossValidation] = {}
    return [
        {"split": cv.split, "first": first.model, "second": cv.model}
        | paired_difference(first.errors, cv.errors, seed)
        for cv in cvs
        if (first := firsts.setdefault(cv.split, cv)) is not cv
    ]


def _metrics(results: Sequence[SeasonResult]) -> dict[str, Any]:
    by_fold = pd.DataFrame(map(_pooled, group_by(results, lambda result: result.fold).values()))
    return {
        "seasons": len(results),
        "pixels": int(sum(result.errors.pixels for result in results)),
        "folds": len(by_fold),
        "pooled": _pooled(results),
        "fold_mean": by_fold.mean().to_dict(),
        "fold_deviation": by_fold.std().to_dict(),
        "baseline": compute_metrics([result.baseline for result in results]),
    }


def _pooled(results: Sequence[SeasonResult]) -> dict[str, float]:
    return compute_metrics([result.errors for result in results])


def _forecast(lead: int, results: Sequence[SeasonResult]) -> dict[str, Any]:
    return {
        "days_before_harvest": lead,
        "seasons_seen": sum(result.seen for result in results),
        "pooled": _pooled(results),
        "baseline": compute_metrics([result.baseline for result in results]),
        "past_average": _against_past_average(results),
        "intervals": _intervals(results),
    }


def _against_past_average(results: Sequence[SeasonResult]) -> dict[str, Any] | None:
    """Errors of field means, over the seasons whose field has that crop on the training side."""
    rows = [
        (result.errors.observed, result.errors.predicted, result.past_average)
        for result in results
        if result.past_average
    ]
    if not rows:
        return None
    observed, *rivals = np.transpose(rows)
    model, average = np.sqrt(np.mean((rivals - observed) ** 2, axis=1)).tolist()
    beaten = beats({"field_rmse": model}, {"field_rmse": average}, "field")
    return {"seasons": len(rows), "model_rmse": model, "field_rmse": average, "beaten": beaten}


def _intervals(results: Sequence[SeasonResult]) -> dict[str, float]:
    """Coverage and width, over the seasons that have an interval."""
    names = ("errors.pixels", "errors.observed", "errors.predicted", "covered", "width", "margin")
    rows = [attrgetter(*names)(result) for result in results if result.margin is not None]
    columns = np.transpose(rows) if rows else np.full((len(names), 1), np.nan)
    pixels, observed, predicted, covered, width, margin = columns
    return {
        "seasons": len(rows),
        "pixel_coverage": pixels @ covered / pixels.sum(),
        "pixel_width": pixels @ width / pixels.sum(),
        "field_coverage": np.mean(abs(observed - predicted) <= margin) if rows else np.nan,
        "field_width": 2 * margin.mean(),
    }


def _baseline_width(cv: CrossValidation, level: float) -> float:
    """The width that the crop average would need to cover exactly that share of the pixels."""
    tables = (pq.read_table(file, columns=["observed", "average"]) for file in cv.pixel_files)
    errors = np.concatenate([np.subtract(*map(np.asarray, table.columns)) for table in tables])
    return float(np.ptp(np.quantile(errors, [(1 - level) / 2, (1 + level) / 2])))


def _mean_importance(cv: CrossValidation, kind: str) -> dict[str, float]:
    return pd.DataFrame([fold.importance[kind] for fold in cv.folds]).fillna(0).mean().to_dict()
