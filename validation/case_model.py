"""The model that a case states, evaluated the same way when it is written and when rechecked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tubefit.problems import Certificate, Predictor, Problem, certify, extended
from tubefit.problems.arrays import EPS, Floats
from tubefit.validation.proof import is_provable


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
        """f on the training rows, and the error of working it out in doubles.

        It is right to the last digit where the problem is small enough to prove, as that is cheap.
        """
        gram, is_small = self.problem.gram, is_provable(self.problem)
        if self.w is None or gram.features is None:
            rough, error = gram.measure(self.coef)
            exact = extended.measure(gram, self.coef)[0] if is_small else None
        else:
            rough = gram.features @ self.w
            error = EPS * gram.rounding * (abs(gram.features) @ abs(self.w))
            exact = extended.apply_weights(gram, self.w)[0] if is_small else None
        fitted = rough + self.intercept if exact is None else (exact + self.intercept).high
        return fitted, error + EPS * np.abs(fitted)

    def predict(self, X: Any) -> Floats:
        return Predictor.of(self.problem.gram, self.coef, self.intercept, self.w).predict(X)
