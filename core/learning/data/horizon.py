"""The point in a season from which a prediction is made."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

import numpy as np

# Days before the expected harvest for which a model is fitted and calibrated. 0 sees everything.
LEADS = (0, 20, 40, 60, 85, 115, 160)

# What a prediction is new in: only its field, or its year as well.
Novel = Literal["field", "year"]


@dataclass(frozen=True)
class Outlook:
    end: date  # of the time axis: about the expected harvest
    until: date | None  # the last day whose data count
    lead: int  # of LEADS
    novel: Novel = "field"
    premature: bool = False  # long before the earliest lead that the model could be tested at

    @classmethod
    def at_lead(cls, end: date, lead: int, novel: Novel = "field") -> "Outlook":
        return cls(end, end - timedelta(days=lead) if lead else None, lead, novel)

    def known(self, dates: np.ndarray) -> int:
        """How many of these sorted dates have passed."""
        return int(np.searchsorted(dates, np.datetime64(self.until or date.max), side="right"))
