"""The rows of docs/scoreboard.md: python benchmarks/scoreboard.py [-v] [WORD ...]

Only the solvers whose label holds one of the words run. -v lists the cases that miss `loose`.
"""

import sys
import warnings
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name

import tubefit
from tubefit import conformance, problems

PEERS = Path(__file__).parents[1] / "examples" / "peers"
SECONDS = 120.0


@cache
def shipped():
    return conformance.cases(including=["ridge"])


def svr():
    """R starts once for each case, so it is not asked for what it would decline."""
    return [case for case in shipped() if case.problem.name in ("epsilon-svr", "nu-svr")]


@cache
def without_tube(model):
    """The shipped data and settings with epsilon = 0, the only width that some packages have."""
    sources = [case for case in shipped() if case.problem.name == "epsilon-lssvr"]
    made = []
    for case in sources:
        given = case.problem
        if (given.sample_weight == 1).all():
            problem = problems.MODELS[model](given.gram, given.y, C=given.C, epsilon=0)
            made.append(tubefit.make_case(problem, name=case.name, prove=given.n_samples <= 100))
    return made


def call(name, problem, **options):
    """The adapter is imported in the solver's own process, with whatever threads it starts."""
    return resolve_name(name)(problem, **options)


def r(*arguments):
    return ["Rscript", PEERS / "svm.R", *arguments]


LIBSVM = "tubefit.validation.conformance.adapters:libsvm"
ROWS = {
    "tubefit, `auto`": ("auto", shipped),
    "tubefit, `active-set`": ("active-set", shipped),
    "tubefit, `smo`": ("smo", shipped),
    "CVXPY with Clarabel": ("cvxpy-clarabel", shipped),
    "CVXPY with OSQP": ("cvxpy-osqp", shipped),
    "LIBSVM": ("libsvm", svr),
    "LIBSVM, `-e 1e-12`": (partial(call, LIBSVM, tol=1e-12), svr),
    "scikit-learn": ("sklearn", svr),
    "scikit-learn-intelex": ("sklearnex", svr),
    "e1071": (r("e1071"), svr),
    "e1071, `tolerance = 1e-12`": (r("e1071", "1e-12"), svr),
    "kernlab": (r("kernlab"), svr),
    "kernlab, `tol = 1e-12`": (r("kernlab", "1e-12"), svr),
    "OpenCV": (partial(call, "opencv_svm:solve"), svr),
    "OpenCV, 10⁶ iterations": (partial(call, "opencv_svm:solve", max_iter=10**6), svr),
    "LIBLINEAR": (partial(call, "liblinear_svr:solve"), shipped),
    "LIBLINEAR, `-e 1e-12`": (partial(call, "liblinear_svr:solve", tol=1e-12), shipped),
    "lssvr": (partial(call, "lssvr_package:solve"), partial(without_tube, "epsilon-lssvr")),
    "hpelm": (partial(call, "hpelm_package:solve"), partial(without_tube, "ridge")),
}


def main(arguments):
    warnings.simplefilter("ignore")  # Every answer is graded, whatever its solver says of it.
    sys.path.append(str(PEERS))
    words = [word for word in arguments if word != "-v"] or [""]
    print("| Solver | Attempted | loose | standard | strict | No answer |\n" + "|---" * 6 + "|")
    for label, (solver, cases) in ROWS.items():
        if not any(word in label for word in words):
            continue
        solver = conformance.Command(solver) if isinstance(solver, list) else solver
        run = conformance.run(solver, cases(), level="loose", time_limit=SECONDS)
        unanswered = sum(result.error is None for result in run.failures)
        counts = [len(run.results) - run.counts["skipped"], *map(run.within, conformance.LEVELS)]
        print(f"| {label} | {' | '.join(map(str, counts))} | {unanswered} |", flush=True)
        for result in run.failures if "-v" in arguments else ():
            cause = f"{result.error:.0e} {result.mistake}" if result.error else result.message
            print(f"    {result.case}: {result.status}: {cause!r:.150}")


if __name__ == "__main__":
    main(sys.argv[1:])
