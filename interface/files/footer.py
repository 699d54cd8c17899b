"""Telling a row of totals or averages from data at the foot of a table."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tubefit.files.cells import is_word, readings

SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)


def summary_label(grid: NDArray[Any], marks: str) -> str | None:
    """The last row's label, if that row sums up the others."""
    last: list[str] = grid[-1].tolist()
    label = next(filter(None, last), "")
    if len(grid) < 2 or not SUMMARY.fullmatch(label) or (grid == label).sum() > 1:
        return None
    if label.lower() not in ("average", "mean") or not any(
        map(is_word, grid[:-1, last.index(label)])
    ):
        return label
    # Among words, Average may be a grade like Good, so most of the row's numbers must bear it out.
    votes = []
    for column, cell in zip(grid[:-1].T, last, strict=True):
        if shown := readings(cell, marks):
            values = [min(found) for above in column.tolist() if (found := readings(above, marks))]
            if len(set(values)) > 1:
                votes.append(_rounds_to(float(np.mean(values)), min(shown)))
    return label if 2 * sum(votes) > len(votes) else None


def _rounds_to(value: float, shown: float) -> bool:
    roundings = [float(f"{value:.{digits}g}") for digits in range(2, 18)]
    return bool(np.isclose([round(value), *roundings], shown, 1e-9, 0).any())
