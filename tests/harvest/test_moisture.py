import numpy as np
import pytest
from support.combine import harvest, uniform

import yieldsat
from yieldsat.core.harvest.points import read_points


@pytest.fixture
def log():
    return harvest(uniform, lanes=range(4), turns=False, noise=0)


@pytest.fixture
def scale(saved, tmp_path):
    def run(points, **parameters):
        output = tmp_path / "dry.gpkg"
        results = yieldsat.scale_dry_yield(input=saved(points), output=output, **parameters)
        return read_points(output), results["filled"]

    return run


@pytest.mark.parametrize(
    ("crop", "measured", "dry"),
    [("wheat", 20, 7.5294), ("wheat", 10, 8.4706), ("rapeseed", 9, 8), ("corn", 25, 7.1429)],
)
def test_yield_is_scaled_to_the_crops_standard(scale, log, crop, measured, dry):
    points, filled = scale(log.assign(moisture=measured), crop=crop)
    assert points["dry_yield"].to_numpy() == pytest.approx(dry, abs=1e-4)
    assert filled == 0


def test_scaling_twice_changes_nothing(scale, log):
    once, _ = scale(log.assign(moisture=20.0))
    assert scale(once)[0]["dry_yield"].equals(once["dry_yield"])


def test_missing_readings_take_their_neighbours_value(scale, log):
    log["moisture"] = np.where(log["along"] < 100, 22.0, 12.0)
    log.loc[[10, 11, 150], "moisture"] = 0, np.nan, 0
    points, filled = scale(log)
    assert (filled, points["moisture"][[10, 11, 150]].tolist()) == (3, [22, 22, 12])


def test_a_log_without_moisture_needs_a_figure_or_a_statement(scale, log):
    log["moisture"] = np.nan
    with pytest.raises(yieldsat.InputError, match=r"`moisture`.*`already_standard`"):
        scale(log)
    assert scale(log, moisture=32)[0]["dry_yield"].to_numpy() == pytest.approx(6.4)
    assert scale(log, already_standard=True)[0]["dry_yield"].to_numpy() == pytest.approx(8)
