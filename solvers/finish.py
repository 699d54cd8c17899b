"""Drives block steps to a certificate, through single pivots or through ever less damping."""

from typing import NoReturn

import numpy as np

from tubefit.solvers.block import BlockSteps
from tubefit.solvers.last_digits import seek_last_digits
from tubefit.solvers.rounds import LARGE_FACE, pivot_rounds
from tubefit.solvers.run import Run
from tubefit.solvers.working_set import WorkingSet, most_free_rows

_MAX_IDLE_STEPS = 200
_MAX_STEPS = 5000  # Damping that falls and is raised again must not go on for ever.


def finish(run: Run, block: BlockSteps) -> NoReturn:
    """Ends at a certificate, at a limit, or where no more progress can be made."""
    if not block.dual.squared and _close_in(run, block):
        # Clipping the point disturbs its residuals, so the model's choose the first rows.
        pivot_rounds(run, WorkingSet(run, guide=block.dual.target - block.model_fitted))
    else:
        _reduce_damping(run, block)
    seek_last_digits(run)


def leap(run: Run, chosen: WorkingSet) -> bool:
    """Try undamped steps from a face that is nearly right. Returns whether the point has moved.

    They cost a fraction of a tableau, but run wild on an ill-conditioned face, so they move a copy.
    """
    block = BlockSteps(run, run.problem.dual, run.point.copy())
    block.start_on_own_face(chosen.offsets, 0.0)
    most, offers = chosen.n_free / 5, 0
    while offers < 2:  # The second follows a step of refinement.
        block.offsets = block.solve_and_pivot()
        if block.is_settled:
            run.point.become(block.point)
            run.offer()
            offers += 1
        elif 0 < block.changes <= most:
            most = block.changes - 1
        else:
            break
    return offers > 0


def _close_in(run: Run, block: BlockSteps) -> bool:
    """Take block steps while they beat single pivots. False if they must go on to the end."""
    dual, poor, hopes = block.dual, 0, 3
    for _ in range(_MAX_IDLE_STEPS):
        good = block.step()
        poor, n_free = poor + (not good), block.n_free
        if block.unsettled <= 120 + n_free / 10 or poor > 6 + n_free / 30:
            if n_free > most_free_rows(run.memory) or (n_free > LARGE_FACE and block.is_settled):
                break
            if n_free > LARGE_FACE and block.changes <= n_free / 50 and (hopes := hopes - 1) > 0:
                continue
            coef = dual.repair(run.point.coef)
            # A repair that the free rows cannot absorb takes every row off its bound.
            if len(dual.free_rows(coef)) <= n_free + 32:
                run.point.move_to(coef)
                return True
        if good:
            block.tighten()
    return False


def _reduce_damping(run: Run, block: BlockSteps) -> None:
    point, squared = run.point, block.dual.squared
    failures, idle, gap = 0, 0, np.inf
    for _ in range(_MAX_STEPS):
        idle += 1
        if not block.step() and idle < _MAX_IDLE_STEPS:
            if idle == 10:
                block.faces.stop_approximating()
            continue
        # How far the proximal term still holds the free rows from the tube's edge.
        bias = block.damping * abs(point.coef - block.centre).max()
        if bias < 30 * run.settled and not (block.is_settled or squared) and idle < 20:
            continue  # The damping may be small enough; what is missing is a feasible point.
        exhausted = block.damping <= block.least_damping or bias == 0 or idle == _MAX_IDLE_STEPS
        if exhausted or (block.is_settled and (bias < 100 * run.settled or block.is_stiff)):
            found = run.offer(careful=failures > 0)
            hopeful = squared and not block.is_settled and found.gap < gap
            if exhausted and not (found.gap < gap / 2 or hopeful):
                failures += not block.faces.stop_approximating()
                if failures:
                    point.remeasure(extended=failures > 1)
            gap = min(gap, found.gap)
        if failures == 4:
            return
        block.tighten()
        idle = 0
