"""Sorting names as people expect."""

import re


def natural_key(name: str) -> str:
    """A sort key that ignores case, and puts Field 2 before Field 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())
