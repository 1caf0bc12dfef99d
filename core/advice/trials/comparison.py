"""From a harvest and its treatments to findings: which points count, and what they can bear."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...common import progress
from ...common.errors import InputError
from ...common.text import name_key, some
from ..treatments import NONE, OUTSIDE, Treatments
from .effects import Response, differences, response, to_cells
from .layout import Layout, work_direction
from .mixed_model import Estimate

CLEANING, UNTREATED, STRADDLING, RUN_IN = "cleaning", "no treatment", "straddling", "run-in"
# Why a difference is only an observation.
UNREPLICATED, IRREGULAR, STATED = "unreplicated", "irregular", "stated"
CONFOUNDED = "confounded"
# The header's ends are looked for this far out, in swaths, which leaves room for GPS error.
_HEADER_END = 0.4
_FEWEST_POINTS = 10
_LEAST_SHARED = 0.1  # of the points; fewer are strays of a neighbouring pass
_PAST_COVER = 0.5
_PAST_DOUBT = 0.99
_CONTROL_NAMES = ("control", "check", "untreated", "none", "standard", name_key(OUTSIDE))


@dataclass(frozen=True)
class Harvest:
    """Every point that has a position. Positions and directions are east + i north."""

    position: np.ndarray
    direction: np.ndarray  # NaN where unknown
    yields: np.ndarray  # t/ha; NaN where cleaning removed the point
    header: np.ndarray  # its middle; the points of its sections share one flow sensor
    swath: np.ndarray  # m, of all sections together
    width: float  # the usual swath
    shift: np.ndarray  # a number for each machine and day
    past: np.ndarray | None = None  # earlier yields, relative to their field's mean


@dataclass(frozen=True)
class Effect:
    treatment: int
    estimate: Estimate
    plots: int
    doubt: str | None  # why it is no experiment


@dataclass(frozen=True)
class Findings:
    control_yield: float
    control_plots: int
    effects: list[Effect]
    response: Response | None


class Comparison:
    def __init__(
        self,
        harvest: Harvest,
        treatments: Treatments,
        *,
        control: str | None = None,
        run_in: float = 15.0,
        layout: str = "auto",
        straddles: bool = True,
    ) -> None:
        """Without `straddles`, the combine itself logged the treatment, for its whole header."""
        self.harvest, self.treatments = harvest, treatments
        self.codes = treatments.at(harvest.position)
        main = work_direction(harvest.direction[self.codes != NONE])
        direction = np.where(np.isfinite(harvest.direction), harvest.direction, main)
        self.reasons = self._reasons(direction, run_in, straddles)
        self.used = self._enough(self.reasons == "")
        self.control = self._choose_control(control)
        place = (harvest.position - harvest.position.mean()) / main
        self._layout = Layout(place, self.codes, harvest.width)
        self._doubt = STATED if layout == "observation" else None
        if layout == "auto" and (treatments.is_graded or not self._layout.is_regular()):
            self._doubt = IRREGULAR
        columns = {"along": place.real, "across": place.imag, "heading": (direction / main).real}
        columns |= {"yield": harvest.yields, "treatment": self.codes, "shift": harvest.shift}
        self._points = pd.DataFrame(columns).assign(plot=self._layout.plot)
        self.uses_past = self._take_past()

    def findings(
        self,
        *,
        as_rates: bool = False,
        costs: np.ndarray | None = None,
        among: np.ndarray | None = None,
    ) -> Findings:
        """Of all the used points, or those `among` some. `costs` are in t/ha, by treatment."""
        used = self.used if among is None else self._enough(self.used & among)
        if self.control not in self.codes[used]:
            raise InputError("The control has no usable yield there.")
        width, layout, rates = self.harvest.width, self._layout, self.treatments.amounts
        cells = to_cells(self._points[used], width)
        control_yield, estimates = differences(cells, self.control, width)
        effects = []
        for code, estimate in estimates.items():
            doubt = self._doubt or (None if self._is_replicated(code, used) else UNREPLICATED)
            doubt = doubt if self._shares_shifts(code, used) else CONFOUNDED
            effects.append(Effect(code, estimate, len(layout.plot_sizes(code, used)), doubt))
        findings = Findings(
            control_yield, len(layout.plot_sizes(self.control, used)), effects, None
        )
        if as_rates and rates and len(effects) > 1:
            return replace(findings, response=response(cells, rates, width, costs))
        return findings

    def _is_replicated(self, code: int, used: np.ndarray) -> bool:
        return self._layout.is_replicated(code, self.control, used)

    def _shares_shifts(self, code: int, used: np.ndarray) -> bool:
        """Whether some machine cut both this treatment and the control on one day."""
        shift = self.harvest.shift
        treated, control = (
            np.bincount(shift[used & (self.codes == side)], minlength=shift.max() + 1)
            for side in (code, self.control)
        )
        shared = np.minimum(treated, control).sum()
        return bool(shared >= _LEAST_SHARED * min(treated.sum(), control.sum()))

    def _reasons(self, direction: np.ndarray, run_in: float, straddles: bool) -> np.ndarray:
        def changes(*offsets: np.ndarray) -> np.ndarray:
            places = (self.harvest.header + side * step for step in offsets for side in (1, -1))
            return np.any([self.treatments.at(place) != self.codes for place in places], axis=0)

        # Both ways along the pass: the applicator may have driven it in either direction.
        rules = {
            UNTREATED: self.codes == NONE,
            CLEANING: np.isnan(self.harvest.yields),
            STRADDLING: straddles and changes(1j * direction * _HEADER_END * self.harvest.swath),
            RUN_IN: changes(direction * run_in, direction * run_in / 2),
        }
        return np.select(list(rules.values()), list(rules), "")

    def _enough(self, used: np.ndarray) -> np.ndarray:
        """The points of the treatments that have enough of them."""
        names, column = self.treatments.names, self.treatments.coverage.values.name
        has_enough = np.bincount(self.codes[used], minlength=len(names)) >= _FEWEST_POINTS
        present = np.unique(self.codes[self.codes != NONE])
        if not len(present):
            raise InputError(f"No harvested point has a '{column}'. Check the field and the CRS.")
        if len(present) < 2:
            raise InputError(f"All harvested points have one '{column}': {names[present[0]]}.")
        if has_enough.sum() < 2:
            raise InputError(
                f"Fewer than two values of '{column}' keep enough points. A plot must be as wide "
                f"as the header ({self.harvest.width:.1f} m), and longer than twice `run_in`."
            )
        return used & has_enough[self.codes]

    def _choose_control(self, name: str | None) -> int:
        names = self.treatments.names
        counts = np.bincount(self.codes[self.used], minlength=len(names))
        if scarce := [names[code] for code in np.unique(self.codes) if code >= 0 == counts[code]]:
            progress.warn(f"Left out, with too few usable points: {some(scarce, 10)}.")
        if name is not None:
            if not counts[code := self.treatments.find(name, "control")]:
                raise InputError(f"`control`: too few usable points have '{name}'.")
            return code
        present = np.flatnonzero(counts).tolist()
        if named := [code for code in present if name_key(names[code]) in _CONTROL_NAMES]:
            return named[0]
        return present[0] if self.treatments.amounts else int(counts.argmax())

    def _take_past(self) -> bool:
        """Use earlier yields only where they cannot hold the very difference that is sought."""
        past = self.harvest.past
        if past is None or self._doubt or np.isfinite(past[self.used]).mean() < _PAST_COVER:
            return False
        if not np.nanstd(past[self.used]) > 0:
            return False
        points = self._points.assign(past=np.nan_to_num(past, nan=np.nanmean(past[self.used])))
        width = self.harvest.width
        _, before = differences(to_cells(points[self.used], width), self.control, width, "past")
        level = 1 - (1 - _PAST_DOUBT) / len(before)
        if any(abs(found.value) > found.margin(level) for found in before.values()):
            progress.warn(
                "Earlier yield maps are not used: they already differ between these treatments, "
                "as when a trial stays on the same strips."
            )
            return False
        self._points = points
        return True
