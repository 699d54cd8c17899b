"""LIBSVM's and svmlight's data files."""

import io
import re
from typing import Any

import numpy as np

from tubefit.files.columns import MOST_COLUMNS, Table
from tubefit.support.memory import require_memory

# Rows that are all zeros hold only their target, and may come first.
LIBSVM_START = re.compile(
    r"(?:[ \t]*+(?:[-+.\deE]++[ \t]*+)?+(?:#.*+)?+\n)*+"
    r"[ \t]*+[-+.\deE]++(?:[ \t]++(?:qid|\d++):[^\s:,;]++)++[ \t]*+(?:#|\n|$)"
)


def read_libsvm(text: str, source: str) -> Table:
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
