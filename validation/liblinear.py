"""The problem that LIBLINEAR solves, whether it ran by itself or as scikit-learn's LinearSVR."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from tubefit.problems import ELR, Linear, Problem, Ridge
from tubefit.problems.arrays import Floats
from tubefit.validation.report import Report


@dataclass(frozen=True, eq=False)
class LinearModel:
    """If there is a `constant` input, the last of `w` is its weight. That is the only intercept."""

    squared_loss: bool
    w: Floats
    constant: float | None

    @property
    def intercept(self) -> float:
        return float(self.w[-1]) * self.constant if self.constant else 0.0


def with_constant(X: Any, constant: float) -> Any:
    """X, dense or sparse, with one more column."""
    column = np.full((X.shape[0], 1), constant)
    return sparse.hstack([X, column], "csr") if sparse.issparse(X) else np.hstack([X, column])


def linear_problem(model: LinearModel, X: Any, y: Any, *, C: float, **arguments: Any) -> Problem:
    """`C` is as LIBLINEAR takes it."""
    if model.constant is not None:
        X = with_constant(X, model.constant)
    if model.squared_loss:  # LIBLINEAR's has no factor 1/2.
        return Ridge(X, y, kernel=Linear(), C=2 * C, **arguments)
    return ELR(X, y, kernel=Linear(), C=C, **arguments)


def as_stated(report: Report, model: LinearModel) -> Report:
    """The report on `linear_problem`, with what differs from LIBLINEAR's own terms explained."""
    notes = []
    if model.squared_loss:
        notes.append("LIBLINEAR's squared loss has no factor 1/2, so C here is twice its own")
    if model.constant is not None:
        notes.append(
            "LIBLINEAR penalises its intercept, as the weight of a constant input "
            f"{model.constant:g}. It is judged on that problem, not as an SVR with a free intercept"
        )
    return replace(report, intercept=model.intercept).noting(*notes)
