"""What a farm's seasons are called in the dataset's formats, which number farms and fields."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from ..farm.season import Season
from . import layout


@dataclass(frozen=True)
class NamedSeason:
    season: Season
    name: str
    country: str  # as a folder
    provider: str
    farm: str

    @property
    def seeding_type(self) -> str:
        season = self.season
        assert season.harvest_date
        days = (season.harvest_date - season.seeding_date).days
        return f"{days} days before harvest" if season.seeding_assumed else layout.SOWN_AS_REPORTED


def name_seasons(seasons: Sequence[Season], provider: str) -> dict[str, NamedSeason]:
    """By season id. A season that came from the dataset keeps its name."""
    records = {season.id: season.record(layout.RECORD) for season in seasons}
    imported_names = " ".join(record.get("name", "") for record in records.values())
    taken = re.findall(r"_field(\d+)_", imported_names)
    numbers = count(max(map(int, taken), default=0) + 1)
    farms = _farms(seasons)
    named = {}
    for season in seasons:
        record, country = records[season.id], layout.name_part(season.country)
        farm = farms[season.country, season.region]
        supplier = record.get("metadata", {}).get("data_provider") or layout.name_part(provider)
        parts = (country, supplier, farm, f"field{next(numbers)}", layout.name_part(season.crop))
        name = season.id if record else f"{'_'.join(parts)}_{season.year}"
        named[season.id] = NamedSeason(season, name, country, supplier, farm)
    return named


def _farms(seasons: Sequence[Season]) -> dict[tuple[str, str], str]:
    places = sorted({(season.country, season.region) for season in seasons})
    farms = {place: place[1] for place in places if re.fullmatch(r"farm\d+", place[1])}
    for country, region in places:
        taken = {farm for (other, _), farm in farms.items() if other == country}
        free = (farm for number in count(1) if (farm := f"farm{number}") not in taken)
        farms.setdefault((country, region), next(free))
    return farms
