"""Our time to a certified gap of 1e-9, beside peers at their defaults.

    TUBEFIT_DATA=... python benchmarks/speed.py [PART ...] [--sets NAME] [--csv FILE]

Parts: svr elr cvxpy squared path predict threads. Every time runs from the arrays, after a warm-up,
and every answer's gap is recomputed by `certify`. OMP_NUM_THREADS sets the threads.
"""

import argparse
import itertools
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd
from everyday_data import normal, standardised, words
from harness import SETS, friedman, gamma_of, geometric_mean, load, print_table, timed
from peers import REPEATING, THREADS, faster_peer
from sklearn import svm
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from solver_cases import WIDTHS, svr_cases
from threadpoolctl import threadpool_limits

import tubefit
from tubefit import problems
from tubefit.problems.arrays import Floats

Sets = tuple[tuple[str, int], ...]
Case = dict[str, Any]

SCALE = problems.Gaussian("scale")
PAPER_COSTS = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 1000, 10000)


def ours(build: Callable[[], problems.Problem]) -> tuple[float, problems.Solution]:
    return timed(lambda: tubefit.solve(build()), REPEATING)


def too_long(rows: int, C: float) -> bool:
    """A peer that cannot be stopped would need hours for these."""
    return rows > 5000 and C > 10


def coefficients(fitted: Any, rows: int) -> Floats:
    coef = np.zeros(rows)
    coef[fitted.support_] = np.ravel(fitted.dual_coef_)
    return coef


def gap_of(fitted: Any, problem: problems.Problem) -> float:
    coef = coefficients(fitted, problem.n_samples)
    return problems.certify(problem, coef, float(fitted.intercept_[0])).gap


def compared(seconds: float, solution: problems.Solution, peer: float, gap: float) -> Case:
    model = solution.problem, solution.coef, solution.intercept
    own_gap = problems.certify(*model, w=solution.certificate.w).gap
    return {"ours": seconds, "gap": own_gap, "peer": peer, "peer gap": gap, "ratio": peer / seconds}


def svr(sets: Sets) -> Iterator[Case]:
    """A peer can take hours at large C, so it is stopped in the end; the ratio is then too low."""
    for case, build in svr_cases(sets):
        if THREADS > 1:  # A peer's fork restarts the BLAS pools, whose threads spin at first.
            with threadpool_limits(1):
                time.sleep(0.3)
        seconds, solution = ours(build)
        problem = solution.problem
        model = "NuSVR" if problem.nu else "SVR"
        settings = problem.hyperparameters | {"gamma": problem.kernel.gamma}
        limit = min(100 * seconds, 2.5 * seconds + 1)
        faster, best, fit = faster_peer(model, settings, problem.X, problem.y, limit)
        gap = gap_of(fit, problem) if fit else np.nan
        yield case | {"faster peer": faster} | compared(seconds, solution, best, gap)


def threads(sets: Sets) -> Iterator[Case]:
    """On solves of over a second: our time on one thread (as the "peer") over that on all."""
    builds = {
        "Gaussian, 16,000 rows": partial(problems.NuSVR, *friedman(16_000), kernel=SCALE),
        "Gaussian, cpusmall, C=10": partial(
            problems.EpsilonSVR, *standardised("cpusmall", 8000), kernel=SCALE, C=10
        ),
        "Gaussian, 6,000 x 768": partial(problems.EpsilonSVR, *normal(6000, 768), kernel=SCALE),
        "Gaussian, sparse": partial(problems.EpsilonSVR, *words(9000, 30_000, 120), kernel=SCALE),
        "LSSVR, 6,000 rows": partial(
            problems.EpsilonLSSVR, *friedman(6000), kernel=SCALE, C=1e4, epsilon=0
        ),
        "nu-ELR, 30,000 rows": partial(problems.NuELR, *friedman(30_000)),
    }
    for group in ("idle machine", "one core busy"):
        busy = subprocess.Popen([sys.executable, "-c", f"while {group != 'idle machine'}: pass"])
        try:
            for name, build in builds.items():
                single = seconds = np.inf
                for _ in range(2):
                    with threadpool_limits(1):
                        single = min(single, ours(build)[0])
                    taken, solution = ours(build)
                    seconds = min(seconds, taken)
                yield {"group": group, "case": name} | compared(seconds, solution, single, np.nan)
        finally:
            busy.kill()


def elr(sets: Sets) -> Iterator[Case]:
    """Both sides start from the same 1000 features."""
    for (name, n), C, epsilon in itertools.product(sets, (0.1, 10.0, 1000.0), (0.01, 0.1)):
        if n < 1000 or too_long(n, C):
            continue
        X, y = load(name, n)
        H, setting = problems.RandomFeatures().features(X), {"C": C, "epsilon": epsilon}
        seconds, solution = ours(partial(problems.ELR, H, y, kernel=problems.Linear(), **setting))
        peer = svm.LinearSVR(fit_intercept=False, random_state=0, **setting)
        peer_seconds, _ = timed(partial(peer.fit, H, y), REPEATING)
        # LIBLINEAR returns w alone, so its objective is set against our lower bound.
        loss = np.maximum(abs(y - H @ peer.coef_) - epsilon, 0).sum()
        gap = 1 - solution.certificate.lower / (peer.coef_ @ peer.coef_ / 2 + C * loss)
        yield {"data": name, "rows": n, **setting} | compared(seconds, solution, peer_seconds, gap)


def plain_dual(X: Floats, y: Floats, nu: float, total_C: float) -> Floats:
    """The paper's (10) as one would first write it."""
    H = problems.RandomFeatures().features(X)
    alpha, alpha_star = cp.Variable(len(y), nonneg=True), cp.Variable(len(y), nonneg=True)
    u, bound = alpha_star - alpha, total_C / len(y)
    constraints = [alpha <= bound, alpha_star <= bound, cp.sum(alpha + alpha_star) <= total_C * nu]
    cp.Problem(cp.Minimize(cp.sum_squares(H.T @ u) / 2 - y @ u), constraints).solve(cp.CLARABEL)
    return np.asarray(u.value)


def cvxpy(sets: Sets) -> Iterator[Case]:
    """nu-ELR on abalone at the paper's size and parameters."""
    X, y = load("abalone", 2000)
    build = partial(problems.NuELR, X, y, nu=0.4, total_C=1e4)
    tubefit.reference(problems.NuELR(X[:50], y[:50]))
    peer, coef = timed(partial(plain_dual, X, y, 0.4, 1e4))
    gap = problems.certify(build(), coef).gap
    yield {"ours is": "solve"} | compared(*ours(build), peer, gap)
    yield {"ours is": "reference"} | compared(*timed(lambda: tubefit.reference(build())), peer, gap)


def libsvm_on_q(problem: problems.Problem, gamma: float) -> Any:
    Q = rbf_kernel(problem.X, gamma=gamma)
    Q.flat[:: len(Q) + 1] += 1 / problem.cost
    steps = int(3e8 / len(Q))
    peer = svm.SVR(kernel="precomputed", C=1e9, epsilon=problem.epsilon, max_iter=steps)
    return peer.fit(Q, problem.y)


def squared(sets: Sets) -> Iterator[Case]:
    """The tube of 0.1 is epsilon-WLSSVR's, with a tenth of the rows at a low weight."""
    settings = itertools.product(sets, WIDTHS, (0.1, 10.0, 1000.0), (0.0, 0.01, 0.1))
    for (name, n), width, C, epsilon in settings:
        if too_long(n, C):
            continue
        X, y = load(name, n)
        gamma = gamma_of(X, width)
        weights = np.where((np.arange(len(y)) % 10 == 0) & (epsilon == 0.1), 0.01, 1.0)
        arguments = {"kernel": problems.Gaussian(gamma), "C": C, "epsilon": epsilon}
        seconds, solution = ours(
            partial(problems.EpsilonWLSSVR, X, y, weights=weights, **arguments)
        )
        if epsilon:
            peer, fitted = timed(partial(libsvm_on_q, solution.problem, gamma), REPEATING)
            gap = gap_of(fitted, solution.problem)
        else:  # KernelRidge has no intercept: a different problem of the same size.
            ridge = KernelRidge(alpha=1 / C, kernel="rbf", gamma=gamma)
            peer, gap = timed(partial(ridge.fit, X, y), REPEATING)[0], np.nan
        group = "LIBSVM on Q" if epsilon else "KernelRidge"
        case = {"group": group, "data": name, "rows": n, "kernel": width, "C": C, "tube": epsilon}
        yield case | compared(seconds, solution, peer, gap)


def path(sets: Sets) -> Iterator[Case]:
    """The paper's grid, its C read as total_C and as the cost per sample. NuSVR gets 1e5 steps."""
    names = [name for name, n in sets if n >= 500][:2]
    for name, width, reading in itertools.product(names, WIDTHS, ("total_C", "C")):
        X, y = load(name, 500)
        gamma = gamma_of(X, width)
        grid = [{"nu": k / 10, reading: C} for k in range(1, 11) for C in PAPER_COSTS]
        build = partial(problems.NuSVR, X, y, kernel=problems.Gaussian(gamma))
        seconds, solutions = timed(lambda: tubefit.solve_path(build(), grid))  # noqa: B023
        peer, gaps = 0.0, []
        for found in (solution.problem for solution in solutions):
            fitted = svm.NuSVR(nu=found.nu, C=found.C, gamma=gamma, max_iter=100_000)
            peer += timed(partial(fitted.fit, X, y), 1e-9)[0]
            gaps.append(gap_of(fitted, found))
        worst = max(solutions, key=lambda solution: solution.gap)
        case = {"group": reading, "data": name, "kernel": width}
        yield case | compared(seconds, worst, peer, float(np.median(gaps)))


def predict(sets: Sets) -> Iterator[Case]:
    for name, n in sets[1:4]:
        X, y = load(name, n)
        gamma, new = gamma_of(X, "wide"), np.random.default_rng(0).random((100_000, X.shape[1]))
        solution = tubefit.solve(problems.NuSVR(X, y, kernel=problems.Gaussian(gamma)))
        fitted = svm.NuSVR(gamma=gamma).fit(X, y)
        times = [timed(partial(model.predict, new))[0] for model in (solution, fitted)]
        gap = gap_of(fitted, solution.problem)
        yield {"data": name, "rows": n} | compared(times[0], solution, times[1], gap)


PARTS = {part.__name__: part for part in (svr, elr, cvxpy, squared, path, predict, threads)}


def summarise(cases: pd.DataFrame, by: str) -> None:
    print_table(
        (by, "cases", "geometric mean", "least", "most", "our worst gap", "peer's median gap"),
        (
            (key, len(group), geometric_mean(group.ratio), group.ratio.min(), group.ratio.max(),
             group.gap.max(), group["peer gap"].median())
            for key, group in cases.groupby(by, sort=False)
        ),
    )  # fmt: skip


def warm_up() -> None:
    """Load every compiled loop, since a case that takes long is timed only once."""
    X, y = load("abalone", 2000)
    for rows, model in itertools.product((250, 500, 2000), problems.MODELS.values()):
        tubefit.solve_path(model(X[:rows], y[:rows]), [{"C": 1}, {"C": 100}])
    for _, build in svr_cases((("housing", 400), ("quake", 1600))):
        tubefit.solve(build())
    for kernel in (problems.Gaussian(), problems.RandomFeatures()):
        tubefit.solve(problems.NuSVR(X[:50], y[:50], kernel=kernel, C=1e7))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--sets", choices=SETS, default="held-out")
    parser.add_argument("--max-rows", type=int, default=8000)
    parser.add_argument("--csv", help="write every case to this file")
    options = parser.parse_args()
    sets = tuple(s for s in SETS[options.sets] if s[1] <= options.max_rows)
    warnings.simplefilter("ignore")  # Every gap is recorded instead.
    warm_up()
    results = []
    for name in options.parts or PARTS:
        cases = pd.DataFrame(PARTS[name](sets)).assign(part=name)
        results.append(cases)
        print(f"## {name}, {THREADS} thread(s)\n")
        summarise(cases, "group" if "group" in cases else "part")
        if name == "svr":
            summarise(cases, "rows")
            summarise(cases, "C")
        closest = cases.drop(columns="part").nsmallest(12, "ratio")
        print_table(list(closest), closest.itertuples(index=False))
        if options.csv:
            pd.concat(results).to_csv(options.csv, index=False)


if __name__ == "__main__":
    main()
