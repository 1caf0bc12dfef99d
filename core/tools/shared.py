"""Parameters that mean the same in several groups of tools."""

from dataclasses import replace
from functools import partial

from .conditions import given
from .declaration import Kind, Parameter

FARM = Parameter("farm", Kind.FARM, "Farm", "The folder that holds the farm's seasons.")

SCHEDULER = Parameter(
    "scheduler",
    Kind.TEXT,
    "Dask scheduler",
    "Address of a Dask cluster whose workers see the farm under the same path. "
    "Empty uses this machine.",
    optional=True,
    advanced=True,
)

SEED = Parameter(
    "seed",
    Kind.INTEGER,
    "Random seed",
    "The same seed gives the same result.",
    default=0,
    minimum=0,
    advanced=True,
)


def optional_boundaries(name: str, help: str) -> Parameter:
    return Parameter(name, Kind.LAYER, "Field boundaries", help, optional=True, geometry="polygon")


# A text parameter with one of these names gets a pick list of that attribute of the farm's seasons.
SEASON_ATTRIBUTES = {
    **dict.fromkeys(("region", "regions", "client"), "region"),
    **dict.fromkeys(("field", "fields", "panels"), "field"),
    **dict.fromkeys(("crop", "crops"), "crop"),
    **dict.fromkeys(("country", "countries"), "country"),
    **dict.fromkeys(("season", "seasons"), "id"),
    "years": "year",
}

_filter = partial(Parameter, optional=True, multiple=True)
_names = partial(_filter, kind=Kind.TEXT, names=True)

SEASON_FILTERS = (
    _names("regions", label="Only these clients", help="Empty takes every client's seasons."),
    _names("fields", label="Only these fields", help="By name. Empty takes every field."),
    _filter("years", Kind.INTEGER, "Only these harvest years", "Such as 2023, 2024."),
    _filter("crops", Kind.TEXT, "Only these crops", "Empty takes every crop."),
    _names("countries", label="Only these countries", help="Empty takes all.", advanced=True),
    _filter(
        "labels",
        Kind.CHOICE,
        "Only these quality labels",
        "Only seasons whose yield map a person gave one of these labels.",
        choices=("good", "average", "bad", "unlabelled"),
        advanced=True,
    ),
)
SEASON_IDS = _filter(
    "seasons", Kind.TEXT, "Only these season ids", "As list_seasons gives them.", advanced=True
)


def farm_filters(*always: str) -> tuple[Parameter, ...]:
    """The filters of a tool that also works without a farm, and then uses only those `always`."""
    return tuple(
        parameter if parameter.name in always else replace(parameter, when=(given("farm"),))
        for parameter in SEASON_FILTERS
    )
