"""Drives the block active set to a certificate, down to the last digits that doubles hold."""

import numpy as np

from tubefit.solvers.active_set import ActiveSet
from tubefit.solvers.polish import polish
from tubefit.solvers.run import Run
from tubefit.solvers.textbook import Textbook

_MAX_SINGLE_STEP_FACE = 500
_MAX_IDLE_STEPS = 200


def finish(run: Run, method: ActiveSet) -> None:
    """Raises Stop at a certificate or a limit; returns if no more progress can be made."""
    _reduce_damping(run, method)
    run.offer(careful=True)
    polish(run)
    # Where rounding misleads block pivots, single steps still descend.
    coef = run.best[0]
    if len(run.problem.dual.free_rows(coef)) <= _MAX_SINGLE_STEP_FACE:
        run.point.move_to(coef)
        run.point.remeasure()
        Textbook(run).solve(max_steps=2000)
        run.offer(careful=True)
        polish(run)


def _reduce_damping(run: Run, method: ActiveSet) -> None:
    point, squared = run.point, method.dual.squared
    failures, idle, gap = 0, 0, np.inf
    while failures < 4:
        idle += 1
        if not method.step() and idle < _MAX_IDLE_STEPS:
            continue
        # How far the proximal term still holds the free rows from the tube's edge.
        bias = method.damping * abs(point.coef - method.centre).max()
        exhausted = method.damping <= method.least_damping or bias == 0 or idle == _MAX_IDLE_STEPS
        if exhausted or (method.is_settled and (bias < 100 * run.settled or method.is_stiff)):
            found = run.offer(careful=failures > 0)
            hopeful = squared and not method.is_settled and found.gap < gap
            if exhausted and not (found.gap < gap / 2 or hopeful):
                failures += 1
                point.remeasure(extended=failures > 1)
            gap = min(gap, found.gap)
        method.tighten()
        idle = 0
