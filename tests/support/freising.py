"""The 31 real fields near Freising as a farm."""

import yieldsat
from yieldsat.core.farm.store import Farm


def freising_farm(shared_data, folder, fields=None, rules="paper", scenes=True):
    """A farm in `folder` of the fields with these names, or of all."""
    source = shared_data / "freising"
    points, imagery = source / "yield_points", source / "scenes"
    logs = [points / f"{name}.csv" for name in fields] if fields else points
    yieldsat.add_harvests(logs, farm=folder, fields=source / "fields.geojson", rules=rules)
    if scenes:
        for source in [imagery / name for name in fields] if fields else [imagery]:
            yieldsat.import_scenes(source, farm=folder)
    return Farm.open(folder)
