"""One model on one fold: fitted on its training seasons, and tried on the others."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from ...common import progress
from ...common.errors import InputError
from ...common.files import fingerprint
from ...common.grid import Grid
from ..config import Recipe
from ..data.crop_calendar import last_day
from ..data.horizon import LEADS
from ..data.labelled_season import Example
from ..data.splits import Fold
from ..devices import find_device
from ..models.metadata import seen_years
from ..trained_model import Estimate, Model
from ..training import fit_model
from .metrics import Tally

_TEXT = pa.dictionary(pa.int32(), pa.string())
PIXELS = pa.schema(
    [(name, _TEXT) for name in ("model", "split", "season", "fold", "crs")]
    + [(name, pa.float64()) for name in ("x", "y")]
    + [(name, pa.float32()) for name in ("observed", "predicted", "lower", "upper", "average")]
)


@dataclass(frozen=True)
class Check:
    """One season's held-out prediction at one time, and the crop average in its place."""

    fold: str
    days_before: int | None  # None for the time that was asked for
    own: Tally
    average: Tally
    seen: bool = True  # without a clear scene by then, the crop average stands in
    margin: float | None = None  # of the field's mean; None without an interval
    covered: float = 0  # share of the pixels
    width: float = 0

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "Check":
        return replace(cls(**state), own=Tally(**state["own"]), average=Tally(**state["average"]))


@dataclass(frozen=True)
class Outcome:
    checks: list[Check]
    importance: Mapping[str, Mapping[str, float]]
    pixels: pa.Table


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    split: str
    fold: Fold
    as_of: tuple[int, int] | None  # month and day
    level: float
    through_season: bool
    device: str

    @property
    def key(self) -> str:
        """Changes with anything that the outcome depends on."""
        sides = [
            [(e.id, e.field_id, e.version) for e in s] for s in (self.fold.train, self.fold.test)
        ]
        settings = [self.split, self.fold.name, self.as_of, self.level, self.through_season]
        return fingerprint(asdict(self.recipe), settings, sides)

    def run(self) -> Outcome:
        with progress.stage(0, 0.9):
            model = self._fit()
        checks, tables = [], []
        with progress.stage(0.9, 1):
            for example in progress.track(self.fold.test, "Predicting held-out seasons"):
                if example.crop in model.experience.years:
                    own, table = self._test(model, example)
                    checks += own
                    tables += table
        pixels = pa.concat_tables([PIXELS.empty_table(), *tables])
        return Outcome(checks, model.estimator.importance, pixels)

    def _fit(self) -> Model:
        seen = seen_years(self.fold.train)
        try:
            return fit_model(
                self.fold.train,
                self.recipe,
                find_device(self.device),
                leads=LEADS if self.as_of or self.through_season else (0,),
                for_new_years=any(e.year not in seen.get(e.crop, ()) for e in self.fold.test),
            )
        except InputError as error:
            raise InputError(
                f"With {self.split} fold {self.fold.name} held out: {error}"
            ) from error

    def _test(self, model: Model, example: Example) -> tuple[list[Check], list[pa.Table]]:
        field, yields = example.load(model.estimator.modalities)
        truth = np.where(field.mask, yields, np.nan).ravel()
        end = model.calendar.harvest(example.crop, example.seeding, example.southern)
        harvest = example.harvest or end
        asked = _in_season(self.as_of, example.seeding, end) if self.as_of else harvest
        times: dict[int | None, date] = {None: asked}
        if self.through_season:
            times |= {lead: harvest - timedelta(lead) for lead in LEADS}
        days = [last_day(each, harvest, end) for each in times.values()]
        average = model.scale.averages[example.crop]
        checks, tables = [], []
        for days_before, found in zip(times, model.estimate(field, days, self.level), strict=True):
            columns = _columns(found, truth, average)
            if not len(places := columns.pop("places")) or (days_before is None and not found):
                continue
            checks.append(self._check(example, days_before, found, columns))
            if days_before is None:
                tables.append(self._table(example, field.mask.shape, places, columns))
        return checks, tables

    def _check(
        self,
        example: Example,
        days_before: int | None,
        estimate: Estimate | None,
        columns: dict[str, np.ndarray],
    ) -> Check:
        observed, lower, upper = (columns[name] for name in ("observed", "lower", "upper"))
        own, average = (
            Tally.of(example.id, example.field_id, observed, columns[name])
            for name in ("predicted", "average")
        )
        if estimate is None or estimate.no_interval:
            return Check(self.fold.name, days_before, own, average, estimate is not None)
        covered = float(np.mean((lower <= observed) & (observed <= upper)))
        width = float(np.mean(upper - lower))
        return Check(
            self.fold.name, days_before, own, average, True, estimate.margin, covered, width
        )

    def _table(
        self,
        example: Example,
        shape: tuple[int, ...],
        places: np.ndarray,
        columns: dict[str, np.ndarray],
    ) -> pa.Table:
        grid = example.grid or Grid("", 0, 0, shape[1], shape[0])
        rows, across = np.unravel_index(places, shape)
        texts = (self.recipe.model, self.split, example.id, self.fold.name, grid.crs)
        first = np.zeros(len(places), np.int32)
        repeated = [pa.DictionaryArray.from_arrays(first, [text]) for text in texts]
        values = [pa.array(each, pa.float32(), from_pandas=True) for each in columns.values()]
        return pa.table([*repeated, grid.x[across], grid.y[rows], *values], PIXELS)


def _columns(estimate: Estimate | None, truth: np.ndarray, average: float) -> dict[str, np.ndarray]:
    """The pixels that have a yield and, if there is an estimate, a prediction."""
    places = estimate.places if estimate else np.arange(len(truth))
    averages, nothing = (np.full(len(places), each, np.float32) for each in (average, np.nan))
    bands = estimate.bands if estimate else {"yield": averages}
    columns = {
        "places": places,
        "observed": truth[places],
        "predicted": bands["yield"],
        "lower": bands.get("lower", nothing),
        "upper": bands.get("upper", nothing),
        "average": averages,
    }
    return {name: each[np.isfinite(truth[places])] for name, each in columns.items()}


def _in_season(month_day: tuple[int, int], seeding: date, end: date) -> date:
    """That day in the year that puts it nearest to the middle of the season."""
    middle, (month, day) = seeding + (end - seeding) / 2, month_day
    days = (date(middle.year + n, month, 1) + timedelta(day - 1) for n in (-1, 0, 1))
    return min(days, key=lambda each: abs(each - middle))
