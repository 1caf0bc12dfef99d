"""An evaluation as one HTML page."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from ...reporting.blocks import (
    Block,
    Details,
    Headline,
    Headlines,
    Notice,
    Paragraph,
    Section,
    cell_text,
)
from ...reporting.page import write_page
from ..data.labelled_season import Example
from ..data.training_set import MIN_YEARS
from . import charts, tables
from .cross_validation import Run
from .held_out_pixels import season_pixels
from .metrics import beats, scores_of
from .tables import SCORES, SPLITS, Metrics

METHOD = (
    "Every season was predicted by a model that was fitted, stopped and calibrated without it. "
    "Field scores compare means. Within-field R² first centres measured and predicted pixels on "
    "their own field's mean. Pooled over several crops, R² also rewards telling the crops apart, "
    "so compare it with the crop average's. Small folds make the mean over folds erratic."
)


def write_report(
    path: Path,
    metrics: Metrics,
    runs: Sequence[Run],
    examples: Mapping[str, Example],
    panels: Collection[str],
) -> None:
    """`panels` are seasons to draw; with none, the best, a typical and the worst are."""
    results = metrics["results"]
    sections = [Section("Summary", list(_summary(metrics, runs[0], examples)))]
    for split in dict.fromkeys(each["split"] for each in results):
        sections.append(Section(SPLITS[split], list(_split(metrics, split))))
    if any(each["split"] != "field" for each in results):
        sections.append(Section("Under shift", [tables.under_shift(results)]))
    first_split = [each for each in results if each["split"] == runs[0].split]
    sections.append(Section("What mattered", list(map(charts.importance, first_split))))
    sections.append(Section("Single fields", list(_panels(runs[0], panels)), runs[0].model))
    when = f"as of {metrics['as_of']} (month-day)" if metrics["as_of"] else "at harvest"
    subtitle = f"{results[0]['seasons']:,} seasons, {results[0]['pixels']:,} pixels, {when}"
    write_page(path, "Model evaluation", sections, subtitle)


def verdict(result: Metrics, as_of: str | None) -> str:
    own, average = result["pooled"], result["baseline"]
    text = (
        f"{result['model']}, {SPLITS[result['split']].lower()}: pixel R² {own['pixel_r2']:.3f}, "
        f"field R² {own['field_r2']:.3f}, within-field R² {own['within_r2']:.3f}."
    )
    if as_of and result["skill"] == "same-season":
        text += " This is same-season skill; only held-out years measure a forecast's."
    return text if beats(own, average) else f"{text} It does not beat the crop average."


def _summary(metrics: Metrics, run: Run, examples: Mapping[str, Example]) -> Iterator[Block]:
    first = metrics["results"][0]
    if metrics["simulated"]:
        yield Notice("These seasons are simulated. The scores say nothing about real fields.")
    yield Paragraph(verdict(first, metrics["as_of"]))
    yield Headlines(
        [
            Headline(
                label,
                cell_text(first["pooled"][name]) + (" t/ha" if "rmse" in name else ""),
                f"crop average {cell_text(first['baseline'][name])}",
            )
            for name, label in SCORES.items()
        ]
    )
    tallies = run.tallies
    yield charts.field_means(tallies, [examples[each.season].crop for each in tallies], run.model)
    yield Paragraph(METHOD)


def _split(metrics: Metrics, split: str) -> Iterator[Block]:
    results = [each for each in metrics["results"] if each["split"] == split]
    yield tables.overview(results)
    if differences := [each for each in metrics["differences"] if each["split"] == split]:
        yield tables.differences(differences)
    yield tables.intervals(results, metrics["level"])
    if any(each["intervals"]["seasons"] < each["seasons"] for each in results):
        yield Paragraph(
            f"A season has no interval where its year is new and fewer than {MIN_YEARS} years of "
            "its crop remain for training, or where too few fields could be held out."
        )
    if results[0]["through_season"]:
        yield charts.skill_through_season(results)
    for level in ("field", "pixel"):
        yield tables.by_pair(results, level, over_folds=False)
    by_fold = [tables.by_pair(results, level, over_folds=True) for level in ("field", "pixel")]
    yield Details("Mean and deviation over folds", by_fold)


def _panels(run: Run, wanted: Collection[str]) -> Iterator[Block]:
    tallies = sorted(run.tallies, key=lambda each: scores_of([each])["pixel_rmse"])
    chosen = {each.season: (each.season, each) for each in tallies if each.season in wanted}
    if not wanted:
        for word, index in (("Typical", len(tallies) // 2), ("Best", 0), ("Worst", -1)):
            tally = tallies[index]
            chosen.setdefault(tally.season, (f"{word}: {tally.season}", tally))
    for title, tally in chosen.values():
        yield Paragraph(title)
        yield charts.field_panel(season_pixels(run, tally.season), tally)
