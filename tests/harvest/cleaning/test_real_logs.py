"""The targets on real logs, measured as the benchmark does."""

from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def quality(shared_data):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[3])
        from benchmarks import bench_cleaning_quality
    return bench_cleaning_quality


@pytest.fixture(scope="module")
def fields(quality):
    return quality.freising_fields()


def missed(figures):
    return [str(figure) for figure in figures if not figure.met]


def test_opposite_passes_of_a_raw_log_agree_after_cleaning(quality):
    assert not missed(quality.raw_corn())


def test_the_papers_rules_give_the_reference_maps(quality, fields):
    assert not missed(quality.paper_maps(fields))


def test_expert_maps_agree_better_with_satellite_images(quality, fields):
    assert not missed(quality.ndre_gain(fields))
