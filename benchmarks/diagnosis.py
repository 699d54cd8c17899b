"""Plant each mistake in seeded problems, and count how often the judge rejects it and names it.

    python benchmarks/diagnosis.py [--cases 100] [--rows 30 200] [--first-seed 10000] [--misses]

Each mistake is planted in an exact answer, and in one that LIBSVM gives at its default tolerance.
A draw in which the mistake changes nothing is replaced; the objective decides that, not the judge.
The diagnosis was tuned on seeds below 10,000.
"""

import argparse
import itertools
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
from sklearn.svm import SVR, NuSVR

import tubefit
from tubefit import problems

ROWS = [30, 200]
WITH_INTERCEPT = ("epsilon-svr", "nu-svr", "epsilon-lssvr", "epsilon-wlssvr")
TWINS = {"elr": "epsilon-svr", "nu-elr": "nu-svr", "epsilon-svr": "elr", "nu-svr": "nu-elr"}


def draw(
    random, models=tuple(problems.MODELS), kernels=("gaussian", "elm", "polynomial", "linear")
):
    rows, inputs = random.integers(*ROWS), random.integers(2, 8)
    X = random.random((rows, inputs))
    y = np.sin(X @ random.normal(0, 2, inputs)) + X[:, 0] + random.normal(0, 0.2, rows)
    y = (y - y.min()) / np.ptp(y)
    kernel = {
        "gaussian": problems.Gaussian(10 ** random.uniform(-0.7, 1)),
        "elm": problems.RandomFeatures(60, seed=int(random.integers(1000))),
        "polynomial": problems.Polynomial(2, gamma=random.uniform(0.3, 2)),
        "linear": problems.Linear(),
    }[random.choice(kernels)]
    model = str(random.choice(models))
    tube = {"epsilon": random.uniform(0.02, 0.15)}
    if model.startswith("nu"):
        tube = {"nu": random.uniform(0.15, 0.8)}
    if model == "epsilon-wlssvr":
        tube["weights"] = random.uniform(0.2, 1, rows)
    return problems.MODELS[model](X, y, kernel=kernel, C=10 ** random.uniform(-1, 2), **tube)


def exact(problem, **options):
    solution = tubefit.solve(problem, **options)
    return solution.coef, solution.intercept


def libsvm(problem, tol=1e-3):
    """Any of the models by LIBSVM: a ridge gives the squared loss, and mirroring no intercept."""
    K, y, C, rows = problem.gram.matrix(), problem.y, problem.C, problem.n_samples
    if problem.squared_loss:
        K, C = K + np.diag(1 / problem.cost), 1e9
    if not problem.has_intercept:
        K, y, C = np.block([[K, -K], [-K, K]]), np.concatenate([y, -y]), C / 2
    options = {"kernel": "precomputed", "C": C, "tol": tol, "max_iter": 10**6}
    model = (
        NuSVR(nu=problem.nu, **options) if problem.nu else SVR(epsilon=problem.epsilon, **options)
    )
    coef = np.zeros(2 * rows)
    model.fit(K, y)
    coef[model.support_] = model.dual_coef_[0]
    return coef[:rows] - coef[rows:], model.intercept_[0] * problem.has_intercept


def objective(problem, coef, intercept):
    """The primal objective, written apart from the judge."""
    fitted = problem.gram.matrix() @ coef
    distances = np.abs(problem.y - fitted - intercept)
    widths = np.append(distances, 0) if problem.nu else np.array([problem.epsilon])
    outside = np.maximum(distances - widths[:, None], 0)
    loss = (outside**2 / 2 if problem.squared_loss else outside) @ problem.cost
    return coef @ fitted / 2 + (loss + (problem.nu or 0) * problem.cost.sum() * widths).min()


# Each gives a problem, and a function from a solver to that solver's mistaken answer.


def _factor(random, most):
    return random.uniform(1.25, most) ** random.choice([-1, 1])


def _solving(problem, other):
    return problem, lambda solver: solver(other)


def _with_signs(problem, *signs):
    return problem, lambda solver: [
        s * part for s, part in zip(signs, solver(problem), strict=True)
    ]


def _twin(problem):
    twin = problems.MODELS[TWINS[problem.name]]
    return _solving(problem, twin(problem.gram, problem.y, **problem.hyperparameters))


def flipped_sign(random):
    return _with_signs(draw(random), -1, random.choice([-1, 1]))


def c_against_c_over_n(random):
    p = draw(random)
    small = p.replace(C=p.C / p.n_samples)
    return _solving(p, small) if random.random() < 0.5 else _solving(small, p)


def another_c(random):
    p = draw(random)
    return _solving(p, p.replace(C=p.C * _factor(random, 10)))


def another_nu(random):
    p = draw(random, ("nu-elr", "nu-svr"))
    return _solving(p, p.replace(nu=min(p.nu * _factor(random, 2), 1)))


def another_epsilon(random):
    p = draw(random, ("elr", "epsilon-svr", "epsilon-lssvr", "epsilon-wlssvr"))
    return _solving(p, p.replace(epsilon=p.epsilon * _factor(random, 2)))


def missing_intercept(random):
    if random.random() < 0.5:
        return _twin(draw(random, ("epsilon-svr", "nu-svr")))
    return _with_signs(draw(random, WITH_INTERCEPT), 1, 0)


def unwanted_intercept(random):
    return _twin(draw(random, ("elr", "nu-elr")))


def intercept_sign(random):
    return _with_signs(draw(random, WITH_INTERCEPT), 1, -1)


def gamma_convention(random):
    p = draw(random, kernels=("gaussian",))
    gamma = p.kernel.gamma
    other = random.choice([gamma / 2, 2 * gamma, 1 / gamma, 0.5 / gamma**2, 1 / gamma**2])
    return _solving(p, p.replace(kernel=replace(p.kernel, gamma=other)))


def single_precision(random):
    """LIBSVM's own kernel is single; inputs far from 0 make that matter at any tolerance."""
    p = draw(random, ("epsilon-svr", "nu-svr"), ("linear",))
    p = p.replace(X=p.X + 10 ** random.uniform(2, 3), C=10 ** random.uniform(-1, 0.5))
    return p, lambda solver: libsvm(p, 1e-9 if solver is exact else 1e-3)


def stopped_early(random):
    p = draw(random)
    options = {"method": "smo", "tol": 10 ** random.uniform(-5, -1)}
    return p, lambda solver: exact(p, **options) if solver is exact else libsvm(p)


MISTAKES = {
    "flipped-sign": flipped_sign,
    "C-against-C/N": c_against_c_over_n,
    "another-C": another_c,
    "another-nu": another_nu,
    "another-epsilon": another_epsilon,
    "missing-intercept": missing_intercept,
    "unwanted-intercept": unwanted_intercept,
    "intercept-sign": intercept_sign,
    "gamma-convention": gamma_convention,
    "single-precision": single_precision,
    "stopped-early": stopped_early,
}


def planted(mistake, solver, first_seed):
    """Endless (seed, report on a mistaken answer, report on the right one)."""
    for seed in itertools.count(first_seed):
        with warnings.catch_warnings(action="ignore"):
            problem, mistaken = MISTAKES[mistake](np.random.default_rng([seed, *mistake.encode()]))
            right = exact(problem)
            # LIBSVM's leftover error is no evidence that the planted mistake matters.
            witness = mistaken(solver if mistake == "stopped-early" else exact)
            if abs(objective(problem, *witness) / objective(problem, *right) - 1) < 2e-6:
                continue
            answer = witness if solver is exact else mistaken(solver)
        yield seed, tubefit.check(problem, *answer), tubefit.check(problem, *right)


def tally(mistake, solver, cases, first_seed, show_misses=False):
    counts = Counter()
    for seed, wrong, right in itertools.islice(planted(mistake, solver, first_seed), cases):
        named = bool(wrong.diagnosis) and wrong.diagnosis.mistake == mistake
        counts.update(rejected=int(wrong.verdict == "not optimal"), named=int(named))
        counts.update(accepted=int(right.passed))
        if show_misses and not named:
            print(f"{mistake}, {solver.__name__}, seed {seed}: {wrong.problem}")
            print(f"    KKT {wrong.kkt:.1e}, gap {wrong.gap:.1e}, {wrong.diagnosis!s:.110}")
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=100, help="for each mistake and solver")
    parser.add_argument("--rows", type=int, nargs=2, default=ROWS, metavar=("LEAST", "BELOW"))
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--misses", action="store_true", help="list each wrong diagnosis")
    given = parser.parse_args()
    ROWS[:] = given.rows
    rows = {
        f"`{mistake}`": [
            tally(mistake, solver, given.cases, given.first_seed, given.misses)
            for solver in (exact, libsvm)
        ]
        for mistake in MISTAKES
    }
    totals = [sum(column, Counter()) for column in zip(*rows.values(), strict=True)]
    print("| Planted mistake | Exact: rejected | named | LIBSVM: rejected | named |")
    print("|---|--:|--:|--:|--:|")
    for name, counts in (rows | {"All": totals}).items():
        cases = given.cases * (len(rows) if name == "All" else 1)
        cells = [f"{count[key] / cases:.1%}" for count in counts for key in ("rejected", "named")]
        print(f"| {name} | {' | '.join(cells)} |")
    accepted = sum(total["accepted"] for total in totals)
    print(f"\nRight answers accepted: {accepted} of {2 * given.cases * len(rows)}.")


if __name__ == "__main__":
    main()
