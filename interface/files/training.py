"""Fitting an estimator to an encoded table, in whatever units it has."""

from typing import Any

import numpy as np

from tubefit.estimators import MODELS
from tubefit.estimators.kernels import kernel_arguments
from tubefit.estimators.scaling import standardisation
from tubefit.files.encoding import Dataset
from tubefit.files.model import Model
from tubefit.problems import Kernel
from tubefit.problems.arrays import LARGEST, as_number

_TUBE = ("C", "total_C", "nu", "epsilon")


def hyperparameters_of(name: str) -> list[str]:
    """Which of C, total_C, nu and epsilon the model takes."""
    taken = {*MODELS[name]().get_params(), *(["total_C"] if name.startswith("nu-") else [])}
    return [key for key in _TUBE if key in taken]


def cost_unit(name: str, unit: float) -> float:
    """The factor on C when the target is multiplied by `unit`. A squared loss's C has no units."""
    return 1.0 if "lssvr" in name else unit


def target_scaling(dataset: Dataset) -> tuple[float, float]:
    """The offset and scale that standardise the target, if the inputs are scaled too."""
    return (
        standardisation(dataset.y, dataset.sample_weight) if dataset.encoding.scaled else (0.0, 1.0)
    )


def default_gamma(kernel: str, dataset: Dataset) -> float:
    """For the Gaussian kernel, a width at which typical rows are alike: K is about 0.55."""
    if kernel != "gaussian":
        return 1 / dataset.encoding.width
    mean = np.average(dataset.X, axis=0, weights=dataset.sample_weight)
    variance = np.average(np.square(dataset.X - mean).sum(axis=1), weights=dataset.sample_weight)
    return 0.3 / (float(variance) or 1.0)


def train(name: str, dataset: Dataset, kernel: Kernel, **given: float) -> tuple[Model, Any]:
    """The model that can be saved, and the estimator, which saw the standardised target.

    The hyperparameters `given` refer to the target in its own units, as they do in a Problem.
    """
    offset, scale = target_scaling(dataset)
    if "total_C" in given:
        if "C" in given:
            raise ValueError("give C or total_C, not both")
        count = len(dataset.y) if dataset.sample_weight is None else dataset.sample_weight.sum()
        given["C"] = as_number("total_C", given.pop("total_C")) / float(count)
    estimator = MODELS[name](**kernel_arguments(name, kernel))
    parameters = {}
    for key, unit in {"C": cost_unit(name, scale), "nu": 1.0, "epsilon": scale}.items():
        if key in given:
            high = 1.0 if key == "nu" else LARGEST
            parameters[key] = as_number(key, given[key], high=high, closed=key == "epsilon")
            estimator.set_params(**{key: parameters[key] / unit})
        elif hasattr(estimator, key):
            parameters[key] = getattr(estimator, key) * unit
    estimator.fit(dataset.X, (dataset.y - offset) / scale, sample_weight=dataset.sample_weight)
    return Model(name, parameters, dataset.encoding, estimator.predictor_, offset, scale), estimator
