"""`auto` on the 31 real fields near Freising, beside LightGBM and the paper's LSTM and 3D-LSTM.

Maps are cleaned by the paper's rules. All models get the same ten field folds for each of the seeds
0, 1 and 2, and scores are pooled over both crops and averaged over the seeds. LightGBM has its
default settings and reads `auto`'s own table of features. A paired difference pools the three
seeds, and its 95% interval comes from resampling whole fields.
"""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import torch
from support.freising import freising_farm

import yieldsat
from yieldsat.core.learning.config import Recipe
from yieldsat.core.learning.data.dataset import examples_of
from yieldsat.core.learning.data.horizon import Outlook
from yieldsat.core.learning.data.labelled_season import Example
from yieldsat.core.learning.data.sampling import Sample, sample_of
from yieldsat.core.learning.data.splits import Fold, folds_of
from yieldsat.core.learning.evaluation.metrics import Tally, paired_difference, scores_of
from yieldsat.core.learning.features.temporal import Timeline
from yieldsat.core.learning.models.auto.feature_table import table_of
from yieldsat.core.learning.training import prepare_lesson

from .harness import DATA, Figure

CPU, SEEDS = torch.device("cpu"), (0, 1, 2)
TARGETS = {"pixel_r2": 0.46, "field_r2": -np.inf, "within_r2": 0.33}


def by_lightgbm(fold: Fold) -> Iterator[Tally]:
    lesson = prepare_lesson(fold.train, Recipe(), CPU)
    crops = list(lesson.scale.averages)

    def table(sample: Sample) -> np.ndarray:
        timeline = Timeline.of(sample.pixels.signals, Outlook.at_lead(lesson.end(sample), 0))
        crop = crops.index(sample.example.crop)
        return table_of(timeline, sample.pixels.layout, crop, len(crops)).T.numpy()

    yields = np.concatenate([each.yields for each in lesson.samples])
    taught = lightgbm.Dataset(np.vstack(list(map(table, lesson.samples))), yields)
    model = lightgbm.train({"verbose": -1}, taught)
    for example in fold.test:
        sample = sample_of(example, 2048, (), CPU)
        yield Tally.of(
            example.id, example.field_id, sample.yields.numpy(), model.predict(table(sample))
        )


def evaluated(farm: Path, examples: list[Example], **settings: object) -> tuple[dict, dict]:
    """Each model's tallies, and the first one's intervals."""
    output, grounds = farm.with_name("evaluation"), {each.id: each.field_id for each in examples}
    yieldsat.evaluate(farm, output=output, through_season=False, device="cpu", **settings)
    tallies = defaultdict(list)
    pixels = pd.read_parquet(output / "predictions.parquet")
    for (model, season), own in pixels.groupby(["model", "season"]):
        values = own[["observed", "predicted"]].to_numpy().T
        tallies[model].append(Tally.of(season, grounds[season], *values))
    return tallies, json.loads((output / "metrics.json").read_bytes())["results"][0]["intervals"]


def measure() -> Iterator[Figure]:
    tallies, intervals = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        farm = freising_farm(DATA, Path(folder) / "farm")
        examples = examples_of(farm.seasons())
        for seed in SEEDS:
            found, bounds = evaluated(farm.folder, examples, model="auto, lstm, 3d-lstm", seed=seed)
            folds = folds_of(examples, "field", 10, seed)
            found["LightGBM"] = [each for fold in folds for each in by_lightgbm(fold)]
            for model, own in found.items():
                tallies[model].append([replace(t, season=f"{t.season} {seed}") for t in own])
            intervals["at harvest"].append(bounds)
            intervals["on 15 May"].append(
                evaluated(farm.folder, examples, as_of="05-15", seed=seed)[1]
            )

    for model, by_seed in tallies.items():
        scores = pd.DataFrame(map(scores_of, by_seed)).mean()
        for name, target in TARGETS.items():
            least = target if model == "auto" else -np.inf
            yield Figure(f"{model} {name}", scores[name], "", at_least=least)
    pooled = {
        model: [each for own in by_seed for each in own] for model, by_seed in tallies.items()
    }
    for model in sorted(pooled.keys() - {"auto"}):
        differences = paired_difference(pooled["auto"], pooled[model])
        for name in ("pixel_r2", "within_r2"):
            gain, low, high = differences[name]
            yield Figure(f"{name} over {model} ({low:.3f} to {high:.3f})", gain, "", at_least=0)
    for when, by_seed in intervals.items():
        own = pd.DataFrame(by_seed).mean()
        yield Figure(
            f"pixels covered {when}", own["pixel_coverage"], "", at_least=0.87, at_most=0.93
        )
        yield Figure(f"fields covered {when}", own["field_coverage"], "")
        narrower = own["pixel_width"] / own["baseline_width"]
        yield Figure(f"width {when}, as a share of the crop average's", narrower, "", at_most=1)
