"""Where Newton's method starts, and whether it suits the problem.

From u = 0 it starts heavily damped, with most rows free. That would mean large systems, but damping
hides the kernel's small eigenvalues, so a sketch of the kernel stands in until the damping is low.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tubefit.problems.arrays import Floats
from tubefit.problems.kernels import Linear, gram_of
from tubefit.solvers import storing
from tubefit.solvers.newton.steps import Newton
from tubefit.solvers.point import Point
from tubefit.solvers.run import Run
from tubefit.support.linear_algebra import factorise, substitute

_MANY_ROWS = 1500  # Beyond this, moving them one or two at a time is slow.
_FEW_FEATURES = 100  # They are as thin as a sketch of them would be.
_MANY_IF_SQUARED = 0.15  # Of the rows, outside the tube of a trial fit.
# Fitted to both engines' times on 540 problems of low rank and 400 to 5,000 rows, where they come
# within 3% of always choosing the quicker. The overhead of Newton's steps is in a sketch's entries.
_STIFFNESS, _ROWS_PER_COLUMN, _OVERHEAD, _IF_STORED = 30, 13, 7e4, 1.5
_FADING = 1.5  # The fewer rows are outside a rough fit's tube, the fewer of them stay outside.
_BY_PIVOTS = 0.01  # However stiff the problem is, pivots bound the work by this times N^2.
_IF_CUT_SHORT = 2  # A sketch that is stopped at its widest costs as much as one twice as wide.
_GUESSED_ERROR = 0.1  # Of the targets' spread, until a trial fit is worth its time.
_FEWEST_COLUMNS = 32  # Those of a sketch's first panel.
# A kernel has low rank if sketches of these multiples of sqrt(N) columns leave at most these shares
# of its diagonal. The first gives a poor sketch up early.
_LOW_RANK = ((1, 0.1), (3, 0.02))
_TRIAL_ROWS, _TRIAL_RIDGE = 128, 1e-2  # A trial fit must cost far less than any solve.

# What a sketch leaves out may move a residual by this share: of a trial fit's typical error for
# pairwise kernels, whose columns are dear to use; of the targets' spread for features; and of a
# row's ridge under squared loss.
_BLUR_OF_ERROR, _BLUR_OF_SPREAD, _BLUR_OF_RIDGE, _LEAST_BLUR = 1 / 16, 3e-4, 3e-3, 1e-7
_MOST_LEFT = 1 / 200  # Of the diagonal. At small C, the rows' errors add up instead of cancelling.
_MOST_RANK = 1 / 6  # Of the rows. Beyond it a stand-in is no quicker than the kernel.
_CHEAP_ROOTS, _CHEAP_GAIN = 1.5, 100  # While columns are this cheap, a finer sketch saves steps.

# The first damping makes the band a third of a typical target. If C is so large that no row meets
# its bound, it is this share of the diagonal instead.
_FIRST_BAND, _LEAST_FIRST_DAMPING, _LEAST_FIRST_FOR_FEATURES = 1 / 3, 1e-3, 1e-5
# Sparse rows are near orthogonal. With less damping, the first steps are five times as many.
_LEAST_FIRST_IF_SPARSE = 1.0
_MOST_SKETCH_STEPS = 60  # About three times the usual.
# The stand-in's errors show once the damping is a few times what it leaves of the diagonal. But a
# large face on the true kernel is worse, so then it goes on a little further.
_ERRORS_SHOW, _IF_FACE_IS_LARGE = 5, 0.3
_SETTLED_ROWS, _SETTLED_SHARE = 25, 1e-3


class Start:
    def __init__(self, run: Run) -> None:
        self.run, self.dual, self.gram = run, run.problem.dual, run.point.gram
        self.n = run.problem.n_samples

    @cached_property
    def newton(self) -> Newton:
        return Newton(self.run, self.dual, self.run.point)

    def suits_kernel(self) -> bool:
        """Whether Newton's method is the quicker way to come near the optimum."""
        has_features = self.gram.features is not None
        if not self.run.point.is_zero:
            return has_features and self.run.working_set().n_violating > _MANY_ROWS
        if has_features:
            return not storing.is_better_stored(self.run)
        if self.n <= storing.FEW_ROWS or storing.tube_holds_most_rows(self.dual):
            return False
        return self._beats_a_factorisation() if self.dual.squared else self._beats_smo()

    def begin(self) -> Newton:
        newton, H = self.newton, self.gram.features
        if not self.run.point.is_zero:
            newton.start_at_point()
        elif self.dual.is_smooth:
            newton.start_at_zero(0.0)  # One linear system is the whole problem.
        elif self.n <= storing.FEW_ROWS or (H is not None and H.shape[1] < _FEW_FEATURES):
            newton.start_at_zero(self._first_damping())
        elif H is not None and self.gram.dense_features is None:
            newton.start_at_zero(self._first_damping())  # A sketch would be denser than H.
        else:
            self._start_from_sketch()
        return newton

    def _beats_a_factorisation(self) -> bool:
        """Under squared loss all the support vectors are free, and SMO leaves a large face."""
        if self.n <= _MANY_ROWS:
            return False
        # A slow kernel would be stored for SMO, beside which a sketch costs nothing.
        is_slow = self.run.problem.gram.is_slow
        return (is_slow or self._share_outside > _MANY_IF_SQUARED) and self._has_low_rank()

    def _beats_smo(self) -> bool:
        """Whether a good sketch is thin enough. The cheapest evidence against that comes first."""
        guess = _GUESSED_ERROR * self.dual.spread
        if self._affordable_rank(self.dual.share_outside, guess) < _FEWEST_COLUMNS:
            return False
        if not self._sketch_leaves(*_LOW_RANK[0]):
            return False
        sketch = self.newton.faces.sketch
        rank = self._affordable_rank(self._share_outside, self._typical_error)
        is_wide = rank > _LOW_RANK[-1][0] * self.n**0.5
        if rank < _FEWEST_COLUMNS or (is_wide and not self._has_low_rank()):
            return False
        most = min(_MOST_RANK * self.n, sketch.max_rank)
        is_ample = is_wide and rank >= _IF_CUT_SHORT * most
        return is_ample or sketch.grow(self._importance, min(rank, most))

    def _affordable_rank(self, share_outside: float, error: float) -> float:
        """That of a sketch on which Newton's method would take as long as SMO.

        Newton's time grows with N times the rank. SMO's grows with N times the support vectors, and
        with the root of the stiffness: how many typical errors one row can pull its own fit by.
        """
        dual, gram = self.dual, self.run.problem.gram
        share = share_outside**_FADING / 2 if dual.budget is None else dual.budget / dual.total_cost
        stiffness = dual.usual_cost * gram.largest / (error or np.inf)
        work = min(share * (1 + stiffness / _STIFFNESS) ** 0.5, _BY_PIVOTS * self.n) * self.n
        work *= _IF_STORED if gram.is_slow else 1
        return float(work / _ROWS_PER_COLUMN - _OVERHEAD / self.n)

    @property
    def _share_outside(self) -> float:
        return float((self._trial_errors > self.dual.epsilon).mean())

    @property
    def _typical_error(self) -> float:
        return float(self._trial_errors.mean())

    def _has_low_rank(self) -> bool:
        return all(self._sketch_leaves(*test) for test in _LOW_RANK)

    def _sketch_leaves(self, roots: int, share: float) -> bool:
        importance = np.full(self.n, 1 / (share * self.gram.largest * self.n or 1.0))
        return self.newton.faces.sketch.grow(importance, roots * self.n**0.5)

    @cached_property
    def _importance(self) -> Floats:
        """What the sketch leaves out of each row's K(x, x), times this, should sum to 1 at most."""
        dual, has_features = self.dual, self.gram.features is not None
        if dual.squared:
            blur = _BLUR_OF_SPREAD if has_features else _BLUR_OF_RIDGE
            return dual.cost / (blur * self.n)
        if has_features:
            blur = _BLUR_OF_SPREAD * dual.spread
        else:
            blur = max(_BLUR_OF_ERROR * self._typical_error, _LEAST_BLUR * dual.spread)
        least = 1 / (_MOST_LEFT * (self.gram.largest or 1.0))
        return np.asarray(np.maximum(dual.cost / (blur or 1.0), least) / self.n)

    @cached_property
    def _trial_errors(self) -> Floats:
        """The errors of a ridge regression on a few rows, on twice as many others."""
        target, gram = self.run.tame_target, self.run.problem.gram
        rows = np.random.default_rng(0).integers(self.n, size=3 * _TRIAL_ROWS)
        known, others = rows[:_TRIAL_ROWS], rows[_TRIAL_ROWS:]
        factor = factorise(gram.block(known, known), _TRIAL_RIDGE * gram.largest or 1.0)
        errors: Floats = target[others] - substitute(factor, target[known]) @ gram.block(
            known, others
        )
        return abs(errors)

    def _first_damping(self) -> float:
        dual, norms = self.dual, self.gram.norms
        share = _LEAST_FIRST_DAMPING if self.gram.features is None else _LEAST_FIRST_FOR_FEATURES
        if self.gram.features is not None and self.gram.dense_features is None:
            share = _LEAST_FIRST_IF_SPARSE
        least = share * float(norms @ norms) / self.n
        if dual.squared:
            return least
        return max(least, _FIRST_BAND * float(abs(self.run.tame_target).sum()) / dual.total_cost)

    def _start_from_sketch(self) -> None:
        dual, sketch = self.dual, self.newton.faces.sketch
        if not sketch.grow(self._importance, _MOST_RANK * self.n):
            storing.store_if_features_are_dear(self.run)  # Many large faces are to come.
            self.newton.faces.gram = self.run.point.gram
        if self.gram.features is None:
            sketch.grow(_CHEAP_GAIN * self._importance, _CHEAP_ROOTS * self.n**0.5)
        factor = np.ascontiguousarray(sketch.factor) if sketch.rank else np.zeros((self.n, 1))
        stand_in = Point(gram_of(Linear(), factor))
        # The diagonal that the sketch misses joins the ridge, which keeps isolated rows right.
        rough = Newton(self.run, replace(dual, ridge=dual.ridge + sketch.left), stand_in)
        rough.start_at_zero(self._first_damping())
        missed = 0.0 if dual.squared else float(sketch.left.mean())
        for _ in range(_MOST_SKETCH_STEPS):
            if not rough.step():
                continue
            is_large = len(rough.free) >= 2 * sketch.rank + storing.FEW_ROWS
            if dual.squared:
                is_settled = rough.changes <= _SETTLED_SHARE * self.n
            else:
                is_settled = rough.unsettled <= _SETTLED_ROWS or rough.is_unbiased
            if is_settled or rough.damping < missed * (
                _IF_FACE_IS_LARGE if is_large else _ERRORS_SHOW
            ):
                break
            rough.lower_damping()
        self.run.jump_to(stand_in.coef.clip(-dual.bound, dual.bound))
        self.newton.start_on_face(rough.status, rough.offsets, rough.damping + missed)
