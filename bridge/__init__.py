"""QGIS's connection to the backend: installing it, starting workers and talking to them."""
