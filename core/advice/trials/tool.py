"""`compare_yield`: a comparison's findings at the user's prices, and the files that hold them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ...common import progress
from ...common.crops import Crop
from ...common.errors import InputError
from ...common.files import write_json
from ...farm.history import Holding
from ...gis.crs import LON_LAT, reproject
from ...gis.layer_writer import write_layer
from ...gis.output_folder import output_folder
from ...reporting.pdf import write_pdf
from ...reporting.units import ReportUnits
from ...tables.writing import write_table
from ..pack.display import Display
from ..prices import amounts_by_name
from ..provenance import Provenance
from ..treatments import NONE, Treatments
from .comparison import Comparison, Findings
from .page import POINTS_FILE, RECORD_FILE, answers, caveats, comparison_annex

REPORT_FILE, TABLE_FILE = "report.pdf", "effects.xlsx"


@dataclass(frozen=True)
class Subject:
    """The harvest that is compared."""

    field: str
    year: int | None
    crop: Crop
    crs: str
    moisture: float | None  # the basis of its yields; None if they are as logged
    client: str = ""
    simulated: bool = False
    southern: bool = False
    currency: str = ""  # of the prices


def write_comparison(
    comparison: Comparison,
    subject: Subject,
    zones: Treatments | None,
    holdings: Sequence[Holding],
    *,
    is_rate: bool,
    unit: str,
    price: float | None,
    input_price: float | None,
    costs: Sequence[str],
    output: Path,
) -> dict[str, Any]:
    """`holdings` are the farm's seasons that the comparison rests on."""
    treatments, position = comparison.treatments, comparison.harvest.position
    units = ReportUnits(unit, subject.crop, subject.moisture)
    per_tonne = None if price is None else price * units.per_tonne_per_hectare
    per_rate = input_price and input_price * treatments.coverage.per_area(units.area_unit)
    spent = _costs(treatments, costs, per_rate)
    in_tonnes = spent / per_tonne if per_tonne and per_rate is not None else None

    def describe(among: np.ndarray | None = None) -> dict[str, Any]:
        findings = comparison.findings(as_rates=is_rate, costs=in_tonnes, among=among)
        return _describe(findings, comparison, per_tonne, spent)

    whole, by_zone = describe(), []
    if zones:
        zone = zones.at(position)
        if not len(present := np.unique(zone[comparison.used & (zone != NONE)])):
            raise InputError("No compared point lies in a zone. Check the field and the CRS.")
        for code in progress.track(present, "Comparing within zones"):
            try:
                by_zone.append({"zone": zones.names[code]} | describe(zone == code))
            except InputError:
                progress.warn(f"Zone {zones.names[code]} holds too little of the trial to compare.")
    is_experiment = all(effect["is_experiment"] for effect in whole["effects"])
    result = whole | {
        "control": treatments.names[comparison.control],
        "is_experiment": is_experiment,
        "detectable": max(effect["detectable"] for effect in whole["effects"]),
        "optimum": whole["response"] and whole["response"]["optimum"],
        "zones": by_zone,
        "used_points": int(comparison.used.sum()),
        "left_out": dict(Counter(comparison.reasons[comparison.reasons != ""].tolist())),
        "uses_past": comparison.uses_past,
    }
    used = position[comparison.used]
    ground = shapely.multipoints(np.column_stack([used.real, used.imag])).convex_hull
    ground = reproject(ground, subject.crs, LON_LAT)
    record = result | vars(subject) | {"crop": subject.crop.name, "made": date.today()}
    record |= {"by": treatments.coverage.values.name, "names": treatments.names}
    record |= {"unit": unit, "price": price, "input_price": input_price, "costs": list(costs)}
    record |= {"control_rate": treatments.amounts and treatments.amounts[comparison.control]}
    record["rate_unit"] = treatments.coverage.stated_unit
    record["provenance"] = asdict(Provenance.of(ground, subject.client, [subject.year], holdings))
    for line in answers(record, units):
        progress.info(line)
    for caveat in caveats(record):
        progress.warn(caveat)

    name = str([subject.client, subject.year, record["by"]])
    others = "the comparison of another field, year or column"
    with output_folder(output, "compare_yield", name, [(subject.field, ground)], others) as folder:
        write_json(folder / RECORD_FILE, record)
        write_layer(folder / POINTS_FILE, _points(comparison, subject.crs))
        write_table(folder / TABLE_FILE, _table(result, units.area_unit, subject.currency))
        paper = "letter" if units.area_unit == "ac" else "A4"
        basis = {subject.crop.name: subject.moisture} if subject.moisture else {}
        pages = [[comparison_annex(folder, Display(unit, moistures=basis)).section]]
        write_pdf(folder / REPORT_FILE, "Yield comparison", pages, paper=paper)
    files = {"pdf": REPORT_FILE, "spreadsheet": TABLE_FILE, "points": POINTS_FILE}
    return result | {key: output / file for key, file in files.items()}


def _costs(treatments: Treatments, costs: Sequence[str], input_price: float | None) -> np.ndarray:
    """What each treatment costs per area."""
    spent = np.zeros(len(treatments.names))
    for name, amount in amounts_by_name(costs, "costs").items():
        if not name:
            raise InputError(f"`costs` must name its treatment, as in {treatments.names[0]}=40.")
        spent[treatments.find(name, "costs")] = amount
    if input_price is None:
        return spent
    if not treatments.amounts:
        raise InputError("`input_price` needs rates, and `by` holds names. Give `costs` instead.")
    return spent + input_price * np.array(treatments.amounts)


def _describe(
    findings: Findings, comparison: Comparison, per_tonne: float | None, spent: np.ndarray
) -> dict[str, Any]:
    treatments, effects = comparison.treatments, []
    for effect in findings.effects:
        code, estimate = effect.treatment, effect.estimate
        extra_cost = float(spent[code] - spent[comparison.control])
        ends = {"": estimate.value, "_lower": estimate.lower, "_upper": estimate.upper}
        effects.append(
            {
                "treatment": treatments.names[code],
                "difference": estimate.value,
                "lower": estimate.lower,
                "upper": estimate.upper,
                "detectable": estimate.detectable,
                "plots": effect.plots,
                "is_experiment": effect.doubt is None,
                "doubt": effect.doubt,
                "rate": treatments.amounts[code]
                if findings.response and treatments.amounts
                else None,
            }
            | {
                f"value{end}": None if per_tonne is None else tonnes * per_tonne - extra_cost
                for end, tonnes in ends.items()
            }
        )
    return {
        "control_yield": findings.control_yield,
        "control_plots": findings.control_plots,
        "effects": effects,
        "response": findings.response and asdict(findings.response),
    }


def _points(comparison: Comparison, crs: str) -> gpd.GeoDataFrame:
    harvest, used = comparison.harvest, comparison.used
    names = np.array(comparison.treatments.names, object)
    reasons = np.where(comparison.reasons == "", "too few points", comparison.reasons)
    columns = {
        "treatment": pd.array(np.where(used, names[comparison.codes], None), "string"),
        "dry_yield": harvest.yields,
        "left_out": pd.Series(reasons, dtype="string").mask(used),
    }
    places = gpd.points_from_xy(harvest.position.real, harvest.position.imag, crs=crs)
    return gpd.GeoDataFrame(columns, geometry=places)


def _table(result: dict[str, Any], area_unit: str, currency: str) -> pd.DataFrame:
    rows = [
        {
            "Zone": part.get("zone", "All"),
            "Treatment": effect["treatment"],
            "Control": result["control"],
            "Plots": effect["plots"],
            "Evidence": "experiment" if effect["is_experiment"] else "observation",
            "Control's yield (t/ha)": part["control_yield"],
            "Difference (t/ha)": effect["difference"],
            "90% lower (t/ha)": effect["lower"],
            "90% upper (t/ha)": effect["upper"],
            "Smallest detectable (t/ha)": effect["detectable"],
            f"Net value per {area_unit}": effect["value"],
            f"90% lower per {area_unit}": effect["value_lower"],
            f"90% upper per {area_unit}": effect["value_upper"],
            "Currency": currency,
        }
        for part in (result, *result["zones"])
        for effect in part["effects"]
    ]
    return pd.DataFrame(rows).round(3)
