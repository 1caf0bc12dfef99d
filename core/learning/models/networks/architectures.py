"""The paper's six networks. Each one's `forward` is described by `Regressor`."""

import torch
from torch import Tensor, nn

from ....common.steps import STEPS
from ...config import ModelConfig
from .base import AUGMENTED, CHANNELS, Batch, Regressor
from .layers import BatchNorm, Conv, Embedding, Recurrent, SpaceTime, has_modality, regression_head

WIDTH = 64


class LSTM(Regressor):
    """One pixel's 24 steps through two layers of 128."""

    def build(self, config: ModelConfig, modalities: tuple[str, ...]) -> None:
        self.recurrent = Recurrent(sum(CHANNELS[name] for name in ("sentinel2", *modalities)), 128)
        self.head = regression_head(128)

    def forward(self, batch: Batch) -> Tensor:
        block = batch.block_of
        channels = [batch.pick(batch.series.permute(0, 2, 3, 1, 4))]
        if batch.weather is not None:
            channels.append(batch.weather[batch.season[block]])
        dated = batch.dated[block, :, None]
        channels += [batch.pick(batch.static[name])[:, None] * dated for name in self.static]
        return self.head(self.recurrent.encode_steps(torch.cat(channels, -1), batch)).T


class Transformer(Regressor):
    """Self-attention over one pixel's dated steps. The paper gives no sizes, so these are ours."""

    def build(self, config: ModelConfig, modalities: tuple[str, ...]) -> None:
        self.embedding = Embedding(modalities, WIDTH, 1)
        angles = torch.arange(STEPS)[:, None] / 100 ** torch.linspace(0, 1, WIDTH // 2)
        self.positions = nn.Buffer(torch.cat([angles.sin(), angles.cos()], 1), persistent=False)
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, 0.1, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = regression_head(WIDTH)

    def forward(self, batch: Batch) -> Tensor:
        steps = batch.pick(self.embedding(batch))[:, 1:]
        steps = steps + self.positions[batch.skipped :][: steps.shape[1]]
        dated = batch.dated[batch.block_of, 1:]
        encoded = self.encoder(steps, src_key_padding_mask=~dated) * dated[..., None]
        return self.head(encoded.sum(1) / dated.sum(1, keepdim=True)).T


class LSTM3D(Regressor):
    """A convolution of the 5 × 5 neighbourhood at each step, then an LSTM."""

    schedule, halo = AUGMENTED, 2

    def build(self, config: ModelConfig, modalities: tuple[str, ...]) -> None:
        self.body = SpaceTime(modalities, WIDTH)
        self.head = regression_head(WIDTH)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.body(batch)).T


class ConvLSTM3D(Regressor):
    """A convolution of each step, then an LSTM whose gates are convolutions."""

    schedule, halo, block = AUGMENTED, 1, 8

    def build(self, config: ModelConfig, modalities: tuple[str, ...]) -> None:
        width = config.channels
        self.embedding = Embedding(modalities, width, 3)
        self.activation = nn.Sequential(BatchNorm(width), nn.LeakyReLU(inplace=True))
        self.gates = nn.Conv2d(2 * width, 4 * width, config.kernel, padding=config.kernel // 2)
        self.head = nn.Linear(width, 1)

    def forward(self, batch: Batch) -> Tensor:
        steps = self.activation(self.embedding(batch).permute(3, 0, 1, 2, 4).contiguous())
        hidden = cell = torch.zeros_like(steps[0])
        for step, dated in zip(steps[1:], batch.dated.T[1:, :, None, None, None], strict=True):
            gates = self.gates(torch.cat([step, hidden], -1).permute(0, 3, 1, 2))
            input_gate, forget_gate, candidate, output_gate = gates.permute(0, 2, 3, 1).chunk(4, -1)
            updated = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
            # A step without a scene leaves the state as it is.
            cell = torch.where(dated, updated, cell)
            hidden = torch.where(dated, output_gate.sigmoid() * cell.tanh(), hidden)
        return self.head(batch.pick(hidden)).T


class AttentionFusion(Regressor):
    """Attention-based feature fusion (AFF): a learned query weighs one vector per modality."""

    schedule, halo = AUGMENTED, 2

    def build(self, config: ModelConfig, modalities: tuple[str, ...]) -> None:
        self.imagery = SpaceTime((), WIDTH)
        self.weather = Recurrent(CHANNELS["weather"], WIDTH) if "weather" in modalities else None
        self.windows = nn.ModuleDict({name: Conv(CHANNELS[name], WIDTH, 5) for name in self.static})
        self.encoders = nn.ModuleList(
            nn.Sequential(nn.Linear(WIDTH, WIDTH), BatchNorm(WIDTH), nn.ReLU())
            for _ in range(1 + len(modalities))
        )
        self.query = nn.Parameter(torch.zeros(WIDTH))
        self.keys, self.values = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.dropout = nn.Dropout(0.2)
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, batch: Batch) -> Tensor:
        raw = [self.imagery(batch), *([self.weather.encode_weather(batch)] if self.weather else [])]
        raw += [batch.pick(conv(batch.static[name])).relu() for name, conv in self.windows.items()]
        pairs = zip(self.encoders, raw, strict=True)
        vectors = torch.stack([encoder(vector) for encoder, vector in pairs], 1)
        logits = self.keys(vectors) @ self.query / WIDTH**0.5
        weights = logits.masked_fill(~has_modality(batch, self.modalities), -torch.inf).softmax(1)
        pooled = (self.dropout(weights)[..., None] * self.values(vectors)).sum(1)
        return torch.cat([self.head(pooled), weights], 1).T


class GatedFusion(Regressor):
    """Multi-modal gated fusion (MMGF): a gate weighs the modalities' vectors for each pixel."""

    schedule = AUGMENTED

    def build(self, config: ModelConfig, modalities: tuple[str, ...]) -> None:
        self.imagery = Recurrent(CHANNELS["sentinel2"], WIDTH)
        self.weather = Recurrent(CHANNELS["weather"], WIDTH) if "weather" in modalities else None
        self.encoders = nn.ModuleDict({name: _mlp(CHANNELS[name], WIDTH) for name in self.static})
        self.gate = nn.Linear(WIDTH * (1 + len(modalities)), 1 + len(modalities))
        self.head = _mlp(WIDTH, 1)

    def forward(self, batch: Batch) -> Tensor:
        raw = [self.imagery.encode_steps(batch.pick(batch.series.permute(0, 2, 3, 1, 4)), batch)]
        raw += [self.weather.encode_weather(batch)] if self.weather else []
        raw += [encoder(batch.pick(batch.static[name])) for name, encoder in self.encoders.items()]
        present = has_modality(batch, self.modalities)
        vectors = torch.stack(raw, 1) * present[..., None]
        weights = self.gate(vectors.flatten(1)).masked_fill(~present, -torch.inf).softmax(1)
        return torch.cat([self.head((weights[..., None] * vectors).sum(1)), weights], 1).T


def _mlp(channels: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(channels, WIDTH), nn.ReLU(), nn.Linear(WIDTH, outputs))


ARCHITECTURES: dict[str, type[Regressor]] = {
    "lstm": LSTM,
    "transformer": Transformer,
    "3d-lstm": LSTM3D,
    "3d-convlstm": ConvLSTM3D,
    "aff": AttentionFusion,
    "mmgf": GatedFusion,
}
