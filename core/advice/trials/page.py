"""A comparison's page, drawn from its folder, for its own report and for a client's pack."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import matplotlib
import numpy as np
import shapely
from matplotlib.axes import Axes

from ...common.crops import find_crop
from ...common.display_units import DisplayUnits
from ...common.errors import InputError
from ...common.files import read_json
from ...common.text import some
from ...gis.crs import LON_LAT
from ...gis.layer_reader import read_layer
from ...reporting.blocks import (
    Block,
    Headline,
    Headlines,
    Notice,
    Paragraph,
    Picture,
    Section,
    Table,
)
from ...reporting.figures import INK, MUTED, RULE, SERIES, new_figure
from ..pack.field_summary import SIMULATED
from ..prices import money_text
from ..provenance import Provenance, Recipient
from .comparison import CLEANING, CONFOUNDED, IRREGULAR, RUN_IN, STATED, STRADDLING, UNREPLICATED

RECORD_FILE, POINTS_FILE = "comparison.json", "points.gpkg"
Record = dict[str, Any]

_WITHIN = 0.8  # of the points; the rest may be turns beyond the boundary
_MARGIN = 60.0  # m of the field that the map shows around the compared points
_DOUBTS = {
    UNREPLICATED: "a treatment or the control lies in one piece only",
    IRREGULAR: "the treatments follow the ground, as soils and variable-rate maps do",
    STATED: "the treatments were not laid out as a trial",
    CONFOUNDED: "a treatment and the control were cut by different machines or on different days",
}
_LEFT_OUT = {
    CLEANING: "as faulty",
    STRADDLING: "where the header straddled a border",
    RUN_IN: "near a change of treatment",
}


def read_comparison(folder: Path) -> tuple[Record, gpd.GeoDataFrame]:
    if not (folder / RECORD_FILE).is_file():
        raise InputError(f"{folder} is not a folder that compare_yield has written.")
    return read_json(folder / RECORD_FILE), read_layer(folder / POINTS_FILE)


def check_comparison(
    folder: Path, recipient: Recipient, boundaries: Sequence[shapely.Geometry]
) -> None:
    """Refuse another client's, or an outdated one. `boundaries` are this client's, in lon/lat."""
    record, points = read_comparison(folder)
    ground = shapely.union_all(shapely.make_valid(boundaries))
    source = f"`comparisons`: {folder.name}"
    if points.to_crs(LON_LAT).intersects(ground).mean() < _WITHIN:
        raise InputError(f"{source} is not of this client's fields.")
    recipient.check(Provenance(**record["provenance"]), source, "compare_yield")


def caveats(record: Record) -> list[str]:
    found = []
    for doubt, reason in _DOUBTS.items():
        names = [effect["treatment"] for effect in record["effects"] if effect["doubt"] == doubt]
        if names:
            which = "" if len(names) == len(record["effects"]) else f" for {some(names, 6)}"
            cause = "The machine or the day" if doubt == CONFOUNDED else "The ground itself"
            found.append(
                f"This is an observation{which}, not an experiment: {reason}. "
                f"{cause} may have made the difference."
            )
    return found


def answers(record: Record, units: DisplayUnits) -> list[str]:
    """The findings as lines for the log."""
    lines = []
    for effect in record["effects"]:
        difference, span = _difference(effect, units)
        line = f"{effect['treatment']} against {record['control']}: {difference} {units.unit}"
        line += f" (90% interval: {span})"
        if record["price"] is not None:
            value, span = _value(effect)
            line += f", net value {value} per {units.area_unit} ({span})"
        lines.append(f"{line}.")
    if record["optimum"] is not None:
        rate, span, end = _optimum(record, record["control_rate"])
        lines.append(f"Most profitable rate: {rate}{end} (90% interval: {span}).")
    return lines


def comparison_section(folder: Path, unit: str | None = None) -> Section:
    """Yields are in `unit`. Money and rates stay per the area that they were given for."""
    record, points = read_comparison(folder)
    crop = find_crop(record["crop"])
    priced = DisplayUnits(record["unit"], crop, record["moisture"])
    units = DisplayUnits(unit or record["unit"], crop, record["moisture"])
    blocks: list[Block] = [Headlines(_headlines(record, units))]
    blocks += map(Notice, [*caveats(record), *[SIMULATED] * record["simulated"]])
    blocks += [_picture(record, points, units), _table(record, units, priced.area_unit)]
    blocks += [_zone_table(record, units)] if record["zones"] else []
    blocks.append(Paragraph(_method(record, priced)))
    facts = [f"{crop.name.capitalize()} {record['year'] or ''}".strip(), units.label]
    facts.append(f"worked out on {record['made']}")
    return Section(f"{record['field']}: yield by {record['by']}", blocks, "  ·  ".join(facts))


def _headlines(record: Record, units: DisplayUnits) -> list[Headline]:
    def amount(name: str) -> str:
        return f"{units.yield_text(record[name])} {units.unit}"

    headlines = [
        Headline(
            "Yield of the control", amount("control_yield"), f"{record['by']}: {record['control']}"
        ),
        Headline("Smallest detectable difference", amount("detectable"), "found 4 times in 5"),
    ]
    if record["optimum"] is not None:
        rate, span, end = _optimum(record, record["control_rate"])
        headlines.append(Headline(f"Most profitable rate{end}", rate, f"90% interval: {span}"))
    return headlines


def _optimum(part: Record, control_rate: float) -> tuple[str, str, str]:
    """The rate, its interval, and a remark if it is an end of the tested range."""
    rate, lower, upper = (
        f"{float(format(part['response'][name], '.3g')):,.12g}"
        for name in ("optimum", "lower", "upper")
    )
    tested = [control_rate, *(effect["rate"] for effect in part["effects"])]
    ends = {min(tested): ", the lowest tested", max(tested): ", the highest tested"}
    return rate, f"{lower} – {upper}", ends.get(part["response"]["optimum"], "")


def _value(effect: Record) -> list[str]:
    value, lower, upper = (
        money_text(effect[f"value{end}"], signed=True) for end in ("", "_lower", "_upper")
    )
    return [value, f"{lower} to {upper}"]


def _difference(effect: Record, units: DisplayUnits) -> list[str]:
    value, lower, upper = (
        f"{effect[name] * units.per_tonne_per_hectare:+z,.{units.decimals}f}".replace("-", "−")
        for name in ("difference", "lower", "upper")
    )
    return [value, f"{lower} to {upper}"]


def _table(record: Record, units: DisplayUnits, area_unit: str) -> Table:
    header = ["Treatment", "Plots", f"Difference, {units.unit}", "90% interval"]
    if is_priced := record["price"] is not None:
        header += [f"Net value per {area_unit}", "90% interval"]
    rows = [[f"{record['control']} (control)", record["control_plots"], *[None] * len(header[2:])]]
    for effect in record["effects"]:
        rows.append([effect["treatment"], effect["plots"], *_difference(effect, units)])
        rows[-1] += _value(effect) if is_priced else []
    caption = "Where an interval includes zero, the data do not show a difference."
    return Table(header, rows, caption=caption)


def _zone_table(record: Record, units: DisplayUnits) -> Table:
    if record["optimum"] is not None:
        rows = []
        for zone in record["zones"]:
            best: list[str | None] = [None, None]
            if zone["response"]:
                rate, span, end = _optimum(zone, record["control_rate"])
                best = [rate + end, span]
            rows.append([zone["zone"], units.yield_text(zone["control_yield"]), *best])
        return Table(["Zone", f"Control, {units.unit}", "Best rate", "90% interval"], rows)
    rows = [
        [zone["zone"], effect["treatment"], effect["plots"], *_difference(effect, units)]
        for zone in record["zones"]
        for effect in zone["effects"]
    ]
    header = ["Zone", "Treatment", "Plots", f"Difference, {units.unit}", "90% interval"]
    return Table(header, rows, text_columns=2)


def _method(record: Record, priced: DisplayUnits) -> str:
    counts = record["left_out"]
    dropped = [f"{counts[name]:,} {why}" for name, why in _LEFT_OUT.items() if name in counts]
    sentences = [f"The comparison rests on {record['used_points']:,} points."]
    sentences += [f"Left out were {', '.join(dropped)}."] if dropped else []
    sentences.append("The intervals allow for neighbouring points being alike.")
    sentences += ["Earlier yield maps correct for the ground."] * record["uses_past"]
    if record["price"] is not None:
        prices = f"Values are at {record['price']:,.12g} per {priced.amount_unit}"
        if record["input_price"] is not None:
            prices += f" and {record['input_price']:,.12g} per unit applied"
        if costs := record.get("costs"):
            prices += f", net of these costs per {priced.area_unit}: {', '.join(costs)}"
        sentences.append(f"{prices}.")
    sentences.append("The results hold for this field and season.")
    return " ".join(sentences)


def _picture(record: Record, points: gpd.GeoDataFrame, units: DisplayUnits) -> Picture:
    shown = {record["control"], *(effect["treatment"] for effect in record["effects"])}
    names = [name for name in record["names"] if name in shown]
    palette: Any = SERIES if len(names) <= len(SERIES) else matplotlib.color_sequences["tab20"] * 2
    colours = dict(zip(names, palette, strict=False))
    with new_figure(7.0, 2.7) as figure:
        layout, chart = figure.subplots(1, 2)
        west, south, east, north = points.dropna(subset="treatment").total_bounds
        points = points.cx[west - _MARGIN : east + _MARGIN, south - _MARGIN : north + _MARGIN]
        points = points[:: 1 + len(points) // 40_000]
        fill = [colours.get(name, RULE) for name in points["treatment"]]
        size = min(12_000 / len(points), 6)
        layout.scatter(points.geometry.x, points.geometry.y, size, fill, linewidths=0)
        layout.set_aspect("equal")
        layout.set_axis_off()
        _draw_effects(chart, record, colours, units)
    return Picture(
        figure,
        "Left: the points in their treatment's colour, north up; pale ones are "
        "left out. Right: differences from the control, with 90% intervals.",
    )


def _draw_effects(axes: Axes, record: Record, colours: dict[str, Any], units: DisplayUnits) -> None:
    factor, curve, names = units.per_tonne_per_hectare, record["response"], list(colours)
    control = {"treatment": record["control"], "rate": record["control_rate"]}
    effects: list[Record] = [
        control | dict.fromkeys(["difference", "lower", "upper"], 0),
        *record["effects"],
    ]
    axes.axhline(0, color=MUTED, linewidth=0.6)
    for effect in effects:
        name = effect["treatment"]
        place = effect["rate"] if curve else names.index(name)
        axes.vlines(place, effect["lower"] * factor, effect["upper"] * factor, colours[name])
        axes.plot(place, effect["difference"] * factor, "o", color=colours[name])
    axes.set(xlabel=record["by"], ylabel=f"Difference, {units.unit}")
    if curve:
        tested = [effect["rate"] for effect in effects]
        rates = np.linspace(min(tested), max(tested))
        fitted = np.polyval([curve["quadratic"], curve["linear"], curve["intercept"]], rates)
        axes.plot(rates, (fitted - record["control_yield"]) * factor, color=INK, linewidth=0.9)
    else:
        slant = 40 if len(names) * max(map(len, names)) > 36 else 0
        labels = [name[:20] for name in names]
        axes.set_xticks(
            range(len(names)), labels, rotation=slant, ha="right" if slant else "center"
        )
        axes.set_xlim(-0.5, len(names) - 0.5)
