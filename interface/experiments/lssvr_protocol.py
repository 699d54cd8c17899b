"""The epsilon-LSSVR paper's settings and results, and the work done on one split of a data set."""

from collections.abc import Iterator
from itertools import islice
from time import thread_time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, ParameterGrid

from tubefit.estimators import LSSVR
from tubefit.experiments.datasets import Split
from tubefit.experiments.measuring import Ledger, rmse
from tubefit.experiments.runs import Row
from tubefit.problems import EpsilonLSSVR, Gaussian, Problem, Solution
from tubefit.problems.arrays import Floats, least
from tubefit.solvers import solve
from tubefit.solvers.pruning import stages
from tubefit.solvers.reweighting import refit

PRUNED, TUBE = ("plssvr", "wplssvr"), ("epsilon-lssvr", "epsilon-wlssvr")
MODELS = ("lssvr", *PRUNED, *TUBE)

# The only entries of the paper's Table 4 that its prose repeats, in the order of MODELS.
PUBLISHED = {
    ("concrete", "support"): (450, 356, 369, 197, 103),
    ("space_ga", "support"): (1600, 1135, 1094, 540, 522),
    ("housing", "flatness"): (258, 246, 208, 172, 141),
    ("cpusmall", "flatness"): (504, 497, 460, 346, 276),
}
# The sizes for space_ga and concrete are LSSVR's published support. The others are ours.
N_TRAIN = {
    "sinc": 200,
    "sinc_outliers": 200,
    "space_ga": 1600,
    "cpusmall": 1000,
    "mg": 700,
    "concrete": 450,
    "housing": 250,
}
OUTLIERS = {"sinc": 0.0, "sinc_outliers": 0.05}

# Five folds are the paper's. The rest is ours.
SETTINGS: dict[str, Any] = {
    "folds": 5,
    "grid": {"C": [4.0**k for k in range(9)], "gamma": [4.0**k for k in range(-2, 5)]},
    "margin": 0.02,
    "stages": 19,
    # epsilon, in units of LSSVR's cross-validated RMSE
    "widths": [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.25, 1.5, 2, 3],
}


def compare(
    split: Split,
    ledger: Ledger,
    *,
    folds: int,
    grid: dict[str, list[float]],
    margin: float,
    stages: int,
    widths: list[float],
) -> list[Row]:
    """Every model at every level of sparsity, with one level of each `chosen`.

    A level passes if its cross-validated RMSE is within `margin` of LSSVR's. The test rows decide
    nothing.
    """
    X, y = split.train
    cv = list(KFold(folds, shuffle=True, random_state=split.seed).split(X))
    points = list(ParameterGrid(grid))
    errors, _ = ledger.search(LSSVR(), X, y, points, cv)
    best, epsilons = points[errors.argmin()], [width * least(errors) for width in widths]

    def levels(X: Floats, y: Floats, timed: bool) -> Iterator[tuple[Row, Solution]]:
        problem = EpsilonLSSVR(X, y, kernel=Gaussian(best["gamma"]), C=best["C"], epsilon=0.0)
        yield from _pruned(problem, stages, ledger)
        yield from _tubes(problem, epsilons, ledger, cold=timed)

    validation = [
        [rmse(solution, X[held], y[held]) for _, solution in levels(X[kept], y[kept], False)]
        for kept, held in cv
    ]
    table = pd.DataFrame(
        row | best | _measures(solution, split) for row, solution in levels(X, y, True)
    ).assign(validation_rmse=np.mean(validation, axis=0), chosen=False)
    for _, own in table.groupby("model"):
        level = last_to_pass(own.validation_rmse.to_numpy(), (1 + margin) * least(errors))
        table.loc[own.index[level], "chosen"] = True
    return [{str(key): cell for key, cell in row.items()} for row in table.to_dict("records")]


def last_to_pass(errors: Floats, limit: float) -> int:
    """The end of the first run of errors within `limit`: the paper stops at a degradation.

    A weighted model may start above the limit. If it never comes within, its least error is taken.
    """
    passed = errors <= max(limit, least(errors))
    return int(np.argmax(passed & ~np.append(passed[1:], False)))


def _pruned(problem: Problem, count: int, ledger: Ledger) -> Iterator[tuple[Row, Solution]]:
    """A stage's time includes that of the stages before it."""
    for model in PRUNED:
        seconds, start = 0.0, thread_time()
        for level, stage in enumerate(islice(stages(problem, weighted=model == "wplssvr"), count)):
            seconds += thread_time() - start
            ledger.record(*(fit.solution.gap for fit in stage.rounds))
            yield {"model": model, "level": level, "seconds": seconds}, stage.solution
            start = thread_time()


def _tubes(
    problem: Problem, epsilons: list[float], ledger: Ledger, *, cold: bool
) -> Iterator[tuple[Row, Solution]]:
    """LSSVR, which is the first epsilon, and both tube models. Only `cold` fits have true times."""
    plain = None
    for level, epsilon in enumerate(epsilons):
        start = thread_time()
        plain = solve(problem.replace(epsilon=epsilon), warm_start=None if cold else plain)
        first = {"level": level, "seconds": thread_time() - start}
        weighted = refit(plain).solution
        second = {"level": level, "seconds": thread_time() - start}
        ledger.record(plain.gap, weighted.gap)
        if level == 0:
            yield {"model": "lssvr"} | first, plain
        yield {"model": "epsilon-lssvr"} | first, plain
        yield {"model": "epsilon-wlssvr"} | second, weighted


def _measures(solution: Solution, split: Split) -> Row:
    return {
        "epsilon": solution.epsilon,
        "train_rmse": rmse(solution, *split.train),
        "test_rmse": rmse(solution, *split.test),
        "support": len(solution.support),
        "support_share": len(solution.support) / len(solution.coef),
        "flatness": solution.flatness,
    }
