"""Fitting an estimator to an encoded table, with defaults that suit any units."""

from typing import Any

import numpy as np
from sklearn.model_selection import KFold

from tubefit.estimators import ELM, MODELS
from tubefit.files.encoding import Dataset
from tubefit.files.model import Model
from tubefit.problems import Gaussian, Kernel, RandomFeatures
from tubefit.problems.arrays import EPS, Floats, as_number

_TUBE = ("C", "total_C", "nu", "epsilon")


def hyperparameters_of(name: str) -> list[str]:
    """Which of C, total_C, nu and epsilon the model takes."""
    taken = {*MODELS[name]().get_params(), *(["total_C"] if name.startswith("nu-") else [])}
    return [key for key in _TUBE if key in taken]


def target_scaling(dataset: Dataset) -> tuple[float, float]:
    """The offset and scale that standardise the target, if the inputs are scaled too."""
    if not dataset.encoding.scaled:
        return 0.0, 1.0
    mean = float(np.average(dataset.y, weights=dataset.sample_weight))
    deviation = float(np.sqrt(_variance(dataset.y, dataset)))
    constant = deviation <= 4 * EPS * abs(mean)
    return mean, (abs(mean) or 1.0) if constant else deviation


def default_gamma(kernel: str, dataset: Dataset) -> float:
    """For the Gaussian kernel, a width at which typical rows are alike: K is about 0.55."""
    if kernel != "gaussian":
        return 1 / dataset.X.shape[1]
    return 0.3 / (float(_variance(dataset.X, dataset).sum()) or 1.0)


def default_hidden(dataset: Dataset, activation: str = "sigmoid", seed: int = 0) -> int:
    """A size for the plain ELM, by cross-validation: nothing else keeps it from overfitting."""
    offset, scale = target_scaling(dataset)
    weight = np.ones(len(dataset.y)) if dataset.sample_weight is None else dataset.sample_weight
    rows = np.random.default_rng(0).permutation(np.flatnonzero(weight))[:2000]
    X, y, weight = dataset.X[rows], (dataset.y[rows] - offset) / scale, weight[rows]

    def error(size: int) -> float:
        machine, total = ELM(n_hidden=size, activation=activation, random_state=seed), 0.0
        for train, test in KFold(5).split(X):
            machine.fit(X[train], y[train], weight[train])
            total += float(weight[test] @ np.square(machine.predict(X[test]) - y[test]))
        return total

    return min((n for n in (3, 5, 8, 12, 20, 30, 50, 100) if 2 * n <= len(y)), key=error, default=2)


def _variance(values: Floats, dataset: Dataset) -> Any:
    mean = np.average(values, axis=0, weights=dataset.sample_weight)
    return np.average(np.square(values - mean), axis=0, weights=dataset.sample_weight)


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
    if name != "elm":
        arguments = {
            "C": 5.0 if isinstance(kernel, Gaussian) else 1.0,
            "kernel": kernel,
        } | arguments
    elif isinstance(kernel, RandomFeatures):
        arguments |= {"n_hidden": kernel.n_hidden, "activation": kernel.activation}
        arguments["random_state"] = kernel.seed
    else:
        raise ValueError(f"the elm model has only the elm kernel, not the {kernel.name} kernel")
    estimator = MODELS[name](**arguments)
    estimator.fit(dataset.X, (dataset.y - offset) / scale, sample_weight=dataset.sample_weight)
    used = estimator.get_params()
    parameters = {key: float(used[key]) for key in _TUBE if used.get(key) is not None}
    if "epsilon" in parameters:
        parameters["epsilon"] = given.get("epsilon", scale * parameters["epsilon"])
    return Model(name, parameters, dataset.encoding, estimator.predictor_, offset, scale), estimator
