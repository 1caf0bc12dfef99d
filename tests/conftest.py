import importlib
import os
import socket
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def shared_data():
    """The real public data, which is not part of the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_data_folder(tmp_path_factory):
    """Keep the tests out of the user's own application data."""
    with pytest.MonkeyPatch.context() as patch:
        if not os.environ.get("YIELDSAT_DATA_HOME"):
            patch.setenv("YIELDSAT_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session", autouse=True)
def no_live_services():
    """Point every service at a loopback port that refuses, unless a test sets its own address.

    Processes that the tests start inherit this.
    """
    # QGIS's Python has no package `yieldsat` until the plugin loads.
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "core")
        services = importlib.import_module("common.services")
    with socket.socket() as reserved, pytest.MonkeyPatch.context() as patch:
        reserved.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        for setting in services.SETTINGS:
            patch.delenv(setting.variable, raising=False)
        for setting in services.ADDRESSES:
            patch.setenv(setting.variable, closed)
        patch.setenv(services.ATTEMPTS.variable, "1")
        for name in ("no_proxy", "NO_PROXY"):
            patch.setenv(name, "127.0.0.1,localhost")
        yield closed
