"""The pack's overview: totals by crop, and the notes on the fields, each said once."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from ...reporting.blocks import Block, Bullets, Notice, Section, Table
from ...reporting.language import listed, percent, tr
from .field_summary import FieldSummary
from .field_total import HARVESTED, PREDICTED, YIELD_NAMES, FieldTotal

Entry = tuple[FieldSummary, FieldTotal]
MOST_NAMES = 8


def heading(name: str, unit: str) -> str:
    """A column's heading on two lines, which keeps a table narrow in any language."""
    return f"{name}\n{unit}"


def interval_name(levels: Collection[float | None]) -> str:
    level = next(iter(levels)) if len(set(levels)) == 1 else None
    return tr("{level} interval", level=percent(level)) if level else tr("Range")


def total_sections(summaries: Sequence[FieldSummary]) -> list[Section]:
    """A table for each crop and kind of map, since only those add up.

    Once a field is harvested, its prediction stands only beside that harvest.
    """
    groups = defaultdict(list)
    for summary in summaries:
        total = summary.totals[0]
        key = -(summary.year or 0), summary.season, total.kind, total.units.label
        groups[key].append(summary)
    sections = []
    for (_, season, kind, label), group in sorted(groups.items()):
        tables: list[Block] = [_totals([(summary, summary.totals[0]) for summary in group])]
        if both := [summary for summary in group if len(summary.totals) > 1]:
            tables.append(_against_harvest(both))
        name = tr(YIELD_NAMES[kind])
        title = tr("{subject}: {text}", subject=season, text=name) if season else name
        sections.append(Section(title, tables, label))
    return sections


def said_of_all(summaries: Sequence[FieldSummary]) -> list[str]:
    """The notices and remarks that every season has, and those that every prediction has."""
    predictions = [total for item in summaries for total in item.totals if total.kind == PREDICTED]
    groups = (
        [[*summary.notices, *summary.remarks] for summary in summaries],
        [[*total.flags, *total.remarks] for total in predictions],
    )
    common = (
        text
        for group in groups
        if len(group) > 1
        for text in group[0]
        if all(text in texts for texts in group)
    )
    return list(dict.fromkeys(common))


def note_section(summaries: Sequence[FieldSummary], said: Sequence[str]) -> Section | None:
    fields_of = defaultdict(list)
    has_years = len({summary.year for summary in summaries}) > 1
    for summary in summaries:
        for text in summary.notices:
            fields_of[text].append(
                f"{summary.field.name} ({summary.season})" if has_years else summary.field.name
            )
    blocks: list[Block] = [Notice(text) for text in said if text in fields_of]
    items = [text for text in said if text not in fields_of]
    items += [
        tr("{subject}: {text}", subject=listed(names, MOST_NAMES), text=text)
        for text, names in fields_of.items()
        if text not in said
    ]
    if any(total.interval and total.level for summary in summaries for total in summary.totals):
        items.append(tr("A 90% interval should hold about nine harvests in ten."))
    blocks += [Bullets(items)] if items else []
    return Section(tr("Notes"), blocks) if blocks else None


def _totals(entries: Sequence[Entry]) -> Table:
    totals = [total for _, total in entries]
    units, is_harvest = totals[0].units, totals[0].kind == HARVESTED
    intervals = [total.interval for total in totals if total.interval]
    changes = [summary.change for summary, _ in entries if not is_harvest]
    has_changes = any(change is not None for change in changes)

    def row(name: str, hectares: float, tonnes: float, interval: Sequence[float] | None) -> list:
        cells = [name, units.area_text(hectares), units.yield_text(tonnes / hectares)]
        span = " – ".join(map(units.amount_text, interval)) if interval else None
        return [*cells, units.amount_text(tonnes), *([span] if intervals else [])]

    header = [tr("Field"), heading(tr("Area"), units.area_unit), heading(tr("Yield"), units.unit)]
    header.append(heading(tr("Total"), units.amount_unit))
    if intervals:
        name = interval_name([total.level for total in totals if total.interval])
        header.append(heading(name, units.amount_unit))
    rows = [
        row(summary.field.name, total.hectares, total.tonnes, total.interval)
        for summary, total in entries
    ]
    notes = []
    if is_harvest:
        header.append(tr("Total is"))
        for cells, total in zip(rows, totals, strict=True):
            cells.append(tr(total.basis).lower())
    elif has_changes:
        header.append(heading(tr("Change"), units.unit))
        notes.append(tr("The change is that since the field's previous prediction."))
        for cells, change in zip(rows, changes, strict=True):
            cells.append(None if change is None else units.yield_text(change, signed=True))
    if len(totals) == 1:
        return Table(header, rows, caption=" ".join(notes))
    ends = [sum(side) for side in zip(*intervals, strict=True)]
    if is_complete := len(intervals) == len(totals):
        notes.append(
            tr("The last interval is the sum of the others: in one season, errors run alike.")
        )
    hectares = sum(total.hectares for total in totals)
    tonnes = sum(total.tonnes for total in totals)
    last = row(tr("All fields"), hectares, tonnes, ends if is_complete else None)
    return _with_sum(header, rows, last + [""] * (len(header) - len(last)), " ".join(notes))


def _against_harvest(summaries: Sequence[FieldSummary]) -> Table:
    units = summaries[0].totals[0].units

    def row(name: str, among: Sequence[FieldSummary]) -> list:
        hectares = sum(summary.totals[0].hectares for summary in among)
        harvested, predicted = (
            sum(total.tonnes for total in side)
            for side in zip(*(summary.totals for summary in among), strict=True)
        )
        amounts = map(units.amount_text, (harvested, predicted))
        error = percent(predicted / harvested - 1, signed=True) if harvested else None
        return [name, units.area_text(hectares), *amounts, error]

    header = [tr("Prediction against harvest"), heading(tr("Area"), units.area_unit)]
    header += [heading(tr(kind), units.amount_unit) for kind in ("Harvested", "Predicted")]
    header.append(tr("Difference"))
    rows = [row(summary.field.name, [summary]) for summary in summaries]
    caption = tr("Both totals are for the same ground.")
    if len(rows) == 1:
        return Table(header, rows, caption=caption)
    return _with_sum(header, rows, row(tr("Together"), summaries), caption)


def _with_sum(header: Sequence[str], rows: list[list], last: list, caption: str) -> Table:
    cells = {(len(rows), column) for column in range(len(header))}
    return Table(header, [*rows, last], caption=caption, highlighted=cells)
