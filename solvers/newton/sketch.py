"""A thin factor G with G G' close to K, by randomly pivoted Cholesky.

Each new column is that of a row drawn in proportion to what G G' leaves of its diagonal entry. See
Chen, Epperly, Tropp and Webber, "Randomly pivoted Cholesky", Comm. Pure Appl. Math. 78 (2025).
"""

import numpy as np
from scipy.linalg import lapack

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.kernels import Gram
from tubefit.solvers.run import Run
from tubefit.support.threads import MULTIPLY_ADD, in_parallel, pieces

_MOST_SHARE = 1 / 4  # Of the rows as columns, and of the memory budget.
# Columns come in panels: wide enough for matrix products at speed, few beside those drawn so far,
# and of few enough entries to hear Ctrl-C between.
_PANEL, _PANEL_PER_COLUMN, _PANEL_ENTRIES = 32, 1 / 4, 2**23
# A pivot is dropped, lest it magnify rounding, below these shares of its diagonal entry and of the
# panel's greatest pivot.
_ROUNDING, _NEAR_REPEAT = 1e-13, 1e-6


class Sketch:
    """It starts empty and grows on demand. `left` is the diagonal of K - G G'."""

    def __init__(self, gram: Gram, run: Run) -> None:
        self.gram, self.run, n = gram, run, len(gram)
        self.max_rank = max(int(_MOST_SHARE * min(n, run.options.memory / 8 / n)), 1)
        self.left = gram.norms**2
        self.rank = 0
        self._columns = np.empty((0, n))

    @property
    def factor(self) -> Floats:
        return self._columns[: self.rank].T

    def time_to(self, rank: int) -> float:
        """About how many nanoseconds it takes to grow to this rank."""
        each = self.gram.entry_time + MULTIPLY_ADD * (self.rank + rank) / 2
        return (rank - self.rank) * len(self.gram) * each

    def grow(self, importance: Floats, rank: float) -> bool:
        """Add columns until left @ importance <= 1; False if that takes more than `rank`."""
        limit = int(min(rank, self.max_rank))
        while (shares := np.cumsum(self.left * importance))[-1] > 1:
            self.run.check_clock()
            if self.rank >= limit:
                return False
            count = int(_PANEL + _PANEL_PER_COLUMN * self.rank)
            count = min(count, limit - self.rank, 1 + _PANEL_ENTRIES // len(shares))
            draws = np.random.default_rng(self.rank).random(count)
            if not self._add(shares.searchsorted(draws * shares[-1])):
                break
        return True

    def _add(self, pivots: Rows) -> int:
        panel, known = self.gram.rows(pivots), self._columns[: self.rank, pivots]
        corner = panel[:, pivots] - known.T @ known
        largest = self.gram.norms[pivots].max() ** 2
        negligible = max(_ROUNDING * largest, _NEAR_REPEAT * corner.max())
        if corner.diagonal().max() <= negligible:
            return 0
        lower, order, count, _ = lapack.dpstrf(corner, tol=negligible, lower=True)
        inverse = np.tril(lapack.dtrtri(lower[:count, :count], lower=True)[0])
        if self.rank == 0:
            self._columns = np.empty((self.max_rank, len(self.gram)))
        old, new = self._columns[: self.rank], self._columns[self.rank : self.rank + count]
        kept, left = order[:count] - 1, self.left.copy()

        def extend(rows: slice) -> None:
            unexplained = panel[kept, rows]
            if self.rank:
                unexplained -= known[:, kept].T @ old[:, rows]
            columns = np.matmul(inverse, unexplained, out=new[:, rows])
            left[rows] -= np.einsum("ki,ki->i", columns, columns)

        in_parallel(extend, pieces(len(left), count * (self.rank + count) * MULTIPLY_ADD))
        self.left, self.rank = np.maximum(left, 0.0), self.rank + count
        return int(count)
