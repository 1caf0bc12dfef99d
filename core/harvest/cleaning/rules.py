"""Cleaning one field's harvest by either set of rules."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import geopandas as gpd
import shapely

from ...common.crops import Crop
from ..columns import Plain, is_kept
from .paper_rules import apply_paper_rules, remove_impossible
from .removal_flags import RemovalFlags
from .settings import CleaningSettings


@dataclass(frozen=True)
class Cleaned:
    plain: Plain  # every point; `reason` is null for those that were kept
    findings: dict[str, Any]

    @cached_property
    def points(self) -> gpd.GeoDataFrame:
        return self.plain.layer()

    @property
    def kept(self) -> gpd.GeoDataFrame:
        return self.plain[is_kept(self.plain.table)].layer()

    @property
    def removed(self) -> gpd.GeoDataFrame:
        return self.plain[~is_kept(self.plain.table)].layer()

    @property
    def summary(self) -> dict[str, Any]:
        reasons = self.plain.table["reason"]
        removed = {name: int(count) for name, count in reasons.value_counts().items()}
        kept = len(reasons) - sum(removed.values())
        return {"points": len(reasons), "kept": kept, "removed": removed} | self.findings


def clean(
    points: gpd.GeoDataFrame | Plain,
    crop: Crop,
    settings: CleaningSettings | None = None,
    boundary: shapely.Geometry | None = None,
) -> Cleaned:
    """Give a reason to each point that cannot be trusted. The paper's rules ignore `boundary`."""
    plain = points if isinstance(points, Plain) else Plain.of(points)
    table, position, settings = plain.table, plain.position, settings or CleaningSettings()
    flags, max_yield = RemovalFlags(len(table)), settings.max_yield or crop.max_yield
    remove_impossible(table, position, crop, flags)
    if settings.rules == "paper" or not flags.kept.any():
        findings = {
            "delay": 0.0,
            "delay_evidence": "No flow delay was looked for.",
            "thresholds": apply_paper_rules(table, max_yield, flags),
        }
    else:
        from .expert_rules import apply_expert_rules  # numba is slow to import

        table, position, findings = apply_expert_rules(
            table, position, max_yield, settings, boundary, flags
        )
    return Cleaned(Plain(table.assign(reason=flags.names()), position, plain.crs), findings)
