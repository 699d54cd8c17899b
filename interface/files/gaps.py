"""Missing cells: finding them, and refusing or dropping their rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tubefit.files.columns import Table
from tubefit.files.inputs import GAP_ADVICE, Missing
from tubefit.problems.arrays import Rows

Values = Any
"""What an input reads, with NaN for a missing cell: a vector, or a csr_array of many columns."""


def missing_cells(values: Values) -> tuple[Rows, Rows]:
    """The rows and columns of the missing cells."""
    if values.ndim == 1:
        rows, columns = np.isnan(values[:, None]).nonzero()
        return rows, columns
    cells = values.tocoo()
    return cells.row[np.isnan(cells.data)], cells.col[np.isnan(cells.data)]


def usable_rows(
    table: Table,
    read: Sequence[tuple[Sequence[int | None], Values]],
    unfillable: Sequence[int | None],
    missing: Missing,
) -> Rows:
    """The rows that `missing` keeps, given the columns `read`. No target or weight is filled in."""
    if missing not in ("refuse", "drop", "fill"):
        raise ValueError(f"missing must be 'refuse', 'drop' or 'fill', got {missing!r}")
    lost, firsts, count = np.zeros(len(table), bool), [], 0
    for places, values in read:
        rows, columns = missing_cells(values)
        if len(rows) and (missing != "fill" or places[0] in unfillable):
            lost[rows], count = True, count + len(rows)
            firsts.append((rows[0], places[columns[0]] or 0))
    if missing == "refuse" and count:
        raise ValueError(
            f"{table.place(*min(firsts))}: the cell is missing"
            f"{f', the first of {count:,}' if count > 1 else ''}; {GAP_ADVICE}"
        )
    return np.flatnonzero(~lost)


def gap_notes(table: Table, values: Sequence[Values], rows: Rows) -> list[str]:
    dropped, filled = (
        len(table) - len(rows),
        sum(len(missing_cells(each[rows])[0]) for each in values),
    )
    counts = {"rows dropped for a missing cell": dropped, "missing cells filled in": filled}
    return [f"{table.source}: {what}: {count:,}" for what, count in counts.items() if count]
