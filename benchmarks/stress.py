"""A seeded campaign of hard problems: `python benchmarks/stress.py [COUNT] [--first SEED]`.

Every problem goes through `solve` and the judge. Every tenth also goes through CVXPY and is proved.
So is every problem that misses, to see whether the optimum rounded to doubles does any better.
"""

import argparse
import warnings
from collections import Counter
from time import process_time

from harness import print_table
from joblib import Parallel, delayed
from stress_problems import generate

import tubefit
from tubefit.problems import certify

TOL = 1e-9
SECONDS = 20.0

CERTIFIED = "certified at 1e-9"
PRECISION = "missed, and the rounded optimum does no better"
BEATEN = "missed, as does the rounded optimum, but by less"
MISSED = "missed, where the rounded optimum is certified"
UNPROVED = "missed, and the proof is too wide to tell"
FAULTS = ('false "optimal"', "understated gap", "disagrees with CVXPY", "crash", "hang")


def examine(seed: int, method: str) -> tuple[str, float]:
    """The outcome of one problem, and the seconds that `solve` took."""
    warnings.simplefilter("ignore", tubefit.ConvergenceWarning)
    problem, started = generate(seed), process_time()
    try:
        solution = tubefit.solve(problem, method, time_limit=SECONDS)
        seconds = process_time() - started
        return outcome_of(solution, thorough=seed % 10 == 0), seconds
    except Exception as error:
        print(f"seed {seed}: {error!r}")
        return "crash", 0.0


def outcome_of(solution: tubefit.problems.Solution, thorough: bool) -> str:
    """The row of the table that `solution` counts in; if `thorough`, by every check there is."""
    problem = solution.problem
    if solution.status == "time_limit":
        return "hang"
    if solution.converged and not tubefit.check(problem, solution, tol=TOL, diagnose=False).passed:
        return 'false "optimal"'
    if thorough:
        other = tubefit.reference(problem).certificate
        ours = solution.certificate
        apart = max(ours.lower - other.upper, other.lower - ours.upper)
        if solution.converged and other.gap <= TOL and apart > TOL * ours.scale:
            return "disagrees with CVXPY"
    if solution.converged and not thorough:
        return CERTIFIED
    proof = tubefit.prove(problem, start=solution, time_limit=SECONDS)
    true_gap, _ = proof.true_gap(
        solution.coef, solution.intercept, solution.epsilon, w=solution.certificate.w
    )
    if solution.converged:
        return 'false "optimal"' if true_gap > TOL else CERTIFIED
    if true_gap > solution.gap * 1.01:
        return "understated gap"
    if proof.width > 1e-25:
        return UNPROVED
    rounded = certify(problem, proof.coef, proof.intercept, proof.epsilon).gap
    # Both gaps carry an estimate of rounding, so equal models may differ in the third digit.
    return MISSED if rounded <= TOL else BEATEN if rounded < 0.99 * solution.gap else PRECISION


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=20_000)
    parser.add_argument("--first", type=int, default=400_000, help="lower seeds were used to tune")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    results = Parallel(options.jobs)(delayed(examine)(seed, options.method) for seed in seeds)
    outcomes = dict(zip(seeds, (outcome for outcome, _ in results), strict=True))
    counts = Counter(outcomes.values())

    def examples(kind: str) -> str:
        found = [seed for seed, outcome in outcomes.items() if outcome == kind]
        return "" if kind in (CERTIFIED, PRECISION) else " ".join(map(str, found[:60]))

    print_table(
        ("Outcome", "Problems", "Share", "Seeds"),
        (
            (kind, counts[kind], f"{counts[kind] / len(seeds):.3%}", examples(kind))
            for kind in (CERTIFIED, PRECISION, BEATEN, MISSED, UNPROVED, *FAULTS)
        ),
    )
    print(f"Slowest solve: {max(seconds for _, seconds in results):.1f} s")
    raise SystemExit(any(counts[fault] for fault in FAULTS))


if __name__ == "__main__":
    main()
