"""A season's tonnes in one line: on its map, and on the weighbridge."""

from ...core.farm.season import Season
from ...core.farm.weighed import Verdict, credible_tonnes, is_scaled_to, weighed_tonnes
from ..units import display_units

OBJECTIONS = {
    Verdict.LACKS_LOADS: "loads may be missing",
    Verdict.TOO_FAR: "it is too far from the map",
    Verdict.MORE_GROUND: "it may cover more ground than was logged",
}


def tonnes_line(season: Season) -> str:
    record, weighed = season.record("yield"), weighed_tonnes(season)
    parts = []
    if mapped := record.get("mapped_tonnes"):
        units = display_units(season, record.get("moisture_basis"))
        area = f"{units.area_text(mapped / record['mean'])} {units.area_unit}"
        parts.append(f"Map: {units.amount_text(mapped)} {units.amount_unit} on {area}.")
    if weighed is None:
        return " ".join([*parts, "Not weighed."]) if parts else ""
    if is_scaled_to(record, weighed):
        use = f", which scaled the map × {record['scale_factor']:.3f}"
    elif credible_tonnes(season) is not None:
        use = ", which counts, but did not scale the map" * season.has("yield")
    else:
        objection = OBJECTIONS.get(record.get("weighing", {}).get("verdict"))
        use = f", not used: {objection or 'it does not fit the map'}"
    units = display_units(season)
    return " ".join([*parts, f"Weighed: {units.amount_text(weighed)} {units.amount_unit}{use}."])
