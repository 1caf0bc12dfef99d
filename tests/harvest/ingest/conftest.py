import pytest


@pytest.fixture
def stick(tmp_path):
    return tmp_path / "clé USB"


@pytest.fixture
def farm(tmp_path):
    return tmp_path / "Hof Müller"
