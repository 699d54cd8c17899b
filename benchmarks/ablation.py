"""What each of the solvers' shortcuts buys: the time with it switched off, over the time with it.

    TUBEFIT_DATA=... python benchmarks/ablation.py [PATTERN]

A shortcut is tried only on the cases that it can touch. A solve is stopped at ten times the usual.
A case is lost if it is certified only with the shortcut.
"""

import re
import sys
import warnings
from contextlib import ExitStack
from functools import partial
from itertools import product
from math import inf
from typing import Any
from unittest.mock import patch

from everyday_data import CASES, standardised
from harness import geometric_mean, print_table, timed
from solver_cases import Build, cases

import tubefit
from tubefit import estimators
from tubefit.problems.solution import Solution

LONGEST = 1.0  # Seconds. Slower cases are left out, for time.
WIDE = "wide:|float32:|sparse:"

# Each shortcut's name, the cases that it can touch, and the settings that switch it off.
SHORTCUTS: dict[str, tuple[str, dict[str, Any]]] = {
    "SMO in singles, on rows computed as it goes": ("^svr", {"smo.rounds._SINGLE_RANGE": 1}),
    "SMO to the end": (WIDE, {"smo.rounds._SLOWING": inf}),
    "Pivots alone on few rows": ("^few", {"pivoting.rounds._FEW_ROWS": 0}),
    "Pivots on a small squared face": (
        "^squared.*epsilon=0.1$",
        {"pivoting.rounds._SMALL_SQUARED_FACE": -1},
    ),
    "Newton on pairwise kernels of low rank": ("^svr|^other", {"newton.start._OVERHEAD": inf}),
    "A sketch stands in at the start": ("^elm", {"newton.start._FEW_FEATURES": inf}),
    "Conjugate gradients": ("^squared|sparse:.*linear", {"newton.face._WORTH_ITERATING": inf}),
    "Repeated rows merged": ("tied:|hardlim", {"repeats._MOST_LEFT": 0}),
    "A certificate adds only what changed": (
        "^svr (balloon|quake|space_ga|abalone) wide",
        {"ledger._MOST_CHANGED": 0},
    ),
    "SMO shrinks to a working set": (
        "^svr (quake|space_ga|abalone) narrow",
        {"smo.rounds._SHRINK_BELOW": 0},
    ),
    "Slow kernels stored": (WIDE, {"storing._BYTES_PER_ENTRY": inf}),
    "Refinement in double-doubles": ("^stiff", {"last_digits._MARGINS": ()}),
}


def all_cases() -> dict[str, Build]:
    everyday = {
        f"{case.kind}: {case.name}": partial(
            getattr(estimators, case.model)(kernel=case.kernel).problem, *case.data()
        )
        for case in CASES
        if not case.unseen
    }
    few = product(["few"], ["housing", "concrete", "mg"], [20, 50, 100], ["rbf"], [1, 100])
    stiff = product(["stiff"], ["bodyfat", "housing"], [250], ["rbf", "poly"], [1e4, 1e5, 1e6, 1e7])
    extremes = {
        f"{kind}: {name} {rows} {kernel} C={C:g}": partial(
            estimators.SVR(kernel=kernel, C=C).problem, *standardised(name, rows)
        )
        for kind, name, rows, kernel, C in (*few, *stiff)
    }
    return cases() | everyday | extremes


def timed_solve(build: Build, limit: float) -> tuple[float, Solution]:
    return timed(lambda: tubefit.solve(build(), time_limit=limit), 0.03)


def row(name: str, builds: dict[str, Build], usual: dict[str, float]) -> tuple[Any, ...]:
    pattern, settings = SHORTCUTS[name]
    ratios, lost = {}, 0
    for case in filter(re.compile(pattern).search, builds):
        if case not in usual:
            usual[case] = timed_solve(builds[case], LONGEST)[0]
        if usual[case] >= LONGEST:
            continue
        with ExitStack() as stack:
            for target, value in settings.items():
                stack.enter_context(patch(f"tubefit.solvers.{target}", value))
            without, plain = timed_solve(builds[case], 10 * usual[case])
        seconds, solution = timed_solve(builds[case], inf)
        ratios[case] = without / seconds
        lost += solution.converged and plain.status in ("precision", "stalled")
    worst = max(ratios, key=ratios.__getitem__)
    return name, len(ratios), geometric_mean(ratios.values()), ratios[worst], worst, lost


def main() -> None:
    warnings.simplefilter("ignore")
    builds, usual = all_cases(), {}
    for build in builds.values():  # Load every compiled loop.
        if build().n_samples <= 1100:
            tubefit.solve(build(), time_limit=0.05)
    names = filter(re.compile("".join(sys.argv[1:])).search, SHORTCUTS)
    header = "Switched off", "Cases", "Geometric mean", "Worst", "On", "Lost"
    print_table(header, (row(name, builds, usual) for name in names))


if __name__ == "__main__":
    main()
