"""Attention-based feature fusion: a learned query weighs one vector for each modality."""

import torch
from torch import Tensor, nn

from ...config import Recipe
from .base import AUGMENTED, CHANNELS, Inputs, Regressor
from .layers import Norm, Recurrent, SpaceTime, Window, presence

WIDTH = 64


class Network(Regressor):
    schedule = AUGMENTED
    halo = 2

    def __init__(self, recipe: Recipe, modalities: tuple[str, ...]) -> None:
        super().__init__(recipe, modalities)
        self.imagery = SpaceTime(())
        self.weather = Recurrent(CHANNELS["weather"], WIDTH) if "weather" in modalities else None
        self.windows = nn.ModuleDict({n: Window(CHANNELS[n], WIDTH, 5) for n in self.static})
        self.encoders = nn.ModuleList(
            nn.Sequential(nn.Linear(WIDTH, WIDTH), Norm(WIDTH), nn.ReLU())
            for _ in range(1 + len(modalities))
        )
        self.query = nn.Parameter(torch.zeros(WIDTH))
        self.keys, self.values = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.dropout = nn.Dropout(0.2)
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, inputs: Inputs) -> Tensor:
        raw = [self.imagery(inputs), *([self.weather.daily(inputs)] if self.weather else [])]
        raw += [inputs.pick(own(inputs.static[n])).relu() for n, own in self.windows.items()]
        vectors = torch.stack([own(each) for own, each in zip(self.encoders, raw, strict=True)], 1)
        logits = self.keys(vectors) @ self.query / WIDTH**0.5
        weights = logits.masked_fill(~presence(inputs, self.modalities), -torch.inf).softmax(1)
        pooled = (self.dropout(weights)[..., None] * self.values(vectors)).sum(1)
        return torch.cat([self.head(pooled), weights], 1).T
