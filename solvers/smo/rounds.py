"""Rounds of SMO, and when they give way to an exact method.

A round steps on one dense block of the kernel, then updates every row's slope with one product.
The choices rest on counts and estimated times, never on a clock, so runs repeat exactly.
"""

import math

import numpy as np

from tubefit.problems.arrays import Rows
from tubefit.problems.kernels import LazyRows, whole_rows
from tubefit.solvers import pivoting, storing
from tubefit.solvers.moves import KINDS, index_bits
from tubefit.solvers.run import Outcome, Run
from tubefit.solvers.smo.narration import STEP_FIELDS, PairStep
from tubefit.solvers.smo.steps import take_steps
from tubefit.solvers.working_set import WorkingSet

# Nanoseconds: for a step's bookkeeping, for each byte of a row that it scans, and for a round.
_STEP_TIME, _BYTE_TIME, _ROUND_TIME = 150, 1 / 7, 1.5e5
_LONGEST_ROUND = 2e8  # Ctrl-C is heard between rounds.
_FIRST_REVIEW = 1e9  # Alone, SMO may take this long before it must show progress.

_SINGLE_RANGE = 1e8  # Kernels and targets within this factor of 1 keep rate^2 / curvature a single.
# What rounding leaves of no curvature, as a share of a diagonal entry.
_FLAT = {real: real(4 * np.finfo(real).eps) for real in (np.float32, np.float64)}
_WHOLE_ROWS = 5000  # Up to here, steps on all the rows beat the rounds of a working set.
_FEWEST_STEPS = 150  # They take about as long as a review of their progress.
_SINGLE_BYTES = 4
_SINGLE_REDUCTION = 1e-5  # What one round in singles can take off the steepest rate.
# While over a hundredth as many rows violate (17) as are free, the slopes outside a working set
# soon go stale, so a round takes only a little off its steepest rate.
_SETTLED_SHARE, _UNSETTLED_REDUCTION, _SETTLED_REDUCTION = 0.01, 0.25, 0.003
_WHOLE_FROM = 0.25  # With more of the rows in play, a stored kernel's blocks are not worth copying.
_SHRINK_BELOW = 0.5  # Of the rows. Steps on a working set this small repay computing its block.
_STEPS_PER_ROW = 1.5  # On the whole kernel, the steepest rate must halve in so many steps.
# On a working set, a round may take about as long as its pivots would.
_STEPS_PER_CHOSEN_ROW, _MORE_PER_CHOSEN_ROW = 5, 1 / 200
_MOST_STEPS_PER_ROW = 100  # A bound on the approach, which ends far sooner on all our benchmarks.
_PATIENCE = 0.4  # Slow steps still mend rows, so they may take this share of the pivots' time.
_NEAR = 2e-3  # Of the targets' spread: at this steepest rate, the face is nearly right.
_SLOWING = 3  # SMO's pace falls by about this factor as its quick directions are used up.
_PROBES = 2  # The pace is measured again so many times within the time that is allowed.
_TIGHTEN = 8  # How much less of a violation is asked for after a certificate has failed.


def approach(run: Run) -> Outcome:
    """Step while many rows have the wrong status, and then for as long as that beats pivots."""
    dual, point = run.problem.dual, run.point
    if dual.is_smooth or point.gram.features is not None:
        return Outcome.UNFINISHED
    if not point.is_zero and pivoting.is_near(run):
        return Outcome.UNFINISHED
    sizes = point.gram.largest, dual.spread
    is_in_range = min(sizes) > 1 / _SINGLE_RANGE and max(sizes) < _SINGLE_RANGE
    smo = _Smo(run, np.float32 if is_in_range else np.float64)
    _come_near(run, smo)
    return _converge_if_quicker(run, smo)


def solve(run: Run) -> Outcome:
    """SMO alone, in doubles. It stalls once twice the work fails to halve the gap."""
    smo = _Smo(run, np.float64)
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


def _come_near(run: Run, smo: _Smo) -> None:
    dual, n = run.problem.dual, run.problem.n_samples
    enough = _NEAR * dual.spread
    level, steps = np.inf, _STEPS_PER_ROW * n
    if n > storing.CACHE_ROWS and storing.tube_holds_most_rows(dual):
        steps = max(steps * dual.share_outside, _FEWEST_STEPS)  # Then it can shrink the sooner.
    while run.iterations < _MOST_STEPS_PER_ROW * n:
        if smo.round(enough, steps) or pivoting.is_near(run):
            return
        # On all the rows, the rate must keep halving; on a part, each round must end in time.
        is_slow = smo.after > min(level, smo.before) / 2 if smo.is_whole else smo.ran_out
        if is_slow and smo.time > _PATIENCE * pivoting.expected_time(run.working_set()):
            return
        level, steps = smo.after, _STEPS_PER_ROW * n


def _converge_if_quicker(run: Run, smo: _Smo) -> Outcome:
    """On a large, well-conditioned face, linear convergence beats a factorisation."""
    dual, started, caution = run.problem.dual, smo.time, 1.0
    while not run.options.trace:
        chosen = run.working_set()
        exact_time = pivoting.expected_time(chosen) / _SLOWING
        if smo.time - started + smo.time_to(run.allowed_violation) > exact_time:
            break
        # A free row adds about cost * violation to the gap, or under squared loss its square.
        share = run.aim * abs(run.objective()) / (dual.usual_cost * max(chosen.n_free, 1))
        enough = 2 * (share**0.5 if dual.squared else share) / caution
        if enough <= run.rounding or smo.time_to(enough) > exact_time:
            break
        run.sharpen()
        smo.is_rough = False
        arrived = smo.round(enough, exact_time / smo.step_time / _PROBES, _SINGLE_REDUCTION)
        if arrived or smo.after <= enough:
            if run.offer():
                return Outcome.OPTIMAL
            caution *= _TIGHTEN if arrived else 1
    return Outcome.UNFINISHED


class _Smo:
    """`before` and `after` are the steepest rates on the last round's rows, at its start and end.

    `ran_out` is whether it ended for lack of steps, and `time` is the work so far in nanoseconds.
    The first rounds move most rows and need few digits. So while it `is_rough`, the point's own
    product with the kernel is in singles too.
    """

    def __init__(self, run: Run, dtype: type[np.floating]) -> None:
        self.run, self.dual, self.gram, self.dtype = run, run.problem.dual, run.point.gram, dtype
        self.is_whole = self.ran_out = False
        self.before = self.after = self._steps_per_e_fold = np.inf
        self.time = self._overhead = 0.0
        self.step_time = float(_STEP_TIME)
        self._last_step = np.empty(STEP_FIELDS)
        self._whole: LazyRows | None = None
        self.is_rough = False
        if dtype is np.float32 and not self.gram.is_stored:
            n = len(self.gram)
            suits = n <= _WHOLE_ROWS or storing.tube_holds_most_rows(self.dual)
            if suits and _SINGLE_BYTES * n * n <= run.options.memory / 2:
                self._whole = self.gram.lazy_rows(dtype)
            self.gram = self.gram.in_singles() if self._whole is None else self.gram
            self.is_rough = self._whole is not None or self.gram is not run.point.gram

    def time_to(self, enough: float) -> float:
        """How long the steepest rate would take to fall to `enough`, at the last round's pace."""
        e_folds = math.log(max(self.after / enough, math.e)) if enough else np.inf
        rounds = 1 + e_folds / -math.log(_SINGLE_REDUCTION)
        return e_folds * self._steps_per_e_fold * self.step_time + rounds * self._overhead

    def round(self, enough: float, max_steps: float, reduction: float | None = None) -> bool:
        """Step on one working set. Returns whether no descent is steeper than `enough` anywhere."""
        run, dual, point, n = self.run, self.dual, self.run.point, len(self.gram)
        offsets = (0.0, dual.epsilon) if not self.time and point.is_zero else None
        if offsets and self._whole is not None:
            self.is_whole, rows, kernel, n_free = True, np.arange(n), self._whole, 0
        else:
            chosen = run.choose_working_set(offsets) if offsets else run.working_set()
            (rows, kernel), offsets, n_free = self._block(chosen), chosen.offsets, chosen.n_free
        size = len(rows)
        if reduction is None and not self.is_whole:
            is_settled = chosen.n_violating <= _SETTLED_SHARE * chosen.n_free
            reduction = _SETTLED_REDUCTION if is_settled else _UNSETTLED_REDUCTION
            max_steps = (_STEPS_PER_CHOSEN_ROW + _MORE_PER_CHOSEN_ROW * size) * size
        self.step_time = _STEP_TIME + _BYTE_TIME * kernel.K.itemsize * size
        limit = min(max_steps, _LONGEST_ROUND / self.step_time, run.steps_left)

        u, slope, work = point.coef[rows], run.slope()[rows], np.empty((4, size), self.dtype)
        block = kernel, self.gram.norms[rows], dual.ridge[rows], dual.bound[rows], u, slope
        constraints = *offsets, dual.has_intercept, dual.slack(point.coef)
        ending = 1 if run.options.trace else max(int(limit), 1), enough, reduction or 0.0
        scratch = work[:2], work[2], work[3], np.empty(KINDS, np.intp), np.empty(KINDS)
        steps, self.before, self.after = take_steps(
            *block,
            *constraints,
            *ending,
            _FLAT[self.dtype],
            index_bits(size),
            scratch,
            self._last_step,
        )
        self.ran_out = steps + 1 > max_steps or run.options.trace
        if steps == 0:
            return True
        if self.is_rough and self.is_whole:
            point.coef[:] = u
            point.adopt(dual.target - slope - dual.ridge * u, is_rough=True)
        else:
            point.assign(rows, u, self.gram if self.is_rough else None)

        entries = n_free * n + (0 if self.is_whole else size * size)
        self._overhead = _ROUND_TIME + entries * point.gram.entry_time
        self.time += steps * self.step_time + self._overhead
        e_folds = math.log(self.before / self.after) if self.after > 0 else np.inf
        self._steps_per_e_fold = steps / e_folds if e_folds > 0 else np.inf
        if run.options.trace:
            step = PairStep.of(self._last_step, rows, point.coef, dual, offsets[0])
            stopped = () if step.stopped_row is None else (step.stopped_row,)
            run.record("smo", step.reason, step.rows, stopped, step)
        run.spend(steps)
        return self.is_whole and self.after <= enough

    def _block(self, chosen: WorkingSet) -> tuple[Rows, LazyRows]:
        """All the rows, unless so few are in play that a copy of their block is quicker."""
        gram, n = self.gram, len(self.gram)
        if gram.is_stored:
            is_busy = chosen.n_free + chosen.n_violating > _WHOLE_FROM * n
            fits = 3 * _SINGLE_BYTES * n * n <= self.run.options.memory  # In both precisions.
            suits = n <= storing.CACHE_ROWS or (is_busy and fits)
            self._whole = gram.lazy_rows(self.dtype) if suits else None
        elif self.is_whole and n > storing.CACHE_ROWS and len(chosen.rows) < _SHRINK_BELOW * n:
            self._whole, self.gram = None, gram.in_singles()
        self.is_whole = self._whole is not None
        if self._whole is not None:
            return np.arange(n), self._whole
        block = self.gram.block(chosen.rows, chosen.rows)
        return chosen.rows, whole_rows(block.astype(self.dtype, copy=False))
