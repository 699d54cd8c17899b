"""The one reader behind every command: a file, a DataFrame or an array as a Table."""

import re
from typing import Any

import numpy as np

from tubefit.files.arff import ARFF_START, read_arff
from tubefit.files.cells import mark_named
from tubefit.files.columns import TEXT, SparseColumns, Table, positions
from tubefit.files.delimited import read_delimited
from tubefit.files.libsvm_data import LIBSVM_START, read_libsvm
from tubefit.files.text import name_of, read_text
from tubefit.support.storage import FilePath

__all__ = ["Table", "read_table", "table_of"]


def read_table(
    path: FilePath,
    *,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read delimited text, ARFF or LIBSVM data, told apart by content. "-" is standard input.

    `header` and `decimal` ("point" or "comma") settle what delimited text leaves in doubt.
    """
    mark, text, source = mark_named(decimal), read_text(path, encoding), name_of(path)
    if ARFF_START.match(text):
        return read_arff(text, source)
    if LIBSVM_START.match(text):
        return read_libsvm(text, source)
    if re.match(r'\s*(\[\s*[\[{]|\{\s*"|<[?!a-z]+\s)', text):
        raise ValueError(f"{source} looks like JSON or markup, not CSV, TSV, ARFF or LIBSVM data")
    return read_delimited(text, source, header, mark)


def table_of(data: Any, source: str = "the data") -> Table:
    """A DataFrame, or a two-dimensional array, whose columns are then known only by position."""
    named = hasattr(data, "columns")
    data = data if named or hasattr(data, "tocsc") else np.asarray(data)
    if data.ndim != 2 or 0 in data.shape:
        raise ValueError(f"{source} must have rows and columns, got shape {data.shape}")
    names = positions(data.shape[1])
    if hasattr(data, "tocsc"):
        return Table(source, names, SparseColumns(data.tocsc().astype(np.float64)), named=False)
    columns = [np.asarray(column) for _, column in data.items()] if named else data.T
    if named := named and list(data.columns) != list(range(len(names))):
        names = [str(name).strip() for name in data.columns]
    return Table(source, names, list(map(_as_column, columns)), named=named)


def _as_column(values: Any) -> Any:
    if values.dtype.kind in "iuf":
        return values.astype(np.float64)
    texts = ["" if value is None else str(value).strip() for value in values]
    return np.array(texts, TEXT)
