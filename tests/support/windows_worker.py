"""A worker that cannot replace what the process named by its argument has open."""

import sys

import pytest
from sharing import obey_windows_sharing

from yieldsat.core import worker

obey_windows_sharing(pytest.MonkeyPatch(), sys.argv[1])
worker.main()
