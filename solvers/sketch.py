"""A thin factor G with G G' close to K, by randomly pivoted Cholesky."""

import numpy as np
from scipy.linalg import lapack

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.kernels import Gram
from tubefit.solvers.run import Run


class Sketch:
    """It starts empty and grows on demand. `left` is the diagonal of K - G G'."""

    def __init__(self, gram: Gram, run: Run) -> None:
        self.gram, self.run = gram, run
        self.max_rank = max(min(len(gram) // 4, int(run.memory / 32 / len(gram))), 1)
        self.left = gram.norms**2
        self.rank = 0
        self._columns = np.zeros((1, len(gram)))

    @property
    def factor(self) -> Floats:
        return self._columns[: max(self.rank, 1)].T

    def grow(self, importance: Floats, rank: float) -> bool:
        """Add columns until left @ importance <= 1; False if that takes more than `rank`."""
        limit = int(min(rank, self.max_rank))
        while (shares := np.cumsum(self.left * importance))[-1] > 1:
            self.run.check_clock()
            if self.rank >= limit:
                return False
            count = min(32 + self.rank // 4, limit - self.rank, 1 + 2**23 // len(shares))
            draws = np.random.default_rng(self.rank).random(count)
            if not self._add(shares.searchsorted(draws * shares[-1])):
                break
        return True

    def _add(self, pivots: Rows) -> int:
        panel = self.gram.block(pivots, np.arange(len(self.gram)))
        if self.rank:
            panel -= self._columns[: self.rank, pivots].T @ self._columns[: self.rank]
        # Pivots that nearly repeat others are dropped, or they would magnify rounding.
        corner = panel[:, pivots]
        negligible = max(1e-13 * self.gram.norms[pivots].max() ** 2, 1e-6 * corner.max())
        if corner.diagonal().max() <= negligible:
            return 0
        lower, order, count, _ = lapack.dpstrf(corner, tol=negligible, lower=True)
        inverse = np.tril(lapack.dtrtri(lower[:count, :count], lower=True)[0])
        if self.rank == 0:
            self._columns = np.empty((self.max_rank, len(self.gram)))
        new = self._columns[self.rank : self.rank + count]
        np.matmul(inverse, panel[order[:count] - 1], out=new)
        self.left = np.maximum(self.left - np.einsum("ki,ki->i", new, new), 0.0)
        self.rank += count
        return int(count)
