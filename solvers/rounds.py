"""Rounds of SMO and of pivots, each on a working set, and when each gives way.

The choices rest on counts and never on a clock, so runs repeat exactly.
"""

import itertools
import math

import numpy as np

from tubefit.problems.arrays import EPS
from tubefit.problems.kernels.gram import SMALL_MATRIX_ROWS
from tubefit.solvers.cache import FEW_ROWS
from tubefit.solvers.pivots import Tableau
from tubefit.solvers.run import Run
from tubefit.solvers.smo import Smo
from tubefit.solvers.working_set import WorkingSet

# Under squared loss every support vector is free, and beyond this many one factorisation beats
# bringing them into a tableau one by one.
SMALL_SQUARED_FACE = 150
LARGE_FACE = 800  # If such a face is right, one factorisation beats a tableau, which costs four.
_FEW_VIOLATIONS = 20


def smo_while_it_pays(run: Run, chosen: WorkingSet) -> WorkingSet:
    """Step while many rows have the wrong status and SMO mends them fast; the next working set."""
    dual, n = run.problem.dual, run.problem.n_samples
    if chosen.n_support and not _is_far(run, chosen):
        return chosen
    near = (1e-3 if n <= SMALL_MATRIX_ROWS and not dual.squared else 1e-4) * run.spread
    chosen, arrived = _smo_rounds(run, chosen, near)
    if dual.squared and arrived and 150 * run.iterations < chosen.n_free**2:
        return _close_gap(run, chosen)
    return chosen


def _close_gap(run: Run, chosen: WorkingSet) -> WorkingSet:
    """Under squared loss the gap is the violation's square, so SMO can beat a factorisation."""
    dual, u = run.problem.dual, run.point.coef
    typical_loss = float(u @ (dual.ridge * u)) / dual.total_cost
    for caution in (1, 8):
        enough = (run.aim * typical_loss) ** 0.5 / caution
        chosen, arrived = _smo_rounds(run, chosen, enough)
        if not arrived:
            break
        run.offer()
        chosen = WorkingSet(run)
    return chosen


def _is_far(run: Run, chosen: WorkingSet) -> bool:
    if run.problem.dual.squared and chosen.n_free > SMALL_SQUARED_FACE:
        return True
    return chosen.n_violating >= _FEW_VIOLATIONS + chosen.n_free / 10


def _smo_rounds(run: Run, chosen: WorkingSet, enough: float) -> tuple[WorkingSet, bool]:
    """The next working set, and whether no descent is left that is steeper than `enough`."""
    # Where little of the kernel is needed, having it in both precisions would not pay.
    is_little = run.problem.n_samples <= FEW_ROWS or run.problem.dual.tube_holds_most_rows()
    singles_suffice = enough > 1e-7 * run.spread
    if is_little or not singles_suffice:
        return _descend(run, chosen, enough)
    with run.roughly():
        chosen, arrived = _descend(run, chosen, enough)
    chosen.slope = run.slope()
    return chosen, arrived


def _descend(run: Run, chosen: WorkingSet, enough: float) -> tuple[WorkingSet, bool]:
    smo, n, level = Smo(run), run.problem.n_samples, np.inf
    max_steps = np.inf
    while True:
        arrived = smo.round(chosen, enough, 2 * n if smo.is_whole else max_steps)
        # On all the rows, the violation must keep halving; on a part, each round must end in time.
        pays = smo.left < min(level, smo.descent) / 2 if smo.is_whole else not smo.ran_out
        chosen, level = WorkingSet(run), smo.left
        has_all = chosen.n_violating <= _FEW_VIOLATIONS and chosen.n_free <= len(chosen.rows)
        arrived |= smo.left <= enough and has_all
        is_far = _is_far(run, chosen)
        # A large face is worth finding exactly, but only if that is quick.
        max_steps = np.inf if is_far else 5 * len(chosen.rows)
        goes_on = pays and (is_far or (chosen.n_free > LARGE_FACE and chosen.n_violating > 0))
        if arrived or not goes_on or run.iterations > 100 * n:
            return chosen, arrived


def pivot_rounds(
    run: Run, chosen: WorkingSet, max_support: float = np.inf, textbook: bool = False
) -> None:
    """Raises Stop at a certificate or a limit.

    Returns if rounding stops the progress, or if many rows still violate (17) once the support
    vectors are more than `max_support`.
    """
    dual, point, n = run.problem.dual, run.point, run.problem.n_samples
    enough, tableau = run.settled / 100, None
    gap = lowest = np.inf
    for count in itertools.count():
        enough = max(enough, 4 * EPS * run.spread)
        is_nearly_all = n <= SMALL_MATRIX_ROWS and len(chosen.rows) > 0.8 * n
        rows = np.arange(n) if textbook or is_nearly_all else chosen.rows
        if not (tableau and tableau.take_rows(rows, chosen.slope)):
            tableau = Tableau(run, rows, chosen.slope, textbook)
        solved = tableau.solve(enough)
        chosen = WorkingSet(run, tableau.offsets if solved else None)
        if chosen.n_violating > _FEW_VIOLATIONS and chosen.n_support > max_support:
            return
        is_stuck = False
        if count > 8 or not solved:  # Every round descends, unless rounding misleads it.
            before, lowest = lowest, dual.objective(point.coef, point.fitted)
            is_stuck = not lowest < before or tableau.condition > 1e12
        # Rounds that merely creep must not go on for ever either.
        is_stuck |= (count + 1) % (40 + 2 * math.isqrt(n)) == 0
        if is_stuck or (solved and not chosen.n_violating):
            before, gap = gap, run.offer().gap
            if not gap < before / 2:
                return
            enough /= 100
            point.limit_drift(enough)
            chosen = WorkingSet(run, chosen.offsets)
        if is_stuck or not solved:
            tableau = None
