"""Farmer's words for what a farm's records hold as codes."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from ...reporting.language import (
    day_text,
    is_english,
    listed,
    number,
    percent,
    tr,
    tr_noop,
    tr_plural,
)
from ...reporting.units import ReportUnits

Data = Mapping[str, Any]  # of a `Remark`

SIMULATED = tr_noop("These figures rest on simulated data.")
OTHER_RULES = tr_noop("Other rules")
REASONS = {
    "position": tr_noop("No valid position"),
    "time": tr_noop("Faulty time"),
    "moisture": tr_noop("Faulty moisture"),
    "header_up": tr_noop("Header up"),
    "standing": tr_noop("Standing still"),
    "no_yield": tr_noop("No reading"),
    "zero_yield": tr_noop("Zero yield"),
    "crop_maximum": tr_noop("Impossibly high"),
    "three_sigma": tr_noop("Extreme yield"),
    "outside_boundary": tr_noop("Outside the field"),
    "turn": tr_noop("Turning"),
    "pass_start": tr_noop("Start of a pass"),
    "pass_end": tr_noop("End of a pass"),
    "speed": tr_noop("Too slow or fast"),
    "speed_change": tr_noop("Change of speed"),
    "narrow_swath": tr_noop("Header partly empty"),
    "overlap": tr_noop("Cut twice"),
    "local_outlier": tr_noop("Unlike its neighbours"),
    "excluded": tr_noop("Excluded by hand"),
}
_UNFAMILIAR = tr_noop("The crop looks unlike those that the prediction has learnt from.")
FLAGS = {
    "simulated_model": tr_noop("The prediction has learnt from simulated harvests."),
    "trained_on": tr_noop("The prediction has learnt from this very harvest, which flatters it."),
    "unseen_region": tr_noop("The prediction has learnt from other farms, and not from this one."),
    "no_skill": tr_noop("In tests, the prediction was no better than an average of past yields."),
    "no_interval": tr_noop("It is not known how far off the prediction may be."),
    "no_scene": tr_noop("No clear satellite image shows this season's crop."),
    "few_scenes": tr_noop("Only a few clear satellite images show this season's crop."),
    "long_gap": tr_noop("There has been no clear satellite image since {day}."),
    "never_seen": tr_noop("Clouds always hid {share} of the field, which counts like the rest."),
    "novel": _UNFAMILIAR,
    "far": _UNFAMILIAR,
    "short_past": tr_noop("Few past years of this crop are known, so the interval is a rough one."),
    "thin_canopy": tr_noop("The crop is far thinner than usual. Check that it is standing."),
    "bare_ground": tr_noop("Part of the field is bare or very thin, which lowers the prediction."),
    "lost_harvest": tr_noop("The harvest of {year} was so small that the prediction ignores it."),
    "unseen_year": tr_noop(
        "Without images of earlier years, the prediction cannot tell a poor year from a good one."
    ),
    "missing_input": tr_noop("Some data on weather, soil or terrain were missing."),
    "other_seeding": tr_noop("The crop seems to have been sown about {day}, and not as assumed."),
    "green_at_seeding": tr_noop("The field was green on the assumed sowing date. Check that date."),
    "unlike_crop": tr_noop("The field did not green up as this crop does. Check crop and dates."),
}
SOURCES = {
    "model": tr_noop("a model that has learnt from yield maps"),
    "imagery": tr_noop("this season's satellite images"),
    "typical_yield": tr_noop("a typical yield of {amount}"),
    "other_harvests": tr_noop("harvests of other fields"),
    "canopy": tr_noop("this season's canopy ({change})"),
    "canopy_of_fields": tr_noop("its canopy against that of other fields"),
}
# The notices that the data's licences ask for. Others stay as their owners worded them.
CREDITS = (
    tr_noop("Contains modified Copernicus Sentinel data"),
    tr_noop("Soil data from SoilGrids 2.0 by ISRIC – World Soil Information (CC BY 4.0)."),
    tr_noop("Heights from NASA's Shuttle Radar Topography Mission, distributed by OpenTopography."),
    tr_noop(
        "Weather data by Open-Meteo.com (CC BY 4.0), from ERA5 of the Copernicus Climate Change "
        "Service."
    ),
    tr_noop(
        "Weather data from the POWER project of NASA Langley Research Center (MERRA-2, CC BY 4.0)."
    ),
    tr_noop("Simulated by YieldSAT; not a measurement."),
    tr_noop("From the YieldSAT dataset, for non-commercial and academic use."),
)


def credit_text(attribution: str) -> str:
    for phrase in CREDITS:
        attribution = attribution.replace(phrase, tr(phrase))
    return attribution


def flag_texts(record: Data, units: ReportUnits) -> list[str]:
    """A forecast's flags. Records of format 1 hold them only as English text."""
    coded, texts = record.get("remarks", {}).get("flags", []), []
    for flag, data in zip_longest(record.get("flags", []), coded):
        if data and data["code"] in FLAGS:
            texts.append(tr(FLAGS[data["code"]], **_values(data, units)))
        elif is_english():
            texts.append(f"About the prediction: {flag}.")
        else:
            texts.append(tr("There are reservations about this prediction. Ask your adviser."))
    return list(dict.fromkeys(texts))


def basis_texts(record: Data, units: ReportUnits) -> list[str]:
    """What a forecast rests on."""
    basis = record.get("remarks", {}).get("basis", {})
    level, pattern = (
        [_source(part, units) for part in basis.get(name, [])] for name in ("level", "pattern")
    )
    if not (level and all(level) and all(pattern)):
        return [record["basis"]] if is_english() and record.get("basis") else []
    texts = [tr("The prediction rests on {sources}.", sources=listed(level))]
    if pattern:
        texts.append(tr("The predicted map rests on {sources}.", sources=listed(pattern)))
    elif "pattern" in basis:
        texts.append(tr("Nothing is known yet of differences within the field."))
    return texts


def skill_text(skill: Data, units: ReportUnits) -> str:
    """How far off a forecast was on harvests that it had not learnt from."""
    templates = {
        "field_rmse": tr_noop(
            "In tests on past harvests, the prediction was typically off by {amount} for a whole "
            "field."
        ),
        "pixel_rmse": tr_noop("For a single spot on the map, it was typically off by {amount}."),
        "past_average_rmse": tr_noop("An average of past yields was off by {amount} a field."),
    }
    texts = [
        tr(template, amount=units.yield_with_unit(skill[name]))
        for name, template in templates.items()
        if skill.get(name) is not None
    ]
    return " ".join(texts) or tr("The prediction has not been tested against past harvests.")


def _source(data: Data, units: ReportUnits) -> str:
    count = data.get("count", 0)
    match data["code"]:
        case "harvests":
            text = tr_plural(
                "{count} past harvest of this field", "{count} past harvests of this field", count
            )
            if others := data["other_crops"]:
                text += f" ({tr('{count} of another crop', count=number(others))})"
            return text
        case "past_maps":
            return tr_plural("{count} earlier yield map", "{count} earlier yield maps", count)
        case "past_imagery":
            return tr_plural(
                "images of {count} earlier season", "images of {count} earlier seasons", count
            )
    return tr(SOURCES.get(data["code"], ""), **_values(data, units))


def _values(data: Data, units: ReportUnits) -> dict[str, str]:
    return {
        "day": day_text(data["day"]) if "day" in data else "",
        "year": str(data.get("year", "")),
        "share": percent(data.get("share", 0)),
        "change": percent(data.get("change", 0), signed=True),
        "amount": units.yield_with_unit(data.get("t_ha", 0)),
    }
