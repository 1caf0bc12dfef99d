"""The worker: warm, isolated from QGIS, and gone when it should be."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from qgis.core import QgsProcessingException
from support import probes as probe_tools

from yieldsat.bridge import children, workers
from yieldsat.ui.tasks import Feedback, start_algorithm

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.fixture
def stall(probes, wait_until, tmp_path):
    """Start a tool that stalls while it writes. Gives its job, its processes and its endings."""

    def stall(how="stall"):
        feedback, said, endings = Feedback(), [], []
        feedback.said.connect(said.append)
        parameters = {"HOW": how, "OUTPUT": str(tmp_path / "out.txt")}
        job = start_algorithm("misbehave", parameters, lambda *end: endings.append(end), feedback)
        wait_until(lambda: said)
        return job, [int(pid) for pid in said[0].split()[1:]], endings

    return stall


def test_a_worker_stays_warm_even_after_an_error(probes, run, tmp_path):
    first = run("echo")["PID"]
    with pytest.raises(QgsProcessingException, match=r"^Set 'How' otherwise.$"):
        run("misbehave", HOW="refuse", OUTPUT=str(tmp_path / "out.txt"))
    assert run("echo")["PID"] == first
    assert not list(tmp_path.iterdir())


def test_the_worker_sees_nothing_of_qgis(probes, run, monkeypatch):
    monkeypatch.setenv("PYTHONHOME", "/nowhere")
    monkeypatch.setenv("PROJ_NETWORK", "ON")
    monkeypatch.setenv("SSL_CERT_FILE", f"{sys.prefix}/ssl/cert.pem")
    monkeypatch.setenv("SSL_CERT_DIR", "/the/users/own")
    variables = run("echo")["VARIABLES"]
    assert not [name for name in variables if name.startswith(("PYTHON", "GDAL_", "PROJ_"))]
    assert sys.prefix not in variables["PATH"]
    assert "SSL_CERT_FILE" not in variables
    assert variables["SSL_CERT_DIR"] == "/the/users/own"


def test_native_prints_do_not_disturb_the_conversation(probes, run, tmp_path):
    run("misbehave", HOW="chatter", OUTPUT=str(tmp_path / "out.txt"))
    assert run.feedback.textLog().splitlines()[:2] == ["Halfway", "Größe <b>"]


@on_linux
@pytest.mark.parametrize("how", ["stall", "hold_the_interpreter"])
def test_cancel_ends_the_tool_and_keeps_the_old_output(how, stall, run, wait_until, tmp_path):
    (tmp_path / "out.txt").write_text("old")
    job, pids, endings = stall(how)
    assert len(list(tmp_path.iterdir())) == 2
    job.cancel()
    wait_until(lambda: endings and not any(map(running, pids)))
    assert endings[0][0] is None
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    assert run("echo")["PID"] not in pids


def test_a_second_call_does_not_wait_for_the_first(stall, run, wait_until):
    job, pids, endings = stall()
    assert run("echo")["PID"] not in pids
    job.cancel()
    wait_until(lambda: endings)


def test_a_death_is_a_plain_error_and_the_next_call_works(probes, run, tmp_path):
    with pytest.raises(QgsProcessingException, match=r"^The backend stopped .*exit code 3"):
        run("misbehave", HOW="die", OUTPUT=str(tmp_path / "out.txt"))
    assert "last words" in run.feedback.textLog()
    assert not list(tmp_path.iterdir())
    assert run("echo", TEXT="again")["TEXT"] == "again"


def test_a_worker_that_died_while_idle_is_replaced(probes, run, wait_until):
    first = run("echo")["PID"]
    os.kill(first, 9)
    wait_until(lambda: not probes.pids)
    assert run("echo")["PID"] != first


def test_a_fault_of_ours_keeps_its_traceback_for_the_log(probes, run, tmp_path):
    with pytest.raises(QgsProcessingException, match=r"fault of its own: KeyError: 'oops'$"):
        run("misbehave", HOW="fail", OUTPUT=str(tmp_path / "out.txt"))
    assert "probes.py" in run.feedback.textLog()


def test_a_frozen_worker_times_out(probes, run, tmp_path, monkeypatch):
    run("echo")
    monkeypatch.setattr(children, "SILENCE_SECONDS", 0.2)
    with pytest.raises(QgsProcessingException, match="silent"):
        run("misbehave", HOW="hold_the_interpreter", OUTPUT=str(tmp_path / "out.txt"))
    assert not probes.pids


@on_linux
def test_an_idle_worker_retires(probes, run, wait_until, monkeypatch):
    monkeypatch.setattr(workers, "IDLE_SECONDS", 0.05)
    pid = run("echo")["PID"]
    wait_until(lambda: not running(pid))


@on_linux
def test_a_busy_worker_follows_qgis_when_that_goes(tmp_path, wait_until):
    worker = subprocess.Popen(
        [os.environ["YIELDSAT_PYTHON"], "-I", probe_tools.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    request = {
        "tool": "misbehave",
        "parameters": {"how": "stall", "output": str(tmp_path / "out.txt")},
        "variables": {"YIELDSAT_JOURNAL": str(tmp_path / "journal")},
    }
    print(json.dumps(request), file=worker.stdin, flush=True)
    replies = map(json.loads, worker.stdout)
    child = next(reply for reply in replies if reply["type"] == "warning")["text"].split()[-1]
    worker.communicate(timeout=300)  # closes its input, as QGIS's death does
    wait_until(lambda: not running(child))
    assert [path.name for path in tmp_path.iterdir()] == ["journal"]


def test_without_a_backend_every_tool_says_what_to_do(run, monkeypatch, tmp_path):
    monkeypatch.delenv("YIELDSAT_PYTHON")
    with pytest.raises(QgsProcessingException, match=r"not installed.*Set up backend"):
        run("create_demo", OUTPUT=str(tmp_path))
