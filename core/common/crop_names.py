"""The crop and the season type that a text names, in any of several languages."""

import re
from collections.abc import Mapping
from typing import Literal

from .text import plain_words

SeasonType = Literal["winter", "spring", "second"]

# With these words, a crop's name means another plant or another product.
_OTHER_PRODUCTS = (
    "silage;silagem;silo;ensilage;ensilaje;forrajero;forrajera;fodder;hay;straw;sweet;doce;douce;"
    "pop;buck;noir;sarraceno;grass seed;alfalfa seed;green beans;coffee;cocoa;castor;mung;vining;"
    "pigeon;cow peas;petit pois;petits pois;judias verdes;haricots verts;wild rice;red beet;"
    "red beets;fibre;fiber;lin textile"
)
_TYPE_WORDS: dict[str, SeasonType] = {
    **dict.fromkeys(("winter", "invierno", "inverno", "hiver", "hrw", "srw", "cwrw"), "winter"),
    **dict.fromkeys(("spring", "sommer", "primavera", "printemps", "hrs", "cwrs"), "spring"),
    **dict.fromkeys(("safrinha", "segunda", "2da", "2a", "zweitfrucht", "derobe"), "second"),
    "secondcrop": "second",
}
# What may stand between a crop and its type, as in "Wheat, Hard Red Spring".
_BETWEEN = {"de", "d", "hard", "soft", "red", "white", "malting", "feed", "tendre", "blando"}


def crop_named(text: str, names: Mapping[frozenset[str], str]) -> str | None:
    """The one crop whose name's words are all in the text. "Wheat, durum" is not also wheat."""
    words = {re.sub(r"\d+", " ", word) for word in _words(text)}
    present = set(" ".join(words).split())
    others = dict.fromkeys(frozenset(name.split()) for name in _OTHER_PRODUCTS.split(";"))
    found = {name: crop for name, crop in {**others, **names}.items() if name <= present}
    crops = {crop for name, crop in found.items() if not any(name < longer for longer in found)}
    return crops.pop() if len(crops) == 1 else None


def type_named(text: str, crop_words: set[str]) -> SeasonType | None:
    """The type that stands right beside the crop, so that "Spring Creek wheat" has none."""
    words = [word for word in _words(text) if word not in _BETWEEN]
    words = [word if word in _TYPE_WORDS else re.sub(r"\d+", "", word) for word in words]
    for index, word in enumerate(words):
        leads = not crop_words.isdisjoint(words[index + 1 : index + 2])
        follows = index > 0 and words[index - 1] in crop_words
        # In "wheat_spring_creek", the word begins a name.
        begins_name = word in ("spring", "winter", "sommer") and any(words[index + 1 : index + 2])
        if word in _TYPE_WORDS and (leads or (follows and not begins_name)):
            return _TYPE_WORDS[word]
    return None


def _words(text: str) -> list[str]:
    plain = re.sub(r"\b(double|second|2nd) ?crop(ped)?\b", "secondcrop", plain_words(text))
    return re.sub(r"(?<![a-z])(winter|sommer)", r" \1 ", plain).split()
