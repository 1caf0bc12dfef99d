"""The paper's 3D-LSTM as one would first write it: a Dataset of patches over all 24 steps.

It shares only the encoded scenes with the product, so it checks the product's shortcuts as well
as being the baseline for their speed.
"""

import numpy as np
import torch
from torch import nn
from torch.utils.data import ConcatDataset, DataLoader, Dataset

from yieldsat.core.learning.data.field_data import Tile
from yieldsat.core.learning.data.horizon import Horizon

STEPS, CHANNELS = 24, 13


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv3d(CHANNELS, 64, (1, 5, 5))
        self.norm = nn.BatchNorm3d(64)
        self.lstm = nn.LSTM(64, 64, 2, batch_first=True)
        self.head = nn.Sequential(
            nn.Linear(64, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 1)
        )

    @classmethod
    def like(cls, network):
        plain, body = cls(), network.body
        window = body.embedding.series
        plain.convolution.load_state_dict(
            {"weight": window.weight[:, :, None], "bias": window.bias}
        )
        plain.norm.load_state_dict(body.activation[0].state_dict())
        plain.lstm.load_state_dict(body.recurrent.lstm.state_dict())
        plain.head.load_state_dict(network.head.state_dict())
        return plain.eval()

    def forward(self, patches, last):
        features = nn.functional.leaky_relu(self.norm(self.convolution(patches)))
        outputs, _ = self.lstm(features[..., 0, 0].transpose(1, 2))
        return self.head(outputs[torch.arange(len(last)), last])[:, 0]


class Patches(Dataset):
    """A season's pixels that were seen clear, and that have a score if `scores` is given."""

    def __init__(self, field, encoder, end, scores=None, augmented=False):
        height, width = field.mask.shape
        layers = field.read((slice(0, height), slice(0, width)))
        frames = encoder(Tile(field, layers, field.mask, field.mask, None), Horizon(end, None, 0))
        self.cube = torch.zeros(CHANNELS, STEPS, height + 4, width + 4)
        self.cube[:, frames.steps, 2:-2, 2:-2] = frames.series.permute(3, 2, 0, 1)
        self.last, self.augmented = int(frames.steps[-1]), augmented
        self.scores = np.zeros(field.mask.shape, np.float32) if scores is None else scores
        self.wanted = frames.series[..., -1].any(-1).numpy() & np.isfinite(self.scores)
        self.cells = np.argwhere(self.wanted).tolist()

    def __len__(self):
        return len(self.cells)

    def __getitem__(self, index):
        row, column = self.cells[index]
        patch = self.cube[:, :, row : row + 5, column : column + 5]
        if self.augmented:
            patch = patch.rot90(int(torch.randint(4, ())), (2, 3))
            patch = patch * (torch.rand(STEPS, 1, 1) >= 0.2)
        return patch, self.last, self.scores[row, column]


@torch.no_grad()
def predict(members, patches, device="cpu"):
    """The members' mean score for each pixel."""
    predictions = [
        torch.stack([member(batch.to(device), last) for member in members]).mean(0).cpu()
        for batch, last, _ in DataLoader(patches, 1024)
    ]
    return torch.cat(predictions).numpy()


def train(train_data, validation_data, epochs, batch, seed=0, device="cpu"):
    """The network of the best epoch, with the product's optimiser and stopping rule."""
    torch.manual_seed(seed)
    network = Plain().to(device)
    optimiser = torch.optim.Adam(network.parameters(), 0.006)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, patience=3)
    loader = DataLoader(ConcatDataset(train_data), batch, shuffle=True, drop_last=True)
    targets = np.concatenate([season.scores[season.wanted] for season in validation_data])
    best = (np.inf, 0, None)
    for epoch in range(epochs):
        network.train()
        for patches, last, scores in loader:
            loss = nn.functional.mse_loss(network(patches.to(device), last), scores.to(device))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        loss = np.mean(
            (predict([network.eval()], ConcatDataset(validation_data), device) - targets) ** 2
        )
        plateau.step(loss)
        if loss < best[0]:
            best = (
                loss,
                epoch,
                {name: weight.clone() for name, weight in network.state_dict().items()},
            )
        elif epoch - best[1] >= 10:
            break
    network.load_state_dict(best[2])
    return network.eval()
