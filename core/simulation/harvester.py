"""A combine's log of a simulated harvest, with the faults of real ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage, signal

from ..common.crops import find_crop
from ..common.moisture import at_moisture
from ..gis.boundaries import grid_around
from ..gis.crs import LON_LAT, reproject, transformer
from .growth import CropGrowth, grow
from .random_streams import drift
from .scenario import SeasonPlan

SWATH = 7.5  # m
CRUISE = 1.6  # m/s
PASSES_PER_LAND = 4  # two combines take blocks of this many passes in turn
THRESHING_LAG = 2.0  # s; smears the flow, which makes the ramps at both ends of a pass
HEADER_LEFT_DOWN = 0.3  # share of turns
STRAY_FIXES = 0.002
MOISTURE_WARM_UP = 25  # s


@dataclass(frozen=True)
class Combine:
    name: str
    calibration: float
    delay: int  # s from the header to the flow sensor


@dataclass(frozen=True)
class _RouteLeg:
    line: np.ndarray  # (vertex, xy)
    cut: float  # m of standing crop
    header_on: bool = True


def combines(plan: SeasonPlan) -> list[Combine]:
    """A region keeps its machines, and calibrates them once a year. Two share some harvests."""
    random = plan.field.region.stream.generator(plan.harvest.year, "combines")
    error, delay = random.uniform(0.04, 0.08), int(random.integers(8, 13))
    if plan.stream.generator("crew").random() < 0.5:
        return [Combine("Combine A", random.normal(1, 0.02), delay)]
    return [Combine("Combine A", 1 + error, delay), Combine("Combine B", 1 - error, delay)]


def harvest_log(plan: SeasonPlan) -> pd.DataFrame:
    """One row a second, as a monitor would export it."""
    growth = grow(plan, grid_around(plan.field.boundary))
    outline = reproject(plan.field.boundary, LON_LAT, growth.grid.crs)
    crew, passes = combines(plan), _passes(outline)
    drivers, logs = np.arange(len(passes)) // PASSES_PER_LAND % len(crew), []
    for number, combine in enumerate(crew):
        random = plan.stream.generator(combine.name)
        route = [passes[index] for index in np.flatnonzero(drivers == number)]
        if number == 0:
            lap = shapely.get_coordinates(outline.buffer(-SWATH / 2).exterior)
            route.insert(0, _RouteLeg(lap, SWATH))
        if route:
            logs.append(_drive(plan, growth, combine, _with_turns(route, random), random))
    return pd.concat(logs, ignore_index=True)


def _passes(outline: shapely.Polygon) -> list[_RouteLeg]:
    """Back and forth along the long side, within the headland. The last one cuts a sliver."""
    inner = outline.buffer(-SWATH)
    if inner.is_empty:
        return []
    corners = shapely.get_coordinates(inner.minimum_rotated_rectangle)
    across, along = sorted((corners[1] - corners[0], corners[3] - corners[0]), key=np.linalg.norm)
    width, passes = float(np.linalg.norm(across)), []
    for index, offset in enumerate(np.arange(0, width, SWATH)):
        cut = min(SWATH, width - offset)
        start = corners[0] + across * (offset + cut / 2) / width
        line = shapely.get_coordinates(inner & shapely.LineString([start, start + along]))
        if len(line) > 1:
            passes.append(_RouteLeg(line[:: -1 if index % 2 else 1], cut))
    return passes


def _with_turns(passes: list[_RouteLeg], random: np.random.Generator) -> list[_RouteLeg]:
    route = passes[:1]
    angle = np.linspace(0, np.pi, 9)[:, None]
    for following in passes[1:]:
        before, end, start = *route[-1].line[-2:], following.line[0]
        ahead = (end - before) / np.linalg.norm(end - before)
        arc = end + (start - end) * (1 - np.cos(angle)) / 2 + 5 * ahead * np.sin(angle)
        route += [_RouteLeg(arc, 0, random.random() < HEADER_LEFT_DOWN), following]
    return route


def _drive(
    plan: SeasonPlan,
    growth: CropGrowth,
    combine: Combine,
    route: list[_RouteLeg],
    random: np.random.Generator,
) -> pd.DataFrame:
    lines = shapely.linestrings(
        np.concatenate([segment.line for segment in route]),
        indices=np.repeat(range(len(route)), [len(segment.line) for segment in route]),
    )
    ends = np.cumsum(shapely.length(lines))
    speed = _speeds(ends[-1], random)
    driven = np.cumsum(speed)
    current = np.searchsorted(ends, driven)
    within = driven - np.append(0, ends)[current]
    x, y = shapely.get_coordinates(shapely.line_interpolate_point(lines[current], within)).T

    grid, seconds = growth.grid, len(speed)
    cells = [(grid.top - y) / grid.size - 0.5, (x - grid.left) / grid.size - 0.5]
    standing = ndimage.map_coordinates(growth.yields, cells, order=1, mode="nearest")
    standard = find_crop(plan.crop).standard_moisture
    moisture = standard + 1.2 * plan.stream.normal("moisture") + 0.6 * drift(seconds, 90, random)
    wet = at_moisture(standing, measured=standard, target=moisture)
    intake = wet * speed * np.array([segment.cut for segment in route])[current]
    kept = np.exp(-1 / THRESHING_LAG)
    waiting = np.zeros(combine.delay - round(kept / (1 - kept)))
    flow = np.append(waiting, signal.lfilter([1 - kept], [1, -kept], intake))[:seconds]
    flow *= combine.calibration * random.normal(1, 0.07, seconds)
    moisture[:MOISTURE_WARM_UP] = 0

    jump = random.normal(0, 80, (2, seconds)) * (random.random(seconds) < STRAY_FIXES)
    x, y = (x, y) + jump + [0.4 * drift(seconds, 120, random) for _ in "xy"]
    lon, lat = transformer(grid.crs, LON_LAT).transform(x, y)
    lon[0] = lat[0] = 0  # logged before the first fix
    start = pd.Timestamp(plan.harvest) + pd.Timedelta(minutes=int(random.integers(640, 680)))
    return pd.DataFrame(
        {
            "Longitude": lon.round(7),
            "Latitude": lat.round(7),
            "Time": pd.date_range(start, periods=seconds, freq="s"),
            "Field": plan.field.name,
            "Crop": plan.crop,
            "Machine": combine.name,
            "Wet yield (t/ha)": (flow / (SWATH * speed)).round(2),
            "Moisture (%)": moisture.round(1),
            "Swath (m)": SWATH,
            "Distance (m)": speed.round(2),
            "Speed (km/h)": (3.6 * speed).round(2),
            "Header status": np.array([int(segment.header_on) for segment in route])[current],
        }
    )


def _speeds(length: float, random: np.random.Generator) -> np.ndarray:
    """Metres in each second, with sudden near-stops that the yield shows as spikes."""
    seconds = int(2 * length / CRUISE) + 1
    braking = np.convolve(random.random(seconds) < 0.002, [0.4, 0.8, 0.8, 0.5, 0.2])[:seconds]
    speed = CRUISE * (1 + 0.07 * drift(seconds, 30, random)) * (1 - braking.clip(max=0.85))
    return speed[np.cumsum(speed) < length]
