"""Scores, on one fold, all the candidates that share a kernel."""

from collections import ChainMap
from collections.abc import Hashable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import config_context, metrics
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from tubefit.estimators.base import Regressor, TubeRegressor
from tubefit.estimators.kernels import kernel_from
from tubefit.estimators.scaling import Scaled
from tubefit.problems import Precomputed
from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.kernels import FeatureKernel, Gram, as_inputs
from tubefit.support.threads import one_blas_thread

PATH_PARAMETERS = ("C", "total_C", "nu", "epsilon")

_SLOW_ENTRY = 4.0  # Nanoseconds. An entry that is quicker to compute is not worth keeping.
_MOST_KEPT = 2**29  # Bytes of K on all the rows, beside the fold's own copy.
_BASIS_ENTRIES = 2**22  # Held at once to predict. Each block prepares the training rows anew.

# These score a whole matrix of predictions in one call.
_BY_COLUMN = {
    "r2": (metrics.r2_score, 1),
    "neg_mean_squared_error": (metrics.mean_squared_error, -1),
    "neg_root_mean_squared_error": (metrics.root_mean_squared_error, -1),
    "neg_mean_absolute_error": (metrics.mean_absolute_error, -1),
}
# What `make_scorer` returns sees only predictions. Any other scorer may inspect the estimator.
_MetricScorer = type(metrics.get_scorer("r2"))

# What is measured of each candidate on each fold. ELM and other estimators have no gap: it is NaN.
MEASURES = np.dtype([("score", float), ("gap", float), ("converged", bool), ("seconds", float)])


@dataclass(frozen=True)
class Batch:
    """Candidates that have the parameters `shared`, and differ by their `settings`.

    With `afresh`, each is fitted from nothing, exactly as GridSearchCV would fit it.
    """

    shared: dict[str, Any]
    settings: list[dict[str, Any]]
    train: Rows
    test: Rows
    afresh: bool


@dataclass(frozen=True)
class Evaluator:
    """Everything that a worker needs to measure a batch. `config` is scikit-learn's."""

    estimator: Any
    X: Any
    y: Any
    sample_weight: Floats | None
    scoring: Any
    config: dict[str, Any]
    kept: dict[Any, Gram | None] = field(default_factory=dict)
    """The latest kernel's matrix of all the rows, which its other folds will want next."""

    def __call__(self, batch: Batch) -> np.ndarray:
        with config_context(**self.config), one_blas_thread:
            model = configured(self.estimator, batch.shared)
            scorer = metrics.check_scoring(model, self.scoring)
            on_path = self.scoring is None or isinstance(scorer, _MetricScorer)
            if on_path and isinstance(innermost(model)[1], TubeRegressor) and not batch.afresh:
                return self._along_path(model, scorer, batch)
            fits = [self._afresh(configured(model, own), scorer, batch) for own in batch.settings]
            return np.array(fits, MEASURES)

    def _afresh(self, model: Any, scorer: Any, batch: Batch) -> tuple[float, float, bool, float]:
        start = perf_counter()
        # Only a precomputed kernel's part is certain to have the very bits of a fold's own matrix.
        whole = self._whole(model, batch) if get_tags(model).input_tags.pairwise else None
        core = innermost(self._fit(model, whole, batch.train))[1]
        seconds = perf_counter() - start
        X, (y, weights) = self._inputs(model, batch.test, batch.train), self._targets(batch.test)
        score = scorer(model, X, y, **_weighted(weights))
        return score, getattr(core, "gap_", np.nan), not getattr(core, "fit_status_", 0), seconds

    def _along_path(self, model: Any, scorer: Any, batch: Batch) -> np.ndarray:
        start = perf_counter()
        whole = self._whole(model, batch)
        prefix, core = innermost(model)
        own = [{key.removeprefix(prefix): s[key] for key in s} for s in batch.settings]
        path = _Path(core, tuple(own))
        model = model.set_params(**{prefix.removesuffix("__"): path}) if prefix else path
        solutions = innermost(self._fit(model, whole, batch.train))[1].solutions_

        found = np.empty(len(solutions), MEASURES)
        found["seconds"] = (perf_counter() - start) / len(solutions)
        found["gap"] = [solution.gap for solution in solutions]
        found["converged"] = [solution.converged for solution in solutions]
        y, weights = self._targets(batch.test)
        if whole is None:
            X = self._inputs(model, batch.test, batch.train)
            predicted = model.predict(X).reshape(len(batch.test), len(solutions))
        else:
            X = whole.block(batch.test, batch.train)
            predicted = X @ path.weights_ + path.intercepts_
        if (self.scoring or "r2") in _BY_COLUMN:
            metric, sign = _BY_COLUMN[self.scoring or "r2"]
            truth = np.broadcast_to(np.reshape(np.asarray(y), (-1, 1)), predicted.shape)
            by_column = metric(truth, predicted, sample_weight=weights, multioutput="raw_values")
            found["score"] = sign * by_column
        else:
            found["score"] = [scorer(_Known(f), X, y, **_weighted(weights)) for f in predicted.T]
        return found

    def _whole(self, model: Any, batch: Batch) -> Gram | None:
        """K on all the rows, if every fold's is a part of it and is slow to compute or to check.

        That rules out a wrapped model, whose inputs are transformed anew in each fold, and
        gamma="scale", which each fold takes from its own rows.
        """
        if not isinstance(model, TubeRegressor):
            return None
        key: Hashable
        if callable(model.kernel):  # `model` has a copy, which may not compare equal.
            key = id(batch.shared.get("kernel", self.estimator.kernel))
        else:
            key = kernel_from(vars(model), np.shape(self.X)[-1])
            if isinstance(key, FeatureKernel) or getattr(key, "gamma", None) == "scale":
                return None
        with suppress(KeyError):
            return self.kept[key]
        self.kept.clear()
        gram = configured(model, batch.settings[0]).problem(self.X, self.y).gram
        pays = gram.entry_time > _SLOW_ENTRY and 8 * len(gram) ** 2 <= _MOST_KEPT
        self.kept[key] = whole = gram.stored() if gram.is_stored or pays else None
        return whole

    def _fit(self, model: Any, whole: Gram | None, train: Rows) -> Any:
        X = self._inputs(model, train, train) if whole is None else whole.subset(train)
        return fit_weighted(model, X, *self._targets(train))

    def _inputs(self, model: Any, rows: Rows, train: Rows) -> Any:
        X = _take(self.X, rows)
        if not get_tags(model).input_tags.pairwise:
            return X
        return X[:, train] if sparse.issparse(X) else np.asarray(X)[:, train]

    def _targets(self, rows: Rows) -> tuple[Any, Floats | None]:
        return _take(self.y, rows), None if self.sample_weight is None else self.sample_weight[rows]


def _take(data: Any, rows: Rows) -> Any:
    """These rows, by position, of an array, a sparse matrix, a data frame or a list."""
    if hasattr(data, "take"):
        return data.take(rows, axis=0) if isinstance(data, np.ndarray) else data.take(rows)
    return data[rows] if hasattr(data, "shape") else [data[row] for row in rows]


def configured(estimator: Any, parameters: dict[str, Any]) -> Any:
    """An unfitted copy of `estimator` with these parameters."""
    return clone(estimator).set_params(**clone(parameters, safe=False))


def innermost(model: Any) -> tuple[str, Any]:
    """The estimator inside any Pipelines and scalers, and its parameters' prefix."""
    if isinstance(model, Pipeline):
        name, inner = model.steps[-1]
    elif isinstance(model, TransformedTargetRegressor):
        name, inner = "regressor", getattr(model, "regressor_", model.regressor)
    elif isinstance(model, Scaled):
        name, inner = "estimator", getattr(model, "estimator_", model.estimator)
    else:
        return "", model
    prefix, core = innermost(inner)
    return f"{name}__{prefix}", core


def fit_weighted(model: Any, X: Any, y: Any, sample_weight: Floats | None) -> Any:
    """Fit `model`, giving the weights to its innermost estimator."""
    route, inner = "", model
    while isinstance(inner, Pipeline | TransformedTargetRegressor):
        if isinstance(inner, Pipeline):
            route, inner = f"{route}{inner.steps[-1][0]}__", inner[-1]
        else:
            inner = inner.regressor
    with config_context(enable_metadata_routing=False):
        return model.fit(X, y, **_weighted(sample_weight, route))


def _weighted(sample_weight: Floats | None, route: str = "") -> dict[str, Floats]:
    return {} if sample_weight is None else {f"{route}sample_weight": sample_weight}


class _Path(Regressor):
    """Takes an estimator's place inside its wrappers, and fits all its `settings` at once."""

    _fitted = "solutions_"
    _unit = 1.0

    def __init__(self, estimator: TubeRegressor, settings: tuple[dict[str, Any], ...]) -> None:
        self.estimator, self.settings = estimator, settings

    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        # set_params checks the names, but costs as much as a small solve: call it once for all.
        copy(self.estimator).set_params(**ChainMap(*self.settings))
        candidates = [copy(self.estimator) for _ in self.settings]
        for candidate, setting in zip(candidates, self.settings, strict=True):
            candidate.__dict__.update(setting)
            candidate._in_units_of(self._unit)
        self.first_ = candidates[0]
        problem, _ = self.first_._state(X, y, sample_weight)
        arguments = [candidate._hyperparameters() for candidate in candidates]
        self.solutions_ = self.first_._solve_path(problem, arguments)
        # With features, the model is the predictor's w: u alone may not carry its digits.
        by_rows = problem.gram.features is None
        terms = [each.coef if by_rows else each.predictor.weights for each in self.solutions_]
        self.weights_ = np.transpose(terms)
        self.intercepts_ = np.array([each.intercept for each in self.solutions_])
        return self

    def predict(self, X: Any) -> Floats:
        """The matrix of rows by settings, flat so that a target transform takes it for a column."""
        X, gram = as_inputs("X", self.first_._inputs(X)), self.solutions_[0].problem.gram
        values = np.empty((X.shape[0], len(self.solutions_)))
        step = max(_BASIS_ENTRIES // len(self.weights_), 1)
        for rows in (slice(start, start + step) for start in range(0, len(values), step)):
            if isinstance(gram.kernel, FeatureKernel):
                basis = gram.kernel.features(X[rows])
            elif isinstance(gram.kernel, Precomputed):
                basis = X[rows]
            else:
                basis = gram.kernel.matrix(X[rows], gram.X)
            values[rows] = basis @ self.weights_
        return np.ravel(values + self.intercepts_)

    def _in_units_of(self, unit: float) -> Self:
        self._unit = unit
        return self

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)


class _Known(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Hands a scorer predictions that were already made."""

    def __init__(self, predictions: Floats) -> None:
        self.predictions = predictions

    def predict(self, X: Any) -> Floats:
        return self.predictions
