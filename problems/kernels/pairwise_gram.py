"""K for a pairwise kernel. Entries are computed from X when they are needed."""

import math
from functools import cached_property, partial
from itertools import combinations_with_replacement, pairwise
from typing import Any

import numpy as np

from tubefit.problems.arrays import Floats, Rows, greatest, least
from tubefit.problems.kernels import loops
from tubefit.problems.kernels.freivalds import ROOT_TIME, FreivaldsTest
from tubefit.problems.kernels.gram import CachedGram, Gram, Measure, gather_sums
from tubefit.problems.kernels.inputs import Inputs, take
from tubefit.problems.kernels.pairwise import Gaussian, PairwiseKernel, Polynomial
from tubefit.problems.kernels.points import Layout, Points
from tubefit.support.threads import in_parallel, pieces

MAX_PAIRWISE_ROWS = 250_000
# A tile's side is a multiple of the vector length, but no power of two, at which its columns would
# share a few lines of the cache. Dearer entries get larger tiles, to spread the cost of packing.
_SIDE, _TIME_PER_SIDE, _MOST_SIDES = 224, 10.0, 3
_WORTH_MIRRORING = 4.5  # Nanoseconds. A quicker entry is as soon computed again.
# A measure's tiles stay in the processor's cache, but have enough rows to repay packing.
_TILE_ENTRIES, _LEAST_HEIGHT = 2**16, 160
_COUNT = np.arange(1024)
# Symmetry saves more than its bookkeeping costs from this many support vectors, and this share.
_SHARED_FROM, _SHARED_FROM_SHARE = 280, 0.25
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

    def triangle(self, rows: Rows) -> Floats:
        if isinstance(self.kernel, Gaussian) and not isinstance(self._points, Points):
            return self.kernel.lower_triangle(take(self._points, rows))
        return self.block(rows, rows)

    def rows(self, rows: Rows, out: Floats | None = None) -> Floats:
        return self.kernel.block(take(self._points, rows), self._points, out)

    def dot(self, rows: Rows, coef: Floats) -> Floats:
        return self._sums(self._points, rows, coef)

    def dot_at(self, places: Rows, rows: Rows, coef: Floats) -> Floats:
        return self._sums(take(self._points, places), rows, coef)

    def _sums(self, points: Any, rows: Rows, coef: Floats) -> Floats:
        centres, parts = take(self._points, rows), pieces(len(points), len(rows) * self.entry_time)
        if len(parts) == 1:
            return self.kernel.sums(centres, coef, points)
        return np.concatenate(
            in_parallel(lambda part: self.kernel.sums(centres, coef, points[part]), parts)
        )

    def measure(self, coef: Floats) -> Measure:
        """Among the support vectors K is symmetric, so there each entry serves two sums."""
        n, support = len(self), coef.nonzero()[0]
        weights, is_shared = coef[support], len(support) > max(_SHARED_FROM, _SHARED_FROM_SHARE * n)
        if is_shared:
            order = np.concatenate((support, (coef == 0).nonzero()[0]))
            centres = points = take(self._points, order)
        else:
            centres, points = take(self._points, support), self._points
        of_part = partial(self._careful_sums, centres, weights, points)
        parts = pieces(n, len(support) * self.entry_time)
        fitted, error = gather_sums(of_part, parts, self.rounding)
        if is_shared:
            fitted[order], error[order] = fitted.copy(), error.copy()
        return fitted, error

    def _careful_sums(self, centres: Any, weights: Floats, points: Any, part: slice) -> Floats:
        """The sums of `add_rows_carefully` that this part of the points is responsible for.

        If the centres are the first of the points, it leaves out the centres after each point,
        and instead gives each earlier centre the terms that the points owe it.
        """
        count, is_shared = len(weights), centres is points
        sums, columns = np.zeros((3, len(points))), points[part]
        height = min(max(_TILE_ENTRIES // len(columns), _LEAST_HEIGHT), len(_COUNT))
        space = np.empty(min(height, count) * len(columns))
        last = min(count, part.stop) if is_shared else count
        # No tile straddles the part's start, where the tiles begin to lose columns.
        cut = min(part.start, last) if is_shared else 0
        tops = [*range(0, cut, height), *range(cut, last, height)]
        for top, bottom in pairwise([*tops, last]):
            first = max(top, part.start) if is_shared else part.start
            right = columns if first == part.start else points[first : part.stop]
            tile = space[: (bottom - top) * len(right)].reshape(bottom - top, len(right))
            self.kernel.entries(centres[top:bottom], right, tile)
            loops.add_rows_carefully(tile, _COUNT[: len(tile)], weights[top:bottom], first, sums)
            if is_shared and (start := max(bottom, first)) < last:
                loops.add_row_sums(tile, start - first, weights[start:last], top, sums)
        return sums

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
        columns, slots = np.zeros((inputs + 2, width), dtype), np.empty(n + 1, np.intp)
        columns[:inputs, :n], slots[:n], slots[n] = points.T, -1, 0
        return loops.LazyRows(np.empty((n, width), dtype), slots, points, columns.ravel())

    def _scaled(self, dtype: type[np.floating]) -> Floats:
        """Centred, and scaled to gamma = 1, the points keep their digits and stay in range."""
        points: Floats = self._points - self._points[0]
        points *= float(self.kernel.gamma) ** 0.5
        if max(-least(points), greatest(points)) > _SINGLE_RANGE:
            points = points.clip(-_SINGLE_RANGE, _SINGLE_RANGE)
        return points.astype(dtype)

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
        if isinstance(kernel, Polynomial) and 0 < kernel.degree <= loops.HIGHEST_ROOT:
            return FreivaldsTest(kernel, points) if self.entry_time > ROOT_TIME else None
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
