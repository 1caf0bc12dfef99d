"""Converting nested dataclasses to plain dictionaries and lists, and back.

A field declared with `metadata={"key": ...}` is stored under that key instead of its name.
"""

from collections.abc import Callable
from dataclasses import Field, fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin


def to_state(value: Any, convert_leaf: Callable[[Any], Any] = lambda leaf: leaf) -> Any:
    if is_dataclass(value):
        value = {_key(field): getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: to_state(item, convert_leaf) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_state(item, convert_leaf) for item in value]
    return convert_leaf(value)


def from_state(kind: Any, state: Any) -> Any:
    """Rebuild a value of the type `kind`, following the dataclasses' annotations."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:  # `X | None`
        return None if state is None else from_state(arguments[0], state)
    if origin in (list, tuple):
        return origin(from_state(arguments[0], item) for item in state)
    if origin is dict:
        return {key: from_state(arguments[1], item) for key, item in state.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        # A field that an older file lacks takes its default.
        stored = (field for field in fields(kind) if _key(field) in state)
        return kind(**{field.name: from_state(field.type, state[_key(field)]) for field in stored})
    return state


def _key(field: Field) -> str:
    return field.metadata.get("key", field.name)
