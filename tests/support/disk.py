"""A disk that fills up."""

from contextlib import contextmanager

import pytest


@contextmanager
def files_limited_to(size):
    """Let the system refuse to write beyond this many bytes of any file."""
    resource = pytest.importorskip("resource", reason="Windows cannot limit the size of a file")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
