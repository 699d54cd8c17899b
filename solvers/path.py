"""Many settings of one problem, sharing its kernel and starting from one another."""

from collections.abc import Iterable, Mapping
from typing import Any

from tubefit.problems.arrays import as_number
from tubefit.problems.models import Problem
from tubefit.problems.solution import Solution
from tubefit.problems.threads import one_blas_thread
from tubefit.solvers.cache import for_solving
from tubefit.solvers.driver import DEFAULT_MEMORY, solve


def solve_path(
    problem: Problem, settings: Iterable[Mapping[str, Any]], **options: Any
) -> list[Solution]:
    """The solution of `problem.replace(**setting)` for each setting, in the order given.

    They are solved in order of rising C for each nu or epsilon, as that changes the fewest rows
    from one to the next. `options` go to `solve`.
    """
    problems = [problem.replace(**setting) for setting in settings]
    memory = as_number("memory", options.get("memory", DEFAULT_MEMORY))
    tubes: dict[float | None, list[int]] = {}
    for index in sorted(range(len(problems)), key=lambda index: problems[index].C):
        tubes.setdefault(problems[index].nu or problems[index].epsilon, []).append(index)
    solutions: dict[int, Solution] = {}
    first_start = options.pop("warm_start", None)
    with one_blas_thread:
        gram = for_solving(problem, memory, solves=len(problems))
        for indices in tubes.values():
            start = first_start
            for index in indices:
                if problems[index].gram is problem.gram:
                    start = solve(problems[index], warm_start=start, _gram=gram, **options)
                    solutions[index] = start
                else:
                    solutions[index] = solve(problems[index], **options)
    return [solutions[index] for index in range(len(problems))]
