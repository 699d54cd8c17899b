"""Large problems, each in a process of its own for its peak memory; and start-up times.

python benchmarks/scale.py [large] [start]
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

from harness import friedman, print_table, timed

import tubefit
from tubefit import problems

ONCE = 1e-9
GAUSSIAN = {"kernel": problems.Gaussian("scale")}
FIRST_FIT = """
import numpy as np, tubefit
X = np.random.default_rng(0).random((400, 3))
tubefit.solve(tubefit.problems.EpsilonSVR(X, X[:, 0] ** 2 + np.sin(99 * X[:, 1])))
"""
COMPILE = """
import numpy as np, tubefit
X = np.random.default_rng(0).random((400, 3))
for model in tubefit.problems.MODELS.values():
    for method in ("auto", "active-set"):
        problem = model(X, X[:, 0] ** 2, C=10)
        solution = tubefit.solve(problem, method)
        tubefit.check(problem, solution), solution.predict(X)
"""


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def ours(model: str, rows: int, arguments: dict[str, Any]) -> list[Any]:
    X, y = friedman(rows)
    build = partial(problems.MODELS[model], **arguments)
    tubefit.solve(build(X[:2000], y[:2000]))
    return measured(f"tubefit {model}", partial(build, X, y), X)


def measured(name: str, build: Callable[[], problems.Problem], X: Any) -> list[Any]:
    seconds, solution = timed(lambda: tubefit.solve(build()), ONCE)
    checking, report = timed(partial(tubefit.check, solution.problem, solution, tol=1e-9), ONCE)
    predicting, _ = timed(partial(solution.predict, X), ONCE)
    return [name, X.shape[0], seconds, report.gap, checking, predicting, peak_gigabytes()]


def intelex(rows: int) -> list[Any]:
    """The faster peer at this size, where LIBSVM takes several times longer."""
    from peers import THREADS
    from sklearnex.svm import NuSVR
    from speed import gap_of

    X, y = friedman(rows)
    model = NuSVR(n_jobs=THREADS)
    seconds, _ = timed(partial(model.fit, X, y), ONCE)
    gap = gap_of(model, problems.NuSVR(X, y, **GAUSSIAN))
    return ["intelex NuSVR", rows, seconds, gap, "", "", peak_gigabytes()]


def sparse_linear(solver: str) -> list[Any]:
    """50,000 x 100,000 with 2 million entries. LinearSVR also penalises its intercept."""
    from everyday_data import scattered
    from sklearn.svm import LinearSVR

    X, y = scattered(50_000, 100_000, 4e-4)
    if solver == "LinearSVR":
        model = LinearSVR(epsilon=0.1, random_state=0)
        seconds, _ = timed(partial(model.fit, X, y), ONCE)
        peak = peak_gigabytes()
        return [
            solver,
            len(y),
            seconds,
            tubefit.audit(model, X, y, diagnose=False).gap,
            "",
            "",
            peak,
        ]
    build = partial(problems.EpsilonSVR, kernel=problems.Linear())
    tubefit.solve(build(X[:2000], y[:2000]))
    return measured(f"{solver} sparse linear", partial(build, X, y), X)


def isolated(work: Callable[[], list[Any]]) -> list[Any]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work).result()


def large() -> None:
    jobs = [
        partial(ours, "nu-elr", 20_000, {}),
        partial(ours, "nu-elr", 200_000, {}),
        partial(ours, "epsilon-svr", 200_000, {"kernel": problems.Linear()}),
        partial(ours, "nu-svr", 30_000, GAUSSIAN),
        partial(intelex, 30_000),
        partial(sparse_linear, "tubefit"),
        partial(sparse_linear, "LinearSVR"),
    ]
    header = ("Solver", "Rows", "Solve, s", "Gap", "Check, s", "Predict, s", "Peak, GB")
    print_table(header, map(isolated, jobs))


def start() -> None:
    def seconds(*arguments: str, patience: float = 2.0, **variables: str) -> float:
        command, environment = [sys.executable, *arguments], os.environ | variables
        run = partial(subprocess.run, command, env=environment, check=True, capture_output=True)
        return timed(run, patience)[0]

    with tempfile.TemporaryDirectory() as cache:
        first, later = (seconds("-c", COMPILE, patience=ONCE, NUMBA_CACHE_DIR=cache) for _ in "12")
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (seconds("-c", FIRST_FIT, patience=ONCE, NUMBA_CACHE_DIR=cache) for _ in "12")
    rows = [
        ("import numpy", seconds("-c", "import numpy")),
        ("import tubefit", seconds("-c", "import tubefit")),
        ("tubefit --help", seconds("-m", "tubefit", "--help")),
        ("compiling for a first fit", cold - warm),
        ("compiling for every model, check and predict", first - later),
    ]
    print_table(("Start-up", "Seconds"), rows)


if __name__ == "__main__":
    for part in (large, start):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
