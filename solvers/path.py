"""Many settings of one problem."""

from collections.abc import Iterable, Mapping
from typing import Any

from tubefit.problems.models import Problem
from tubefit.problems.solution import Solution
from tubefit.solvers.driver import solve


def solve_path(
    problem: Problem, settings: Iterable[Mapping[str, Any]], **options: Any
) -> list[Solution]:
    """Solve `problem.replace(**setting)` for each setting, each from the last one's solution."""
    solutions: list[Solution] = []
    for setting in settings:
        start = solutions[-1] if solutions else None
        solutions.append(solve(problem.replace(**setting), warm_start=start, **options))
    return solutions
