"""Kernels in ball arithmetic.

Every double is an exact rational number, so a kernel computed here from the raw inputs encloses the
true one, not its rounding. A kernel with no formula is its matrix of doubles.
"""

from typing import Any

import numpy as np
from flint import arb, ctx

from tubefit.problems import Gaussian, Linear, Polynomial, RandomFeatures
from tubefit.problems.arrays import Floats
from tubefit.problems.kernels import Gram, dense
from tubefit.validation.proof.balls import Balls, Tiled, balls, in_strips, precision, rationals
from tubefit.validation.proof.inputs import stored_matrix, used_inputs

_EXACT = 4400  # Bits that hold any sum of products of two doubles.

_exp: Any = np.frompyfunc(arb.exp, 1, 1)
_sin: Any = np.frompyfunc(arb.sin, 1, 1)


class ExactKernel:
    """`K` for the training rows. `stored` is the same in doubles, if the kernel has no formula."""

    def __init__(self, gram: Gram) -> None:
        self.stored = stored_matrix(gram)
        self._H: Tiled | None = None
        if self.stored is not None:
            self.K = in_strips(balls, self.stored)
            return
        kernel, self._columns = gram.kernel, used_inputs(gram.X)
        X = dense(gram.X[:, self._columns])
        self._width = gram.X.shape[1]
        match kernel:
            case Gaussian():
                self.K = _gaussian(X, float(kernel.gamma))
            case Polynomial(degree=degree, gamma=gamma, coef0=coef0):
                self.K = Tiled(X).symmetric(lambda dots, *_: (dots * gamma + coef0) ** int(degree))
            case Linear():
                self._H = Tiled(X)
            case RandomFeatures():
                weights, biases = kernel.hidden_layer(self._width)
                layer = np.vstack([weights[self._columns], biases])
                self._H = Tiled(_hidden_features(X, layer, kernel.activation))
                self._width, self._columns = len(biases), np.arange(len(biases))
        if self._H is not None:
            self.K = self._H.inner_products()

    def output_weights(self, coef: Balls) -> Floats | None:
        """w = H' coef rounded to doubles, if the kernel has explicit features."""
        if self._H is None:
            return None
        w = np.zeros(self._width)
        w[self._columns] = self._H.transposed_times(coef).astype(float)
        return w

    def apply_weights(self, w: Floats) -> Balls:
        """H w."""
        assert self._H is not None
        return self._H @ w[self._columns]


def _gaussian(X: Floats, gamma: float) -> Balls:
    def entries(products: Balls, rows: slice, others: slice) -> Balls:
        distances = norms[rows, None] + norms[others] - 2 * products
        with precision(bits):
            return np.asarray(_exp(distances * -gamma))

    bits = ctx.prec
    with precision(_EXACT):  # The subtraction may cancel any number of digits.
        norms = np.array([row @ row for row in map(balls, X)])
        return Tiled(X).symmetric(entries)


def _hidden_features(X: Floats, layer: Floats, activation: str) -> Balls:
    inputs = np.column_stack([X, np.ones(len(X))])
    z = Tiled(inputs).times_transposed(Tiled(layer.T))
    if activation != "hardlim":
        return in_strips(_SMOOTH[activation], z)
    # hardlim jumps at 0, so a ball that straddles 0 is settled in exact arithmetic.
    on, off = in_strips(lambda z: z >= 0, z), in_strips(lambda z: z < 0, z)
    for i, j in np.argwhere(~on & ~off):
        on[i, j] = rationals(inputs[i]) @ rationals(layer[:, j]) >= 0
    return on.astype(float)


def _sigmoid(z: Balls) -> Balls:
    falling = z < 0  # Two forms of one function, so that exp cannot overflow.
    small = _exp(np.where(falling, z, -z))
    return np.asarray(np.where(falling, small, 1) / (1 + small))


_SMOOTH = {"sigmoid": _sigmoid, "sin": _sin, "exp": lambda z: _exp(-z)}
