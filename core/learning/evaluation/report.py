"""An evaluation as one HTML page."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ...reporting import blocks
from ...reporting.blocks import Block, Notice, Paragraph, Section, cell_text
from ...reporting.page import write_page
from ..data.labelled_season import LabelledSeason
from . import charts, tables
from .cross_validation import CrossValidation
from .held_out_pixels import season_pixels
from .metrics import beats, compute_metrics
from .tables import METRICS, SPLITS, Summary

METHOD = (
    "Every season was predicted by a model that was fitted, stopped and calibrated without it. "
    "Field scores compare means. Within-field R² first centres measured and predicted pixels on "
    "their own field's mean. Pooled over several crops, R² also rewards telling the crops apart, "
    "so compare it with the crop average's. Small folds make the mean over folds erratic. "
    "A season with only a weighed total counts as one pixel."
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
    if of_maps := [result for result in first_split if result["importance"]["inputs"]]:
        sections.append(Section("What mattered", list(map(charts.importance, of_maps))))
    if single_fields := list(_panels(cv, panels)):
        sections.append(Section("Single fields", single_fields, cv.model))
    when = f"as of {metrics['as_of']} (month-day)" if metrics["as_of"] else "at harvest"
    subtitle = f"{results[0]['seasons']:,} seasons, {results[0]['pixels']:,} pixels, {when}"
    write_page(path, "Model evaluation", sections, subtitle)


def verdict(result: Summary, as_of: str | None) -> str:
    model, average = result["pooled"], result["baseline"]
    scores = {"pixel R²": "pixel_r2", "field R²": "field_r2", "within-field R²": "within_r2"}
    if result["pixels"] == result["seasons"]:  # weighed totals
        scores = {"field R²": "field_r2"}
    figures = ", ".join(f"{label} {model[name]:.3f}" for label, name in scores.items())
    text = f"{result['model']}, {SPLITS[result['split']].lower()}: {figures}."
    if as_of and result["skill"] == "same-season":
        text += " This is same-season skill; only held-out years measure a forecast's."
    if not beats(model, average):
        text += " It does not beat the crop average."
    if not (past := result["past_average"]):
        hint = "" if result["skill"] == "new-year" else "; the split forward does"
        return f"{text} This cannot compare it with the field's own past average{hint}."
    text += (
        f" On {past['seasons']} seasons with a past, it is off by {past['model_rmse']:.2f} t/ha "
        f"for a field, and the field's own past average by {past['field_rmse']:.2f}."
    )
    return text if past["beaten"] else f"{text} It does not beat the field's own past average."


def _summary(
    metrics: Summary, cv: CrossValidation, seasons: Mapping[str, LabelledSeason]
) -> Iterator[Block]:
    first = metrics["results"][0]
    if metrics["simulated"]:
        yield Notice("These seasons are simulated. The scores say nothing about real fields.")
    if first["pixels"] == first["seasons"]:
        yield Notice("These seasons have only their means, so pixel scores repeat field scores.")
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
    if any(result["past_average"] for result in results):
        yield tables.against_past_average(results)
    if differences := [pair for pair in metrics["differences"] if pair["split"] == split]:
        yield tables.differences(differences)
    yield tables.intervals(results, metrics["level"])
    if any(result["intervals"]["seasons"] < result["seasons"] for result in results):
        yield Paragraph("A season has no interval where too few fields could be held out.")
    if results[0]["through_season"]:
        yield charts.skill_through_season(results)
    for level in ("field", "pixel"):
        yield tables.by_pair(results, level, over_folds=False)
    by_fold = [tables.by_pair(results, level, over_folds=True) for level in ("field", "pixel")]
    yield blocks.Details("Mean and deviation over folds", by_fold)


def _panels(cv: CrossValidation, wanted: Collection[str]) -> Iterator[Block]:
    mapped = (errors for errors in cv.errors if errors.pixels > 1)
    ranked = sorted(mapped, key=lambda errors: compute_metrics([errors])["pixel_rmse"])
    chosen = {errors: errors.season for errors in ranked if errors.season in wanted}
    if ranked and not wanted:
        for word, index in (("Typical", len(ranked) // 2), ("Best", 0), ("Worst", -1)):
            chosen.setdefault(ranked[index], f"{word}: {ranked[index].season}")
    for errors, title in chosen.items():
        yield Paragraph(title)
        yield charts.field_panel(season_pixels(cv, errors.season), errors)
