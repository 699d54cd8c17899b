"""Drives the block active set to a certificate, by lowering its damping."""

import numpy as np

from tubefit.solvers.active_set import ActiveSet
from tubefit.solvers.last_digits import seek_last_digits
from tubefit.solvers.run import Run

_MAX_IDLE_STEPS = 200
_MAX_STEPS = 5000  # Damping that falls and is raised again must not go on for ever.


def finish(run: Run, method: ActiveSet) -> None:
    """Always ends in Stop: at a certificate, at a limit, or where no more progress can be made."""
    _reduce_damping(run, method)
    seek_last_digits(run)


def _reduce_damping(run: Run, method: ActiveSet) -> None:
    point, squared = run.point, method.dual.squared
    failures, idle, gap = 0, 0, np.inf
    for _ in range(_MAX_STEPS):
        idle += 1
        if not method.step() and idle < _MAX_IDLE_STEPS:
            if idle == 10:
                method.faces.stop_approximating()
            continue
        # How far the proximal term still holds the free rows from the tube's edge.
        bias = method.damping * abs(point.coef - method.centre).max()
        if bias < 30 * run.settled and not (method.is_settled or squared) and idle < 20:
            continue  # The damping may be small enough; what is missing is a feasible point.
        exhausted = method.damping <= method.least_damping or bias == 0 or idle == _MAX_IDLE_STEPS
        if exhausted or (method.is_settled and (bias < 100 * run.settled or method.is_stiff)):
            found = run.offer(careful=failures > 0)
            hopeful = squared and not method.is_settled and found.gap < gap
            if exhausted and not (found.gap < gap / 2 or hopeful):
                failures += not method.faces.stop_approximating()
                if failures:
                    point.remeasure(extended=failures > 1)
            gap = min(gap, found.gap)
        if failures == 4:
            return
        method.tighten()
        idle = 0
