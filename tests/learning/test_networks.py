import numpy as np
import pytest
import torch
from support import plain_3d_lstm as plain
from support.learning import change_yields, copied

import yieldsat
from yieldsat import InputError
from yieldsat.core.farm.cube import growing_scenes
from yieldsat.core.learning.config import SINGLE_NETWORKS, Recipe
from yieldsat.core.learning.data import field_data as observations
from yieldsat.core.learning.data.dataset import examples_of
from yieldsat.core.learning.data.horizon import Outlook
from yieldsat.core.learning.model_file import load_model, save_model
from yieldsat.core.learning.models.networks import loader as feed
from yieldsat.core.learning.models.networks.encoding import Encoder
from yieldsat.core.learning.models.networks.loader import Feed
from yieldsat.core.learning.models.networks.training import new_network, seeded
from yieldsat.core.learning.prediction import predict_season
from yieldsat.core.learning.training import fit_model, prepare_lesson
from yieldsat.core.simulation import simulate_farm

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def examples(one_year):
    return examples_of(one_year.seasons())


@pytest.fixture(scope="module")
def easy(tmp_path_factory):
    """Yield follows the canopy alone, which three epochs can learn."""
    farm = simulate_farm(
        tmp_path_factory.mktemp("easy"),
        fields=12,
        field_ha=1,
        years=(2022,),
        cloudiness=0,
        revisit_days=15,
    )
    for season in farm.seasons():
        canopy = growing_scenes(season).values("NDRE").mean(0)
        change_yields(season, lambda yields, canopy=canopy: 0 * yields + 20 * canopy)
    return examples_of(farm.seasons())


def quickly(examples, model, **settings):
    return fit_model(examples, Recipe(model=model, **{"epochs": 1} | settings), CPU, leads=(0,))


def yields_of(model, example):
    field, _ = example.load(model.estimator.modalities)
    (estimate,) = model.estimate(field, [None], 0.9)
    return estimate.bands["yield"][estimate.places.argsort()]


@pytest.mark.parametrize("name", SINGLE_NETWORKS)
def test_a_network_learns_the_pattern_and_survives_its_file(name, easy, tmp_path):
    model = quickly(easy, name, epochs=3, channels=8, inputs=("weather", "terrain"))
    # The average explains none of the pattern. Three fields' levels would be a matter of luck.
    assert model.validation("field", 0).scores["within_r2"] > 0.05
    save_model(tmp_path / "model.safetensors", model)
    reloaded = load_model(tmp_path / "model.safetensors", "cpu")
    assert np.array_equal(yields_of(reloaded, easy[0]), yields_of(model, easy[0]))


@pytest.mark.parametrize(
    "name", sorted(set(SINGLE_NETWORKS) - {"3d-convlstm", "3d-convlstm-fusion"})
)
def test_a_pixel_gets_the_same_answer_in_a_batch_as_in_its_tile(name, farm, monkeypatch):
    monkeypatch.setattr(feed, "has_fast_bfloat16", lambda device: False)
    examples = examples_of([each for each in farm.seasons() if each.has("yield")][::4])
    lesson = prepare_lesson(examples, Recipe(model=name), CPU)
    encoder = Encoder.fit(lesson)
    with seeded(0, CPU):
        network = new_network(lesson.recipe, lesson.modalities).eval().requires_grad_(False)
    (store,) = Feed(lesson.samples, lesson, encoder).in_order()
    ((inputs, targets),) = store.batches(10**6, 1, network.halo)
    by_tile, scores = [], []
    for sample in lesson.samples:
        field, yields = sample.example.load(lesson.modalities)
        (tile,) = field.tiles()
        frames = encoder(tile, Outlook.at_lead(lesson.end(sample), 0))
        wanted = frames.series[..., -1].any(-1).numpy() & np.isfinite(yields)
        by_tile.append(network(frames.inputs(wanted, network.halo, CPU))[0].numpy())
        scores.append(lesson.scale.score(yields[wanted], "wheat"))
    in_batch, scores = network(inputs)[0].numpy(), np.concatenate(scores)
    assert np.array_equal(np.sort(targets), np.sort(scores))
    ours = in_batch[np.lexsort((in_batch, targets))]
    by_tile = np.concatenate(by_tile)
    assert np.ptp(ours) > 1e-3
    assert ours == pytest.approx(
        by_tile[np.lexsort((by_tile, scores))], abs=float(np.ptp(ours)) / 100
    )


def test_convolving_a_field_once_equals_going_patch_by_patch(examples):
    model = quickly(examples, "3d-lstm-ensemble", members=2)
    field, _ = examples[0].load(())
    patches = plain.Patches(field, model.estimator.encoder, model.end(field))
    scores = plain.predict(list(map(plain.Plain.like, model.estimator.members)), patches)
    expected = model.scale.tonnes(scores, "wheat")
    assert yields_of(model, examples[0]) == pytest.approx(expected, abs=1e-4)
    first, second = (each.head[0].weight for each in model.estimator.members)
    assert not torch.allclose(first, second)


@pytest.mark.parametrize("name", ["auto", "3d-lstm-fusion", "3d-convlstm"])
def test_tiles_leave_no_seams(name, examples, monkeypatch):
    model = quickly(examples[1:], name)
    whole = yields_of(model, examples[0])
    monkeypatch.setattr(observations, "TILE", 4)
    monkeypatch.setattr(observations, "HALO", 9)
    monkeypatch.setattr(observations.Observations, "fits_one_tile", False)
    assert len(list(examples[0].load(())[0].tiles())) > 4
    seams = np.abs(yields_of(model, examples[0]) - whole)
    # Rounding can carry a few pixels across a tree's threshold. Too small a halo averages 0.04.
    assert seams.mean() < 0.005 if name == "auto" else seams.max() < 1e-4


def test_a_small_memory_budget_still_shows_every_pixel_once(examples):
    lesson = prepare_lesson(examples, Recipe(model="lstm", memory=0.0003), CPU)
    parts = Feed(lesson.samples, lesson, Encoder.fit(lesson))
    assert parts.shards > 2
    shown = [targets for store in parts.shuffled() for _, targets in store.batches(64, 1, 0)]
    expected = [each.load(())[1] for each in examples]
    expected = np.concatenate([each[np.isfinite(each)] for each in expected])
    assert np.array_equal(np.sort(torch.cat(shown)), np.sort(lesson.scale.score(expected, "wheat")))


def test_the_seed_decides_the_model(examples):
    first, again, other = (quickly(examples, "3d-lstm", seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(yields_of(first, examples[0]), yields_of(again, examples[0]))
    assert not np.array_equal(yields_of(first, examples[0]), yields_of(other, examples[0]))


def test_a_modality_that_training_seasons_lacked_is_masked(one_year, tmp_path):
    seasons = copied(one_year, tmp_path / "farm").seasons()
    for season in seasons[:4]:
        season.path("soil").unlink()
    model = quickly(examples_of(seasons), "aff")
    without, whole = (predict_season(model, each) for each in (seasons[0], seasons[-1]))
    assert np.nanmax(without.raster.bands["weight_soil"]) == 0
    assert "made without soil" in without.summary["flags"]
    assert np.nanmin(whole.raster.bands["weight_soil"]) > 0
    total = sum(each for name, each in whole.raster.bands.items() if name.startswith("weight"))
    assert total[np.isfinite(whole.raster.first)] == pytest.approx(1, abs=1e-5)


def test_fusion_without_anything_to_fuse_is_refused(one_year, tmp_path):
    farm = copied(one_year, tmp_path / "farm")
    for season in farm.seasons():
        for product in ("weather", "soil", "terrain"):
            season.path(product).unlink()
    with pytest.raises(InputError, match="aff fuses weather, soil and terrain"):
        yieldsat.train(farm.folder, model="aff", output=tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="No training season has soil"):
        yieldsat.train(farm.folder, inputs="soil", output=tmp_path / "model.safetensors")


def test_an_ensemble_is_analysed_fold_by_fold(one_year, tmp_path):
    settings = {"members": 2, "epochs": 2, "folds": 2, "output": tmp_path / "ensemble.html"}
    result = yieldsat.analyse_ensemble(one_year.folder, **settings)
    assert 0 < result["within_folds"] < 0.99
    page = settings["output"].read_text("utf-8")
    assert page.count("<img") == 3
    assert "simulated" in page
