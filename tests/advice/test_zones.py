from itertools import combinations, pairwise

import geopandas as gpd
import numpy as np
import pytest
import shapely
from rasterio.transform import from_origin
from support.advice import (
    LEFT,
    TOP,
    plot,
    stripes,
    terrain,
    warnings_given,
    write_map,
    write_polygons,
)

import yieldsat
from yieldsat.core.advice.zones.natural_breaks import natural_breaks
from yieldsat.core.common.errors import InputError
from yieldsat.core.farm.season import Review, save_review
from yieldsat.core.gis.rasters import read_raster
from yieldsat.core.simulation import simulate_farm


def zones_of(tmp_path, *seasons, **settings):
    paths = [write_map(tmp_path / f"{n}.tif", values) for n, values in enumerate(seasons)]
    results = yieldsat.yield_zones(paths, output=tmp_path / "zones.gpkg", **settings)
    return gpd.read_file(results["output"]), results


@pytest.mark.parametrize("seed", range(12))
def test_zones_tile_any_field_without_slivers(tmp_path, seed):
    random = np.random.default_rng(seed)
    corners = random.uniform((LEFT, TOP - 500), (LEFT + 600, TOP), (30, 2))
    outline = shapely.concave_hull(shapely.MultiPoint(corners), 0.5)
    outline -= outline.centroid.buffer(25)
    values = terrain(seed, scale=1 + seed % 3)
    values[random.random(values.shape) < 0.1] = np.nan
    boundary = write_polygons(tmp_path / "field.gpkg", [outline])
    zones, _ = zones_of(
        tmp_path, values, boundaries=boundary, zones=2 + seed % 5, smoothing=5 * (seed % 3)
    )
    assert zones.is_valid.all()
    assert shapely.coverage_is_valid(zones.geometry.array)
    assert zones.union_all().symmetric_difference(outline).area < 0.01
    assert zones.area.sum() == pytest.approx(outline.area)
    patches = zones.explode()
    assert patches.area.min() >= 2500
    assert not patches.buffer(-4).is_empty.any()
    assert zones["relative"].is_monotonic_increasing


def test_a_stability_map_does_not_pass_for_yields(tmp_path):
    stability = tmp_path / "stability.tif"
    zones_of(tmp_path, stripes(2, 3, 4), stripes(2, 3, 5), stability=stability)
    with pytest.raises(InputError, match="classes, not yields"):
        yieldsat.prescription(input=stability, removal=8, output=tmp_path / "urea")


def test_crop_year_and_unit_cancel_out(tmp_path):
    soy, corn = stripes(2.1, 3, 3.9), stripes(140, 200, 260)
    zones, results = zones_of(tmp_path, soy, corn, smoothing=0)
    assert results["suggested"] == 3
    assert zones["relative"].tolist() == pytest.approx([0.7, 1, 1.3])
    assert zones["area_ha"].tolist() == pytest.approx([3, 3, 3])
    assert zones["variation"].max() < 1e-4


def test_stability_tells_reliable_ground_from_fickle(tmp_path):
    seasons = stripes(6, 6, 11), stripes(6, 11, 11), stripes(6, 8, 11)
    rasters = {name: tmp_path / f"{name}.tif" for name in ("stability", "productivity")}
    zones, _ = zones_of(tmp_path, *seasons, zones=3, **rasters)
    assert zones["stability"].tolist() == ["low", "unstable", "high"]
    stability = read_raster(rasters["stability"])
    places = stability.grid.locate(x=LEFT + np.array([45, 155, 255]), y=np.array(TOP - 155))
    assert stability.first[places].tolist() == [1, 2, 3]
    assert np.nanmean(read_raster(rasters["productivity"]).first) == pytest.approx(1, abs=0.001)


def test_a_crop_that_varies_more_does_not_make_ground_unstable(tmp_path):
    zones, _ = zones_of(tmp_path, stripes(3.2, 4.8), stripes(5, 15), smoothing=0)
    assert zones["stability"].tolist() == ["low", "high"]
    assert zones["relative"].tolist() == pytest.approx([0.65, 1.35])


def test_one_season_says_nothing_of_stability(tmp_path):
    with warnings_given() as given:
        zones, _ = zones_of(tmp_path, stripes(6, 10), stability=tmp_path / "stability.tif")
    assert zones["stability"].isna().all()
    assert "two seasons" in given[0]


def test_an_even_field_is_one_zone(tmp_path):
    noise = np.random.default_rng(0).normal(8, 0.3, (30, 30))
    assert len(zones_of(tmp_path, noise)[0]) == 1
    with warnings_given() as given:
        assert len(zones_of(tmp_path, stripes(8, 8), zones=4)[0]) == 1
    assert "holds only 1" in given[0]


def test_separate_fields_are_judged_each_by_its_own_mean(tmp_path):
    zones, _ = zones_of(tmp_path, stripes(2, 4, np.nan, 8, 16), smoothing=0)
    assert zones["field"].nunique() == 2
    assert zones["relative"].tolist() == pytest.approx([2 / 3, 4 / 3] * 2, abs=0.001)


def test_zone_numbers_mean_the_same_in_fields_with_fewer_zones(tmp_path):
    values = stripes(5, 8, 11, np.nan, 6, 10, np.nan, 8)
    zones, _ = zones_of(tmp_path, values, smoothing=0)
    assert zones.groupby("field")["zone"].agg(list).tolist() == [[1, 2, 3], [1, 3], [2]]


def test_tiny_multipart_and_invalid_fields(tmp_path):
    bow_tie = shapely.Polygon(np.array(plot(100, 0, 200, 200).exterior.coords)[[0, 2, 1, 3]])
    shapes = [plot(1, 1, 3, 3), plot(0, 220, 50, 50) | plot(200, 220, 20, 20), bow_tie]
    boundaries = write_polygons(tmp_path / "fields.gpkg", shapes, field=["a", "b", "c"])
    zones, _ = zones_of(tmp_path, stripes(6, 8, 10), boundaries=boundaries)
    assert zones.area.groupby(zones["field"]).sum().tolist() == pytest.approx([9, 2900, 20_000])


def test_a_field_on_the_equator_and_a_zone_border(tmp_path):
    transform = from_origin(35.9985, 0.0015, 0.0001, 0.0001)
    path = write_map(tmp_path / "a.tif", stripes(6, 8, 10), crs="EPSG:4326", transform=transform)
    zones = gpd.read_file(yieldsat.yield_zones(path, zones=3, output=tmp_path / "z.shp")["output"])
    assert zones["area_ha"].tolist() == pytest.approx([3.69] * 3, rel=0.1)


def test_boundaries_elsewhere_are_refused(tmp_path):
    boundaries = write_polygons(tmp_path / "far.gpkg", [plot(9000, 0, 200, 200)])
    with pytest.raises(InputError, match="No map shows"):
        zones_of(tmp_path, stripes(6, 8), boundaries=boundaries)
    assert not (tmp_path / "zones.gpkg").exists()


def test_a_farm_is_zoned_by_ground_without_its_bad_maps(tmp_path):
    farm = simulate_farm(tmp_path / "farm", fields=2, products=("yield",))
    save_review(farm.seasons()[0].folder, Review(label="bad"))
    results = yieldsat.yield_zones(farm=farm.folder, output=tmp_path / "zones.gpkg")
    seasons = {row["field"]: row["seasons"] for row in results["summary"]}
    assert seasons == {"Field 01": 2, "Field 02": 3}


def test_the_division_is_the_best_possible():
    values = np.repeat([0.5, 0.6, 0.85, 0.9, 1.0, 1.2, 1.25, 1.6], [9, 4, 20, 7, 30, 12, 5, 6])
    levels = np.unique(values)

    def explained(breaks):
        classes = np.digitize(values, breaks)
        means = np.bincount(classes, values) / np.bincount(classes)
        return means[classes].var() / values.var()

    cuts = [np.mean(pair) for pair in pairwise(levels)]
    for count, division in enumerate(natural_breaks(values, 5)[1:], 1):
        best = max(map(explained, combinations(cuts, count)))
        assert explained(division.breaks) == pytest.approx(best)
        assert division.explained == pytest.approx(best)


def test_fields_far_apart_are_refused_only_for_a_raster(tmp_path):
    paths = [
        write_map(tmp_path / f"{zone}.tif", stripes(6, 10), crs=f"EPSG:326{zone}")
        for zone in (15, 32)
    ]
    output = yieldsat.yield_zones(paths, smoothing=0, output=tmp_path / "zones.gpkg")["output"]
    assert gpd.read_file(output).to_crs(6933).area.sum() == pytest.approx(120_000, rel=0.01)
    result = yieldsat.prescription(zones=output, rates=[100, 100], output=tmp_path / "rx")
    assert result["product_total"] == pytest.approx(1200, rel=0.01)
    with pytest.raises(InputError, match="km apart"):
        yieldsat.yield_zones(paths, output=output, productivity=tmp_path / "p.tif")
