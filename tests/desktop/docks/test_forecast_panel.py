"""The time-series dock's forecasts and visits, as the backend stores them."""

import json
from dataclasses import replace

import pytest
from qgis.PyQt.QtCore import QUrl
from support.docks import FIRST

from yieldsat.core.common.files import write_json
from yieldsat.ui.quality.table import TITLES
from yieldsat.ui.series.forecast_panel import _visit_list

STANDING = "Field-01_wheat_2024"
PREPARE = """
import yieldsat
from pathlib import Path
from support.canopy import cover, disc
from yieldsat.core.farm.season import load_season
season = load_season(Path({farm!r}, {name!r}))
cover(season, "soil", 0.7, "2024-05-01", where=disc(season))
for day in ("2024-05-20", "2024-04-15"):
    yieldsat.predict(farm={farm!r}, years=2024, as_of=day, output={farm!r} + ".tif")
yieldsat.update_farm({farm!r}, as_of="2024-05-08", regions="Region 1", output={farm!r} + " packs")
"""


def test_a_standing_crop_shows_its_forecasts_and_its_patch(docks, farm, backend, wait_until):
    docks.show_series()
    dock, folder = docks.series, farm / STANDING
    panel = dock.values_panel.forecasts
    docks.farm.choose(STANDING)
    backend(PREPARE.format(farm=str(farm), name=STANDING))
    docks.farm.catch_up()
    wait_until(lambda: dock.field and dock.field.scouting and len(dock.field.forecasts) == 3)

    paths = [*sorted(folder.glob("forecasts/*.json")), folder / "prediction.json"]
    records = [json.loads(path.read_text()) for path in paths]
    _, before, last = means = [record["mean"] for record in records]
    assert panel.isVisible()
    assert panel.line.yData == pytest.approx(means)
    assert panel.bars.yData[-2:] == pytest.approx(
        [records[-1][f"mean_{end}"] for end in ("lower", "upper")]
    )
    text = " ".join(panel.text.toPlainText().replace("−", "-").split())
    assert f"{last:.2f} t/ha on 20 May" in text
    assert f"{last - before:+.2f} since 8 May" in text
    assert "Visit patch 1, 0.37 ha" in text

    panel.text.anchorClicked.emit(QUrl("#0"))
    wait_until(lambda: dock.pixels.probes)
    assert [marker.name for marker in docks.map.overlay.markers] == ["1", "A"]
    assert not dock.iface.mapCanvas().grab().isNull()  # which paints the patch

    for seen in (dock.field.scouting.seen, None):
        look = replace(dock.field.scouting, seen=seen, visits=[], hidden_ha=0.5)
        said = _visit_list(replace(dock.field, scouting=look))
        assert "0.50 ha not checked" in said and "Nothing to visit" not in said

    docks.show_quality()
    preview, table = docks.quality.preview, docks.quality.seasons.table
    cell = table.ids.index(STANDING), TITLES.index("Yield")
    assert table.index(*cell).data().strip() == f"≈{last:.2f}"
    assert f"{last:.2f} t/ha at 15% moisture, as of 2024-05-20" in preview.outlook.text()
    assert preview.forecast.isVisible() and preview.forecast.picture.image is not None

    for shown in (preview.outlook.text(), panel.text.toPlainText()):
        assert records[-1]["flags"][0] in shown

    past = farm / FIRST / "review.json"  # The forecast rests on another season's map.
    for label, is_shown in (("bad", False), ("good", True)):
        write_json(past, {"label": label})
        docks.farm.refresh([FIRST])
        docks.farm.catch_up()
        wait_until(lambda: not docks.farm.busy)
        assert bool(table.index(*cell).data()) == preview.forecast.isVisible() == is_shown

    (folder / "review.json").write_text('{"corrections": {"seeding_date": "2023-11-01"}}')
    docks.farm.refresh([STANDING])
    wait_until(lambda: dock.field.withheld)
    assert "is withheld" in panel.text.toPlainText()
    assert "patch" not in panel.text.toPlainText()
    assert not panel.line.dataBounds(1)[0]
