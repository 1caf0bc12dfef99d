"""Cubes from which a download for a forecast has left bands out."""

import numpy as np
import pytest
from support.learning import change_scenes, copied

import yieldsat
from yieldsat.core.common.errors import InputError
from yieldsat.core.common.scenes import BANDS
from yieldsat.core.farm.cube import read_dates
from yieldsat.core.farm.omitted_bands import with_omitted
from yieldsat.core.learning.prediction import predict_season, required_bands


def keep_only(season, bands):
    def blank(scenes):
        scenes.reflectance[:, ~np.isin(BANDS, bands)] = 0

    change_scenes(season, blank)
    days = read_dates(season.path("sentinel2")).tolist()
    omitted = dict.fromkeys(days, set(BANDS) - set(bands))
    season.write_record("sentinel2", with_omitted(season.record("sentinel2"), omitted))


@pytest.mark.parametrize("with_model", [False, True])
def test_the_required_bands_give_the_forecast_of_all(farm, model, tmp_path, with_model):
    model = model if with_model else None
    *earlier, season = sorted(copied(farm, tmp_path / "farm").seasons(), key=lambda s: s.year)
    whole = predict_season(model, season, typical_yield=8).raster
    keep_only(season, required_bands(model))
    for other in earlier:
        if other.field_id == season.field_id:
            keep_only(other, required_bands(None))
    for name, values in predict_season(model, season, typical_yield=8).raster.bands.items():
        np.testing.assert_array_equal(values, whole.bands[name])


def test_whatever_reads_a_band_that_cannot_be_fetched_refuses(farm, model, tmp_path):
    copy = copied(farm, tmp_path / "farm")
    season = copy.seasons()[0]
    keep_only(season, required_bands(None))
    for refused in (
        lambda: predict_season(model, season),
        lambda: yieldsat.train(farm=copy.folder, output=tmp_path / "model.safetensors"),
        lambda: yieldsat.evaluate(farm=copy.folder, output=tmp_path / "scores"),
        lambda: yieldsat.export_yieldsat(farm=copy.folder, output=tmp_path / "dataset"),
        lambda: yieldsat.analyse_shift(farm=copy.folder, output=tmp_path / "shift"),
    ):
        with pytest.raises(InputError, match=rf"{season.field} .*B05.*Run download_eo"):
            refused()


def test_scenes_after_the_forecasts_day_need_no_bands(farm, model, tmp_path):
    season = copied(farm, tmp_path / "farm").seasons()[0]
    *_, earlier, last = read_dates(season.path("sentinel2")).tolist()
    season.write_record("sentinel2", with_omitted(season.record("sentinel2"), {last: {"B05"}}))
    assert predict_season(model, season, earlier).summary["mean"] > 0
