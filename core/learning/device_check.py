"""Checking a GPU against the processor, because some return wrong values without any error.

Both run the models' own code on made-up fields, with batches of the size that training uses.
Whole models cannot be compared, because training magnifies harmless differences in rounding.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import numpy as np
import torch
from torch import Tensor, nn

from ..common.covariates import SOIL, TERRAIN, WEATHER
from ..common.scenes import BANDS, SCL_CLOUD, SCL_VEGETATION, Scenes
from .config import FEATURE_FUSION, MODALITIES, NETWORKS, ModelConfig
from .data.crop_calendar import CropCalendar
from .data.field_data import DailyWeather, FieldData, RasterStack
from .data.labelled_season import LabelledSeason
from .data.sampling import sample_pixels
from .data.training_set import TargetScaler, TrainingSet
from .features.covariates import split_by_modality, static_features
from .features.temporal import TemporalFeatures
from .models.auto.boosting import BoostingParameters, fit_boosted_trees
from .models.auto.feature_table import feature_table
from .models.auto.ridge import MAX_ROWS, fit_ridge
from .models.auto.stacking import PixelGroups, Stacker, StackerInputs, training_masks
from .models.networks.base import Batch, Regressor
from .models.networks.encoding import InputEncoder
from .models.networks.estimator import NetworkEnsemble
from .models.networks.shard import Shard, pack_tiles
from .models.networks.training import new_network, new_optimiser, seeded
from .uncertainty.novelty import NoveltyDetector

# Tolerances, as shares of a result's largest value. Rounding can switch a ReLU, and its gradient.
VALUES, GRADIENTS = 0.001, 0.02
# One batch holds both fields in all scenes, so some gradients are sums of over 32,768 terms.
FIELDS, SIDE, SCENES = 2, 33, 20
SEEDING, HARVEST = date(2021, 10, 1), date(2022, 7, 20)

# What is computed, in words for the user; its tolerance; and its values.
Results = Iterator[tuple[str, float, list[Tensor]]]


def find_fault(device: torch.device) -> str:
    """The first thing that the device gets wrong, or "" if there is none."""
    try:
        pairs = zip(_results(torch.device("cpu")), _results(device), strict=True)
        for (work, tolerance, expected), (_, _, actual) in pairs:
            for right, tensor in zip(expected, actual, strict=True):
                if not (tensor.cpu() - right).abs().max() <= tolerance * right.abs().max():
                    return f"its values differ from the processor's in {work}"
    except Exception as error:  # drivers and missing kernels raise many kinds
        return f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".")
    return ""


def _results(device: torch.device) -> Results:
    # The models avoid this known fault of Apple's GPU, but torch's own layers may not.
    square = torch.rand(64, 64, generator=torch.Generator().manual_seed(0)).to(device)
    wide = square.new_zeros(64, 128)
    torch.mm(square, square, out=wide[:, :64])
    yield "a matrix product", VALUES, [wide]

    dataset = map(_random_season, range(FIELDS))
    drawn = (sample_pixels(season, SIDE**2, MODALITIES, device) for season in dataset)
    samples = list(filter(None, drawn))
    fitted = CropCalendar([]), TargetScaler.fit(samples)
    train_set = TrainingSet(ModelConfig(), samples, MODALITIES, *fitted, (0,), False, device)
    yield from _auto_results(train_set)
    for name in NETWORKS:
        config = ModelConfig(model=name if name in FEATURE_FUSION else f"{name}-fusion")
        yield from _network_results(replace(train_set, config=config))


def _auto_results(train_set: TrainingSet) -> Results:
    (sample, horizon), device = train_set.at_lead(0)[0], train_set.device
    pixels, temporal = sample.pixels, TemporalFeatures.of(sample.pixels, horizon)
    features = feature_table(temporal, "wheat", ["wheat"])
    novelty = NoveltyDetector.fit(train_set, MODALITIES)("wheat", temporal)
    # Squared, since the root of a distance near 0 magnifies rounding.
    yield "reading scenes", VALUES, [pixels.anomalies, features, novelty.square()]

    # As many rows as a large farm has, in ten seasons in five folds.
    rows, seasons = torch.arange(MAX_ROWS, device=device), torch.arange(10, device=device)
    pixel, groups = rows % SIDE**2, PixelGroups(rows % len(seasons), len(seasons))
    table, target = features[::16, pixel], train_set.scaler.transform(sample.yields, "wheat")[pixel]
    folds = seasons % 5
    masks = training_masks(folds[groups.index])
    ridge, predictions = fit_ridge(table, target, masks, penalties=(0.3,))
    yield "ridge regression", VALUES, [ridge(table), predictions]

    # Whole numbers, so that rounding cannot change which side of a split a row falls on.
    whole = torch.randint(9, table.shape, generator=torch.Generator().manual_seed(0)).float()
    whole, start, weights = whole.to(device), target.new_zeros(()), torch.ones(len(table))
    settings = BoostingParameters(trees=2, depth=6, learning_rate=0.5)
    trees, by_model, _ = fit_boosted_trees(whole, whole[0] / 4, masks, start, weights, settings, 0)
    yield "boosted trees", VALUES, [trees(whole), by_model]

    static = split_by_modality(static_features(pixels, MODALITIES)[:, pixel], MODALITIES)
    inputs = StackerInputs(groups, torch.stack([ridge(table), *table[:3]]), table[0], static, None)
    yield "blending", VALUES, [Stacker.fit(inputs, target, folds, seasons)[1]]


def _network_results(train_set: TrainingSet) -> Results:
    (sample, horizon), device = train_set.at_lead(0)[0], train_set.device
    encoder, name = InputEncoder.fit(train_set), train_set.config.network
    packed = (pack_tiles(sample, train_set, encoder, torch.float16) for sample in train_set.samples)
    shard = Shard([tile for tiles in packed for tile in tiles], device)
    with seeded(0, device):
        network = new_network(train_set.config, MODALITIES).to(device).eval()
        shape = (network.schedule.batch_size, network.block, network.halo)
        inputs, targets = next(shard.batches(*shape, network.schedule.augmented))
    (tile,) = sample.season.load(MODALITIES)[0].tiles()
    predictions = NetworkEnsemble(encoder, [network], {}).predict(tile, tile.core, horizon)
    yield f"predicting with {name}", VALUES, [predictions]
    yield f"training {name}", GRADIENTS, _training_step(network, inputs, targets)


@torch.enable_grad()
def _training_step(network: Regressor, inputs: Batch, targets: Tensor) -> list[Tensor]:
    # Dropout stays off, because each device draws other numbers.
    for module in network.modules():
        if isinstance(module, nn.LSTM | nn.BatchNorm1d):
            module.train()
    # Some faults read past the end of a tensor, which does no harm while memory holds zeros.
    torch.full((2**24,), torch.nan, device=targets.device)
    nn.functional.mse_loss(network(inputs)[0], targets).backward()
    weights = list(network.parameters())
    gradients = torch.cat([weight.grad.ravel() for weight in weights if weight.grad is not None])
    before = torch.cat([weight.detach().ravel() for weight in weights])
    new_optimiser(network).step()
    step = torch.cat([weight.detach().ravel() for weight in weights]) - before
    # Adam takes a full step even where a gradient is only rounding, so weigh each by its gradient.
    return [gradients, step * gradients]


def _random_season(seed: int) -> LabelledSeason:
    """A field of random values, whose yield follows its near infrared."""
    random, shape = np.random.default_rng(seed), (SIDE, SIDE)
    scenes = Scenes(
        np.datetime64(SEEDING) + 14 * np.arange(1, SCENES + 1),
        random.integers(200, 2400, (SCENES, len(BANDS), *shape), np.uint16),
        np.where(random.random((SCENES, *shape)) < 0.1, SCL_CLOUD, SCL_VEGETATION),
    )
    static = {
        name: random.random((len(bands), *shape), np.float32)
        for name, bands in (("soil", SOIL), ("terrain", TERRAIN))
    }
    daily = random.random(((HARVEST - SEEDING).days, len(WEATHER)), np.float32)
    layers, mask = RasterStack(scenes, static), np.ones(shape, bool)
    weather = DailyWeather(SEEDING, daily)
    field = FieldData("wheat", 2022, SEEDING, False, (11, 48), mask, weather, lambda _: layers)
    yields = scenes.reflectance[:, BANDS.index("B08")].mean(0, dtype=np.float32) / 200
    return LabelledSeason(
        ground=str(seed),
        due=HARVEST,
        id="check",
        field="check",
        field_id=str(seed),
        crop="wheat",
        country="",
        region="",
        year=2022,
        seeding=SEEDING,
        harvest=HARVEST,
        southern=False,
        simulated=True,
        grid=None,
        sources={},
        version="",
        load=lambda _: (field, yields),
    )
