"""Sentinel-2 scenes of a growing crop: a mixture of soil, leaves and straw under clouds."""

from datetime import date

import numpy as np

from ..common.scenes import BANDS, REFLECTANCE_SCALE, SCL_BARE, SCL_CLOUD, SCL_VEGETATION, Scenes
from .growth import CropGrowth
from .scenario import SeasonPlan

# Reflectance in %, in the order of BANDS. "Depth" is what further layers of leaves add.
SOIL = (6, 7.5, 10.5, 13.5, 16, 18, 19.5, 21, 22, 22.5, 31, 26)
LEAVES = (2, 2.6, 6.2, 3, 10.5, 25, 29, 30, 31, 31, 19, 9.5)
DEPTH = (0, -0.6, -2.4, -1.4, -4, 13, 29, 30, 31, 30, -4, -4)
STRAW = (5, 7, 11, 16, 19, 22, 25, 27, 29, 29, 30, 19)
CLOUD = (62, 60, 58, 58, 60, 61, 62, 63, 62, 70, 45, 35)
# The bands that are measured at 10, 20 and 60 m, by their pixel's side in 10 m pixels.
RESOLUTIONS = {
    side: [BANDS.index(name) for name in names.split()]
    for side, names in {1: "B02 B03 B04 B08", 2: "B05 B06 B07 B8A B11 B12", 6: "B01 B09"}.items()
}
SCL_SHADOW = 3
OVERCAST_SHARE = 0.65  # of the cloudy scenes
HAZY_SHARE = 0.08  # of the others; SCL misses haze
SENSOR_NOISE = 30
VERGE_LEAF_AREA = 1.8


def scenes(plan: SeasonPlan, growth: CropGrowth) -> Scenes:
    revisit = plan.scenario.revisit_days
    days = np.arange(np.datetime64(plan.seeding), np.datetime64(plan.last_observed))
    days = days[(days.astype(int) + 2 * plan.field.region.number) % revisit == 0]
    result = Scenes.blank(days, growth.grid.shape)
    canopy = _Canopy(plan, growth)
    for day, reflectance, scl in zip(days.tolist(), result.reflectance, result.scl, strict=True):
        random = plan.stream.generator(day)
        shares = canopy.shares(day, random)
        scl[:] = np.where(shares[1] > 0.35, SCL_VEGETATION, SCL_BARE)
        cloud, shadow = _sky(plan, growth, day, random)
        scl[shadow] = SCL_SHADOW
        scl[cloud > 0.3] = SCL_CLOUD
        shadow |= _missed_shadow(plan, growth, day)
        shares *= (1 - cloud) * np.where(shadow, np.float32(0.45), np.float32(1))
        shares[-1] = cloud
        # What atmospheric correction and the viewing angle leave behind.
        gain = 1 + 0.03 * random.standard_normal() + 0.015 * random.standard_normal((len(BANDS), 1))
        _observe(shares, (canopy.spectra * gain).astype(np.float32), random, reflectance)
    return result


class _Canopy:
    def __init__(self, plan: SeasonPlan, growth: CropGrowth) -> None:
        self.plan, self.inside = plan, growth.inside
        grid, season = growth.grid, plan.stream
        # Lushness that never becomes grain, and an emergence that the crop later makes up for.
        lush = 0.1 * season.normal("lush") + 0.1 * season.pattern("lush", grid, (40, 300))
        self.peak = 4.3 * np.exp(1.5 * growth.vigour + lush)
        head_start = 4 * season.normal("start") + 3 * season.pattern("start", grid, (40, 300))
        length = (plan.harvest - plan.seeding).days
        self.closing = -min(102, 0.62 * length) - head_start
        self.ripening = -32 + 2 * season.normal("ripening") + 70 * growth.grain_fill
        emergence = 0.5 * growth.vigour + 0.2 * season.pattern("emergence", grid, (40, 300))
        self.autumn = 0.5 * np.exp(emergence) * (length > 220)  # leaf area before winter
        self.brightness = np.exp(0.1 * plan.field.stream.pattern("colour", grid, (60, 2000)))
        spectra = np.array([SOIL, LEAVES, DEPTH, STRAW, CLOUD]).T * REFLECTANCE_SCALE / 100
        # Each crop has its own green, whatever the seed.
        tint = np.random.default_rng(list(plan.crop.encode())).normal(1, 0.06, len(BANDS))
        spectra[:, 1] *= tint
        self.spectra = spectra

    def shares(self, day: date, random: np.random.Generator) -> np.ndarray:
        """The weight of each spectrum in each pixel, with none yet for cloud."""
        to_harvest, age = (day - self.plan.harvest).days, (day - self.plan.seeding).days
        autumn = self.autumn * min(age / 60, 1)
        grown = autumn + (self.peak - autumn) * _sigmoid((to_harvest - self.closing) / 11)
        green = grown * _sigmoid((self.ripening - to_harvest) / 6)
        if to_harvest >= 0:
            grown, green = np.full_like(grown, 0.9), np.zeros_like(green)
        grown, green = (np.where(self.inside, area, VERGE_LEAF_AREA) for area in (grown, green))
        cover, leaves = 1 - np.exp(-0.6 * grown), 1 - np.exp(-0.6 * green)
        soil = (1 - cover) * self.brightness * random.uniform(0.7, 1.1)  # darker after rain
        depth = leaves * (1 - np.exp(-0.22 * green))
        return np.stack([soil, leaves, depth, cover - leaves, np.zeros_like(soil)])


def _sigmoid(value: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(value / 2)


def _sky(
    plan: SeasonPlan, growth: CropGrowth, day: date, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The opacity of cloud, and where its shadow falls."""
    region, grid, cloudiness = plan.field.region.stream, growth.grid, plan.scenario.cloudiness
    draw = region.generator(day, "sky").random()
    unshaded = np.zeros(grid.shape, bool)
    if draw < cloudiness * OVERCAST_SHARE:
        return np.ones(grid.shape, np.float32), unshaded
    if draw < cloudiness:
        sunward = grid.part(row=7, column=4, height=grid.height, width=grid.width)
        sky = region.child(day)
        cloud, caster = (sky.pattern("cloud", area, (300, 1500)) for area in (grid, sunward))
        return np.clip(1.5 * cloud, 0, 1), caster > 0.4
    haze = random.uniform(0.08, 0.25) * (random.random() < HAZY_SHARE * (cloudiness > 0))
    return np.full(grid.shape, haze, np.float32), unshaded


def _missed_shadow(plan: SeasonPlan, growth: CropGrowth, day: date) -> np.ndarray:
    """Of clouds beyond the field. They are laid out by region, so neighbours share them."""
    region = plan.field.region.stream
    if region.generator(day, "missed shadow").random() >= plan.scenario.missed_shadows:
        return np.zeros(growth.grid.shape, bool)
    return region.child(day).pattern("missed shadow", growth.grid, (300, 1500)) > 0.3


def _observe(
    shares: np.ndarray, spectra: np.ndarray, random: np.random.Generator, out: np.ndarray
) -> None:
    height, width = out.shape[1:]
    for side, bands in RESOLUTIONS.items():
        centres = [np.minimum(np.arange(0, n, side) + side // 2, n - 1) for n in (height, width)]
        sampled = shares if side == 1 else shares[:, centres[0]][:, :, centres[1]]
        values = np.tensordot(spectra[bands], sampled, 1).astype(np.int16)
        values += random.integers(-SENSOR_NOISE, SENSOR_NOISE + 1, values.shape, np.int16)
        out[bands] = values.clip(1).repeat(side, 1).repeat(side, 2)[:, :height, :width]
