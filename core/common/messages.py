"""Sentences as data, so that a report can give them in its reader's words and language."""

from typing import Any

LANGUAGE_NAMES = {
    "en": "English",
    "de": "German",
    "es": "Spanish",
    "pt": "Portuguese",
    "fr": "French",
}
LANGUAGES = tuple(LANGUAGE_NAMES)


class Remark(str):
    """An English text for tables and logs, with the code and the values that it stands for."""

    data: dict[str, Any]

    def __new__(cls, text: str, code: str = "", /, **values: Any) -> "Remark":
        remark = super().__new__(cls, text)
        remark.data = {"code": code, **values}
        return remark


def data_of(text: str) -> dict[str, Any]:
    """What a record stores of a remark. Plain text has an empty code."""
    return text.data if isinstance(text, Remark) else {"code": ""}
