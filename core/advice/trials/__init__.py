"""Comparing yield between treatments, with intervals that respect the layout."""
