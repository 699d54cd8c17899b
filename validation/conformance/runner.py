"""Putting cases to a solver."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing
from unittest import SkipTest

from tubefit.problems.arrays import as_number
from tubefit.validation.case import Case
from tubefit.validation.conformance.adapters import SOLVERS, find_solver
from tubefit.validation.conformance.grading import grade
from tubefit.validation.conformance.isolation import Command, Worker
from tubefit.validation.conformance.protocol import NEWER_MODELS, REQUESTS, Solver, SolverFailure
from tubefit.validation.conformance.results import LEVELS, Result, Results
from tubefit.validation.conformance.selection import Draw, cases

AnySolver = Solver | Command | str


def newer_models_known_to(solver: AnySolver) -> tuple[str, ...]:
    """Built-in solvers, and programs that read plain text, cannot be older than any model."""
    if isinstance(solver, Command):
        return NEWER_MODELS if solver.protocol == "text" else ()
    return NEWER_MODELS if isinstance(solver, str) and solver in SOLVERS else ()


class Examiner:
    """Asks one solver about one problem after another, and grades its answers. Close it after."""

    def __init__(self, solver: AnySolver, level: str, time_limit: float | None) -> None:
        if level not in LEVELS:
            raise ValueError(f"level must be one of {tuple(LEVELS)}, got {level!r}")
        if time_limit is not None:
            as_number("time_limit", time_limit, high=1e6)
        self.name = getattr(solver, "__name__", str(solver))
        self.tol, self._time_limit = LEVELS[level], time_limit
        solver = find_solver(solver) if isinstance(solver, str) else solver
        if not (callable(solver) or isinstance(solver, Command)):
            raise TypeError(f"solver must be a function, a Command or a name, got {solver!r}")
        self._process = solver if isinstance(solver, Command) else Worker(solver)

    def request(self, case: Case | Draw) -> bytes:
        return REQUESTS[self._process.protocol](case.problem)

    def examine(self, case: Case | Draw, explain: bool = True) -> Result:
        request = self.request(case)
        started = time.perf_counter()
        try:
            content = self._process.ask(request, self._time_limit)
        except SolverFailure as failure:
            return Result.of(case, failure.status, time.perf_counter() - started, str(failure))
        return grade(case, content, self.tol, time.perf_counter() - started, explain)

    def close(self) -> None:
        self._process.close()


def run(
    solver: AnySolver,
    suite: Iterable[Case] | None = None,
    *,
    level: str = "standard",
    time_limit: float | None = 30.0,
    on_result: Callable[[Result], object] | None = None,
) -> Results:
    """Grade `solver` on every case of `suite`, by default the shipped one.

    `solver` takes a Problem and returns an answer in any form that `check` takes. It may also be a
    Command, a built-in solver's name, or "module:function".
    """
    results = []
    with closing(Examiner(solver, level, time_limit)) as examiner:
        for case in cases(including=newer_models_known_to(solver)) if suite is None else suite:
            results.append(examiner.examine(case))
            if on_result:
                on_result(results[-1])
    return Results(examiner.name, level, tuple(results))


def assert_solves(
    solver: AnySolver, case: Case, *, level: str = "standard", time_limit: float | None = 30.0
) -> None:
    """One case as a test: fails it with the reason, or skips it if the solver says Unsupported."""
    __tracebackhide__ = True
    (result,) = run(solver, [case], level=level, time_limit=time_limit).results
    if result.status == "skipped":
        raise SkipTest(result.message)
    if result.failed:
        raise AssertionError(str(result))
