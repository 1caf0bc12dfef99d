"""From a folder of harvester logs to the seasons of a farm and their yield maps."""
