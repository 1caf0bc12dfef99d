"""An evaluation's figures, as they stand in `metrics.json`."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from ..data.labelled_season import Example
from .cross_validation import Run
from .fold_job import Check
from .metrics import paired_difference, scores_of

ALL = "all"


def pair_of(example: Example) -> str:
    return " ".join(filter(None, (example.country, example.crop)))


def metrics_of(run: Run, examples: Mapping[str, Example], level: float) -> dict[str, Any]:
    checks = run.at()
    pairs = _grouped(checks, lambda check: pair_of(examples[check.own.season]))
    leads = sorted({each.days_before for each in run.checks if each.days_before is not None})
    return {
        "model": run.model,
        "split": run.split,
        **_scores(checks),
        "intervals": _intervals(checks) | {"baseline_width": _baseline_width(run, level)},
        "pairs": {name: _scores(own) for name, own in sorted(pairs.items())},
        "skill": "new-year" if run.split == "year" else "same-season",
        "through_season": [_forecast(lead, run.at(lead)) for lead in leads],
        "importance": {kind: _mean_shares(run, kind) for kind in ("dates", "inputs")},
    }


def differences_of(runs: Sequence[Run], seed: int) -> list[dict[str, Any]]:
    """The first model of each split less each of the others, on the seasons that both scored."""
    firsts: dict[str, Run] = {}
    return [
        {
            "split": run.split,
            "first": first.model,
            "second": run.model,
            **paired_difference(first.tallies, run.tallies, seed),
        }
        for run in runs
        if (first := firsts.setdefault(run.split, run)) is not run
    ]


def _scores(checks: Sequence[Check]) -> dict[str, Any]:
    folds = _grouped(checks, lambda check: check.fold)
    by_fold = pd.DataFrame([scores_of([each.own for each in own]) for own in folds.values()])
    return {
        "seasons": len(checks),
        "pixels": int(sum(each.own.pixels for each in checks)),
        "folds": len(folds),
        "pooled": scores_of([each.own for each in checks]),
        "fold_mean": by_fold.mean().to_dict(),
        "fold_deviation": by_fold.std().to_dict(),
        "baseline": scores_of([each.average for each in checks]),
    }


def _forecast(lead: int, checks: Sequence[Check]) -> dict[str, Any]:
    return {
        "days_before_harvest": lead,
        "seasons_seen": sum(each.seen for each in checks),
        "pooled": scores_of([each.own for each in checks]),
        "baseline": scores_of([each.average for each in checks]),
        "intervals": _intervals(checks),
    }


def _intervals(checks: Sequence[Check]) -> dict[str, float]:
    """Of the seasons that have one."""
    rows = [
        (c.own.pixels, c.covered, c.width, c.margin, abs(c.own.observed - c.own.predicted))
        for c in checks
        if c.margin is not None
    ]
    pixels, covered, width, margin, error = np.transpose(rows) if rows else np.full((5, 1), np.nan)
    return {
        "seasons": len(rows),
        "pixel_coverage": pixels @ covered / pixels.sum(),
        "pixel_width": pixels @ width / pixels.sum(),
        "field_coverage": np.mean(error <= margin) if rows else np.nan,
        "field_width": 2 * margin.mean(),
    }


def _baseline_width(run: Run, level: float) -> float:
    """The width that the crop average would need to cover exactly that share of the pixels."""
    tables = (pq.read_table(file, columns=["observed", "average"]) for file in run.pixel_files)
    errors = np.concatenate([np.subtract(*map(np.asarray, table.columns)) for table in tables])
    return float(np.ptp(np.quantile(errors, [(1 - level) / 2, (1 + level) / 2])))


def _mean_shares(run: Run, kind: str) -> dict[str, float]:
    return pd.DataFrame([each[kind] for each in run.importances]).fillna(0).mean().to_dict()


def _grouped(checks: Sequence[Check], key: Callable[[Check], str]) -> dict[str, list[Check]]:
    groups = defaultdict(list)
    for each in checks:
        groups[key(each)].append(each)
    return groups
