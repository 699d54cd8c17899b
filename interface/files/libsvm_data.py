"""LIBSVM's and svmlight's data files."""

import io
import re

import numpy as np
from scipy import sparse

from tubefit.files.cells import lines_of
from tubefit.files.columns import SparseColumns, Table

HIGHEST_INDEX = 2**20  # The usual width of hashed features.

# Rows that are all zeros hold only their target, and may come first.
LIBSVM_START = re.compile(
    r"(?:[ \t]*+(?:[-+.\deE]++[ \t]*+)?+(?:#.*+)?+\n)*+"
    r"[ \t]*+[-+.\deE]++(?:[ \t]++(?:qid|\d++):[^\s:,;]++)++[ \t]*+(?:#|\n|$)"
)


def read_libsvm(text: str, source: str) -> Table:
    """Each input is named by its index, and the target, named "target", is put last."""
    from sklearn.datasets import load_svmlight_file

    file = io.BytesIO(content := text.encode())
    try:
        X, y = load_svmlight_file(file, zero_based=True)
    except (ValueError, OverflowError) as error:
        line = content.count(b"\n", 0, file.tell() - 1) + 1
        raise ValueError(f"{source}, line {line}: bad LIBSVM data: {error!s:.200}") from None
    if X.shape[1] - 1 > HIGHEST_INDEX:
        raise ValueError(f"{source} has index {X.shape[1] - 1:,}; the limit is {HIGHEST_INDEX:,}")
    first = 0 if 0 in X.indices else 1
    matrix = sparse.hstack([sparse.csc_array(X)[:, first:], sparse.csc_array(y[:, None])], "csc")
    names = [*map(str, range(first, X.shape[1])), "target"]
    places = [n for n, line in enumerate(lines_of(text), 1) if line.partition("#")[0].strip()]
    return Table(source, names, SparseColumns(matrix), np.array(places), named=False, indexed=True)
