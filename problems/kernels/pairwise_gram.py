"""K for a pairwise kernel. Entries are computed from X when they are needed."""

from __future__ import annotations

import math
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from tubefit.problems.arrays import Floats, Rows, blocks
from tubefit.problems.kernels import loops
from tubefit.problems.kernels.freivalds import ROOT_TIME, FreivaldsTest
from tubefit.problems.kernels.gram import CachedGram, Gram, Measure, sum_error
from tubefit.problems.kernels.inputs import Inputs, take
from tubefit.problems.kernels.pairwise import Gaussian, PairwiseKernel, Polynomial
from tubefit.problems.kernels.points import Layout, Points
from tubefit.support.threads import in_parallel, pieces

MAX_PAIRWISE_ROWS = 250_000
# A tile's side is a multiple of the vector length, but no power of two, at which its columns would
# share a few lines of the cache. Dearer entries get larger tiles, to spread the cost of packing.
_SIDE, _TIME_PER_SIDE, _MOST_SIDES = 224, 10.0, 3
_WORTH_MIRRORING = 4.5  # Nanoseconds. A quicker entry is as soon computed again.
_GROUP_WIDTH = 256  # Support vectors go in square tiles that stay in the processor's cache.
_FEW_GROUPS = 3  # Of support vectors. With fewer, symmetry saves less than its bookkeeping costs.
_GROUPS_AT_ONCE = 32  # Each holds two numbers for every support vector until it is added in.
_SINGLE_RANGE = 1e15  # Its square, summed over the inputs, is still a single.


class PairwiseGram(Gram):
    kernel: PairwiseKernel

    def __init__(self, kernel: PairwiseKernel, X: Inputs, points: Floats | None = None) -> None:
        if (n := X.shape[0]) > MAX_PAIRWISE_ROWS:
            raise ValueError(
                f"a {kernel.name} kernel takes at most {MAX_PAIRWISE_ROWS:,} rows, got {n:,}: "
                f"each pass would need {n**2:.0e} entries; use an ELM or linear kernel"
            )
        super().__init__(kernel, X, kernel.diagonal(X), kernel.rounding(X))
        self._points = kernel.prepare(X) if points is None else points
        self.entry_time = kernel.entry_time(self._points)

    def block(self, rows: Rows, columns: Rows, out: Floats | None = None) -> Floats:
        left = take(self._points, rows)
        if columns is rows:
            return self._symmetric(left, out)
        return self.kernel.block(left, take(self._points, columns), out)

    def rows(self, rows: Rows, out: Floats | None = None) -> Floats:
        return self.kernel.block(take(self._points, rows), self._points, out)

    def dot(self, rows: Rows, coef: Floats) -> Floats:
        centres, parts = take(self._points, rows), pieces(len(self), len(rows) * self.entry_time)
        if len(parts) == 1:
            return self.kernel.sums(centres, coef, self._points)
        return np.concatenate(
            in_parallel(lambda part: self.kernel.sums(centres, coef, self._points[part]), parts)
        )

    def measure(self, coef: Floats) -> Measure:
        """Among the support vectors K is symmetric, so there each entry serves two sums."""
        support, n = coef.nonzero()[0], len(self)
        groups = [support[part] for part in blocks(len(support), _GROUP_WIDTH)]
        terms = [(take(self._points, rows), np.arange(len(rows)), coef[rows]) for rows in groups]

        def with_all(points: Any) -> Floats:
            sums = np.zeros((3, len(points)))
            for centres, order, weights in terms:
                loops.add_rows_carefully(self.kernel.entries(centres, points), order, weights, sums)
            return sums

        if len(groups) < _FEW_GROUPS:
            parts = pieces(n, len(support) * self.entry_time)
            sums = np.hstack(in_parallel(lambda part: with_all(self._points[part]), parts))
        else:
            sums, others = np.empty((3, n)), (coef == 0).nonzero()[0]
            parts = pieces(len(others), len(support) * self.entry_time)
            found = in_parallel(lambda part: with_all(take(self._points, others[part])), parts)
            sums[:, others], sums[:, support] = np.hstack(found), self._among(terms)
        return sums[0], sum_error(sums[0], sums[2], self.rounding)

    def _among(self, terms: list[tuple[Any, Rows, Floats]]) -> Floats:
        """The sums of `add_rows_carefully` for these groups of rows, each over all of them."""
        size, one = sum(len(weights) for _, _, weights in terms), np.ones(1)

        def with_earlier(j: int) -> tuple[Floats, Floats, Floats]:
            """Group j's sums over the groups up to it, and the earlier groups' over group j."""
            points, _, own = terms[j]
            sums, mirrored, squares = np.zeros((3, len(own))), [], []
            for centres, order, weights in terms[: j + 1]:
                tile = self.kernel.entries(centres, points)
                loops.add_rows_carefully(tile, order, weights, sums)
                mirrored.append(tile @ own * (centres is not points))
                squares.append(np.square(tile, out=tile) @ own**2 * (centres is not points))
            return sums, np.concatenate(mirrored), np.concatenate(squares)

        total = np.zeros((3, size))
        for first in range(0, len(terms), _GROUPS_AT_ONCE):
            batch = range(first, min(first + _GROUPS_AT_ONCE, len(terms)))
            # The longest go first, so that the threads finish together.
            found = in_parallel(with_earlier, batch[::-1], size * size * self.entry_time / 2)
            for sums, mirrored, squares in found[::-1]:
                end = len(mirrored)
                total[:, end - sums.shape[1] : end] = sums
                total[2, :end] += squares
                # A plain sum over one group counts as one more rounded term.
                padded = np.append(mirrored, np.zeros(size - end))[None]
                loops.add_rows_carefully(padded, np.zeros(1, np.intp), one, total)
        return total

    def subset(self, rows: Rows) -> Gram:
        return PairwiseGram(self.kernel, self.X[rows])

    def cached(self, memory: float) -> Gram:
        return CachedGram(self, memory) if self.is_slow else self

    def in_singles(self) -> Gram:
        if isinstance(self._points, Points):
            return self
        return PairwiseGram(Gaussian(1.0), self.X, self._scaled(np.float32))

    def lazy_rows(self, dtype: type[np.floating]) -> loops.LazyRows | None:
        if isinstance(self._points, Points) or dtype is np.float64:
            return None
        points, (n, inputs) = self._scaled(dtype), self._points.shape
        width = n + -n % loops.LANES
        columns, slots = np.zeros((inputs + 2, width), dtype), np.full(n + 1, -1)
        columns[:inputs, :n], slots[-1] = points.T, 0
        return loops.LazyRows(np.empty((n, width), dtype), slots, points, columns.ravel())

    def _scaled(self, dtype: type[np.floating]) -> Floats:
        """Centred, and scaled to gamma = 1, the points keep their digits and stay in range."""
        points = (self._points - self._points[0]) * float(self.kernel.gamma) ** 0.5
        return np.asarray(np.minimum(np.maximum(points, -_SINGLE_RANGE), _SINGLE_RANGE), dtype)

    def confirms(self, K: Floats) -> bool:
        return self._test is not None and self._test(K)

    @cached_property
    def _test(self) -> FreivaldsTest | None:
        kernel = self.kernel
        points: Any = self._points
        if isinstance(kernel, Gaussian):
            if not isinstance(points, Points):
                points = Points.of(points, Layout(points, centred=True))
            return FreivaldsTest(kernel, points)
        if isinstance(kernel, Polynomial) and kernel.degree and self.entry_time > ROOT_TIME:
            return FreivaldsTest(kernel, points)
        return None

    def _whole(self) -> Floats:
        return self._symmetric(self._points, None)

    def _symmetric(self, points: Any, out: Floats | None) -> Floats:
        """K(points, points): tiles on one side of the diagonal, and their mirror images."""
        n, entry_time = len(points), self.entry_time
        side = _SIDE * min(math.ceil(entry_time / _TIME_PER_SIDE), _MOST_SIDES)
        if n <= side or entry_time < _WORTH_MIRRORING:
            return self.kernel.block(points, points, out)
        K = np.empty((n, n)) if out is None else out
        cuts = [slice(start, start + side) for start in range(0, n, side)]
        parts = [(cut, points[cut]) for cut in cuts]

        def fill(pair: tuple[tuple[slice, Any], ...]) -> None:
            (rows, left), (columns, right) = pair
            K[rows, columns] = tile = self.kernel.entries(left, right)
            if left is not right:
                K[columns, rows] = tile.T

        in_parallel(fill, list(combinations_with_replacement(parts, 2)), n * n * entry_time / 2)
        return K
