"""Fitting a model to an encoded table, in whatever units it has."""

from typing import Any

from tubefit.files.encoding import Dataset
from tubefit.files.model import Model
from tubefit.problems import MODELS, EpsilonLSSVR, Kernel, Solution
from tubefit.problems.arrays import LARGEST, Floats, as_number
from tubefit.problems.kernels import Inputs
from tubefit.scaling import standardisation
from tubefit.solvers import solve
from tubefit.solvers.pruning import prune
from tubefit.solvers.reweighting import reweight


def hyperparameters_of(name: str) -> list[str]:
    """Which of C, total_C, nu and epsilon the model takes."""
    if name.startswith("nu-"):
        return ["C", "total_C", "nu"]
    return ["C", "epsilon"] if name in MODELS else [] if name == "elm" else ["C"]


def has_squared_loss(name: str) -> bool:
    """The models that are procedures or ELM, and not one problem, are all least squares."""
    return name not in MODELS or MODELS[name].squared_loss


def has_intercept(name: str) -> bool:
    return MODELS[name].has_intercept if name in MODELS else name != "elm"


def cost_unit(name: str, unit: float) -> float:
    """The factor on C when the target is multiplied by `unit`. A squared loss's C has no units."""
    return 1.0 if has_squared_loss(name) else unit


def target_scaling(dataset: Dataset) -> tuple[float, float]:
    """The offset and scale that standardise the target, if the inputs are scaled too."""
    return (
        standardisation(dataset.y, dataset.sample_weight) if dataset.encoding.scaled else (0.0, 1.0)
    )


def train(
    name: str, dataset: Dataset, kernel: Kernel, progress: Any = None, **given: float
) -> tuple[Model, Solution | None]:
    """The model that can be saved and, but for the plain ELM, the solution behind it.

    The hyperparameters `given` refer to the target in its own units, as they do in a Problem. The
    solution is for the standardised target. `progress` goes to `solve`.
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
    solution = _solve(name, X, y, progress, kernel=kernel, sample_weight=weights, **arguments)
    parameters = {
        key: float(given.get(key, getattr(solution.problem, key) * units[key]))
        for key in hyperparameters_of(name)
        if key in units
    }
    return Model(name, parameters, dataset.encoding, solution.predictor, offset, scale), solution


def _solve(name: str, X: Inputs, y: Floats, progress: Any, **arguments: Any) -> Solution:
    """What the estimator of this name finds. Loading scikit-learn takes longer than most fits."""
    if "lssvr" not in name:
        return solve(MODELS[name](X, y, **arguments), progress=progress)
    if "epsilon" not in hyperparameters_of(name):
        arguments["epsilon"] = 0.0
    problem = EpsilonLSSVR(X, y, **arguments)
    if name.endswith("plssvr"):
        return prune(problem, weighted=name == "wplssvr", progress=progress).solution
    if name.endswith("wlssvr"):
        return reweight(problem, progress=progress).solution
    return solve(problem, progress=progress)
