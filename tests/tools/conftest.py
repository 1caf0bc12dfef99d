import pytest
from support.plain_log import write_plain_log


@pytest.fixture
def log(tmp_path):
    folder = tmp_path / "Müller & Söhne, año '23"
    folder.mkdir()
    return write_plain_log(folder / "Feld Süd 100%.csv")
