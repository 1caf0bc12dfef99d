"""`clean_harvest`, which is often a command of its own, and then waits mostly for imports."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..common.memory import collector_paused
from ..gis.layer_reader import read_layer
from ..harvest.cleaning.settings import CleaningSettings
from ..harvest.reading.importing import read_points_or_log


@collector_paused()
def clean_harvest(
    *, input: Path, output: Path, removed: Path | None, boundary: Path | None, **options: Any
) -> dict[str, Any]:
    settings = CleaningSettings.pick(options)
    with ThreadPoolExecutor(1) as beside:  # SciPy and numba load while the file is read.
        beside.submit(_import_rules, settings.rules)
        logged = read_points_or_log(input, options["crop"])
    from ..harvest import pipeline

    harvests = pipeline.split(logged, options["crop"])
    del logged
    area = boundary and pipeline.select_boundary(read_layer(boundary), harvests, boundary.name)
    points, report = pipeline.clean(harvests, settings, area)
    del harvests  # with their tracks, before writing needs the memory
    if removed:
        points[~points.is_kept].write(removed)
    points[points.is_kept].write(output)
    return report


def _import_rules(rules: str) -> None:
    # Reading may import `splitting` too, and then waits here. Two threads that entered SciPy by
    # different modules could each find the other's half loaded.
    from ..harvest import splitting  # noqa: F401

    if rules == "expert":
        from ..harvest.cleaning import expert_rules  # noqa: F401
