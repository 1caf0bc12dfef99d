"""Run the backend on Windows CPython under Wine, in a Debian of its own under `.dev/windows`.

Wine enforces Windows's sharing of open files, its path rules and its job objects. It shows nothing
of virus scanners, OneDrive, console windows or MAX_PATH.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from environments import BACKEND_PYTHON, DEV, ROOT, build_once, install_conda, requirements

# Debian 12's Wine 8 cannot load torch, safetensors or typst. Debian 13 has Wine 10.
DEBIAN_RELEASE = "trixie"
PYTHON_VERSION = "3.11"

HOME = DEV / "windows"
DEBIAN = HOME / "debian"
DRIVE_C = DEBIAN / "wine" / "drive_c"
PYTHON = DRIVE_C / "python"
VENV = DRIVE_C / "env"
SITE_PACKAGES = VENV / "Lib" / "site-packages"
CHECKOUT = DRIVE_C / "work" / "yieldsat"

# The whole environment of a command inside that Debian.
VARIABLES = {
    "PATH": "/usr/sbin:/usr/bin",
    "HOME": "/root",
    "LANG": "C.UTF-8",
    "WINEPREFIX": "/wine",
    "WINEPATH": r"C:\env\Scripts",
    "WINEDEBUG": "-all",
    # No .NET and no browser, and Microsoft's C library in place of Wine's.
    "WINEDLLOVERRIDES": "mscoree,mshtml=;ucrtbase=n,b",
    "KMP_AFFINITY": "disabled",
    # The checkout's own caches belong to the Linux backend.
    "PYTHONPYCACHEPREFIX": r"C:\cache\python",
    "NUMBA_CACHE_DIR": r"C:\cache\numba",
}

# Only the command sees its mounts, so deleting `.dev` can never reach the checkout or /dev. Every
# process that it starts, Wine's server too, ends when the command or this script does.
UNSHARE = [
    *["setpriv", "--pdeathsig=KILL"],
    *["unshare", "--mount", "--propagation=private", "--pid", "--fork", "--kill-child"],
]

# Arguments: Debian's folder, the checkout, where to mount it, the folder to start in, the command.
# Wine's server keeps its socket in /run, so commands that run at once each have their own.
ENTER = """
root=$1 checkout=$2 mounted=$3 folder=$4
shift 4
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
mount --rbind /sys "$root/sys"
mount -t tmpfs tmpfs "$root/run"
mkdir -p -m 700 "$root/run/user/0"
if [ -d "$mounted" ]; then
    mount --bind "$checkout" "$mounted"
    if [ -d "$checkout/../shared" ]; then
        mount --bind -o ro "$checkout/../shared" "$mounted/../shared"
    fi
fi
chroot "$root" env --chdir="$folder" "$@"
"""

# Wine's services would otherwise inherit the command's output, and hold a pipe open.
WINE = """
{ wineserver --persistent; wine wineboot; } </dev/null >/dev/null 2>&1
wine "$@"
status=$?
wineserver --kill --wait
exit $status
"""

# Windows's clock ticks 64 times a second. Dask waits for five equal readings, which Wine's finer
# clock never gives.
SITE_CUSTOMIZE = """\
import functools, time
time.time = functools.partial(lambda fine: int(fine() * 64) / 64, time.time)
"""


def check_machine() -> None:
    if sys.platform != "linux" or platform.machine() != "x86_64":
        sys.exit("Wine needs Linux on x86-64. On Windows itself, run `dev.py test`.")
    if os.geteuid() != 0:
        sys.exit("Run this as root: it mounts folders, and starts Wine in a chroot.")


def build() -> None:
    """Each step runs once. After an interruption, the unfinished step starts again."""
    build_once(DEBIAN, DEBIAN_RELEASE, _install_debian)
    build_once(DRIVE_C, DEBIAN_RELEASE, _install_wine)
    build_once(PYTHON, PYTHON_VERSION, _install_python)
    build_once(VENV, repr([PYTHON_VERSION, SITE_CUSTOMIZE, requirements()]), _install_backend)


def run_tutorial() -> int:
    """Give each command of the tutorial to Windows's shell, as it is written there."""
    text = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    blocks = re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    commands = "".join(blocks).splitlines()
    if not commands:
        sys.exit("docs/tutorial.md has no commands.")
    script = "".join(f"{command}\n@if %errorlevel% neq 0 exit 1\n" for command in commands)
    with tempfile.TemporaryDirectory(prefix="tutorial-", dir=DRIVE_C) as folder:
        Path(folder, "tutorial.bat").write_text(script, "utf-8", newline="\r\n")
        return _wine("cmd", "/c", "tutorial.bat", folder=Path(folder)).returncode


def run_pytest(arguments: Sequence[str]) -> int:
    options = ["-q", "--ignore=tests/desktop", "-o", "testpaths=tests"]
    options += ["-o", r"cache_dir=C:\cache\pytest"]
    return _wine("python", "-m", "pytest", *options, *arguments, folder=CHECKOUT).returncode


def _install_debian() -> None:
    if not shutil.which("debootstrap"):
        sys.exit("debootstrap is missing. Install it with `apt-get install debootstrap`.")
    mirror = _debian_mirror()
    if DEBIAN.exists():
        shutil.rmtree(DEBIAN)
    DEBIAN.mkdir(parents=True)
    debootstrap = ["debootstrap", "--variant=minbase", DEBIAN_RELEASE, DEBIAN, mirror]
    subprocess.run([*UNSHARE, *debootstrap], check=True, stdout=subprocess.DEVNULL)
    shutil.copy("/etc/hosts", DEBIAN / "etc")


def _debian_mirror() -> str:
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    mirrors = shutil.which("apt-get") and subprocess.check_output(query, text=True).split()
    if not mirrors:
        sys.exit("apt knows no Debian mirror. Add one to its sources, and run `apt-get update`.")
    return mirrors[0]


def _install_wine() -> None:
    script = """
        export DEBIAN_FRONTEND=noninteractive
        dpkg --configure --pending
        apt-get update
        apt-get install --yes --no-install-recommends wine wine64
        apt-get clean
        wine wineboot --init 2>&1
        wineserver --wait
    """
    _debian("sh", "-ec", f"exec </dev/null >/dev/null\n{script}").check_returncode()
    for mount_point in (CHECKOUT, CHECKOUT.with_name("shared")):
        mount_point.mkdir(parents=True, exist_ok=True)


def _install_python() -> None:
    shutil.rmtree(PYTHON, ignore_errors=True)
    install_conda(PYTHON, f"python {PYTHON_VERSION}.*", "--platform", "win-64")
    # To Windows, `lib` and `Lib` are one folder.
    shutil.rmtree(PYTHON / "lib", ignore_errors=True)


def _install_backend() -> None:
    """Install the versions that the packaged plugin pins, and the project as editable."""
    if not (VENV / "Scripts" / "pip.exe").exists():
        _wine(r"C:\python\python.exe", "-m", "venv", r"C:\env").check_returncode()
    (SITE_PACKAGES / "sitecustomize.py").write_text(SITE_CUSTOMIZE, "utf-8")
    pins = HOME / "constraints.txt"
    ask = [BACKEND_PYTHON, "-c", "import package; print(package.pins())"]
    pins.write_bytes(subprocess.check_output(ask, cwd=ROOT / "scripts"))
    # Linux's uv downloads, so that Wine needs no network, proxy or certificates.
    uv = [BACKEND_PYTHON, "-m", "uv", "pip", "install", "--quiet", "--system-certs"]
    uv += ["--python-platform=windows", f"--python-version={PYTHON_VERSION}"]
    uv += ["--target", SITE_PACKAGES, "--constraints", pins]
    subprocess.run([*uv, *requirements(), "editables"], check=True)
    # Windows's pip makes `yieldsat.exe`.
    pip = ["pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    _wine("python", "-m", *pip, "--editable", ".", folder=CHECKOUT).check_returncode()


def _wine(*command: str, folder: Path = DRIVE_C) -> subprocess.CompletedProcess[bytes]:
    return _debian("sh", "-c", WINE, "sh", *command, folder=folder)


def _debian(*command: str, folder: Path = DEBIAN) -> subprocess.CompletedProcess[bytes]:
    places = [DEBIAN, ROOT, CHECKOUT, "/" / folder.relative_to(DEBIAN)]
    variables = [f"{name}={value}" for name, value in VARIABLES.items()]
    clean = ["env", "--ignore-environment", *variables]
    return subprocess.run([*UNSHARE, "sh", "-ec", ENTER, "sh", *places, *clean, *command])
