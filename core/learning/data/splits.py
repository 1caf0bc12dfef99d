"""Splitting a dataset into cross-validation folds by field, year or region, or forward."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from ...common.errors import InputError
from .labelled_season import LabelledSeason, count_fields

T = TypeVar("T")

MIN_FIELDS = MIN_YEARS = 3  # from which some can be held out


@dataclass(frozen=True)
class Fold:
    name: str
    train: list[LabelledSeason]
    test: list[LabelledSeason]


def make_folds(dataset: Sequence[LabelledSeason], split: str, count: int, seed: int) -> list[Fold]:
    if split != "field":
        keys = np.array([season.place if split == "region" else season.year for season in dataset])
    else:
        keys = stratified_group_kfold(dataset, count, seed) + 1
    if len(set(keys)) < 2:
        unit = "year" if split == "forward" else split
        raise InputError(
            f"Holding out a {unit} needs at least two, and all seasons are of the same {unit}. "
            "Choose another `split`."
        )
    folds = []
    for key in np.unique(keys):
        train, test = list(compress(dataset, keys != key)), list(compress(dataset, keys == key))
        if split == "forward":
            train = [season for season in train if season.year < key]
            if count_fields(train) < MIN_FIELDS:
                continue
        elif split != "year":
            test_fields = {season.field_id for season in test}
            train = [season for season in train if season.field_id not in test_fields]
        folds.append(Fold(str(key) or "no client", train, test))
    if not folds:
        raise InputError(
            f"No year has {MIN_FIELDS} fields in the years before it. Choose another `split`."
        )
    return folds


def stratified_group_kfold(dataset: Sequence[LabelledSeason], count: int, seed: int) -> np.ndarray:
    """Each season's fold number, grouped by field and stratified by region and crop."""
    strata = {season.field_id: (season.place, season.crop) for season in dataset}
    random = np.random.default_rng(seed)
    field_ids = sorted(random.permutation(sorted(strata)).tolist(), key=strata.__getitem__)
    fold = {field_id: rank % count for rank, field_id in enumerate(field_ids)}
    return np.array([fold[season.field_id] for season in dataset])


def group_numbers(dataset: Sequence[LabelledSeason], kind: str) -> np.ndarray:
    """Each season's "field" or "year", numbered from 0 in sorted order."""
    groups = [season.year if kind == "year" else season.field_id for season in dataset]
    return np.unique(groups, return_inverse=True)[1]


def group_by(items: Iterable[T], key: Callable[[T], Any]) -> dict[Any, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
