"""Arrays of balls (a midpoint and a radius that contain a real number), and kernels in them.

Every double is an exact rational number, so a kernel computed here from the raw inputs encloses the
true one, not its rounding.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from threading import RLock
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx, fmpq
from numpy.typing import NDArray

from tubefit.problems import Gaussian, Kernel, Linear, Polynomial, Precomputed, RandomFeatures
from tubefit.problems.arrays import Floats

Balls = NDArray[Any]
Rationals = NDArray[Any]

_LOCK = RLock()
_EXACT = 4400  # Bits that hold any sum of products of two doubles.


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work with `bits` of precision. FLINT has one setting for all threads, so they take turns."""
    with _LOCK, ctx.workprec(bits):
        yield


def rational(value: float) -> Any:
    return fmpq(*value.as_integer_ratio())


balls: Any = np.frompyfunc(arb, 1, 1)
rationals: Any = np.frompyfunc(rational, 1, 1)
midpoints: Any = np.frompyfunc(arb.mid, 1, 1)
positive_part: Any = np.frompyfunc(lambda ball: ball.max(arb(0)), 1, 1)
_exp: Any = np.frompyfunc(arb.exp, 1, 1)
_sin: Any = np.frompyfunc(arb.sin, 1, 1)


def fraction(point: arb) -> Fraction:
    """The value of a ball of radius zero."""
    mantissa, exponent = point.man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def matrix(values: NDArray[Any]) -> Any:
    """FLINT's own matrix type, whose products and solves run in C. A vector becomes a column."""
    return arb_mat(len(values), values.size // len(values), values.ravel().tolist())


def entries(values: Any) -> Balls:
    flat = np.fromiter(values.entries(), object)
    return flat.reshape(values.nrows(), values.ncols())


def kernel_matrix(kernel: Kernel, X: Floats) -> Balls:
    """K for the rows of X."""
    match kernel:
        case Precomputed():
            return np.asarray(balls(X))
        case Linear():
            return _inner_products(X)
        case Polynomial():
            return (_inner_products(X) * kernel.gamma + kernel.coef0) ** int(kernel.degree)
        case RandomFeatures():
            return _inner_products(_hidden_features(kernel, X))
        case Gaussian():
            i, j = np.triu_indices(len(X))
            with precision(_EXACT):  # The subtraction may cancel any number of digits.
                products = _inner_products(X)
                distances = products[i, i] + products[j, j] - 2 * products[i, j]
            K = np.empty_like(products)
            K[i, j] = K[j, i] = _exp(distances * -float(kernel.gamma))
            return K
    raise TypeError(f"kernel {kernel!r} has no formula in ball arithmetic")


def _inner_products(rows: NDArray[Any]) -> Balls:
    H = matrix(rows)
    return entries(H * H.transpose())


def _hidden_features(kernel: RandomFeatures, X: Floats) -> Balls:
    inputs = np.column_stack([X, np.ones(len(X))])
    layer = np.vstack(kernel.hidden_layer(X.shape[1]))
    z = entries(matrix(inputs) * matrix(layer))
    match kernel.activation:
        case "sigmoid":
            falling = z < 0  # Two forms of one function, so that exp cannot overflow.
            small = _exp(np.where(falling, z, -z))
            return np.asarray(np.where(falling, small, 1) / (1 + small))
        case "sin":
            return np.asarray(_sin(z))
        case "exp":
            return np.asarray(_exp(-z))
    # hardlim jumps at 0, so a ball that straddles 0 is settled in exact arithmetic.
    on = z >= 0
    for i, j in np.argwhere(~on & ~(z < 0)):
        on[i, j] = rationals(inputs[i]) @ rationals(layer[:, j]) >= 0
    return on.astype(float)
