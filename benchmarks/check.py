"""Time `check` beside one LIBSVM fit at C = 1, on wide data, and on large and sparse problems.

    TUBEFIT_DATA=... python benchmarks/check.py

A check's time includes building the problem from the arrays.
"""

import resource
import time
from functools import partial

import numpy as np
from harness import load, timed
from scipy import sparse
from sklearn.svm import SVR, LinearSVR, NuSVR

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


def on_wide_data():
    print("\n| X | Kernel | LIBSVM fit, s | Passing audit, s | Ratio |")
    print("|---|---|--:|--:|--:|")
    random = np.random.default_rng(0)
    tables = {
        "3,000 x 500": random.standard_normal((3000, 500)),
        "4,000 x 20,000, sparse": sparse_rows(4000, 20_000, 160_000),
    }
    for name, X in tables.items():
        y = X @ random.standard_normal(X.shape[1])
        y = y / y.std()
        fit, estimator = timed(partial(SVR(tol=1e-7).fit, X, y))
        audit, report = timed(partial(tubefit.audit, estimator, X, y))
        assert report, report
        print(f"| {name} | gaussian | {fit:.2f} | {audit:.2f} | {fit / audit:.1f}x |")


def sparse_rows(rows, inputs, entries):
    random = np.random.default_rng(0)
    places = [random.integers(size, size=entries, dtype=np.int32) for size in (rows, inputs)]
    return sparse.csr_array((random.random(entries), places), (rows, inputs))


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def on_sparse_data():
    X, random = sparse_rows(50_000, 100_000, 2 * 10**6), np.random.default_rng(1)
    y = X @ random.normal(0, 0.3, X.shape[1]) + random.normal(0, 0.1, X.shape[0])
    estimator = LinearSVR(random_state=0).fit(X, y)
    seconds, report = timed(partial(tubefit.audit, estimator, X, y))
    print(
        f"\nLinearSVR on 50,000 x 100,000: {report.verdict}, gap {report.gap:.1e}, audited in "
        f"{seconds:.1f} s and at most {peak_memory():.2f} GB. {report.diagnosis or ''}"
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
            size = f"{model.name}, N = {rows:,}"
            print(f"| {size} | {name} | {verdict} | {seconds:.2f} | {peak_memory():.2f} |")


if __name__ == "__main__":
    beside_libsvm()
    on_wide_data()
    on_sparse_data()
    at_scale()
