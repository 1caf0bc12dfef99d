"""`field_report`: everything that one client gets, and nothing of any other."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from shapely.geometry import shape

from ..advice.any_map import YieldMap
from ..advice.fields import Field, read_boundaries, shown_by, trace_fields, warn_of_unmapped
from ..advice.handover import handover_folder
from ..advice.pack.document import write_document
from ..advice.pack.project import write_project
from ..advice.pack.sheets import Sheet, blank_sheet, season_sheet, with_map
from ..advice.pack.workbook import write_workbook
from ..common import progress
from ..common.errors import InputError
from ..gis.boundaries import FieldPolygon
from ..farm.season import Season
from ..farm.selection import select_seasons
from ..farm.store import Farm
from ..harvest.ingest.map_refresh import refresh_yield_maps

REPORT_FILE, WORKBOOK_FILE, PROJECT_FILE = "report.pdf", "fields.xlsx", "maps.qgs"
NO_REGION = "(none)"

Owned = TypeVar("Owned", Season, FieldPolygon)


def field_report(
    *,
    farm: Path | None,
    input: Path | None,
    boundaries: Path | None,
    client: str | None,
    author: str | None,
    unit: str,
    input_unit: str | None,
    crop: str | None,
    input_moisture: float | None,
    paper: str | None,
    output: Path,
    **filters: Any,
) -> dict[str, Any]:
    if not farm and not input:
        raise InputError("Give a `farm`, or a yield map as `input`.")
    if farm and boundaries:
        raise InputError("A `farm` has its own boundaries. Leave `boundaries` empty.")
    raster = None
    if input:
        raster = YieldMap.open(input, unit=input_unit, crop=crop, moisture=input_moisture)
    owner, owned = "", []
    with progress.stage(0.0, 0.15):
        if farm:
            seasons, owner = _of_one_client(Farm.open(farm).seasons(), client, filters)
            owned = [(season.field, shape(season.boundary)) for season in seasons]
            sheets = _farm_sheets(seasons, raster, unit, filters)
        elif boundaries:
            polygons, owner = _of_one_client(read_boundaries(boundaries), client, filters)
            owned = [(polygon.name, polygon.boundary) for polygon in polygons]
            chosen = select_seasons(polygons, fields=filters["fields"])
            sheets = [Sheet(Field.drawn(polygon), None) for polygon in chosen]
        elif raster and input:
            sheets = [Sheet(field, None) for field in trace_fields([raster], input.stem)]
            owned = [("", sheet.field.boundary) for sheet in sheets]
    if raster:
        of_field = {id(sheet.field): sheet for sheet in sheets}
        sheets = [
            with_map(of_field[id(field)], part, unit)
            for field, part in shown_by(raster, [sheet.field for sheet in sheets])
        ]
    sheets.sort(key=lambda sheet: (_natural(sheet.field.name), sheet.year or 0))

    name, paper = client or owner, paper or ("letter" if unit.endswith("/ac") else "A4")
    others = "another client's pack"
    with handover_folder(output, "field_report", owner or name, owned, others) as folder:
        with progress.stage(0.15, 0.25):
            write_project(folder / PROJECT_FILE, sheets, name)
        write_workbook(folder / WORKBOOK_FILE, sheets)
        with progress.stage(0.25, 0.95):
            write_document(
                folder / REPORT_FILE, sheets, client=name, author=author or "", paper=paper
            )
    files = {"pdf": REPORT_FILE, "spreadsheet": WORKBOOK_FILE, "project": PROJECT_FILE}
    return {"count": len(sheets)} | {key: output / file for key, file in files.items()}


def _of_one_client(
    items: Sequence[Owned], client: str | None, filters: dict[str, Any]
) -> tuple[list[Owned], str]:
    """One client's seasons or polygons, and that client's region.

    No other filter may settle who is meant: a mistyped name would get someone else's fields.
    """
    present = {(item.region or "").casefold(): item.region for item in items}
    regions = ["" if name == NO_REGION else name for name in filters["regions"]]
    if not regions and client and client.casefold() in present:
        regions = [client]
    if not regions and len(present) > 1:
        names = ", ".join(sorted(name or NO_REGION for name in present.values())[:20])
        raise InputError(f"A pack is for one client. Set `regions` to one of: {names}.")
    own = select_seasons(items, regions=regions, countries=filters["countries"])
    places = {
        ((item.region or "").casefold(), item.country.casefold()) for item in own if item.country
    }
    if not filters["countries"] and len(places) > len({region for region, _ in places}):
        raise InputError("Several countries have a region of that name. Set `countries`.")
    return own, ", ".join(sorted({item.region for item in own if item.region}))


def _farm_sheets(
    seasons: Sequence[Season], raster: YieldMap | None, unit: str, filters: dict[str, Any]
) -> list[Sheet]:
    seasons = select_seasons(seasons, **filters | {"regions": (), "countries": ()})
    if raster:
        stated = raster.tags.get("year", "")
        years = {int(stated)} if stated.isdecimal() else {season.year for season in seasons}
        seasons = [season for season in seasons if season.year in years]
        if len(years) > 1 or not seasons:
            raise InputError("Set `years` to the one harvest year that `input` shows.")
        return [blank_sheet(season) for season in progress.track(seasons, "Reading the fields")]
    refresh_yield_maps(seasons)
    mapped = [season for season in seasons if season.has("yield") or season.has("prediction")]
    if mapped and not filters["years"]:
        latest = max(season.year for season in mapped)
        seasons = [season for season in seasons if season.year == latest]
    sheets = [season_sheet(each, unit) for each in progress.track(seasons, "Reading the fields")]
    if not any(sheet.maps for sheet in sheets):
        raise InputError("No chosen season has a yield map or a prediction. Give a map as `input`.")
    warn_of_unmapped([sheet.field for sheet in sheets if not sheet.maps], len(sheets))
    return [sheet for sheet in sheets if sheet.maps]


def _natural(name: str) -> list[str | int]:
    """Sorts field 2 before field 10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
