import os
import subprocess
import sys

import pytest

from yieldsat import YieldSatError
from yieldsat.core.common import progress
from yieldsat.core.common.parallel import FEWEST_FOR_PROCESSES, map_tasks

MANY = range(FEWEST_FOR_PROCESSES)


def in_processes(function):
    return list(map_tasks(function, MANY, "", workers=2, processes=True))


def test_processes_keep_the_order_and_pass_on_warnings(caplog):
    results = in_processes(lambda item: progress.warn(f"w{item}") or (item, os.getpid()))
    assert [item for item, _ in results] == list(MANY)
    assert os.getpid() not in {process for _, process in results}
    assert caplog.messages == [f"w{item}" for item in MANY]


def test_a_process_that_dies_gives_a_plain_error():
    with pytest.raises(YieldSatError, match="Run again"):
        in_processes(os._exit)


def test_processes_serve_a_script_without_a_main_guard_and_end_with_it(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, time\n"
        "from yieldsat.core.common.parallel import map_tasks\n"
        "for _ in map_tasks(time.sleep, [0] + [600] * 99, '', workers=2, processes=True):\n"
        "    print('once', flush=True)\n"
        "    os._exit(0)\n"
    )
    # The pipe closes only when the last process that holds it has gone.
    run = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, timeout=120)
    assert run.stdout.split() == [b"once"]
