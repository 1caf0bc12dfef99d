"""What the models learn on simulated farms, whose truth and whose drivers are known.

Variants: every network is evaluated on three field folds of a farm on which late drought, sand and
hilltops cost yield without a trace in the imagery. Intervals: `auto` predicts each of six years
from the other five, on three farms, at harvest and 40 days before it.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import yieldsat
from yieldsat.core.learning.config import AUTO, FEATURE_FUSION, SINGLE_NETWORKS
from yieldsat.core.simulation import simulate_farm

from .harness import Figure


def results(farm: Path, **settings: object) -> list[dict]:
    yieldsat.evaluate(farm, output=farm.with_name("evaluation"), **settings)
    return json.loads((farm.with_name("evaluation") / "metrics.json").read_bytes())["results"]


def variants(folder: Path) -> Iterator[Figure]:
    scenario = {"fields": 36, "years": range(2020, 2024), "field_ha": 1, "hidden_stress": 0.15}
    farm = simulate_farm(folder / "variants", **scenario).folder
    models = [AUTO, *SINGLE_NETWORKS, "lstm-ensemble"]
    found = results(farm, model=models, folds=3, epochs=20, members=3, through_season=False)
    scores = {result["model"]: result["pooled"]["pixel_r2"] for result in found}
    average = found[0]["baseline"]["pixel_r2"]
    yield Figure("crop average, pixel R²", average, "")
    for model, score in scores.items():
        plain = "3d-lstm" if model in FEATURE_FUSION else model.removesuffix("-fusion")
        least = average if plain == model else max(scores[plain], average)
        yield Figure(f"{model}, pixel R²", score, "", at_least=round(least, 3))


def unseen_years(folder: Path) -> Iterator[Figure]:
    rows = []
    for seed in (101, 102, 103):
        scenario = {"fields": 12, "years": range(2018, 2024), "field_ha": 2, "seed": seed}
        (result,) = results(simulate_farm(folder / f"{seed}", **scenario).folder, split="year")
        rows += [
            {"days": point["days_before_harvest"], **point["intervals"]}
            for point in result["through_season"]
        ]
    means = pd.DataFrame(rows).groupby("days").mean()
    for days in (0, 40):
        for name in ("pixel_coverage", "field_coverage"):
            label = f"unseen years, {days} days before harvest, {name}"
            yield Figure(label, means.loc[days, name], "", at_least=0.85)


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield from unseen_years(Path(folder))
        yield from variants(Path(folder))
