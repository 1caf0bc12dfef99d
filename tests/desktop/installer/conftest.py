"""The stand-in for uv, served on loopback."""

import hashlib
import io
import os
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.installer import Source

from yieldsat.bridge import backend, systems, uv


@pytest.fixture
def source(provider, tmp_path, monkeypatch):
    source = Source(tmp_path)
    archive = tmp_path / uv.VERSION / "uv.tar.gz"
    archive.parent.mkdir()
    with tarfile.open(archive, "w:gz") as tar:
        member = tarfile.TarInfo("uv-any/uv")
        member.size = len(source.program)
        tar.addfile(member, io.BytesIO(source.program))
    checksum = f"sha256:{hashlib.sha256(archive.read_bytes()).hexdigest()}"

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            source.requests.append(self.path)

    handler = partial(Handler, directory=tmp_path)
    monkeypatch.delenv("YIELDSAT_PYTHON")
    monkeypatch.setenv("YIELDSAT_DATA_HOME", str(tmp_path / "Daten é"))
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    source.add_nvidia_smi("exit 9")
    monkeypatch.setattr(systems, "NVIDIA_MODULE", tmp_path / "nvidia_module")
    monkeypatch.setattr(backend, "home", lambda: tmp_path / "Profil é" / "yieldsat")
    monkeypatch.setattr(uv, "ARCHIVES", {systems.this_system(): (archive.name, checksum)})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(uv, "RELEASES", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield source
        server.shutdown()
