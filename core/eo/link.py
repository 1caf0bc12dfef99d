"""Telling a laptop that is offline from one on a slow link, for tools that can use stored data."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

# Until a service has answered, a request is repeated only for this long.
RETRY_SECONDS = 2.0
# And it gets this share of the timeout to connect. That takes a few round trips on any link, while
# the answer to a search may take long.
CONNECT_SHARE = 1 / 3


@dataclass
class Link:
    is_up: bool  # Any answer shows it, even a refusal.
    # By service, why it was given up before that. One may be blocked while the others work.
    faults: dict[str, str] = field(default_factory=dict)


_link = ContextVar[Link | None]("link", default=None)


def current_link() -> Link:
    return _link.get() or Link(is_up=True)


@contextmanager
def unless_offline() -> Iterator[None]:
    """Inside, each service gets one brief try until any of them has answered."""
    token = _link.set(Link(is_up=False))
    try:
        yield
    finally:
        _link.reset(token)
