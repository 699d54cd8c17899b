"""Time `check` beside one LIBSVM fit at C = 1, then on large problems.

    TUBEFIT_DATA=... python benchmarks/check.py

A check's time includes building the problem from the arrays.
"""

import resource
import time
from functools import partial

import numpy as np
from harness import load, timed
from sklearn.svm import SVR, NuSVR

import tubefit
from tubefit import problems

MODELS = [
    (SVR, problems.EpsilonSVR, {"epsilon": 0.1}),
    (SVR, problems.EpsilonSVR, {"epsilon": 0.02}),
    (NuSVR, problems.NuSVR, {"nu": 0.5}),
]


def build_and_check(build, solution):
    assert tubefit.check(build(), solution)


def beside_libsvm():
    print("| Data, N = 2000 | Model | LIBSVM fit, ms | check, ms | Ratio | Failing audit, ms |")
    print("|---|---|--:|--:|--:|--:|")
    for name in ("abalone", "space_ga", "cpusmall"):
        X, y = load(name, 2000)
        for peer, model, tube in MODELS:
            estimator, build = peer(gamma=1.0, **tube), partial(model, X, y, **tube)
            fit, _ = timed(partial(estimator.fit, X, y))
            check, _ = timed(partial(build_and_check, build, tubefit.solve(build())))
            audit, _ = timed(partial(tubefit.audit, estimator, X, y))
            setting = "{} = {}".format(*next(iter(tube.items())))
            print(
                f"| {name} | {model.name}, {setting} | {1e3 * fit:.1f} | {1e3 * check:.2f} "
                f"| {fit / check:.1f}x | {1e3 * audit:.0f} |"
            )


def at_scale():
    print("\n| Problem | Answer | Verdict | Seconds | Peak memory so far, GB |")
    print("|---|---|---|--:|--:|")
    for model, rows in [(problems.NuSVR, 30_000), (problems.NuELR, 200_000)]:
        random = np.random.default_rng(0)
        X = random.random((rows, 8))
        y = np.sin(4 * X[:, 0]) + random.normal(0, 0.2, rows)
        # At so small a C no solver is needed: the extreme half of the rows sit at the bound.
        problem = model(X, y, C=1e-12)
        centred = y - np.mean(np.quantile(y, [0.25, 0.75])) * model.has_intercept
        coef = problem.C * np.sign(centred) * (abs(centred) > np.median(abs(centred)))
        rough = problem.dual.repair(coef * random.uniform(0.99, 1, rows))
        for name, answer in [("optimal", coef), ("inexact, diagnosed", rough)]:
            start = time.perf_counter()
            verdict = tubefit.check(problem, answer).verdict
            seconds = time.perf_counter() - start
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            size = f"{model.name}, N = {rows:,}"
            print(f"| {size} | {name} | {verdict} | {seconds:.2f} | {peak:.2f} |")


if __name__ == "__main__":
    beside_libsvm()
    at_scale()
