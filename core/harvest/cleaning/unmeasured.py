"""The stretches of a pass that were cut, but of which cleaning keeps no point.

Their grain is on the weighbridge all the same. Removed points cannot stand in for them: what was
cut in the last seconds before a recording stopped has no point at all.
"""

import numpy as np

from ..track import Track


def unmeasured_metres(
    track: Track, cut: np.ndarray, measured: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """For each `measured` fix, how far its pass was `cut` straight on without such a fix.

    That is ahead if positive, and else behind, whichever is further. `known` is what an earlier
    cleaning of the same points has found.
    """
    known = np.nan_to_num(known)
    ahead, behind = known.clip(min=0), -known.clip(max=0)
    passes = np.cumsum(np.diff(2 * track.run + (cut | measured), prepend=0) != 0)
    gaps, fixes = np.flatnonzero(cut & ~measured), np.flatnonzero(measured)
    place = track.position[gaps] + known[gaps] * np.nan_to_num(track.direction[gaps])
    following = np.cumsum(measured)[gaps]
    for index in (following - 1, following) if len(fixes) else ():
        nearest = fixes.take(index, mode="clip")
        offset = (place - track.position[nearest]) * track.direction[nearest].conj()
        in_line = (passes[nearest] == passes[gaps]) & (np.abs(offset.imag) < track.width)
        np.maximum.at(ahead, nearest[in_line], offset.real[in_line])
        np.maximum.at(behind, nearest[in_line], -offset.real[in_line])
    return np.where(ahead >= behind, ahead, -behind).round(1)
