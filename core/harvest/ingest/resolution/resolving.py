"""From the ledger to the seasons that follow from it, step by step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

import shapely

from ....common.crops import find_crop
from ....common.errors import InputError
from ....farm.ledger import FieldBoundary, Ledger, LoggedHarvest, Source, WeighedTotal
from ....farm.new_seasons import expected_end
from ....farm.overlap import SAME_GROUND, is_same_ground, is_same_season, share_within
from ..cutting import Cutter
from ..harvest_dates import years_from_names
from .boundary_matching import BoundaryMatcher
from .claims import LogClaim
from .conflicts import settle_conflicts
from .describing import describe
from .drafts import Draft
from .grouping import group_logs, joined
from .naming import History, history_of, inherit_clients, inherit_names
from .statements import TYPE, DecisionIndex, Statements, about_crop, is_removed
from .total_shares import share_totals

_SEVERAL_CUTS = (
    "It holds several cuts of the same ground in one season, and a map holds one. Write a "
    "`preview`, set add to no for all cuts but one, or give each the harvest_date of its own "
    "season, and hand it back as `plan`."
)


@dataclass
class Resolution:
    history: History = field(default_factory=dict)
    unusable: list[tuple[LogClaim, InputError]] = field(default_factory=list)
    removed: list[LogClaim] = field(default_factory=list)
    replaced: list[LogClaim] = field(default_factory=list)  # by newer logs of the same ground

    @property
    def drafts(self) -> list[Draft]:
        """The seasons, the earliest harvest first."""
        return list(self.history)


def resolve(ledger: Ledger, cutter: Cutter) -> Resolution:
    resolution, decisions = Resolution(), DecisionIndex(ledger.decisions)
    boundaries = [
        boundary
        for boundary in ledger.boundaries
        if not decisions.is_withdrawn(boundary.id, boundary.order)
    ]
    renamed_years = years_from_names(ledger.harvests)
    days = {harvest.id: _day_of(harvest, renamed_years, decisions) for harvest in ledger.harvests}
    matcher = BoundaryMatcher(boundaries, ledger.harvests, days, decisions, ledger.edit_orders())

    claims = []
    cut_off: list[tuple[shapely.Geometry, date]] = []
    for claim in _log_claims(ledger.harvests, matcher, cutter, decisions, renamed_years):
        if is_removed(claim.statements, claim.harvest.order):
            resolution.removed.append(claim)
            continue
        try:
            claim.check()
        except InputError as error:
            resolution.unusable.append((claim, error))
            continue
        # Before grouping, or it would join a traced neighbour.
        if not claim.boundary and decisions.is_cut_off(claim.harvest.id, claim.outline, None):
            cut_off.append((claim.outline, claim.day()))
        else:
            claims.append(claim)
    for claim in _cuts_of_one_season(claims):
        claims.remove(claim)
        resolution.unusable.append((claim, InputError(_SEVERAL_CUTS, needs=("plan",))))
    totals = [total for total in ledger.totals if not decisions.is_withdrawn(total.id, total.order)]
    founders = list(filter(_founds_season, boundaries))
    living = {claim.harvest.id for claim in claims} | {boundary.id for boundary in founders}
    candidates = [
        *group_logs(claims),
        *(_planned(boundary, decisions) for boundary in founders),
        *(_weighed(total, decisions) for total in totals if living.isdisjoint(total.sources)),
    ]

    def trace(draft: Draft) -> shapely.Geometry:
        return joined([cutter.trace(log.harvest, log.piece) for log in draft.logs])

    drafts = [draft for draft in settle_conflicts(candidates, trace) if not draft.is_removed]
    drafts.sort(key=lambda draft: (draft.end, draft.outline.bounds, draft.key))
    placed = {id(log) for draft in drafts for log in draft.logs}
    for draft in list(drafts):  # what is left of an older polygon
        logs = (log.harvest.id for log in draft.logs)
        if any(decisions.is_cut_off(log, draft.outline, draft.boundary) for log in logs):
            drafts.remove(draft)
            cut_off.append((draft.outline, draft.end))
    resolution.replaced = [claim for claim in claims if id(claim) not in placed]
    _describe_all(drafts, matcher, decisions)
    resolution.history = history_of(drafts)
    inherit_clients(resolution.history)
    inherit_names(resolution.history)
    share_totals(totals, resolution.history, decisions, boundaries, cut_off, trace)
    return resolution


def _cuts_of_one_season(claims: Sequence[LogClaim]) -> list[LogClaim]:
    """The cuts of a file, which asks for a `field` to be chosen, that would share one map."""
    cuts = [claim for claim in claims if "field" in claim.harvest.needs]
    return [
        claim
        for claim in cuts
        if any(
            other.harvest is not claim.harvest
            and other.harvest.digest == claim.harvest.digest
            and is_same_season(other.day(), claim.day())
            and is_same_ground(other.outline, claim.outline)
            for other in cuts
        )
    ]


def _day_of(
    harvest: LoggedHarvest, renamed_years: dict[str, tuple[int, str]], decisions: DecisionIndex
) -> date | None:
    """The day by which its boundaries are chosen, where no other is decided for their ground."""
    if harvest.first_day:
        return _shifted(harvest.first_day, renamed_years.get(harvest.id))
    if decided := Statements(decisions.of_source(harvest.id), []).day("harvest_date"):
        return decided
    given = harvest.fallbacks.get("date")
    return date.fromisoformat(given) if given and not harvest.layer else None


def _shifted(day: date, correction: tuple[int, str] | None) -> date:
    if not correction:
        return day
    return date(day.year + correction[0], day.month, 1) + (day - day.replace(day=1))


def _log_claims(
    harvests: Sequence[LoggedHarvest],
    matcher: BoundaryMatcher,
    cutter: Cutter,
    decisions: DecisionIndex,
    renamed_years: dict[str, tuple[int, str]],
) -> Iterator[LogClaim]:
    dividing = [matcher.dividing(harvest) for harvest in harvests]
    later = [
        [matcher.is_from_later(boundary, harvest) for boundary in boundaries]
        for harvest, boundaries in zip(harvests, dividing, strict=True)
    ]
    cutter.cut(harvests, dividing, later)
    for harvest, boundaries in zip(harvests, dividing, strict=True):
        correction, outdated = renamed_years.get(harvest.id), matcher.outdated(harvest)
        for piece in harvest.pieces:
            boundary = None if piece.boundary_index is None else boundaries[piece.boundary_index]
            describing = [boundary] if boundary and matcher.describes(boundary, harvest) else []
            outline = boundary.outline if boundary else piece.outline
            assert outline is not None
            # A standing season's corrections also hold for the log that completes it.
            sources = [harvest.id, *(other.id for other in describing if other.is_season)]
            # A polygon that has been redrawn still gives the crop.
            stating = describing or [
                old for old in outdated if is_same_ground(old.outline, outline)
            ]
            yield LogClaim(
                harvest=harvest,
                piece=piece,
                boundary=boundary,
                is_described=bool(describing),
                statements=Statements(decisions.about_sources(sources, outline), stating),
                outline=outline,
                clock_day=piece.first_day and _shifted(piece.first_day, correction),
                notes=[correction[1]] if correction else [],
            )


def _founds_season(boundary: FieldBoundary) -> bool:
    return boundary.is_season and boundary.is_current


def _planned(boundary: FieldBoundary, decisions: DecisionIndex) -> Draft:
    """A removed one still takes its ground, so that no older drawing of it comes back."""
    statements = Statements(decisions.about_sources([boundary.id], boundary.outline), [boundary])
    crop = find_crop(statements.value("crop"))
    seeding, end = statements.day("seeding_date"), statements.day("harvest_date")
    kind = statements.value(TYPE + crop.name)
    return Draft(
        boundary=boundary,
        outline=boundary.outline,
        crop=crop.name,
        seeding_date=seeding,
        end=expected_end(crop.name, seeding or date.today(), end, boundary.outline, kind),
        is_standing=end is None,
        is_removed=is_removed(statements, boundary.order),
    )


def _weighed(total: WeighedTotal, decisions: DecisionIndex) -> Draft:
    statements = Statements(decisions.about_sources([total.id], total.outline), [])
    crop = about_crop(statements.value("crop")).get("crop", total.crop)
    day = statements.day("harvest_date") or total.day
    removed = is_removed(statements, total.order)
    return Draft(total=total, outline=total.outline, crop=crop, end=day, is_removed=removed)


def _describe_all(
    drafts: Sequence[Draft], matcher: BoundaryMatcher, decisions: DecisionIndex
) -> None:
    describing = {}
    for draft in drafts:
        own = (
            [log.boundary for log in draft.logs if log.is_described]
            if draft.logs
            else [draft.boundary]
        )
        found = [*matcher.describing(draft.outline, draft.end, draft.crop), *filter(None, own)]
        if draft.adopted_from:
            found = [other for other in found if other.adopted_from in (None, draft.adopted_from)]
        describing[draft] = list({boundary.id: boundary for boundary in found}.values())
        sources: list[Source | None] = [draft.total, *(log.harvest for log in draft.logs)]
        # A larger field that it was split from may live on beside it, with decisions of its own.
        sources += [
            boundary
            for boundary in describing[draft]
            if boundary.is_season
            and (
                boundary is draft.boundary
                or share_within(boundary.outline, draft.outline) > SAME_GROUND
            )
        ]
        draft.sources = sorted({source.id for source in sources if source})
        decisions.follow(decisions.about_sources(draft.sources, draft.outline), draft.end)
    for draft in drafts:
        if draft.adopted_from:  # It may overlap another season, whose review is not its own.
            about_it = decisions.about_sources(draft.sources, draft.outline)
        else:
            about_it = decisions.about_season(draft.sources, draft.outline, draft.end)
        describe(draft, about_it, describing[draft])
