"""Judges a fitted scikit-learn model on the problem that its own settings state."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tubefit import problems
from tubefit.problems import Kernel, Problem
from tubefit.problems.arrays import Floats, as_array
from tubefit.support.memory import require_memory
from tubefit.validation.judge import check
from tubefit.validation.report import Report
from tubefit.validation.weights import check_weights

_OTHER_DATA = "pass the X, y and sample_weight that it was fitted on, in the same order"


class SquaredELR(problems.EpsilonLSSVR):
    """EpsilonLSSVR with no intercept. Kernel ridge regression is epsilon=0."""

    name = "epsilon-lssvr without intercept"
    has_intercept = False


def audit(
    fitted: Any,
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    tol: float = 1e-6,
    diagnose: bool = True,
) -> Report:
    """Judge a fitted SVR, NuSVR, LinearSVR or KernelRidge on the data that it was fitted on.

    The estimator may be the last step of a Pipeline, the regressor of a
    TransformedTargetRegressor, or the winner of a search.
    """
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.svm import SVR, LinearSVR, NuSVR

    model, X, y = _last_step(fitted, X, _one_column("y", y))
    if not isinstance(model, SVR | NuSVR | LinearSVR | KernelRidge):
        kind = type(model)
        raise TypeError(
            "fitted must be scikit-learn's SVR, NuSVR, LinearSVR or KernelRidge, or a Pipeline "
            f"that ends in one, got {kind.__name__} from {kind.__module__.partition('.')[0]}"
        )
    if not hasattr(model, "coef_" if isinstance(model, LinearSVR) else "dual_coef_"):
        raise ValueError(f"this {type(model).__name__} is not fitted: call fit first")
    X = as_array("X", X, ndim=2)
    if X.shape[1] != getattr(model, "n_features_in_", X.shape[1]):
        raise ValueError(f"X has {X.shape[1]} columns, but the model has {model.n_features_in_}")
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(X), sample_weight)
    data = {"y": y, "sample_weight": sample_weight}
    if isinstance(model, LinearSVR):
        return _audit_linear(model, X, data, tol, diagnose)
    kernel, inputs = _kernel(model, X)
    if isinstance(model, KernelRidge):
        problem: Problem = SquaredELR(inputs, kernel=kernel, C=_ridge_C(model), epsilon=0, **data)
        _require_same_rows(model.X_fit_, X)
        coef = _one_column("dual_coef_", model.dual_coef_)
        return check(problem, coef, tol=tol, diagnose=diagnose)
    if isinstance(model, NuSVR):
        problem = problems.NuSVR(inputs, kernel=kernel, C=model.C, nu=model.nu, **data)
    else:
        problem = problems.EpsilonSVR(
            inputs, kernel=kernel, C=model.C, epsilon=model.epsilon, **data
        )
    return check(problem, _svr_coef(model, problem), model.intercept_, tol=tol, diagnose=diagnose)


def _last_step(fitted: Any, X: Any, y: Any) -> tuple[Any, Any, Any]:
    """The estimator at the end, and X and y as they reach that estimator."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import check_is_fitted

    if hasattr(fitted, "best_estimator_"):
        return _last_step(fitted.best_estimator_, X, y)
    if isinstance(fitted, TransformedTargetRegressor):
        check_is_fitted(fitted)
        column = as_array("y", y, ndim=1)[:, None]
        return _last_step(fitted.regressor_, X, np.ravel(fitted.transformer_.transform(column)))
    if not isinstance(fitted, Pipeline):
        return fitted, X, y
    for _, step in fitted.steps[:-1]:
        X = X if step in (None, "passthrough") else step.transform(X)
    return _last_step(fitted[-1], X, y)


def _one_column(name: str, values: Any) -> Any:
    if np.ndim(values) != 2:
        return values
    if np.shape(values)[1] != 1:
        raise ValueError(f"{name} has {np.shape(values)[1]} columns: audit one target at a time")
    return np.asarray(values)[:, 0]


def _kernel(model: Any, X: Floats) -> tuple[Kernel, Floats]:
    """The model's kernel, and the X to go with it: K itself where tubefit has no such formula."""
    from sklearn.metrics import pairwise_kernels

    # An SVR keeps the number that "scale" or "auto" came to; KernelRidge's None is 1 / inputs.
    gamma = getattr(model, "_gamma", model.gamma)
    gamma = 1 / X.shape[1] if gamma is None else gamma
    match model.kernel:
        case "linear":
            return problems.Linear(), X
        case "rbf":
            return problems.Gaussian(gamma), X
        case "poly" | "polynomial" if model.degree == int(model.degree):
            return problems.Polynomial(int(model.degree), gamma, model.coef0), X
        case "precomputed":
            return problems.Precomputed(), X
    require_memory(8 * len(X) ** 2, f"the kernel matrix of {len(X):,} rows")
    if hasattr(model, "X_fit_"):
        K = model._get_kernel(X)
    elif callable(model.kernel):
        K = model.kernel(X, X)
    else:
        K = pairwise_kernels(X, metric=model.kernel, gamma=gamma, coef0=model.coef0)
    return problems.Precomputed(), K


def _ridge_C(model: Any) -> float:
    alpha = np.ravel(model.alpha)
    if alpha.size != 1 or alpha[0] <= 0:
        raise ValueError(f"KernelRidge's alpha must be one positive number, got {model.alpha}")
    return 1 / float(alpha[0])


def _svr_coef(model: Any, problem: Problem) -> Floats:
    """One coefficient for each training row."""
    if (seen := model.shape_fit_[0]) != problem.n_samples:
        raise ValueError(f"X has {problem.n_samples} rows, but the model had {seen}: {_OTHER_DATA}")
    coef = np.zeros(problem.n_samples)
    values, vectors = _dense(model.dual_coef_).ravel(), _dense(model.support_vectors_)
    if not len(values):
        return coef
    # scikit-learn numbers the support among the rows that have weight, not among all rows.
    rows, counted = model.support_, np.flatnonzero(problem.sample_weight)
    if rows.max() < len(counted) and (
        not vectors.size or _same_rows(vectors, problem.X[counted[rows]])
    ):
        rows = counted[rows]
    if vectors.size and not isinstance(problem.kernel, problems.Precomputed):
        _require_same_rows(vectors, problem.X[rows])
    coef[rows] = values
    return coef


def _dense(values: Any) -> Floats:
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values)


def _same_rows(kept: Floats, X: Floats) -> bool:
    # A transformer's fit_transform and transform may round differently, even in single precision.
    return kept.shape == X.shape and bool((abs(kept - X) <= 1e-5 * abs(X).max()).all())


def _require_same_rows(kept: Any, X: Floats) -> None:
    if not _same_rows(_dense(kept), X):
        raise ValueError(f"the rows that the model keeps are not those of X: {_OTHER_DATA}")


def _audit_linear(
    model: Any, X: Floats, data: dict[str, Any], tol: float, diagnose: bool
) -> Report:
    """LIBLINEAR's intercept is the weight of one more, constant input, so its model has none."""
    w, notes = np.ravel(model.coef_), []
    if model.fit_intercept:
        constant = float(model.intercept_scaling)
        X = np.column_stack([X, np.full(len(X), constant)])
        w = np.append(w, model.intercept_ / constant)
        notes.append(
            f"LinearSVR penalises its intercept, as the weight of a constant input {constant:g}. "
            "It is judged on that problem, not as an SVR with a free intercept"
        )
    kind, C = problems.MODELS["elr"], model.C
    if model.loss == "squared_epsilon_insensitive":
        kind, C = SquaredELR, 2 * model.C  # LIBLINEAR's squared loss has no factor 1/2.
    arguments = {"kernel": problems.Linear(), "C": C, "epsilon": model.epsilon, **data}
    report = check_weights(kind(X, **arguments), w, tol=tol, diagnose=diagnose)
    intercept = float(np.ravel(model.intercept_)[0])
    return replace(report, intercept=intercept, notes=(*report.notes, *notes))
