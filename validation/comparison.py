"""Every form, backend and method on one problem, judged and compared."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tubefit.formulations import BACKENDS, FORMS, reference
from tubefit.problems import (
    ConvergenceWarning,
    EpsilonLSSVR,
    NuELR,
    NuSVR,
    Problem,
    Solution,
    certify,
)
from tubefit.problems.arrays import Floats, as_number
from tubefit.problems.models import require_problem
from tubefit.solvers import solve
from tubefit.solvers.driver import METHODS
from tubefit.validation.comparison_report import CrossCheck, Entry
from tubefit.validation.judge import check
from tubefit.validation.report import Report

DEFAULT_METHODS = ("auto", "active-set", "smo")
_SMO_STEPS_PER_ROW = 1000


def cross_check(
    problem: Problem,
    *,
    forms: Sequence[str] = FORMS,
    backends: Sequence[str] = BACKENDS,
    methods: Sequence[str] = DEFAULT_METHODS,
    tol: float = 1e-9,
    time_limit: float | None = 60.0,
    on_start: Callable[[str], object] | None = None,
) -> CrossCheck:
    """Solve each form with each backend, and by each method; then judge and compare the answers.

    Each run is asked for a relative gap of `tol` within `time_limit` seconds. One that stops short
    and says so is shown as such. One that claims an optimum fails the check if the judge rejects
    it, or if it differs from the reference in anything unique. `on_start` hears each run's name.
    """
    require_problem(problem)
    tol = as_number("tol", tol, high=1.0)
    if time_limit is not None:
        as_number("time_limit", time_limit)
    _require_among("forms", forms, FORMS)
    _require_among("backends", backends, BACKENDS)
    _require_among("methods", methods, METHODS)

    smo_steps = _SMO_STEPS_PER_ROW * max(problem.n_samples, 100)
    declared = {
        f"{form}/{backend}": partial(reference, form=form, backend=backend)
        for backend in backends
        for form in forms
    }
    written = {
        method: partial(solve, method=method, max_iter=smo_steps if method == "smo" else None)
        for method in methods
    }
    if not declared and not written:
        raise ValueError("there is nothing to run: give a form and a backend, or a method")

    entries, answers = {}, {}
    for name, run in (declared | written).items():
        if on_start:
            on_start(name)
        try:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                solution = run(problem, tol=tol, time_limit=time_limit)
            answers[name] = solution, check(problem, solution, tol=tol, diagnose=False)
        except Exception as error:
            # A backend may give up, and anything may not fit. A method that crashes has a bug.
            excused = name in declared or isinstance(error, MemoryError)
            note = f"{name} raised {type(error).__name__}: {error}"
            entries[name] = Entry(name, "no answer" if excused else "crashed", note)

    # The reference is CVXPY's best optimal answer; failing that, the best answer of all.
    optimal = [name for name in answers if name in declared and answers[name][1].passed]
    anchor = min(optimal or answers, key=lambda name: answers[name][1].gap, default=None)
    if anchor is not None:
        scale = certify(problem, answers[anchor][0].coef, tol=tol).scale or 1.0
        for name, answer in answers.items():
            entries[name] = _compared(name, *answer, *answers[anchor], scale)
    return CrossCheck(
        problem,
        tol,
        anchor,
        references=tuple(entries[name] for name in declared),
        methods=tuple(entries[name] for name in written),
    )


def warm_up() -> None:
    """Compile or load the solvers' loops, so that the runs which follow are timed without that."""
    X = np.linspace(0, 1, 8)[:, None]
    for model in (NuELR, NuSVR, EpsilonLSSVR):
        cross_check(model(X, np.sin(9 * X[:, 0])), forms=())


def _require_among(name: str, given: Sequence[str], known: tuple[str, ...]) -> None:
    if isinstance(given, str) or not set(given) <= set(known):
        raise ValueError(f"{name} must be a list of names from {known}, got {given!r}")


def _compared(
    name: str, solution: Solution, report: Report, anchor: Solution, anchored: Report, scale: float
) -> Entry:
    problem = report.problem
    difference = abs(solution.objective - anchored.upper) / scale
    distance = math.sqrt(_squared_distance(problem, solution.coef, anchor.coef) / 2 / scale)
    entry = partial(
        Entry, name, solution=solution, report=report, difference=difference, distance=distance
    )
    if not solution.converged:
        return entry("stopped short", solution.message)
    if report.verdict == "not optimal":
        found = f"its gap is {report.gap:.1e} and its infeasibility {report.infeasibility:.1e}"
        return entry("disagrees", f"{name} claims an optimum, but {found}")
    if not report.passed:
        return entry("undecided", f"rounding hides whether {name} reached a gap of {report.tol:g}")
    # A relative gap g puts an answer within g of the optimum's value, and sqrt(g) of its place.
    allowed = 2 * report.tol + (_rounding(problem, solution) + _rounding(problem, anchor)) / scale
    if anchored.passed and not (difference <= allowed and distance**2 <= 2 * allowed):
        found = f"its objective is off by {difference:.1e} and its weights by {distance:.1e}"
        return entry("disagrees", f"{name} claims an optimum, but {found}")
    return entry("agrees", "")


def _rounding(problem: Problem, solution: Solution) -> float:
    """How far the rounding of Ku can move a computed objective."""
    return float(np.abs(solution.coef) @ problem.gram.measure(solution.coef)[1])


def _squared_distance(problem: Problem, coef: Floats, other: Floats) -> float:
    """|w - w'|^2 less its rounding error, plus the distance in u where a squared loss fixes u."""
    change = coef - other
    moved, error = problem.gram.measure(change)
    squared = change @ (moved + problem.dual.ridge * change) - np.abs(change) @ error
    return max(float(squared), 0.0)
