"""Converting a mass or a yield of grain between moisture contents."""

from typing import Any, TypeVar

Amount = TypeVar("Amount")


def at_moisture(amount: Amount, *, measured: Any, target: Any) -> Amount:
    """What grain of the `measured` moisture weighs at the `target` one, both in percent."""
    return amount * (100 - measured) / (100 - target)
