"""Building the backend beside the live one, testing it, and only then switching to it."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from ..core.common.paths import data_folder
from . import backend, cleanup, storage, systems
from .backend import Installation
from .errors import BackendError
from .reporter import Reporter
from .steps import NETWORK_FAULTS, InstallStep, StepError
from .uv import get_uv
from .workers import Workers

# uv gives up on a connection that brings nothing for this long, after its retries.
STALL_SECONDS = 120

Report = dict[str, str]


class Installer:
    def __init__(
        self,
        reporter: Reporter,
        proxy: Mapping[str, str],
        *,
        torch: str,
        wheels: Path | None,
        python: Path | None,
    ) -> None:
        self.reporter, self.torch, self.wheels, self.user_python = reporter, torch, wheels, python
        self.cache = data_folder() / "uv"
        self.folders: list[Path] = []
        self.variables = {
            **proxy,
            "UV_CACHE_DIR": str(self.cache),
            "UV_PYTHON_INSTALL_DIR": str(data_folder() / "pythons"),
            "UV_SYSTEM_CERTS": "1",
            "UV_HTTP_TIMEOUT": str(STALL_SECONDS),
            "UV_NO_WRAP": "1",
            "NO_COLOR": "1",
        }

    def install(self, workers: Workers) -> Installation:
        with storage.install_lock():
            try:
                python, report = self._try_user_python() or self._build()
                plots = self._add_pyqtgraph(python)
                uses = [str(path) for path in (python, plots, self.user_python) if path]
                installation = Installation(str(python), plots, uses, report)
                installation.go_live()
            except BaseException:
                # The cache stays, so that the next attempt downloads nothing twice.
                for folder in self.folders:
                    storage.remove(folder)
                raise
            self.reporter.advance(0.98, "Tidying up")
            storage.remove(self.cache)
        workers.retire_idle()
        cleanup.tidy()
        if fault := report.get("gpu_fault"):
            self.reporter.warn(f"The graphics card failed its test: {fault}")
        self.reporter.advance(1, f"The backend is ready, and will run on: {report['device']}")
        if os.environ.get(backend.PYTHON_VARIABLE):
            self.reporter.warn(f"It is not used while {backend.PYTHON_VARIABLE} is set.")
        return installation

    def _try_user_python(self) -> tuple[Path, Report] | None:
        """The user's interpreter, if it can run the tools as it is."""
        if self.user_python is None:
            return None
        try:
            return self.user_python, self._self_test(self.user_python, 0.0)
        except BackendError as error:
            reason = error.details.rpartition("\n")[2] or error
            self.reporter.info(
                f"`python` cannot run the tools as it is ({reason}). Building on it."
            )
            return None

    def _build(self) -> tuple[Path, Report]:
        if self.wheels:  # They may be the user's own builds, for any system.
            python = self._new_environment()
            return python, self._install_packages(python)
        systems.check_system()
        driver = self.torch == "auto" and systems.nvidia_driver(self.reporter.cancelled)
        if driver and (built := self._build_for_nvidia(driver)):
            return built
        python = self._new_environment()
        return python, self._install_packages(python, "--torch-backend", "cpu")

    def _build_for_nvidia(self, driver: str) -> tuple[Path, Report] | None:
        # Without a stated driver, uv would also pick builds for Intel's and AMD's graphics.
        self.variables["UV_CUDA_DRIVER_VERSION"] = driver
        python = self._new_environment()
        try:
            report = self._install_packages(python, "--torch-backend", "auto")
            if "gpu_fault" not in report:
                return python, report
            fault = report["gpu_fault"]
        except StepError as error:
            if any(sign in error.details for sign in NETWORK_FAULTS):
                raise  # A dropped connection must not cost a working GPU backend.
            fault = error.cause
        self.reporter.warn(
            f"PyTorch's build for the graphics card failed ({fault}). Taking the processor's."
        )
        storage.remove(self.folders.pop())
        return None

    def _new_folder(self) -> Path:
        self.folders.append(storage.new_folder())
        return self.folders[-1]

    def _new_environment(self) -> Path:
        folder = self._new_folder()
        base: list[str | Path] = ["--python", self.user_python or backend.PYTHON_VERSION]
        if not (self.user_python or self.wheels):
            base.append("--managed-python")  # The system's Python may be upgraded or removed.
        self._uv(0.1, "Setting up Python", "venv", "--no-project", *base, folder)
        return folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

    def _install_packages(self, python: Path, *options: str) -> Report:
        packages = ["-r", self._write_list("requirements.txt", backend.dependencies())]
        if pins := backend.pins():
            packages += ["-c", self._write_list("constraints.txt", pins)]
        self._pip(0.2, "Installing packages", python, "--compile-bytecode", *packages, *options)
        return self._self_test(python, 0.85)

    def _write_list(self, name: str, lines: Iterable[str]) -> str:
        """Write a file for uv and return its URL, because uv splits some paths at spaces."""
        (self.cache / name).write_text("\n".join(lines), "utf-8")
        return (self.cache / name).as_uri()

    def _add_pyqtgraph(self, python: Path) -> str:
        """Install it even if this QGIS has it, because another that shares the backend may not."""
        needed = not backend.qgis_has_pyqtgraph()
        if python == self.user_python and not needed:
            return ""  # Then the user's own Python needs no download at all.
        folder = str(self._new_folder())
        # Without dependencies: a second numpy would break QGIS.
        packages = ["--no-deps", "--target", folder, *backend.PLOT_PACKAGES]
        try:
            self._pip(0.95, "Installing pyqtgraph", python, *packages)
        except BackendError as error:
            if needed:
                self.reporter.warn(f"The tools will work, but not the time-series dock. {error}")
            return ""
        return folder

    def _self_test(self, python: Path, fraction: float) -> Report:
        step = InstallStep(self.reporter, fraction, "Testing the backend")
        for line in reversed(step.run(backend.command(python, "self_test"), self.variables)):
            if line.startswith('{"python"'):
                return json.loads(line)
        raise BackendError(f"{python} is not a Python interpreter.")

    def _pip(self, fraction: float, text: str, python: Path, *packages: str) -> None:
        source = ["--no-index", "--find-links", str(self.wheels)] if self.wheels else []
        options = ["--python", str(python), "--only-binary", ":all:", *source]
        self._uv(fraction, text, "pip", "install", *options, *packages)

    def _uv(self, fraction: float, text: str, *arguments: str | Path) -> None:
        offline = ["--offline"] if self.wheels else []
        command = [self._uv_program, *arguments, *offline]
        # uv prints nothing during a download, and notices a dead connection itself.
        InstallStep(self.reporter, fraction, text).run(command, self.variables, may_be_silent=True)

    @cached_property
    def _uv_program(self) -> Path:
        self.reporter.advance(0.02, "Getting uv")
        return get_uv(self.cache, self.wheels, self.reporter.feedback)
