import shutil
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from sklearn.metrics import r2_score, root_mean_squared_error
from support.learning import change_yields, copied, metrics_in

import yieldsat
from yieldsat import InputError
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.learning.config import ModelConfig
from yieldsat.core.learning.data.dataset import build_dataset
from yieldsat.core.learning.data.splits import make_folds
from yieldsat.core.learning.evaluation.fold_job import FoldJob
from yieldsat.core.learning.evaluation.metrics import ErrorStatistics, paired_difference
from yieldsat.core.simulation import simulate_farm

QUICK = {"through_season": False, "folds": 2, "panels": "Field 01"}


def mapped(farm):
    return build_dataset([season for season in farm.seasons() if season.has("yield")])


@pytest.fixture(scope="module")
def evaluated(farm, tmp_path_factory):
    output = tmp_path_factory.mktemp("evaluation")
    settings = {"model": "auto, lstm", "folds": 2, "epochs": 1, "through_season": False}
    yieldsat.evaluate(farm.folder, output=output, split="field, year", **settings)
    return output


def test_every_score_can_be_recomputed_from_the_pixels(evaluated):
    pixels = pd.read_parquet(evaluated / "predictions.parquet")
    results = metrics_in(evaluated)["results"]
    assert len(results) == 4
    for result in results:
        rows = pixels.query("model == @result['model'] and split == @result['split']")
        for kind, column in (("pooled", "predicted"), ("baseline", "average")):
            pairs = rows[["observed", column]].astype(float)
            by_season = pairs.groupby(rows["season"])
            assert result[kind] == pytest.approx(
                {
                    "pixel_r2": r2_score(*pairs.T.values),
                    "pixel_rmse": root_mean_squared_error(*pairs.T.values),
                    "field_r2": r2_score(*by_season.mean().T.values),
                    "field_rmse": root_mean_squared_error(*by_season.mean().T.values),
                    "within_r2": r2_score(*(pairs - by_season.transform("mean")).T.values),
                },
                abs=1e-6,
            )
        folds = [r2_score(fold["observed"], fold["predicted"]) for _, fold in rows.groupby("fold")]
        assert result["fold_mean"]["pixel_r2"] == pytest.approx(np.mean(folds), abs=1e-5)
        assert result["fold_deviation"]["pixel_r2"] == pytest.approx(
            np.std(folds, ddof=1), abs=1e-5
        )
        if result["model"] == "auto":
            covered = rows["observed"].between(rows["lower"], rows["upper"]).mean()
            assert result["intervals"]["pixel_coverage"] == pytest.approx(covered)


def test_the_layer_lies_on_the_yield_maps(evaluated, farm):
    season = farm.seasons()[0]
    layer = gpd.read_file(evaluated / "held_out.gpkg").query("season == @season.id")
    centres = layer.to_crs(season.grid.crs).centroid
    cells = season.grid.locate(x=centres.x.values, y=centres.y.values)
    assert len(layer) > 100
    assert np.array_equal(read_raster(season.path("yield")).first[cells], layer["observed"])


def test_the_report_stands_alone(evaluated):
    assert sorted(path.name for path in evaluated.iterdir()) == [
        "held_out.gpkg",
        "metrics.json",
        "predictions.parquet",
        "report.html",
    ]
    page = (evaluated / "report.html").read_text("utf-8")
    for words in ("are simulated", "Held-out years", "auto less lstm", "Under shift", "Worst:"):
        assert words in page
    assert 'src="http' not in page


@pytest.mark.parametrize("name", ["auto", "3d-lstm-fusion"])
def test_a_folds_own_labels_change_none_of_its_predictions(name, one_year, tmp_path):
    farm = copied(one_year, tmp_path / "farm")

    def first_fold():
        fold = make_folds(mapped(farm), "field", 3, 0)[0]
        job = FoldJob(ModelConfig(model=name, epochs=2), "field", fold, None, 0.9, False, "cpu")
        return job.run()[1].to_pandas()

    before = first_fold()
    for season in farm.seasons():
        if season.id in set(before["season"]):
            change_yields(season, lambda yields: 20 - yields)
    after = first_fold()
    assert np.allclose(after.pop("observed"), 20 - before.pop("observed"))
    pd.testing.assert_frame_equal(after, before, check_exact=True)


def test_levels_shuffled_between_fields_cannot_be_predicted(farm, tmp_path):
    farm = copied(farm, tmp_path / "farm")
    seasons = [season for season in farm.seasons() if season.has("yield")]
    means = [np.nanmean(read_raster(season.path("yield")).first) for season in seasons]
    for season, mean in zip(seasons, np.random.default_rng(0).permutation(means), strict=True):
        change_yields(season, lambda yields, mean=mean: yields * mean / np.nanmean(yields))
    assert yieldsat.evaluate(farm.folder, output=tmp_path / "out", **QUICK)["field_r2"] < 0.1


def test_a_stopped_evaluation_resumes_to_the_same_result(one_year, tmp_path, monkeypatch):
    run, started = FoldJob.run, []

    def failing(job):
        started.append(job.fold.name)
        if started == ["1", "2"]:
            raise KeyboardInterrupt
        return run(job)

    monkeypatch.setattr(FoldJob, "run", failing)
    with pytest.raises(KeyboardInterrupt):
        yieldsat.evaluate(one_year.folder, output=tmp_path / "stopped", **QUICK)
    assert not (tmp_path / "stopped" / "metrics.json").exists()
    yieldsat.evaluate(one_year.folder, output=tmp_path / "stopped", **QUICK)
    assert started == ["1", "2", "2"]
    yieldsat.evaluate(one_year.folder, output=tmp_path / "whole", **QUICK)
    assert metrics_in(tmp_path / "stopped") == metrics_in(tmp_path / "whole")


def test_a_changed_map_is_not_taken_for_a_finished_fold(one_year, tmp_path):
    farm = copied(one_year, tmp_path / "farm")

    def key():
        fold = make_folds(mapped(farm), "field", 2, 0)[0]
        return FoldJob(ModelConfig(), "field", fold, None, 0.9, False, "cpu").key

    before = key()
    assert key() == before
    change_yields(farm.seasons()[0], lambda yields: yields + 1)
    assert key() != before


def test_forecasts_from_field_folds_are_called_same_season(one_year, tmp_path):
    settings = QUICK | {"through_season": True, "as_of": "2030-04-20"}
    yieldsat.evaluate(one_year.folder, output=tmp_path, **settings)
    metrics = metrics_in(tmp_path)
    (result,) = metrics["results"]
    errors = [point["pooled"]["pixel_rmse"] for point in result["through_season"]]
    assert (metrics["as_of"], result["skill"]) == ("04-20", "same-season")
    assert errors[0] < min(result["pooled"]["pixel_rmse"], errors[-1])
    assert "Same-season skill" in (tmp_path / "report.html").read_text("utf-8")


def test_a_forecast_is_scored_on_new_years_from_the_first_with_enough_past(tmp_path):
    farm = simulate_farm(tmp_path / "farm", fields=3, field_ha=0.5, revisit_days=15)
    shutil.rmtree(next(season for season in farm.seasons() if season.year == 2021).folder)
    yieldsat.evaluate(farm.folder, output=tmp_path / "scores", as_of="06-10", **QUICK)
    (result,) = metrics_in(tmp_path / "scores")["results"]
    assert (result["split"], result["folds"], result["seasons"]) == ("forward", 1, 3)
    with pytest.raises(InputError, match="No year has 3 fields in the years before it"):
        yieldsat.evaluate(farm.folder, years=[2021, 2022], split="forward", output=tmp_path / "no")


def test_pairs_run_apart_learn_only_from_their_own(tmp_path):
    settings = {"countries": ("Germany", "Uruguay"), "years": (2022,), "field_ha": 0.5}
    farm = simulate_farm(tmp_path / "farm", fields=12, **settings)
    yieldsat.evaluate(farm.folder, output=tmp_path / "both", separately=True, **QUICK)
    yieldsat.evaluate(farm.folder, output=tmp_path / "one", countries="germany", **QUICK)
    both, alone = (metrics_in(tmp_path / name)["results"][0] for name in ("both", "one"))
    assert list(both["pairs"]) == ["Germany wheat", "Uruguay wheat"]
    assert both["pairs"]["Germany wheat"]["pooled"] == alone["pooled"]


def test_folds_keep_ground_together_and_regions_spread(farm):
    for fold in make_folds(mapped(farm), "field", 4, 5):
        assert not {season.field_id for season in fold.train} & {
            season.field_id for season in fold.test
        }
        assert len({season.region for season in fold.test}) == 2


def test_a_farm_with_fewer_fields_than_folds_holds_out_each_field(one_year):
    folds = make_folds(mapped(one_year), "field", 13, 0)
    assert [(len(fold.train), len(fold.test)) for fold in folds] == [(11, 1)] * 12


def test_a_field_that_was_split_stays_on_one_side(one_year):
    first, second, *others = one_year.seasons()
    whole = shapely.geometry.shape(first.boundary)
    part = shapely.geometry.mapping(whole.centroid.buffer(0.0001))
    dataset = build_dataset([first, replace(second, boundary=part), *others])
    assert dataset[0].field_id == dataset[1].field_id
    assert len({season.field_id for season in dataset}) == len(dataset) - 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"split": "year"}, "all seasons are of the same year"),
        ({"as_of": "15 May"}, "month and day such as 05-15"),
        ({"panels": "Nowhere"}, "no evaluated season or field is called 'Nowhere'"),
        ({"kernel": 4}, "must be odd"),
    ],
)
def test_what_cannot_be_evaluated_is_refused_first(settings, message, one_year, tmp_path):
    with pytest.raises(InputError, match=message):
        yieldsat.evaluate(one_year.folder, output=tmp_path / "out", **settings)
    assert not list(tmp_path.iterdir())


def test_the_bootstrap_tells_a_real_gain_from_none():
    random = np.random.default_rng(0)
    truths = random.normal(7, 1, (30, 1)) + random.normal(0, 1, (30, 50))

    noise = random.normal(0, 0.5, truths.shape)

    def statistics(errors):
        return [
            ErrorStatistics.of(str(n), str(n), truth, truth + errors[n])
            for n, truth in enumerate(truths)
        ]

    _, low, _ = paired_difference(statistics(noise), statistics(1.4 * noise[::-1]))["pixel_r2"]
    assert low > 0
    # The same errors in other fields. Fresh ones would differ significantly one time in twenty.
    _, low, high = paired_difference(statistics(noise), statistics(noise[::-1]))["pixel_r2"]
    assert low < 0 < high
