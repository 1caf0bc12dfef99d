"""The table that one of `auto`'s heads learns from, and its inner folds."""

import numpy as np
import torch
from torch import Tensor

from ...data.horizon import Novel
from ...data.splits import deal_grounds, deal_years
from ...data.training_set import MIN_YEARS, HeldOut, Lesson
from ...features.covariates import split_rows, static_rows, weather_features
from ...features.temporal import Timeline
from .feature_table import table_of
from .stacking import Groups

INNER_FOLDS = 5
FORECAST_PIXELS = 256  # of each season, or a quarter of a smaller sample on a large farm


class Rows:
    """The training pixels of one lead, in random order."""

    def __init__(self, lesson: Lesson, lead: int) -> None:
        visible, device = lesson.visible(lead), lesson.device
        self.lead, self.samples = lead, [sample for sample, _ in visible]
        largest = max(len(each.yields) for each in self.samples)
        limit = min(FORECAST_PIXELS, max(largest // 4, 64)) if lead else largest
        self.sizes = [min(len(each.yields), limit) for each in self.samples]
        random = torch.Generator().manual_seed(lesson.recipe.seed)
        self.places = torch.randperm(sum(self.sizes), generator=random).to(device)
        order = self.places.argsort()

        crops = list(lesson.scale.averages)
        tables, targets, static, weather = [], [], [], []
        for (sample, outlook), size in zip(visible, self.sizes, strict=True):
            pixels, crop = sample.pixels.select(slice(size)), sample.example.crop
            timeline = Timeline.of(pixels.signals, outlook)
            tables.append(table_of(timeline, pixels.layout, crops.index(crop), len(crops)))
            targets.append(lesson.scale.score(sample.yields[:size], crop))
            static.append(static_rows(pixels.static, lesson.modalities, pixels.layout))
            weather.append(weather_features(sample.weather, outlook))
        self.table = torch.cat(tables, 1)
        del tables
        for part in self.table.split(64):
            part.copy_(part.gather(1, order.expand_as(part)))
        self.target = torch.cat(targets)[order]
        self.static = split_rows(torch.cat(static, 1)[:, order], lesson.modalities)
        self.weather = (
            torch.stack(weather, 1).to(device) if "weather" in lesson.modalities else None
        )
        index = torch.repeat_interleave(torch.tensor(self.sizes)).to(device)
        self.seasons = Groups(index[order], len(self.sizes))
        crop_of = torch.tensor([crops.index(each.example.crop) for each in self.samples])
        self.crops = Groups(crop_of.to(device)[self.seasons.index], len(crops))
        self.splits = self._splits(lesson)

    def averages(self, taught: Tensor) -> Tensor:
        """(model, row): how the crop's average moves when only the marked rows count.

        Scores are relative to the average of all seasons, which a held-out one must not inform.
        """
        means = self.crops.means(torch.where(taught, self.target, torch.nan))
        return (means - means[:1]).nan_to_num()[:, self.crops.index]

    def _splits(self, lesson: Lesson) -> dict[Novel, tuple[Tensor, Tensor]]:
        """Each season's fold, and the number of its field or year."""
        examples = [each.example for each in self.samples]
        grounds = np.unique([each.field_id for each in examples], return_inverse=True)[1]
        years = np.array([each.year for each in examples])
        splits: dict[Novel, tuple[np.ndarray, np.ndarray]] = {
            "field": (deal_grounds(examples, INNER_FOLDS, lesson.recipe.seed), grounds)
        }
        if lesson.for_new_years and len(set(years)) >= MIN_YEARS:
            splits["year"] = (deal_years(examples, INNER_FOLDS), years)
        return {
            novel: (
                torch.from_numpy(folds).to(lesson.device),
                torch.from_numpy(units).to(lesson.device),
            )
            for novel, (folds, units) in splits.items()
        }

    def held_out(self, scores: Tensor, novel: Novel) -> list[HeldOut]:
        parts = scores[self.places].cpu().split(self.sizes)
        return [
            HeldOut(sample, self.lead, novel, part.numpy())
            for sample, part in zip(self.samples, parts, strict=True)
        ]
