"""Opening HDF5 files through Python streams."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from ..common.files import atomic


@contextmanager
def read_hdf5(path: Path) -> Iterator[h5py.File]:
    """Given a stream, HDF5 takes no file lock and does not mind who else has the file open."""
    with path.open("rb", buffering=0) as stream, h5py.File(stream, "r") as file:
        yield file


@contextmanager
def hdf5_stream(path: Path) -> Iterator[io.FileIO]:
    """A stream for h5py or h5netcdf, which becomes `path` once the block has succeeded.

    HDF5 crashes the process after a failed write, as on a full disk. So the stream hides the error
    from it, and raises it after the file has been closed.
    """
    with atomic(path) as temporary, _Stream(temporary, "w+") as stream:
        try:
            yield stream
        finally:
            if stream.fault:
                raise stream.fault


class _Stream(io.FileIO):
    fault: OSError | None = None

    def write(self, content: Any) -> int:
        rest = whole = memoryview(content).cast("B")
        try:
            while rest and not self.fault:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.fault = error.with_traceback(None)
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.fault = error.with_traceback(None)
            return 0
