"""The words for columns and units, which logs, tickets and layers share."""

import tomllib
from pathlib import Path
from typing import Any


def load_words(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))


def _extended(words: Any, more: Any) -> Any:
    if isinstance(more, list):
        return (words or []) + more
    return words | {key: _extended(words.get(key), value) for key, value in more.items()}


VOCABULARY = _extended(load_words("vocabulary.toml"), load_words("translations.toml"))
