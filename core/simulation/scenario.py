"""What to simulate: where the fields lie, and what grows on them when."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import shapely
import shapely.affinity

from ..common.crops import find_crop
from ..common.grid import utm_crs
from ..gis.crs import LON_LAT, reproject, transformer
from .random_streams import RandomStream

DAYS_AFTER_HARVEST = 30
FORECAST_LEAD_DAYS = 35


@dataclass(frozen=True)
class Climate:
    lon: float
    lat: float
    temperature: float  # yearly mean, °C
    swing: float  # from that mean to midsummer, °C
    rain: float  # mm a year


CLIMATES = {
    "Germany": Climate(9.6, 51.9, 9.5, 9.0, 680),
    "Argentina": Climate(-62.6, -33.2, 17.0, 7.5, 880),
    "Brazil": Climate(-51.4, -24.2, 20.0, 4.0, 1550),
    "Uruguay": Climate(-57.6, -33.4, 17.5, 6.5, 1150),
}


@dataclass(frozen=True)
class Region:
    name: str
    country: str
    number: int
    stream: RandomStream

    @property
    def climate(self) -> Climate:
        return CLIMATES[self.country]


@dataclass(frozen=True)
class SimulatedField:
    name: str
    region: Region
    boundary: shapely.Polygon  # lon/lat
    stream: RandomStream


@dataclass(frozen=True)
class SeasonPlan:
    """One season before anything has grown."""

    scenario: "Scenario"
    field: SimulatedField
    crop: str
    seeding: date
    harvest: date
    previous_crop: str

    @property
    def standing(self) -> bool:
        return self.harvest.year == self.scenario.standing_year

    @property
    def last_observed(self) -> date:
        days = -FORECAST_LEAD_DAYS if self.standing else DAYS_AFTER_HARVEST
        return self.harvest + timedelta(days)

    @property
    def stream(self) -> RandomStream:
        return self.field.stream.child(self.harvest.year)


@dataclass(frozen=True, kw_only=True)
class Scenario:
    fields: int = 8
    years: Sequence[int] = (2021, 2022, 2023)
    regions: int = 2
    crops: Sequence[str] = ("wheat",)  # a rotation, which the fields enter at different points
    countries: Sequence[str] = ("Germany",)
    field_ha: float = 5.0
    seed: int = 0
    # The spread of yield, as a share, that late drought, sand and hilltops cause without a trace
    # in the imagery. At 0, yield is independent of weather, soil and terrain.
    hidden_stress: float = 0.08
    # The spread of yield, between fields and within them, that lasts and that no input shows.
    lasting_effect: float = 0.0
    rotation_gain: float = 0.0  # of a crop that follows another crop
    # By year: the days by which crops develop late, and the share that they gain in vigour.
    late_days: Mapping[int, int] = dataclasses.field(default_factory=dict, hash=False)
    year_vigour: Mapping[int, float] = dataclasses.field(default_factory=dict, hash=False)
    revisit_days: int = 5
    cloudiness: float = 0.55  # the share of scenes that are wholly or partly cloudy
    missed_shadows: float = 0.0  # the share of the other scenes with shadows that SCL misses
    standing_year: int | None = None  # one more year, not yet harvested

    @property
    def stream(self) -> RandomStream:
        return RandomStream((self.seed,))

    def plans(self) -> list[SeasonPlan]:
        years = [*self.years, *filter(None, [self.standing_year])]
        fields = [self._field(number) for number in range(self.fields)]
        # Counting within the region keeps crop and region from coinciding.
        return [
            self._plan(field, number // self.regions + year, year)
            for number, field in enumerate(fields)
            for year in years
        ]

    def _field(self, number: int) -> SimulatedField:
        place, index = divmod(number, self.regions)
        country = self.countries[index % len(self.countries)]
        region = Region(f"Region {index + 1}", country, index, self.stream.child("region", index))
        stream = self.stream.child("field", number)
        climate = region.climate
        crs = utm_crs(lon=climate.lon, lat=climate.lat)
        plot = 100 * math.sqrt(self.field_ha) * 1.75 + 20
        plots_across = math.ceil(math.sqrt(self.fields / self.regions))
        spacing = (plots_across + 2) * plot
        centre = (
            np.array(transformer(LON_LAT, crs).transform(climate.lon, climate.lat))
            + np.array(divmod(index, math.ceil(math.sqrt(self.regions)))) * spacing
            + np.array(divmod(place, plots_across)) * plot
        )
        outline = shapely.affinity.translate(self._outline(stream.generator("outline")), *centre)
        return SimulatedField(
            f"Field {number + 1:02d}", region, reproject(outline, crs, LON_LAT), stream
        )

    def _outline(self, random: np.random.Generator) -> shapely.Polygon:
        """A turned, uneven quadrilateral around the origin, in metres."""
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (random.uniform(1.1, 1.6), 1)
        shape = shapely.Polygon(corners + random.uniform(-0.12, 0.12, (4, 2)))
        scale = math.sqrt(self.field_ha * 10_000 * random.uniform(0.8, 1.2) / shape.area)
        sized = shapely.affinity.scale(shape, scale, scale)
        return shapely.affinity.rotate(sized, random.uniform(0, 180))

    def _plan(self, field: SimulatedField, turn: int, year: int) -> SeasonPlan:
        crop, previous = (
            find_crop(self.crops[step % len(self.crops)]) for step in (turn, turn - 1)
        )
        lat = field.region.climate.lat
        seeding, harvest = crop.usual_season(year, lat=lat)
        shared = field.region.stream.generator(year, "calendar").integers(-7, 8, 2)
        late_sown, late_cut = shared + field.stream.generator(year, "calendar").integers(-6, 7, 2)
        harvest += timedelta(int(late_cut) + self.late_days.get(year, 0))
        harvest = min(max(harvest, date(year, 1, 1)), date(year, 12, 31))
        seeding += timedelta(int(late_sown))
        return SeasonPlan(self, field, crop.name, seeding, harvest, previous.name)
