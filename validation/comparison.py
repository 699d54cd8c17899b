"""Runs every form, backend and method on one problem, and has the judge report on each answer."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tubefit.formulations import BACKENDS, FORMS
from tubefit.formulations.backends import backend_named
from tubefit.problems import ConvergenceWarning, EpsilonLSSVR, NuELR, NuSVR, Problem, Solution
from tubefit.problems.arrays import as_number
from tubefit.problems.models import require_problem
from tubefit.solvers import METHODS, solve, textbook
from tubefit.support.threads import one_blas_thread
from tubefit.validation.comparison_report import CrossCheck, Entry
from tubefit.validation.comparison_rules import JudgedRun, compare
from tubefit.validation.judge import check
from tubefit.validation.reference import reference

DEFAULT_METHODS = ("auto", "active-set", "smo", "textbook")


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

    Each method is asked for a relative gap of `tol`, and each backend for its own tolerance, within
    `time_limit` seconds. The methods' answers are substituted into the forms, the forms' minima are
    compared with each other, and the backends' untouched answers with the methods'. `on_start`
    hears each run's name.
    """
    require_problem(problem)
    tol = as_number("tol", tol, high=1.0)
    if time_limit is not None:
        as_number("time_limit", time_limit)
    _require_among("forms", forms, FORMS)
    _require_among("methods", methods, METHODS)
    if isinstance(backends, str):
        raise ValueError(f"backends must be a list of names such as {BACKENDS}, got {backends!r}")
    tolerances = {backend: max(tol, backend_named(backend).tolerance) for backend in backends}
    if not (methods or (forms and backends)):
        raise ValueError("there is nothing to run: give a form and a backend, or a method")

    def attempt(
        name: str, form: str | None, solver: Callable[..., Solution], tol: float
    ) -> JudgedRun | Entry:
        if on_start:
            on_start(name)
        if name == "textbook" and problem.n_samples > textbook.MAX_ROWS:
            return Entry(name, "no answer", f"textbook takes at most {textbook.MAX_ROWS:,} rows")
        try:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                solution = solver(problem, tol=tol, time_limit=time_limit)
            return JudgedRun(
                name, form, solution, check(problem, solution, tol=tol, diagnose=False)
            )
        except Exception as error:
            note = f"{name} raised {type(error).__name__}: {error}"
            return Entry(name, "no answer" if isinstance(error, MemoryError) else "crashed", note)

    declared = {
        form: [
            attempt(
                f"{form}/{backend.lower()}",
                form,
                partial(reference, form=form, backend=backend, refine=False),
                tolerance,
            )
            for backend, tolerance in tolerances.items()
        ]
        for form in dict.fromkeys(forms)
    }
    written = [
        attempt(method, None, partial(solve, method=method), tol)
        for method in dict.fromkeys(methods)
    ]
    with one_blas_thread:
        return compare(problem, tol, declared, written)


def warm_up() -> None:
    """Compile or load the solvers' loops, so that the runs which follow are timed without that."""
    X = np.linspace(0, 1, 8)[:, None]
    for model in (NuELR, NuSVR, EpsilonLSSVR):
        cross_check(model(X, np.sin(9 * X[:, 0])), forms=())


def _require_among(name: str, given: Sequence[str], known: tuple[str, ...]) -> None:
    if isinstance(given, str) or not set(given) <= set(known):
        raise ValueError(f"{name} must be a list of names from {known}, got {given!r}")
