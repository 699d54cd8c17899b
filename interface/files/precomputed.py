"""Telling a kernel matrix for svm-train -t 4 from other LIBSVM data."""

import numpy as np

from tubefit.files.columns import Table
from tubefit.files.sparse_inputs import read_sparse
from tubefit.problems.arrays import Rows

# Well above what rounding a kernel to a few digits leaves, and well below a table of inputs.
_ASYMMETRY = 1e-3


def serials_of(table: Table, inputs: list[int]) -> Rows | None:
    """Index 0 of each row, if it is the index of the row's own column of a kernel."""
    width = len(table.names) - 2
    if not table.indexed or table.names[0] != "0" or not {*inputs} >= {*range(1, width + 1)}:
        return None
    numbers = table.numbers(0)
    if np.isin(np.arange(1, width + 1), numbers).sum() < len(table):
        return None
    serials = numbers.astype(np.intp)
    if len(table) < width:
        # Some of a kernel's rows, or a wide table that numbers its rows: only the first is
        # symmetric.
        K = read_sparse(table, serials.tolist())
        if len(table) == 1 or K.diagonal().min() <= 0 or abs(K - K.T).max() > _ASYMMETRY * K.max():
            return None
    return serials
