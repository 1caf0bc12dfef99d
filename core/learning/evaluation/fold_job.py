"""One fold of a cross-validation: fit a model on its training seasons, and test it on the rest."""

from dataclasses import asdict, dataclass, field, replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from ...common import progress
from ...common.errors import InputError
from ...common.files import fingerprint
from ...common.grid import Grid
from ..config import AUTO, ModelConfig
from ..data.crop_calendar import cutoff_date
from ..data.horizon import LEADS
from ..data.labelled_season import LabelledSeason
from ..data.splits import Fold
from ..devices import find_device
from ..forecast.forecaster import FieldForecast, Forecaster
from ..forecast.past import Past
from ..forecast.track_record import TrackRecord
from ..model_file import FORMAT
from ..models.estimator import Importance
from ..models.metadata import seen_years
from ..trained_model import FieldEstimate, Model, track_record_of
from ..training import fit_forecaster
from .metrics import ErrorStatistics

NO_IMPORTANCE: Importance = {"dates": {}, "inputs": {}}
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
    seen: bool = True  # False if there was no forecast yet, so the crop average was used
    margin: float | None = None  # of the field's mean; None without an interval
    covered: float = 0  # share of the pixels
    width: float = 0
    past_average: float | None = None  # the field's own, from the training side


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
        return fingerprint(FORMAT, asdict(self.config), settings, sides)

    def run(self) -> tuple[FoldResult, pa.Table]:
        """The errors by season, and every held-out pixel."""
        with progress.stage(0, 0.9):
            model = self._fit()
        results, tables = [], [PIXEL_SCHEMA.empty_table()]
        past = Past([*self.fold.train, *self.fold.test], held_out=self.fold.test)
        with progress.stage(0.9, 1):
            for season in progress.track(self.fold.test, "Predicting held-out seasons"):
                season_results, season_tables = self._test(model, season, past)
                results += season_results
                tables += season_tables
        importance = model.estimator.importance if isinstance(model, Model) else NO_IMPORTANCE
        return FoldResult(results, importance), pa.concat_tables(tables)

    def _fit(self) -> Model | TrackRecord:
        fold, seen = self.fold, seen_years(self.fold.train)
        leads = LEADS if self.as_of or self.through_season else (0,)
        new_years = any(season.year not in seen.get(season.crop, ()) for season in fold.test)
        try:
            device = find_device(self.device)
            return fit_forecaster(
                fold.train, self.config, device, leads=leads, hold_out_years=new_years
            )
        except InputError as error:
            raise InputError(f"With {self.split} fold {fold.name} held out: {error}") from error

    def _test(
        self, model: Model | TrackRecord, season: LabelledSeason, past: Past
    ) -> tuple[list[SeasonResult], list]:
        learner = model if isinstance(model, Model) and season.crop in model.crops else None
        if not (average := _crop_average(model, season.crop)):
            return [], []
        data, yields = season.load(learner.estimator.modalities if learner else ())
        truth = np.where(data.mask, yields, np.nan).ravel()
        end = season.due
        if learner:
            end = learner.calendar.harvest(season.crop, season.seeding, season.southern)
        harvest = season.harvest or end
        asked = _in_season(self.as_of, season.seeding, end) if self.as_of else harvest
        dates: dict[int | None, date] = {None: asked}
        if self.through_season:
            dates |= {lead: harvest - timedelta(lead) for lead in LEADS}
        cutoffs = [cutoff_date(day, harvest, end) for day in dates.values()]
        estimates: list[FieldEstimate | None] = [None] * len(cutoffs)
        if learner and season.has_imagery:
            estimates = learner.estimate(data, cutoffs, self.level)
        results, tables = [], []
        for lead, cutoff, estimate in zip(dates, cutoffs, estimates, strict=True):
            forecaster = Forecaster(season, data, cutoff, past, model, estimate)
            forecast = forecaster.forecast(self.level)
            columns = _columns(forecast, truth, average)
            if forecast and not season.has_map and season.weighed:
                columns = _as_one_pixel(forecast, season.weighed, average)
            if not len(indices := columns.pop("indices")) or (lead is None and not forecast):
                continue
            result = self._result(season, lead, forecast, columns)
            results.append(replace(result, past_average=past.own_average(season, forecaster.day)))
            if lead is None:
                grid = season.grid or Grid("", 0, 0, data.mask.shape[1], data.mask.shape[0])
                tables.append(self._table(season.id, grid, indices, columns))
        return results, tables

    def _result(
        self, season: LabelledSeason, lead: int | None, forecast: FieldForecast | None, pixels: dict
    ) -> SeasonResult:
        observed, lower, upper = (pixels[name] for name in ("observed", "lower", "upper"))
        errors = ErrorStatistics.of(season.id, season.field_id, observed, pixels["predicted"])
        baseline = ErrorStatistics.of(season.id, season.field_id, observed, pixels["average"])
        if forecast is None or np.isnan(forecast.margin):
            return SeasonResult(self.fold.name, lead, errors, baseline, forecast is not None)
        covered = float(np.mean((lower <= observed) & (observed <= upper)))
        interval = forecast.margin, covered, float(np.mean(upper - lower))
        return SeasonResult(self.fold.name, lead, errors, baseline, True, *interval)

    def _table(self, season_id: str, grid: Grid, indices: np.ndarray, columns: dict) -> pa.Table:
        rows, across = np.unravel_index(indices, grid.shape)
        texts = (self.config.model, self.split, season_id, self.fold.name, grid.crs)
        first = np.zeros(len(indices), np.int32)
        repeated = [pa.DictionaryArray.from_arrays(first, [text]) for text in texts]
        values = [pa.array(column, pa.float32(), from_pandas=True) for column in columns.values()]
        return pa.table([*repeated, grid.x[across], grid.y[rows], *values], PIXEL_SCHEMA)


def _crop_average(model: Model | TrackRecord, crop: str) -> float | None:
    """None for a crop that the model cannot forecast."""
    if isinstance(model, Model) and (crop in model.crops or model.config.model != AUTO):
        return model.scaler.averages.get(crop)
    track_record = track_record_of(model)
    records = track_record.records if track_record else []
    yields = [record.mean_yield for record in records if record.crop == crop and record.mean_yield]
    return float(np.mean(yields)) if yields else None


def _as_one_pixel(forecast: FieldForecast, weighed: float, average: float) -> dict:
    """A season with only a total is scored on its mean, and hardly counts in pixel scores."""
    mean, margin = forecast.bands["yield"].mean(), forecast.margin
    values = {"observed": weighed, "predicted": mean, "lower": mean - margin}
    values |= {"upper": mean + margin, "average": average}
    columns = {name: np.array([value], np.float32) for name, value in values.items()}
    return {"indices": forecast.indices[[len(forecast.indices) // 2]], **columns}


def _columns(forecast: FieldForecast | None, truth: np.ndarray, average: float) -> dict:
    """The pixels that have a yield and, if there is a forecast, a prediction."""
    indices = forecast.indices if forecast else np.arange(len(truth))
    averages, nothing = (np.full(len(indices), value, np.float32) for value in (average, np.nan))
    bands = forecast.bands if forecast else {"yield": averages}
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
