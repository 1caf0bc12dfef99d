"""Whether a GPU computes what the processor does. Some return wrong values without any error.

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
from .config import FEATURE_FUSION, MODALITIES, NETWORKS, Recipe
from .data.crop_calendar import Calendar
from .data.field_data import Layers, Observations, Weather
from .data.labelled_season import Example
from .data.sampling import sample_of
from .data.training_set import Lesson, Scale
from .features.covariates import split_rows, static_rows
from .features.temporal import Timeline
from .models.auto.boosting import Growth, boost
from .models.auto.feature_table import table_of
from .models.auto.ridge import MAX_ROWS, fit_ridge
from .models.auto.stacking import Evidence, Finish, Groups, taught_by
from .models.networks.base import Inputs, Regressor
from .models.networks.encoding import Encoder
from .models.networks.estimator import Ensemble
from .models.networks.shard import Store, pieces_of
from .models.networks.training import new_network, new_optimiser, seeded
from .uncertainty.novelty import Novelty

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
        for (work, tolerance, expected), (_, _, found) in pairs:
            for right, tensor in zip(expected, found, strict=True):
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

    drawn = (sample_of(_example(seed), SIDE**2, MODALITIES, device) for seed in range(FIELDS))
    samples = list(filter(None, drawn))
    scale = Scale.fit(samples)
    lesson = Lesson(Recipe(), samples, MODALITIES, Calendar([]), scale, (0,), False, device)
    yield from _auto_results(lesson)
    for name in NETWORKS:
        recipe = Recipe(model=name if name in FEATURE_FUSION else f"{name}-fusion")
        yield from _network_results(replace(lesson, recipe=recipe))


def _auto_results(lesson: Lesson) -> Results:
    (sample, outlook), device = lesson.visible(0)[0], lesson.device
    pixels, timeline = sample.pixels, Timeline.of(sample.pixels.signals, outlook)
    features = table_of(timeline, pixels.layout, 0, 1)
    novelty = Novelty.fit(lesson, MODALITIES)("wheat", pixels, timeline)
    # Squared, since the root of a distance near 0 magnifies rounding.
    yield "reading scenes", VALUES, [pixels.signals.departures, features, novelty.square()]

    # As many rows as a large farm has, dealt to ten seasons in five folds.
    rows, seasons = torch.arange(MAX_ROWS, device=device), torch.arange(10, device=device)
    pixel, groups = rows % SIDE**2, Groups(rows % len(seasons), len(seasons))
    table, target = features[::16, pixel], lesson.scale.score(sample.yields, "wheat")[pixel]
    folds = seasons % 5
    taught = taught_by(folds[groups.index])
    ridge, predictions = fit_ridge(table, target, taught, penalties=(0.3,))
    yield "ridge regression", VALUES, [ridge(table), predictions]

    # Whole numbers, so that rounding cannot change the answer to a tree's question.
    whole = torch.randint(9, table.shape, generator=torch.Generator().manual_seed(0)).float()
    whole, guess, odds = whole.to(device), target.new_zeros(()), torch.ones(len(table))
    trees, predictions, _ = boost(whole, whole[0] / 4, taught, guess, odds, Growth(2, 6, 0.5), 0)
    yield "boosted trees", VALUES, [trees(whole), predictions]

    static = split_rows(static_rows(pixels.static, MODALITIES, features)[:, pixel], MODALITIES)
    evidence = Evidence(groups, torch.stack([ridge(table), *table[:3]]), static, None)
    yield "blending", VALUES, [Finish.fit(evidence, target, folds, seasons)[1]]


def _network_results(lesson: Lesson) -> Results:
    (sample, outlook), device = lesson.visible(0)[0], lesson.device
    encoder, name = Encoder.fit(lesson), lesson.recipe.network
    parts = (pieces_of(sample, lesson, encoder, torch.float16) for sample in lesson.samples)
    store = Store([piece for pieces in parts for piece in pieces], device)
    with seeded(0, device):
        network = new_network(lesson.recipe, MODALITIES).to(device).eval()
        shape = (network.schedule.batch, network.block, network.halo, network.schedule.augmented)
        inputs, targets = next(store.batches(*shape))
    (tile,) = sample.example.load(MODALITIES)[0].tiles()
    answers = Ensemble(encoder, [network], {}).answer(tile, tile.core, outlook)
    yield f"predicting with {name}", VALUES, [answers]
    yield f"training {name}", GRADIENTS, _training_step(network, inputs, targets)


@torch.enable_grad()
def _training_step(network: Regressor, inputs: Inputs, targets: Tensor) -> list[Tensor]:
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


def _example(seed: int) -> Example:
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
    layers, mask = Layers(scenes, static), np.ones(shape, bool)
    field = Observations(
        "wheat", 2022, SEEDING, False, (11, 48), mask, Weather(SEEDING, daily), lambda _: layers
    )
    yields = scenes.reflectance[:, BANDS.index("B08")].mean(0, dtype=np.float32) / 200
    return Example(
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
