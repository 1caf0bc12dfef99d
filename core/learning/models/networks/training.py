"""Training one network."""

import importlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

from ....common import progress
from ...config import NETWORKS, Recipe
from ...devices import has_fast_bfloat16
from .base import Inputs, Regressor
from .loader import Feed

# The paper's batches suit millions of pixels. A small farm still gets this many to an epoch.
MIN_BATCHES, MIN_BATCH = 32, 64
MIN_BLOCKS = 8  # a block's pixels are too alike to normalise a batch by
VALIDATION_PIXELS = 50_000

# After each epoch: the network and its validation loss.
Watcher = Callable[[Regressor, float], None]

_global_generator = threading.RLock()


def new_network(recipe: Recipe, modalities: tuple[str, ...]) -> Regressor:
    module = importlib.import_module(f"..{NETWORKS[recipe.network]}", __name__)
    return module.Network(recipe, modalities)


def new_optimiser(network: Regressor) -> torch.optim.Optimizer:
    return torch.optim.Adam(network.parameters(), network.schedule.rate, fused=True)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Torch's layers draw from one generator for the whole process, so they take turns."""
    # Saving a GPU's generator starts its driver, so leave alone any GPU that is not in use.
    with _global_generator, torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def train_network(
    taught: Feed, checked: Feed | None, epochs: int, seed: int, watcher: Watcher | None = None
) -> tuple[Regressor, int]:
    """The network of the epoch that did best on `checked`, or else the last; and that epoch."""
    lesson = taught.lesson
    with seeded(seed, lesson.device):
        network = new_network(lesson.recipe, lesson.modalities).to(lesson.device)
        schedule, optimiser = network.schedule, new_optimiser(network)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, patience=3)
        best_loss, best_epoch, best_state = torch.inf, epochs, None
        for epoch in range(1, epochs + 1):
            with progress.stage((epoch - 1) / epochs, epoch / epochs):
                run_epoch(network, taught, optimiser)
                loss = _validation_loss(network, checked) if checked else torch.nan
            if watcher:
                watcher(network, loss)
            if loss < best_loss:
                best_loss, best_epoch, best_state = loss, epoch, deepcopy(network.state_dict())
            elif epoch - best_epoch >= schedule.patience:
                break
            if checked and schedule.augmented:
                plateau.step(loss)
    network.load_state_dict(best_state or network.state_dict())
    return network.eval(), best_epoch


def batch_size(network: Regressor, pixels: int) -> int:
    smallest = max(MIN_BATCH, MIN_BLOCKS * network.block**2)
    return min(network.schedule.batch, max(pixels // MIN_BATCHES, smallest))


def run_epoch(network: Regressor, feed: Feed, optimiser: torch.optim.Optimizer) -> None:
    size, area = batch_size(network, feed.pixels), network.block**2
    share = min(max(MIN_BATCHES * size / feed.pixels, 1), area)
    shape = (size, network.block, network.halo, network.schedule.augmented, share)
    network.train()
    done = 0
    for store in feed.shuffled():
        for inputs, targets in store.batches(*shape):
            loss = F.mse_loss(scores_of(network, inputs), targets)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            done += size
            progress.advance(min(done / share / feed.pixels, 1), "Training")


def scores_of(network: Regressor, inputs: Inputs) -> Tensor:
    with torch.autocast("cpu", enabled=has_fast_bfloat16(inputs.series.device)):
        return network(inputs)[0].float()


@torch.no_grad()
def _validation_loss(network: Regressor, feed: Feed) -> float:
    network.eval()
    share = min(VALIDATION_PIXELS / feed.pixels, 1)
    same_pixels = torch.Generator().manual_seed(0)
    shape = (2048, network.block, network.halo, False, share, same_pixels)
    errors = [
        scores_of(network, inputs) - targets
        for store in feed.in_order()
        for inputs, targets in store.batches(*shape)
    ]
    return float(torch.cat(errors).square().mean())
