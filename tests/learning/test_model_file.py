import shutil
from pathlib import Path

import pytest

import yieldsat


@pytest.mark.parametrize(
    ("name", "expected"),
    [("auto", (8.121, 5.138, 11.105)), ("network", (6.761, 3.181, 10.341))],
)
def test_a_model_of_format_1_predicts_as_when_it_was_made(name, expected, tmp_path):
    """The archive holds two models of a simulated farm, and one standing season of it."""
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), tmp_path)
    given = {"farm": tmp_path / "farm", "as_of": "2024-06-01", "output": tmp_path / "yield.tif"}
    (row,) = yieldsat.predict(tmp_path / f"{name}.safetensors", **given)["fields"]
    assert (row["mean"], row["mean_lower"], row["mean_upper"]) == pytest.approx(expected, abs=0.01)
