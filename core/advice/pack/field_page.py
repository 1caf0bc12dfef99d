"""A field's page: one season in full, or several on one colour scale."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import shapely
from shapely.geometry import shape

from ...common.colours import Ramp
from ...common.pixel_statistics import finite_mean
from ...reporting.blocks import Block, Headline, Headlines, Notice, Paragraph, Section, Table
from ...reporting.language import day_text, joined, number, percent, tr
from .field_summary import FieldSummary
from .field_total import PREDICTED, TOTAL_NAMES, YIELD_NAMES, FieldMap, FieldTotal
from .legend import class_breaks, class_labels
from .overview import heading, interval_name
from .pictures import SEASON_HEIGHT, Panel, maps_picture, season_picture

# Inches, on the shorter of the two papers: for the maps of a page without any notes, and for parts.
MAP_ROOM, YEARS_ROOM = 4.4, 7.7
NOTICE_HEIGHT, LINE_HEIGHT, ROW_HEIGHT = 0.3, 0.16, 0.2
LINE_LENGTH = 105  # characters
CLASSES = 5
MOST_PANELS = 6  # Beyond that, a harvested season shows no prediction beside its map.


def field_section(
    seasons: Sequence[FieldSummary], said: Collection[str], ramp: Ramp, spare: float
) -> Section:
    """What is `said` of all fields is not repeated. `spare` inches go to the maps."""
    if len(seasons) == 1:
        return _one_season(seasons[0], said, ramp, MAP_ROOM + spare)
    return _years(seasons, said, ramp, YEARS_ROOM + spare)


def _one_season(summary: FieldSummary, said: Collection[str], ramp: Ramp, room: float) -> Section:
    units = summary.totals[0].units
    facts = joined(
        summary.season,
        units.area_with_unit(summary.field.hectares),
        position_text(summary.field.boundary.representative_point()),
        summary.seeding_date and tr("sown {day}", day=day_text(summary.seeding_date)),
        summary.harvest_date and tr("harvested {day}", day=day_text(summary.harvest_date)),
    )
    headlines = [headline for total in summary.totals for headline in _headlines(total)]
    if len(summary.totals) == 1 and summary.maps:
        headlines += [*_change(summary), _spread(summary.maps[0])]
    notices = [text for text in summary.notices if text not in said]
    remarks = " ".join(text for text in summary.remarks if text not in said)
    blocks: list[Block] = [Headlines(headlines), *_box(notices)]
    season = season_picture(summary)
    if summary.maps:
        room += (0 if season else SEASON_HEIGHT) - _height(notices, [remarks])
        visits = summary.scouting.visits if summary.scouting else ()
        marks = [shape(visit.outline) for visit in visits]
        panels = [
            Panel(summary.field, item.shown, tr(YIELD_NAMES[item.kind]), marks)
            for item in summary.maps
        ]
        picture = maps_picture(panels, units.label, ramp, room, units.area_unit == "ac")
        blocks += [picture, _class_table(summary.maps)]
    blocks += filter(None, [season, Paragraph(remarks) if remarks else None])
    return Section(summary.field.name, blocks, facts)


def _years(
    seasons: Sequence[FieldSummary], said: Collection[str], ramp: Ramp, room: float
) -> Section:
    field, units = seasons[-1].field, seasons[-1].totals[0].units
    notices = _notices_by_season(seasons, said)
    table = _season_table(seasons)
    blocks: list[Block] = [table, *_box(notices)]
    maps = [(summary, item) for summary in seasons for item in summary.maps]
    if len(maps) > MOST_PANELS:
        maps = [(summary, item) for summary in seasons for item in summary.maps[:1]]
    # The yields of a rotation's crops have no common measure but each season's mean.
    is_relative = len({(summary.crop, item.units.label) for summary, item in maps}) > 1
    panels = [
        Panel(
            summary.field,
            100 * item.shown / finite_mean(item.shown) if is_relative else item.shown,
            f"{summary.season}, {tr(item.kind).lower()}",
        )
        for summary, item in maps
    ]
    # A crop that still stands keeps its chart, and what its prediction rests on.
    is_standing = seasons[-1].totals[0].kind == PREDICTED
    chart = season_picture(seasons[-1]) if is_standing else None
    remarks = " ".join(text for text in seasons[-1].remarks if is_standing and text not in said)
    if panels:
        scale = tr("Yield in % of the season's mean") if is_relative else maps[0][1].units.label
        room -= ROW_HEIGHT * len(table.rows) + _height(notices, [remarks])
        room -= SEASON_HEIGHT + NOTICE_HEIGHT if chart else 0
        blocks.append(maps_picture(panels, scale, ramp, room, units.area_unit == "ac"))
    blocks += filter(None, [chart, Paragraph(remarks) if remarks else None])
    place = position_text(field.boundary.representative_point())
    names = dict.fromkeys(summary.field.name for summary in reversed(seasons))
    return Section(
        field.name, blocks, joined(*[*names][1:], units.area_with_unit(field.hectares), place)
    )


def _notices_by_season(seasons: Sequence[FieldSummary], said: Collection[str]) -> list[str]:
    """Each notice once, after the seasons that it is about."""
    about: dict[str, list[str]] = {}
    for summary in seasons:
        for text in summary.notices:
            about.setdefault(text, []).append(summary.season)
    return [
        tr("{subject}: {text}", subject=", ".join(of_text), text=text)
        for text, of_text in about.items()
        if text not in said
    ]


def _season_table(seasons: Sequence[FieldSummary]) -> Table:
    entries = [(summary, total) for summary in seasons for total in summary.totals]
    levels = {total.level for _, total in entries if total.interval}
    header = [tr("Season"), tr("Total is"), heading(tr("Area"), entries[0][1].units.area_unit)]
    header += [tr("Yield"), tr("Total"), *([interval_name(levels)] if levels else [])]
    rows, conditions = [], []
    for summary, total in entries:
        units = total.units
        cells = [summary.season, tr(total.basis).lower(), units.area_text(total.hectares)]
        cells += [units.yield_with_unit(total.mean), units.amount_with_unit(total.tonnes)]
        span = " – ".join(map(units.amount_text, total.interval or ()))
        rows.append(
            [*cells, *([f"{span} {units.amount_unit}" if span else None] if levels else [])]
        )
        conditions.append(f"{summary.crop} {units.condition}".strip())
    return Table(header, rows, caption=joined(*dict.fromkeys(conditions)), text_columns=2)


def _class_table(maps: Sequence[FieldMap]) -> Table:
    """How much ground lies in each class of yield, of that which all the maps show."""
    units, breaks, rows = maps[0].units, class_breaks(maps, CLASSES), []
    known = np.isfinite([item.shown for item in maps]).all(axis=0)
    hectares = min(item.mapped_hectares for item in maps)
    for item in maps:
        values = item.shown[known if known.any() else np.isfinite(item.shown)]
        shares = np.bincount(np.digitize(values, breaks), minlength=len(breaks) + 1) / values.size
        rows.append([tr(item.kind), *(units.area_with_unit(share * hectares) for share in shares)])
    return Table([tr("Area by yield, {unit}", unit=units.unit), *class_labels(breaks)], rows)


def _headlines(total: FieldTotal) -> list[Headline]:
    units = total.units
    of_yield, of_total = (
        units.condition,
        tr("from {area}", area=units.area_with_unit(total.hectares)),
    )
    if total.interval:
        name = interval_name([total.level])
        means = [units.yield_text(end / total.hectares) for end in total.interval]
        of_yield = f"{name}\n{' – '.join(means)}"
        of_total = f"{name}\n{' – '.join(map(units.amount_text, total.interval))}"
    return [
        Headline(tr(YIELD_NAMES[total.kind]), units.yield_with_unit(total.mean), of_yield),
        Headline(tr(TOTAL_NAMES[total.basis]), units.amount_with_unit(total.tonnes), of_total),
    ]


def _change(summary: FieldSummary) -> list[Headline]:
    if (change := summary.change) is None:
        return []
    amount = summary.totals[-1].units.yield_with_unit(change, signed=True)
    return [
        Headline(tr("Change"), amount, tr("since {day}", day=day_text(summary.forecasts[-2].day)))
    ]


def _spread(field_map: FieldMap) -> Headline:
    low, high = field_map.spread
    ends = f"{field_map.units.yield_text(low)} – {field_map.units.yield_with_unit(high)}"
    label = tr("Within the field") if field_map.mapped_share == 1 else tr("Within the mapped part")
    return Headline(label, ends, tr("on {share} of its area", share=percent(0.8)))


def _box(notices: Sequence[str]) -> list[Notice]:
    return [Notice("\n".join(notices))] if notices else []


def _height(notices: Sequence[str], paragraphs: Sequence[str]) -> float:
    lines = sum(math.ceil(len(text) / LINE_LENGTH) for text in (*notices, *paragraphs))
    return NOTICE_HEIGHT * bool(notices) + LINE_HEIGHT * lines


def position_text(point: shapely.Point, decimals: int = 3) -> str:
    latitude, longitude = number(abs(point.y), decimals), number(abs(point.x), decimals)
    east_west = (
        tr("{degrees}° W", degrees=longitude)
        if point.x < 0
        else tr("{degrees}° E", degrees=longitude)
    )
    return f"{latitude}° {'NS'[point.y < 0]} {east_west}"
