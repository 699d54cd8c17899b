"""Does condition (17) reject good answers? python benchmarks/optimality.py [problems]

Takes Clarabel's and OSQP's own answers to the stress problems, and SMO's at a loose tolerance, and
counts those whose gap is at most 1e-6 but that `Certificate.meets` refuses. That should happen only
where wild targets or weights make the gap say little.
"""

import sys
import warnings
from collections import Counter

from stress_problems import generate

import tubefit

TOL = 1e-6
MOST_ROWS = 120


def answers(problem):
    for backend in ("clarabel", "osqp"):
        yield tubefit.reference(problem, backend=backend, tol=TOL, refine=False, time_limit=0.2)
    yield tubefit.solve(problem, "smo", tol=TOL, time_limit=0.05)


def main(count):
    warnings.simplefilter("ignore", tubefit.problems.ConvergenceWarning)
    small_gap, refused = Counter(), Counter()
    for seed in range(count):
        problem = generate(seed)
        dual = problem.dual
        if problem.n_samples > MOST_ROWS:
            continue
        wild = dual.usual_target < dual.largest_target or dual.usual_cost < dual.cost.max()
        for answer in answers(problem):
            found = answer.certificate
            small_gap[wild] += found.gap <= TOL
            if found.gap <= TOL and not found.meets(TOL):
                refused[wild] += 1
                print(
                    f"seed {seed}, {problem.name}, {answer.method}, {wild=}: gap {found.gap:.0e}, "
                    f"trimmed {found.trimmed_gap:.0e}, violation {found.violation:.0e}"
                )
    for wild, data in ((False, "ordinary data"), (True, "wild targets or weights")):
        print(f"{data}: {refused[wild]} refused of {small_gap[wild]} with a small gap")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
