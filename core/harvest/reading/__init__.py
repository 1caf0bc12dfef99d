"""Harvester files of any make, as points in metric units.

`finding` and `opening` get tables out of files, `vocabulary` gives their columns roles, and `log`
settles positions, times, units and the wet yield, keeping the evidence for each.
"""

from .discovery import find_logs
from .files import read_logs
from .log import Log
from .overrides import Overrides
from .raw_log import ColumnEvidence, NotALog

__all__ = ["Evidence", "Log", "NotALog", "Overrides", "find_logs", "read_parts"]
