"""Distribution shift: whether countries, crops, years and regions differ."""
