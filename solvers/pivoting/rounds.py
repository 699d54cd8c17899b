"""Rounds of pivots, each solving one working set, until no row violates (17)."""

import math

import numpy as np

from tubefit.problems.arrays import Rows
from tubefit.solvers.pivoting.tableau import Tableau
from tubefit.solvers.run import Outcome, Run
from tubefit.solvers.storing import CACHE_ROWS
from tubefit.solvers.working_set import WorkingSet, most_free_rows
from tubefit.support.threads import MULTIPLY_ADD

# Under squared loss every support vector is free, and beyond this many one factorisation beats
# bringing them into a tableau one by one.
_SMALL_SQUARED_FACE = 150
_FEW_VIOLATIONS = 20  # So many wrong rows add little to the cost of building a tableau.
# Pivots on so few rows take less time than setting up another engine. Features suit SMO less.
_FEW_ROWS, _FEW_ROWS_WITH_FEATURES = 100, 200
_NEARLY_ALL = 0.8  # Of a small problem's rows: taking the rest too saves a round.
_ROUND_TIME, _SCAN_TIME = 2e5, 15  # Nanoseconds: for a round, and for each variable in a pivot.

_TRUSTED_ROUNDS = 8  # Most solves need fewer, so only later ones are checked for descent.
_WORST_CONDITION = 1e12  # Beyond it, a tableau's entries have too few digits to steer by.
# Rounds that merely creep must show a falling gap after this many, plus as many again as a working
# set that grows by sqrt(N) a round could need.
_PATIENCE = 40
_TIGHTEN = 100  # How much less of a violation is asked for after a certificate has failed.


def suits(run: Run) -> bool:
    """Whether a tableau is the way to finish from the current point."""
    dual = run.problem.dual
    most = _SMALL_SQUARED_FACE if dual.squared else most_free_rows(run.options.memory)
    has_room = run.problem.n_samples <= most or run.working_set().n_free <= most
    return has_room and not dual.is_smooth


def suits_alone(run: Run) -> bool:
    """Whether there are so few rows that no other engine need prepare the way."""
    most = _FEW_ROWS if run.problem.gram.features is None else _FEW_ROWS_WITH_FEATURES
    return run.problem.n_samples <= most and suits(run)


def is_near(run: Run) -> bool:
    """Whether the current face is so nearly right that pivots should take over."""
    return run.working_set().n_violating < _FEW_VIOLATIONS and suits(run)


def expected_time(chosen: WorkingSet) -> float:
    """About how many nanoseconds it takes to finish exactly, from near the optimum's face."""
    size = chosen.n_free + chosen.n_violating
    return _ROUND_TIME + size * size * (MULTIPLY_ADD * size + _SCAN_TIME)


def finish(run: Run) -> Outcome:
    """Unfinished if the face outgrows a tableau; stalled if rounding stops the progress."""
    point, n = run.point, run.problem.n_samples
    enough, shortfall, lowest = run.negligible, np.inf, np.inf
    count = 0
    while True:
        count += 1
        rows = _rows(run)
        tableau = Tableau(run, rows)
        solved, condition = tableau.solve(enough), tableau.condition
        offsets = tableau.offsets if solved else None
        del tableau  # The next one needs its memory.
        is_done = solved and len(rows) == n
        if not is_done:
            n_violating = run.choose_working_set(offsets).n_violating
            if n_violating > _FEW_VIOLATIONS and not suits(run):
                return Outcome.UNFINISHED
            is_done = solved and not n_violating

        is_stuck = count % (_PATIENCE + 2 * math.isqrt(n)) == 0
        if count > _TRUSTED_ROUNDS or not solved:
            before, lowest = lowest, run.objective()
            is_stuck |= not lowest < before or condition > _WORST_CONDITION
        if is_done or is_stuck:
            if run.certify() if is_done else run.offer():
                return Outcome.OPTIMAL
            if not run.shortfall < shortfall / 2:
                return Outcome.STALLED
            shortfall, enough = run.shortfall, max(enough / _TIGHTEN, run.rounding)
            point.limit_drift(enough)
            run.choose_working_set(offsets)


def _rows(run: Run) -> Rows:
    n = run.problem.n_samples
    if suits_alone(run):
        return np.arange(n)
    rows = run.working_set().rows
    return np.arange(n) if n <= CACHE_ROWS and len(rows) > _NEARLY_ALL * n else rows
