"""What some seasons lack most, from a label to the client's PDF."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from ...core.farm.forecasts import current_forecast, usable_forecast
from ...core.farm.manifest import FIRST_SENTINEL_YEAR
from ...core.farm.season import Season
from .listing import SeasonEntry

Action = Literal["label", "download", "forecast", "pack"]


@dataclass(frozen=True)
class NextStep:
    text: str
    button: str  # empty if a key does it
    action: Action
    seasons: list[Season]  # those that need it


def _is_growing(season: Season) -> bool:
    return season.harvest_date is None and season.seeding_date <= date.today()


def _lacks_imagery(season: Season) -> bool:
    was_seen = season.year >= FIRST_SENTINEL_YEAR and season.seeding_date <= date.today()
    return was_seen and not (season.simulated or season.has("sentinel2"))


def _is_withheld(season: Season) -> bool:
    return _is_growing(season) and bool(current_forecast(season)) and not usable_forecast(season)


# In the order of the work. A forecast leaves out the maps labelled bad, and reads the imagery.
_STEPS: tuple[tuple[str, str, Action, Callable[[SeasonEntry], bool]], ...] = (
    ("No label yet", "Go to the first", "label", lambda entry: entry.awaits_label),
    ("No imagery yet", "Download imagery", "download", lambda entry: _lacks_imagery(entry.season)),
    (
        "The forecast is withheld, as its inputs have changed",
        "Forecast again…",
        "forecast",
        lambda entry: _is_withheld(entry.season),
    ),
    (
        "No forecast yet",
        "Forecast…",
        "forecast",
        lambda entry: _is_growing(entry.season) and not entry.season.has("prediction"),
    ),
    (
        "Ready for the client",
        "Client PDF…",
        "pack",
        lambda entry: entry.mapped or bool(entry.forecast),
    ),
)


def next_step(entries: Sequence[SeasonEntry]) -> NextStep | None:
    if len(entries) == 1 and entries[0].awaits_label:
        suggestion = entries[0].quality.get("suggestion")
        hint = f" Suggested: {suggestion}." if suggestion else ""
        return NextStep(f"Next: look at the map, and press G, A or B.{hint}", "", "label", [])
    for text, button, action, applies in _STEPS:
        if seasons := [entry.season for entry in entries if applies(entry)]:
            share = f": {len(seasons):,} of {len(entries):,} seasons" if entries[1:] else ""
            return NextStep(f"{text}{share}.", button, action, seasons)
    return None
