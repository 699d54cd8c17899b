"""K u and w = H'u from the raw inputs in double-double arithmetic, each with its error.

This is for certificates that rounding in doubles leaves undecided. Errors are treated as random,
and an entry of K as wrong by its kernel's `_accuracy` times the norms of its two rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.double_double import (
    FUNCTION_ERROR,
    SUM_ERROR,
    DoubleDouble,
    product,
    squared_distances,
)
from tubefit.problems.kernels import (
    Gaussian,
    Gram,
    KernelFunction,
    Linear,
    Polynomial,
    Precomputed,
    RandomFeatures,
)

_TILE = 128  # The temporaries of a tile of this side stay in the processor's cache.
_MOST_EXPONENT = 600.0  # Beyond it a sigmoid is 0, and exp would overflow.


def measure(gram: Gram, coef: Floats, rows: Rows | None = None) -> tuple[DoubleDouble, Floats]:
    """K[rows] @ coef, by default on all the rows, and its error."""
    rows = np.arange(len(gram)) if rows is None else rows
    error = _accuracy(gram) * np.linalg.norm(gram.norms * coef) * gram.norms[rows]
    if gram.features is not None:
        fitted, own_error = apply_weights(gram, output_weights(gram, coef)[0], rows)
        return fitted, error + own_error
    support, fitted = np.flatnonzero(coef), DoubleDouble.of(np.zeros(len(rows)))
    for centres in _pieces(support, _TILE):
        for piece in _pieces(np.arange(len(rows)), 4 * _TILE):
            fitted[piece] += product(coef[None, centres], _block(gram, centres, rows[piece]))[0]
    return fitted, error


def output_weights(gram: Gram, coef: DoubleDouble | Floats) -> tuple[DoubleDouble, float]:
    """w = H' coef, and the norm of its error."""
    assert gram.features is not None
    u, width = DoubleDouble.of(coef), gram.features.shape[1]
    error = _accuracy(gram) * float(np.linalg.norm(gram.norms * u.high))
    H: Any = gram.features
    if not isinstance(H, np.ndarray):
        return product(H.T.tocsr(), u[:, None])[:, 0], error
    w = DoubleDouble.of(np.zeros(width))
    for rows in _pieces(np.flatnonzero(u.high), 1 + _TILE**2 // width):
        w += product(u[None, rows], _features(gram, rows))[0]
    return w, error


def apply_weights(
    gram: Gram, w: DoubleDouble | Floats, rows: Rows | None = None
) -> tuple[DoubleDouble, Floats]:
    """H[rows] @ w, by default on all the rows, and its error."""
    rows, w = np.arange(len(gram)) if rows is None else rows, DoubleDouble.of(w)
    is_dense = isinstance(gram.features, np.ndarray)
    fitted = DoubleDouble.of(np.zeros(len(rows)))
    for piece in _pieces(np.arange(len(rows)), 1 + _TILE**2 // (len(w.high) if is_dense else 1)):
        fitted[piece] = product(_features(gram, rows[piece]), w[:, None])[:, 0]
    return fitted, _accuracy(gram) * np.linalg.norm(w.high) * gram.norms[rows]


def _pieces(rows: Rows, length: int) -> Iterator[Rows]:
    return (rows[start : start + length] for start in range(0, len(rows), length))


def _accuracy(gram: Gram) -> float:
    match kernel := gram.kernel:
        case Linear() | Precomputed() | KernelFunction():
            return SUM_ERROR
        case Polynomial():
            return SUM_ERROR * (1 + kernel.degree)
        case RandomFeatures():
            return FUNCTION_ERROR + SUM_ERROR * gram.rounding
        case Gaussian() if isinstance(gram.X, np.ndarray):
            return FUNCTION_ERROR
        case Gaussian():
            cancelled = float(kernel.gamma) * float(_squared_norms(gram.X).high.max())
            return FUNCTION_ERROR + SUM_ERROR * cancelled
    return EPS * gram.rounding  # With no formula for the entries, only their sum improves.


def _block(gram: Gram, rows: Rows, columns: Rows) -> DoubleDouble | Floats:
    """K[rows][:, columns]"""
    kernel = gram.kernel
    if not isinstance(kernel, Gaussian | Polynomial):
        return gram.block(rows, columns)
    A, B = gram.X[rows], gram.X[columns]
    if isinstance(kernel, Polynomial):
        return (_inner_products(A, B) * float(kernel.gamma) + kernel.coef0) ** int(kernel.degree)
    if isinstance(A, np.ndarray):
        distances = squared_distances(A, B)
    else:
        distances = _inner_products(A, B) * -2.0 + _squared_norms(A)[:, None] + _squared_norms(B)
        distances[distances.high < 0] = DoubleDouble.of(0.0)
    return (distances * -float(kernel.gamma)).exp()


def _inner_products(A: Any, B: Any) -> DoubleDouble:
    if isinstance(A, np.ndarray):
        return product(A, B.T)
    used = np.unique(A.indices)  # Dense in these columns alone, a tile's rows stay small.
    products = product(B[:, used], A[:, used].T.toarray())
    return DoubleDouble(products.high.T, products.low.T)


def _squared_norms(X: Any) -> DoubleDouble:
    """|x|^2 for every row of a sparse X."""
    squares = DoubleDouble.of(X.data) * X.data
    sums = type(X)((np.ones(X.nnz), np.arange(X.nnz), X.indptr), shape=(X.shape[0], X.nnz))
    return product(sums, squares[:, None])[:, 0]


def _features(gram: Gram, rows: Rows) -> Any:
    """H[rows]"""
    kernel = gram.kernel
    if not isinstance(kernel, RandomFeatures):
        assert gram.features is not None
        return gram.features[rows]
    weights, biases = kernel.hidden_layer(gram.X.shape[1])
    z = product(gram.X[rows], weights) + biases
    match kernel.activation:
        case "sigmoid":
            z[z.high < -_MOST_EXPONENT] = DoubleDouble.of(-_MOST_EXPONENT)
            return ((-z).exp() + 1.0).reciprocal()
        case "sin":
            return z.sin()
        case "exp":
            return (-z).exp()
    return (z.high >= 0).astype(np.float64)
