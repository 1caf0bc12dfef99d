"""The forecast horizon: the point in a season from which a prediction is made."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np

from ...common.development import Development

# Lead times that models are fitted and calibrated for, in days before the expected harvest.
# At 0 a model sees the whole season.
LEADS = (0, 20, 40, 60, 85, 115, 160)

# What a model has not seen of a season: only its field, or its year as well.
HoldoutKind = Literal["field", "year"]


@dataclass(frozen=True)
class Horizon:
    end: date  # of the time axis: about the expected harvest, after any delay in development
    until: date | None  # the last day whose data may be used
    lead: int  # of LEADS
    holdout: HoldoutKind = "field"
    premature: bool = False  # long before the earliest lead that the model was validated at
    development: Development = Development()  # noqa: RUF009

    def count_known(self, dates: np.ndarray) -> int:
        """How many of these sorted dates have passed."""
        return int(np.searchsorted(dates, np.datetime64(self.until or date.max), side="right"))
