"""Many settings of one problem, sharing its kernel and starting from one another."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from numpy.typing import ArrayLike

from tubefit.problems.models import Problem
from tubefit.problems.solution import Solution
from tubefit.solvers import storing
from tubefit.solvers.driver import checked_options, solve, solve_from, start_at
from tubefit.solvers.point import Point
from tubefit.support.threads import one_blas_thread


@dataclass
class _Latest:
    """A tube's latest solution, and the iterations that each kind of start last needed there."""

    point: Point
    solution: Solution | ArrayLike | None
    from_lower_C: int = 0
    from_wider_tube: int = 0


def solve_path(
    problem: Problem,
    settings: Iterable[Mapping[str, Any]],
    *,
    warm_start: Solution | ArrayLike | None = None,
    **options: Any,
) -> list[Solution]:
    """The solution of `problem.replace(**setting)` for each setting, in the order given.

    They are solved by rising C, and then by narrowing tube. At small C the nearest solution is the
    same tube's last one, and at large C that of the next wider tube, so each starts from whichever
    has been quicker. `options` are those of `solve`.
    """
    checked = checked_options(problem, **options)
    problems = [problem.replace(**setting) for setting in settings]
    solutions: dict[int, Solution] = {}
    tubes: dict[float, _Latest] = {}
    with one_blas_thread:
        gram = storing.at_the_start(problem.gram, checked.memory, solves=len(problems))
        last, last_C, last_tube = _Latest(Point(gram), warm_start), 0.0, -math.inf
        for C, tube, index in sorted((p.C, _narrowness(p), i) for i, p in enumerate(problems)):
            current, started = problems[index], perf_counter()
            if current.gram is not problem.gram:
                solutions[index] = solve(current, **options)
                continue
            own = tubes.setdefault(tube, _Latest(Point(gram), None))
            is_slow = last_C == C and own.from_lower_C > own.from_wider_tube
            across = is_slow or (own.solution is None and last_tube < tube)
            if across:
                own.point, own.solution = last.point.copy(), last.solution
            own.point.gram = gram
            start_at(own.point, current, own.solution)
            own.solution = solutions[index] = solve_from(own.point, current, checked, started)
            gram = own.point.gram  # If this solve stored K, the others share it.
            if across:
                own.from_wider_tube = own.solution.iterations
            else:
                own.from_lower_C = own.solution.iterations
            last, last_C, last_tube = own, C, tube
    return [solutions[index] for index in range(len(problems))]


def _narrowness(problem: Problem) -> float:
    return problem.nu or -problem.dual.epsilon
