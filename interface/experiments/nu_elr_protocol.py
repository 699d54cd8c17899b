"""The nu-ELR paper's settings and results, and the work done on one split of a data set."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc
from sklearn.model_selection import KFold, ParameterGrid

from tubefit import estimators
from tubefit.experiments.datasets import Dataset, Split
from tubefit.experiments.measuring import Ledger
from tubefit.experiments.runs import Row

MODELS = ("elm", "elr", "nu-svr", "nu-elr")
PARAMETERS = ("n_hidden", "C", "nu", "gamma", "total_C")

with (files(__package__) / "assets/nu-elr-published.csv").open(encoding="utf-8") as _file:
    PUBLISHED = pd.read_csv(_file, index_col=["name", "model"])
    """Tables 1 to 10, by data set and model."""
N_TRAIN: dict[str, int] = dict(PUBLISHED.n_train.droplevel("model").items())  # type: ignore[arg-type]

# The paper gives no value for these, so they are ours.
UNSTATED: dict[str, dict[str, float]] = {"elr": {"epsilon": 0.1}, "nu-svr": {"C": 1.0}}

_NU = [round(0.1 * i, 1) for i in range(1, 11)]
_C = [0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 1000, 10000]
_GAMMA = [0.001, 0.01, 0.1, 0.2, 0.4, 0.8, 1, 2, 5, 10, 20, 50, 100, 1000, 10000]
GRIDS: dict[str, dict[str, Any]] = {
    "elm": {"n_hidden": [5, 10, 20, 30, 50]},
    "elr": {"C": _C},
    "nu-svr": {"nu": _NU, "gamma": _GAMMA},
    "nu-elr": {"nu": _NU, "total_C": _C},
}

# The fair comparison's ranges. epsilon is in standard deviations of the training targets.
RANGES = {
    "elm": {"n_hidden": (2, 200)},
    "elr": {"C": (1e-4, 1e2), "epsilon": (0.01, 2.0)},
    "nu-svr": {"C": (1e-2, 1e2), "nu": (0.05, 1.0), "gamma": (0.01, 100.0)},
    "nu-elr": {"C": (1e-4, 1e2), "nu": (0.05, 1.0)},
}
CANDIDATES, FOLDS = 32, 5


def parameters_in(row: Any) -> dict[str, Any]:
    """The model's arguments among the cells of a table's row."""
    given = row.reindex(PARAMETERS).dropna().items()
    return {str(name): (int if name == "n_hidden" else float)(value) for name, value in given}


@cache
def published_parameters(name: str, model: str) -> dict[str, Any]:
    return parameters_in(PUBLISHED.loc[name].loc[model]) | UNSTATED.get(model, {})


def paper_splits(data: Dataset, trials: Iterable[int], seed: int = 0) -> list[Split]:
    """Splits at the paper's training size, all in [0, 1]. Trial 0 is the one that selects."""
    unit = data.unit()
    return [unit.split(N_TRAIN[data.name], trial, seed) for trial in trials]


def _estimator(model: str, split: Split, parameters: dict[str, Any]) -> Any:
    """In one trial, ELR and nu-ELR have the same hidden layer."""
    layer = {} if model == "nu-svr" else {"random_state": split.seed}
    return estimators.MODELS[model](**layer, **parameters)


def fit(split: Split, ledger: Ledger, model: str, parameters: dict[str, Any]) -> Row:
    return {"model": model} | ledger.trial(_estimator(model, split, parameters), split)


def models(split: Split, ledger: Ledger, **parameters: dict[str, Any]) -> list[Row]:
    """Each model's test RMSE and training time, at its `parameters`."""
    return [fit(split, ledger, model, own) for model, own in parameters.items()]


def activations(
    split: Split, ledger: Ledger, names: list[str], parameters: dict[str, Any]
) -> list[Row]:
    """nu-ELR with each activation, on the same hidden weights."""
    return [
        {"activation": name} | fit(split, ledger, "nu-elr", parameters | {"activation": name})
        for name in names
    ]


def grid(
    split: Split, ledger: Ledger, model: str, values: dict[str, Any], fixed: dict[str, Any]
) -> list[Row]:
    """The RMSE on the test rows at every point of a grid, which is how the paper selects."""
    points = list(ParameterGrid(values))
    folds = [(split.train_rows, split.test_rows)]
    errors, seconds = ledger.search(
        _estimator(model, split, fixed), split.data.X, split.data.y, points, folds
    )
    return [
        {"model": model, **point, "rmse": float(error), "seconds": seconds / len(points)}
        for point, error in zip(points, errors, strict=True)
    ]


def fair(
    split: Split, ledger: Ledger, model: str, ranges: dict[str, Any], count: int, folds: int
) -> list[Row]:
    """Choose among `count` candidates by cross-validation in the training rows, then test."""
    own = split.scaled_by_training()
    X, y = own.train
    candidates = _candidates(ranges, count, float(y.std()), split.seed)
    cv = KFold(folds, shuffle=True, random_state=split.seed)
    errors, seconds = ledger.search(_estimator(model, own, {}), X, y, candidates, cv)
    best = candidates[errors.argmin()]
    row = fit(own, ledger, model, best)
    row["rmse"] *= float(np.ptp(split.train[1]))  # Back to the units that all splits share.
    return [row | best | {"selection_seconds": seconds}]


def _candidates(ranges: dict[str, Any], count: int, spread: float, seed: int) -> list[Row]:
    """The same Sobol' points for every model: uniform in nu, and in the logarithm of the rest."""
    points = qmc.Sobol(3, seed=seed).random(count)
    columns = {}
    for (name, (low, high)), share in zip(ranges.items(), points.T, strict=False):
        values = low + (high - low) * share if name == "nu" else low * (high / low) ** share
        if name == "n_hidden":
            values = values.round().astype(int)
        columns[name] = (values * spread if name == "epsilon" else values).tolist()
    rows = sorted(zip(*columns.values(), strict=True))
    return [dict(zip(columns, row, strict=True)) for row in rows]
