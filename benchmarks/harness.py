"""Data, timing and tables for the speed benchmarks."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from tubefit.problems.arrays import Floats

# (data set, rows). Many of the solvers' constants were chosen on TUNING. Their design also answers
# to the cases that were slow on the other two, so those are no blind test.
TUNING = (("mpg", 250), ("strike", 500), ("mg", 1000), ("quake", 2000), ("abalone", 4000))
HELD_OUT = (
    ("bodyfat", 250),
    ("housing", 500),
    ("concrete", 1000),
    ("balloon", 2000),
    ("space_ga", 3000),
    ("cpusmall", 8000),
)
UNSEEN = (("cleveland", 297), ("sensory", 576), ("friedman", 2500))
SETS = {"held-out": HELD_OUT, "tuning": TUNING, "unseen": UNSEEN}


@cache
def _table(name: str) -> Floats:
    """A data set in a seeded order, with categories one-hot and the target last."""
    if "TUBEFIT_DATA" not in os.environ:
        sys.exit("skipped: TUBEFIT_DATA does not name the folder of public data sets")
    frame = pd.read_csv(Path(os.environ["TUBEFIT_DATA"], "clean", f"{name}.csv")).dropna()
    y = frame.pop("target").to_numpy(float)
    table = np.column_stack([pd.get_dummies(frame).to_numpy(float), y])
    return np.random.default_rng(0).permutation(table)


def raw(name: str, rows: int) -> tuple[Floats, Floats]:
    """A seeded sample of a data set, in its own units."""
    return _table(name)[:rows, :-1].copy(), _table(name)[:rows, -1].copy()


@cache
def load(name: str, rows: int) -> tuple[Floats, Floats]:
    """The same, with inputs and target in [0, 1]."""
    if name == "friedman":
        return friedman(rows)
    table = _table(name)
    table = (table[:rows] - table.min(axis=0)) / np.maximum(np.ptp(table, axis=0), 1e-300)
    return table[:, :-1].copy(), table[:, -1].copy()


def friedman(rows: int) -> tuple[Floats, Floats]:
    """Friedman's first function with unit noise, in [0, 1], for sizes beyond the data sets."""
    from sklearn.datasets import make_friedman1

    X, y = make_friedman1(rows, n_features=8, noise=1.0, random_state=0)
    return X, (y - y.min()) / np.ptp(y)


def gamma_of(X: Floats, width: str) -> float:
    """Wide: K is about exp(-0.5) between two typical rows. Narrow: about exp(-5)."""
    return {"wide": 0.5, "narrow": 5.0}[width] / float(2 * X.var(axis=0).sum())


def timed(work: Callable[[], Any], patience: float = 0.3, calls: int = 1) -> tuple[float, Any]:
    """The least time of so many `calls`, or of as many as fill `patience` seconds; the result.

    A few quick calls could all fall in one slow spell of the machine.
    """
    times: list[float] = []
    while len(times) < calls or sum(times) < patience:
        started = perf_counter()
        result = work()
        times.append(perf_counter() - started)
    return min(times), result


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.log(list(values)).mean()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Markdown, a row at a time."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
