"""What an estimator adds to `solve`, the search against GridSearchCV, and pruning's updates.

Run: TUBEFIT_DATA=... python benchmarks/estimators.py [overheads|searches|inputs|pruning ...]
"""

import sys
from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np
from harness import gamma_of, geometric_mean, load, print_table
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold

from tubefit import estimators, problems, solve
from tubefit.solvers.pruning import stages

# (data set, rows, largest C). scikit-learn's time grows with C, and bounds what two minutes hold.
SEARCHES = (("bodyfat", 250, 1e3), ("housing", 500, 1e2), ("concrete", 1000, 1e1))


def overheads() -> Iterator[list[Any]]:
    """Both sides start from the arrays. They take turns, and each gives its least time."""
    for name, rows in (("housing", 30), ("balloon", 2000), ("space_ga", 2000)):
        X, y = load(name, rows)
        for model in ("elr", "nu-elr", "epsilon-svr", "nu-svr", "epsilon-lssvr"):
            kernel = problems.RandomFeatures() if "elr" in model else problems.Gaussian("scale")
            times: list[tuple[float, float]] = []
            while len(times) < 3 or (len(times) < 30 and np.sum(times) < 1.5):
                start = perf_counter()
                solve(problems.MODELS[model](X, y, kernel=kernel))
                middle = perf_counter()
                estimators.MODELS[model]().fit(X, y)
                times.append((middle - start, perf_counter() - middle))
            bare, fitted = np.min(times, axis=0)
            yield [name, rows, model, 1e3 * bare, 1e3 * fitted, f"{fitted / bare - 1:+.1%}"]


def searches(ratios: list[float]) -> Iterator[list[Any]]:
    """One process each, the same grid and folds, and each library's default accuracy."""
    for name, rows, largest in SEARCHES:
        X, y = load(name, rows)
        grid = {
            "C": np.geomspace(largest / 1e3, largest, 7),
            "nu": np.linspace(0.1, 1, 10),
            "gamma": [gamma_of(X, "wide"), gamma_of(X, "narrow")],
        }
        folds = KFold(3, shuffle=True, random_state=0)
        ours = estimators.PathSearchCV(estimators.NuSVR(), grid, cv=folds)
        theirs = GridSearchCV(svm.NuSVR(), grid, cv=folds)
        seconds = []
        for search in (ours, theirs):
            start = perf_counter()
            search.fit(X, y)
            seconds.append(perf_counter() - start)
        ratios.append(seconds[1] / seconds[0])
        scores = (f"{search.best_score_:.4f}" for search in (ours, theirs))
        yield [name, rows, f"{largest / 1e3:g} to {largest:g}", *seconds, ratios[-1], *scores]


def kinds_of_input(rows: int = 2000) -> Iterator[tuple[str, Any, Any, dict[str, Any]]]:
    """A name, X, y and the kernel's grid."""
    random = np.random.default_rng(0)

    def target(X: Any) -> Any:
        signal = X @ random.standard_normal(X.shape[1])
        return np.tanh(signal / signal.std()) + 0.2 * random.standard_normal(rows)

    wide = random.standard_normal((rows, 768))
    yield "768 inputs", wide, target(wide), {"gamma": ["scale", 3e-4]}
    yield "768 inputs, float32", wide.astype(np.float32), target(wide), {"gamma": ["scale", 3e-4]}
    words = sparse.random_array((rows, 20_000), density=0.002, format="csr", rng=0)
    yield "sparse, 20,000 inputs", words, target(words), {"gamma": ["scale", 0.02]}
    yield "sparse, linear kernel", words, target(words), {"kernel": ["linear"]}
    yield "precomputed", rbf_kernel(wide[:, :10]), target(wide[:, :10]), {"kernel": ["precomputed"]}


def searches_by_input() -> Iterator[list[Any]]:
    """Each kind of input, beside GridSearchCV over our SVR and over scikit-learn's."""
    for name, X, y, kernels in kinds_of_input():
        grid = {"C": [0.1, 1, 10], "epsilon": [0.1, 0.3]} | kernels
        kernel = kernels.get("kernel", ["rbf"])[0]
        seconds = []
        for search in (
            estimators.PathSearchCV(estimators.SVR(kernel=kernel), grid),
            GridSearchCV(estimators.SVR(kernel=kernel), grid),
            GridSearchCV(svm.SVR(kernel=kernel), grid),
        ):
            start = perf_counter()
            search.fit(X, y)
            seconds.append(perf_counter() - start)
        yield [name, *seconds, seconds[2] / seconds[0]]


def prunings() -> Iterator[list[Any]]:
    """Every stage through the updated factor, and then each stage's problem from nothing."""
    for name in ("space_ga", "cpusmall"):
        X, y = load(name, 2000)
        for width in ("wide", "narrow"):
            kernel = problems.Gaussian(gamma_of(X, width))
            start = perf_counter()
            found = list(stages(problems.EpsilonLSSVR(X, y, kernel=kernel, C=10, epsilon=0)))
            middle = perf_counter()
            for stage in found:
                solve(stage.solution.problem)
            updating, afresh = middle - start, perf_counter() - middle
            yield [name, width, updating, afresh, afresh / updating]


def main(parts: list[str]) -> None:
    if "overheads" in parts:
        print("## Estimators over `solve` (target: under 10% at 2,000 rows)\n")
        header = ["data", "rows", "model", "problem and solve, ms", "fit, ms", "added"]
        print_table(header, overheads())
    if "searches" in parts:
        print("## Search: 7 C x 10 nu x 2 gamma, 3 folds (target: 20 times faster)\n")
        ratios: list[float] = []
        header = ["data", "rows", "C", "PathSearchCV, s", "GridSearchCV, s", "times faster"]
        print_table([*header, "our best R2", "their best R2"], searches(ratios))
        print(f"Geometric mean: {geometric_mean(ratios):.1f} times faster.\n")
    if "inputs" in parts:
        print("## Search on 2,000 rows: 3 C x 2 epsilon x the kernels, 5 folds and the refit\n")
        header = ["X", "PathSearchCV, s", "GridSearchCV, our SVR, s", "scikit-learn, s"]
        print_table([*header, "times faster than scikit-learn"], searches_by_input())
    if "pruning" in parts:
        print("## Pruning 2000 rows in 20 stages\n")
        header = ["data", "kernel", "updating, s", "solving each, s", "times faster"]
        print_table(header, prunings())


if __name__ == "__main__":
    main(sys.argv[1:] or ["overheads", "searches", "inputs", "pruning"])
