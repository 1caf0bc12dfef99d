"""Yield data cleaning: flow delay correction, motion filters and outlier removal. See `rules`."""
