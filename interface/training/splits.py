"""How `tubefit tune` deals a table's rows into folds: shuffled, forward in time, or by group."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from tubefit.files.cells import NO_LABEL, folded, quoted
from tubefit.files.columns import SparseColumns
from tubefit.files.encoding import Dataset
from tubefit.files.table import Table
from tubefit.problems.arrays import Floats, Rows

Split = Literal["shuffled", "ordered"]

# A column of plain numbers holds times only if its name says so. "time" is as often a duration, or
# the x of a curve.
_TIME_NAME = re.compile(r"(.* )?(date|datetime|timestamp)( .*)?|year|day")
_DAYS_A_YEAR = 366  # Smaller numbers under those names are counts, or repeat each month or year.
# The share of its steps that a column of dates must take one way. Dates in no order take half; a
# few late entries, or one series after another, take nearly all.
_IN_ORDER = 0.8


class Folds(NamedTuple):
    """Pairs of training and test rows of a dataset, and how they were made."""

    pairs: list[tuple[Rows, Rows]]
    kind: Literal[Split, "grouped"]
    column: str | None
    notes: list[str]


def deal(
    table: Table,
    dataset: Dataset,
    count: int,
    *,
    split: Split | None = None,
    seed: int | None = None,
    order_by: str | None = None,
    group_by: str | None = None,
) -> Folds:
    """`count` folds of the rows that have weight.

    If nothing is asked for, they are shuffled unless the table is in date order. A `seed` asks
    for shuffling.
    """
    if group_by is not None and (split or order_by is not None):
        raise ValueError("--group-by cannot be given with --split or --order-by")
    if (order_by is not None or split == "ordered") and (split == "shuffled" or seed is not None):
        raise ValueError("ordered folds are not shuffled, so they take no seed or --split shuffled")
    weights = dataset.sample_weight
    rows = np.arange(len(dataset.y)) if weights is None else np.flatnonzero(weights)
    lines = dataset.rows[rows]  # The same rows, as the table numbers them.
    column, notes = None, list[str]()

    def folds(pairs: Iterable[tuple[Rows, Rows]], kind: Literal[Split, "grouped"]) -> Folds:
        name = None if column is None else table.names[column]
        return Folds([(rows[train], rows[test]) for train, test in pairs], kind, name, notes)

    if group_by is not None:
        column = table.find(group_by)
        return folds(_grouped(_groups(table, column, lines), count, seed), "grouped")
    if order_by is not None:
        column = table.find(order_by)
        times = _times(table, column)[lines]
        _refuse_gaps(table, column, lines[np.isnan(times)])
        return folds(_forward(times, count), "ordered")
    try:
        found = (
            None if split == "shuffled" or seed is not None else _date_order(table, lines, notes)
        )
    except ValueError as error:
        if split is None:
            raise ValueError(f"give --split, since the date order is unknown: {error}") from None
        found = None
    if found:
        column, times = found
        notes.append(
            f"the rows are in order of {quoted(table.names[column])}, so each fold is tested on "
            "later rows than it is trained on; --split shuffled would mix them"
        )
        return folds(_forward(times, min(count, len(np.unique(times)) - 1)), "ordered")
    if split == "ordered":
        return folds(_forward(lines.astype(np.float64), count), "ordered")
    if count > len(rows):
        raise ValueError(f"{len(rows)} rows cannot be split into {count} folds")
    return folds(KFold(count, shuffle=True, random_state=seed or 0).split(rows), "shuffled")


def _grouped(groups: list[str], count: int, seed: int | None) -> Iterable[tuple[Rows, Rows]]:
    """Folds of whole groups: as even in size as can be, or dealt at random from a `seed`."""
    if count > len(set(groups)):
        raise ValueError(f"{len(set(groups))} groups cannot be split into {count} folds")
    splitter = GroupKFold(count, shuffle=seed is not None, random_state=seed)
    return list(splitter.split(groups, groups=groups))


def _forward(times: Floats, count: int) -> Iterable[tuple[Rows, Rows]]:
    """Folds that train on the past and test on what comes next. Rows of one time stay together."""
    distinct, rank = np.unique(times, return_inverse=True)
    if count >= len(distinct):
        raise ValueError(
            f"{count} ordered folds need {count + 1} different times, and there are {len(distinct)}"
        )
    for past, future in TimeSeriesSplit(count).split(distinct):
        yield np.flatnonzero(np.isin(rank, past)), np.flatnonzero(np.isin(rank, future))


def _groups(table: Table, column: int, lines: Rows) -> list[str]:
    """Spellings that differ only in case or spacing are one group, so that none can leak."""
    labels = np.array([folded(label) for label in table.labels(column)])[lines]
    _refuse_gaps(table, column, lines[np.isin(labels, list(NO_LABEL))])
    return list(labels)


def _times(table: Table, column: int) -> Floats:
    return table.days(column) if table.kind(column) == "date" else table.numbers(column)


def _refuse_gaps(table: Table, column: int, gaps: Rows) -> None:
    if len(gaps):
        place = table.place(gaps[0], column)
        raise ValueError(f"{place}: the cell is missing, so the row belongs to no fold")


def _date_order(table: Table, lines: Rows, notes: list[str]) -> tuple[int, Floats] | None:
    """The first column of dates, input or not, that runs forwards or backwards; and its times."""
    doubts = []
    cells = table.columns
    for column in cells.texts if isinstance(cells, SparseColumns) else range(len(cells)):
        name, kind = table.names[column], table.kind(column)
        if kind != "date" and (kind != "number" or not _TIME_NAME.fullmatch(folded(name))):
            continue
        # A row with no date stays beside its neighbour.
        times = pd.Series(_times(table, column)[lines]).ffill().bfill().to_numpy()
        if kind == "number" and not times.max() > _DAYS_A_YEAR:
            continue
        rising, falling = (np.diff(times) > 0).sum(), (np.diff(times) < 0).sum()
        if len(np.unique(times)) > 2 and max(rising, falling) >= _IN_ORDER * (rising + falling):
            return column, times
        if kind == "date":
            doubts.append(f"the folds mix the dates in {quoted(name)}; --order-by would not")
    notes += doubts[:1]
    return None
