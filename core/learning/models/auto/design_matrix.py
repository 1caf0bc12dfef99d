"""The features, target and inner folds that `auto` is fitted on at one lead time."""

import numpy as np
import torch
from torch import Tensor

from ...data.horizon import HoldoutKind
from ...data.splits import MIN_YEARS, group_numbers, stratified_group_kfold
from ...data.training_set import TrainingSet
from ...features.covariates import split_by_modality, static_features, weather_features
from ...features.temporal import TemporalFeatures
from .feature_table import feature_table
from .stacking import PixelGroups, out_of_fold, training_masks

INNER_FOLDS = 5
FORECAST_PIXELS = 256  # of each season, or a quarter of a smaller sample on a large farm


class DesignMatrix:
    """The pixels of all seasons are shuffled together."""

    def __init__(self, train_set: TrainingSet, lead: int) -> None:
        available, device = train_set.at_lead(lead), train_set.device
        self.samples = [sample for sample, _ in available]
        largest = max(len(sample.yields) for sample in self.samples)
        limit = min(FORECAST_PIXELS, max(largest // 4, 64)) if lead else largest
        self.sizes = [min(len(sample.yields), limit) for sample in self.samples]
        random = torch.Generator().manual_seed(train_set.config.seed)
        self.unshuffle = torch.randperm(sum(self.sizes), generator=random).to(device)
        order = self.unshuffle.argsort()

        crops, modalities = list(train_set.scaler.averages), train_set.modalities
        tables, targets, chlorophyll, static, weather = [], [], [], [], []
        for (sample, horizon), size in zip(available, self.sizes, strict=True):
            pixels, crop = sample.pixels.select(slice(size)), sample.season.crop
            temporal = TemporalFeatures.of(pixels, horizon)
            tables.append(feature_table(temporal, crop, crops))
            chlorophyll.append(temporal.chlorophyll)
            targets.append(train_set.scaler.transform(sample.yields[:size], crop))
            static.append(static_features(pixels, modalities))
            weather.append(weather_features(sample.weather, horizon))
        self.table = torch.cat(tables, 1)
        del tables
        for part in self.table.split(64):
            part.copy_(part.gather(1, order.expand_as(part)))
        self.target = torch.cat(targets)[order]
        self.static = split_by_modality(torch.cat(static, 1)[:, order], modalities)
        self.weather = torch.stack(weather, 1).to(device) if "weather" in modalities else None
        index = torch.repeat_interleave(torch.tensor(self.sizes)).to(device)
        self.seasons = PixelGroups(index[order], len(self.sizes))
        crop_index = torch.tensor([crops.index(sample.season.crop) for sample in self.samples])
        self.crops = PixelGroups(crop_index.to(device)[self.seasons.index], len(crops))
        self.chlorophyll = torch.cat(chlorophyll)[order]
        self.usual_chlorophyll = self.crops.means(self.chlorophyll[None])[0]
        self.splits = self._inner_folds(train_set)

    def crop_offsets(self, masks: Tensor) -> Tensor:
        """(model, pixel): how the crop's average moves when only the masked pixels count.

        The target is relative to the average of all seasons, so without this offset a held-out
        season would leak into its own prediction.
        """
        means = self.crops.means(torch.where(masks, self.target, torch.nan))
        return (means - means[:1]).nan_to_num()[:, self.crops.index]

    def extra_chlorophyll(self, folds: Tensor) -> Tensor:
        """Each pixel's, less its crop's mean in the other folds."""
        folds = folds[self.seasons.index]
        others = torch.where(training_masks(folds)[1:], self.chlorophyll, torch.nan)
        usual = self.crops.means(others)[:, self.crops.index]
        return (self.chlorophyll - out_of_fold(usual, folds)).nan_to_num()

    def split_by_sample(self, values: Tensor) -> list[np.ndarray]:
        return [part.numpy() for part in values[self.unshuffle].cpu().split(self.sizes)]

    def _inner_folds(self, train_set: TrainingSet) -> dict[HoldoutKind, Tensor]:
        """Two rows for each hold-out kind: every season's fold, and its field or year."""
        dataset = [sample.season for sample in self.samples]
        folds = stratified_group_kfold(dataset, INNER_FOLDS, train_set.config.seed)
        splits: dict[HoldoutKind, np.ndarray] = {}
        splits["field"] = np.stack([folds, group_numbers(dataset, "field")])
        years = group_numbers(dataset, "year")
        if train_set.hold_out_years and len(set(years)) >= MIN_YEARS:
            splits["year"] = np.stack([years % INNER_FOLDS, years])
        return {kind: torch.from_numpy(rows).to(train_set.device) for kind, rows in splits.items()}
