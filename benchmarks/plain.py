"""The plain, patch-by-patch 3D-LSTM, taken from a farm to a model and to written rasters."""

from pathlib import Path

import numpy as np
import torch
from support.plain_3d_lstm import Patches, Plain, predict, train

from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.mosaic import write_mosaic
from yieldsat.core.gis.rasters import Raster
from yieldsat.core.learning.config import ModelConfig
from yieldsat.core.learning.data.dataset import build_dataset
from yieldsat.core.learning.data.loader import load_field
from yieldsat.core.learning.data.sampling import PixelSample
from yieldsat.core.learning.data.training_set import TrainingSet
from yieldsat.core.learning.models.networks.encoding import InputEncoder
from yieldsat.core.learning.models.networks.loader import train_validation_split
from yieldsat.core.learning.models.networks.training import batch_size, new_network
from yieldsat.core.learning.trained_model import Model
from yieldsat.core.learning.training import build_training_set

__all__ = ["Plain", "predict"]


def training_set_of(farm: Farm, device: str = "cpu", **settings: int) -> TrainingSet:
    config = ModelConfig(model="3d-lstm", **settings)
    return build_training_set(build_dataset(farm.seasons()), config, torch.device(device))


def patches_of(
    sample: PixelSample, train_set: TrainingSet, encoder: InputEncoder, augmented: bool = False
) -> Patches:
    field, yields = sample.season.load(())
    scores = train_set.scaler.transform(yields, field.crop)
    return Patches(field, encoder, train_set.horizon(sample).end, scores, augmented)


def train_plainly(train_set: TrainingSet, seed: int = 0) -> Plain:
    """On the same fields, in batches of the same size, as the product."""
    encoder, (train_data, validation_data) = (
        InputEncoder.fit(train_set),
        train_validation_split(train_set),
    )
    size = batch_size(
        new_network(train_set.config, ()), sum(sample.map_pixels for sample in train_data)
    )
    return train(
        [patches_of(sample, train_set, encoder, augmented=True) for sample in train_data],
        [patches_of(sample, train_set, encoder) for sample in validation_data],
        train_set.config.epochs,
        size,
        seed,
        train_set.device,
    )


def predict_plainly(model: Model, members: list[Plain], farm: Farm, output: Path) -> None:
    def rasters():
        for season in farm.seasons():
            field = load_field(season, ())
            patches = Patches(field, model.estimator.encoder, model.end(field))
            yields = np.full(field.mask.shape, np.nan, np.float32)
            yields[patches.wanted] = model.scaler.inverse_transform(
                predict(members, patches), season.crop
            )
            yield Raster(season.grid, {"yield": yields})

    write_mosaic(output, rasters())
