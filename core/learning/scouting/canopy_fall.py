"""How far each pixel's canopy has fallen lately, with cloud, shadow and haze ruled out."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from scipy import ndimage

from ...common.scenes import BANDS, REFLECTANCE_SCALE, Scenes
from ...common.screen_rule import SCREEN_BANDS
from ...common.screening import screened_clear
from ..features.canopy_loss import may_show_ground, shows_loss

# A pixel's latest view is at most this old, and is compared with its greenest in the month before.
# After a cloudy month, the last view before it will do, up to the third of these numbers of days.
RECENT_DAYS, LOOK_BACK_DAYS, LONGEST_GAP = 21, 30, 45
# A cloud's fringe and its shadow reach so many pixels further than any mask.
FRINGE_PIXELS = 2
# Lost leaves raise red by over this many times as much as blue. Haze raises both alike, and shadow
# lowers them.
RED_OVER_BLUE = 1.3
# They also lower the near infrared, or its ratio to the shortwave, by this share. Flowers do not.
LEAST_INFRARED_LOSS = 0.1

_BANDS = [BANDS.index(name) for name in SCREEN_BANDS]


@dataclass(frozen=True)
class CanopyFall:
    """Maps of a field, which mean something only where `compared`."""

    compared: np.ndarray
    since: np.ndarray  # datetime64[D]
    seen: np.ndarray
    before: np.ndarray  # NDVI
    now: np.ndarray
    lost_leaves: np.ndarray  # whether its spectrum changed as it does when leaves die or go
    hidden: np.ndarray  # whether its newest view outside the clouds was screened, compared or not

    @property
    def fall(self) -> np.ndarray:
        return self.before - self.now

    @property
    def holds_until(self) -> date:
        """Without a new scene, it is the same up to this day."""
        return (self.seen[self.compared].min() + RECENT_DAYS).item()


def canopy_fall(scenes: Scenes, inside: np.ndarray, first: date, day: date) -> CanopyFall | None:
    """Among the views from `first` to `day`. None if no pixel has two to compare."""
    scenes = scenes.with_near_infrared()
    wanted = (scenes.dates >= np.datetime64(first)) & (scenes.dates <= np.datetime64(day))
    wanted &= scenes.dates >= np.datetime64(day) - RECENT_DAYS - LONGEST_GAP
    if wanted.sum() < 2:
        return None
    screened = screened_clear(scenes)
    lost = shows_loss(scenes, screened)[wanted]
    obscured = ~(screened[wanted] | lost) & inside
    dates = scenes.dates[wanted]
    views = scenes.reflectance[:, _BANDS][wanted].astype(np.float32) / REFLECTANCE_SCALE
    cloudless = may_show_ground(scenes)[wanted]
    # The rim of a wet patch is screened as a shadow, so only a cloud's fringe hides a loss.
    clear = inside & ~np.where(lost, _with_fringe(inside & ~cloudless), _with_fringe(obscured))
    clear &= (views[:, :3] > 0).all(axis=1)  # Imported scenes may lack the shortwave infrared.
    ndvi = (views[:, 2] - views[:, 1]) / np.maximum(views[:, 2] + views[:, 1], 1e-6)

    latest = _last(clear)
    age = (dates[latest] - dates[:, None, None]).astype(int)
    earlier = clear & (age > 0) & (age <= LONGEST_GAP)
    earlier &= age <= np.maximum(age.min(0, where=earlier, initial=LONGEST_GAP), LOOK_BACK_DAYS)
    greenest = np.where(earlier, ndvi, -1).argmax(axis=0)
    compared = earlier.any(axis=0) & (dates[latest] >= np.datetime64(day) - RECENT_DAYS)
    if not compared.any():
        return None
    then, now = (np.take_along_axis(views, at[None, None], 0)[0] for at in (greenest, latest))
    more_blue, more_red, _, _ = now - then
    least_near = (1 - LEAST_INFRARED_LOSS) * then[2]
    lost_leaves = (now[2] < least_near) | (now[2] * then[3] < least_near * now[3])
    lost_leaves &= more_red > RED_OVER_BLUE * np.maximum(more_blue, 0)
    lost_leaves |= _at(lost, latest)
    hidden = _at(obscured & cloudless, _last(cloudless))
    before, after = _at(ndvi, greenest), _at(ndvi, latest)
    return CanopyFall(compared, dates[greenest], dates[latest], before, after, lost_leaves, hidden)


def _with_fringe(masks: np.ndarray) -> np.ndarray:
    reach = 2 * FRINGE_PIXELS + 1
    return ndimage.maximum_filter(masks, (1, reach, reach))


def _last(views: np.ndarray) -> np.ndarray:
    return len(views) - 1 - views[::-1].argmax(axis=0)


def _at(maps: np.ndarray, scenes: np.ndarray) -> np.ndarray:
    """Each pixel's value in its own scene."""
    return np.take_along_axis(maps, scenes[None], 0)[0]
