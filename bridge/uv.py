"""Getting uv, which fetches Python and installs the backend's packages."""

import hashlib
import io
import sys
import tarfile
import zipfile
from pathlib import Path, PurePosixPath

from qgis.core import QgsBlockingNetworkRequest, QgsFeedback
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkRequest

from ..core.common.errors import InputError
from ..core.common.files import atomic
from .errors import BackendError, CancelledError
from .systems import this_system

VERSION = "0.12.9"
RELEASES = "https://github.com/astral-sh/uv/releases/download"
PROGRAM = "uv.exe" if sys.platform == "win32" else "uv"

# The systems for which PyTorch has wheels.
ARCHIVES = {
    ("Windows", "AMD64"): (
        "uv-x86_64-pc-windows-msvc.zip",
        "sha256:ddbfcee1ac615a0499f6aa97b5ec8ebdf3ee4a7714a48055ec2ba0030e3cf810",
    ),
    ("Darwin", "arm64"): (
        "uv-aarch64-apple-darwin.tar.gz",
        "sha256:301f72afaf54060f92da7016cb0115bd077f43a9c8e39c1d8170a0bac80fd398",
    ),
    ("Linux", "x86_64"): (
        "uv-x86_64-unknown-linux-gnu.tar.gz",
        "sha256:ec7a99cd05e0cd7f80243f135ce1361c76835cb0ee60055d14d20eba8eba1460",
    ),
    ("Linux", "aarch64"): (
        "uv-aarch64-unknown-linux-gnu.tar.gz",
        "sha256:c36fe17937ff6bd16dc42fc13854b5465999fcab2efe0af559381e945e3c6001",
    ),
}


def get_uv(folder: Path, wheels: Path | None, feedback: QgsFeedback) -> Path:
    """Put the program into `folder`, from its wheel or else from its makers' release."""
    program = _unpack(_wheel(wheels) if wheels else _download(feedback))
    with atomic(folder / PROGRAM) as temporary:
        temporary.write_bytes(program)
        temporary.chmod(0o700)
    return folder / PROGRAM


def _wheel(wheels: Path) -> bytes:
    for path in wheels.glob("uv-*.whl"):
        return path.read_bytes()
    raise InputError(f"`wheels` holds no wheel of uv: {wheels}")


def _download(feedback: QgsFeedback) -> bytes:
    if this_system() not in ARCHIVES:
        raise BackendError("Set-up has no uv for this system. Give its wheel in `wheels`.")
    name, checksum = ARCHIVES[this_system()]
    address = f"{RELEASES}/{VERSION}/{name}"
    request = QgsBlockingNetworkRequest()
    status = request.get(QNetworkRequest(QUrl(address)), True, feedback)
    if feedback.isCanceled():
        raise CancelledError
    if status != QgsBlockingNetworkRequest.ErrorCode.NoError:
        raise BackendError(
            f"Cannot download {address}: {request.errorMessage()}. Check the connection and "
            "the proxy in QGIS's network options, or install offline from `wheels`."
        )
    archive = bytes(request.reply().content())
    if f"sha256:{hashlib.sha256(archive).hexdigest()}" != checksum:
        raise BackendError(f"{address} arrived with the wrong checksum, and was not used.")
    return archive


def _unpack(archive: bytes) -> bytes:
    """Read the program from the archive. Nothing is written under a name from the archive."""
    stream = io.BytesIO(archive)
    if archive.startswith(b"\x1f\x8b"):
        with tarfile.open(fileobj=stream) as tar:
            for member in tar:
                if PurePosixPath(member.name).name == PROGRAM and (file := tar.extractfile(member)):
                    return file.read()
    elif zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as zipped:
            for name in zipped.namelist():
                if name.rpartition("/")[2] == PROGRAM:
                    return zipped.read(name)
    raise InputError("The wheel of uv in `wheels` is damaged, or is for another system.")
