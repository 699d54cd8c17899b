"""System (22) on a face with free rows F:

    (K_FF + diag(ridge)) change + b + epsilon signs = residuals,  and the constraints.

`FaceSolver` applies the inverse of the first matrix to the residuals, to ones and to the signs.
`solve_constraints` then finds b and epsilon. A solution may be inexact, because the next step
starts from exact residuals and refines it.
"""

import math

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows, greatest, least
from tubefit.problems.dual import Dual
from tubefit.problems.kernels import Gram
from tubefit.problems.offsets import Offsets
from tubefit.solvers.newton.conjugate_gradients import FEWEST_ITERATIONS, Operator, System
from tubefit.solvers.newton.sketch import Sketch
from tubefit.solvers.newton.woodbury import Woodbury, woodbury_time
from tubefit.solvers.run import Run
from tubefit.support.linear_algebra import ChosenRows, factorise, substitute
from tubefit.support.threads import FETCH, MULTIPLY_ADD

_WORTH_ITERATING = 2e6  # Nanoseconds: a direct solve that is quicker leaves nothing to gain.
_MOST_ITERATIONS = 300  # With one preconditioner.
_FIRST_RANK = 32  # Enough columns for matrix products to run at speed.
_GROWTH = 3  # Each larger sketch costs nine times the last, so the smaller ones add little.
_LEAST_GAIN = 0.1  # Growing a sketch must explain this share of what it had left, or it stays.
# A sketch stands in for the kernel if what it leaves, over the ridge, is within this many times the
# accuracy: that is spread over many directions. One growth can close a gap of the next factor.
_CLOSE, _WITHIN_REACH = 50, 1e4
_GOOD_CONDITION = 3  # No sketch need do better than this condition number.
# Below this share of the diagonal for each row, a ridge costs Woodbury's identity so many digits
# that it serves only as a preconditioner.
_TINY_RIDGE = 1e-12
_MOST_EXTRA_ACCURACY = 1e-6  # After a shift. Any more would be lost in rounding.
_FAR = 1e3  # Times the targets' spread: beyond every kink of the line search.
_ROUNDING = 16 * EPS  # Of |u|_1: what a constraint may be missed by.


def solve_constraints(
    dual: Dual, u: Floats, signs: Floats, right: Floats, solved: Floats, offsets: Offsets
) -> tuple[Floats, Offsets, bool]:
    """The changes of the free rows and of the `offsets`, and whether the constraints then hold.

    `right` holds the free rows' residuals, ones and their signs, and `solved` their images under
    the inverse. This is the 2 x 2 Schur complement of (22), with epsilon kept at least 0.
    """
    (sum_excess, bb, be), (size_excess, eb, ee) = right[1:].dot(solved.T).tolist()
    total, size = float(np.add.reduce(u)), float(u.dot(signs))
    are_met, b, widening = True, 0.0, 0.0

    def change(excess: float, curvature: float, lowest: float) -> float:
        nonlocal are_met
        if curvature > 0:
            return max(excess / curvature, lowest)
        if abs(excess) <= _ROUNDING * size or (excess < 0 and lowest == 0):
            return 0.0
        # No free row can meet the constraint: aim far, and the line search stops at a kink.
        are_met = False
        return max(math.copysign(_FAR * (dual.spread + abs(offsets[0])), excess), lowest)

    if dual.budget is not None:
        if dual.has_intercept and bb > 0:
            # Free rows of one sign see only one edge of the tube, and cannot tell its width.
            has_both_signs = least(right[2]) < greatest(right[2])
            size_excess = has_both_signs * (size_excess - eb / bb * sum_excess) - eb / bb * total
            ee = has_both_signs * (ee - eb / bb * be)
        widening = change(size_excess + (size - dual.budget), ee, -offsets[1])
    if dual.has_intercept:
        b = change(sum_excess + total - be * widening, bb, -np.inf)
    return np.dot((1.0, -b, -widening), solved), (b, widening), are_met


class FaceSolver:
    """Tries conjugate gradients while they promise to take half the time of a direct solve."""

    def __init__(self, run: Run, gram: Gram) -> None:
        self.run, self.gram = run, gram
        self.sketch = Sketch(gram, run)
        self._is_sketch_paying, self._worth_iterating = True, _WORTH_ITERATING
        self.has_iterated = False
        """Whether that was the quicker way for the last face."""
        self._factored: tuple[Rows, Floats, Floats] | None = None

    def solve(
        self, rows: Rows, ridge: Floats, right: Floats, accuracy: float, shift: Floats | None
    ) -> Floats:
        """(K_FF + diag(ridge))^-1 times each row of `right`, to about this relative accuracy.

        With dense features, the residuals in right[0] have yet to follow a `shift` of w.
        """
        gram, n, self.has_iterated = self.gram, len(rows), False
        if n == 0:
            return right
        if (factor := self._factor_of(rows, ridge)) is not None:
            return substitute(factor, self._shifted(rows, right, shift))
        by_rows, by_features = self._direct_times(n)
        if (direct := min(by_rows, by_features)) > self._worth_iterating or direct == np.inf:
            shifted = self._shifted(rows, right, shift)
            needed = _accuracy_after_shift(accuracy, right, shifted)
            if (solved := self._iterate(rows, ridge, shifted, needed, direct / 2)) is not None:
                self.has_iterated = True
                return solved
            self._worth_iterating = 2 * direct  # Later faces are damped less, and so are harder.
        if by_rows <= by_features:
            self._factored = rows, ridge, factorise(gram.block(rows, rows), ridge)
            return substitute(self._factored[2], self._shifted(rows, right, shift))
        assert gram.dense_features is not None
        inverse = Woodbury(self.run, gram.dense_features, rows, ridge).solve
        if least(ridge) > _TINY_RIDGE * n * gram.largest:
            return inverse(right, shift)
        shifted, multiplier = (
            self._shifted(rows, right, shift),
            gram.multiplier(rows, self.run.options.memory),
        )
        needed = _accuracy_after_shift(accuracy, right, shifted)
        system = System(self.run, multiplier.apply, ridge, shifted, needed)
        system.iterate(inverse, 2 * FEWEST_ITERATIONS)
        return system.solved

    def _direct_times(self, n: int) -> tuple[float, float]:
        """Those of a factorisation of n rows, and of Woodbury's identity; inf if out of reach."""
        H, memory = self.gram.dense_features, self.run.options.memory
        by_rows = by_features = np.inf
        if 8 * n * n <= memory:
            by_rows = n * n * (self.gram.entry_time / 2 + MULTIPLY_ADD * n / 6)
        if H is not None and 8 * H.shape[1] ** 2 <= max(memory, H.nbytes):
            by_features = woodbury_time(n, H.shape[1])
        return by_rows, by_features

    def _shifted(self, rows: Rows, right: Floats, shift: Floats | None) -> Floats:
        if shift is None or (H := self.gram.dense_features) is None:
            return right
        shifted = right.copy()
        shifted[0] -= ChosenRows(H, rows).apply(shift)
        return shifted

    def _factor_of(self, rows: Rows, ridge: Floats) -> Floats | None:
        """The last Cholesky factor, if it is this system's. If not, its memory is given up."""
        if self._factored is not None:
            old_rows, old_ridge, factor = self._factored
            if np.array_equal(rows, old_rows) and np.array_equal(ridge, old_ridge):
                return factor
        self._factored = None
        return None

    def _iterate(
        self, rows: Rows, ridge: Floats, right: Floats, accuracy: float, time: float
    ) -> Floats | None:
        """By conjugate gradients, or None if that takes longer than `time`.

        The preconditioner is the sketch. It grows whenever the iterations have cost as much.
        """
        gram, sketch, n = self.gram, self.sketch, len(rows)
        importance = np.zeros(len(gram))
        importance[rows] = 1 / (_CLOSE * accuracy * ridge)
        # Iterating needs the face's block, so a sketch may cost half as much to do without it.
        affordable = (n * n * gram.entry_time / 4 / (len(gram) * MULTIPLY_ADD)) ** 0.5
        is_near = sketch.rank > 0 and sketch.left @ importance < _WITHIN_REACH
        is_close = is_near and sketch.grow(importance, min(affordable, _GROWTH * sketch.rank))
        if is_close and least(ridge) > _TINY_RIDGE * n * gram.largest:
            return self._sketch_inverse(rows, ridge)(right)
        multiplier = gram.multiplier(rows, self.run.options.memory)
        system = System(self.run, multiplier.apply, ridge, right, accuracy)
        importance[rows] = 1 / (_GOOD_CONDITION * ridge)
        while True:
            each = multiplier.time + 4 * n * sketch.rank * FETCH
            time -= woodbury_time(n, sketch.rank)
            if time < FEWEST_ITERATIONS * each:
                return None
            rank = max(_GROWTH * sketch.rank, _FIRST_RANK)
            growth = sketch.time_to(rank) + woodbury_time(n, rank)
            may_grow = self._is_sketch_paying and sketch.rank < sketch.max_rank
            count = max(growth / each, FEWEST_ITERATIONS) if may_grow else _MOST_ITERATIONS
            count = int(min(count, time / each))
            inverse = self._sketch_inverse(rows, ridge)
            if system.iterate(inverse, count, within=time / each):
                return system.solved
            if not may_grow:
                return system.solved if time == np.inf else None
            time -= system.iterations * each + sketch.time_to(rank)
            if time > 0:
                left = sketch.left @ importance
                sketch.grow(importance, rank)
                self._is_sketch_paying = sketch.left @ importance < (1 - _LEAST_GAIN) * left

    def _sketch_inverse(self, rows: Rows, ridge: Floats) -> Operator:
        """That of the face's matrix, with the sketch and its diagonal in place of K."""
        sketch = self.sketch
        ridge = ridge + sketch.left[rows]
        if sketch.rank == 0:
            return lambda x: x / ridge
        return Woodbury(self.run, sketch.factor, rows, ridge).solve


def _accuracy_after_shift(accuracy: float, right: Floats, shifted: Floats) -> float:
    """The solution undoes most of a large shift, and must be accurate beside what is left."""
    before, after = float(np.linalg.norm(right[0])), float(np.linalg.norm(shifted[0]))
    return accuracy * max(before / after, _MOST_EXTRA_ACCURACY) if before < after else accuracy
