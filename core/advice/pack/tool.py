"""`field_report`: the pack for one client, which holds no other client's data."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from shapely.geometry import shape

from ...common import progress
from ...common.errors import InputError
from ...common.sorting import natural_key
from ...farm.season import Season
from ...farm.selection import select_seasons
from ...farm.store import Farm
from ...gis.boundaries import FieldPolygon
from ..fields import GriddedField, clip_to_fields, read_boundaries, trace_fields, warn_of_unmapped
from ..output_folder import output_folder
from ..yield_raster import YieldRaster
from .document import write_document
from .field_summary import FieldSummary, empty_summary, summarise_season, with_map
from .project import write_project
from .workbook import write_workbook

REPORT_FILE, WORKBOOK_FILE, PROJECT_FILE = "report.pdf", "fields.xlsx", "maps.qgs"
NO_REGION = "(none)"

Owned = TypeVar("Owned", Season, FieldPolygon)
RefreshMaps = Callable[[Sequence[Season]], None]  # rebuilds the yield maps that are out of date


def write_pack(
    refresh_maps: RefreshMaps,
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
        raster = YieldRaster.open(input, unit=input_unit, crop=crop, moisture=input_moisture)
    owner, owned = "", []
    with progress.stage(0.0, 0.15):
        if farm:
            seasons, owner = _of_one_client(Farm.open(farm).seasons(), client, filters)
            owned = [(season.field, shape(season.boundary)) for season in seasons]
            seasons = select_seasons(seasons, **filters | {"regions": (), "countries": ()})
            if raster:
                summaries = _summarise_raster_year(seasons, raster)
            else:
                refresh_maps(seasons)
                summaries = _summarise_seasons(seasons, unit, latest_only=not filters["years"])
        elif boundaries:
            polygons, owner = _of_one_client(read_boundaries(boundaries), client, filters)
            owned = [(polygon.name, polygon.boundary) for polygon in polygons]
            chosen = select_seasons(polygons, fields=filters["fields"])
            summaries = [FieldSummary(GriddedField.from_polygon(polygon)) for polygon in chosen]
        elif raster and input:
            summaries = [FieldSummary(field) for field in trace_fields([raster], input.stem)]
            owned = [("", summary.field.boundary) for summary in summaries]
    if raster:
        of_field = {id(summary.field): summary for summary in summaries}
        summaries = [
            with_map(of_field[id(field)], part, unit)
            for field, part in clip_to_fields(raster, [summary.field for summary in summaries])
        ]
    summaries.sort(key=lambda summary: (natural_key(summary.field.name), summary.year or 0))

    name, paper = client or owner, paper or ("letter" if unit.endswith("/ac") else "A4")
    others = "another client's pack"
    with output_folder(output, "field_report", owner or name, owned, others) as folder:
        with progress.stage(0.15, 0.25):
            write_project(folder / PROJECT_FILE, summaries, name)
        write_workbook(folder / WORKBOOK_FILE, summaries)
        with progress.stage(0.25, 0.95):
            write_document(folder / REPORT_FILE, summaries, name, author or "", paper)
    files = {"pdf": REPORT_FILE, "spreadsheet": WORKBOOK_FILE, "project": PROJECT_FILE}
    return {"count": len(summaries)} | {key: output / file for key, file in files.items()}


def _of_one_client(
    items: Sequence[Owned], client: str | None, filters: dict[str, Any]
) -> tuple[list[Owned], str]:
    """One client's seasons or polygons, and that client's region.

    No other filter may decide the client, or a mistyped name could select someone else's fields.
    """
    present = {(item.region or "").casefold(): item.region for item in items}
    regions = ["" if name == NO_REGION else name for name in filters["regions"]]
    if not regions and client and client.casefold() in present:
        regions = [client]
    if not regions and len(present) > 1:
        names = ", ".join(sorted(name or NO_REGION for name in present.values())[:20])
        raise InputError(f"A pack is for one client. Set `regions` to one of: {names}.")
    chosen = select_seasons(items, regions=regions, countries=filters["countries"])
    places = {
        ((item.region or "").casefold(), item.country.casefold()) for item in chosen if item.country
    }
    if not filters["countries"] and len(places) > len({region for region, _ in places}):
        raise InputError("Several countries have a region of that name. Set `countries`.")
    return chosen, ", ".join(sorted({item.region for item in chosen if item.region}))


def _summarise_raster_year(seasons: Sequence[Season], raster: YieldRaster) -> list[FieldSummary]:
    stated = raster.tags.get("year", "")
    years = {int(stated)} if stated.isdecimal() else {season.year for season in seasons}
    seasons = [season for season in seasons if season.year in years]
    if len(years) > 1 or not seasons:
        raise InputError("Set `years` to the one harvest year that `input` shows.")
    return [empty_summary(season) for season in progress.track(seasons, "Reading the fields")]


def _summarise_seasons(seasons: list[Season], unit: str, latest_only: bool) -> list[FieldSummary]:
    years = [season.year for season in seasons if season.has("yield") or season.has("prediction")]
    if latest_only and (latest := max(years, default=None)):
        seasons = [season for season in seasons if season.year == latest]
    tracked = progress.track(seasons, "Reading the fields")
    summaries = [summarise_season(season, unit) for season in tracked]
    if not any(summary.maps for summary in summaries):
        raise InputError("No chosen season has a yield map or a prediction. Give a map as `input`.")
    warn_of_unmapped([summary.field for summary in summaries if not summary.maps], len(seasons))
    return [summary for summary in summaries if summary.maps]
