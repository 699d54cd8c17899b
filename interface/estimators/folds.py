"""Scores, on one fold, all the candidates that share a kernel."""

from collections import ChainMap
from copy import copy
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn import config_context, metrics
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from tubefit.estimators.base import Regressor, TubeRegressor
from tubefit.estimators.scaling import Scaled
from tubefit.problems import Precomputed
from tubefit.problems.arrays import Floats, Rows, as_array, blocks
from tubefit.problems.kernels.gram import FeatureGram
from tubefit.support.threads import one_blas_thread

PATH_PARAMETERS = ("C", "total_C", "nu", "epsilon")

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
        core = innermost(fit_weighted(model, *self._rows(model, batch.train, batch.train)))[1]
        seconds = perf_counter() - start
        X, y, weights = self._rows(model, batch.test, batch.train)
        score = scorer(model, X, y, **_weighted(weights))
        return score, getattr(core, "gap_", np.nan), not getattr(core, "fit_status_", 0), seconds

    def _along_path(self, model: Any, scorer: Any, batch: Batch) -> np.ndarray:
        start = perf_counter()
        training = self._rows(model, batch.train, batch.train)
        X, y, weights = self._rows(model, batch.test, batch.train)
        prefix, core = innermost(model)
        own = [{key.removeprefix(prefix): s[key] for key in s} for s in batch.settings]
        path = _Path(core, tuple(own))
        model = model.set_params(**{prefix.removesuffix("__"): path}) if prefix else path
        solutions = innermost(fit_weighted(model, *training))[1].solutions_

        found = np.empty(len(solutions), MEASURES)
        found["seconds"] = (perf_counter() - start) / len(solutions)
        found["gap"] = [solution.gap for solution in solutions]
        found["converged"] = [solution.converged for solution in solutions]
        predicted = model.predict(X).reshape(len(batch.test), len(solutions))
        if (self.scoring or "r2") in _BY_COLUMN:
            metric, sign = _BY_COLUMN[self.scoring or "r2"]
            truth = np.broadcast_to(np.reshape(np.asarray(y), (-1, 1)), predicted.shape)
            by_column = metric(truth, predicted, sample_weight=weights, multioutput="raw_values")
            found["score"] = sign * by_column
        else:
            found["score"] = [scorer(_Known(f), X, y, **_weighted(weights)) for f in predicted.T]
        return found

    def _rows(self, model: Any, rows: Rows, train: Rows) -> tuple[Any, Any, Floats | None]:
        X = _safe_indexing(self.X, rows)
        if get_tags(model).input_tags.pairwise:
            X = _safe_indexing(X, train, axis=1)
        weights = None if self.sample_weight is None else self.sample_weight[rows]
        return X, _safe_indexing(self.y, rows), weights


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
        return self

    def predict(self, X: Any) -> Floats:
        """The matrix of rows by settings, flat so that a target transform takes it for a column."""
        X = as_array("X", self.first_._inputs(X), ndim=2)
        gram = self.solutions_[0].problem.gram
        weights = np.array([solution.coef for solution in self.solutions_]).T
        if isinstance(gram, FeatureGram):
            weights = gram.H.T @ weights
        values = np.empty((len(X), len(self.solutions_)))
        for block in blocks(len(X), len(weights)):
            if isinstance(gram, FeatureGram):
                basis = gram.kernel.features(X[block])
            elif isinstance(gram.kernel, Precomputed):
                basis = X[block]
            else:
                basis = gram.kernel.matrix(X[block], gram.X)
            values[block] = basis @ weights
        values += [solution.intercept for solution in self.solutions_]
        return values.ravel()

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
