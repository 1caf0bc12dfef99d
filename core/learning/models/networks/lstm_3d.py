"""The paper's 3D-LSTM: a 5 × 5 neighbourhood at each step, then an LSTM."""

from torch import Tensor

from ...config import Recipe
from .base import AUGMENTED, Inputs, Regressor
from .layers import SpaceTime, head


class Network(Regressor):
    schedule = AUGMENTED
    halo = 2

    def __init__(self, recipe: Recipe, modalities: tuple[str, ...]) -> None:
        super().__init__(recipe, modalities)
        self.body = SpaceTime(modalities)
        self.head = head(64)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.head(self.body(inputs)).T
