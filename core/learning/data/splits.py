"""Dividing seasons into folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...common.errors import InputError
from .labelled_season import Example


@dataclass(frozen=True)
class Fold:
    name: str
    train: list[Example]
    test: list[Example]


def folds_of(examples: Sequence[Example], split: str, count: int, seed: int) -> list[Fold]:
    if split == "field":
        grounds = len({each.field_id for each in examples})
        if grounds < count:
            raise InputError(
                f"{count} folds need as many different fields, and there are {grounds}. "
                "Lower `folds`."
            )
        keys: list[Any] = (deal_grounds(examples, count, seed) + 1).tolist()
    elif split == "year":
        keys = [each.year for each in examples]
    else:
        keys = [each.place for each in examples]
    if len(set(keys)) < 2:
        raise InputError(
            f"Holding out a {split} needs at least two, and all seasons are of the same {split}. "
            "Choose another `split`."
        )
    folds = []
    for key in sorted(set(keys)):
        test = [each for each, own in zip(examples, keys, strict=True) if own == key]
        train = [each for each, own in zip(examples, keys, strict=True) if own != key]
        if split != "year":
            held = {each.field_id for each in test}
            train = [each for each in train if each.field_id not in held]
        folds.append(Fold(str(key) or "no region", train, test))
    return folds


def deal_grounds(examples: Sequence[Example], count: int, seed: int) -> np.ndarray:
    """Each season's fold. Fields are dealt in turn, region by region and crop by crop."""
    strata = {each.field_id: (each.place, each.crop) for each in examples}
    random = np.random.default_rng(seed)
    grounds = sorted(random.permutation(sorted(strata)).tolist(), key=strata.__getitem__)
    fold = {ground: turn % count for turn, ground in enumerate(grounds)}
    return np.array([fold[each.field_id] for each in examples])


def deal_years(examples: Sequence[Example], count: int) -> np.ndarray:
    """Each season's fold, with whole years dealt in turn."""
    return np.unique([each.year for each in examples], return_inverse=True)[1] % count
