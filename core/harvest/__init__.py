"""From a yield monitor's log to a yield map. Start reading at `pipeline`."""
