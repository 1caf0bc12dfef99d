"""The two formats in which the YieldSAT dataset is published."""
