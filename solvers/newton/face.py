"""System (22) on a face with free rows F:

    (K_FF + diag(ridge)) change + b + epsilon signs = residuals,  and the constraints.

`FaceSolver` applies the inverse of the first matrix to the residuals, to ones and to the signs.
`solve_constraints` then finds b and epsilon. A solution may be inexact, because the next step
starts from exact residuals and refines it.
"""

import math
from collections.abc import Callable

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows, blocks
from tubefit.problems.dual import Dual
from tubefit.problems.kernels import Gram
from tubefit.problems.offsets import Offsets
from tubefit.solvers.newton.sketch import Sketch
from tubefit.solvers.run import Run
from tubefit.support.linear_algebra import factorise, substitute
from tubefit.support.threads import FETCH, MULTIPLY_ADD, in_parallel

Operator = Callable[[Floats], Floats]

_WORTH_ITERATING = 2e6  # Nanoseconds: a direct solve that is quicker leaves nothing to gain.
_FEWEST_ITERATIONS, _MOST_ITERATIONS = 4, 300  # With one preconditioner.
_FIRST_RANK = 32  # Enough columns for matrix products to run at speed.
_GROWTH = 3  # Each larger sketch costs nine times the last, so the smaller ones add little.
_LEAST_GAIN = 0.1  # Growing a sketch must explain this share of what it had left, or it stays.
# A sketch stands in for the kernel if what it leaves, over the ridge, is within this many times the
# accuracy: that is spread over many directions. One growth can close a gap of the next factor.
_CLOSE, _WITHIN_REACH = 50, 1e4
_GOOD_CONDITION = 3  # No sketch need do better than this condition number.
# Below this share of the diagonal for each row, a ridge costs Woodbury's identity so many digits
# that it serves only as a preconditioner.
_TINY_RIDGE = 1e-10
_PART_WIDTH, _PARTS_AT_ONCE = 32, 8  # G goes in parts of 2,048 rows, a few between clock checks.
_FAR = 1e3  # Times the targets' spread: beyond every kink of the line search.
_ROUNDING = 16 * EPS  # Of |u|_1: what a constraint may be missed by.


def solve_constraints(
    dual: Dual, u: Floats, signs: Floats | Rows, right: Floats, solved: Floats, offsets: Offsets
) -> tuple[Floats, Offsets, bool]:
    """The changes of the free rows and of the `offsets`, and whether the constraints then hold.

    `right` holds the free rows' residuals, ones and their signs, and `solved` their images under
    the inverse. This is the 2 x 2 Schur complement of (22), with epsilon kept at least 0.
    """
    (sum_excess, bb, be), (size_excess, eb, ee) = (right[1:] @ solved.T).tolist()
    total, size = float(u.sum()), float(u @ signs)
    are_met, b, widening = True, 0.0, 0.0

    def change(excess: float, curvature: float, least: float) -> float:
        nonlocal are_met
        if curvature > 0:
            return max(excess / curvature, least)
        if abs(excess) <= _ROUNDING * size or (excess < 0 and least == 0):
            return 0.0
        # No free row can meet the constraint: aim far, and the line search stops at a kink.
        are_met = False
        return max(math.copysign(_FAR * (dual.spread + abs(offsets[0])), excess), least)

    if dual.budget is not None:
        if dual.has_intercept and bb > 0:
            # Free rows of one sign see only one edge of the tube, and cannot tell its width.
            has_both_signs = bool(right[2].min() < right[2].max())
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

    def solve(self, rows: Rows, ridge: Floats, right: Floats, accuracy: float) -> Floats:
        """(K_FF + diag(ridge))^-1 times each row of `right`, to about this relative accuracy."""
        gram, n, memory = self.gram, len(rows), self.run.options.memory
        H = gram.dense_features
        self.has_iterated = False
        if n == 0:
            return right
        if self._factored is not None:
            old_rows, old_ridge, factor = self._factored
            if np.array_equal(rows, old_rows) and np.array_equal(ridge, old_ridge):
                return substitute(factor, right)
            del factor
            self._factored = None  # Its memory is needed.

        by_rows = by_features = np.inf
        if 8 * n * n <= memory:
            by_rows = n * n * (gram.entry_time / 2 + MULTIPLY_ADD * n / 6)
        if H is not None and 8 * H.shape[1] ** 2 <= max(memory, H.nbytes):
            by_features = _woodbury_time(n, H.shape[1])
        if (direct := min(by_rows, by_features)) > self._worth_iterating or direct == np.inf:
            if (solved := self._iterate(rows, ridge, right, accuracy, direct / 2)) is not None:
                self.has_iterated = True
                return solved
            self._worth_iterating = 2 * direct  # Later faces are damped less, and so are harder.
        if by_rows <= by_features:
            self._factored = rows, ridge, factorise(gram.block(rows, rows), ridge)
            return substitute(self._factored[2], right)
        assert H is not None
        inverse = self._woodbury(H, rows, ridge)
        if ridge.min() > _TINY_RIDGE * n * gram.largest:
            return inverse(right)
        system = _System(self.run, gram.multiplier(rows, memory).apply, ridge, right, accuracy)
        system.iterate(inverse, 2 * _FEWEST_ITERATIONS)
        return system.solved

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
        if is_close and ridge.min() > _TINY_RIDGE * n * gram.largest:
            return self._woodbury(sketch.factor, rows, ridge + sketch.left[rows])(right)
        multiplier = gram.multiplier(rows, self.run.options.memory)
        system = _System(self.run, multiplier.apply, ridge, right, accuracy)
        importance[rows] = 1 / (_GOOD_CONDITION * ridge)
        while True:
            each = multiplier.time + 4 * n * sketch.rank * FETCH
            time -= _woodbury_time(n, sketch.rank)
            if time < _FEWEST_ITERATIONS * each:
                return None
            rank = max(_GROWTH * sketch.rank, _FIRST_RANK)
            growth = sketch.time_to(rank) + _woodbury_time(n, rank)
            may_grow = self._is_sketch_paying and sketch.rank < sketch.max_rank
            count = max(growth / each, _FEWEST_ITERATIONS) if may_grow else _MOST_ITERATIONS
            count = int(min(count, time / each))
            inverse = self._woodbury(sketch.factor, rows, ridge + sketch.left[rows])
            if system.iterate(inverse, count, within=time / each):
                return system.solved
            if not may_grow:
                return system.solved if time == np.inf else None
            time -= system.iterations * each + sketch.time_to(rank)
            if time > 0:
                left = sketch.left @ importance
                sketch.grow(importance, rank)
                self._is_sketch_paying = sketch.left @ importance < (1 - _LEAST_GAIN) * left

    def _woodbury(self, factor: Floats, rows: Rows, ridge: Floats) -> Operator:
        """x -> (G G' + diag(ridge))^-1 x, where G is these rows of `factor`."""
        root, rank = np.sqrt(ridge), factor.shape[1]
        if rank == 0:
            return lambda x: x / ridge
        parts = list(blocks(len(rows), _PART_WIDTH))
        # A copy of G is kept only if it is a small part of the budget.
        kept: dict[int, Floats] = {}
        keeps = 4 * 8 * len(rows) * rank < self.run.options.memory

        def scaled(part: slice) -> Floats:
            if (G := kept.get(part.start)) is None:
                G = factor[rows[part]]
                G /= root[part, None]
                if keeps:
                    kept[part.start] = G
            return G

        def square(part: slice) -> Floats:
            G = scaled(part)
            return G.T @ G

        inner = np.zeros((rank, rank))
        for start in range(0, len(parts), _PARTS_AT_ONCE):
            self.run.check_clock()
            time = _woodbury_time(len(rows), rank)
            inner += sum(in_parallel(square, parts[start : start + _PARTS_AT_ONCE], time))
        cholesky, time = factorise(inner, 1.0), len(rows) * rank * FETCH

        def inverse(x: Floats) -> Floats:
            x = x / root
            images = in_parallel(lambda part: x[:, part] @ scaled(part), parts, time)
            weights = substitute(cholesky, np.sum(images, axis=0))
            x -= np.hstack(in_parallel(lambda part: weights @ scaled(part).T, parts, time))
            return x / root

        return inverse


def _woodbury_time(rows: int, rank: int) -> float:
    return rank * (rows * (4 * FETCH + MULTIPLY_ADD * rank / 2) + MULTIPLY_ADD * rank * rank / 6)


class _System:
    """(K_FF + diag(ridge)) solved = right, row by row, under preconditioned conjugate gradients."""

    def __init__(
        self, run: Run, multiply: Operator, ridge: Floats, right: Floats, accuracy: float
    ) -> None:
        self.run, self.multiply, self.ridge = run, multiply, ridge
        self.solved, self.residual = np.zeros_like(right), right.copy()
        self.iterations = 0
        self._goal = accuracy**2 * np.vecdot(right, right)

    def iterate(self, inverse: Operator, count: int, within: float = np.inf) -> bool:
        """Go on for at most `count` iterations. Returns whether the accuracy is reached.

        It gives up sooner if at its pace that would take more than `within` of them.
        """
        direction, previous = np.zeros_like(self.solved), np.ones(len(self.solved))
        first = self._distance()
        for self.iterations in range(1, count + 1):
            self.run.check_clock()
            smoothed = inverse(self.residual)
            current = np.vecdot(self.residual, smoothed)
            direction = smoothed + _ratio(current, previous) * direction
            image = self.multiply(direction) + self.ridge * direction
            length = _ratio(current, np.vecdot(direction, image))
            self.solved += length * direction
            self.residual -= length * image
            previous = current
            if (left := self._distance()) <= 0:
                return True
            is_behind = (first - left) * within < first * self.iterations
            if is_behind and self.iterations >= _FEWEST_ITERATIONS:
                break
        return False

    def _distance(self) -> float:
        """The logarithm of the factor by which the worst residual is too large."""
        return math.log(max(_ratio(np.vecdot(self.residual, self.residual), self._goal).max(), EPS))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """A column of top / bottom, with 0 where a system is already solved exactly."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom != 0)[:, None]
