"""How inputs and targets are scaled, in the estimators and in the commands alike."""

from typing import Any

import numpy as np

from tubefit.problems.arrays import EPS, Floats


def unit_range(values: Floats) -> tuple[Any, Any]:
    """The `low` and `span` with which `to_unit` maps each column onto [0, 1]."""
    return values.min(axis=0), np.ptp(values, axis=0)


def to_unit(values: Floats, low: Floats | float, span: Floats | float) -> Floats:
    """(values - low) / span. A column that was constant tells nothing, and becomes 0."""
    with np.errstate(over="ignore"):
        return np.asarray((values - low) / np.where(span > 0, span, np.inf))


def standardisation(y: Floats, sample_weight: Floats | None) -> tuple[float, float]:
    """The mean and standard deviation of y. A constant's own size stands in for the latter."""
    mean = float(np.average(y, weights=sample_weight))
    deviation = float(np.sqrt(np.average(np.square(y - mean), weights=sample_weight)))
    return mean, deviation if deviation > 4 * EPS * abs(mean) else abs(mean) or 1.0
