"""This checkout's solver beside another version's, case by case in one run.

    TUBEFIT_DATA=... python benchmarks/versus.py OTHER_PYTHON [PATTERN]

OTHER_PYTHON is an interpreter that has the other version installed. A ratio is our time over its.
"""

import json
import re
import subprocess
import sys
import warnings
from collections import defaultdict
from contextlib import ExitStack

from harness import HELD_OUT, geometric_mean, print_table, timed
from solver_cases import Build, cases, svr_cases

import tubefit

BRIEF = 0.03  # Seconds. A quicker solve is repeated.


def all_cases() -> dict[str, Build]:
    """The spread, and as the group "grid" the cases of `speed.py svr --max-rows 3000`."""
    grid = svr_cases((name, rows) for name, rows in HELD_OUT if rows <= 3000)
    return cases() | {" ".join(map(str, ("grid", *case.values()))): build for case, build in grid}


def serve() -> None:
    """Time each case that is named on standard input."""
    warnings.simplefilter("ignore")
    builds = all_cases()
    for name in sys.stdin:
        build = builds[name.strip()]
        seconds, solution = timed(lambda: tubefit.solve(build()), BRIEF)  # noqa: B023
        print(json.dumps([seconds, solution.converged, solution.iterations]), flush=True)


def compare(other_python: str, pattern: str = "") -> None:
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers = [
            stack.enter_context(subprocess.Popen([python, __file__], **pipes))
            for python in (other_python, sys.executable)
        ]

        def ask(worker: subprocess.Popen, name: str) -> list:
            print(name, file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())

        groups = defaultdict(list)

        def row(name: str) -> tuple:
            # The first turn also compiles or loads whatever loops the case needs.
            turns = [[ask(worker, name) for worker in workers]]
            if min(turn[0] for turn in turns[0]) < 3:
                turns.append([ask(worker, name) for worker in workers])
            theirs, ours = map(min, zip(*turns, strict=True))
            for group in (name.split()[0], "all"):
                groups[group].append(ours[0] / theirs[0])
            missed = [who for who, run in (("theirs", theirs), ("ours", ours)) if not run[1]]
            return name, theirs[0], ours[0], ours[0] / theirs[0], theirs[2], ours[2], *missed

        header = "Case", "Theirs, s", "Ours, s", "Ratio", "Their steps", "Our steps", "Uncertified"
        print_table(header, (row(name) for name in all_cases() if re.search(pattern, name)))
    print_table(
        ("Group", "Cases", "Geometric mean", "Worst"),
        ((group, len(found), geometric_mean(found), max(found)) for group, found in groups.items()),
    )


if __name__ == "__main__":
    compare(*sys.argv[1:]) if sys.argv[1:] else serve()
