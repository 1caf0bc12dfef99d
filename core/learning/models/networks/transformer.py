"""A Transformer over one pixel's dated steps. The paper gives no sizes, so these are ours."""

import torch
from torch import Tensor, nn

from ....common.steps import STEPS
from ...config import Recipe
from .base import Inputs, Regressor
from .layers import Embedding, head

WIDTH = 64


class Network(Regressor):
    def __init__(self, recipe: Recipe, modalities: tuple[str, ...]) -> None:
        super().__init__(recipe, modalities)
        self.embedding = Embedding(modalities, WIDTH, 1)
        angles = torch.arange(STEPS)[:, None] / 100 ** torch.linspace(0, 1, WIDTH // 2)
        self.positions = nn.Buffer(torch.cat([angles.sin(), angles.cos()], 1), persistent=False)
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, 0.1, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = head(WIDTH)

    def forward(self, inputs: Inputs) -> Tensor:
        steps = inputs.pick(self.embedding(inputs))[:, 1:]
        steps = steps + self.positions[inputs.skipped :][: steps.shape[1]]
        dated = inputs.dated[inputs.block_of, 1:]
        encoded = self.encoder(steps, src_key_padding_mask=~dated) * dated[..., None]
        return self.head(encoded.sum(1) / dated.sum(1, keepdim=True)).T
