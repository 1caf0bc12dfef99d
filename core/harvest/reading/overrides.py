"""The user's overrides for reading a file, and column mappings that are saved for reuse."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar

from ...common.crops import find_crop
from ...common.errors import InputError
from ...common.files import read_json, write_json
from ...common.text import plain_words
from ...common.units import BUSHELS_PER_ACRE
from .vocabulary import ROLES, YIELD_ROLES, Column, find_unit, recognise, units_of

MAPPING_FORMAT = 1
# The parameter that sets the unit of each role, apart from the yields.
UNIT_PARAMETERS = {
    "flow": "flow_unit",
    "distance": "length_unit",
    "swath": "swath_unit",
    "speed": "speed_unit",
}


@dataclass(frozen=True)
class SavedMapping:
    """The columns and units of one kind of file. Crop and date belong to a harvest, not here."""

    columns: tuple[Column, ...]
    crs: str | None = None
    moisture_basis: float | None = None

    @classmethod
    def load(cls, path: Path) -> "SavedMapping":
        saved = read_json(path)
        try:
            if saved["format"] > MAPPING_FORMAT:
                raise ValueError("a newer YieldSAT wrote it")
            columns = tuple(
                Column(str(entry["column"]), _role(entry["role"]), _unit(entry), "the mapping")
                for entry in saved["columns"]
            )
            basis = saved.get("moisture_basis")
            if basis is not None and not 0 <= basis < 100:
                raise ValueError("moisture_basis is not a percentage")
            return cls(columns, saved.get("crs"), basis)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"`mapping`: {path.name} is not a saved mapping ({error}).") from error

    def save(self, path: Path) -> None:
        columns = [
            {"role": column.role, "column": column.name, "unit": column.unit}
            for column in self.columns
        ]
        settings = {"crs": self.crs, "moisture_basis": self.moisture_basis}
        write_json(path, {"format": MAPPING_FORMAT, "columns": columns, **settings})

    def fits(self, names: Sequence[str]) -> bool:
        return all(_find(column.name, names) for column in self.columns)


@dataclass(frozen=True)
class Overrides:
    crop: str | None = None
    yield_unit: str | None = None
    crs: str | None = None
    date: datetime.date | None = None  # of the first day
    moisture_basis: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # by role; "" leaves the role empty
    flow_unit: str | None = None
    length_unit: str | None = None
    swath_unit: str | None = None
    speed_unit: str | None = None
    mapping: SavedMapping | None = None
    harvest_only: ClassVar[bool] = True
    year_parameter: ClassVar[str] = "year"

    @classmethod
    def from_parameters(cls, **values: Any) -> "Overrides":
        """The overrides among a tool's parameters."""
        given = {spec.name: values.get(spec.name) for spec in fields(cls)}
        given["crop"] = given["crop"] and find_crop(given["crop"]).name
        given["columns"] = dict(map(_assignment, given["columns"] or ()))
        given["mapping"] = given["mapping"] and SavedMapping.load(given["mapping"])
        return cls(**given)  # type: ignore[arg-type]

    def for_table(self, names: Sequence[str]) -> "Overrides":
        """These overrides, completed by the mapping if it was made for such a table."""
        if not (self.mapping and self.mapping.fits(names)):
            return replace(self, mapping=None)
        basis = self.mapping.moisture_basis if self.moisture_basis is None else self.moisture_basis
        return replace(self, crs=self.crs or self.mapping.crs, moisture_basis=basis)

    def extras_among(self, names: Sequence[str]) -> dict[str, str]:
        """The columns to pass on as they are: the name to give each, and the table's name."""
        return {}

    def fixed_swath(self) -> float | None:
        """Metres, in place of a swath column."""
        return None

    def assign(self, recognised: list[Column], names: Sequence[str]) -> list[Column]:
        """The recognised columns, overruled first by the mapping and then by `columns`."""
        columns = recognised
        # If the user numbers the yield of a table without a header, the guessed layout is wrong.
        if self.columns.keys() & set(YIELD_ROLES) and all(name.isdigit() for name in names):
            columns = []
        if self.mapping:
            mapped = [
                replace(saved, name=_find(saved.name, names) or saved.name, chosen=True)
                for saved in self.mapping.columns
            ]
            columns = _displace(columns, mapped, {column.role for column in mapped})
        named = [_named(role, name, names) for role, name in self.columns.items() if name]
        return _displace(columns, named, set(self.columns))

    def unit_for(self, column: Column, among: Iterable[Column]) -> tuple[str | None, str]:
        """The unit that the user gives a column, and the parameter that does so."""
        if column.role in YIELD_ROLES:
            yields = [other for other in among if other.role in YIELD_ROLES]
            applies = column in self._meant_by_yield_unit(yields)
            return self.yield_unit if applies else None, "yield_unit"
        parameter = UNIT_PARAMETERS.get(column.role, "")
        if column.role == "swath" and not self.swath_unit:
            parameter = "length_unit"
        return getattr(self, parameter, None), parameter

    def _meant_by_yield_unit(self, yields: list[Column]) -> list[Column]:
        """The columns that `yield_unit` applies to: for bu/ac, the volumes and not the masses."""
        measure = "volume" if self.yield_unit in BUSHELS_PER_ACRE else "mass"
        return (
            [other for other in yields if other.unit == self.yield_unit]
            or [other for other in yields if other.measure in (None, measure)]
            or yields
        )


class AnyTable(Overrides):
    """With these, `open_tables` gives every column of a table, whether or not it is a harvest."""

    harvest_only = False


@dataclass(frozen=True)
class TrialOverrides(Overrides):
    """What a trial's log needs besides. A farm stores neither."""

    header_width: float | None = None
    extra_columns: Sequence[str] = ()
    year_parameter = "years"

    def extras_among(self, names: Sequence[str]) -> dict[str, str]:
        return {extra: name for extra in self.extra_columns if (name := _find(extra, names))}

    def fixed_swath(self) -> float | None:
        return self.header_width


def _displace(columns: list[Column], chosen: list[Column], roles: set[str]) -> list[Column]:
    if any(column.role in (*YIELD_ROLES, "flow") for column in chosen):
        roles = roles | set(YIELD_ROLES)
    taken = {column.name for column in chosen}
    kept = [column for column in columns if column.role not in roles and column.name not in taken]
    return chosen + kept


def _named(role: str, wanted: str, names: Sequence[str]) -> Column:
    if (name := _find(wanted, names)) is None:
        raise InputError(f"`columns`: there is no column '{wanted}' among {', '.join(names)}.")
    for recognised in recognise([name])[1]:
        if recognised.unit in units_of(role):
            return replace(recognised, role=role, chosen=True)
    return Column(name, role, reason="`columns`", chosen=True)


def _find(wanted: str, names: Sequence[str]) -> str | None:
    alike = (name for name in names if plain_words(name) == plain_words(wanted))
    return wanted if wanted in names else next(alike, None)


def _assignment(text: str) -> tuple[str, str]:
    role, equals, name = text.partition("=")
    if not equals:
        raise InputError(f"`columns` takes role=column, such as swath=Ancho, not '{text}'.")
    return _role(role), name.strip()


def _role(text: str) -> str:
    role = text.strip().lower()
    role = {"lon": "x", "longitude": "x", "lat": "y", "latitude": "y"}.get(role, role)
    if role not in ROLES:
        raise InputError(f"'{text}' is not a role for `columns`. Roles: {', '.join(ROLES)}.")
    return role


def _unit(saved: Mapping[str, Any]) -> str | None:
    if saved.get("unit") is None:
        return None
    if (unit := find_unit(_role(saved["role"]), saved["unit"])) is None:
        raise ValueError(f"'{saved['unit']}' is not a unit of {saved['role']}")
    return unit
