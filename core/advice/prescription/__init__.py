"""Variable-rate prescriptions, as shapefiles and ISOXML task data."""
