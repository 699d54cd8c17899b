"""Follows the data through scikit-learn's wrappers, to the estimator at the end."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from tubefit.problems.arrays import as_array

LastStep = tuple[Any, Any, Any]
"""The estimator at the end, and X and y as they reach it."""

# A transformer's fit_transform and transform may round differently, even in single precision.
_ROUNDING = 1e-5


def as_predicted(fitted: Any, X: Any, y: Any) -> LastStep:
    """With each step's `transform`, which most steps also use in fitting."""
    return _last_step(fitted, X, y, lambda step, X, y: step.transform(X))


def as_fitted(fitted: Any, X: Any, y: Any) -> LastStep | None:
    """With what each step handed on while it was fitted, or None if that makes no difference.

    TargetEncoder, for one, encodes each training row from the other folds alone.
    """
    differing = []

    def handed_on(step: Any, X: Any, y: Any) -> Any:
        later = step.transform(X)
        if (first := _refitted_output(step, X, y, later)) is None:
            return later
        differing.append(step)
        return first

    found = _last_step(fitted, X, y, handed_on)
    return found if differing else None


def _last_step(fitted: Any, X: Any, y: Any, through: Callable[[Any, Any, Any], Any]) -> LastStep:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import check_is_fitted

    if hasattr(fitted, "best_estimator_"):
        return _last_step(fitted.best_estimator_, X, y, through)
    if isinstance(fitted, TransformedTargetRegressor):
        check_is_fitted(fitted)
        column = fitted.transformer_.transform(as_array("y", y, ndim=1)[:, None])
        return _last_step(fitted.regressor_, X, np.ravel(column), through)
    if not isinstance(fitted, Pipeline):
        return fitted, X, y
    for _, step in fitted.steps[:-1]:
        X = X if step in (None, "passthrough") else through(step, X, y)
    return _last_step(fitted[-1], X, y, through)


def _refitted_output(step: Any, X: Any, y: Any, later: Any) -> Any:
    """What a copy of `step` hands on as it is fitted, or None if that is its `transform`."""
    from sklearn.base import clone

    if not (hasattr(step, "fit_transform") and hasattr(step, "get_params")):
        return None
    twin = clone(step)
    with warnings.catch_warnings(action="ignore"):  # The user has had them once.
        first = twin.fit_transform(X, y)
        if alike(first, again := twin.transform(X)):
            return None
        if not alike(first, twin.fit_transform(X, y)):
            raise ValueError(
                f"there is no verdict: the pipeline's {type(step).__name__} hands on other values "
                "in fitting than afterwards, and they are random and not kept. Seed it, as in "
                "TargetEncoder(cv=KFold(5, shuffle=True, random_state=0)), and fit again; or "
                "audit the last step alone, on what fit_transform gave it"
            )
    # If the copy learned something else, these are not the data that the step was fitted on.
    return first if alike(later, again) else None


def alike(first: Any, second: Any) -> bool:
    """Whether two tables, dense or sparse, hold the same values up to rounding."""
    if np.shape(first) != np.shape(second):
        return False
    if sparse.issparse(first) or sparse.issparse(second):
        first, second = (sparse.csr_array(table, dtype=float) for table in (first, second))
        return bool(abs(first - second).max() <= _ROUNDING * abs(second).max())
    try:
        first, second = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    except TypeError, ValueError:  # Text that a later step encodes.
        return bool((np.asarray(first, dtype=str) == np.asarray(second, dtype=str)).all())
    sizes = np.abs(second).max(axis=0, where=np.isfinite(second), initial=0.0)
    allowed = _ROUNDING * np.maximum(sizes, _ROUNDING * sizes.max())
    return bool(np.isclose(first, second, rtol=0, atol=allowed, equal_nan=True).all())
