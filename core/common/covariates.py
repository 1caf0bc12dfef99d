"""The names and units of what a season holds besides imagery."""

WEATHER = {"temp_mean": "°C", "temp_max": "°C", "temp_min": "°C", "precipitation": "mm"}

SOIL_PROPERTIES = {
    "soc": "g/kg",
    "nitrogen": "g/kg",
    "cec": "cmol(c)/kg",
    "clay": "%",
    "silt": "%",
    "sand": "%",
    "phh2o": "pH",
    "cfvo": "vol%",
}
SOIL_DEPTHS = ("0-5", "5-15", "15-30", "30-60", "60-100", "100-200")
SOIL = {f"{name}_{depth}": unit for name, unit in SOIL_PROPERTIES.items() for depth in SOIL_DEPTHS}
# (95th − 5th percentile) / median
SOIL_UNCERTAINTY = {f"{name}_uncertainty": "ratio" for name in SOIL}
SOIL_LAYERS = SOIL | SOIL_UNCERTAINTY
# SoilGrids stores each layer as integers, which are these multiples of the units above.
SOILGRIDS_SCALES = {
    f"{name}{suffix}": 100 if name.startswith("nitrogen") and not suffix else 10
    for name in SOIL
    for suffix in ("", "_uncertainty")
}

TERRAIN = {"dem": "m", "slope": "degree", "aspect": "degree", "curvature": "1/100 m", "twi": "1"}
