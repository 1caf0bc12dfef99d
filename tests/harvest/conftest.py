import itertools

import pytest

from yieldsat.core.gis.layer_writer import write_layer


@pytest.fixture
def saved(tmp_path):
    """Writes a layer to a new GeoPackage, and returns its path."""
    numbers = itertools.count()

    def save(layer):
        path = tmp_path / f"Größe {next(numbers)}.gpkg"
        write_layer(path, layer)
        return path

    return save
