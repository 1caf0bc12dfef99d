"""A comparison's page, drawn from its folder, for its own report and for a client's pack."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import matplotlib
import numpy as np
import shapely
from babel.numbers import get_decimal_symbol
from matplotlib.axes import Axes

from ...common.crops import find_crop
from ...common.errors import InputError
from ...common.files import read_json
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
from ...reporting.figures import INK, MUTED, RULE, SERIES, local_numbers, new_figure
from ...reporting.language import (
    currency_sign,
    day_text,
    joined,
    listed,
    locale,
    money,
    number,
    price_text,
    short_number,
    tr,
    tr_noop,
)
from ...reporting.units import ReportUnits, crop_name, rate_unit, year_name
from ..pack.annex import Annex, Row
from ..pack.display import Display
from ..pack.overview import heading, interval_name
from ..pack.wording import SIMULATED
from ..pack.workbook import with_ends
from ..prices import amounts_by_name
from ..provenance import Provenance, Recipient
from ..treatments import OUTSIDE
from .comparison import CLEANING, CONFOUNDED, IRREGULAR, RUN_IN, STATED, STRADDLING, UNREPLICATED

RECORD_FILE, POINTS_FILE = "comparison.json", "points.gpkg"
Record = dict[str, Any]

_WITHIN = 0.8  # of the points; the rest may be turns beyond the boundary
_MARGIN = 60.0  # m of the field that the map shows around the compared points
_LEVEL = 0.9
_DOUBTS = {
    UNREPLICATED: tr_noop("a treatment or the control lies in one piece only"),
    IRREGULAR: tr_noop("the treatments follow the ground, as soils and variable-rate maps do"),
    STATED: tr_noop("the treatments were not laid out as a trial"),
    CONFOUNDED: tr_noop(
        "a treatment and the control were cut by different machines or on different days"
    ),
}
_LEFT_OUT = {
    CLEANING: tr_noop("{count} as faulty"),
    STRADDLING: tr_noop("{count} where the header straddled a border"),
    RUN_IN: tr_noop("{count} near a change of treatment"),
}
# The columns that our own readers and tools name. A user's own column keeps its name.
_COLUMNS = (tr_noop("variety"), tr_noop("machine"), tr_noop("rate"), tr_noop("zone"))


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
        names = [
            _name(effect["treatment"]) for effect in record["effects"] if effect["doubt"] == doubt
        ]
        if not names:
            continue
        if len(names) == len(record["effects"]):
            text = tr("This is an observation, not an experiment: {reason}.", reason=tr(reason))
        else:
            text = tr(
                "This is an observation for {treatments}, not an experiment: {reason}.",
                treatments=listed(names, 6),
                reason=tr(reason),
            )
        if doubt == CONFOUNDED:
            found.append(f"{text} {tr('The machine or the day may have made the difference.')}")
        else:
            found.append(f"{text} {tr('The ground itself may have made the difference.')}")
    return found


def answers(record: Record, units: ReportUnits) -> list[str]:
    """The findings as lines for the log."""
    lines = []
    for effect in record["effects"]:
        difference, span = _difference(effect, units)
        line = f"{effect['treatment']} against {record['control']}: {difference} {units.unit}"
        line += f" (90% interval: {span})"
        if record["price"] is not None:
            value, span = _value(effect, 1)
            line += f", net value {money(value, _currency(record))} per {units.area_unit} ({span})"
        lines.append(f"{line}.")
    if record["optimum"] is not None:
        rate, span, end = _optimum(record, record)
        lines.append(f"Most profitable rate: {rate}{end} (90% interval: {span}).")
    return lines


def comparison_annex(folder: Path, display: Display) -> Annex:
    """Rates stay as the treatments state them."""
    record, points = read_comparison(folder)
    crop = find_crop(record["crop"])
    given = ReportUnits(record["unit"], crop, record["moisture"])
    units = display.units(crop, record["moisture"])
    per_area = given.per_hectare / units.per_hectare  # from money as given to money as shown
    blocks: list[Block] = [Headlines(_headlines(record, units))]
    blocks += map(Notice, [*caveats(record), *[tr(SIMULATED)] * record["simulated"]])
    blocks += [_picture(record, points, units), _table(record, units, per_area)]
    blocks += [_zone_table(record, units)] if record["zones"] else []
    blocks.append(
        Paragraph(_method(record, given, display.units_of_prices(crop, record["moisture"])))
    )
    made = tr("worked out on {day}", day=day_text(record["made"]))
    year = year_name(crop, record["year"], southern=record.get("southern", False))
    facts = joined(f"{crop_name(crop)} {year}".strip(), units.label, made)
    title = tr("{field}: yield by {column}", field=record["field"], column=_column(record))
    return Annex(Section(title, blocks, facts), {tr("Comparisons"): _rows(record, units, per_area)})


def _name(treatment: str) -> str:
    """A rate, or a span of rates, gets the reader's decimal sign. Other names stay as given."""
    if re.fullmatch(r"-?\d+(\.\d+)?( – -?\d+(\.\d+)?)?", treatment):
        return treatment.replace(".", get_decimal_symbol(locale()))
    return tr("Outside") if treatment == OUTSIDE else treatment


def _currency(record: Record) -> str:
    return record.get("currency", "")


def _column(record: Record) -> str:
    return tr(record["by"]) if record["by"] in _COLUMNS else record["by"]


def _headlines(record: Record, units: ReportUnits) -> list[Headline]:
    control = tr("{subject}: {text}", subject=_column(record), text=_name(record["control"]))
    headlines = [
        Headline(
            tr("Yield of the control"), units.yield_with_unit(record["control_yield"]), control
        ),
        Headline(
            tr("Smallest detectable difference"),
            units.yield_with_unit(record["detectable"]),
            tr("found 4 times in 5"),
        ),
    ]
    if record["optimum"] is not None:
        rate, span, end = _optimum(record, record)
        interval = tr("{subject}: {text}", subject=interval_name([_LEVEL]), text=span)
        headlines.append(Headline(tr("Most profitable rate") + end, rate, interval))
    return headlines


def _optimum(part: Record, record: Record) -> tuple[str, str, str]:
    """A trial's or a zone's rate, its interval, and a remark if it ends the tested range."""
    rate, lower, upper = (
        short_number(part["response"][name], 3) for name in ("optimum", "lower", "upper")
    )
    tested = [record["control_rate"], *(effect["rate"] for effect in part["effects"])]
    ends = {min(tested): tr("the lowest tested"), max(tested): tr("the highest tested")}
    end = ends.get(part["response"]["optimum"])
    unit = rate_unit(record.get("rate_unit", ""))
    return f"{rate} {unit}".strip(), f"{lower} – {upper}", f", {end}" if end else ""


def _value(effect: Record, per_area: float) -> list[str]:
    value, lower, upper = (
        number(effect[f"value{end}"] * per_area, signed=True) for end in ("", "_lower", "_upper")
    )
    return [value, tr("{lower} to {upper}", lower=lower, upper=upper)]


def _difference(effect: Record, units: ReportUnits) -> list[str]:
    value, lower, upper = (
        units.yield_text(effect[name], signed=True) for name in ("difference", "lower", "upper")
    )
    return [value, tr("{lower} to {upper}", lower=lower, upper=upper)]


def _table(record: Record, units: ReportUnits, per_area: float) -> Table:
    interval = interval_name([_LEVEL])
    header = [
        tr("Treatment"),
        tr("Plots"),
        heading(tr("Difference"), units.unit),
        heading(interval, units.unit),
    ]
    if is_priced := record["price"] is not None:
        per = tr("per {area}", area=units.area_unit)
        per = f"{currency_sign(_currency(record))} {per}".strip()
        header += [heading(tr("Net value"), per), heading(interval, per)]
    control = tr("{treatment} (control)", treatment=_name(record["control"]))
    rows = [[control, record["control_plots"], *[None] * len(header[2:])]]
    for effect in record["effects"]:
        rows.append([_name(effect["treatment"]), effect["plots"], *_difference(effect, units)])
        rows[-1] += _value(effect, per_area) if is_priced else []
    caption = tr("Where an interval includes zero, the data do not show a difference.")
    return Table(header, rows, caption=caption)


def _zone_table(record: Record, units: ReportUnits) -> Table:
    interval = interval_name([_LEVEL])
    if record["optimum"] is not None:
        rows = []
        for zone in record["zones"]:
            best: list[str | None] = [None, None]
            if zone["response"]:
                rate, span, end = _optimum(zone, record)
                best = [rate + end, span]
            rows.append([_name(zone["zone"]), units.yield_text(zone["control_yield"]), *best])
        control = heading(tr("Control"), units.unit)
        return Table([tr("Zone"), control, tr("Most profitable rate"), interval], rows)
    rows = [
        [
            _name(zone["zone"]),
            _name(effect["treatment"]),
            effect["plots"],
            *_difference(effect, units),
        ]
        for zone in record["zones"]
        for effect in zone["effects"]
    ]
    header = [
        tr("Zone"),
        tr("Treatment"),
        tr("Plots"),
        heading(tr("Difference"), units.unit),
        interval,
    ]
    return Table(header, rows, text_columns=2)


def _rows(record: Record, units: ReportUnits, per_area: float) -> list[Row]:
    factor, per = units.per_tonne_per_hectare, tr("per {area}", area=units.area_unit)
    return [
        {
            tr("Field"): record["field"],
            tr("Year"): record["year"],
            tr("Compared by"): _column(record),
            tr("Zone"): _name(part.get("zone", "")),
            tr("Treatment"): _name(effect["treatment"]),
            tr("Control"): _name(record["control"]),
            tr("Plots"): effect["plots"],
            tr("Evidence"): tr("experiment") if effect["is_experiment"] else tr("observation"),
            tr("Moisture basis (%)"): units.moisture,
            f"{tr('Yield of the control')} ({units.unit})": part["control_yield"] * factor,
            **with_ends(
                tr("Difference"),
                units.unit,
                [effect[name] for name in ("difference", "lower", "upper")],
                factor,
            ),
            f"{tr('Smallest detectable difference')} ({units.unit})": effect["detectable"] * factor,
            **with_ends(
                tr("Net value"),
                per,
                [effect[f"value{end}"] for end in ("", "_lower", "_upper")],
                per_area,
            ),
            tr("Currency"): _currency(record),
            tr("Most profitable rate"): (part["response"] or {}).get("optimum"),
        }
        for part in (record, *record["zones"])
        for effect in part["effects"]
    ]


def _method(record: Record, given: ReportUnits, priced: ReportUnits) -> str:
    counts = record["left_out"]
    dropped = [
        tr(why, count=number(counts[name])) for name, why in _LEFT_OUT.items() if name in counts
    ]
    sentences = [tr("The comparison rests on {count} points.", count=number(record["used_points"]))]
    sentences += [tr("Left out were {points}.", points=listed(dropped))] if dropped else []
    sentences.append(tr("The intervals allow for neighbouring points being alike."))
    sentences += [tr("Earlier yield maps correct for the ground.")] * record["uses_past"]
    if record["price"] is not None:
        currency = _currency(record)
        price = price_text(record["price"] * given.per_tonne / priced.per_tonne, currency)
        per_amount = tr(
            "{price} per {unit}", price=price, unit=f"{priced.amount_unit} {priced.condition}"
        )
        sentences.append(tr("Values are at {price}.", price=per_amount))
        if record["input_price"] is not None:
            sentences.append(
                tr(
                    "The input costs {price} per unit applied.",
                    price=price_text(record["input_price"], currency),
                )
            )
        per_area = given.per_hectare / priced.per_hectare
        amounts = amounts_by_name(record["costs"], "costs").items()
        if costs := [
            f"{_name(name)} = {price_text(amount * per_area, currency)}" for name, amount in amounts
        ]:
            text = tr(
                "Deducted are these costs per {area}: {costs}.",
                area=priced.area_unit,
                costs=listed(costs),
            )
            sentences.append(text)
    sentences.append(tr("The results hold for this field and season."))
    return " ".join(sentences)


def _picture(record: Record, points: gpd.GeoDataFrame, units: ReportUnits) -> Picture:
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
        tr(
            "Left: the points in their treatment's colour, north up; pale ones are "
            "left out. Right: differences from the control, with 90% intervals."
        ),
    )


def _draw_effects(axes: Axes, record: Record, colours: dict[str, Any], units: ReportUnits) -> None:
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
    axes.set(xlabel=_column(record), ylabel=f"{tr('Difference')}, {units.unit}")
    axes.xaxis.set_major_formatter(local_numbers())
    axes.yaxis.set_major_formatter(local_numbers())
    if curve:
        tested = [effect["rate"] for effect in effects]
        rates = np.linspace(min(tested), max(tested))
        fitted = np.polyval([curve["quadratic"], curve["linear"], curve["intercept"]], rates)
        axes.plot(rates, (fitted - record["control_yield"]) * factor, color=INK, linewidth=0.9)
    else:
        slant = 40 if len(names) * max(map(len, names)) > 36 else 0
        labels = [_name(name)[:20] for name in names]
        axes.set_xticks(
            range(len(names)), labels, rotation=slant, ha="right" if slant else "center"
        )
        axes.set_xlim(-0.5, len(names) - 0.5)
