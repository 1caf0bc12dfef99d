"""The paper's LSTM: one pixel's 24 steps through two layers of 128."""

import torch
from torch import Tensor

from ...config import Recipe
from .base import CHANNELS, Inputs, Regressor
from .layers import Recurrent, head


class Network(Regressor):
    def __init__(self, recipe: Recipe, modalities: tuple[str, ...]) -> None:
        super().__init__(recipe, modalities)
        self.recurrent = Recurrent(sum(CHANNELS[name] for name in ("sentinel2", *modalities)), 128)
        self.head = head(128)

    def forward(self, inputs: Inputs) -> Tensor:
        block = inputs.block_of
        channels = [inputs.pick(inputs.series.permute(0, 2, 3, 1, 4))]
        if inputs.weather is not None:
            channels.append(inputs.weather[inputs.season[block]])
        dated = inputs.dated[block, :, None]
        channels += [inputs.pick(inputs.static[name])[:, None] * dated for name in self.static]
        return self.head(self.recurrent.over(torch.cat(channels, -1), inputs)).T
