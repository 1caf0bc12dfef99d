"""`field_report`: the pack for one client, which holds no other client's data."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

from shapely.geometry import shape

from ...common import progress
from ...common.colours import YIELD_RAMPS
from ...common.errors import InputError
from ...common.sorting import natural_key
from ...common.text import name_key, some
from ...farm.forecast_history import one_look
from ...farm.forecasts import all_forecasts
from ...farm.history import History, Holding
from ...farm.season import Season
from ...farm.selection import NO_CLIENT, SEVERAL_CLIENTS, pop_filters, select_seasons
from ...farm.store import Farm
from ...farm.weighed import weighed_tonnes
from ...gis.boundaries import FieldPolygon
from ...gis.output_folder import output_folder
from ...reporting.language import written_in
from ..clients import client_of_maps, of_client
from ..fields import GriddedField, clip_to_fields, read_boundaries, trace_fields, warn_of_unmapped
from ..profit.page import profit_annexes
from ..provenance import Recipient, RefreshMaps
from ..trials.page import check_comparison, comparison_annex
from ..yield_raster import YieldRaster
from .annex import Annex
from .display import Display, country_of, parse_moistures
from .document import Style, write_document
from .earlier import TOOL, kept_style, with_crops_named, with_logo
from .field_summary import FieldSummary, empty_summary, summarise_season, with_map
from .project import write_project
from .visits import visit_annex
from .workbook import write_workbook
from .zones_page import zone_annexes

REPORT_FILE, WORKBOOK_FILE, PROJECT_FILE = "report.pdf", "fields.xlsx", "maps.qgs"

Owned = TypeVar("Owned", Season, FieldPolygon)


def write_pack(
    refresh_maps: RefreshMaps,
    *,
    farm: Path | None,
    input: Path | None,
    boundaries: Path | None,
    client: str | None,
    as_of: date | None,
    comment: str | None,
    zones: Path | None,
    prescriptions: Sequence[Path],
    input_unit: str | None,
    crop: str | None,
    input_moisture: float | None,
    comparisons: Sequence[Path],
    profit: Path | None,
    output: Path,
    opened: Sequence[Season] = (),  # the client's part of the farm, where the caller has read it
    **settings: Any,  # the filters and the style
) -> dict[str, Any]:
    if not farm and not input:
        raise InputError("Give a `farm`, or a yield map as `input`.")
    if farm and boundaries:
        raise InputError("A `farm` has its own boundaries. Leave `boundaries` empty.")
    if as_of and input:
        raise InputError("`as_of` chooses among a farm's own forecasts. Leave `input` empty.")
    filters, settings = pop_filters(settings), with_logo(settings)
    raster = None
    if input:
        raster = YieldRaster.open(input, unit=input_unit, crop=crop, moisture=input_moisture)
    owner, owned, countries, holdings, fields, other_years = "", [], [], [], [], []
    known = (list(opened) or Farm.open(farm).seasons()) if farm else []
    history = History(known)
    if farm:
        seasons, owner = _of_one_client(known, client, filters)
        owned = [(season.field, shape(season.boundary)) for season in seasons]
        countries = [season.country for season in seasons]
        filters |= {"regions": (), "countries": ()}
        if (profit or zones or prescriptions) and not raster:
            of_any_year = history.latest(select_seasons(seasons, **filters | {"years": ()}))
            other_years = list(map(GriddedField.from_holding, of_any_year))
        seasons = select_seasons(seasons, **filters)
        if raster:
            seasons = _of_raster_year(seasons, raster)
        elif not filters["years"]:
            seasons = _of_latest_year(seasons, history, as_of)
        holdings = list(map(history.holding, history.counted(seasons)))
    elif boundaries:
        polygons, owner = _of_one_client(read_boundaries(boundaries), client, filters)
        owned = [(polygon.name, polygon.boundary) for polygon in polygons]
        countries = [polygon.country or "" for polygon in polygons]
        fields = list(
            map(GriddedField.from_polygon, select_seasons(polygons, fields=filters["fields"]))
        )
    elif raster and input:
        _check_client(raster, [*filters["regions"], client])
        fields = trace_fields([raster], input.stem)
        owned = [("", field.boundary) for field in fields]
    ground = [boundary for _, boundary in owned]
    subject = owner or client or ""
    kept = kept_style(settings, output, farm, subject, owned)
    moistures = parse_moistures(kept["trade_moisture"] or ())
    display = Display(kept["unit"], country_of(countries, ground), moistures)
    style = Style(
        client=client or owner,
        author=kept["author"] or "",
        comment=comment or "",
        logo=kept["logo"] or "",
        paper=kept["paper"] or ("letter" if kept["unit"].endswith("/ac") else "A4"),
        ramp=YIELD_RAMPS[kept["colours"]],
    )
    with written_in(kept["language"], display.country):
        with progress.stage(0.0, 0.15):
            if raster:
                summaries = _summarise_raster(raster, holdings, fields, display)
            else:
                refresh_maps([holding.season for holding in holdings])
                summaries = _summarise_seasons(holdings, display, as_of)
        summaries.sort(key=lambda summary: (natural_key(summary.field.name), summary.year or 0))
        fields = [summary.field for summary in summaries]
        recipient = Recipient({field.client for field in fields}, known, history, refresh_maps)
        annexes = []
        if zones or prescriptions:
            present = other_years or fields
            annexes += zone_annexes(zones, prescriptions, present, display, style.ramp)
        if profit:
            # A field with two seasons in the pack has one profit page.
            distinct = {(field.name, field.boundary.wkb): field for field in fields}.values()
            annexes += profit_annexes(profit, list(distinct), recipient, other_years, display)
        for comparison in (path if path.is_dir() else path.parent for path in comparisons):
            check_comparison(comparison, recipient, ground)
            annexes.append(comparison_annex(comparison, display))
        crops = (total.units.crop for summary in summaries for total in summary.totals)
        others, kept = "another client's pack", with_crops_named(kept, crops)
        with output_folder(output, TOOL, subject, owned, others, style=kept) as folder:
            _write_files(folder, summaries, style, annexes)
    files = {"pdf": REPORT_FILE, "spreadsheet": WORKBOOK_FILE, "project": PROJECT_FILE}
    return {"count": len(summaries)} | {key: output / file for key, file in files.items()}


def _write_files(
    folder: Path, summaries: Sequence[FieldSummary], style: Style, annexes: Sequence[Annex]
) -> None:
    visits = list(filter(None, [visit_annex(summaries)]))
    with progress.stage(0.15, 0.25):
        write_project(folder / PROJECT_FILE, summaries, style.client, style.ramp)
    write_workbook(folder / WORKBOOK_FILE, summaries, [*visits, *annexes])
    urgent, pages = ([annex.section for annex in group] for group in (visits, annexes))
    with progress.stage(0.25, 0.95):
        write_document(folder / REPORT_FILE, summaries, style, urgent, pages)


def _of_one_client(
    items: Sequence[Owned], client: str | None, filters: dict[str, Any]
) -> tuple[list[Owned], str]:
    """One client's seasons or polygons, and that client's name.

    No other filter may decide the client, or a mistyped name could select someone else's fields.
    """
    present = {name_key(item.region or NO_CLIENT): item.region or NO_CLIENT for item in items}
    is_known = bool(client) and name_key(client) in present
    regions = filters["regions"] or ([client] if is_known else [])
    names_nobody = bool(client) and not is_known and set(present.values()) != {NO_CLIENT}
    if not regions and (len(present) > 1 or names_nobody):
        names = ", ".join(sorted(present.values())[:20])
        raise InputError(f"A pack is for one client. Set `client` to one of: {names}.")
    chosen = select_seasons(items, regions=regions, countries=filters["countries"])
    if is_known and (
        others := [item for item in chosen if name_key(item.region) != name_key(client)]
    ):
        raise InputError(
            f"`regions` picks the fields of {others[0].region or NO_CLIENT}, and `client` names "
            "another client. Set only one of them, or give the report a name that is no client's."
        )
    places = {
        ((item.region or "").casefold(), item.country.casefold()) for item in chosen if item.country
    }
    if not filters["countries"] and len(places) > len({region for region, _ in places}):
        raise InputError("Several countries have a client of that name. Set `countries`.")
    owners = {name_key(item.region): item.region for item in chosen if item.region}
    return chosen, ", ".join(sorted(owners.values()))


def _check_client(raster: YieldRaster, named: Sequence[str | None]) -> None:
    """Without boundaries, a raster can only go out whole."""
    shown = client_of_maps([raster.tags])
    if shown == SEVERAL_CLIENTS and any(named):
        raise InputError(
            "`input` shows the fields of several clients. Give their `farm` or `boundaries` too."
        )
    of_client([shown], str, next(filter(None, named), None), "input")


def _of_raster_year(seasons: Sequence[Season], raster: YieldRaster) -> list[Season]:
    stated = raster.tags.get("year", "")
    years = {int(stated)} if stated.isdecimal() else {season.year for season in seasons}
    seasons = [season for season in seasons if season.year in years]
    if len(years) > 1 or not seasons:
        raise InputError("Set `years` to the one harvest year that `input` shows.")
    return seasons


def _of_latest_year(seasons: list[Season], history: History, as_of: date | None) -> list[Season]:
    """A forecast that is withheld counts too, or last year's pack would go out in its place."""
    for season in sorted(seasons, key=lambda season: -season.year):
        counts = history.holding(season).share and season.seeding_date <= (as_of or date.max)
        if counts and (season.has("yield") or weighed_tonnes(season) or all_forecasts(season)):
            shown = [other for other in seasons if other.year == season.year]
            if shown != seasons:
                progress.info(f"The pack shows {season.year}. Set `years` for other years.")
            if absent := {other.field for other in seasons} - {other.field for other in shown}:
                progress.warn(
                    f"Left out, with no season in {season.year}: "
                    f"{some(sorted(absent, key=natural_key))}. Set `years` to include them."
                )
            return shown
    return seasons


def _summarise_raster(
    raster: YieldRaster,
    holdings: Sequence[Holding],
    fields: Sequence[GriddedField],
    display: Display,
) -> list[FieldSummary]:
    """On a farm's `holdings`, or else on plain `fields`."""
    blank = [
        *map(empty_summary, progress.track(holdings, "Reading the fields")),
        *map(FieldSummary, fields),
    ]
    of_field = {id(summary.field): summary for summary in blank}
    parts = clip_to_fields(raster, [summary.field for summary in blank])
    return [with_map(of_field[id(field)], part, display) for field, part in parts]


def _summarise_seasons(
    holdings: Sequence[Holding], display: Display, as_of: date | None
) -> list[FieldSummary]:
    tracked = progress.track(holdings, "Reading the fields")
    with one_look():
        summaries = [summarise_season(holding, display, as_of) for holding in tracked]
    if not any(summary.totals for summary in summaries):
        raise InputError(
            "No chosen season has a yield map, a weighed total or a prediction that still holds. "
            "Run predict, choose other `years`, or give a map as `input`."
        )
    warn_of_unmapped([summary.field for summary in summaries if not summary.totals], len(holdings))
    return [summary for summary in summaries if summary.totals]
