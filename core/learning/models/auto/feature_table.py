"""The table of features that `auto` reads, and the name and kind of each feature."""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from ...features.edges import POSITION, SHAPE
from ...features.spectral import CHANNELS, NEIGHBOURHOODS
from ...features.temporal import TemporalFeatures, step_count

CONTEXT_CHANNELS = 6


@dataclass(frozen=True)
class Feature:
    kind: str
    name: str
    step: int | None = None


def feature_table(temporal: TemporalFeatures, crop: str, crops: list[str]) -> Tensor:
    """(feature, pixel), in the order of `describe_features`."""
    edges, pixels = temporal.pixels.edges, len(temporal.seen)
    context = temporal.means[:, :CONTEXT_CHANNELS].reshape(-1, 1).expand(-1, pixels)
    one_hot = torch.eye(len(crops), device=edges.device)[crops.index(crop), :, None].expand(
        -1, pixels
    )
    return torch.cat([temporal.values(), temporal.anomalies.flatten(0, 1), context, edges, one_hot])


@cache
def describe_features(lead: int, crop_count: int) -> list[Feature]:
    names = list(CHANNELS)
    relative = [("relative", name) for name in names] + [
        (kind, name) for kind, (_, count) in NEIGHBOURHOODS.items() for name in names[:count]
    ]
    context = [("context", name) for name in names[:CONTEXT_CHANNELS]]
    blocks = ([("value", name) for name in names], relative, context)
    steps = range(step_count(lead))
    return [
        *(Feature(kind, name, step) for block in blocks for step in steps for kind, name in block),
        *[Feature("place", "place in the field")] * len(POSITION),
        *[Feature("shape", "shape of the field")] * len(SHAPE),
        *[Feature("crop", "crop")] * crop_count,
    ]


def sampling_weights(features: list[Feature], shares: dict[str, float]) -> Tensor:
    """Spread each kind's share evenly over its features."""
    kinds = [feature.kind for feature in features]
    weights = {kind: shares.get(kind, 0) / kinds.count(kind) for kind in set(kinds)}
    return torch.tensor([weights[kind] for kind in kinds])
