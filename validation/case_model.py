"""The model that a case states, evaluated the same way when it is written and when rechecked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tubefit.problems import Certificate, Predictor, Problem, certify, extended
from tubefit.problems.arrays import EPS, Floats


@dataclass(frozen=True, eq=False)
class StatedModel:
    """With `w`, f is h(x) . w + intercept, and `coef` is the dual point that certifies it."""

    problem: Problem
    coef: Floats
    w: Floats | None
    intercept: float
    epsilon: float

    def certify(self, tol: float) -> Certificate:
        return certify(self.problem, self.coef, self.intercept, self.epsilon, w=self.w, tol=tol)

    def fitted(self) -> tuple[Floats, Floats]:
        """f on the training rows, to the last digit, and the error of working it out in doubles."""
        gram = self.problem.gram
        if self.w is None or gram.features is None:
            values, error = extended.measure(gram, self.coef)[0], gram.measure(self.coef)[1]
        else:
            values = extended.apply_weights(gram, self.w)[0]
            error = EPS * gram.rounding * (abs(gram.features) @ abs(self.w))
        fitted = (values + self.intercept).high
        return fitted, error + EPS * np.abs(fitted)

    def predict(self, X: Any) -> Floats:
        return Predictor.of(self.problem.gram, self.coef, self.intercept, self.w).predict(X)
