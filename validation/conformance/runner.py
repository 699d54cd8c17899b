"""Choosing cases, putting them to a solver, and grading its answers."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from unittest import SkipTest

from tubefit.problems.arrays import as_number
from tubefit.support.storage import FilePath
from tubefit.validation.case import Case, load_case
from tubefit.validation.conformance.adapters import find_solver
from tubefit.validation.conformance.isolation import Command, Worker
from tubefit.validation.conformance.protocol import Solver, SolverFailure, read_reply, request_for
from tubefit.validation.conformance.results import LEVELS, Result, Results
from tubefit.validation.judge import check

ASSETS = Path(__file__).parents[1] / "assets"
SUITE = ASSETS / "cases"


def cases(
    *tags: str, without: Iterable[str] = (), name: str = "*", source: FilePath | None = None
) -> list[Case]:
    """The cases with all of `tags`, none of `without`, and a name that fits the pattern `name`.

    `source` is a case file or a folder of them. Its model and its kernel count as a case's tags.
    """
    path = Path(source or SUITE)
    found = [load_case(file) for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])]
    unwanted = {without} if isinstance(without, str) else set(without)
    labels = [{*case.tags, case.problem.name, case.problem.kernel.name} for case in found]
    known = set().union(*labels)
    if found and (unknown := {*tags, *unwanted} - known):
        raise ValueError(f"no case is tagged {min(unknown)!r}; the tags are {sorted(known)}")
    chosen = [
        case
        for case, its in zip(found, labels, strict=True)
        if its.issuperset(tags) and its.isdisjoint(unwanted) and fnmatchcase(case.name, name)
    ]
    if not chosen:
        raise ValueError(f"none of the {len(found)} cases in {path} fits these tags and name")
    return chosen


def run(
    solver: Solver | Command | str,
    suite: Iterable[Case] | None = None,
    *,
    level: str = "standard",
    time_limit: float | None = 30.0,
    on_result: Callable[[Result], object] | None = None,
) -> Results:
    """Grade `solver` on every case of `suite`, by default the shipped one.

    `solver` takes a Problem and returns a Solution, (coef, intercept[, epsilon]), a dict of those,
    or coef alone. It may also be a Command, a built-in solver's name, or "module:function".
    """
    if level not in LEVELS:
        raise ValueError(f"level must be one of {tuple(LEVELS)}, got {level!r}")
    if time_limit is not None:
        as_number("time_limit", time_limit, high=1e6)
    name = getattr(solver, "__name__", str(solver))
    solver = find_solver(solver) if isinstance(solver, str) else solver
    if not (callable(solver) or isinstance(solver, Command)):
        raise TypeError(f"solver must be a function, a Command or a name, got {solver!r}")
    results = []
    with closing(solver if isinstance(solver, Command) else Worker(solver)) as process:
        for case in cases() if suite is None else suite:
            results.append(_try_case(process, case, LEVELS[level], time_limit))
            if on_result:
                on_result(results[-1])
    return Results(name, level, tuple(results))


def assert_solves(
    solver: Solver | Command | str,
    case: Case,
    *,
    level: str = "standard",
    time_limit: float | None = 30.0,
) -> None:
    """One case as a test: fails it with the reason, or skips it if the solver says Unsupported."""
    __tracebackhide__ = True
    (result,) = run(solver, [case], level=level, time_limit=time_limit).results
    if result.status == "skipped":
        raise SkipTest(result.message)
    if result.failed:
        raise AssertionError(str(result))


def _try_case(
    process: Command | Worker, case: Case, tol: float, time_limit: float | None
) -> Result:
    started = time.perf_counter()
    try:
        content = process.ask(request_for(case), time_limit)
    except SolverFailure as failure:
        return Result(case.name, failure.status, time.perf_counter() - started, str(failure))
    return grade(case, content, tol, time.perf_counter() - started)


def grade(case: Case, content: bytes, tol: float, seconds: float = 0.0) -> Result:
    """Judge a solver's reply. Any optimal model passes, not only the one that the case holds."""
    try:
        reply = read_reply(content, case.problem)
        if reply.unsupported is not None:
            return Result(case.name, "skipped", seconds, reply.unsupported[:200])
        answer = case.problem, reply.coef, reply.intercept, reply.epsilon
        # The strictest tolerance measures the error most finely, whatever the level.
        report = check(*answer, tol=LEVELS["strict"], diagnose=False)
    except ValueError as fault:
        return Result(case.name, "malformed", seconds, str(fault))
    error = case.error(report)
    if error <= tol:
        return Result(case.name, "passed", seconds, error=error)
    message = (
        f"The error is {error:.1e}: the objective is {report.upper:.10g} where the optimum is "
        f"{float(case.upper):.10g}, the gap {report.gap:.1e}, and the infeasibility "
        f"{report.infeasibility:.1e}."
    )
    diagnosis = check(*answer, tol=tol).diagnosis
    if diagnosis is None:
        return Result(case.name, "wrong", seconds, message, error)
    return Result(case.name, "wrong", seconds, f"{message} {diagnosis}", error, diagnosis.mistake)
