"""`update_farm`: new imagery, forecasts, places to visit and a pack for each client."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapely.geometry import shape

from ..advice.pack.earlier import with_logo
from ..advice.prices import ALL, amounts_by_name
from ..advice.weekly_folder import PackShelf, last_week, note_week, write_visits
from ..common import progress
from ..common.crops import find_crop, known_crop
from ..common.errors import InputError, YieldSatError
from ..common.files import fingerprint
from ..common.pack_folders import UNNAMED_CLIENT
from ..common.parallel import map_tasks
from ..common.sorting import natural_key
from ..common.text import name_key, some
from ..eo.link import unless_offline
from ..eo.periods import LATE_HARVEST
from ..farm.cube import keeping_scenes
from ..farm.forecasts import forecast_content, usable_forecast
from ..farm.history import History
from ..farm.manifest import FIRST_SENTINEL_YEAR
from ..farm.season import Season, end_of
from ..farm.selection import pop_filters, select_seasons
from ..farm.store import Farm
from ..farm.visits import Scouting, Visit, scouting_of
from ..farm.weighed import weighed_tonnes
from ..gis.output_folder import output_folder, set_aside_changes
from ..harvest.ingest.map_refresh import refresh_yield_maps
from .weekly_packs import PackOrder, PackWriter, fault_text

if TYPE_CHECKING:  # It is slow to import.
    from ..learning.batch_prediction import Outcome, PredictionJob

TOOL = "update_farm"
# The years of earlier imagery that are fetched, to tell a poor year from a usual one.
PAST_YEARS = 5
HARVEST_PACK_AGE = timedelta(365)  # An older harvest gets no pack.
NO_PAST = (
    "No earlier yield of its crop is known. Set `typical_yield`, add past harvests or weighed "
    "totals, or set a `model` that has learnt that crop nearby."
)


@dataclass
class _Client:
    name: str
    country: str  # only where several countries have a client of this name
    seasons: list[Season]
    standing: list[Season]
    status: str = "no_crop"  # then updated, unchanged, no_forecast or failed
    error: str = ""
    pack: Path | None = None
    missing: list[str] = field(default_factory=list)  # why data could not be downloaded
    outcomes: list["Outcome"] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # by season
    looks: list[tuple[Season, Scouting]] = field(default_factory=list)

    @property
    def visits(self) -> list[tuple[Season, Visit]]:
        return [(season, visit) for season, look in self.looks for visit in look.visits]

    @property
    def unseen(self) -> list[str]:
        return [season.field for season, look in self.looks if not look.seen]

    @property
    def owner(self) -> tuple[str, str]:
        return name_key(self.name), name_key(self.country)

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.name or UNNAMED_CLIENT, self.country]))


def update_farm(
    *,
    farm: Path,
    as_of: date | None,
    model: Path | None,
    typical_yield: Sequence[str],
    level: float,
    output: Path,
    catalogue: str | None,
    device: str,
    **style: Any,
) -> dict[str, Any]:
    from ..learning.batch_prediction import PredictionJob, log_basis

    day, known = min(as_of or date.max, date.today()), Farm.open(farm).seasons()
    history = History(known)
    clients = _clients(history.counted(select_seasons(known, **pop_filters(style))), known, day)
    active = [client for client in clients if client.standing or _harvest_years(client, day)]
    if not active:
        ends = [end_of(row) for client in clients for row in client.seasons if known_crop(row.crop)]
        last = max((end for end in ends if end <= day), default=None)
        example = f", such as {last - timedelta(30)}" if last else ""
        raise InputError(
            f"No crop is standing on {day}, and the year before has no harvest. Add this season's "
            f"fields with add_fields, or set `as_of` to a day of an earlier season{example}."
        )
    typical, style = _typical_yields(typical_yield, active), with_logo(style)
    settings = fingerprint(model), device, day, level / 100, Farm.open(farm).folder
    job = PredictionJob(model, *settings, keeps_earlier=True)
    fields = [(season.field, shape(season.boundary)) for season in known]
    with output_folder(output, TOOL, "", fields, "the packs of another farm") as folder:
        last_day, listed = last_week(output)
        if day < last_day:
            raise InputError(
                f"{output} holds the packs of {last_day}, which a look back to {day} would "
                "replace. Choose another `output`."
            )
        with unless_offline(), progress.stage(0, 0.4):
            updated = _download(job, [row for row in active if row.standing], day, catalogue)
        with PackWriter(output, len(active)) as writer:
            writer.expect(sum(row.id in updated for client in active for row in client.standing))
            for client in active:
                with _failing_alone(client), progress.stage(0.4, 0.4):
                    refresh_yield_maps(client.seasons)
            failed = {season.id for client in active if client.error for season in client.seasons}
            job.read_farm([season for season in known if season.id not in failed], history)
            for number, client in enumerate(active):
                share = (0.4 + 0.4 * done / len(active) for done in (number, number + 1))
                if client.standing and not client.error:
                    with _failing_alone(client), progress.stage(*share):
                        _forecast(_with_typical(job, client, typical, day), client, day)
                if not client.error and (client.outcomes or _harvest_years(client, day)):
                    with _failing_alone(client):
                        writer.add(_order(client, history, day, style))
            with progress.stage(0.8, 1):
                packs = writer.finish()
        for client in active:
            if client.owner in packs:
                client.status, client.pack, client.error = packs[client.owner]
            _log(client)
        everyone = _clients([row for row in known if history.holding(row).share], known, day)
        packless = {client.owner for client in _unfailed(clients) if not client.pack}
        PackShelf(output).set_aside_all_but({client.owner for client in everyone} - packless)
        listed |= {fingerprint(client.owner) for client in active}
        note_week(folder, day, listed)
        set_aside_changes(output, TOOL)
    visits = _stored_visits([row for row in everyone if fingerprint(row.owner) in listed], day)
    visit_layer, visit_table = write_visits(output, visits, day)
    if not _unfailed(active):
        raise InputError(f"No client could be updated. {active[0].title}: {active[0].error}")
    log_basis([outcome for client in active for outcome in client.outcomes])
    statuses = Counter(client.status for client in clients)
    return {
        "visits": visit_layer,
        "visit_table": visit_table,
        "visit_count": len(visits),
        "forecasts": sum(len(client.outcomes) for client in active),
        "packs": statuses["updated"],
        "no_forecast": sum(bool(row.refused) and not row.outcomes for row in _unfailed(active)),
        "failed": statuses["failed"],
        "clients": list(map(_row, clients)),
    }


def _clients(seasons: Sequence[Season], known: Sequence[Season], day: date) -> list[_Client]:
    countries, groups = defaultdict[str, set[str]](set), defaultdict(list)
    for season in known:
        countries[name_key(season.region)] |= {name_key(season.country)} - {""}
    for season in seasons:
        is_shared = len(countries[name_key(season.region)]) > 1
        groups[name_key(season.region), name_key(season.country) * is_shared].append(season)
    clients = [
        _Client(
            group[-1].region,
            country and group[-1].country,
            group,
            [season for season in group if _is_standing(season, day)],
        )
        for (_, country), group in groups.items()
    ]
    return sorted(clients, key=lambda client: natural_key(client.title))


def _is_standing(season: Season, day: date) -> bool:
    if not known_crop(season.crop) or day < season.seeding_date:
        return False
    return day < (season.harvest_date or end_of(season) + LATE_HARVEST)


def _harvest_years(client: _Client, day: date) -> list[int]:
    """The year of its latest recent harvest with a figure, if it has one."""
    ended = [
        season
        for season in client.seasons
        if known_crop(season.crop) and not _is_standing(season, day)
        if day - HARVEST_PACK_AGE < end_of(season) <= day
    ]
    for season in sorted(ended, key=end_of, reverse=True):
        with suppress(InputError):  # A damaged season must not stop the other clients.
            if season.has("yield") or weighed_tonnes(season) or usable_forecast(season):
                return [season.year]
    return []


def _stored_visits(clients: Sequence[_Client], day: date) -> list[tuple[Season, Visit]]:
    """From each crop's last look, so that a client who was left out or failed keeps its rows."""
    looks = ((row, scouting_of(row, day)) for client in clients for row in client.standing)
    return [(season, visit) for season, look in looks if look for visit in look.visits]


def _typical_yields(items: Sequence[str], clients: Sequence[_Client]) -> dict[str, float]:
    amounts = amounts_by_name(items, "typical_yield", "7.5", "wheat=7.5, corn=10")
    crops = sorted({season.crop for client in clients for season in client.standing})
    if not crops:
        return {}
    if ALL in amounts and crops[1:]:
        raise InputError(
            f"`typical_yield` names no crop, but {', '.join(crops)} are standing. "
            f"Write it as {crops[0]}={amounts[ALL]:g}."
        )
    by_crop = ((find_crop(name or crops[0]), amount) for name, amount in amounts.items())
    return {crop.name: crop.checked_typical_yield(amount) for crop, amount in by_crop}


def _with_typical(
    job: "PredictionJob", client: _Client, typical: dict[str, float], day: date
) -> "PredictionJob":
    """One figure for all clients says less than any client's own harvests."""
    seasons = [job.past.seasons[row.id] for row in client.standing if row.crop in typical]
    job.past.read_ahead(seasons)
    crops = {row.crop for row in seasons if not job.past.knows_yield(row, row.history_day(day))}
    return replace(job, typical_yields={crop: typical[crop] for crop in crops})


@contextmanager
def _failing_alone(client: _Client) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Even a fault of ours must not cost the other clients their week.
        client.status, client.error = "failed", fault_text(error)


def _unfailed(clients: Sequence[_Client]) -> list[_Client]:
    return [client for client in clients if not client.error]


def _download(
    job: "PredictionJob", clients: Sequence[_Client], day: date, catalogue: str | None
) -> set[str]:
    """All clients at once, since neighbours share the archive's blocks. Gives the updated ids."""
    from ..eo.download import download_missing
    from ..learning.prediction import required_bands, required_products, required_source

    products, source = required_products(job.model), required_source(job.model, "weather")
    fetch = partial(download_missing, until=day, catalogue=catalogue, weather_source=source)
    updated = set[str]()

    def download(some_clients: Sequence[_Client]) -> None:
        standing = [season for client in some_clients for season in client.standing]
        earlier = [season for client in some_clients for season in _earlier(client, day)]
        bands, past_bands = required_bands(job.model), required_bands(None)
        result = fetch(standing, products, bands=bands, past=earlier, past_bands=past_bands)
        updated.update(result.updated)
        owners = {season.id: client for client in some_clients for season in client.seasons}
        for gap in result.gaps:
            owners[gap.season].missing.append(f"{gap.product}: {gap.reason}")

    try:
        download(clients)
    except (YieldSatError, OSError):  # Find out whose fault it is, and serve the others.
        for client in clients:
            try:
                download([client])
            except (YieldSatError, OSError) as error:
                client.missing.append(str(error))
    return updated


def _earlier(client: _Client, day: date) -> list[Season]:
    """The seasons whose canopy this year's is compared with."""
    crops = {season.crop for season in client.standing}
    first = max(day.year - PAST_YEARS, FIRST_SENTINEL_YEAR)
    return [
        season
        for season in client.seasons
        if season.crop in crops and season.year >= first and season.seeding_date <= day
        if not _is_standing(season, day)
    ]


def _forecast(job: "PredictionJob", client: _Client, day: date) -> None:
    from ..learning.batch_prediction import predict_seasons, workers_for
    from ..learning.scouting.visits import update_scouting

    scout = partial(update_scouting, past=job.past, day=day)
    workers = workers_for(client.standing)
    with keeping_scenes(client.standing):
        with progress.stage(0, 0.8):
            results = list(predict_seasons(job, client.standing))
        with progress.stage(0.8, 1):
            looks = list(map_tasks(scout, client.standing, "Looking for damage", workers=workers))
    for season, result, look in zip(client.standing, results, looks, strict=True):
        if isinstance(result, InputError):
            client.refused[season.id] = NO_PAST if "typical_yield" in result.needs else str(result)
        else:
            client.outcomes.append(result)
        client.looks.append((season, look))
    if not client.outcomes:
        client.status = "no_forecast"
        for season in client.standing:
            if (reason := client.refused[season.id]) != NO_PAST:
                raise InputError(f"{season.title} cannot be forecast. {reason}")


def _order(client: _Client, history: History, day: date, style: dict[str, Any]) -> PackOrder:
    standing = sorted({season.year for season in client.standing})
    years = standing if client.outcomes else _harvest_years(client, day)
    looks = [look for _, look in client.looks]
    content = [
        [forecast_content(outcome.summary) for outcome in client.outcomes],
        # `inputs` also changes with a past map that moves the pattern, but none of the figures.
        [(look.inputs, look.seen, look.is_ripening, [*map(vars, look.visits)]) for look in looks],
    ]
    seasons = history.with_rivals(client.seasons)
    return PackOrder(client.name, client.country, client.title, seasons, years, day, style, content)


def _log(client: _Client) -> None:
    if client.error:
        progress.warn(f"{client.title} has no new pack. {client.error}")
        return
    pack = {"updated": "a new pack", "unchanged": "the pack is unchanged"}.get(
        client.status, "no pack"
    )
    counts = f"{len(client.outcomes)} forecast, {len(client.visits)} to visit"
    progress.info(f"{client.title}: {counts}, {pack}.")
    if client.missing:
        progress.warn(f"{client.title}: not all data could be fetched. {client.missing[0]}")
    if client.unseen:
        progress.info(f"{client.title}: too few recent clear views to check {some(client.unseen)}.")
    if partly := [season.field for season, look in client.looks if look.seen and look.hidden_ha]:
        progress.info(f"{client.title}: shadow, haze or water hides a part of {some(partly)}.")
    by_reason = defaultdict(list)
    for season in client.standing:
        if reason := client.refused.get(season.id):
            by_reason[reason].append(season.title)
    for reason, titles in by_reason.items():
        progress.warn(f"Not forecast: {some(titles)}. {reason}")


def _row(client: _Client) -> dict[str, Any]:
    return {
        "client": client.name,
        "country": client.country,
        "status": client.status,
        "error": client.error,
        "pack": client.pack,
        "forecasts": len(client.outcomes),
        "reused": sum(outcome.is_reused for outcome in client.outcomes),
        "refused": client.refused,
        "visits": len(client.visits),
        "unseen": client.unseen,
        "missing": list(dict.fromkeys(client.missing)),
    }
