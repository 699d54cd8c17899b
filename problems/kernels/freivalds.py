"""Freivalds' test of a stored kernel matrix, in a fraction of the time that computing it takes.

Undoing the kernel's function leaves a matrix of inner products, whose product with a vector needs
only two passes over X. One wrong entry moves its row's product with random signs.
"""

import numpy as np

from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.kernels.loops import CANCELLATION
from tubefit.problems.kernels.pairwise import Gaussian, PairwiseKernel, Polynomial
from tubefit.problems.kernels.points import Points
from tubefit.support.threads import in_parallel, pieces

# Neighbouring columns share a sign, and so one logarithm. The product of this many entries
# underflows, and fails the test, only if they average under 1e-19.
_GROUP = 16
_ROOT_TIME = 20.0  # Nanoseconds. Quicker entries are better computed again.


def passes_freivalds_test(kernel: PairwiseKernel, points: Points, K: Floats) -> bool:
    """Whether every entry of K is the kernel's on these points, to about twelve digits."""
    starts, gamma, squares = np.arange(0, len(K), _GROUP), float(kernel.gamma), points.squares
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(starts))
    v = signs.repeat(_GROUP)[: len(K)]
    sizes = gamma * (squares + np.sqrt(np.mean(squares**2)))

    def by_logarithms(rows: slice) -> Floats:
        with np.errstate(all="ignore"):
            return np.log(np.multiply.reduceat(K[rows], starts, axis=1)) @ signs

    def by_roots(rows: slice) -> Floats:  # Those of an even degree fail if a base is negative.
        return np.array([np.copysign(abs(row) ** (1 / degree), row) @ v for row in K[rows]])

    if isinstance(kernel, Gaussian):
        expected = gamma * (2 * points.apply_products(v) - squares * v.sum() - squares @ v)
        undo, sizes = by_logarithms, sizes + 1
    elif (
        isinstance(kernel, Polynomial) and kernel.degree and kernel.entry_time(points) > _ROOT_TIME
    ):
        expected = gamma * points.apply_products(v) + kernel.coef0 * v.sum()
        undo, sizes, degree = by_roots, sizes + kernel.coef0, kernel.degree
    else:
        return False
    found = np.concatenate(in_parallel(undo, pieces(len(K), len(K))))
    allowed = CANCELLATION * EPS * sizes * np.sqrt(len(K) * _GROUP)
    return bool((abs(found - expected) <= allowed).all())
