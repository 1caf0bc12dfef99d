"""Refusing text that Windows saved in a Central European or Cyrillic code page."""

import re

from ..common.crops import crops
from ..common.errors import InputError
from ..common.text import plain_words
from .vocabulary import VOCABULARY

_SHORTEST_WORD = 4


def refuse_garbled(text: str, encoding: str, file: str) -> None:
    """Read as Western text, such a file would lose columns and crops without a sign."""
    if encoding not in ("cp1252", "latin_1"):
        return
    phrases = [name for role in VOCABULARY["roles"].values() for name in role["names"]]
    phrases += [alias for crop in crops().values() for alias in crop.aliases]
    known = {word for word in plain_words(" ".join(phrases)).split() if len(word) >= _SHORTEST_WORD}
    for written in dict.fromkeys(re.findall(r"[A-Za-z]*[^\0-\x7f][^\0-@\[-`{-\x7f]*", text)):
        for code_page in ("1250", "1251"):
            meant = written.encode(encoding).decode(f"cp{code_page}", "replace")
            if plain_words(meant) in known and plain_words(written) not in known:
                raise InputError(
                    f"It seems to be in Windows-{code_page}, so '{meant}' would be read as "
                    f"'{written}'. Save it as UTF-8, which Excel calls 'CSV UTF-8'.",
                    file=file,
                )
