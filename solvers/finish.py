"""Drives the block active set to a certificate, down to the last digits that doubles hold."""

import numpy as np

from tubefit.problems.arrays import EPS
from tubefit.problems.certificate import certificate_from
from tubefit.solvers.active_set import ActiveSet
from tubefit.solvers.polish import polish
from tubefit.solvers.run import Run, Stop
from tubefit.solvers.textbook import MAX_ROWS, Textbook

_MAX_SINGLE_STEP_FACE = 500
_MAX_IDLE_STEPS = 200
_MAX_STEPS = 5000  # Damping that falls and is raised again must not go on for ever.


def finish(run: Run, method: ActiveSet) -> None:
    """Always ends in Stop: at a certificate, at a limit, or where no more progress can be made."""
    _reduce_damping(run, method)
    run.offer(careful=True)
    # Passes in long doubles are slow, so large problems get few of them.
    thorough = run.problem.n_samples <= MAX_ROWS
    polish(run, thorough)
    coef = run.best[0]
    small_face = len(run.problem.dual.free_rows(coef)) <= _MAX_SINGLE_STEP_FACE
    if small_face and (thorough or not _rounding_explains_gap(run)):
        # Where rounding misleads block pivots, single steps still descend.
        run.point.move_to(coef)
        Textbook(run).solve(max_steps=2000)
        run.offer(careful=True)
        polish(run, thorough)
    raise Stop("precision" if _rounding_explains_gap(run) else "stalled")


def _rounding_explains_gap(run: Run) -> bool:
    """Whether rounding the best point to doubles could add half as much again to its gap."""
    (coef, found), point = run.best, run.point
    point.move_to(coef)
    point.remeasure()
    rounding = point.granularity + EPS * (abs(found.intercept) + run.spread)
    blurred = certificate_from(run.problem, coef, point.fitted, 4 * rounding)
    return blurred.gap >= 1.5 * found.least_gap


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
