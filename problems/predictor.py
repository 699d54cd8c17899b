"""A fitted function, holding only what prediction needs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems.arrays import Floats, as_array, blocks
from tubefit.problems.kernels import FeatureKernel, Gram, Kernel, Precomputed
from tubefit.problems.kernels.gram import FeatureGram
from tubefit.support.threads import one_blas_thread


@dataclass(frozen=True, eq=False)
class Predictor:
    """f(x) = basis(x) . weights + intercept.

    The basis is the features h(x) of a linear or ELM kernel, so that `weights` is w; the row of a
    precomputed kernel; and otherwise K(centres, x), the centres being the support vectors.
    """

    kernel: Kernel
    n_inputs: int
    weights: Floats
    intercept: float
    centres: Floats | None = None

    @classmethod
    def of(cls, gram: Gram, coef: Floats, intercept: float) -> Predictor:
        """The function sum_i coef[i] K(x_i, x) + intercept."""
        kernel, n_inputs = gram.kernel, gram.X.shape[1]
        if isinstance(gram, FeatureGram):
            return cls(kernel, n_inputs, gram.output_weights(coef)[0].copy(), intercept)
        if isinstance(kernel, Precomputed):
            return cls(kernel, n_inputs, coef, intercept)
        support = (coef != 0).nonzero()[0]
        return cls(kernel, n_inputs, coef[support], intercept, gram.X.take(support, axis=0))

    def predict(self, X: ArrayLike) -> Floats:
        inputs = as_array("X", X, ndim=2)
        if inputs.shape[1] != self.n_inputs:
            raise ValueError(f"X has {inputs.shape[1]} columns, but the model has {self.n_inputs}")
        with one_blas_thread:
            values = self._evaluate(inputs) + self.intercept
        if not np.isfinite(values).all():
            raise ValueError(f"the kernel overflows on row {np.isfinite(values).argmin()} of X")
        return values

    def _evaluate(self, X: Floats) -> Floats:
        if self.centres is not None:
            return self.kernel.expand(self.centres, self.weights, X)
        if not isinstance(self.kernel, FeatureKernel):
            return X @ self.weights
        values = np.empty(len(X))
        for block in blocks(len(X), len(self.weights)):
            values[block] = self.kernel.features(X[block]) @ self.weights
        return values
