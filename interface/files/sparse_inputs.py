"""The many columns of numbers in a sparse table, encoded at once and without filling in zeros."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.sparse import csc_array, hstack

from tubefit.files.cells import listed
from tubefit.files.columns import SparseColumns, Table
from tubefit.files.inputs import Entries
from tubefit.problems.arrays import LARGEST, Floats
from tubefit.scaling import filled, known_means, to_unit, unit_range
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
        known = values[weight > 0]
        fill = known_means(known, weight[weight > 0])
        unscaled = np.zeros(len(names)), np.ones(len(names))
        low, span = unit_range(filled(known, fill)) if scale else unscaled
        return cls(
            kind="sparse", names=names, low=low.tolist(), span=span.tolist(), fill=fill.tolist()
        )

    @property
    def width(self) -> int:
        return len(self.names)

    def entries(self, values: Any) -> Entries:
        fill, low, span = map(np.array, (self.fill, self.low, self.span))
        cells = to_unit(filled(values, fill), low, span).tocoo()
        return cells.row, cells.col, cells.data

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
