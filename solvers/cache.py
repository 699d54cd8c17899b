"""Kernel rows kept for reuse, within a memory budget."""

import numpy as np

from tubefit.problems import loops
from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.gram import FeatureGram, Gram, StoredGram
from tubefit.problems.kernels import MANY_INPUTS
from tubefit.problems.models import Problem


def for_solving(problem: Problem, memory: float, solves: int = 1) -> Gram:
    """The problem's Gram matrix in the form that is fastest for this many solves."""
    gram, dual, n = problem.gram, problem.dual, problem.n_samples
    if isinstance(gram, StoredGram):
        return gram
    worth_storing = n * n <= 300**2 * solves
    if isinstance(gram, FeatureGram):
        worth_storing &= n <= 4 * gram.H.shape[1]
    elif dual.squared and n <= 1200:
        # Under squared loss, every row outside the tube is free, and its row of K is needed.
        worth_storing |= 3 * int(np.count_nonzero(abs(dual.target) > dual.epsilon)) > n
    if worth_storing and can_store(gram, memory):
        return WholeGram(gram)
    return gram if isinstance(gram, FeatureGram) else CachedGram(gram, memory / 4)


def can_store(gram: Gram, memory: float) -> bool:
    return 16 * len(gram) ** 2 <= memory


class WholeGram(StoredGram):
    """`source` with every entry stored. Careful sums still go back to the data."""

    def __init__(self, source: Gram) -> None:
        vars(self).update(vars(source), X=source.matrix())
        self.source = source

    def measure(self, coef: Floats, extended: bool = False) -> tuple[Floats, Floats]:
        return self.source.measure(coef, extended)


class CachedGram(Gram):
    """`source` with the rows that products keep using stored. A full cache starts again.

    A row's slot is its place in the cache, or else minus the uses until it earns one: with few
    inputs, computing a long row costs less than storing it, and most rows are used only once.
    """

    def __init__(self, source: Gram, memory: float) -> None:
        vars(self).update(vars(source))
        self.source, (n, inputs) = source, source.X.shape
        self._rows = np.empty((min(n, int(memory / 8 / n)), n))
        self._costly = inputs >= MANY_INPUTS
        self._slots = np.full(n, -1 if self._costly or n <= 1500 else -6)
        self._used = 0

    def block(self, rows: Rows, columns: Rows) -> Floats:
        if self._costly and len(rows) <= len(self._rows):
            self._store(np.unique(rows[self._slots[rows] < 0]))
        slots = self._slots[rows]
        if slots.min(initial=0) < 0:
            return self.source.block(rows, columns)
        entries = np.empty((len(rows), len(columns)))
        loops.gather(self._rows, slots, columns, entries)
        return entries

    def dot(self, rows: Rows, coef: Floats) -> Floats:
        slots = self._slots[rows]
        product: Floats = np.zeros(len(self))
        if slots.min() < 0:
            self._store(rows[slots == -1])
            slots = self._slots[rows]
            if (absent := slots < 0).any():
                self._slots[rows[absent]] = np.minimum(slots[absent] + 1, -1)
                product = self.source.dot(rows[absent], coef[absent])
                slots, coef = slots[~absent], coef[~absent]
        loops.add_rows(self._rows, slots, coef, product)
        return product

    def _store(self, rows: Rows) -> None:
        if not 0 < len(rows) <= len(self._rows):
            return
        if self._used + len(rows) > len(self._rows):
            self._slots[self._slots >= 0], self._used = -2, 0
        start, self._used = self._used, self._used + len(rows)
        self.kernel.matrix(self.X.take(rows, axis=0), self.X, self._rows[start : self._used])
        self._slots[rows] = np.arange(start, self._used)

    def subset(self, rows: Rows) -> Gram:
        return self.source.subset(rows)

    def measure(self, coef: Floats, extended: bool = False) -> tuple[Floats, Floats]:
        return self.source.measure(coef, extended)
