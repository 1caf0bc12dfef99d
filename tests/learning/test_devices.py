"""Choosing a device, and every model on a simulated GPU."""

import threading
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
import torch
from support.learning import copied
from support.simulated_gpu import (
    miswrites_strided_out,
    overreads_long_sums,
    simulated_gpu,
    sound,
    strict,
)

import yieldsat
from yieldsat import InputError
from yieldsat.core import self_test
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.learning import device_check, devices
from yieldsat.core.learning.config import SINGLE_NETWORKS, ModelConfig
from yieldsat.core.learning.data.dataset import build_dataset
from yieldsat.core.learning.devices import find_device
from yieldsat.core.learning.model_file import load_model, save_model
from yieldsat.core.learning.models.auto import lead_model, stacking
from yieldsat.core.learning.models.auto.boosting import BoostingParameters
from yieldsat.core.learning.models.auto.ridge import MAX_ROWS, fit_ridge
from yieldsat.core.learning.models.auto.stacking import training_masks
from yieldsat.core.learning.models.networks import training
from yieldsat.core.learning.training import fit_model
from yieldsat.core.simulation import simulate_farm


@pytest.fixture(autouse=True)
def unchecked(monkeypatch):
    """No verdict passes from one test to the next, or to a real GPU."""
    monkeypatch.setattr(devices, "gpu_fault", cache(devices.gpu_fault.__wrapped__))


@pytest.fixture
def machine_with(monkeypatch):
    @contextmanager
    def machine(kernel):
        with simulated_gpu(kernel) as device:
            monkeypatch.setattr(devices, "find_gpu", lambda: device.type)
            yield device

    return machine


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    settings = {"fields": 4, "field_ha": 0.5, "years": (2022,), "revisit_days": 15}
    return build_dataset(simulate_farm(tmp_path_factory.mktemp("devices"), **settings).seasons())


def bands_of(model, season):
    field, _ = season.load(model.estimator.modalities)
    (estimate,) = model.estimate(field, [None], 0.9)
    return estimate.bands


@pytest.mark.parametrize("name", [*SINGLE_NETWORKS, "lstm-ensemble"])
def test_a_network_trains_and_predicts_on_a_gpu(name, dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "MIN_BATCHES", 2)  # the simulation is slow
    monkeypatch.setattr("yieldsat.core.learning.model_file.find_device", torch.device)
    config, path = ModelConfig(model=name, epochs=1, members=2), tmp_path / "model.safetensors"
    with simulated_gpu() as gpu:
        model = fit_model(dataset, config, gpu, leads=(0,))
        save_model(path, model)
        found = [bands_of(model, dataset[0]), bands_of(load_model(path, gpu.type), dataset[0])]
    assert len(model.estimator.modalities) == (0 if config.fusion == "none" else 4)
    expected = bands_of(load_model(path, "cpu"), dataset[0])
    assert np.isfinite(expected["yield"]).all()
    for bands in found:
        assert bands["yield"] == pytest.approx(expected["yield"], abs=1e-3)
        assert bands["novelty"] == pytest.approx(expected["novelty"], abs=0.01)


def test_auto_trains_forecasts_and_is_evaluated_on_a_gpu(machine_with, tmp_path, monkeypatch):
    """Through the tools: every lead, held-out years, the fields' past and every correction."""
    monkeypatch.setattr(lead_model, "_boosting_parameters", lambda *_: BoostingParameters(2, 2, 1))
    monkeypatch.setattr(stacking, "_is_significant", lambda *_: True)
    monkeypatch.setattr(device_check, "find_fault", lambda device: "")
    settings = {"fields": 4, "field_ha": 0.5, "revisit_days": 15, "standing_year": 2024}
    farm = simulate_farm(tmp_path / "farm", **settings)
    model, raster = tmp_path / "model.safetensors", tmp_path / "yield.tif"

    def forecast(device):
        fresh = copied(farm, tmp_path / device).folder  # so that no stored forecast is reused
        given = {"as_of": "2024-06-01", "years": [2023, 2024], "output": raster}
        rows = yieldsat.predict(model, farm=fresh, device=device, **given)["fields"]
        return [row["mean"] for row in rows], np.array([*read_raster(raster).bands.values()])

    with machine_with(strict):
        trained = yieldsat.train(farm.folder, output=model, device="auto")
        means, bands = forecast("auto")
        given = {"years": [2022], "folds": 4, "through_season": False}
        yieldsat.evaluate(farm.folder, output=tmp_path / "scores", device="auto", **given)
    assert trained["inputs"] == ["sentinel2", "soil", "terrain", "weather"]
    assert {row["new"] for row in trained["held_out"]} == {"field", "year"}
    expected_means, expected_bands = forecast("cpu")
    assert means == pytest.approx(expected_means, abs=1e-3)
    assert bands == pytest.approx(expected_bands, abs=0.01, nan_ok=True)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda square: square + torch.ones(2, 2), "two devices"),
        (lambda square: square.double(), "no float64"),
        (lambda square: torch.mm(square, square, out=square.clone().T), "strided"),
    ],
)
def test_the_simulated_gpu_finds_mistakes(mistake, message):
    with simulated_gpu() as gpu, pytest.raises((RuntimeError, TypeError), match=message):
        mistake(torch.ones(2, 2, device=gpu))


def test_a_sound_gpu_is_taken(machine_with, caplog):
    with machine_with(sound) as gpu:
        assert find_device("auto") == gpu
    # Outside the simulation a second check would fail.
    assert find_device(gpu.type) == gpu
    assert self_test._accelerator() == {"device": gpu.type}
    assert not caplog.text


@pytest.mark.parametrize(
    ("kernel", "work"),
    [(miswrites_strided_out, "a matrix product"), (overreads_long_sums, "training")],
)
def test_a_gpu_with_a_silent_fault_is_rejected(kernel, work, machine_with, caplog):
    with machine_with(kernel) as gpu:
        assert find_device("auto").type == "cpu"
    fault = f"its values differ from the processor's in {work}"
    assert f"The processor is used, because the GPU failed its check: {fault}" in caplog.text
    with pytest.raises(InputError, match=f"{fault}.*Set `device` to auto or cpu"):
        find_device(gpu.type)
    report = self_test._accelerator()
    assert report["device"] == "cpu"
    assert report["gpu_fault"].startswith(fault)


def test_ridge_regression_is_right_on_a_gpu_that_gets_long_sums_wrong():
    table = torch.randn(20, MAX_ROWS, generator=torch.Generator().manual_seed(0))
    given = (table, table[0] - table[1], training_masks(torch.arange(MAX_ROWS) % 2))
    with simulated_gpu(overreads_long_sums) as gpu:
        found = fit_ridge(*(tensor.to(gpu) for tensor in given))[1].cpu()
    torch.testing.assert_close(found, fit_ridge(*given)[1], atol=1e-4, rtol=0)


def test_a_gpu_that_raises_is_rejected(machine_with, caplog):
    def unsupported(operation, args, kwargs):
        raise RuntimeError("no kernel image is available.\nAdvice for programmers")

    with machine_with(unsupported):
        assert find_device("auto").type == "cpu"
    assert caplog.messages[0].endswith("RuntimeError: no kernel image is available.")


def test_nothing_is_checked_unless_a_gpu_would_be_used(monkeypatch):
    monkeypatch.setattr(device_check, "find_fault", lambda device: pytest.fail("It was checked."))
    monkeypatch.setattr(devices, "find_gpu", lambda: None)
    assert find_device("auto").type == "cpu"
    assert self_test._accelerator() == {"device": "cpu"}
    monkeypatch.setattr(devices, "find_gpu", lambda: "mps")
    assert find_device("cpu").type == "cpu"
    with pytest.raises(InputError, match="cannot use cuda"):
        find_device("cuda")


@pytest.mark.parametrize(
    ("chip", "device"), [("Apple M1", "cpu"), ("Apple M2 Max", "cpu"), ("Apple M3 Pro", "mps")]
)
def test_apples_first_two_chips_are_not_used_even_if_they_pass(chip, device, monkeypatch):
    monkeypatch.setattr(device_check, "find_fault", lambda device: "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "get_name", lambda: chip)
    assert find_device("auto").type == device


@pytest.mark.parametrize(("cores", "expected"), [(2, 1), (4, 2)])
def test_training_spares_a_core_but_tasks_use_all(cores, expected, dataset, monkeypatch):
    monkeypatch.setattr(devices, "_logical_cores", lambda: cores)
    threads, both_tasks = [], threading.Barrier(2, timeout=10)

    def epoch(*_):
        threads.append(torch.get_num_threads())
        list(devices.map_on_cores(lambda _: both_tasks.wait(), [1, 2], "", torch.device("cpu")))

    monkeypatch.setattr(training, "run_epoch", epoch)
    torch.set_num_threads(2)
    try:
        fit_model(dataset, ModelConfig(model="lstm", epochs=2), torch.device("cpu"), leads=(0,))
        assert (threads, torch.get_num_threads()) == ([expected] * 2, 2)
    finally:
        torch.set_num_threads(1)
