import os
import sys

import pytest
from support.harvests import add, contents, drive, save
from support.mishaps import SIGKILL

from yieldsat import InputError

distributed = pytest.importorskip("distributed")


def test_a_cluster_gives_the_local_result_although_workers_are_killed(stick, farm, tmp_path):
    for index in range(4):
        save(stick / f"{index}.csv", drive(500 * index, level=5 + index))
    add(stick, tmp_path / "local")
    tokens = [tmp_path / name for name in ("die at .parquet", "die at .tif")]
    for token in tokens:
        token.touch()

    def arm():
        def watch(event, arguments):
            """Kill the first worker that finishes reading a log, and the first to finish a map."""
            for token in tokens if event == "os.rename" else ():
                if str(arguments[1]).endswith(token.suffix) and token.exists():
                    try:
                        token.unlink()
                    except FileNotFoundError:
                        return
                    os.kill(os.getpid(), SIGKILL)

        sys.addaudithook(watch)

    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        client.register_worker_callbacks(arm)
        result = add(stick, farm, scheduler=cluster.scheduler_address)
    assert not any(token.exists() for token in tokens)
    assert result["failed"] == []
    assert contents(farm) == contents(tmp_path / "local")


def test_a_wrong_address_is_one_plain_error(stick, farm):
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        add(save(stick / "a.csv", drive()), farm, scheduler="nonsense://127.0.0.1:1")
