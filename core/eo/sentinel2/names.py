"""What the names of files, folders and bands say about Sentinel-2 data."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import pairwise

from ...common.scenes import BANDS

SCL, CLOUD = "SCL", "CLM"
# The baseline that Sen2Cor gives to a user's own processing.
OWN_RUN = 99.99
# In days. Exports are often named after a short search window, which stands for its first day.
LONGEST_WINDOW = 10

_ALIASES = {
    **{name: name for name in BANDS},
    **{name.replace("B0", "B"): name for name in BANDS},
    **dict.fromkeys(("CLM", "CLOUD", "CLOUDS", "CLOUDMASK", "CMASK", "QA60"), CLOUD),
    SCL: SCL,
    "COASTAL": "B01",
    "BLUE": "B02",
    "GREEN": "B03",
    "RED": "B04",
    "REDEDGE1": "B05",
    "REDEDGE2": "B06",
    "REDEDGE3": "B07",
    "NIR": "B08",
    "NIR08": "B8A",
    "NIR09": "B09",
    "SWIR16": "B11",
    "SWIR22": "B12",
}
_WORD = re.compile(r"[^\W_]+")
# Probabilities and quality flags are named after clouds and bands too.
_OTHER_LAYERS = {"MSK", "PROB", "PROBABILITY", "CLP", "CLD"}
# What is computed from bands. Its name may mention them, or a field such as "Red Barn".
_DERIVED = re.compile(r"G?ND[A-Z]{2}|[A-Z]{0,2}SAVI|EVI2?|LAI|FAPAR|FCOVER|INDEX|RGBA?|COLOU?R|TCI")
# Such as "2024-06-30-00_00_2024-06-30-23_59_Sentinel-2_L2A_B04_(Raw)".
_BROWSER_BAND = re.compile(r"SENTINEL.2.L2A.B\w\w[\W_]+RAW")
# These have bands of the same names, with other meanings.
_OTHER_IMAGERY = {
    "Level-1C": re.compile(r"(?:MSI|(?<![A-Z]))L1C(?![A-Z])"),
    "Landsat": re.compile(r"LANDSAT|(?<![A-Z])L[CEOT]0\d_|HLS\.L30"),
    "PlanetScope": re.compile(r"ANALYTICMS|_UDM2"),
}
_YEAR = r"(?P<year>20(?:1[5-9]|[2-9]\d))"
_DATES = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        rf"{_YEAR}(?P<gap>[-_.]?)(?P<month>\d\d)(?P=gap)(?P<day>\d\d)"
        r"(?:T(?P<hour>\d\d)[-:]?(?P<minute>\d\d)[-:]?\d\d)?",
        rf"(?P<day>\d\d)\.(?P<month>\d\d)\.{_YEAR}",
        rf"{_YEAR}/(?P<month>\d\d?)/(?P<day>\d\d?)",
    )
]
# What stands between the two dates of a period. Copernicus Browser adds the time of day.
_UNTIL = re.compile(r"(?i)[\W_]*(00.00|to|bis|al?|au)?[\W_]*")


def layer_in(name: str) -> str | None:
    """The last band, `SCL` or `CLOUD` in a name. Earlier words may be a field's name."""
    words = _words(name)
    if _OTHER_LAYERS.intersection(words):
        return None
    layers = [_ALIASES[word] for word in words if word in _ALIASES]
    if masks := [layer for layer in layers if layer in (SCL, CLOUD)]:
        return masks[-1]
    marks = [word for word in words if word in _ALIASES or _DERIVED.fullmatch(word)]
    if len(marks) > len(layers) > 1:  # such as NDVI_B08_B04
        return None
    return _ALIASES.get(marks[-1]) if marks else None


def is_derived(name: str) -> bool:
    """Whether a name speaks of an index or a picture."""
    return any(map(_DERIVED.fullmatch, _words(name)))


def are_names(descriptions: Sequence[str | None]) -> bool:
    """Whether a stack's descriptions say more than "Band 1", "b1" or "490 nm"."""
    texts = [text or "" for text in descriptions]
    return any(map(is_derived, texts)) or not any(
        all(
            re.fullmatch(rf"(?!B0)(.*\D)?0*{number}|[\d.]* ?(nm)?", text)
            for number, text in enumerate(texts, first)
        )
        for first in (0, 1)
    )


def is_browser_band(name: str) -> bool:
    """Whether Copernicus Browser or EO Browser has named this file as a raw band."""
    return bool(_BROWSER_BAND.search(name.upper()))


def _words(name: str) -> list[str]:
    return _WORD.findall(
        re.sub(r"RED[ _-]?EDGE(?:[ _-]?([123])(?!\d))?", r"REDEDGE\1", name.upper())
    )


def without_layer(name: str) -> str:
    """What the one-band files of a product have in common."""
    words = [word for word in _words(name) if word not in ("10M", "20M", "60M")]
    last = max((index for index, word in enumerate(words) if word in _ALIASES), default=None)
    return "_".join(word for index, word in enumerate(words) if index != last)


def moment_in(name: str) -> date | None:
    """The first date in a name; a `datetime`, in UTC, if it has a time."""
    return next((moment for moment, _ in _moments(name)), None)


def is_composite(name: str) -> bool:
    """Whether a name speaks of a median or a long period. ESA's own second date has a time."""
    days = [(day, match) for day, match in _moments(name) if not isinstance(day, datetime)]
    return "MEDIAN" in _words(name) or any(
        (last - first).days > LONGEST_WINDOW and _UNTIL.fullmatch(name[start.end() : end.start()])
        for (first, start), (last, end) in pairwise(days)
    )


def _moments(name: str) -> Iterator[tuple[date, re.Match[str]]]:
    for match in (match for pattern in _DATES for match in pattern.finditer(name)):
        found = {key: int(text) for key, text in match.groupdict().items() if key != "gap" and text}
        with suppress(ValueError):
            yield (datetime if "hour" in found else date)(**found), match


def names_sentinel2(name: str) -> bool:
    return bool(re.search(r"SENTINEL|L2A|(?<![A-Z])S2(?!\d)", name.upper()))


def other_imagery_in(name: str) -> str | None:
    """What a file's name declares it to be, if that is not Sentinel-2 L2A."""
    return next((kind for kind, mark in _OTHER_IMAGERY.items() if mark.search(name.upper())), None)


def baseline_in(name: str) -> float | None:
    """The processing baseline in a product's name."""
    match = re.search(r"_N(\d{4})_", name)
    return int(match[1]) / 100 if match else None
