"""An evaluation as one HTML page."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ...reporting import blocks
from ...reporting.blocks import Block, Notice, Paragraph, Section, cell_text
from ...reporting.page import write_page
from ..data.labelled_season import LabelledSeason
from ..data.training_set import MIN_YEARS
from . import charts, tables
from .cross_validation import CrossValidation
from .held_out_pixels import season_pixels
from .metrics import beats, compute_metrics
from .tables import METRICS, SPLITS, Summary

METHOD = (
    "Every season was predicted by a model that was fitted, stopped and calibrated without it. "
    "Field scores compare means. Within-field R² first centres measured and predicted pixels on "
    "their own field's mean. Pooled over several crops, R² also rewards telling the crops apart, "
    "so compare it with the crop average's. Small folds make the mean over folds erratic."
)


def write_report(
    path: Path,
    metrics: Summary,
    cv: CrossValidation,
    seasons: Mapping[str, LabelledSeason],
    panels: Collection[str],
) -> None:
    """`panels` are the seasons of `cv` to draw; by default the best, worst and a typical one."""
    results = metrics["results"]
    sections = [Section("Summary", list(_summary(metrics, cv, seasons)))]
    for split in dict.fromkeys(result["split"] for result in results):
        sections.append(Section(SPLITS[split], list(_split(metrics, split))))
    if any(result["split"] != "field" for result in results):
        sections.append(Section("Under shift", [tables.under_shift(results)]))
    first_split = [result for result in results if result["split"] == cv.split]
    sections.append(Section("What mattered", list(map(charts.importance, first_split))))
    sections.append(Section("Single fields", list(_panels(cv, panels)), cv.model))
    when = f"as of {metrics['as_of']} (month-day)" if metrics["as_of"] else "at harvest"
    subtitle = f"{results[0]['seasons']:,} seasons, {results[0]['pixels']:,} pixels, {when}"
    write_page(path, "Model evaluation", sections, subtitle)


def verdict(result: Summary, as_of: str | None) -> str:
    model, average = result["pooled"], result["baseline"]
    text = (
        f"{result['model']}, {SPLITS[result['split']].lower()}: pixel R² {model['pixel_r2']:.3f}, "
        f"field R² {model['field_r2']:.3f}, within-field R² {model['within_r2']:.3f}."
    )
    if as_of and result["skill"] == "same-season":
        text += " This is same-season skill; only held-out years measure a forecast's."
    return text if beats(model, average) else f"{text} It does not beat the crop average."


def _summary(
    metrics: Summary, cv: CrossValidation, seasons: Mapping[str, LabelledSeason]
) -> Iterator[Block]:
    first = metrics["results"][0]
    if metrics["simulated"]:
        yield Notice("These seasons are simulated. The scores say nothing about real fields.")
    yield Paragraph(verdict(first, metrics["as_of"]))
    yield blocks.Headlines(
        [
            blocks.Headline(
                label,
                cell_text(first["pooled"][name]) + (" t/ha" if "rmse" in name else ""),
                f"crop average {cell_text(first['baseline'][name])}",
            )
            for name, label in METRICS.items()
        ]
    )
    crops = [seasons[errors.season].crop for errors in cv.errors]
    yield charts.field_means(cv.errors, crops, cv.model)
    yield Paragraph(METHOD)


def _split(metrics: Summary, split: str) -> Iterator[Block]:
    results = [result for result in metrics["results"] if result["split"] == split]
    yield tables.overview(results)
    if differences := [pair for pair in metrics["differences"] if pair["split"] == split]:
        yield tables.differences(differences)
    yield tables.intervals(results, metrics["level"])
    if any(result["intervals"]["seasons"] < result["seasons"] for result in results):
        yield Paragraph(
            f"A season has no interval where its year is new and fewer than {MIN_YEARS} years of "
            "its crop remain for training, or where too few fields could be held out."
        )
    if results[0]["through_season"]:
        yield charts.skill_through_season(results)
    for level in ("field", "pixel"):
        yield tables.by_pair(results, level, over_folds=False)
    by_fold = [tables.by_pair(results, level, over_folds=True) for level in ("field", "pixel")]
    yield blocks.Details("Mean and deviation over folds", by_fold)


def _panels(cv: CrossValidation, wanted: Collection[str]) -> Iterator[Block]:
    ranked = sorted(cv.errors, key=lambda errors: compute_metrics([errors])["pixel_rmse"])
    chosen = {errors: errors.season for errors in ranked if errors.season in wanted}
    if not wanted:
        for word, index in (("Typical", len(ranked) // 2), ("Best", 0), ("Worst", -1)):
            chosen.setdefault(ranked[index], f"{word}: {ranked[index].season}")
    for errors, title in chosen.items():
        yield Paragraph(title)
        yield charts.field_panel(season_pixels(cv, errors.season), errors)
