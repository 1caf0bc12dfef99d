"""A shell script that stands in for uv and for the Python that it builds."""

from yieldsat.core.common.paths import data_folder

STAND_IN = """#!/bin/sh
echo "$*" >> '{folder}/calls'
case "$1" in
    venv) for word; do case "$word" in */b-*) mkdir "$word/bin"; cp "$0" "$word/bin/python";; esac; done;;
    pip) . '{folder}/pip';;
    -I) . '{folder}/self_test';;
esac
"""  # noqa: E501
PASSED = 'echo \'{"python": "3.11", "device": "cpu"}\''


class Source:
    """Where uv comes from, and what its steps do."""

    def __init__(self, folder):
        self.folder = folder
        self.requests = []
        self.program = STAND_IN.format(folder=folder).encode()
        self.set(pip="", self_test=PASSED, calls="")

    def set(self, **scripts):
        for name, text in scripts.items():
            (self.folder / name).write_text(text)

    def add_nvidia_smi(self, script="echo 580.88"):
        self.set(**{"nvidia-smi": f"#!/bin/sh\n{script}\n"})
        (self.folder / "nvidia-smi").chmod(0o700)

    def builds(self):
        return [line.split()[-1] for line in self.calls("--torch-backend")]

    def calls(self, word):
        return [line for line in (self.folder / "calls").read_text().splitlines() if word in line]


def installations():
    return sorted(data_folder().glob("b-*/bin/python"))


def folders():
    return sorted(data_folder().glob("b-*"))
