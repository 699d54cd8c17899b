"""Fitting an estimator to an encoded table, in whatever units it has."""

from typing import Any

import numpy as np

from tubefit.estimators import MODELS
from tubefit.estimators.kernels import kernel_arguments
from tubefit.estimators.scaling import standardisation
from tubefit.files.encoding import Dataset
from tubefit.files.model import Model
from tubefit.problems import Kernel
from tubefit.problems.arrays import as_number

_TUBE = ("C", "total_C", "nu", "epsilon")


def hyperparameters_of(name: str) -> list[str]:
    """Which of C, total_C, nu and epsilon the model takes."""
    taken = {*MODELS[name]().get_params(), *(["total_C"] if name.startswith("nu-") else [])}
    return [key for key in _TUBE if key in taken]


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

    Of the hyperparameters `given`, epsilon is in the target's own units, while C is the cost of an
    error of one standard deviation.
    """
    offset, scale = target_scaling(dataset)
    arguments: dict[str, Any] = dict(given)
    if "total_C" in given:
        if "C" in given:
            raise ValueError("give C or total_C, not both")
        count = len(dataset.y) if dataset.sample_weight is None else dataset.sample_weight.sum()
        arguments["C"] = as_number("total_C", arguments.pop("total_C")) / float(count)
    if "epsilon" in given:
        arguments["epsilon"] = as_number("epsilon", given["epsilon"], closed=True) / scale
    estimator = MODELS[name](**arguments, **kernel_arguments(name, kernel))
    estimator.fit(dataset.X, (dataset.y - offset) / scale, sample_weight=dataset.sample_weight)
    used = estimator.get_params()
    parameters = {key: float(used[key]) for key in _TUBE if used.get(key) is not None}
    if "epsilon" in parameters:
        parameters["epsilon"] = given.get("epsilon", scale * parameters["epsilon"])
    return Model(name, parameters, dataset.encoding, estimator.predictor_, offset, scale), estimator
