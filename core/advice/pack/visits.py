"""The fields and patches to visit, as the weekly run has found them."""

from collections.abc import Sequence

import shapely

from ...reporting.blocks import Block, Paragraph, Section, Table
from ...reporting.language import day_text, listed, number, tr
from .annex import Annex, Row
from .field_page import position_text
from .field_summary import FieldSummary
from .overview import MOST_NAMES, heading


def visit_annex(summaries: Sequence[FieldSummary]) -> Annex | None:
    """None if no standing crop has been looked at."""
    if not (looks := [(summary, summary.scouting) for summary in summaries if summary.scouting]):
        return None
    units, rows, lines = summaries[0].totals[0].units, [], list[Row]()
    visits = [(summary.field.name, visit) for summary, look in looks for visit in look.visits]
    visits.sort(key=lambda pair: (pair[1].ndvi - pair[1].ndvi_before) * pair[1].area_ha)
    for name, visit in visits:
        part = tr("whole field") if visit.kind == "field" else tr("patch")
        fall = f"{number(visit.ndvi_before, 2)} → {number(visit.ndvi, 2)}"
        place = position_text(shapely.Point(visit.lon, visit.lat), 4)
        seen = day_text(visit.seen, "medium")
        rows.append([name, part, units.area_text(visit.area_ha), fall, seen, place])
        lines.append(
            {
                tr("Field"): name,
                tr("Part"): part,
                f"{tr('Area')} ({units.area_unit})": visit.area_ha * units.per_hectare,
                tr("Greenest on"): visit.since,
                tr("NDVI then"): visit.ndvi_before,
                tr("Seen on"): visit.seen,
                "NDVI": visit.ndvi,
                tr("Position"): f"{visit.lat:.5f}, {visit.lon:.5f}",  # as map apps take it
            }
        )
    header = [tr("Field"), tr("Part"), heading(tr("Area"), units.area_unit)]
    header += [heading(tr("Canopy"), "NDVI"), tr("Seen on"), tr("Position")]
    caption = tr("The canopy fell more here than on comparable ground. The images do not show why.")
    blocks: list[Block] = [Table(header, rows, caption=caption, text_columns=2)] if rows else []
    if not rows and any(look.seen and not look.is_ripening for _, look in looks):
        blocks.append(Paragraph(tr("The satellite images show no unusual loss of canopy.")))
    if unseen := [summary.field.name for summary, look in looks if not look.seen]:
        text = tr(
            "Not checked, since recent images show too little of the field: {fields}.",
            fields=listed(unseen, MOST_NAMES),
        )
        blocks.append(Paragraph(text))
    if partly := [summary.field.name for summary, look in looks if look.seen and look.hidden_ha]:
        text = tr(
            "Partly unchecked, because of shadow, haze or standing water: {fields}.",
            fields=listed(partly, MOST_NAMES),
        )
        blocks.append(Paragraph(text))
    if ripe := [summary.field.name for summary, look in looks if look.seen and look.is_ripening]:
        text = tr(
            "Not checked, since the crop is ripening: {fields}.", fields=listed(ripe, MOST_NAMES)
        )
        blocks.append(Paragraph(text))
    day = tr("as of {day}", day=day_text(max(look.as_of for _, look in looks)))
    return Annex(Section(tr("Worth a visit"), blocks, day), {tr("Visits"): lines})
