"""How inputs and targets are scaled, in the estimators and in the commands alike."""

from typing import Any

import numpy as np
from scipy import sparse

from tubefit.problems.arrays import EPS, Floats
from tubefit.support.memory import require_memory


class Relative(float):
    """A default in the target's units, which follows the target wherever tubefit knows its spread.

    To a plain estimator it is just its number. Being callable also makes it a default that
    scikit-learn's estimator checks allow.
    """

    def __call__(self, deviation: float) -> float:
        """The value for a target of this standard deviation."""
        return self * deviation


DEFAULT_EPSILON = Relative(0.1)


def unit_range(values: Any) -> tuple[Any, Any]:
    """The `low` and `span` with which `to_unit` maps each column onto [0, 1].

    A sparse column that holds a zero is not shifted, so that its zeros stay zeros. If it also has
    negative entries, it lands on another interval of length 1.
    """
    if not sparse.issparse(values):
        return values.min(axis=0), np.ptp(values, axis=0)
    low, high = (end.toarray().ravel() for end in (values.min(axis=0), values.max(axis=0)))
    filled = np.bincount(values.nonzero()[1], minlength=len(low))
    return np.where(filled == values.shape[0], low, 0.0), high - low


def to_unit(values: Any, low: Floats | float, span: Floats | float) -> Any:
    """(values - low) / span. A column that was constant tells nothing, and becomes 0."""
    divisor = np.where(span > 0, span, np.inf)
    with np.errstate(over="ignore"):
        if not sparse.issparse(values):
            return np.asarray((values - low) / divisor)
        rows, shifted = values.shape[0], np.count_nonzero(low)
        require_memory(36 * rows * shifted, f"shifting {shifted:,} columns of {rows:,} sparse rows")
        shift = sparse.csr_array(np.ones((rows, 1))) @ sparse.csr_array(np.atleast_2d(low))
        scaled = sparse.csr_array(values) - shift
        scaled.data /= divisor[scaled.indices]
        return scaled


def known_means(X: Any, weights: Floats) -> Floats:
    """Each column's weighted mean over the cells that are not NaN, or 0 if it has none."""
    known = filled(X, 0.0)
    count = weights.sum() - weights @ (filled(X, 1.0) - known)
    return np.asarray(weights @ known / np.where(count > EPS**0.5 * weights.sum(), count, np.inf))


def filled(X: Any, fill: Floats | float) -> Any:
    """X, dense or in sparse rows, with each NaN replaced by its column's `fill`."""
    if not sparse.issparse(X):
        return np.where(np.isnan(X), fill, X)
    whole = X.copy()
    whole.data = filled(X.data, np.broadcast_to(fill, X.shape[1])[X.indices])
    return whole


def standardisation(y: Floats, sample_weight: Floats | None) -> tuple[float, float]:
    """The mean and standard deviation of y. A constant's own size stands in for the latter."""
    mean = float(np.average(y, weights=sample_weight))
    deviation = float(np.sqrt(np.average(np.square(y - mean), weights=sample_weight)))
    return mean, deviation if deviation > 4 * EPS * abs(mean) else abs(mean) or 1.0
