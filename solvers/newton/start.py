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
# SMO's time grows with the support vectors, and Newton's does not. It wins from about this share of
# the rows, as a budget fixes it or as a trial fit suggests; sooner if they all stay free.
_MANY_BY_BUDGET, _MANY_BY_TRIAL, _MANY_IF_SQUARED = 0.15, 0.4, 0.15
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
_MOST_SKETCH_STEPS = 60  # About three times the usual.
# The stand-in's errors show once the damping is a few times what it leaves of the diagonal. But a
# large face on the true kernel is worse, so then it goes on a little further.
_ERRORS_SHOW, _IF_FACE_IS_LARGE = 5, 0.3
_SETTLED_ROWS, _SETTLED_SHARE = 5, 1e-3


class Start:
    def __init__(self, run: Run) -> None:
        self.run, self.dual, self.gram = run, run.problem.dual, run.point.gram
        self.n = run.problem.n_samples

    @cached_property
    def newton(self) -> Newton:
        return Newton(self.run, self.dual, self.run.point)

    def suits_kernel(self) -> bool:
        """Whether many rows must move, on a kernel of low rank."""
        has_features = self.gram.features is not None
        if not self.run.point.is_zero:
            return has_features and self.run.working_set().n_violating > _MANY_ROWS
        if has_features:
            return not storing.is_better_stored(self.run)
        if self.n <= _MANY_ROWS or storing.tube_holds_most_rows(self.dual):
            return False
        # A slow kernel would be stored for SMO, beside which a sketch costs nothing.
        is_worth_a_sketch = self.run.problem.gram.is_slow or self._expects_many_support_vectors()
        return is_worth_a_sketch and all(self._sketch_leaves(*test) for test in _LOW_RANK)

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

    def _expects_many_support_vectors(self) -> bool:
        dual = self.dual
        if dual.budget is not None:
            return dual.budget > _MANY_BY_BUDGET * dual.total_cost
        share_outside = float((self._trial_errors > dual.epsilon).mean())
        return share_outside > (_MANY_IF_SQUARED if dual.squared else _MANY_BY_TRIAL)

    def _sketch_leaves(self, roots: int, share: float) -> bool:
        sketch = self.newton.faces.sketch
        is_enough = sketch.grow(self._importance, roots * self.n**0.5)
        return is_enough or bool(sketch.left.mean() <= share * self.gram.largest)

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
            blur = max(_BLUR_OF_ERROR * self._trial_errors.mean(), _LEAST_BLUR * dual.spread)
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
                is_settled = rough.unsettled <= _SETTLED_ROWS
            if is_settled or rough.damping < missed * (
                _IF_FACE_IS_LARGE if is_large else _ERRORS_SHOW
            ):
                break
            rough.lower_damping()
        self.run.jump_to(stand_in.coef.clip(-dual.bound, dual.bound))
        self.newton.start_on_face(rough.status, rough.offsets, rough.damping + missed)
