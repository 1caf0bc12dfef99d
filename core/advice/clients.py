"""Keeping what is made for one client to that client's fields."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from ..common.errors import InputError
from ..common.text import name_key
from ..farm.selection import CLIENT_TAG, NO_CLIENT, SEVERAL_CLIENTS, client_tag

Item = TypeVar("Item")


def client_of_maps(tags: Sequence[Mapping[str, str]]) -> str:
    """Whose ground some rasters show, as far as their tags say."""
    stated = [found[CLIENT_TAG] for found in tags if CLIENT_TAG in found]
    return client_tag(stated).get(CLIENT_TAG, "")


def of_client(
    items: Sequence[Item], client_of: Callable[[Item], str], client: str | None, source: str
) -> list[Item]:
    """The items of one client. Where none has any client, they are taken to be that one's."""
    present = {client_of(item) or NO_CLIENT for item in items}
    known = ", ".join(sorted(present)[:20])
    if SEVERAL_CLIENTS in present:
        raise InputError(
            f"`{source}` covers several clients, and does not say whose each field is. "
            "Make it for one client, or with `boundaries` that name each field's client."
        )
    if not client and len(set(map(name_key, present))) > 1:
        raise InputError(
            f"`{source}` holds fields of several clients. Set `client` to one of: {known}.",
            needs=("client",),
        )
    if not client or present == {NO_CLIENT}:
        return list(items)
    key = name_key(client)
    if not (chosen := [item for item in items if name_key(client_of(item) or NO_CLIENT) == key]):
        raise InputError(f"`client`: no field of `{source}` is {client}'s. There are: {known}.")
    return chosen
