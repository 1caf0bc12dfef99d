"""The plain, patch-by-patch 3D-LSTM, taken from a farm to a model and to written rasters."""

from pathlib import Path

import numpy as np
import torch
from support.plain_3d_lstm import Patches, Plain, predict, train

from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.mosaic import write_mosaic
from yieldsat.core.gis.rasters import Raster
from yieldsat.core.learning.config import Recipe
from yieldsat.core.learning.data.dataset import examples_of
from yieldsat.core.learning.data.loader import observe
from yieldsat.core.learning.data.sampling import Sample
from yieldsat.core.learning.data.training_set import Lesson
from yieldsat.core.learning.models.networks.encoding import Encoder
from yieldsat.core.learning.models.networks.estimator import parted_by_field
from yieldsat.core.learning.models.networks.training import batch_size, new_network
from yieldsat.core.learning.trained_model import Model
from yieldsat.core.learning.training import prepare_lesson

__all__ = ["Plain", "predict"]


def lesson_of(farm: Farm, device: str = "cpu", **recipe: int) -> Lesson:
    own = Recipe(model="3d-lstm", **recipe)
    return prepare_lesson(examples_of(farm.seasons()), own, torch.device(device))


def patches_of(
    sample: Sample, lesson: Lesson, encoder: Encoder, augmented: bool = False
) -> Patches:
    field, yields = sample.example.load(())
    scores = lesson.scale.score(yields, field.crop)
    return Patches(field, encoder, lesson.end(sample), scores, augmented)


def train_plainly(lesson: Lesson, seed: int = 0) -> Plain:
    """On the same fields, in batches of the same size, as the product."""
    encoder, (taught, checked) = Encoder.fit(lesson), parted_by_field(lesson)
    size = batch_size(new_network(lesson.recipe, ()), sum(each.labelled for each in taught))
    return train(
        [patches_of(each, lesson, encoder, augmented=True) for each in taught],
        [patches_of(each, lesson, encoder) for each in checked],
        lesson.recipe.epochs,
        size,
        seed,
        lesson.device,
    )


def predict_plainly(model: Model, members: list[Plain], farm: Farm, output: Path) -> None:
    def rasters():
        for season in farm.seasons():
            field = observe(season, ())
            patches = Patches(field, model.estimator.encoder, model.end(field))
            yields = np.full(field.mask.shape, np.nan, np.float32)
            yields[patches.wanted] = model.scale.tonnes(predict(members, patches), season.crop)
            yield Raster(season.grid, {"yield": yields})

    write_mosaic(output, rasters())
