"""Fitting a model to an encoded table, in whatever units it has."""

from typing import Any

import numpy as np

from tubefit.files.encoding import Dataset
from tubefit.files.model import Model
from tubefit.problems import MODELS, EpsilonLSSVR, Kernel, Solution
from tubefit.problems.arrays import LARGEST, Floats, as_number
from tubefit.scaling import standardisation
from tubefit.solvers import solve
from tubefit.solvers.pruning import prune
from tubefit.solvers.reweighting import reweight


def hyperparameters_of(name: str) -> list[str]:
    """Which of C, total_C, nu and epsilon the model takes."""
    if name.startswith("nu-"):
        return ["C", "total_C", "nu"]
    return ["C", "epsilon"] if name in MODELS else [] if name == "elm" else ["C"]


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


def train(
    name: str, dataset: Dataset, kernel: Kernel, **given: float
) -> tuple[Model, Solution | None]:
    """The model that can be saved and, but for the plain ELM, the solution behind it.

    The hyperparameters `given` refer to the target in its own units, as they do in a Problem. The
    solution is for the standardised target.
    """
    offset, scale = target_scaling(dataset)
    X, y, weights = dataset.X, (dataset.y - offset) / scale, dataset.sample_weight
    if name == "elm":
        from tubefit.estimators import ELM
        from tubefit.estimators.kernels import kernel_arguments

        predictor = ELM(**kernel_arguments(name, kernel)).fit(X, y, weights).predictor_
        return Model(name, {}, dataset.encoding, predictor, offset, scale), None
    if "total_C" in given:
        if "C" in given:
            raise ValueError("give C or total_C, not both")
        count = len(y) if weights is None else float(weights.sum())
        given["C"] = as_number("total_C", given.pop("total_C")) / count
    units, arguments = {"C": cost_unit(name, scale), "nu": 1.0, "epsilon": scale}, {}
    for key, value in given.items():
        high = 1.0 if key == "nu" else LARGEST
        arguments[key] = as_number(key, value, high=high, closed=key == "epsilon") / units[key]
    solution = _solve(name, X, y, kernel=kernel, sample_weight=weights, **arguments)
    parameters = {
        key: float(given.get(key, getattr(solution.problem, key) * units[key]))
        for key in hyperparameters_of(name)
        if key in units
    }
    return Model(name, parameters, dataset.encoding, solution.predictor, offset, scale), solution


def _solve(name: str, X: Floats, y: Floats, **arguments: Any) -> Solution:
    """What the estimator of this name finds. Loading scikit-learn takes longer than most fits."""
    if "lssvr" not in name:
        return solve(MODELS[name](X, y, **arguments))
    if "epsilon" not in hyperparameters_of(name):
        arguments["epsilon"] = 0.0
    problem = EpsilonLSSVR(X, y, **arguments)
    if name.endswith("plssvr"):
        return prune(problem, weighted=name == "wplssvr").solution
    return reweight(problem).solution if name.endswith("wlssvr") else solve(problem)
