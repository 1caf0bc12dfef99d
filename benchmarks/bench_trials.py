"""Whether `compare_yield`'s intervals hold a known effect on real, untreated logs.

Strips: 3 to 6 randomised pairs of strips, each 2 to 4 headers wide, are laid along the passes at a
random place. The treated strips' yield is raised by 0 or 4%. The rivals get the same points: a
paired t-test on the strips' means, and Welch's test on the points. The model's terms were chosen on
every other Freising field of fields.csv, from the first, so only the other fields count here.

Raw log: the same on a log with a flow delay of 14 s, where every other layout also swaps its
treatments every 120 m along the passes. A reading is raised if its grain was cut in a treated plot,
and only then is the log cleaned.
"""

from collections.abc import Iterator

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import stats

from yieldsat.core.advice.treatments import Coverage, Treatments
from yieldsat.core.advice.trials.comparison import Comparison, Harvest
from yieldsat.core.advice.trials.layout import work_direction
from yieldsat.core.harvest import pipeline
from yieldsat.core.harvest.cleaning.settings import CleaningSettings
from yieldsat.core.harvest.point_table import PointTable
from yieldsat.core.workflows.trials import clean_within, to_harvest
from yieldsat.harvest import read

from .harness import DATA, Figure

EFFECT = 0.04
LAYOUTS, RAW_LAYOUTS = 240, 200
RAW_CORN = DATA / "harvest" / "agleader-text-raw-corn" / "sample2.txt"
OTHER_LOGS = {
    RAW_CORN: "corn",
    DATA / "harvest" / "agleader-text-16col-soy" / "sample1.txt": "soybean",
    DATA / "harvest" / "agleader-csv-header-corn" / "corn.csv": "corn",
    DATA / "harvest" / "sms-shp-soy" / "2013-orbweaver-south.shp": "soybean",
}


def measure() -> Iterator[Figure]:
    yield from strips()
    yield from raw_log()


def strips(layouts: int = LAYOUTS) -> Iterator[Figure]:
    table = pd.read_csv(DATA / "freising" / "fields.csv")[1::2]
    paths = (DATA / "freising" / "yield_points" / f"{name}.csv" for name in table["field"])
    logs = dict(zip(paths, table["crop"], strict=True)) | OTHER_LOGS
    harvests = [_cleaned(PointTable.from_layer(read(path, crop=logs[path]))) for path in logs]
    harvests = list(filter(_suits_strips, harvests))
    yield Figure("strips, fields", len(harvests), "")
    for effect in (0, EFFECT):
        random, rows = np.random.default_rng(int(100 * effect)), []
        for number in range(layouts):
            plain = harvests[number % len(harvests)]
            treatments = _layout(plain, random)
            raised = plain.yields * (1 + effect * (treatments.at(plain.position) == 1))
            rows.append(_outcome(Harvest(**vars(plain) | {"yields": raised}), treatments, effect))
        yield from _figures(f"strips, {effect:.0%}", pd.DataFrame(rows))


def raw_log(layouts: int = RAW_LAYOUTS) -> Iterator[Figure]:
    raw = PointTable.from_layer(read(RAW_CORN, crop="corn"))
    cut = pipeline.clean([raw], CleaningSettings(delay=14))[0]
    plain, random, rows = to_harvest(cut)[0], np.random.default_rng(7), []
    for number in range(layouts):
        treatments = _layout(plain, random, swap_every=120 if number % 2 else None)
        treated = raw.scaled(1 + EFFECT * (treatments.at(cut.position) == 1))
        harvest, _ = to_harvest(clean_within(treated, treatments, CleaningSettings()))
        rows.append(_outcome(harvest, treatments, EFFECT))
    outcomes = pd.DataFrame(rows)
    found = 100 * outcomes["estimate"].mean() / outcomes["truth"].mean()
    yield Figure("raw log, mean estimate", found, "% of the effect", at_least=85, at_most=115)
    yield Figure("raw log, held", 100 * outcomes["held"].mean(), "%", at_least=85, at_most=95)


def _cleaned(points: PointTable) -> Harvest:
    return to_harvest(pipeline.clean([points], CleaningSettings())[0])[0]


def _frame(harvest: Harvest) -> tuple[complex, np.ndarray]:
    """The direction of work, and the field's two corners along + i across it."""
    main = work_direction(harvest.direction)
    place = harvest.position[np.isfinite(harvest.yields)] / main
    return main, np.quantile(place.real, [0.005, 0.995]) + 1j * np.quantile(
        place.imag, [0.02, 0.98]
    )


def _room(harvest: Harvest) -> float:
    return float(np.ptp(_frame(harvest)[1].imag)) / harvest.width


def _suits_strips(harvest: Harvest) -> bool:
    is_along = abs((harvest.direction / _frame(harvest)[0]).real) > 0.98
    is_kept = np.isfinite(harvest.yields)
    return _room(harvest) >= 12 and is_kept.sum() > 2000 and is_along[is_kept].mean() > 0.5


def _layout(
    harvest: Harvest, random: np.random.Generator, swap_every: float | None = None
) -> Treatments:
    """Drawn again until no strip lies mostly on a gap, or across the passes."""
    while True:
        treatments, strip_of_row = _draw(harvest, random, swap_every)
        rows = treatments.coverage.rows_at(harvest.position)
        is_along = abs((harvest.direction / _frame(harvest)[0]).real) > 0.98
        sound = (rows >= 0) & is_along & np.isfinite(harvest.yields)
        counts = np.bincount(strip_of_row[rows[sound]], minlength=strip_of_row.max() + 1)
        if counts.min() >= 50:
            return treatments


def _draw(
    harvest: Harvest, random: np.random.Generator, swap_every: float | None
) -> tuple[Treatments, np.ndarray]:
    main, (low, high) = _frame(harvest)
    headers = min(random.integers(2, 5), int(_room(harvest) / 6))
    pairs = min(random.integers(3, 7), int(_room(harvest) / (2 * headers)))
    width = headers * harvest.width
    start = random.uniform(low.imag, high.imag - 2 * pairs * width)
    length = swap_every or (high - low).real + 100
    treated = (random.integers(0, 2, (pairs, 1)) ^ [0, 1]).ravel()
    shapes, values = [], []
    for strip, value in enumerate(treated):
        for step, end in enumerate(np.arange(low.real - 50, high.real + 49, length)):
            offsets = np.array([0, length, length + 1j * width, 1j * width])
            corners = (end + 1j * (start + strip * width) + offsets) * main
            shapes.append(shapely.Polygon(np.column_stack([corners.real, corners.imag])))
            values.append(value ^ step % 2)
    coverage = Coverage(gpd.GeoSeries(shapes), pd.Series(values, name="treated"))
    return Treatments.of(coverage), np.arange(len(treated)).repeat(len(shapes) // len(treated))


def _outcome(harvest: Harvest, treatments: Treatments, effect: float) -> dict[str, float]:
    comparison = Comparison(harvest, treatments)
    estimate = comparison.findings().effects[0].estimate
    yields, codes = harvest.yields[comparison.used], comparison.codes[comparison.used]
    truth = effect * np.mean(yields / (1 + effect * codes))
    strip = treatments.coverage.rows_at(harvest.position[comparison.used])
    means = pd.Series(yields).groupby([strip // 2, codes]).mean().unstack().dropna()
    paired = stats.ttest_rel(means[1], means[0]).confidence_interval(0.9)
    welch = stats.ttest_ind(yields[codes == 1], yields[codes == 0], equal_var=False)
    pointwise = welch.confidence_interval(0.9)
    return {
        "estimate": estimate.value,
        "truth": truth,
        "held": estimate.lower <= truth <= estimate.upper,
        "paired_held": float(paired.low <= truth <= paired.high) if len(means) > 1 else np.nan,
        "pointwise_held": pointwise.low <= truth <= pointwise.high,
        "width": (estimate.upper - estimate.lower) / (paired.high - paired.low),
    }


def _figures(name: str, outcomes: pd.DataFrame) -> Iterator[Figure]:
    held = 100 * outcomes.mean()
    yield Figure(f"{name}, held", held["held"], "%", at_least=85, at_most=95)
    yield Figure(f"{name}, held by the paired t-test", held["paired_held"], "%")
    yield Figure(f"{name}, held by the point-wise test", held["pointwise_held"], "%")
    yield Figure(f"{name}, median width to paired", outcomes["width"].median(), at_most=0.8)
