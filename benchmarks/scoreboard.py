"""The conformance scoreboard: python benchmarks/scoreboard.py"""

import warnings
from functools import partial
from importlib.metadata import version

from tubefit import conformance
from tubefit.validation.conformance.adapters import libsvm

SOLVERS = {
    "tubefit, `auto`": "auto",
    "tubefit, `active-set`": "active-set",
    "tubefit, `smo`": "smo",
    "LIBSVM": "libsvm",
    "LIBSVM with `-e 1e-12`": partial(libsvm, tol=1e-12),
    "scikit-learn": "sklearn",
    "scikit-learn-intelex": "sklearnex",
    "CVXPY with OSQP": "cvxpy-osqp",
    "CVXPY with Clarabel": "cvxpy-clarabel",
}
PACKAGES = ("libsvm-official", "scikit-learn", "scikit-learn-intelex", "cvxpy", "osqp", "clarabel")


def main():
    warnings.simplefilter("ignore")  # Every answer is graded, whatever its solver says of it.
    cases = conformance.cases()
    print("| Solver | Attempted | loose | standard | strict | No answer |\n" + "|---" * 6 + "|")
    for label, solver in SOLVERS.items():
        run = conformance.run(solver, cases, level="strict", time_limit=10.0)
        unanswered = sum(result.error is None for result in run.failures)
        counts = [len(cases) - run.counts["skipped"], *map(run.within, conformance.LEVELS)]
        print(f"| {label} | {' | '.join(map(str, counts))} | {unanswered} |", flush=True)
    print("\n" + ", ".join(f"{name} {version(name)}" for name in PACKAGES))


if __name__ == "__main__":
    main()
