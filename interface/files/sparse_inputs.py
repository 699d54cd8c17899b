"""The many columns of numbers in a sparse table, encoded at once and without filling in zeros."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tubefit.files.cells import listed
from tubefit.files.columns import SparseColumns, Table
from tubefit.files.inputs import Entries
from tubefit.problems.arrays import LARGEST, Floats
from tubefit.scaling import to_unit
from tubefit.support.memory import require_memory
from tubefit.support.storage import Record, Vector

# In a fuller table, sparse rows save little memory and their products are slower.
_FULLEST = 0.25


class SparseQuantities(Record):
    """For each of `names`, the input (value - low) / span, or 0 if its span is 0."""

    kind: Literal["sparse"]
    names: Annotated[list[str], Field(fail_fast=True, min_length=1)]
    low: Vector
    """0 unless the column had no zero to keep."""
    span: Annotated[list[Annotated[float, Field(ge=0)]], Field(fail_fast=True)]
    fill: Vector

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if not self.width == len(self.low) == len(self.span) == len(self.fill):
            raise ValueError("names, low, span and fill differ in length")
        return self

    @classmethod
    def learn(cls, names: list[str], values: Any, weight: Floats, scale: bool) -> Self:
        """The encoding that these rows give."""
        known, weight = values[weight > 0], weight[weight > 0]
        gaps = known.copy()
        gaps.data, known.data = 1.0 * np.isnan(known.data), np.nan_to_num(known.data)
        share = weight.sum() - weight @ gaps
        fill = weight @ known / np.where(share > 0, share, np.inf)
        low, span = np.zeros(len(names)), np.ones(len(names))
        if scale:
            known.data += gaps.data * fill[known.indices]
            low, high = (ends(axis=0).toarray().ravel() for ends in (known.min, known.max))
            has_zero = (known != 0).sum(axis=0) < len(weight)
            low, span = np.where(has_zero, 0.0, low), high - low
        return cls(
            kind="sparse", names=names, low=low.tolist(), span=span.tolist(), fill=fill.tolist()
        )

    @property
    def width(self) -> int:
        return len(self.names)

    def entries(self, values: Any) -> Entries:
        from scipy.sparse import csr_array, kron

        filled = values.copy()
        filled.data = np.where(
            np.isnan(filled.data), np.take(self.fill, filled.indices), filled.data
        )
        low, rows = csr_array([self.low]), values.shape[0]
        require_memory(64 * rows * low.nnz, f"shifting {low.nnz:,} inputs of {rows:,} rows")
        cells = (filled - kron(np.ones((rows, 1)), low, "csr")).tocoo()
        return cells.row, cells.col, to_unit(cells.data, 0.0, np.take(self.span, cells.col))

    def describe(self, scaled: bool) -> str:
        how = ", each divided by its range, after subtracting its least value if it has no zero"
        return listed(self.names, 5) + (how if scaled else "")


def sparse_columns(table: Table) -> set[int]:
    """The columns of numbers, if the table is empty enough to keep them sparse."""
    columns = table.columns
    if not isinstance(columns, SparseColumns):
        return set()
    if np.count_nonzero(columns.matrix.data) > _FULLEST * len(table) * len(table.names):
        return set()
    return set(range(len(table.names))) - columns.texts.keys()


def read_sparse(table: Table, places: Sequence[int | None]) -> Any:
    """These columns as a csr_array, with NaN for a missing cell. None is a column of zeros."""
    from scipy.sparse import csc_array, hstack

    found, columns = [place for place in places if place is not None], table.columns
    if isinstance(columns, SparseColumns) and columns.texts.keys().isdisjoint(found):
        parts = [csc_array(columns.matrix[:, found])]
        for entry in np.flatnonzero(np.abs(parts[0].data) > LARGEST)[:1]:
            table.numbers(found[parts[0].tocoo().col[entry]])  # Refuses it, with its place.
    else:
        parts = [csc_array(table.numbers(place)[:, None]) for place in found]
    matrix = hstack([csc_array((len(table), 1)), *parts], "csc")
    is_found = np.array([place is not None for place in places])
    return matrix[:, is_found * is_found.cumsum()].tocsr()
