"""Freivalds' test of a stored kernel matrix, in a fraction of the time that computing it takes.

Undoing the kernel's function leaves a matrix of inner products, whose product with a vector needs
only two passes over X. One wrong entry moves its column's product with random signs.
"""

import numpy as np

from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.kernels import loops
from tubefit.problems.kernels.pairwise import Gaussian, Polynomial
from tubefit.problems.kernels.points import Points
from tubefit.support.threads import FETCH, in_parallel, pieces

# Neighbouring rows share a sign, and so one logarithm. The product of this many entries
# underflows, and fails the test, only if they average under 1e-19.
_GROUP = 16
_SIGNS = np.random.default_rng(0).choice(np.array([-1.0, 1.0]), 2**14)
_ROUNDING = 8 * EPS  # Of the terms of one entry's inner product.
_MOST_ALLOWED = 1e-10  # Where rounding would allow an entry more, the test is too weak to pass.
ROOT_TIME = 6.0  # Nanoseconds. A quicker polynomial entry is better computed again.


class FreivaldsTest:
    """Call it with K to learn whether every entry is the kernel's on these points."""

    def __init__(self, kernel: Gaussian | Polynomial, points: Points) -> None:
        n, gamma, squares = len(points), float(kernel.gamma), points.squares
        self.kernel, self.v = kernel, _SIGNS[: n // _GROUP + 1].repeat(_GROUP)[:n]
        products, total = gamma * points.apply_products(self.v), float(self.v.sum())
        sizes = gamma * (squares + float(squares @ squares / n) ** 0.5)
        if isinstance(kernel, Gaussian):
            self.expected = 2 * products - gamma * (squares * total + squares @ self.v)
            self.allowed = np.minimum(_ROUNDING * (n * _GROUP) ** 0.5 * (sizes + 1), _MOST_ALLOWED)
        else:
            self.expected = products + kernel.coef0 * total
            self.allowed = _ROUNDING * (n * _GROUP) ** 0.5 * (sizes + kernel.coef0)

    def __call__(self, K: Floats) -> bool:
        parts = pieces(len(K), len(K) * FETCH)
        found = in_parallel(lambda rows: self._undone(K[rows], self.v[rows]), parts)
        return bool((abs(sum(found) - self.expected) <= self.allowed).all())

    def _undone(self, K: Floats, v: Floats) -> Floats:
        """v @ the logarithms or roots of K. An even root fails if its base was negative."""
        if isinstance(self.kernel, Polynomial):
            total = np.zeros(K.shape[1])
            loops.add_roots(K, v, self.kernel.degree, total)
            return total
        whole = len(K) - len(K) % _GROUP
        groups = np.empty((whole // _GROUP + 1, K.shape[1]))
        np.multiply.reduce(K[:whole].reshape(-1, _GROUP, K.shape[1]), axis=1, out=groups[:-1])
        np.multiply.reduce(K[whole:], axis=0, out=groups[-1])
        with np.errstate(all="ignore"):
            return np.asarray(np.append(v[:whole:_GROUP], v[-1]) @ np.log(groups, out=groups))
