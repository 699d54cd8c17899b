"""Rounds of SMO, and when they give way to an exact method.

A round steps on one dense block of the kernel, then updates every row's slope with one product.
The choices rest on counts and estimated times, never on a clock, so runs repeat exactly.
"""

import math

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.kernels import Gram
from tubefit.solvers import pivoting, storing
from tubefit.solvers.moves import KINDS, index_bits
from tubefit.solvers.run import Outcome, Run
from tubefit.solvers.smo.narration import STEP_FIELDS, PairStep
from tubefit.solvers.smo.steps import take_steps
from tubefit.solvers.working_set import WorkingSet
from tubefit.support.threads import FETCH

# Nanoseconds: for a step's bookkeeping, for each byte of a row that it scans, and for a round.
_STEP_TIME, _BYTE_TIME, _ROUND_TIME = 110, 1 / 16, 5e4
_LONGEST_ROUND = 2e8  # Ctrl-C is heard between rounds.
_FIRST_REVIEW = 4e8  # Alone, SMO may take this long before it must show progress.

_SINGLE_RANGE = 1e8  # Kernels and targets within this factor of 1 keep rate^2 / curvature a single.
_SINGLE_REDUCTION = 1e-5  # What one round in singles can take off the steepest rate.
# While over a hundredth as many rows violate (17) as are free, the slopes outside a working set
# soon go stale, so a round takes only a little off its steepest rate.
_SETTLED_SHARE, _UNSETTLED_REDUCTION, _SETTLED_REDUCTION = 0.01, 0.25, 0.003
_WHOLE_FROM = 1 / 4  # With more of the rows in play, a stored kernel's blocks are not worth copying.
_STEPS_PER_ROW = 2  # On the whole kernel, the steepest rate must halve in so many steps.
_STEPS_PER_CHOSEN_ROW, _MORE_PER_CHOSEN_ROW = 5, 1 / 200  # A working set's steps grow as a pivot.
_MOST_STEPS_PER_ROW = 100  # A bound on the approach, which ends far sooner on all our benchmarks.
_NEAR = 1e-3  # Of the targets' spread: at this steepest rate, the face is nearly right.
_PROBES = 4  # The pace is measured again so many times within the time that is allowed.
_TIGHTEN = 8  # How much less of a violation is asked for after a certificate has failed.


def approach(run: Run) -> Outcome:
    """Step while many rows have the wrong status, and then for as long as that beats pivots."""
    dual, exact = run.problem.dual, run.point
    if dual.is_smooth or exact.gram.features is not None:
        return Outcome.UNFINISHED
    if not exact.coef.any():
        run.choose_working_set(offsets=(0.0, dual.epsilon))
    elif pivoting.is_near(run):
        return Outcome.UNFINISHED
    sizes = exact.gram.largest, dual.spread
    is_in_range = min(sizes) > 1 / _SINGLE_RANGE and max(sizes) < _SINGLE_RANGE
    gram = exact.gram.in_singles() if is_in_range else exact.gram
    smo = _Smo(run, gram, np.float32 if is_in_range else np.float64)
    if gram is exact.gram or not storing.uses_most_rows(run):
        _come_near(run, smo)
    else:
        # The first rounds move most rows and need few digits, so their products are singles too.
        smo.gram = gram.stored() if len(gram) <= storing.CACHE_ROWS else gram
        rough = run.point = exact.copy(on=smo.gram)
        _come_near(run, smo)
        run.point = exact
        exact.moves = rough.moves
        run.jump_to(rough.coef)
    return _converge_if_quicker(run, smo)


def solve(run: Run) -> Outcome:
    """SMO alone, in doubles. It stalls once twice the work fails to halve the gap."""
    smo = _Smo(run, run.point.gram, np.float64)
    enough, review, shortfall = run.allowed_violation, _FIRST_REVIEW, np.inf
    while True:
        if smo.round(enough, np.inf):
            if run.offer():
                return Outcome.OPTIMAL
            if enough <= run.rounding / _TIGHTEN:
                return Outcome.STALLED
            enough /= _TIGHTEN
        elif smo.time > review:
            if run.offer():
                return Outcome.OPTIMAL
            # Digits past the tolerance are not worth a long crawl.
            if not run.options.tol < run.shortfall < shortfall / 2:
                return Outcome.STALLED
            shortfall, review = run.shortfall, 2 * smo.time


def _come_near(run: Run, smo: "_Smo") -> None:
    n, enough = run.problem.n_samples, _NEAR * run.problem.dual.spread
    level = np.inf
    while run.iterations < _MOST_STEPS_PER_ROW * n:
        if smo.round(enough, _STEPS_PER_ROW * n) or pivoting.is_near(run):
            return
        # On all the rows, the rate must keep halving; on a part, each round must end in time.
        if smo.after > min(level, smo.before) / 2 if smo.is_whole else smo.ran_out:
            return
        level = smo.after


def _converge_if_quicker(run: Run, smo: "_Smo") -> Outcome:
    """On a large, well-conditioned face, linear convergence beats a factorisation."""
    dual, started, caution = run.problem.dual, smo.time, 1.0
    while not run.options.trace:
        chosen = run.working_set()
        # A free row adds about cost * violation to the gap, or under squared loss its square.
        share = run.aim * abs(run.objective()) / (dual.usual_cost * max(chosen.n_free, 1))
        enough = 2 * (share**0.5 if dual.squared else share) / caution
        exact_time = pivoting.expected_time(chosen) / 2  # SMO's pace tends to slow.
        if enough <= run.rounding or smo.time - started + smo.time_to(enough) > exact_time:
            break
        arrived = smo.round(enough, exact_time / smo.step_time / _PROBES, _SINGLE_REDUCTION)
        if arrived or smo.after <= enough:
            if run.offer():
                return Outcome.OPTIMAL
            caution *= _TIGHTEN if arrived else 1
    return Outcome.UNFINISHED


class _Smo:
    """`before` and `after` are the steepest rates on the last round's rows, at its start and end.

    `ran_out` is whether it ended for lack of steps, and `time` is the work so far in nanoseconds.
    """

    def __init__(self, run: Run, gram: Gram, dtype: type[np.floating]) -> None:
        self.run, self.dual, self.gram, self.dtype = run, run.problem.dual, gram, dtype
        self.is_whole = self.ran_out = False
        self.before = self.after = self._steps_per_e_fold = np.inf
        self.time = self._overhead = 0.0
        self.step_time = float(_STEP_TIME)
        self._flat = dtype(4 * np.finfo(dtype).eps)
        self._last_step = np.empty(STEP_FIELDS)

    def time_to(self, enough: float) -> float:
        """How long the steepest rate would take to fall to `enough`, at the last round's pace."""
        e_folds = math.log(max(self.after / enough, math.e))
        rounds = math.ceil(e_folds / -math.log(_SINGLE_REDUCTION))
        return e_folds * self._steps_per_e_fold * self.step_time + rounds * self._overhead

    def round(self, enough: float, max_steps: float, reduction: float | None = None) -> bool:
        """Step on one working set. Returns whether no descent is steeper than `enough` anywhere."""
        run, dual, point = self.run, self.dual, self.run.point
        chosen = run.working_set()
        rows, K = self._block(chosen)
        size = len(rows)
        if reduction is None and not self.is_whole:
            is_settled = chosen.n_violating <= _SETTLED_SHARE * chosen.n_free
            reduction = _SETTLED_REDUCTION if is_settled else _UNSETTLED_REDUCTION
            max_steps = (_STEPS_PER_CHOSEN_ROW + _MORE_PER_CHOSEN_ROW * size) * size
        self.step_time = _STEP_TIME + _BYTE_TIME * K.itemsize * size * (
            1 + (size > storing.CACHE_ROWS)
        )
        limit = min(max_steps, _LONGEST_ROUND / self.step_time, run.steps_left)

        u, work = point.coef[rows], np.empty((4, size), self.dtype)
        scratch = work[:2], work[2], work[3], np.empty(KINDS, np.intp), np.empty(KINDS)
        block = K, dual.ridge[rows], dual.bound[rows], u, chosen.slope[rows], *chosen.offsets
        constraints = dual.has_intercept, dual.slack(point.coef)
        ending = 1 if run.options.trace else max(int(limit), 1), enough, reduction or 0.0
        steps, self.before, self.after = take_steps(
            *block, *constraints, *ending, self._flat, index_bits(size), scratch, self._last_step
        )
        self.ran_out = steps + 1 > max_steps or run.options.trace
        if steps == 0:
            return True
        point.assign(rows, u)
        self._note_pace(steps, size, chosen)
        if run.options.trace:
            step = PairStep.of(self._last_step, rows, point.coef, dual, chosen.offsets[0])
            stopped = () if step.stopped_row is None else (step.stopped_row,)
            run.record("smo", step.reason, step.rows, stopped, step)
        run.spend(steps)
        return self.is_whole and self.after <= enough

    def _block(self, chosen: WorkingSet) -> tuple[Rows, Floats]:
        gram, n = self.gram, len(self.gram)
        self.is_whole = gram.is_stored and (
            n <= storing.CACHE_ROWS
            or (
                chosen.n_free + chosen.n_violating > _WHOLE_FROM * n
                and 12 * n * n <= self.run.options.memory
            )
        )
        if self.is_whole:
            return np.arange(n), gram.entries(self.dtype)
        return chosen.rows, gram.block(chosen.rows, chosen.rows).astype(self.dtype, copy=False)

    def _note_pace(self, steps: int, size: int, chosen: WorkingSet) -> None:
        gram = self.run.point.gram
        entries = chosen.n_free * len(gram) + (0 if self.is_whole else size * size)
        self._overhead = _ROUND_TIME + entries * max(gram.entry_time, FETCH)
        self.time += steps * self.step_time + self._overhead
        e_folds = math.log(self.before / self.after) if self.after > 0 else np.inf
        self._steps_per_e_fold = steps / e_folds if e_folds > 0 else np.inf
