"""Units and names of crops that are no grain."""

import pytest
from support import logs

from yieldsat import InputError

IOWA = (-93.6, 42.0)


@pytest.mark.parametrize(
    ("crop", "mean"),
    [("potato", 45), ("Zuckerrüben", 85), ("Silomais", 50), ("sugar cane", 110)],
)
def test_a_heavy_crop_settles_an_unstated_unit(imported, tmp_path, crop, mean):
    truth = logs.harvest(mean=mean)
    table = logs.table(truth, {"Yield": truth.wet, "Crop": crop})
    points = imported(logs.save(tmp_path / "log.csv", table)).points
    assert points["wet_yield"].mean() == pytest.approx(truth.wet.mean())


def test_american_silage_may_be_in_short_tons(imported, tmp_path):
    truth = logs.harvest(IOWA, mean=22)
    table = logs.table(truth, {"Yield": truth.wet, "Crop": "Corn silage"})
    with pytest.raises(InputError, match="ton/ac") as raised:
        imported(logs.save(tmp_path / "log.csv", table))
    assert "bu/ac" not in str(raised.value)


@pytest.mark.parametrize(
    ("place", "name", "crop"),
    [(IOWA, "BEANS", None), (IOWA, "Navy beans", "beans"), (logs.BAVARIA, "Beans", "beans")],
)
def test_american_beans_may_be_soybeans(imported, tmp_path, place, name, crop):
    truth = logs.harvest(place, mean=3)
    table = logs.table(truth, {"Wet yield (t/ha)": truth.wet, "Crop": name})
    points = imported(logs.save(tmp_path / f"{name}.csv", table)).points
    assert set(points["crop"].dropna()) == ({crop} if crop else set())
