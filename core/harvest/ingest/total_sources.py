"""Entering weigh tickets in the ledger, each harvest's as one total for its ground."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import chain, permutations
from math import isclose
from pathlib import Path

from ...common import progress
from ...common.crops import find_crop, known_crop, stated_type
from ...common.errors import InputError
from ...common.files import fingerprint, origin_of
from ...common.text import is_year, name_key, some
from ...farm.ledger import Ledger, WeighedTotal
from ...farm.overlap import LEEWAY, WHOLE_FIELD, is_same_season, share_within
from ...farm.season import Season, crop_year, end_of
from ...farm.ticket_matching import SeasonsByName, match_tickets, may_be_same_name
from ...tables.tickets import Ticket, total_weight
from .harvest_dates import year_in
from .placement import PlacedSeason
from .updating import FarmUpdate

# Tickets that come later than this may be a settlement of the same loads.
LONGEST_BREAK = timedelta(days=14)
SHRINKAGE = 0.1  # by which a settlement differs from its loads
FEW_LOADS = 0.2  # of a field's loads in another year: too few for a harvest
HEAVIEST_LOAD = 50  # t
LOAD_SPREAD = 1.5  # What is this much heavier than a field's loads is no load.


def add_tickets(
    update: FarmUpdate,
    placed: Sequence[PlacedSeason],
    tickets: Sequence[Ticket],
    path: Path,
    crop: str | None = None,
) -> tuple[list[WeighedTotal], list[str]]:
    """The totals, and why other tickets were not used.

    A dated ticket for a year that a known field lacks makes a season, of its own crop or `crop`.
    """
    if year := year_in(path.name):
        tickets = [
            ticket if ticket.day or ticket.year else replace(ticket, year=str(year))
            for ticket in tickets
        ]
    by_id = {season.stored.id: season for season in placed}
    seasons = [season.season for season in placed]
    # A ticket without a date must not go to the newest harvest: it may be last year's.
    harvested = [season.id for season in seasons if season.harvest_date]
    slips, days = _slipped_years(tickets), [ticket.day for ticket in tickets if ticket.day]
    matches, misfits = match_tickets(
        [row for row in tickets if row not in slips], seasons, harvested
    )
    loads = [(by_id[season_id], loads, False) for season_id, loads in matches.items()]
    named, unmatched = SeasonsByName(seasons, tickets), defaultdict(list)
    strays = [  # each with why it was not used
        (ticket, f"its year may be a slip for {day.year}. If it is not, give it a table of its own")
        for ticket, day in slips.items()
    ]
    for ticket, fitting in misfits:
        try:
            if fitting:
                titles = some([by_id[season_id].season.title for season_id in fitting])
                raise InputError(f"it fits {titles}. Add a year, crop or client column")
            nearest = _nearest_season(ticket, named.find(ticket.field))
            ticket = replace(ticket, crop=_crop_of(ticket, crop))
            unmatched[
                nearest.id, find_crop(ticket.crop or "").name, _year_of(ticket, nearest)
            ].append(ticket)
        except InputError as error:
            strays.append((ticket, str(error)))
    loads += [(by_id[key[0]], tickets, True) for key, tickets in unmatched.items()]
    totals, stored = [], {total.id: total for total in update.ledger.totals}
    for season, tickets, is_new in loads:
        try:
            total = _total(season, tickets, path, is_new=is_new)
            earlier = [stored[key] for key in total.sources if key in stored]
            if total.last_day:
                total = _beside(total, earlier, season.season, min(days), max(days))
            totals.append(total)
        except InputError as error:
            strays.append((tickets[0], str(error)))
    faults = [f"A ticket for {ticket.field} was not used: {cause}." for ticket, cause in strays]
    short = _lacking_loads(totals, [ticket for ticket, _ in strays], slips, named)
    faults += [
        f"So no ticket of this table for {total.field_name} {total.day.year} was used, as "
        f"'{stray}' may be one of its loads. Correct or delete that row, and add the table again."
        for total in totals
        if (stray := short.get(id(total)))
    ]
    _enter(update, totals := [total for total in totals if id(total) not in short], placed)
    for fault in (faults := list(dict.fromkeys(faults))):
        progress.warn(fault)
    return totals, faults


def _slipped_years(tickets: Sequence[Ticket]) -> dict[Ticket, date]:
    """A field's few loads that would fit among its loads of another year, with a day of that."""
    dated = sorted(((row.day, row) for row in tickets if row.day), key=lambda load: load[0])
    fields = defaultdict[tuple[str, str], list[list[tuple[date, Ticket]]]](list)
    for day, ticket in dated:
        harvests = fields[name_key(ticket.field), name_key(ticket.region or "")]
        if not (harvests and is_same_season(day, harvests[-1][-1][0])):
            harvests.append([])
        harvests[-1].append((day, ticket))
    in_year, slips = Counter(day.year for day, _ in dated), dict[Ticket, date]()
    for few, many in chain.from_iterable(permutations(field, 2) for field in fields.values()):
        # A year that no other row of the table has is doubted sooner.
        most = 0.5 if in_year[few[0][0].year] == len(few) else FEW_LOADS
        if len(few) <= most * len(many) and all(
            any(
                ticket.crop == load.crop
                and ticket.tonnes <= LOAD_SPREAD * load.tonnes
                and abs(day.timetuple().tm_yday - other.timetuple().tm_yday) <= LONGEST_BREAK.days
                for other, load in many
            )
            for day, ticket in few
        ):
            slips |= {ticket: many[0][0] for _, ticket in few}
    return slips


def _lacking_loads(
    totals: Sequence[WeighedTotal],
    strays: Sequence[Ticket],
    slips: Mapping[Ticket, date],
    named: SeasonsByName,
) -> dict[int, Ticket]:
    """By the `id` of each total that may be too low, an unused ticket that may be its load."""
    by_field = defaultdict(list)
    for total in totals:
        by_field[total.field_name].append(total)
    meant = {
        name: {season.field for season in named.find(name)}
        or {field for field in by_field if may_be_same_name(name, field)}
        for name in {stray.field for stray in strays}
    }

    def fits(stray: Ticket, total: WeighedTotal) -> bool:
        if day := slips.get(stray, stray.day):
            is_then = day > date.today() or is_same_season(day, total.day)
        else:
            is_then = not stray.year or is_year(stray.year, total.day.year)
        crop = None if named.find(stray.field) else known_crop(stray.crop)
        return (
            is_then
            and (not crop or crop.name == total.crop)
            and (
                not (stray.region and total.region) or may_be_same_name(stray.region, total.region)
            )
        )

    return {
        id(total): stray
        for stray in strays
        for field in meant[stray.field]
        for total in by_field.get(field, ())
        if fits(stray, total)
    }


def _beside(
    new: WeighedTotal,
    earlier: Sequence[WeighedTotal],
    season: Season,
    first_day: date,
    last_day: date,
) -> WeighedTotal:
    """Dated loads add to the earlier ones, or restate them. What may do either is refused.

    The days are those that the new table spans.
    """
    # A part of a split field may be weighed by itself.
    earlier = [old for old in earlier if share_within(old.outline, new.outline) >= WHOLE_FIELD]
    if not earlier:
        return new

    def missing(old: WeighedTotal) -> int:
        return (Counter(old.loads) - Counter(new.loads)).total()

    def is_restated(old: WeighedTotal) -> bool:
        if not (old.last_day and old.loads):  # A copied season has only their sum.
            return new.tonnes >= (1 - SHRINKAGE) * old.tonnes
        is_same_file = new.origin == old.origin
        is_edited = is_same_file and len(new.loads) == len(old.loads)
        # An export of the last days shares loads with the one before, and lacks its first.
        has_its_days = first_day <= old.day and (is_same_file or last_day >= old.last_day)
        return not missing(old) or (has_its_days and (is_edited or missing(old) < len(old.loads)))

    gap, tonnes = min(map(new.gap_to, earlier)), sum(old.tonnes for old in earlier)
    is_sum = len(new.loads) == 1 and isclose(new.tonnes, tonnes, rel_tol=SHRINKAGE)
    if timedelta(0) < gap <= LONGEST_BREAK:
        # More loads, unless they are a settlement, or the same with other dates.
        is_sum &= sum(len(old.loads) for old in earlier) > 1 or _may_be_harvest(tonnes, season)
        doubted = [old for old in earlier if is_sum or (old.loads and not missing(old))]
    elif is_sum:  # a settlement
        return replace(new, last_day=None) if any(map(new.gap_to, earlier)) else new
    else:
        doubted = [old for old in earlier if gap or not (new.gap_to(old) or is_restated(old))]
    if doubted:
        raise InputError(
            f"its {new.tonnes:,.1f} t may add to the {sum(old.tonnes for old in doubted):,.1f} t "
            f"from {some(sorted({old.file for old in doubted}))}, or replace them. To add, put all "
            "of the field's loads in one table. To replace, give a year in place of the dates"
        )
    return new


def _may_be_harvest(tonnes: float, season: Season) -> bool:
    """Whether one row may be all that a season gave, and not just its first load."""
    if mean := season.record("yield").get("mean"):
        return tonnes / season.area_ha > 2 / 3 * mean  # Twice as much would fit the map less well.
    poor_yield = find_crop(season.crop).max_yield / 10
    return tonnes > min(HEAVIEST_LOAD, poor_yield * season.area_ha)


def _nearest_season(ticket: Ticket, namesakes: Sequence[Season]) -> Season:
    """The season whose outline the field most likely had in the ticket's year."""
    named = [
        season
        for season in namesakes
        if not ticket.region or name_key(season.region) in ("", name_key(ticket.region))
    ]
    if not named:
        owner = ticket.region or "the farm"
        raise InputError(
            f"{owner} has no field of that name. Give its present name and client, or add its "
            "boundary or its log first"
        )
    if not (ticket.day or ticket.year):
        raise InputError("no season of that field has its crop")
    if len({season.field_id for season in named}) > 1:
        raise InputError("several fields have that name. Add a client column")
    year = _year_of(ticket, named[0])
    nearest = min(named, key=lambda season: (abs(season.year - year), season.year))
    for season in named:
        is_then = ticket.day and abs(ticket.day - end_of(season)) <= LEEWAY
        if is_then or (season.year == year and not (ticket.day and ticket.crop)):
            raise InputError(
                f"its crop or date does not fit {season.title}. Correct the ticket or the season"
            )
    return nearest


def _crop_of(ticket: Ticket, given: str | None) -> str:
    if not (name := ticket.crop or given):
        raise InputError(
            "no season of that year has this field's name. Give the name that it had then, or add "
            "a crop column to make a season"
        )
    return name


def _year_of(ticket: Ticket, season: Season) -> int:
    if ticket.day:
        return crop_year(ticket.crop or season.crop, ticket.day, lat=-1 if season.southern else 1)
    years = range(date.today().year + 1, 1950, -1)
    if year := next((year for year in years if is_year(ticket.year or "", year)), None):
        return year
    raise InputError(f"'{ticket.year}' is not a year")


def _total(
    placed: PlacedSeason, tickets: Sequence[Ticket], path: Path, *, is_new: bool
) -> WeighedTotal:
    season, (tonnes, moisture) = placed.season, total_weight(tickets)
    kind = stated_type(tickets[0].crop)
    crop = find_crop(tickets[0].crop or season.crop).of_type(kind)
    days = [ticket.day for ticket in tickets if ticket.day]
    day = min(days, default=None)
    usual = placed.draft.end
    if is_new:
        usual = crop.usual_season(_year_of(tickets[0], season), lat=-1 if season.southern else 1)[1]
    if tonnes / season.area_ha > crop.max_yield and (is_new or not placed.draft.logs):
        raise InputError(
            f"{tonnes:,.1f} t from {season.area_ha:.2f} ha is more than {crop.name} yields. "
            "Check the unit"
        )
    if (day or date.min) > date.today() or (
        not day and season.seeding_date > date.today() and not is_new
    ):
        raise InputError("its harvest lies in the future")
    known = day or (None if is_new else season.harvest_date)
    return WeighedTotal(
        id="",
        order=0,
        file=path.name,
        outline=placed.draft.outline,
        day=known or min(usual, date.today()),
        is_day_known=bool(known),
        crop=crop.name,
        field_name=season.field,
        region=season.region,
        tonnes=tonnes,
        moisture=None if crop.sold_fresh else moisture,
        sources=[] if is_new else list(placed.draft.sources),
        origin=origin_of(path),
        loads=[ticket.tonnes for ticket in tickets],
        last_day=max(days, default=None),
        stated_type=kind,
    )


def _enter(
    update: FarmUpdate, totals: Sequence[WeighedTotal], placed: Sequence[PlacedSeason]
) -> None:
    """A total that holds already is not entered again."""
    holding = {source for season in placed for source in season.draft.sources}
    known = {_content(total): total for total in update.ledger.totals if total.id in holding}
    order = update.ledger.last_order + 1
    for number, total in enumerate(totals):
        same = known.get(_content(total))
        # The same tonnes without dates say that no more loads follow.
        if same and (total.last_day or not same.last_day):
            total.id = same.id
        else:
            total.id, total.order = fingerprint(order, number), order
            update.ledger.totals.append(total)
            update.ledger.last_order = order
    _drop_corrected(update.ledger, totals, order)
    _tell_of_earlier(update.ledger, order)


def _drop_corrected(ledger: Ledger, table: Sequence[WeighedTotal], order: int) -> None:
    """Loads that have moved to another field or date of their table leave the old one."""
    present, holders = {total.id for total in table}, defaultdict(list)
    for new in (total for total in table if total.order == order):
        for load in new.loads:
            holders[new.origin, load].append(new)

    def may_hold(new: WeighedTotal, old: WeighedTotal) -> bool:
        """A file that is written anew each week has other loads of the same weight."""
        if is_same_season(new.day, old.day):
            return not new.gap_to(old)
        return (new.field_name, new.region) == (old.field_name, old.region)

    for old in [total for total in ledger.totals if total.loads and total.id not in present]:
        if all(any(may_hold(new, old) for new in holders[old.origin, load]) for load in old.loads):
            ledger.totals.remove(old)
            progress.info(f"{old.file} corrects its {old.tonnes:,.1f} t for {old.field_name}.")


def _tell_of_earlier(ledger: Ledger, order: int) -> None:
    by_id = {total.id: total for total in ledger.totals}
    replaced, added = list[str](), list[str]()
    for new in (total for total in ledger.totals if total.order == order):
        for old in filter(None, map(by_id.get, new.sources)):
            text = f"{old.tonnes:,.1f} t for {old.field_name} from {old.file}"
            (added if new.gap_to(old) else replaced).append(text)
    if added:
        progress.info(f"The new loads are added to {some(added)}.")
    if replaced:
        progress.warn(f"The new tickets take the place of {some(replaced)}.")


def _content(total: WeighedTotal) -> tuple[object, ...]:
    return total.outline.wkb, total.day, total.crop, total.tonnes, total.moisture
