"""The search behind `tubefit tune`: default grids, in the units that `tubefit fit` uses."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import ParameterGrid

from tubefit.estimators import MODELS, PathSearchCV, Scaled
from tubefit.estimators.base import Regressor
from tubefit.estimators.kernels import kernel_arguments
from tubefit.files.encoding import Dataset
from tubefit.problems import Kernel, RandomFeatures
from tubefit.problems.arrays import Floats, as_weights
from tubefit.problems.kernels import Inputs
from tubefit.scaling import filled, known_means, standardisation
from tubefit.training.defaults import Options, default_gamma, weight_scales
from tubefit.training.fitting import cost_unit, has_squared_loss, hyperparameters_of
from tubefit.training.splits import Folds

Grid = dict[str, list[float]]

MOST_CANDIDATES = 20_000
# The most C of an absolute loss, in standard deviations of the target. Beyond it, fits are slow.
_STEEPEST, _STEEPEST_GAUSSIAN = 30, 500
_USUAL_SCALE = 4  # Of the `weight_scales`: nodes that turn about once across the data.


def default_grid(model: str, kernel: Kernel, dataset: Dataset, guess: Options) -> Grid:
    """Values to try for every hyperparameter of this model and kernel, around `fit`'s `guess`."""

    def multiples(unit: float, *factors: float) -> list[float]:
        return [float(f"{unit * factor:.2g}") for factor in factors]  # Short enough to type.

    if model == "elm":
        grid: Grid = {"n_hidden": [2, 3, 5, 8, 12, 20, 30, 50, 100, 200]}
    else:
        deviation = standardisation(dataset.y, dataset.sample_weight)[1]
        unit = cost_unit(model, deviation)
        steepest = unit * (_STEEPEST_GAUSSIAN if kernel.name == "gaussian" else _STEEPEST)
        highest = max(100 * guess["C"], steepest / 10)
        if not has_squared_loss(model):
            highest = max(3 * guess["C"], min(highest, steepest))
        factors = [digit * 10.0**power for power in range(-2, 6) for digit in (1, 3)][1:]
        costs = multiples(guess["C"], *(f for f in factors if f * guess["C"] <= highest))
        tubes = multiples(deviation, 0.01, 0.03, 0.1, 0.25, 0.5)
        grid = {
            "C": costs,
            "nu": [0.1, 0.3, 0.5, 0.7, 0.9],
            "epsilon": [0.0] if model == "ridge" else tubes,
        }
        grid = {name: grid[name] for name in hyperparameters_of(model) if name in grid}
    # The usual kernels stay in the grid, and the usual costs, whatever the guess. Outliers make it
    # too timid for an absolute loss, and it is too sharp for ordered or grouped folds.
    if kernel.name == "gaussian":
        gammas = multiples(default_gamma(kernel.name, dataset), 0.1, 0.3, 1, 3, 10, 30)
        sharper = multiples(guess["gamma"], 0.3, 1, 3)
        grid["gamma"] = gammas + [gamma for gamma in sharper if gamma > 2 * gammas[-1]]
    elif kernel.name == "polynomial":
        grid["gamma"] = multiples(guess["gamma"], 0.3, 1, 3)
    elif isinstance(kernel, RandomFeatures):
        scales = {1.0}
        if "weight_scale" in guess:
            scales |= {factor * guess["weight_scale"] for factor in (0.5, 1, 2)}
            scales.add(weight_scales(dataset)[_USUAL_SCALE])
        grid["weight_scale"] = sorted(scales)
    return grid


def cross_validate(
    model: str,
    dataset: Dataset,
    grid: Grid,
    make_kernel: Callable[..., Kernel],
    *,
    folds: Folds,
    jobs: int | None,
    scheduler: str | None,
    progress: Callable[[int], None],
) -> tuple[pd.DataFrame, int]:
    """Each candidate's parameters, rank, rmse, rmse_sd and gap; and the position of the best.

    `make_kernel(**candidate)` gives a candidate's kernel.
    """
    size = math.prod(map(len, grid.values()))
    if size > MOST_CANDIDATES:
        raise ValueError(f"the grid has {size:,} candidates, and the limit is {MOST_CANDIDATES:,}")
    estimator, prefix = MODELS[model](), ""
    inputs = zip(dataset.encoding.inputs, dataset.encoding.spans, strict=True)
    nominal = [span for each, span in inputs if each.kind == "nominal"]
    if dataset.encoding.scaled or dataset.unfilled is not dataset.X:
        estimator, prefix = _InFold(estimator, dataset.encoding.scaled, nominal), "estimator__"
    candidates = list(ParameterGrid(grid))
    # The kernel carries its own options, which not every estimator has.
    arguments = (
        {name: each[name] for name in each.keys() - {"gamma", "weight_scale"}}
        | kernel_arguments(model, make_kernel(**each))
        for each in candidates
    )
    search = PathSearchCV(
        estimator,
        [{prefix + name: [value] for name, value in each.items()} for each in arguments],
        scoring="neg_root_mean_squared_error",
        cv=folds.pairs,
        refit=False,
        n_jobs=jobs,
        scheduler=scheduler,
    )
    search.fit(dataset.unfilled, dataset.y, dataset.sample_weight, progress=progress)
    found = search.cv_results_
    table = pd.DataFrame(candidates, columns=list(grid)).assign(
        rank=found["rank_test_score"],
        rmse=-found["mean_test_score"],
        rmse_sd=found["std_test_score"],
        gap=found["max_gap"],
    )
    return table, search.best_index_


def constant_rmse(dataset: Dataset, folds: Folds) -> float:
    """The error, on the same folds, of predicting the training rows' mean."""
    y = dataset.y
    weights = as_weights("sample_weight", dataset.sample_weight, len(y))
    errors = []
    for train, test in folds.pairs:
        squares = np.square(y[test] - np.average(y[train], weights=weights[train]))
        errors.append(np.sqrt(np.average(squares, weights=weights[test])))
    return float(np.mean(errors))


class _InFold(Scaled):
    """What `tubefit fit` learns from a file, learnt from one fold's training rows alone.

    X is NaN where a cell is missing, and `nominal` holds the columns of each one-hot input.
    """

    def __init__(self, estimator: Regressor, scaled: bool, nominal: list[slice]) -> None:
        self.estimator, self.scaled, self.nominal = estimator, scaled, nominal

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.fill_ = known_means(X, as_weights("sample_weight", sample_weight, len(y)))
        for span in self.nominal:
            shares = self.fill_[span]
            self.fill_[span] = np.arange(len(shares)) == shares.argmax()
        return super().fit(filled(X, self.fill_), y, sample_weight)

    def predict(self, X: Any) -> Floats:
        return super().predict(filled(X, self.fill_))

    def _learn_scaling(self, X: Inputs, y: Floats, weights: Floats) -> None:
        super()._learn_scaling(X, y, weights)
        self.scale_ = 1.0  # C and epsilon refer to the target in its own units.
        if not self.scaled:
            self.low_, self.span_, self.offset_ = np.zeros(X.shape[1]), np.ones(X.shape[1]), 0.0
