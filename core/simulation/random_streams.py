"""Random numbers that depend on what they are for, not on the order in which they are drawn."""

import zlib
from dataclasses import dataclass

import numpy as np

from ..common.grid import Grid

WAVES = 48


@dataclass(frozen=True)
class RandomStream:
    key: tuple[int, ...]

    def child(self, *names: object) -> "RandomStream":
        return RandomStream((*self.key, *(zlib.crc32(str(name).encode()) for name in names)))

    def generator(self, *names: object) -> np.random.Generator:
        return np.random.default_rng(self.child(*names).key)

    def normal(self, name: str) -> float:
        return float(self.generator(name).standard_normal())

    def pattern(self, name: str, grid: Grid, metres: tuple[float, float]) -> np.ndarray:
        """A smooth surface of unit variance, with wavelengths in this range.

        It is a sum of waves over map coordinates, so overlapping grids agree where they meet.
        """
        random = self.generator(name)
        shortest, longest = np.log(metres)
        frequency = 2 * np.pi / np.exp(random.uniform(shortest, longest, WAVES))
        direction, phase = random.uniform(0, 2 * np.pi, (2, WAVES))
        across = np.outer(frequency * np.cos(direction), grid.x)
        down = np.outer(grid.y, frequency * np.sin(direction)) + phase
        waves = np.cos(down) @ np.cos(across) - np.sin(down) @ np.sin(across)
        return (waves * np.sqrt(2 / WAVES)).astype(np.float32)


def drift(length: int, memory: int, random: np.random.Generator) -> np.ndarray:
    """A series of noise with unit variance that changes over about `memory` steps."""
    noise = random.standard_normal(length + memory - 1)
    return np.convolve(noise, np.full(memory, memory**-0.5), "valid")
