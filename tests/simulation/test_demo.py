import numpy as np
import pytest

import yieldsat
from yieldsat.core.common.errors import InputError
from yieldsat.core.farm.season import Review, save_review
from yieldsat.core.farm.store import Farm
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.simulation import true_yield
from yieldsat.core.workflows import demo

SMALL = {"field_count": 2, "year_count": 2, "crops": "wheat, Soja"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return yieldsat.create_demo(output=tmp_path_factory.mktemp("démo du jour"), **SMALL)


def test_faulty_logs_become_maps_of_the_true_yield(made):
    seasons = Farm.open(made["farm"]).seasons()
    harvested = [season for season in seasons if season.has("yield")]
    assert (len(seasons), len(harvested), len(list(made["logs"].rglob("*.csv")))) == (6, 4, 4)
    assert all(season.simulated and season.has("sentinel2") for season in seasons)
    assert {season.crop for season in harvested} == {"wheat", "soybean"}
    for season in harvested:
        truth, mapped = true_yield(season), read_raster(season.path("yield"), season.grid).first
        both = np.isfinite(truth + mapped)
        assert both.sum() > 0.9 * np.isfinite(truth).sum()
        assert mapped[both].mean() == pytest.approx(truth[both].mean(), rel=0.05)
        assert np.corrcoef(truth[both], mapped[both])[0, 1] > 0.8
        assert {"position", "header_up", "turn"} <= season.record("yield")["removed"].keys()


def test_a_repeat_keeps_what_a_person_entered(made):
    folder = Farm.open(made["farm"]).seasons()[0].folder
    save_review(folder, Review(label="good"))
    assert yieldsat.create_demo(output=made["output"], **SMALL) == made
    assert Farm.open(made["farm"]).seasons()[0].review.label == "good"


def test_it_never_writes_into_a_real_farm_or_another_demo(made, tmp_path):
    Farm.open_or_create(tmp_path / "farm")
    for output in (tmp_path, made["output"]):
        with pytest.raises(InputError, match="already holds 'farm'"):
            yieldsat.create_demo(output=output, **SMALL, seed=1)


def test_a_failure_leaves_nothing(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(demo, "write_seasons", full_disk)
    with pytest.raises(yieldsat.YieldSatError, match="No space left"):
        yieldsat.create_demo(output=tmp_path, field_count=1, year_count=1)
    assert not list(tmp_path.iterdir())
