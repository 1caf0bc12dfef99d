"""The real uv, installing one package from a slow index on loopback."""

import io
import os
import re
import threading
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from qgis.core import QgsProcessingException

from yieldsat.bridge import backend, children, installer, steps, systems
from yieldsat.core.common.paths import data_folder
from yieldsat.ui.setup import SetupDialog

PYTHON = Path(os.environ["YIELDSAT_PYTHON"])
VERSIONS = ("1.0+cpu", "2.0+cpu")  # with a build's name, as PyTorch's have
PIECES = 40
SELF_TEST = """
import json, bulky
print(json.dumps({"python": "3.11", "device": "cpu", "bulky": bulky.version}))
"""


def metadata(version):
    return f"Metadata-Version: 2.1\nName: bulky\nVersion: {version}\n"


def wheel(version):
    stream, about = io.BytesIO(), f"bulky-{version}.dist-info"
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("bulky/__init__.py", f"version = {version!r}")
        archive.writestr("bulky/weights", bytes(2 << 20))  # uv announces only large downloads.
        archive.writestr(f"{about}/METADATA", metadata(version))
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{about}/RECORD", "")
    return stream.getvalue()


class Index(BaseHTTPRequestHandler):
    """Sends a wheel in pieces, with the server's `pause` after each."""

    def do_GET(self):
        if self.path == "/bulky/":
            link = '<a href="/bulky-{}-py3-none-any.whl" data-core-metadata="true" data-size="{}">'
            links = (f"{link.format(version, len(wheel(version)))}</a>" for version in VERSIONS)
            self.send("".join(links).encode())
        elif self.path.endswith(".metadata"):
            self.send(metadata(self.path.split("-")[1]).encode())
        elif self.path.endswith(".whl"):
            self.send(wheel(self.path.split("-")[1]), self.server.pause)
        else:
            self.send_error(404)

    def send(self, content, pause=0):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        size = len(content) // PIECES + 1
        with suppress(ConnectionError):
            for start in range(0, len(content), size):
                self.wfile.write(content[start : start + size])
                self.server.closing.wait(pause)


@pytest.fixture
def index(provider, tmp_path, monkeypatch):
    monkeypatch.delenv("YIELDSAT_PYTHON")
    monkeypatch.setenv("YIELDSAT_DATA_HOME", str(tmp_path / "Daten é"))
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setattr(backend, "PROJECT_FILE", tmp_path / "pyproject.toml")
    monkeypatch.setattr(backend, "PINS_FILE", tmp_path / "constraints.txt")
    backend.PROJECT_FILE.write_text('[project]\ndependencies = [\n    "bulky>=1.0",\n]\n')
    monkeypatch.setattr(backend, "command", lambda python, _: [python, "-I", "-c", SELF_TEST])
    monkeypatch.setattr(installer, "get_uv", lambda *_: PYTHON.with_stem("uv"))
    monkeypatch.setattr(systems, "nvidia_driver", lambda _: None)
    monkeypatch.setattr(steps, "NEWS_SECONDS", 0.2)
    with ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:
        server.pause, server.closing = 0, threading.Event()
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


def test_a_download_may_outlast_the_workers_silence_and_uvs_timeout(index, run, monkeypatch):
    monkeypatch.setattr(children, "SILENCE_SECONDS", 2)
    monkeypatch.setattr(installer, "STALL_SECONDS", 2)
    index.pause = 6 / PIECES
    run("install_backend", PYTHON=str(PYTHON))
    assert backend.live_installation().report["bulky"] == "2.0+cpu"
    assert re.search(r"for \d+ min \d+ s. Downloading bulky \(2.0MiB\)", run.feedback.textLog())


def test_a_dead_connection_ends_with_advice(index, run, monkeypatch):
    monkeypatch.setattr(installer, "STALL_SECONDS", 1)
    monkeypatch.setenv("UV_HTTP_RETRIES", "1")
    index.pause = 600
    with pytest.raises(QgsProcessingException, match=r"brought nothing.*Check the connection"):
        run("install_backend", PYTHON=str(PYTHON))
    assert not list(data_folder().glob("b-*"))


def test_the_dialog_shows_a_silent_download_and_cancels_it(index, wait_until):
    index.pause = 600
    dialog = SetupDialog()
    dialog.python.setFilePath(str(PYTHON))
    dialog.install.click()
    wait_until(lambda: "Downloading bulky" in dialog.status.text())
    dialog.stop.click()
    wait_until(dialog.install.isEnabled)
    assert dialog.status.text() == "Cancelled."
    assert not list(data_folder().glob("b-*"))
    dialog.deleteLater()


def test_the_pins_decide_within_a_range(index, run):
    backend.PINS_FILE.write_text("bulky==1.0\n")
    run("install_backend", PYTHON=str(PYTHON))
    assert backend.live_installation().report["bulky"] == "1.0+cpu"
