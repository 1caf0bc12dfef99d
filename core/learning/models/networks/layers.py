"""Layers that several networks share. Channels come last throughout."""

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

from .base import CHANNELS, STATIC, Batch, last_true


class Conv(nn.Conv2d):
    """An unpadded convolution over (..., y, x, channel)."""

    def forward(self, blocks: Tensor) -> Tensor:
        if blocks.shape[-3:-1] == self.kernel_size:  # one output pixel: a plain product is faster
            weight = self.weight.permute(0, 2, 3, 1).flatten(1)
            return F.linear(blocks.flatten(-3), weight, self.bias)[..., None, None, :]
        planes = super().forward(blocks.flatten(0, -4).permute(0, 3, 1, 2))
        return planes.permute(0, 2, 3, 1).unflatten(0, blocks.shape[:-3])


class BatchNorm(nn.BatchNorm1d):
    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.flatten(0, -2)).view_as(values)


class Embedding(nn.Module):
    """A convolution over all channels of each step, the repeated ones of input fusion included.

    It is linear, so the static channels are convolved once and not at every step.
    """

    def __init__(self, modalities: tuple[str, ...], width: int, kernel: int) -> None:
        super().__init__()
        self.series = Conv(CHANNELS["sentinel2"], width, kernel)
        self.static = nn.ModuleDict(
            {n: Conv(CHANNELS[n], width, kernel, bias=False) for n in STATIC if n in modalities}
        )
        self.weather = None
        if "weather" in modalities:
            self.weather = nn.Linear(CHANNELS["weather"], width, bias=False)

    def forward(self, batch: Batch) -> Tensor:
        """(block, y, x, step, width)"""
        result = self.series(batch.series).permute(0, 2, 3, 1, 4)
        if self.static:
            static = torch.stack([conv(batch.static[name]) for name, conv in self.static.items()])
            result = result + static.sum(0)[..., None, :] * batch.dated[:, None, None, :, None]
        if self.weather is not None:
            result = result + self.weather(batch.weather)[batch.season][:, None, None]
        return result


class Recurrent(nn.Module):
    """Two LSTM layers, read at each sequence's last dated step."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channels, width, 2)

    def forward(self, sequences: Tensor, last: Tensor, state: list[Tensor] | None = None) -> Tensor:
        """(sequence, step, channel) to (sequence, width)."""
        outputs, _ = self.lstm(sequences.transpose(0, 1), state)
        return outputs[last, torch.arange(len(last), device=last.device)]

    def encode_steps(self, sequences: Tensor, batch: Batch) -> Tensor:
        """Encode each wanted pixel. The skipped steps are equal for all, so they are run once."""
        state = None
        if batch.skipped:
            _, shared = self.lstm(sequences[:1, :1].expand(batch.skipped, 1, -1))
            state = [part.expand(-1, len(sequences), -1).contiguous() for part in shared]
        return self(sequences[:, 1:], last_true(batch.dated)[batch.block_of] - 1, state)

    def encode_weather(self, batch: Batch) -> Tensor:
        """Encode each wanted pixel's daily weather, running the LSTM once for each season."""
        assert batch.weather is not None
        by_season = self(batch.weather, last_true(batch.weather[..., -1] > 0))
        return by_season[batch.season[batch.block_of]]


class SpaceTime(nn.Module):
    """The 3D-LSTM's body: a 5 × 5 convolution of each step, then an LSTM."""

    def __init__(self, modalities: tuple[str, ...], width: int) -> None:
        super().__init__()
        self.embedding = Embedding(modalities, width, 5)
        self.activation = nn.Sequential(BatchNorm(width), nn.LeakyReLU(inplace=True))
        self.recurrent = Recurrent(width, width)

    def forward(self, batch: Batch) -> Tensor:
        steps = self.activation(batch.pick(self.embedding(batch)))
        return self.recurrent.encode_steps(steps, batch)


def regression_head(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, 128), BatchNorm(128), nn.ReLU(), nn.Linear(128, 1))


def has_modality(batch: Batch, modalities: tuple[str, ...]) -> Tensor:
    """(wanted pixel, modality), Sentinel-2 first: whether its block has that modality."""
    flags = [torch.ones_like(batch.dated[:, 0])]
    for name in modalities:
        if name in batch.static:
            flags.append(batch.static[name][..., -1].flatten(1).amax(1) > 0)
        elif batch.weather is not None:
            flags.append((batch.weather[..., -1].amax(1) > 0)[batch.season])
    return torch.stack(flags, 1)[batch.block_of]
