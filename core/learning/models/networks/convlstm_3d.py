"""The paper's 3D-ConvLSTM: a convolution of each step, then an LSTM whose gates convolve."""

import torch
from torch import Tensor, nn

from ...config import Recipe
from .base import AUGMENTED, Inputs, Regressor
from .layers import Embedding, Norm


class Network(Regressor):
    schedule = AUGMENTED
    halo = 1
    block = 8

    def __init__(self, recipe: Recipe, modalities: tuple[str, ...]) -> None:
        super().__init__(recipe, modalities)
        width = recipe.channels
        self.embedding = Embedding(modalities, width, 3)
        self.activation = nn.Sequential(Norm(width), nn.LeakyReLU(inplace=True))
        self.gates = nn.Conv2d(2 * width, 4 * width, recipe.kernel, padding=recipe.kernel // 2)
        self.head = nn.Linear(width, 1)

    def forward(self, inputs: Inputs) -> Tensor:
        steps = self.activation(self.embedding(inputs).permute(3, 0, 1, 2, 4).contiguous())
        hidden = cell = torch.zeros_like(steps[0])
        for step, dated in zip(steps[1:], inputs.dated.T[1:, :, None, None, None], strict=True):
            both = torch.cat([step, hidden], -1).permute(0, 3, 1, 2)
            admit, keep, news, show = self.gates(both).permute(0, 2, 3, 1).chunk(4, -1)
            # A step without a scene leaves the state as it is.
            cell = torch.where(dated, keep.sigmoid() * cell + admit.sigmoid() * news.tanh(), cell)
            hidden = torch.where(dated, show.sigmoid() * cell.tanh(), hidden)
        return self.head(inputs.pick(hidden)).T
