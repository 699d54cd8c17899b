"""Trying a solver on fresh problems, and turning its failures into small cases to debug."""

import secrets
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tubefit.problems import Problem
from tubefit.problems.arrays import as_count, as_number
from tubefit.support.storage import FilePath, write_atomically
from tubefit.validation.case import make_case
from tubefit.validation.conformance.isolation import Command, join_command
from tubefit.validation.conformance.results import Result, Results
from tubefit.validation.conformance.runner import AnySolver, Examiner, newer_models_known_to
from tubefit.validation.conformance.selection import Draw, draws
from tubefit.validation.conformance.shrinking import shrink

# One bug tends to fill several groups, and each further smallest case of it says little more.
_MOST_SHRUNK = 3


def fuzz(
    solver: AnySolver,
    count: int,
    *,
    seed: int | None = None,
    tags: Iterable[str] = (),
    without: Iterable[str] = (),
    including: Iterable[str] = (),
    level: str = "standard",
    time_limit: float | None = 30.0,
    shrink_time: float = 60.0,
    folder: FilePath = "tubefit-failures",
    on_result: Callable[[Result], object] | None = None,
) -> Results:
    """Grade `solver` on `count` random problems, which `seed` fixes on every platform.

    The simplest failure of each of the three largest groups is shrunk, for up to `shrink_time`
    seconds, and saved in `folder` as a case. Its result's `replay` is the command that runs it.
    """
    as_count("the number of random problems", count)
    as_number("shrink_time", shrink_time, closed=True)
    seed = secrets.randbelow(10**6) if seed is None else as_count("seed", seed, low=0)
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"cannot save failures in {folder}: it is not a folder")
    included = [including] if isinstance(including, str) else including
    results: dict[str, Result] = {}
    failed: dict[str, Draw] = {}
    with closing(Examiner(solver, level, time_limit)) as examiner:
        for draw in draws(count, seed, tags, without, [*included, *newer_models_known_to(solver)]):
            result = results[draw.name] = examiner.examine(draw)
            if result.failed:
                failed[draw.name] = draw
            if on_result:
                on_result(result)
        options = [*_naming(solver), "--level", level]
        if time_limit is not None:
            options += ["--time-limit", f"{time_limit:g}"]
        groups = Results(examiner.name, level, tuple(results.values())).groups
        for first, *_ in list(groups.values())[:_MOST_SHRUNK]:
            draw = failed[first.case]
            smallest, remark = _smallest(examiner, draw, first, shrink_time)
            results[first.case] = _save(examiner, smallest, first, remark, folder, options)
    return Results(examiner.name, level, tuple(results.values()), seed)


def _smallest(examiner: Examiner, draw: Draw, first: Result, seconds: float) -> tuple[Draw, str]:
    """The smallest problem found that fails as `first` did, and how it came about."""
    smallest, deadline = draw.problem, time.monotonic() + seconds
    # Halfway to the level, in digits: a plain error must not shrink into a borderline one.
    plain = min(examiner.tol * (first.error or 0.0), examiner.tol) ** 0.5

    def fails(problem: Problem) -> bool:
        nonlocal smallest
        if time.monotonic() >= deadline:
            raise TimeoutError
        result = examiner.examine(replace(draw, problem=problem), explain=False)
        if result.status == first.status and (result.error is None or result.error >= plain):
            smallest = problem
        return smallest is problem

    remark = f"shrunk from a random problem of {draw.problem.n_samples} rows"
    try:
        shrink(draw.problem, fails)
    except TimeoutError:
        remark += f", for {seconds:g} s only: a smaller one may fail too"
    return replace(draw, problem=smallest), remark


def _save(
    examiner: Examiner, draw: Draw, first: Result, remark: str, folder: Path, options: list[str]
) -> Result:
    """Write the case, and beside it the bytes that a program is sent. Gives the replay's result."""
    request = examiner.request(draw)
    # Another solver's smallest case for the same seed must not be overwritten.
    path = folder / f"{draw.name}-{zlib.crc32(request):08x}.json"
    replay = join_command(["tubefit", "conformance", *options, "--cases", str(path)])
    case = make_case(draw.problem, name=draw.name, notes=[remark, replay], prove=False)
    folder.mkdir(parents=True, exist_ok=True)
    case.save(path)
    with write_atomically(path.with_suffix(".input")) as file:
        file.write(request)
    again = examiner.examine(case)
    if not again.failed:
        again, remark = first, f"{remark}, but it then passed: the failure comes and goes"
    return replace(again, origin=remark, replay=replay)


def _naming(solver: AnySolver) -> list[str]:
    """The command-line options that choose this solver."""
    if isinstance(solver, Command):
        command = solver.words[0] if len(solver.words) == 1 else str(solver)  # Fewer quotes.
        return ["--command", command, "--protocol", solver.protocol]
    if isinstance(solver, str):
        return ["--solver", solver]
    module, name = (getattr(solver, key, "<unnamed>") for key in ("__module__", "__qualname__"))
    importable = module != "__main__" and "<" not in module + name
    return ["--solver", f"{module}:{name}" if importable else "MODULE:FUNCTION"]
