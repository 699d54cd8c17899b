"""The one reader behind every command: a file, a DataFrame or an array as a Table."""

import io
import re
from typing import Any

import numpy as np

from tubefit.files.cells import quoted
from tubefit.files.columns import TEXT, Kind, Table, positions
from tubefit.files.delimited import MOST_COLUMNS, gather, read_delimited, records
from tubefit.files.text import name_of, read_text
from tubefit.problems.arrays import require_memory
from tubefit.problems.storage import FilePath

__all__ = ["Table", "read_table", "table_of"]

_ARFF = re.compile(r"(?:\s*+%.*+)*+\s*+@(?:relation|attribute)\s", re.IGNORECASE)
# Rows that are all zeros hold only their target, and may come first.
_LIBSVM = re.compile(
    r"(?:[ \t]*+(?:[-+.\deE]++[ \t]*+)?+(?:#.*+)?+\n)*+"
    r"[ \t]*+[-+.\deE]++(?:[ \t]++(?:qid|\d++):[^\s:,;]++)++[ \t]*+(?:#|\n|$)"
)
_ATTRIBUTE_TYPE = re.compile(r"(@attribute\s.*\s)(?:string|date\b.*)$", re.IGNORECASE)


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
    if decimal not in (None, "point", "comma"):
        raise ValueError(f"decimal must be 'point' or 'comma', got {decimal!r}")
    text, source = read_text(path, encoding), name_of(path)
    if _ARFF.match(text):
        return _read_arff(text, source)
    if _LIBSVM.match(text):
        return _read_libsvm(text, source)
    if re.match(r'\s*(\[\s*[\[{]|\{\s*"|<[?!a-z]+\s)', text):
        raise ValueError(f"{source} looks like JSON or markup, not CSV, TSV, ARFF or LIBSVM data")
    return read_delimited(text, source, header, {"point": ".", "comma": ","}.get(decimal or ""))


def table_of(data: Any, source: str = "the data") -> Table:
    """A DataFrame, or a two-dimensional array, whose columns are then known only by position."""
    named = hasattr(data, "columns")
    if named:
        names, columns = list(data.columns), [column for _, column in data.items()]
        named = names != list(range(len(names)))
    else:
        array = data.toarray() if hasattr(data, "toarray") else np.asarray(data)
        if array.ndim != 2:
            raise ValueError(f"{source} must have rows and columns, got shape {array.shape}")
        columns = list(array.T)
    if not columns or not len(columns[0]):
        raise ValueError(f"{source} is empty")
    return Table(
        source,
        [str(name).strip() for name in names] if named else positions(len(columns)),
        [_as_column(np.asarray(column)) for column in columns],
        named=named,
    )


def _as_column(values: Any) -> Any:
    if values.dtype.kind in "iuf":
        return values.astype(np.float64)
    texts = ["" if value is None else str(value).strip() for value in values]
    return np.array(texts, TEXT)


def _read_arff(text: str, source: str) -> Table:
    """SciPy reads the declarations. The rows go the way of CSV, which can name a bad cell."""
    from scipy.io.arff import loadarff

    divide = re.search(r"^[ \t]*@data\b.*\n?", text, re.IGNORECASE | re.MULTILINE)
    if divide is None:
        raise ValueError(f"{source} starts as an ARFF file, but has no @data line")
    head = [line.strip() for line in text[: divide.start()].split("\n")]
    # SciPy knows no strings, and few spellings of a date: such columns are judged by their cells.
    attributes = [line for line in head if line.lower().startswith("@attribute")]
    loose = [_ATTRIBUTE_TYPE.match(line) for line in attributes]
    lines = [f"{m[1]}numeric" if m else line for m, line in zip(loose, attributes, strict=True)]
    try:
        meta = loadarff(io.StringIO("\n".join(["@relation data", *lines, "@data\n"])))[1]
    except (ValueError, OSError, NotImplementedError, StopIteration) as error:
        raise ValueError(f"{source} has a bad ARFF header: {error!s:.200}") from None
    names = [re.sub(r'^"(.*)"$', r"\1", name) for name in meta.names()]
    if not names or len(names) != len(attributes):
        raise ValueError(f"{source} must declare at least one attribute, and each name once")
    body = re.sub(r"(?m)^[ \t]*%.*", "", text[divide.end() :])
    if body.lstrip().startswith("{"):
        raise ValueError(f"{source} is sparse ARFF: save it as plain ARFF, CSV or LIBSVM data")
    quote = re.search("['\"]", body)
    separator = "," if "," in body else " "
    dialect: dict[str, Any] = {"quotechar": quote[0] if quote else "'", "escapechar": "\\"}
    grid, places = gather(
        records(body, source, separator, len(head) + 1, **dialect), len(names), source
    )
    declared: dict[int, Kind] = {
        index: "nominal" if kind == "nominal" else "number"
        for index, kind in enumerate(meta.types())
        if not loose[index]
    }
    table = Table(source, names, list(grid.T), places, declared=declared)
    for index, name in enumerate(meta.names()):
        if declared.get(index) == "nominal":
            allowed = {level.strip("'\" ") for level in meta[name][1]} | {"?", ""}
            for row, label in enumerate(table.labels(index)):
                if label.strip("'\"") not in allowed:
                    raise ValueError(f"{table.place(row, index)}: {quoted(label)} is not declared")
    return table


def _read_libsvm(text: str, source: str) -> Table:
    """Each input is named by its index, and the target, named "target", is put last."""
    from sklearn.datasets import load_svmlight_file

    def parse(lines: list[str]) -> Any:
        return load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)

    lines = text.split("\n")
    places = [n for n, line in enumerate(lines, 1) if line.partition("#")[0].strip()]
    try:
        X, y = parse(lines)
    except (ValueError, OverflowError) as error:
        # The library does not say where, so bisect.
        low, high = 0, len(lines)
        while high - low > 1:
            middle = (low + high) // 2
            try:
                parse(lines[low:middle])
                low = middle
            except (ValueError, OverflowError):
                high = middle
        raise ValueError(f"{source}, line {high}: bad LIBSVM data: {error}") from None
    first = 0 if 0 in X.indices else 1
    if X.shape[1] - first > MOST_COLUMNS:
        raise ValueError(f"{source} has index {X.shape[1] - 1:,}; the limit is {MOST_COLUMNS:,}")
    require_memory(24 * X.shape[0] * X.shape[1], f"a dense copy of {source}")
    names = [*map(str, range(first, X.shape[1])), "target"]
    columns = [*X.toarray(order="F").T[first:], y]
    return Table(source, names, columns, np.array(places), named=False, sparse=True)
