"""Times each form of `tubefit explain`, and `plot_tube` on a small and a large fit."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from matplotlib.figure import Figure

from tubefit import lessons, solve
from tubefit.lessons.examples import sinc_problem


def command_seconds(*arguments: str) -> float:
    started = perf_counter()
    subprocess.run([sys.executable, "-m", "tubefit", *arguments], check=True, capture_output=True)
    return perf_counter() - started


def plot_seconds(rows: int) -> float:
    solution, figure = solve(sinc_problem("nu-svr", rows=rows)), Figure()
    started = perf_counter()
    lessons.plot_tube(solution, figure.subplots())
    figure.savefig(io.BytesIO())
    return perf_counter() - started


def main() -> None:
    baseline = command_seconds("explain", "--help")
    with tempfile.TemporaryDirectory() as folder:
        page = str(Path(folder) / "lesson.html")
        seconds = {
            "explain nu-svr": command_seconds("explain", "nu-svr"),
            "explain nu-svr --latex": command_seconds("explain", "nu-svr", "--latex"),
            "explain nu-svr --verify": command_seconds("explain", "nu-svr", "--verify"),
            "explain nu-svr --html": command_seconds("explain", "nu-svr", "--html", page),
            "explain --course": command_seconds("explain", "--course", folder),
            "explain errata": command_seconds("explain", "errata"),
        }
    seconds |= {f"plot_tube, {rows} rows": plot_seconds(rows) for rows in (100, 10_000)}
    print("| Task | Seconds | Times `explain --help` |\n|---|---|---|")
    for task, taken in seconds.items():
        print(f"| {task} | {taken:.2f} | {taken / baseline:.1f} |")


if __name__ == "__main__":
    main()
