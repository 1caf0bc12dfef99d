"""Build the plugin's ZIP, and refuse one that plugins.qgis.org would: package.py [FOLDER]."""

import configparser
import importlib.metadata
import json
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parent.parent
FILES = ["*.py", "LICENSE", "README.md", "metadata.txt", "pyproject.toml", "resources.qrc"]
BUILD_FILES = ["py.typed", "scripts/build_hook.py"]  # so that pip can install the unpacked plugin
FOLDERS = ["bridge", "core", "processing_provider", "resources", "ui"]

MAX_BYTES = 25_000_000
REQUIRED_METADATA = [
    "name",
    "description",
    "about",
    "version",
    "qgisMinimumVersion",
    "author",
    "email",
    "tracker",
    "repository",
]
# Bandit's findings that the site lets an uploader skip, and why they do not apply.
WAIVED = {
    "B101": "asserts only narrow types",
    "B311": "random numbers simulate farms and spread retries; none is a secret",
    "B404": "the backend is a child process",
    "B405": "ElementTree only builds XML; defusedxml parses it",
    "B603": "children get a list of arguments, and no shell",
}


def contents() -> dict[str, bytes]:
    patterns = [*FILES, *BUILD_FILES, *(f"{folder}/**/*" for folder in FOLDERS)]
    paths = [path for pattern in patterns for path in ROOT.glob(pattern) if path.is_file()]
    files = {
        path.relative_to(ROOT).as_posix(): path.read_bytes()
        for path in sorted(paths)
        if "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    return files | {
        "constraints.txt": pins().encode(),
        ".bandit": f"[bandit]\nskips = {','.join(WAIVED)}\n".encode(),
    }


def pins() -> str:
    """The versions that the tests ran on, for all direct and indirect dependencies."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    pending, versions = list(project["dependencies"]), {}
    while pending:
        needed = Requirement(pending.pop())
        name = canonicalize_name(needed.name)
        if name not in versions and (not needed.marker or needed.marker.evaluate({"extra": ""})):
            # What follows a + names a build, which the installer picks for the hardware.
            versions[name] = importlib.metadata.version(name).partition("+")[0]
            # PyTorch's own dependencies differ from build to build.
            pending += [] if name == "torch" else importlib.metadata.requires(name) or []
    return "".join(f"{name}=={version}\n" for name, version in sorted(versions.items()))


def metadata_of(files: Mapping[str, bytes]) -> Mapping[str, str]:
    parser = configparser.ConfigParser()
    parser.read_string(files["metadata.txt"].decode())
    return parser["general"]


def objections(files: Mapping[str, bytes]) -> Iterator[str]:
    metadata = metadata_of(files)
    yield from (f"metadata.txt lacks {key}" for key in REQUIRED_METADATA if not metadata.get(key))
    yield from (f"{name} is binary" for name, data in files.items() if b"\0" in data)
    if sum(map(len, files.values())) > MAX_BYTES:
        yield f"The plugin is larger than {MAX_BYTES:,} bytes"
    yield from _bandit({name: data for name, data in files.items() if name.endswith(".py")})


def _bandit(files: Mapping[str, bytes]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        command = [sys.executable, "-m", "bandit", "-qr", ".", "-fjson", "-s", ",".join(WAIVED)]
        output = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    report = json.loads(output[output.index("{") :])
    return [f"{error['filename']}: {error['reason']}" for error in report["errors"]] + [
        f"{issue['filename']}:{issue['line_number']}: {issue['test_id']} {issue['issue_text']}"
        for issue in report["results"]
    ]


def write_zip(files: Mapping[str, bytes], folder: Path) -> Path:
    """The same files give the same bytes. QGIS cannot load a folder with a dotted name."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"yieldsat-{metadata_of(files)['version']}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(f"yieldsat/{name}")
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path


def main(folder: Path = ROOT / "dist") -> None:
    files = contents()
    if found := list(objections(files)):
        sys.exit("\n".join(found))
    if any("example.org" in value for value in metadata_of(files).values()):
        print("Before an upload, replace the example.org values in metadata.txt.", file=sys.stderr)
    print(write_zip(files, folder))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
