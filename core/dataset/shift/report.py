"""The page that `analyse_shift` writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import gaussian_kde

from ...reporting.blocks import Block, Bullets, Details, Notice, Paragraph, Picture, Section, Table
from ...reporting.figures import RULE, SERIES, new_figure
from ...reporting.page import write_page
from .statistics import MIN_CLEAR_SHARE, MIN_GROUP, SIGNIFICANT, Comparison, shifted

STARS = ((1e-4, "****"), (1e-3, "***"), (0.01, "**"), (SIGNIFICANT, "*"))
PLURALS = {"country": "countries", "crop": "crops", "year": "years", "region": "regions"}
METHOD = (
    "Each season counts once, with the mean of its yield map. Pixels of one field resemble each "
    "other, so testing them would make every difference look significant.",
    "Kruskal–Wallis asks whether any group differs, and Dunn's test which pairs do, with Holm's "
    "correction. η² is the share of the variance in rank that the groups explain.",
    "The table shows each test's own p. The verdict above it allows for the number of crops and "
    "countries tested, with Bonferroni's correction.",
    "ns: p ≥ 0.05; *: p < 0.05; **: p < 0.01; ***: p < 0.001; ****: p < 0.0001.",
    "The tests take seasons as independent. A field that appears in several years makes a "
    "difference between regions look surer than it is.",
    "Countries are compared over all crops, so a different mix of crops shows as a difference.",
    "t-SNE places seasons with similar reflectance close together. It uses the field mean of 12 "
    f"bands every 15 days over the last 150, from scenes at least {MIN_CLEAR_SHARE:.0%} clear. "
    "Distances between clusters mean nothing.",
)


@dataclass(frozen=True)
class ShiftStudy:
    """One set of seasons, compared by each factor that varies in it."""

    title: str
    seasons: pd.DataFrame
    comparisons: Sequence[Comparison]
    embedding: np.ndarray | None  # t-SNE, (season, 2)


def write_report(path: Path, studies: Sequence[ShiftStudy], seasons: pd.DataFrame) -> None:
    sections = [
        Section("Summary", _summary(studies, int(seasons["simulated"].sum()))),
        *(
            Section(f"{study.title}: by {comparison.factor}", _details(study, comparison))
            for study in studies
            for comparison in study.comparisons
        ),
        Section("Method", [Bullets(METHOD)]),
    ]
    write_page(path, "Distribution shift", sections, f"{len(seasons):,} seasons with a yield map")


def _summary(studies: Sequence[ShiftStudy], simulated: int) -> list[Block]:
    tested = [(study.title, test) for study in studies for test in study.comparisons]
    rows = [
        [name, test.factor, len(test.groups), test.seasons, test.statistic, _p(test.p), test.effect]
        for name, test in tested
    ]
    differing = [row for row, (_, test) in enumerate(tested) if test.p < SIGNIFICANT]
    advice = [
        f"Yields differ between {PLURALS[factor]} ({'; '.join(titles)}). To learn what a model is "
        f"worth in a new {factor}, evaluate it with the split '{factor}'."
        for factor in ("year", "region")
        if (titles := shifted([pair for pair in tested if pair[1].factor == factor]))
    ] or [
        "Allowing for the number of tests, none finds that years or regions differ. With few "
        "seasons, that proves little."
    ]
    header = ["Seasons", "Compared by", "Groups", "Count", "H", "p", "η²"]
    return [
        *([Notice(f"{simulated:,} of these seasons are simulated.")] if simulated else []),
        *map(Paragraph, advice),
        Table(
            header,
            rows,
            caption="Kruskal–Wallis tests of field mean yield",
            highlighted={(row, header.index("p")) for row in differing},
            text_columns=2,
        ),
    ]


def _details(study: ShiftStudy, comparison: Comparison) -> list[Block]:
    groups, title = comparison.groups, comparison.factor.capitalize()
    largest = sorted(groups, key=lambda name: -len(groups[name]))[: len(SERIES)]
    colours = dict(zip((name for name in groups if name in largest), SERIES, strict=False))
    caption = "Each tick and each dot is a season."
    with new_figure(7.5, 3) as figure:
        if study.embedding is None:
            _draw_densities(figure.subplots(), groups, colours)
            caption = "Each tick is a season. Too few have imagery for a t-SNE map."
        else:
            left, right = figure.subplots(1, 2)
            _draw_densities(left, groups, colours)
            _draw_embedding(right, study.embedding, study.seasons[comparison.factor], colours)
        figure.legend(loc="outside right upper")
    if len(groups) > len(colours):
        caption += f" The {len(colours)} largest groups are coloured."
    spread = Table(
        [title, "Seasons", "Lower quartile", "Median", "Upper quartile"],
        [[name, len(means), *np.percentile(means, (25, 50, 75))] for name, means in groups.items()],
        caption="Field mean yield, t/ha",
    )
    pairs = Table(
        [title, *groups],
        [
            [name, *(None if name == other else _stars(p) for other, p in row.items())]
            for name, row in comparison.pairs.iterrows()
        ],
        caption="Dunn's test with Holm's correction",
    )
    tables: list[Block] = [spread, pairs] if len(groups) > 2 else [spread]
    blocks: list[Block] = [Picture(figure, caption)]
    blocks += tables if len(groups) <= len(SERIES) else [Details("Every group and pair", tables)]
    if comparison.too_small:
        names = ", ".join(comparison.too_small)
        blocks.append(Paragraph(f"Not tested, with fewer than {MIN_GROUP} seasons: {names}."))
    return blocks


def _draw_densities(axes: Axes, groups: dict[str, np.ndarray], colours: dict[str, str]) -> None:
    pooled = np.concatenate([groups[name] for name in colours])
    margin = 0.25 * np.ptp(pooled)
    yields = np.linspace(max(0, pooled.min() - margin), pooled.max() + margin, 200)
    for name, colour in colours.items():
        values = groups[name]
        density = gaussian_kde(values)(yields) if np.ptp(values) else np.full_like(yields, np.nan)
        # Matplotlib hides a label that starts with an underscore.
        axes.plot(yields, density, color=colour, label=f" {name}")
        axes.scatter(values, np.zeros_like(values), 40, colour, marker="|", linewidths=0.8)
    axes.set(title="Yield density", xlabel="Field mean, t/ha", yticks=[])


def _draw_embedding(
    axes: Axes, embedding: np.ndarray, names: pd.Series, colours: dict[str, str]
) -> None:
    shades = [colours.get(str(name), RULE) for name in names]
    x, y = embedding.T
    axes.scatter(x, y, s=np.clip(3000 / len(embedding), 4, 24), c=shades, linewidths=0)
    axes.set(title="Reflectance (t-SNE)", xticks=[], yticks=[])


def _stars(p: float) -> str:
    return next((stars for limit, stars in STARS if p < limit), "ns")


def _p(p: float) -> str:
    return "< 0.0001" if p < 1e-4 else f"{p:.4f}"
