"""X, dense or sparse, and the few operations that differ between the two."""

from typing import Any

import numpy as np
from scipy import sparse

from tubefit.problems.arrays import LARGEST, Floats, Rows, as_array, blocks, refuse_entry
from tubefit.support.memory import require_memory

type Inputs = Floats | sparse.csr_array
type Index = Rows | slice


def as_inputs(name: str, X: Any) -> Inputs:
    """A finite, non-empty copy of X in doubles. A sparse X becomes a `csr_array`."""
    if type(X) is np.ndarray or not sparse.issparse(X):
        return as_array(name, X, ndim=2)
    if X.ndim != 2 or 0 in X.shape or X.dtype.kind == "c":
        return as_array(name, X, ndim=2)  # It words the refusal.
    rows = sparse.csr_array(X, dtype=np.float64, copy=True)
    rows.check_format()  # The compiled loops do not check their indices.
    rows.sum_duplicates()
    for place in np.flatnonzero(~(abs(rows.data) <= LARGEST))[:1]:
        row = rows.indptr.searchsorted(place, "right") - 1
        refuse_entry(name, rows.data[place], (row, rows.indices[place]))
    return rows


def dense(X: Inputs) -> Floats:
    """X as an array, if that fits in memory."""
    if isinstance(X, np.ndarray):
        return X
    require_memory(8 * X.shape[0] * X.shape[1], "a dense copy of the sparse X")
    array: Floats = X.toarray()
    return array


def take(X: Any, rows: Index) -> Any:
    """X[rows]. For an array, `take` is several times as quick."""
    return X.take(rows, axis=0) if type(X) is type(rows) is np.ndarray else X[rows]


def squared_norms(X: Inputs) -> Floats:
    """|x|^2 for each row."""
    squares: Floats = np.vecdot(X, X) if isinstance(X, np.ndarray) else X.power(2).sum(axis=1)
    return squares


def variance(X: Inputs, weights: Floats) -> float:
    """Of all the entries of X together, with each row counted by its weight."""
    share = weights / (weights.sum() * X.shape[1])
    if isinstance(X, np.ndarray):
        origin = X[weights.argmax(), 0]  # So that a constant X gives exactly 0.
        parts = list(blocks(*X.shape))
        mean = origin + sum(
            np.einsum("i,ij", share[rows], X[rows] - origin).sum() for rows in parts
        )
        return float(
            sum(np.einsum("i,i", share[rows], squared_norms(X[rows] - mean)) for rows in parts)
        )
    counts = np.diff(X.indptr)
    shares = np.append(np.repeat(share, counts), (share * (X.shape[1] - counts)).sum())
    return variance(np.append(X.data, 0.0)[:, None], shares)


def read_only(X: Any) -> Any:
    """A view of X that refuses writes. Compiled loops are given X itself, and so compile once."""
    if not isinstance(X, np.ndarray):
        return sparse.csr_array(tuple(map(read_only, (X.data, X.indices, X.indptr))), X.shape)
    view = X.view()
    view.setflags(write=False)
    return view
