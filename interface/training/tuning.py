"""The search behind `tubefit tune`: default grids, in the units that `tubefit fit` uses."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, ParameterGrid

from tubefit.estimators import MODELS, PathSearchCV, Scaled
from tubefit.estimators.base import Regressor
from tubefit.estimators.kernels import kernel_arguments
from tubefit.files.encoding import Dataset
from tubefit.problems import Kernel, RandomFeatures
from tubefit.problems.arrays import Floats
from tubefit.scaling import standardisation
from tubefit.training.fitting import cost_unit, default_gamma, hyperparameters_of

Grid = dict[str, list[float]]

MOST_CANDIDATES = 20_000


def default_grid(model: str, kernel: Kernel, dataset: Dataset) -> Grid:
    """Values to try for every hyperparameter that this model and kernel take."""
    if model == "elm":
        return {"n_hidden": [2, 3, 5, 8, 12, 20, 30, 50, 100, 200]}

    def multiples(unit: float, *factors: float) -> list[float]:
        return [float(f"{unit * factor:.2g}") for factor in factors]  # Short enough to type.

    deviation = standardisation(dataset.y, dataset.sample_weight)[1]
    cost = cost_unit(model, deviation)
    if isinstance(kernel, RandomFeatures) and kernel.activation == "hardlim":
        cost /= 100  # Steps differ between rows far more than sigmoids do.
    grid = {
        "C": multiples(cost, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300),
        "nu": [0.1, 0.3, 0.5, 0.7, 0.9],
        "epsilon": multiples(deviation, 0.01, 0.03, 0.1, 0.25, 0.5),
    }
    grid = {name: grid[name] for name in hyperparameters_of(model) if name in grid}
    if kernel.name in ("gaussian", "polynomial"):
        factors = (0.1, 0.3, 1, 3, 10, 30) if kernel.name == "gaussian" else (0.3, 1, 3)
        grid["gamma"] = multiples(default_gamma(kernel.name, dataset), *factors)
    return grid


def cross_validate(
    model: str,
    dataset: Dataset,
    grid: Grid,
    make_kernel: Callable[..., Kernel],
    *,
    folds: int,
    seed: int,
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
    weights = dataset.sample_weight
    rows = np.arange(len(dataset.y)) if weights is None else np.flatnonzero(weights)
    if folds > len(rows):
        raise ValueError(f"{len(rows)} rows cannot be split into {folds} folds")
    splits = KFold(folds, shuffle=True, random_state=seed).split(rows)

    estimator, prefix = MODELS[model](), ""
    X = dataset.X.copy()
    for gaps, span in zip(dataset.gaps, dataset.encoding.spans, strict=True):
        X[gaps, span] = np.nan
    inputs = zip(dataset.encoding.inputs, dataset.encoding.spans, strict=True)
    nominal = [span for each, span in inputs if each.kind == "nominal"]
    if dataset.encoding.scaled or np.isnan(X).any():
        estimator, prefix = _InFold(estimator, dataset.encoding.scaled, nominal), "estimator__"
    candidates = list(ParameterGrid(grid))
    arguments = (each | kernel_arguments(model, make_kernel(**each)) for each in candidates)
    search = PathSearchCV(
        estimator,
        [{prefix + name: [value] for name, value in each.items()} for each in arguments],
        scoring="neg_root_mean_squared_error",
        cv=[(rows[train], rows[test]) for train, test in splits],
        refit=False,
        n_jobs=jobs,
        scheduler=scheduler,
    )
    found = search.fit(X, dataset.y, weights, progress=progress).cv_results_
    table = pd.DataFrame(candidates, columns=list(grid)).assign(
        rank=found["rank_test_score"],
        rmse=-found["mean_test_score"],
        rmse_sd=found["std_test_score"],
        gap=found["max_gap"],
    )
    return table, search.best_index_


class _InFold(Scaled):
    """What `tubefit fit` learns from a file, learnt from one fold's training rows alone.

    X is NaN where a cell is missing, and `nominal` holds the columns of each one-hot input.
    """

    def __init__(self, estimator: Regressor, scaled: bool, nominal: list[slice]) -> None:
        self.estimator, self.scaled, self.nominal = estimator, scaled, nominal

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.fill_ = np.ma.filled(np.ma.average(np.ma.masked_invalid(X), 0, sample_weight), 0.0)
        for span in self.nominal:
            shares = self.fill_[span]
            self.fill_[span] = np.arange(len(shares)) == shares.argmax()
        return super().fit(self._filled(X), y, sample_weight)

    def predict(self, X: Any) -> Floats:
        return super().predict(self._filled(X))

    def _filled(self, X: Floats) -> Floats:
        return np.where(np.isnan(X), self.fill_, X)

    def _learn_scaling(self, X: Floats, y: Floats, weights: Floats) -> None:
        super()._learn_scaling(X, y, weights)
        self.scale_ = 1.0  # C and epsilon refer to the target in its own units.
        if not self.scaled:
            self.low_, self.span_, self.offset_ = np.zeros(X.shape[1]), np.ones(X.shape[1]), 0.0
