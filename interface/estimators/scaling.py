"""An estimator for raw data in any units."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import get_tags

from tubefit.estimators.base import Regressor
from tubefit.problems.arrays import Floats, as_vector, as_weights
from tubefit.problems.kernels import Inputs, as_inputs
from tubefit.scaling import standardisation, to_unit, unit_range


class Scaled(Regressor):
    """Fits `estimator` to inputs in [0, 1] and a standardised target.

    Predictions and an `epsilon` that is given are in the target's own units; the default `epsilon`
    is a tenth of its standard deviation. The fitted `estimator_` works in the scaled units: its
    target is (y - `offset_`) / `scale_`.
    """

    _fitted = "estimator_"

    def __init__(self, estimator: Regressor) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the scaling from the rows that have weight, and fit."""
        self._forget()
        if not isinstance(self.estimator, Regressor):
            raise TypeError(f"estimator must be one of tubefit's, got {self.estimator!r}")
        if get_tags(self.estimator).input_tags.pairwise:
            raise ValueError("a precomputed kernel must not be scaled")
        X, y = self._training_data(X, y)
        X = as_inputs("X", X)
        y = as_vector("y", y, X.shape[0])
        weights = as_weights("sample_weight", sample_weight, len(y))
        self._learn_scaling(X, y, weights)
        inner = clone(self.estimator)._in_units_of(self.scale_)
        X, y = to_unit(X, self.low_, self.span_), (y - self.offset_) / self.scale_
        self.estimator_ = inner.fit(X, y, weights)
        return self

    def _learn_scaling(self, X: Inputs, y: Floats, weights: Floats) -> None:
        self.low_, self.span_ = unit_range(X[weights > 0])
        self.offset_, self.scale_ = standardisation(y, weights)

    def _predict(self, X: Any) -> Floats:
        inner = self.estimator_.predict(to_unit(as_inputs("X", X), self.low_, self.span_))
        return np.asarray(self.offset_ + self.scale_ * inner)
