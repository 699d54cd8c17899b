"""A fitted function, holding only what prediction needs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems.arrays import Floats, blocks, column_names
from tubefit.problems.kernels import (
    FeatureKernel,
    Gram,
    Inputs,
    Kernel,
    Linear,
    Precomputed,
    as_inputs,
)
from tubefit.support.threads import one_blas_thread


@dataclass(frozen=True, eq=False)
class Predictor:
    """f(x) = basis(x) . weights + intercept.

    The basis is the features h(x) of a linear or ELM kernel, so that `weights` is w; the row of a
    precomputed kernel; and otherwise K(centres, x), the centres being the support vectors. A model
    that knows the names of its `columns` finds them by name in a data frame.
    """

    kernel: Kernel
    n_inputs: int
    weights: Floats
    intercept: float
    centres: Inputs | None = None
    columns: tuple[str, ...] | None = None

    @classmethod
    def of(
        cls,
        gram: Gram,
        coef: Floats,
        intercept: float,
        w: Floats | None = None,
        columns: tuple[str, ...] | None = None,
    ) -> Predictor:
        """The function sum_i coef[i] K(x_i, x) + intercept; or, given `w`, h(x) . w + intercept."""
        kernel, n_inputs = gram.kernel, gram.X.shape[1]
        if gram.features is not None:
            weights = gram.output_weights(coef)[0] if w is None else w
            return cls(kernel, n_inputs, weights.copy(), intercept, None, columns)
        if isinstance(kernel, Precomputed):
            return cls(kernel, n_inputs, coef, intercept, None, columns)
        support = (coef != 0).nonzero()[0]
        return cls(kernel, n_inputs, coef[support], intercept, gram.X[support], columns)

    def predict(self, X: ArrayLike | Inputs) -> Floats:
        inputs = as_inputs("X", X)
        if inputs.shape[1] != self.n_inputs:
            raise ValueError(f"X has {inputs.shape[1]} columns, but the model has {self.n_inputs}")
        names = column_names(X)
        if names and self.columns and names != self.columns:
            inputs = np.take(inputs, _places(self.columns, names), axis=1)
        with one_blas_thread:
            values = self._evaluate(inputs) + self.intercept
        if not np.isfinite(values).all():
            raise ValueError(f"the kernel overflows on row {np.isfinite(values).argmin()} of X")
        return values

    def _evaluate(self, X: Inputs) -> Floats:
        if self.centres is not None:
            return self.kernel.expand(self.centres, self.weights, X)
        if isinstance(self.kernel, Linear) or not isinstance(self.kernel, FeatureKernel):
            return np.asarray(X @ self.weights)
        values = np.empty(X.shape[0])
        for block in blocks(len(values), len(self.weights)):
            values[block] = self.kernel.features(X[block]) @ self.weights
        return values


def _places(wanted: tuple[str, ...], given: tuple[str, ...]) -> list[int]:
    """Where each of the `wanted` columns is among the `given` ones."""
    place = {name: index for index, name in enumerate(given)}
    for name in wanted:
        if name not in place:
            raise ValueError(
                f"X has no column {name!r}, which the model was fitted on; "
                "rename the columns, or pass X.to_numpy() to match them by position"
            )
    if len(set(wanted)) < len(wanted):
        raise ValueError("X's columns are in another order, and repeated names cannot be matched")
    return [place[name] for name in wanted]
