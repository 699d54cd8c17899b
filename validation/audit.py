"""Judges a fitted scikit-learn model on the problem that its own settings state."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from tubefit import problems
from tubefit.problems import Kernel, Problem
from tubefit.problems.arrays import Floats
from tubefit.support.memory import require_memory
from tubefit.validation.answer import as_answer
from tubefit.validation.judge import judge
from tubefit.validation.liblinear import LinearModel, as_stated, linear_problem
from tubefit.validation.pipelines import alike, as_fitted, as_predicted
from tubefit.validation.report import Report

_OTHER_DATA = "pass the X, y and sample_weight that it was fitted on, in the same order"


class _OtherRows(ValueError):
    """The rows that a model keeps are not those that it is audited on."""


def audit(
    fitted: Any,
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    tol: float = 1e-6,
    diagnose: bool = True,
) -> Report:
    """Judge a fitted SVR, NuSVR, LinearSVR, Ridge, RidgeCV or KernelRidge on its training data.

    The estimator may be the last step of a Pipeline, the regressor of a
    TransformedTargetRegressor, or the winner of a search.
    """
    y = _one_column("y", y)

    def judged(model: Any, X: Any, y: Any) -> Report:
        return _audit(model, X, y, sample_weight, tol, diagnose)

    # A step may hand on other values in fitting than later. Finding out takes fitting it again, so
    # that waits until the model seems to fail.
    try:
        report = judged(*as_predicted(fitted, X, y))
    except _OtherRows:
        if seen := as_fitted(fitted, X, y):
            return judged(*seen)
        raise
    if not report.passed and (seen := as_fitted(fitted, X, y)):
        return judged(*seen)
    return report


def _audit(model: Any, X: Any, y: Any, weights: Any, tol: float, diagnose: bool) -> Report:
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.linear_model import Ridge, RidgeCV
    from sklearn.svm import SVR, LinearSVR, NuSVR

    if not isinstance(model, SVR | NuSVR | LinearSVR | Ridge | RidgeCV | KernelRidge):
        kind = type(model)
        raise TypeError(
            "fitted must be scikit-learn's SVR, NuSVR, LinearSVR, Ridge, RidgeCV or KernelRidge, "
            f"or a Pipeline that ends in one, got {kind.__name__} from "
            f"{kind.__module__.partition('.')[0]}"
        )
    if not hasattr(model, "dual_coef_" if hasattr(model, "kernel") else "coef_"):
        raise ValueError(f"this {type(model).__name__} is not fitted: call fit first")
    X = X if sparse.issparse(X) else np.asarray(X)
    if X.ndim != 2:
        raise ValueError(f"X must have one row per sample, got shape {X.shape}")
    if X.shape[1] != getattr(model, "n_features_in_", X.shape[1]):
        raise ValueError(f"X has {X.shape[1]} columns, but the model has {model.n_features_in_}")
    if np.isscalar(weights):
        weights = np.full(X.shape[0], weights)
    data, linear = {"y": y, "sample_weight": weights}, None
    if isinstance(model, LinearSVR):
        linear = _linear_model(model)
        problem = linear_problem(linear, X, C=model.C, epsilon=model.epsilon, **data)
        parts: dict[str, Any] = {"w": linear.w}
    elif isinstance(model, Ridge | RidgeCV):
        problem, parts = _ridge(model, X, data)
    elif isinstance(model, KernelRidge):
        problem, parts = _kernel_ridge(model, X, data)
    else:
        problem, parts = _svr(model, X, data)
    answer = replace(as_answer(problem, parts), admission=_admission(model))
    report = judge(problem, answer, tol=tol, diagnose=diagnose)
    if report.diagnosis and report.diagnosis.mistake == "unknown":
        report = report.noting(f"be sure to {_OTHER_DATA}")
    return report if linear is None else as_stated(report, linear)


def _admission(model: Any) -> str | None:
    limit, steps = getattr(model, "max_iter", None), getattr(model, "n_iter_", None)
    if limit is None or steps is None or not 0 <= limit <= np.max(steps):
        return None
    return f"{type(model).__name__} used all of its max_iter = {limit}"


def _one_column(name: str, values: Any) -> Any:
    if np.ndim(values) != 2:
        return values
    if np.shape(values)[1] != 1:
        raise ValueError(f"{name} has {np.shape(values)[1]} columns: audit one target at a time")
    return np.asarray(values)[:, 0]


def _linear_model(model: Any) -> LinearModel:
    w, squared = np.ravel(model.coef_), model.loss == "squared_epsilon_insensitive"
    if not model.fit_intercept:
        return LinearModel(squared, w, None)
    constant = float(model.intercept_scaling)
    return LinearModel(squared, np.append(w, model.intercept_ / constant), constant)


def _ridge(model: Any, X: Any, data: dict[str, Any]) -> tuple[Problem, dict[str, Any]]:
    if getattr(model, "positive", False):
        raise ValueError("positive=True adds a constraint on w that no model here has")
    w = _one_column("coef_", np.transpose(model.coef_))
    kind = problems.EpsilonLSSVR if model.fit_intercept else problems.Ridge
    problem = kind(X, kernel=problems.Linear(), C=_ridge_C(model), epsilon=0, **data)
    return problem, {"w": w, "intercept": np.ravel(model.intercept_)}


def _kernel_ridge(model: Any, X: Any, data: dict[str, Any]) -> tuple[Problem, dict[str, Any]]:
    kernel, inputs = _kernel(model, X)
    problem = problems.Ridge(inputs, kernel=kernel, C=_ridge_C(model), **data)
    _require_same_rows(model.X_fit_, X)
    return problem, {"coef": _one_column("dual_coef_", model.dual_coef_)}


def _ridge_C(model: Any) -> float:
    stated = model.alpha_ if hasattr(model, "alpha_") else model.alpha
    alpha = np.ravel(stated)
    if alpha.size != 1 or alpha[0] <= 0:
        raise ValueError(f"{type(model).__name__}'s alpha must be one positive number: {stated}")
    return 1 / float(alpha[0])


def _svr(model: Any, X: Any, data: dict[str, Any]) -> tuple[Problem, dict[str, Any]]:
    from sklearn.svm import NuSVR

    kernel, inputs = _kernel(model, X)
    if isinstance(model, NuSVR):
        problem: Problem = problems.NuSVR(inputs, kernel=kernel, C=model.C, nu=model.nu, **data)
    else:
        problem = problems.EpsilonSVR(
            inputs, kernel=kernel, C=model.C, epsilon=model.epsilon, **data
        )
    return problem, {"coef": _svr_coef(model, problem), "intercept": model.intercept_}


def _kernel(model: Any, X: Any) -> tuple[Kernel, Any]:
    """The model's kernel, and the X to go with it: K itself where tubefit has no such formula."""
    from sklearn.metrics import pairwise_kernels

    gamma = _gamma(model.gamma, X)
    match model.kernel:
        case "linear":
            return problems.Linear(), X
        case "rbf":
            return problems.Gaussian(gamma), X
        case "poly" | "polynomial" if model.degree == int(model.degree):
            return problems.Polynomial(int(model.degree), gamma, model.coef0), X
        case "precomputed":
            return problems.Precomputed(), X
    require_memory(8 * X.shape[0] ** 2, f"the kernel matrix of {X.shape[0]:,} rows")
    if callable(model.kernel) and not hasattr(model, "X_fit_"):  # An SVR's takes whole matrices.
        return problems.Precomputed(), model.kernel(X, X)
    settings = {"gamma": gamma, "degree": model.degree, "coef0": model.coef0}
    if callable(model.kernel):
        settings = model.kernel_params or {}
    K = pairwise_kernels(X, metric=model.kernel, filter_params=True, **settings)
    return problems.Precomputed(), K


def _gamma(stated: float | str | None, X: Any) -> float:
    if stated != "scale":
        return 1 / X.shape[1] if stated is None or isinstance(stated, str) else stated
    X = X.astype(float, copy=False)
    variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    return float(1 / (X.shape[1] * variance)) if variance > 0 else 1.0


def _svr_coef(model: Any, problem: Problem) -> Floats:
    """One coefficient for each training row."""
    if (seen := model.shape_fit_[0]) != problem.n_samples:
        raise ValueError(f"X has {problem.n_samples} rows, but the model had {seen}: {_OTHER_DATA}")
    coef, values, vectors = np.zeros(problem.n_samples), model.dual_coef_, model.support_vectors_
    values = np.ravel(values.toarray() if sparse.issparse(values) else values)
    if not len(values):
        return coef
    # scikit-learn numbers the support among the rows that have weight, not among all rows.
    rows, counted = model.support_, np.flatnonzero(problem.sample_weight)
    keeps_rows = 0 not in vectors.shape
    if rows.max() < len(counted) and (not keeps_rows or alike(vectors, problem.X[counted[rows]])):
        rows = counted[rows]
    if keeps_rows and not isinstance(problem.kernel, problems.Precomputed):
        _require_same_rows(vectors, problem.X[rows])
    coef[rows] = values
    return coef


def _require_same_rows(kept: Any, X: Any) -> None:
    if not alike(kept, X):
        raise _OtherRows(f"the rows that the model keeps are not those of X: {_OTHER_DATA}")
