"""Kernel entries kept for reuse, within a memory budget."""

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.kernels import Gaussian, Gram, loops
from tubefit.problems.kernels.functions import MANY_INPUTS
from tubefit.problems.kernels.gram import SMALL_MATRIX_ROWS, FeatureGram, StoredGram
from tubefit.problems.models import Problem

FEW_ROWS = 300  # Their whole kernel costs less than deciding which parts are needed.


def for_solving(problem: Problem, memory: float, solves: int = 1) -> Gram:
    """The problem's Gram matrix in the form that is fastest for this many solves."""
    gram, dual, n = problem.gram, problem.dual, problem.n_samples
    if isinstance(gram, StoredGram):
        return gram
    worth_storing, fits = n * n <= FEW_ROWS**2 * solves, can_store(gram, memory)
    if isinstance(gram, FeatureGram):
        return WholeGram(gram) if worth_storing and fits and n <= 4 * gram.H.shape[1] else gram
    if n <= SMALL_MATRIX_ROWS and fits:
        # A whole K costs half as much per entry, by symmetry.
        uses_half = dual.share_outside > 0.8 if problem.nu is None else problem.nu > 0.4
        if _is_cheap(gram) and solves == 1 and not uses_half:
            return LazyGram(gram)
        worth_storing = worth_storing or not dual.tube_holds_most_rows()
    return WholeGram(gram) if worth_storing and fits else CachedGram(gram, memory / 4)


def _is_cheap(gram: Gram) -> bool:
    """Whether computing an entry costs little more than fetching it."""
    return isinstance(gram.kernel, Gaussian) and gram.X.shape[1] < MANY_INPUTS


def can_store(gram: Gram, memory: float) -> bool:
    return 16 * len(gram) ** 2 <= memory


class _Kept(Gram):
    """Entries of `source`. Careful sums still go back to the data."""

    def __init__(self, source: Gram) -> None:
        vars(self).update(vars(source))
        self.source = source

    def subset(self, rows: Rows) -> Gram:
        return self.source.subset(rows)

    def measure(self, coef: Floats, extended: bool = False) -> tuple[Floats, Floats]:
        return self.source.measure(coef, extended)


class WholeGram(_Kept, StoredGram):
    def __init__(self, source: Gram) -> None:
        super().__init__(source)
        self.X = source.matrix()

    def rough(self) -> Gram:
        is_quick = len(self) <= SMALL_MATRIX_ROWS or (rough := self.source.rough()) is self.source
        return super().rough() if is_quick else rough

    def measure(self, coef: Floats, extended: bool = False) -> tuple[Floats, Floats]:
        if extended or not _is_cheap(self.source):
            return self.source.measure(coef, extended)
        return StoredGram.measure(self, coef)  # The source would compute the very same entries.


class LazyGram(_Kept, StoredGram):
    """A small Gaussian K whose rows are computed as they are used, by SMO's loop too."""

    def __init__(self, source: Gram) -> None:
        super().__init__(source)
        assert isinstance(source.kernel, Gaussian)
        self.X, self.recipe = loops.empty_gaussian(source.X, float(source.kernel.gamma))

    def rough(self) -> Gram:
        return LazyGram(self.source.rough())

    def block(self, rows: Rows, columns: Rows, out: Floats | None = None) -> Floats:
        missing_entries = np.count_nonzero(self.recipe[0][rows]) * len(self)
        if missing_entries > len(rows) * len(columns) / 2 + 2000:
            return self.source.block(rows, columns, out)
        loops.fill_rows(self.X, rows, self.recipe)
        return super().block(rows, columns, out)

    def dot(self, rows: Rows, coef: Floats) -> Floats:
        loops.fill_rows(self.X, rows, self.recipe)
        return super().dot(rows, coef)


class CachedGram(_Kept):
    """The rows that have been used. A full cache starts again."""

    def __init__(self, source: Gram, memory: float) -> None:
        super().__init__(source)
        n = len(source)
        self._memory, self._room = memory, int(memory / self.X.itemsize / n)
        self._rows = np.empty((0, n), self.X.dtype)
        self._slots = np.full(n, -1)
        self._used = 0
        self._is_cheap = _is_cheap(source)

    def rough(self) -> Gram:
        return CachedGram(self.source.rough(), self._memory) if self._is_cheap else self

    def block(self, rows: Rows, columns: Rows, out: Floats | None = None) -> Floats:
        if self._is_cheap or not self._store(rows):
            return self.source.block(rows, columns, out)
        entries = np.empty((len(rows), len(columns))) if out is None else out
        loops.gather(self._rows, self._slots[rows], columns, entries)
        return entries

    def dot(self, rows: Rows, coef: Floats) -> Floats:
        crowds_out = self._is_cheap and len(rows) > self._room / 2
        if crowds_out or not self._store(rows):
            return self.source.dot(rows, coef)
        product = np.zeros(len(self))
        loops.add_rows(self._rows, self._slots[rows], coef, product)
        return product

    def dot_once(self, rows: Rows, coef: Floats) -> Floats:
        """`dot`, for rows that will not be needed again. Fresh memory costs more than they do."""
        if not self._is_cheap:
            return self.dot(rows, coef)
        slots = self._slots[rows]
        product = self.source.dot(rows[slots < 0], coef[slots < 0]).astype(np.float64)
        loops.add_rows(self._rows, slots[slots >= 0], coef[slots >= 0], product)
        return product

    def _store(self, rows: Rows) -> bool:
        """Whether all of `rows` could be brought into the cache."""
        absent = rows[self._slots[rows] < 0]
        if self._used + len(absent) > self._room:
            if len(rows) > self._room:
                return False
            self._slots[:], self._used, absent = -1, 0, rows
        if len(absent):
            start, self._used = self._used, self._used + len(absent)
            if self._used > len(self._rows):  # Fresh memory is slow, so small solves take little.
                kept = self._rows[:start]
                room = min(8 * self._used, self._room, max(len(self), self._used))
                self._rows = np.empty((room, len(self)), kept.dtype)
                self._rows[:start] = kept
            self.kernel.matrix(self.X.take(absent, axis=0), self.X, self._rows[start : self._used])
            self._slots[absent] = np.arange(start, self._used)
        return True
