"""What a proof reads of a kernel's data. Importing this needs no python-flint."""

from typing import Any

import numpy as np

from tubefit.problems import Gaussian, Linear, Polynomial, RandomFeatures
from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.kernels import Gram


def has_formula(gram: Gram) -> bool:
    """Whether K can be computed in ball arithmetic, and so is surely semidefinite."""
    return isinstance(gram.kernel, Gaussian | Linear | Polynomial | RandomFeatures)


def stored_matrix(gram: Gram) -> Floats | None:
    """K in doubles, made exactly symmetric, if it has no formula."""
    if has_formula(gram):
        return None
    K = gram.matrix()
    return (K + K.T) / 2


def used_inputs(X: Any) -> Rows:
    """The columns of X, without the empty ones if it is sparse. There is at least one."""
    return np.arange(X.shape[1]) if isinstance(X, np.ndarray) else np.union1d(X.indices, [0])
