"""One fold of a cross-validation: fit a model on its training seasons, and test it on the rest."""

from dataclasses import asdict, dataclass, field
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from ...common import progress
from ...common.errors import InputError
from ...common.files import fingerprint
from ...common.grid import Grid
from ..config import ModelConfig
from ..data.crop_calendar import cutoff_date
from ..data.horizon import LEADS
from ..data.labelled_season import LabelledSeason
from ..data.splits import Fold
from ..devices import find_device
from ..models.estimator import Importance
from ..models.metadata import seen_years
from ..trained_model import FieldEstimate, Model
from ..training import fit_model
from .metrics import ErrorStatistics

_TEXT = pa.dictionary(pa.int32(), pa.string())
PIXEL_SCHEMA = pa.schema(
    [(name, _TEXT) for name in ("model", "split", "season", "fold", "crs")]
    + [(name, pa.float64()) for name in ("x", "y")]
    + [(name, pa.float32()) for name in ("observed", "predicted", "lower", "upper", "average")]
)


@dataclass(frozen=True)
class SeasonResult:
    """The errors of the model and of the crop average, for one held-out season on one date."""

    fold: str
    days_before: int | None  # None for the date that the user asked for
    errors: ErrorStatistics = field(metadata={"key": "own"})
    baseline: ErrorStatistics = field(metadata={"key": "average"})
    seen: bool = True  # False if there was no clear scene yet, so the crop average was used
    margin: float | None = None  # of the field's mean; None without an interval
    covered: float = 0  # share of the pixels
    width: float = 0


@dataclass(frozen=True)
class FoldResult:
    seasons: list[SeasonResult] = field(metadata={"key": "checks"})
    importance: Importance


@dataclass(frozen=True)
class FoldJob:
    config: ModelConfig
    split: str
    fold: Fold
    as_of: tuple[int, int] | None  # month and day
    level: float
    through_season: bool
    device: str

    @property
    def key(self) -> str:
        """Changes with anything that the result depends on."""
        sides = [
            [(season.id, season.field_id, season.version) for season in side]
            for side in (self.fold.train, self.fold.test)
        ]
        settings = [self.split, self.fold.name, self.as_of, self.level, self.through_season]
        return fingerprint(asdict(self.config), settings, sides)

    def run(self) -> tuple[FoldResult, pa.Table]:
        """The errors by season, and every held-out pixel."""
        with progress.stage(0, 0.9):
            model = self._fit()
        results, tables = [], [PIXEL_SCHEMA.empty_table()]
        with progress.stage(0.9, 1):
            for season in progress.track(self.fold.test, "Predicting held-out seasons"):
                if season.crop in model.metadata.years:
                    season_results, season_tables = self._test(model, season)
                    results += season_results
                    tables += season_tables
        return FoldResult(results, model.estimator.importance), pa.concat_tables(tables)

    def _fit(self) -> Model:
        fold, seen = self.fold, seen_years(self.fold.train)
        leads = LEADS if self.as_of or self.through_season else (0,)
        new_years = any(season.year not in seen.get(season.crop, ()) for season in fold.test)
        try:
            device = find_device(self.device)
            return fit_model(fold.train, self.config, device, leads=leads, hold_out_years=new_years)
        except InputError as error:
            raise InputError(f"With {self.split} fold {fold.name} held out: {error}") from error

    def _test(self, model: Model, season: LabelledSeason) -> tuple[list[SeasonResult], list]:
        data, yields = season.load(model.estimator.modalities)
        truth = np.where(data.mask, yields, np.nan).ravel()
        end = model.calendar.harvest(season.crop, season.seeding, season.southern)
        harvest = season.harvest or end
        asked = _in_season(self.as_of, season.seeding, end) if self.as_of else harvest
        dates: dict[int | None, date] = {None: asked}
        if self.through_season:
            dates |= {lead: harvest - timedelta(lead) for lead in LEADS}
        cutoffs = [cutoff_date(day, harvest, end) for day in dates.values()]
        results, tables = [], []
        for lead, estimate in zip(dates, model.estimate(data, cutoffs, self.level), strict=True):
            columns = _columns(estimate, truth, model.scaler.averages[season.crop])
            if not len(indices := columns.pop("indices")) or (lead is None and not estimate):
                continue
            results.append(self._result(season, lead, estimate, columns))
            if lead is None:
                grid = season.grid or Grid("", 0, 0, data.mask.shape[1], data.mask.shape[0])
                tables.append(self._table(season.id, grid, indices, columns))
        return results, tables

    def _result(
        self, season: LabelledSeason, lead: int | None, estimate: FieldEstimate | None, pixels: dict
    ) -> SeasonResult:
        observed, lower, upper = (pixels[name] for name in ("observed", "lower", "upper"))
        errors = ErrorStatistics.of(season.id, season.field_id, observed, pixels["predicted"])
        baseline = ErrorStatistics.of(season.id, season.field_id, observed, pixels["average"])
        if estimate is None or estimate.no_interval:
            return SeasonResult(self.fold.name, lead, errors, baseline, estimate is not None)
        covered = float(np.mean((lower <= observed) & (observed <= upper)))
        interval = estimate.margin, covered, float(np.mean(upper - lower))
        return SeasonResult(self.fold.name, lead, errors, baseline, True, *interval)

    def _table(self, season_id: str, grid: Grid, indices: np.ndarray, columns: dict) -> pa.Table:
        rows, across = np.unravel_index(indices, grid.shape)
        texts = (self.config.model, self.split, season_id, self.fold.name, grid.crs)
        first = np.zeros(len(indices), np.int32)
        repeated = [pa.DictionaryArray.from_arrays(first, [text]) for text in texts]
        values = [pa.array(column, pa.float32(), from_pandas=True) for column in columns.values()]
        return pa.table([*repeated, grid.x[across], grid.y[rows], *values], PIXEL_SCHEMA)


def _columns(estimate: FieldEstimate | None, truth: np.ndarray, average: float) -> dict:
    """The pixels that have a yield and, if there is an estimate, a prediction."""
    indices = estimate.indices if estimate else np.arange(len(truth))
    averages, nothing = (np.full(len(indices), value, np.float32) for value in (average, np.nan))
    bands = estimate.bands if estimate else {"yield": averages}
    columns = {
        "indices": indices,
        "observed": truth[indices],
        "predicted": bands["yield"],
        "lower": bands.get("lower", nothing),
        "upper": bands.get("upper", nothing),
        "average": averages,
    }
    return {name: column[np.isfinite(truth[indices])] for name, column in columns.items()}


def _in_season(month_day: tuple[int, int], seeding: date, end: date) -> date:
    """That month and day, in the year that puts it nearest to the middle of the season."""
    middle, (month, day) = seeding + (end - seeding) / 2, month_day
    dates = (date(middle.year + shift, month, 1) + timedelta(day - 1) for shift in (-1, 0, 1))
    return min(dates, key=lambda candidate: abs(candidate - middle))
