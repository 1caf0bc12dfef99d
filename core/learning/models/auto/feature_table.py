"""The table of features that `auto` reads, and what each of its rows means."""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from ...features.edges import PLACE, SHAPE
from ...features.spectral import CHANNELS, NEIGHBOURHOODS
from ...features.temporal import Timeline, step_count

CONTEXT_CHANNELS = 6


@dataclass(frozen=True)
class Feature:
    kind: str
    name: str
    step: int | None = None


def table_of(timeline: Timeline, layout: Tensor, crop: int, crops: int) -> Tensor:
    """(feature, pixel), in the order of `features_at`."""
    pixels = layout.shape[1]
    context = timeline.means[:, :CONTEXT_CHANNELS].reshape(-1, 1).expand(-1, pixels)
    which = (torch.arange(crops, device=layout.device) == crop).float()[:, None].expand(-1, pixels)
    parts = [timeline.values().flatten(0, 1), timeline.departures.flatten(0, 1), context]
    return torch.cat([*parts, layout, which])


@cache
def features_at(lead: int, crops: int) -> list[Feature]:
    names = list(CHANNELS)
    relative = [("relative", name) for name in names] + [
        (kind, name) for kind, (_, count) in NEIGHBOURHOODS.items() for name in names[:count]
    ]
    blocks = (
        [("value", name) for name in names],
        relative,
        [("context", name) for name in names[:CONTEXT_CHANNELS]],
    )
    steps = range(step_count(lead))
    return [
        *(Feature(kind, name, step) for block in blocks for step in steps for kind, name in block),
        *[Feature("place", "place in the field")] * len(PLACE),
        *[Feature("shape", "shape of the field")] * len(SHAPE),
        *[Feature("crop", "crop")] * crops,
    ]


def odds_of(features: list[Feature], shares: dict[str, float]) -> Tensor:
    """Spread each kind's share evenly over its features."""
    kinds = [each.kind for each in features]
    odds = {kind: shares.get(kind, 0) / kinds.count(kind) for kind in set(kinds)}
    return torch.tensor([odds[kind] for kind in kinds])
