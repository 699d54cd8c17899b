"""Weka's ARFF files."""

import io
import re
from typing import Any

from tubefit.files.cells import quoted
from tubefit.files.columns import Kind, Table
from tubefit.files.delimited import gather, records

ARFF_START = re.compile(r"(?:\s*+%.*+)*+\s*+@(?:relation|attribute)\s", re.IGNORECASE)
_ATTRIBUTE_TYPE = re.compile(r"(@attribute\s.*\s)(?:string|date\b.*)$", re.IGNORECASE)


def read_arff(text: str, source: str) -> Table:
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
