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
    seconds, solution = timed(lambda: tubefit.solve(build(X, y)), ONCE)
    checking, report = timed(partial(tubefit.check, solution.problem, solution, tol=1e-9), ONCE)
    predicting, _ = timed(partial(solution.predict, X), ONCE)
    return [f"tubefit {model}", rows, seconds, report.gap, checking, predicting, peak_gigabytes()]


def intelex(rows: int) -> list[Any]:
    """The faster peer at this size, where LIBSVM takes several times longer."""
    from sklearnex.svm import NuSVR
    from speed import THREADS, gap_of

    X, y = friedman(rows)
    model = NuSVR(n_jobs=THREADS)
    seconds, _ = timed(partial(model.fit, X, y), ONCE)
    gap = gap_of(model, problems.NuSVR(X, y, **GAUSSIAN))
    return ["intelex NuSVR", rows, seconds, gap, "", "", peak_gigabytes()]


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
    rows = [
        ("import numpy", seconds("-c", "import numpy")),
        ("import tubefit", seconds("-c", "import tubefit")),
        ("tubefit --help", seconds("-m", "tubefit", "--help")),
        ("compiling, once", first - later),
    ]
    print_table(("Start-up", "Seconds"), rows)


if __name__ == "__main__":
    for part in (large, start):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
