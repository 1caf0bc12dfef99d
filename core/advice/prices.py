"""Prices and costs as users type them: one amount for all, or amounts by name."""

import math
from collections.abc import Sequence

from ..common.errors import InputError

ALL = ""


def amounts_by_name(items: Sequence[str], parameter: str) -> dict[str, float]:
    """Parse items such as "wheat=210". One without a name is stored under `ALL`."""
    amounts: dict[str, float] = {}
    for item in items:
        name, _, text = (part.strip() for part in item.rpartition("="))
        try:
            amount = float(text)
        except ValueError:
            amount = math.nan
        if not 0 <= amount < math.inf or name in amounts or (not name and len(items) > 1):
            raise InputError(
                f"`{parameter}` takes one amount, such as 1250.5, or one for each name, such as "
                f"a=210, b=450; not '{', '.join(items)}'."
            )
        amounts[name] = amount
    return amounts


def money_text(amount: float, *, signed: bool = False) -> str:
    return format(amount, "+z,.0f" if signed else "z,.0f").replace("-", "−")
