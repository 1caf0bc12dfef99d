"""Multi-modal gated fusion: a gate reads all modalities' vectors and weighs them for each pixel."""

import torch
from torch import Tensor, nn

from ...config import Recipe
from .base import AUGMENTED, CHANNELS, Inputs, Regressor
from .layers import Recurrent, presence

WIDTH = 64


class Network(Regressor):
    schedule = AUGMENTED

    def __init__(self, recipe: Recipe, modalities: tuple[str, ...]) -> None:
        super().__init__(recipe, modalities)
        self.imagery = Recurrent(CHANNELS["sentinel2"], WIDTH)
        self.weather = Recurrent(CHANNELS["weather"], WIDTH) if "weather" in modalities else None
        self.encoders = nn.ModuleDict({n: _perceptron(CHANNELS[n], WIDTH) for n in self.static})
        self.gate = nn.Linear(WIDTH * (1 + len(modalities)), 1 + len(modalities))
        self.head = _perceptron(WIDTH, 1)

    def forward(self, inputs: Inputs) -> Tensor:
        found = [self.imagery.over(inputs.pick(inputs.series.permute(0, 2, 3, 1, 4)), inputs)]
        found += [self.weather.daily(inputs)] if self.weather else []
        found += [own(inputs.pick(inputs.static[name])) for name, own in self.encoders.items()]
        present = presence(inputs, self.modalities)
        vectors = torch.stack(found, 1) * present[..., None]
        weights = self.gate(vectors.flatten(1)).masked_fill(~present, -torch.inf).softmax(1)
        return torch.cat([self.head((weights[..., None] * vectors).sum(1)), weights], 1).T


def _perceptron(channels: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(channels, WIDTH), nn.ReLU(), nn.Linear(WIDTH, outputs))
