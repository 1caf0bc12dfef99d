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
from yieldsat.core.learning.config import ModelConfig
from yieldsat.core.learning.data.dataset import build_dataset
from yieldsat.core.learning.data.labelled_season import LabelledSeason
from yieldsat.core.learning.data.sampling import PixelSample, sample_pixels
from yieldsat.core.learning.data.splits import Fold, make_folds
from yieldsat.core.learning.evaluation.metrics import (
    ErrorStatistics,
    compute_metrics,
    paired_difference,
)
from yieldsat.core.learning.features.temporal import TemporalFeatures
from yieldsat.core.learning.models.auto.feature_table import feature_table
from yieldsat.core.learning.training import build_training_set

from .harness import DATA, Figure

CPU, SEEDS = torch.device("cpu"), (0, 1, 2)
TARGETS = {"pixel_r2": 0.46, "field_r2": -np.inf, "within_r2": 0.33}


def by_lightgbm(fold: Fold) -> Iterator[ErrorStatistics]:
    train_set = build_training_set(fold.train, ModelConfig(), CPU)
    crops = list(train_set.scaler.averages)

    def table(sample: PixelSample) -> np.ndarray:
        temporal = TemporalFeatures.of(sample.pixels, train_set.horizon(sample))
        return feature_table(temporal, sample.season.crop, crops).T.numpy()

    yields = np.concatenate([sample.yields for sample in train_set.samples])
    train_data = lightgbm.Dataset(np.vstack(list(map(table, train_set.samples))), yields)
    model = lightgbm.train({"verbose": -1}, train_data)
    for season in fold.test:
        sample = sample_pixels(season, 2048, (), CPU)
        yield ErrorStatistics.of(
            season.id, season.field_id, sample.yields.numpy(), model.predict(table(sample))
        )


def evaluated(farm: Path, dataset: list[LabelledSeason], **settings: object) -> tuple[dict, dict]:
    """Each model's error statistics, and the first one's intervals."""
    output, field_ids = (
        farm.with_name("evaluation"),
        {season.id: season.field_id for season in dataset},
    )
    yieldsat.evaluate(farm, output=output, through_season=False, device="cpu", **settings)
    statistics = defaultdict(list)
    pixels = pd.read_parquet(output / "predictions.parquet")
    for (model, season), rows in pixels.groupby(["model", "season"]):
        values = rows[["observed", "predicted"]].to_numpy().T
        statistics[model].append(ErrorStatistics.of(season, field_ids[season], *values))
    return statistics, json.loads((output / "metrics.json").read_bytes())["results"][0]["intervals"]


def measure() -> Iterator[Figure]:
    statistics, intervals = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        farm = freising_farm(DATA, Path(folder) / "farm")
        dataset = build_dataset(farm.seasons())
        for seed in SEEDS:
            found, bounds = evaluated(farm.folder, dataset, model="auto, lstm, 3d-lstm", seed=seed)
            folds = make_folds(dataset, "field", 10, seed)
            found["LightGBM"] = [errors for fold in folds for errors in by_lightgbm(fold)]
            for model, by_season in found.items():
                statistics[model].append(
                    [replace(errors, season=f"{errors.season} {seed}") for errors in by_season]
                )
            intervals["at harvest"].append(bounds)
            intervals["on 15 May"].append(
                evaluated(farm.folder, dataset, as_of="05-15", seed=seed)[1]
            )

    for model, by_seed in statistics.items():
        scores = pd.DataFrame(map(compute_metrics, by_seed)).mean()
        for name, target in TARGETS.items():
            least = target if model == "auto" else -np.inf
            yield Figure(f"{model} {name}", scores[name], "", at_least=least)
    pooled = {
        model: [errors for by_season in by_seed for errors in by_season]
        for model, by_seed in statistics.items()
    }
    for model in sorted(pooled.keys() - {"auto"}):
        differences = paired_difference(pooled["auto"], pooled[model])
        for name in ("pixel_r2", "within_r2"):
            gain, low, high = differences[name]
            yield Figure(f"{name} over {model} ({low:.3f} to {high:.3f})", gain, "", at_least=0)
    for when, by_seed in intervals.items():
        means = pd.DataFrame(by_seed).mean()
        yield Figure(
            f"pixels covered {when}", means["pixel_coverage"], "", at_least=0.87, at_most=0.93
        )
        yield Figure(f"fields covered {when}", means["field_coverage"], "")
        narrower = means["pixel_width"] / means["baseline_width"]
        yield Figure(f"width {when}, as a share of the crop average's", narrower, "", at_most=1)
