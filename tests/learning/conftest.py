import pytest
import torch

import yieldsat
from yieldsat.core.learning.model_file import load_model
from yieldsat.core.simulation import simulate_farm


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    """Threads only slow down work this small."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def farm(tmp_path_factory):
    """Nine simulated wheat fields over three years, and a fourth that still stands."""
    folder = tmp_path_factory.mktemp("learning") / "farm"
    return simulate_farm(folder, fields=9, field_ha=1.5, standing_year=2024, seed=3)


@pytest.fixture(scope="session")
def one_year(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learning") / "one year"
    return simulate_farm(folder, fields=12, field_ha=1.5, years=(2022,), seed=4)


@pytest.fixture(scope="session")
def model_file(farm):
    path = farm.folder.parent / "auto.safetensors"
    yieldsat.train(farm.folder, output=path)
    return path


@pytest.fixture(scope="session")
def model(model_file):
    return load_model(model_file)


@pytest.fixture(scope="session")
def fusion_file(farm):
    """A network that reads every modality."""
    path = farm.folder.parent / "mmgf.safetensors"
    yieldsat.train(farm.folder, model="mmgf", epochs=1, years=[2021, 2022], output=path)
    return path
