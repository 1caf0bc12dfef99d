"""The report's tables, in the shapes of the paper's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...reporting.blocks import Table, cell_text
from ..config import Recipe
from .summary import ALL

Metrics = Mapping[str, Any]

SPLITS = {"field": "Held-out fields", "year": "Held-out years", "region": "Held-out regions"}
SCORES = {
    "pixel_r2": "Pixel R²",
    "pixel_rmse": "Pixel RMSE",
    "field_r2": "Field R²",
    "field_rmse": "Field RMSE",
    "within_r2": "Within-field R²",
}
BASELINE = "crop average"


def overview(results: Sequence[Metrics]) -> Table:
    """All scores of one split, pooled."""
    rows = [[each["model"], *(each["pooled"][name] for name in SCORES)] for each in results]
    rows.append([BASELINE, *(results[0]["baseline"][name] for name in SCORES)])
    caption = "Pooled over all held-out seasons. RMSE in t/ha."
    best = _best(rows, 1, [name.endswith("r2") for name in SCORES])
    return Table(["Model", *SCORES.values()], rows, caption=caption, highlighted=best, decimals=3)


def by_pair(results: Sequence[Metrics], level: str, *, over_folds: bool) -> Table:
    """Models against countries and crops: the paper's Table 4, or over folds its 13 to 18."""
    pairs, names = _pairs(results), (f"{level}_r2", f"{level}_rmse")

    def cells(result: Metrics, kind: str) -> list[object]:
        found = [_of_pair(result, pair) for pair in pairs]
        return [_cell(each, name, kind) for each in found for name in names]

    kind = "folds" if over_folds else "pooled"
    rows = [[*_described(each["model"]), *cells(each, kind)] for each in results]
    if not over_folds:
        rows.append(["none", "none", BASELINE, *cells(results[0], "baseline")])
    how = "mean ± deviation over folds" if over_folds else "pooled"
    return Table(
        ["Inputs", "Fusion", "Model", *["R²", "RMSE"] * len(pairs)],
        rows,
        caption=f"{level.capitalize()} level, {how}. RMSE in t/ha.",
        groups=[("", 3), *((pair, 2) for pair in pairs)],
        highlighted=() if over_folds else _best(rows, 3, [True, False] * len(pairs)),
        text_columns=3,
    )


def under_shift(results: Sequence[Metrics]) -> Table:
    """The paper's Table 5: field level, with the splits side by side."""
    splits = list(dict.fromkeys(each["split"] for each in results))
    found = {(each["model"], each["split"]): each for each in results}
    rows = [
        [pair, model]
        + [
            _cell(_of_pair(found[model, split], pair), name, "folds")
            for split in splits
            for name in ("field_rmse", "field_r2")
        ]
        for pair in _pairs(results)
        for model in dict.fromkeys(each["model"] for each in results)
    ]
    return Table(
        ["Seasons", "Model", *["RMSE", "R²"] * len(splits)],
        rows,
        caption="Field level, mean ± deviation over folds. RMSE in t/ha.",
        groups=[("", 2), *((SPLITS[split], 2) for split in splits)],
        text_columns=2,
    )


def intervals(results: Sequence[Metrics], level: float) -> Table:
    rows = [
        [
            each["model"],
            f"{own['seasons']} of {each['seasons']}",
            _per_cent(own["pixel_coverage"]),
            own["pixel_width"],
            own["baseline_width"],
            _per_cent(own["field_coverage"]),
            own["field_width"],
        ]
        for each in results
        for own in [each["intervals"]]
    ]
    return Table(
        ["Model", "Seasons with one", "Covered", "Width", "Crop average's", "Covered", "Width"],
        rows,
        caption=f"{level:.0%} intervals. Widths in t/ha.",
        groups=[("", 2), ("Pixels", 3), ("Field means", 2)],
    )


def differences(found: Sequence[Metrics]) -> Table:
    names = [name for name in SCORES if name.endswith("r2")]
    rows = [
        [f"{each['first']} less {each['second']}"]
        + ["{} ({} to {})".format(*(cell_text(x, 3) for x in each[name])) for name in names]
        for each in found
    ]
    caption = "Paired differences, with 95% intervals from resampling whole fields."
    return Table(["Models", *(SCORES[name] for name in names)], rows, caption=caption)


def _pairs(results: Sequence[Metrics]) -> list[str]:
    pairs = sorted({pair for each in results for pair in each["pairs"]})
    return [*pairs, ALL] if len(pairs) > 1 else pairs


def _of_pair(result: Metrics, pair: str) -> Metrics | None:
    return result if pair == ALL else result["pairs"].get(pair)


def _cell(scores: Metrics | None, name: str, kind: str) -> object:
    if scores is None or kind != "folds":
        return scores and scores[kind][name]
    mean, deviation = scores["fold_mean"][name], scores["fold_deviation"][name]
    return f"{cell_text(mean)} ± {cell_text(deviation)}" if np.isfinite(deviation) else mean


def _described(model: str) -> list[str]:
    fusion = Recipe(model=model).fusion
    return ["Sentinel-2" if fusion == "none" else "Sentinel-2 and more", fusion, model]


def _per_cent(share: float) -> str | None:
    return f"{share:.1%}" if np.isfinite(share) else None


def _best(
    rows: Sequence[Sequence[Any]], first: int, higher: Sequence[bool]
) -> set[tuple[int, int]]:
    values = np.array([row[first:] for row in rows], float) * np.where(higher, 1, -1)
    best = np.nan_to_num(values, nan=-np.inf).argmax(0)
    known = np.isfinite(values).any(0)
    return {(int(row), first + column) for column, row in enumerate(best) if known[column]}
