import pytest
from support.harvests import save_polygons


@pytest.fixture
def stick(tmp_path):
    return tmp_path / "clé USB"


@pytest.fixture
def farm(tmp_path):
    return tmp_path / "Hof Müller"


@pytest.fixture
def layer(tmp_path):
    def layer(shapes, name="fields", **columns):
        path = tmp_path / f"{name}.gpkg"
        return save_polygons(path, shapes.values(), field=list(shapes), **columns)

    return layer
