import numpy as np
import pytest
import torch
from support import plain_3d_lstm as plain
from support.learning import change_yields, copied

import yieldsat
from yieldsat import InputError
from yieldsat.core.farm.cube import growing_scenes
from yieldsat.core.learning.config import SINGLE_NETWORKS, ModelConfig
from yieldsat.core.learning.data import field_data
from yieldsat.core.learning.data.dataset import build_dataset
from yieldsat.core.learning.model_file import load_model, save_model
from yieldsat.core.learning.models.networks import loader
from yieldsat.core.learning.models.networks.encoding import InputEncoder
from yieldsat.core.learning.models.networks.loader import ShardLoader
from yieldsat.core.learning.models.networks.training import new_network, seeded
from yieldsat.core.learning.prediction import predict_season
from yieldsat.core.learning.training import build_training_set, fit_model
from yieldsat.core.simulation import simulate_farm

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def dataset(one_year):
    return build_dataset(one_year.seasons())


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
    return build_dataset(farm.seasons())


def quickly(dataset, model, **settings):
    return fit_model(dataset, ModelConfig(model=model, **{"epochs": 1} | settings), CPU, leads=(0,))


def yields_of(model, season):
    field, _ = season.load(model.estimator.modalities)
    (estimate,) = model.estimate(field, [None], 0.9)
    return estimate.bands["yield"][estimate.indices.argsort()]


@pytest.mark.parametrize("name", SINGLE_NETWORKS)
def test_a_network_learns_the_pattern_and_survives_its_file(name, easy, tmp_path):
    model = quickly(easy, name, epochs=3, channels=8, inputs=("weather", "terrain"))
    # The average explains none of the pattern. Three fields' levels would be a matter of luck.
    assert model.validation("field", 0).metrics["within_r2"] > 0.05
    save_model(tmp_path / "model.safetensors", model)
    reloaded = load_model(tmp_path / "model.safetensors", "cpu")
    assert np.array_equal(yields_of(reloaded, easy[0]), yields_of(model, easy[0]))


@pytest.mark.parametrize(
    "name", sorted(set(SINGLE_NETWORKS) - {"3d-convlstm", "3d-convlstm-fusion"})
)
def test_a_pixel_gets_the_same_answer_in_a_batch_as_in_its_tile(name, farm, monkeypatch):
    monkeypatch.setattr(loader, "has_fast_bfloat16", lambda device: False)
    dataset = build_dataset([season for season in farm.seasons() if season.has("yield")][::4])
    train_set = build_training_set(dataset, ModelConfig(model=name), CPU)
    encoder = InputEncoder.fit(train_set)
    with seeded(0, CPU):
        network = new_network(train_set.config, train_set.modalities).eval().requires_grad_(False)
    (shard,) = ShardLoader(train_set.samples, train_set, encoder).in_order()
    ((inputs, targets),) = shard.batches(10**6, 1, network.halo)
    by_tile, scores = [], []
    for sample in train_set.samples:
        field, yields = sample.season.load(train_set.modalities)
        (tile,) = field.tiles()
        frames = encoder(tile, train_set.horizon(sample))
        wanted = frames.series[..., -1].any(-1).numpy() & np.isfinite(yields)
        by_tile.append(network(frames.as_batch(wanted, network.halo, CPU))[0].numpy())
        scores.append(train_set.scaler.transform(yields[wanted], "wheat"))
    in_batch, scores = network(inputs)[0].numpy(), np.concatenate(scores)
    assert np.array_equal(np.sort(targets), np.sort(scores))
    ours = in_batch[np.lexsort((in_batch, targets))]
    by_tile = np.concatenate(by_tile)
    assert np.ptp(ours) > 1e-3
    assert ours == pytest.approx(
        by_tile[np.lexsort((by_tile, scores))], abs=float(np.ptp(ours)) / 100
    )


def test_convolving_a_field_once_equals_going_patch_by_patch(dataset):
    model = quickly(dataset, "3d-lstm-ensemble", members=2)
    field, _ = dataset[0].load(())
    patches = plain.Patches(field, model.estimator.encoder, model.end(field))
    scores = plain.predict(list(map(plain.Plain.like, model.estimator.members)), patches)
    expected = model.scaler.inverse_transform(scores, "wheat")
    assert yields_of(model, dataset[0]) == pytest.approx(expected, abs=1e-4)
    first, second = (member.head[0].weight for member in model.estimator.members)
    assert not torch.allclose(first, second)


@pytest.mark.parametrize("name", ["auto", "3d-lstm-fusion", "3d-convlstm"])
def test_tiles_leave_no_seams(name, dataset, monkeypatch):
    model = quickly(dataset[1:], name)
    whole = yields_of(model, dataset[0])
    monkeypatch.setattr(field_data, "TILE", 4)
    monkeypatch.setattr(field_data, "HALO", 9)
    monkeypatch.setattr(field_data.FieldData, "fits_one_tile", False)
    assert len(list(dataset[0].load(())[0].tiles())) > 4
    seams = np.abs(yields_of(model, dataset[0]) - whole)
    # Rounding can carry a few pixels across a tree's threshold. Too small a halo averages 0.04.
    assert seams.mean() < 0.005 if name == "auto" else seams.max() < 1e-4


def test_a_small_memory_budget_still_shows_every_pixel_once(dataset):
    train_set = build_training_set(dataset, ModelConfig(model="lstm", memory=0.0003), CPU)
    parts = ShardLoader(train_set.samples, train_set, InputEncoder.fit(train_set))
    assert parts.shards > 2
    shown = [targets for shard in parts.shuffled() for _, targets in shard.batches(64, 1, 0)]
    expected = [season.load(())[1] for season in dataset]
    expected = np.concatenate([yields[np.isfinite(yields)] for yields in expected])
    assert np.array_equal(
        np.sort(torch.cat(shown)), np.sort(train_set.scaler.transform(expected, "wheat"))
    )


def test_the_seed_decides_the_model(dataset):
    first, again, other = (quickly(dataset, "3d-lstm", seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(yields_of(first, dataset[0]), yields_of(again, dataset[0]))
    assert not np.array_equal(yields_of(first, dataset[0]), yields_of(other, dataset[0]))


def test_a_modality_that_training_seasons_lacked_is_masked(one_year, tmp_path):
    seasons = copied(one_year, tmp_path / "farm").seasons()
    for season in seasons[:4]:
        season.path("soil").unlink()
    model = quickly(build_dataset(seasons), "aff")
    without, whole = (predict_season(model, season) for season in (seasons[0], seasons[-1]))
    assert np.nanmax(without.raster.bands["weight_soil"]) == 0
    assert "made without soil" in without.summary["flags"]
    assert np.nanmin(whole.raster.bands["weight_soil"]) > 0
    total = sum(band for name, band in whole.raster.bands.items() if name.startswith("weight"))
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
