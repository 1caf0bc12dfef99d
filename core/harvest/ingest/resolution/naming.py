"""What a season takes from the other years of its ground: its name, its client and its start."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count
from pathlib import PurePosixPath

from ....common.crops import recognise_crop
from ....common.text import name_key, plain_words
from ....farm.overlap import SAME_GROUND, SpatialIndex, likeness
from ..harvest_dates import year_in
from .boundary_matching import is_dated
from .drafts import Draft

# Folders on a stick that are not named after a client.
_NO_CLIENT = re.compile(
    r"(\d|task ?data|docs?|dat(a|en|os)|dados|exports?|logs?|csv|shp|shape ?files?|isoxml|raw"
    r"|harvests?|yields?|points|maps?|ernte|ertrag|cosechas?|rindes?|colheitas?|safra|recoltes?| )*"
)

History = dict[
    Draft, list[Draft]
]  # the other seasons on each one's ground, the nearest in time first


def history_of(drafts: Sequence[Draft]) -> History:
    index = SpatialIndex(drafts, lambda draft: draft.outline)
    return {
        draft: sorted(
            (other for other in index.on_ground(draft.outline) if other is not draft),
            key=lambda other: (abs(other.end - draft.end), other.end, -other.outline.area),
        )
        for draft in drafts
    }


def inherit_clients(history: History) -> None:
    """What a log or a polygon says of its client counts, unless it said so last year too."""
    known = {name_key(draft.present("region")) for draft in history if draft.present("region")}
    undecided: dict[Draft, str] = {}  # each one's client, had nobody decided it
    for draft, others in history.items():
        said = draft.said["region"]
        # A new tenant gets none of the years before.
        earlier = [other for other in others if other.end < draft.end]
        region, note = said.attribute("region"), None
        if not region or _repeated_from(draft, earlier, "region"):
            clients = (
                (other, _when_entered(draft, other, "region", undecided)) for other in earlier
            )
            if before := next((pair for pair in clients if pair[1]), None):
                region = _new_client(draft, *before, known) or before[1]
                if region != before[1]:
                    note = f"Its client is {region}; in {before[0].end.year} it was {before[1]}."
            else:
                drawn = draft.boundary and draft.boundary.attributes.get("region")
                weighed = draft.total and draft.total.region
                region = _client_in_log(draft) or drawn or weighed or _client_in_folder(draft) or ""
        undecided[draft] = region
        if note and not said.decided("region"):
            draft.notes.append(note)
        _unless_decided(draft, "region", region)
    for draft, others in history.items():
        for matter in ("region", "country"):
            values = (season.present(matter) for season in (draft, *others))
            if not draft.present(matter):
                draft.description[matter] = next(filter(None, values), "")


def _new_client(draft: Draft, before: Draft, region: str, known: Collection[str]) -> str | None:
    """The client that its log or folder names, if that shows the land to have changed hands."""
    has_polygon = draft.boundary and draft.said["region"].attribute("region")
    if has_polygon and draft.boundary and is_dated(draft.boundary):
        return None
    logged = _client_in_log(draft)
    hint = logged or (None if has_polygon else _client_in_folder(draft))
    last_log, last_folder = _client_in_log(before), _client_in_folder(before)
    if not hint or name_key(hint) in map(name_key, (region, last_log or "", last_folder or "")):
        return None
    # A folder's name is weaker, and so is a log beside a layer: it must be a client's, or be how
    # the last one was known.
    is_telling = (not has_polygon or last_log) if logged else region == last_folder
    return hint if is_telling or name_key(hint) in known else None


def _repeated_from(draft: Draft, others: Sequence[Draft], matter: str) -> Draft | None:
    """The season since which its polygon's name or client is no news, and so undoes no change."""
    before = next((other for other in others if other.said[matter].attribute(matter)), None)
    now, then, word = (
        draft.boundary,
        before and before.boundary,
        draft.said[matter].attribute(matter),
    )
    if not (before and now and then and word) or word != now.attributes.get(matter):
        return None
    if now.adopted_from or matter in now.overridden:
        return None
    is_outdated = not is_dated(now) and now.order < then.order < draft.entered
    if likeness(now.outline, then.outline) < SAME_GROUND:  # A part's name is not the whole's.
        return before if is_outdated and matter == "region" else None
    return before if is_outdated or word == before.said[matter].attribute(matter) else None


def _when_entered(draft: Draft, other: Draft, matter: str, undecided: Mapping[Draft, str]) -> str:
    """What `other` had when `draft` came. A later change is only for the seasons that it chose."""
    return other.said[matter].decided_before(matter, draft.entered) or undecided[other]


def _unless_decided(draft: Draft, matter: str, value: str) -> None:
    if not draft.said[matter].decided(matter, with_review=False):
        if (word := draft.description[matter]) and word != value:
            draft.kept.append(f"{value} for {word}")
        draft.description[matter] = value


def inherit_names(history: History) -> None:
    """Operators call many fields "Field 1", so a name that is taken elsewhere gets a number."""
    undecided: dict[Draft, str] = {}
    for draft in sorted(history, key=lambda draft: draft.entered):
        undecided[draft] = draft.said["field"].attribute("field")
        older = [other for other in history[draft] if other.entered < draft.entered]
        if before := _repeated_from(draft, older, "field"):
            undecided[draft] = _when_entered(draft, before, "field", undecided)
            _unless_decided(draft, "field", undecided[draft])
    named: defaultdict[tuple[str, str], list[Draft]] = defaultdict(list)
    numbers: defaultdict[tuple[str, str], Iterator[int]] = defaultdict(lambda: count(2))

    def key(draft: Draft, name: str) -> tuple[str, str]:
        return name_key(draft.present("region")), name_key(name)

    stated = {draft for draft in history if draft.description["field"]}
    for draft in stated:
        named[key(draft, draft.description["field"])].append(draft)
    for draft, others in history.items():
        if draft in stated:
            continue
        donors = sorted(
            (other for other in others if other.description["field"]),
            key=lambda other: (
                likeness(other.outline, draft.outline) < SAME_GROUND,
                other not in stated,
            ),
        )
        name = donors[0].description["field"] if donors else _own_name(draft)
        holders = named[key(draft, name)]
        elsewhere = [other for other in holders if other not in others]
        if elsewhere and (
            elsewhere == holders or any(other.end.year == draft.end.year for other in elsewhere)
        ):
            names = (f"{name} {number}" for number in numbers[key(draft, name)])
            name = next(name for name in names if not named[key(draft, name)])
        draft.description["field"] = name
        named[key(draft, name)].append(draft)


def _own_name(draft: Draft) -> str:
    if draft.total:
        return draft.total.field_name
    # A polygon's number in its layer is a poor name, unless one file covers several of them.
    is_shared = any(len(log.harvest.pieces) > 1 and not log.piece.field_label for log in draft.logs)
    if draft.boundary and (
        is_shared or not any(log.boundary and not log.is_described for log in draft.logs)
    ):
        return f"Field {draft.boundary.row}"
    logs = sorted(draft.logs, key=lambda log: (-log.piece.harvesting_count, log.harvest.file))
    if label := next(filter(None, (log.piece.field_label for log in logs)), None):
        return label
    return field_in_name(logs[0].harvest.file)


def field_in_name(file: str) -> str:
    """Without the year, as the name passes to the field's other years."""
    return PurePosixPath(file).stem.replace(str(year_in(file)), "").strip(" _-.") or "Field"


def _client_in_log(draft: Draft) -> str | None:
    return next(filter(None, (log.harvest.client for log in reversed(draft.logs))), None)


def _client_in_folder(draft: Draft) -> str | None:
    folders = (client_folder(log.harvest.file) for log in reversed(draft.logs))
    return next(filter(None, folders), None)


def client_folder(name: str) -> str | None:
    """The file's topmost folder that is not named after a year, a crop or a format."""
    for folder in PurePosixPath(name).parts[:-1]:
        general = _NO_CLIENT.fullmatch(plain_words(folder)) or recognise_crop(folder)
        if not (general or folder.casefold().endswith(".zip")):
            return folder
    return None
