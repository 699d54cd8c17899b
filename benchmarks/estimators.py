"""What an estimator adds to `solve`, the search against GridSearchCV, and pruning's updates.

Run: TUBEFIT_DATA=... python benchmarks/estimators.py
"""

from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np
from harness import gamma_of, geometric_mean, load, print_table
from sklearn import svm
from sklearn.model_selection import GridSearchCV, KFold

from tubefit import estimators, problems, solve
from tubefit.solvers.pruning import stages

# (data set, rows, largest C). scikit-learn's time grows with C, and bounds what two minutes hold.
SEARCHES = (("bodyfat", 250, 1e3), ("housing", 500, 1e2), ("concrete", 1000, 1e1))


def overheads() -> Iterator[list[Any]]:
    """Both sides start from the arrays. They take turns, and each gives its least time."""
    for name in ("balloon", "space_ga"):
        X, y = load(name, 2000)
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
            yield [name, model, 1e3 * bare, 1e3 * fitted, f"{fitted / bare - 1:+.1%}"]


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


def main() -> None:
    print("## Estimators over `solve`, N = 2000 (target: under 10%)\n")
    print_table(["data", "model", "problem and solve, ms", "fit, ms", "added"], overheads())
    print("## Search: 7 C x 10 nu x 2 gamma, 3 folds (target: 20 times faster)\n")
    ratios: list[float] = []
    header = ["data", "rows", "C", "PathSearchCV, s", "GridSearchCV, s", "times faster"]
    print_table([*header, "our best R2", "their best R2"], searches(ratios))
    print(f"Geometric mean: {geometric_mean(ratios):.1f} times faster.")
    print("\n## Pruning 2000 rows in 20 stages\n")
    print_table(["data", "kernel", "updating, s", "solving each, s", "times faster"], prunings())


if __name__ == "__main__":
    main()
