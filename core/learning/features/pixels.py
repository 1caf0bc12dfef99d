"""The spectral, edge and static features of a set of pixels of one field."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.field_data import FieldData, Tile
from .edges import FieldShape, edge_features
from .spectral import MeanCurve, spectral_anomalies


@dataclass(frozen=True)
class PixelFeatures:
    curve: MeanCurve
    anomalies: Tensor  # (scene, channel then neighbourhood channel, pixel); 0 under cloud
    clear: Tensor  # (scene, pixel), 0 or 1
    edges: Tensor  # (feature, pixel)
    static: dict[str, Tensor]  # (band, pixel)

    def select(self, chosen: Tensor | slice) -> "PixelFeatures":
        anomalies, clear = self.anomalies[..., chosen], self.clear[:, chosen]
        static = {name: values[:, chosen] for name, values in self.static.items()}
        return PixelFeatures(self.curve, anomalies, clear, self.edges[:, chosen], static)

    @classmethod
    def concatenate(cls, parts: Sequence["PixelFeatures"]) -> "PixelFeatures":
        return cls(
            parts[0].curve,
            torch.cat([part.anomalies for part in parts], -1),
            torch.cat([part.clear for part in parts], -1),
            torch.cat([part.edges for part in parts], -1),
            {name: torch.cat([part.static[name] for part in parts], 1) for name in parts[0].static},
        )


def tile_features(field: FieldData, curve: MeanCurve) -> Iterator[tuple[Tile, PixelFeatures]]:
    shape, device = FieldShape(field.mask), curve.means.device
    for tile in field.tiles():
        static = {
            name: torch.from_numpy(values[:, tile.core]).to(device)
            for name, values in tile.rasters.static.items()
        }
        edges = edge_features(tile, shape).to(device)
        yield tile, PixelFeatures(curve, *spectral_anomalies(tile, curve), edges, static)
