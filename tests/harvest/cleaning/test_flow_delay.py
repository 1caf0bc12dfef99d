import numpy as np
import pandas as pd
import pytest
from support.combine import cleaned, harvest, local, patchy, together, uniform

from yieldsat import InputError


def map_error(result):
    kept = result.kept
    return np.sqrt(np.mean((kept["wet_yield"] - patchy(local(kept))) ** 2))


@pytest.mark.parametrize("delay", [-6, 0, 12, 25])
@pytest.mark.parametrize("turns", [True, False])
def test_points_move_to_where_their_grain_was_cut(delay, turns):
    result = cleaned(harvest(delay=delay, turns=turns))
    assert result.findings["delay"] == delay
    assert map_error(result) < 0.35  # the sensor's noise is 0.32
    assert result.kept["header_on"].all()


def test_a_set_delay_overrides_the_evidence():
    result = cleaned(harvest(delay=12), delay=0)
    assert result.findings["delay_evidence"] == "Flow delay 0 s, as set."
    assert map_error(result) > 0.9


@pytest.mark.parametrize("truth", [uniform, patchy])
def test_the_response_of_the_flow_stands_in_for_opposite_passes(truth):
    findings = cleaned(harvest(truth, delay=12, one_way=True)).findings
    assert findings["delay"] == 12
    assert "follows the header" in findings["delay_evidence"]


@pytest.mark.parametrize("seed", range(8))
def test_noise_is_no_evidence(seed):
    log = harvest(uniform, turns=False, seed=seed)
    result = cleaned(log)
    assert result.findings["delay_evidence"].startswith("No flow delay was applied")
    assert result.points.geometry.equals(log.geometry)


@pytest.mark.parametrize("names", [("A", "B"), (None, None)])
def test_combines_at_work_together_each_get_their_own_delay(names):
    first = harvest(lanes=range(20), delay=8, machine=names[0])
    second = harvest(lanes=range(20, 40), delay=15, machine=names[1], seed=1)
    result = cleaned(together(first, second))
    assert f"{names[0] or 'Machine 1'}: Flow delay 8 s" in result.findings["delay_evidence"]
    assert f"{names[1] or 'Machine 2'}: Flow delay 15 s" in result.findings["delay_evidence"]
    assert map_error(result) < 0.35


def test_a_status_in_the_machine_column_does_not_split_the_path():
    log = harvest(delay=12)
    result = cleaned(log.assign(machine=log["header_on"].astype("string")))
    assert len(result.kept) == len(cleaned(log).kept)


def test_a_record_every_three_seconds():
    result = cleaned(harvest(delay=12)[::3].assign(distance=4.5))
    assert result.findings["delay"] == 12


def test_the_order_of_rows_stands_in_for_a_time_of_day():
    log = harvest(delay=9, turns=False)
    dated = log.assign(time=log["time"].dt.floor("D"))
    assert cleaned(dated).findings["delay"] == pytest.approx(9, abs=1)


def test_header_sections_move_together():
    log = harvest(delay=10).assign(swath=2.0)
    sections = [log.set_geometry(log.translate(0, side)).assign(side=side) for side in (-2, 0, 2)]
    result = cleaned(together(*sections))
    assert result.findings["delay"] == 10
    beside = np.abs(local(result.kept).imag % 6 - 3) - result.kept["side"].abs()
    assert np.quantile(np.abs(beside), 0.95) < 0.3


def test_points_in_no_order_have_no_delay():
    log = harvest(turns=False).assign(time=pd.NaT).sample(frac=1, random_state=0)
    assert "no order of driving" in cleaned(log).findings["delay_evidence"]
    with pytest.raises(InputError, match="`delay` needs points that have a time"):
        cleaned(log, delay=10)
