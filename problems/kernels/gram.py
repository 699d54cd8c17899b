"""`Gram`: the one interface to the kernel matrix K of the training rows, and its stored forms.

The other forms compute K from the data: entry by entry in pairwise_gram.py, and through explicit
features in feature_gram.py. A caller asks questions, and need never know which form it has.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from tubefit.problems.arrays import EPS, LARGEST, Floats, Rows, blocks, greatest
from tubefit.problems.kernels import loops
from tubefit.problems.kernels.base import Kernel
from tubefit.problems.kernels.inputs import Inputs, read_only
from tubefit.problems.kernels.loops import LazyRows
from tubefit.support.memory import require_memory
from tubefit.support.threads import FETCH, in_parallel, pieces

SLOW_ENTRY = 3.0  # Nanoseconds.
_PARTS_AT_ONCE = 32  # Each holds three numbers for every column until it is added in.

Measure = tuple[Floats, Floats]
"""A carefully summed vector, and an estimate of each entry's rounding error."""


class Multiplier(NamedTuple):
    """`apply(vectors)` is vectors @ K_FF for some rows F, and takes about `time` nanoseconds."""

    apply: Callable[[Floats], Floats]
    time: float


class Gram(ABC):
    """K for the rows of X. `norms` are the roots of its diagonal, and `largest` its maximum."""

    features: Inputs | None = None
    """H, with K = H H', if the kernel has explicit features."""
    dense_features: Floats | None = None
    """The same, if H is also an array."""
    entry_time: float = FETCH
    """About how many nanoseconds an entry of a `block` takes."""
    is_stored = False
    added_diagonal = check_seconds = 0.0
    """For a matrix that the user supplied: what made it semidefinite, and the check's time."""

    def __init__(self, kernel: Kernel, X: Inputs, diagonal: Floats, rounding: float) -> None:
        self.kernel, self.X, self.rounding = kernel, read_only(X), rounding
        self.norms, self.largest = read_only(np.sqrt(diagonal)), greatest(diagonal)
        if not self.largest <= LARGEST:
            raise ValueError(f"the kernel overflows: K(x, x) reaches {self.largest:g}; scale X")

    def __len__(self) -> int:
        return len(self.norms)

    @property
    def is_slow(self) -> bool:
        """Whether entries are worth keeping, even in memory that must first be touched."""
        return self.entry_time > SLOW_ENTRY

    @property
    def note(self) -> str | None:
        """Which matrix the certificates are for, if it is not quite the one that was given."""
        if not self.added_diagonal:
            return None
        return (
            "The kernel matrix is indefinite by no more than its few digits explain, so this is "
            f"for its symmetric part with {self.added_diagonal:.1e} added to the diagonal."
        )

    @cached_property
    def fingerprints(self) -> Floats:
        """A number for each row, which equal rows share and others almost never do."""
        rows = self.X if self.features is None else self.features
        return np.asarray(rows.dot(_scattered(rows.shape[1])))

    @cached_property
    def distinct_rows(self) -> int:
        ordered = self.fingerprints.copy()
        ordered.sort()
        return 1 + len((ordered[1:] != ordered[:-1]).nonzero()[0])

    @abstractmethod
    def block(self, rows: Rows, columns: Rows, out: Floats | None = None) -> Floats:
        """K[rows][:, columns], in a new array or in `out`."""

    @abstractmethod
    def dot(self, rows: Rows, coef: Floats) -> Floats:
        """K[:, rows] @ coef, as fast as possible."""

    @abstractmethod
    def measure(self, coef: Floats) -> Measure:
        """K @ coef for a certificate: summed with care, and resting on the data alone."""

    @abstractmethod
    def subset(self, rows: Rows) -> Gram:
        """The Gram matrix of these rows alone."""

    def dot_at(self, places: Rows, rows: Rows, coef: Floats) -> Floats:
        """dot(rows, coef)[places]"""
        return self.dot(rows, coef)[places]

    def triangle(self, rows: Rows) -> Floats:
        """block(rows, rows), of which only the diagonal and what is below it need be set."""
        return self.block(rows, rows)

    def rows(self, rows: Rows, out: Floats | None = None) -> Floats:
        """K[rows]"""
        return self.block(rows, np.arange(len(self)), out)

    def matrix(self) -> Floats:
        """The whole of K, in a new array."""
        require_memory(8 * len(self) ** 2, f"the kernel matrix of {len(self):,} rows")
        return self._whole()

    def lazy_rows(self, dtype: type[np.floating]) -> LazyRows | None:
        """All of K in doubles or singles, if compiled code can have any row quickly."""
        return None

    def _whole(self) -> Floats:
        everything = np.arange(len(self))
        return self.block(everything, everything)

    def output_weights(self, coef: Floats) -> Measure:
        """w = H' coef"""
        raise TypeError(f"a {self.kernel.name} kernel has no explicit features, and so no w")

    def combine_features(self, rows: Rows, coef: Floats) -> Floats:
        """coef @ H[rows], as fast as possible."""
        raise TypeError(f"a {self.kernel.name} kernel has no dense features")

    def multiplier(self, rows: Rows, memory: float) -> Multiplier:
        """The quickest way to multiply by K[rows][:, rows] many times, in this much memory."""
        size = len(rows) ** 2
        if 8 * size <= memory:
            K = self.triangle(rows)
            return Multiplier(
                lambda vectors: np.array([blas.dsymv(1.0, K.T, v) for v in vectors]), size * FETCH
            )
        parts = [rows[part] for part in blocks(len(rows), len(rows))]
        return Multiplier(
            lambda vectors: np.hstack([vectors @ self.block(rows, part) for part in parts]),
            size * (self.entry_time + FETCH),
        )

    def stored(self) -> Gram:
        """The same K, with every entry kept."""
        return self if self.is_stored else StoredGram(self.matrix(), self)

    def cached(self, memory: float) -> Gram:
        """The same K, keeping the rows that get used if they are slow to compute."""
        return self

    def in_singles(self) -> Gram:
        """K in single precision, where that is quicker; else this same K."""
        return self

    def confirms(self, K: Floats) -> bool:
        """Whether K is this matrix, by a test on the data that is quicker than computing it."""
        return False


class KeptGram(Gram):
    """Keeps entries of `source`, to which everything that must rest on the data goes back."""

    def __init__(self, source: Gram) -> None:
        self.source, self.kernel, self.X = source, source.kernel, source.X
        self.norms, self.largest, self.rounding = source.norms, source.largest, source.rounding

    def measure(self, coef: Floats) -> Measure:
        return self.source.measure(coef)

    def subset(self, rows: Rows) -> Gram:
        return self.source.subset(rows)


class ArrayGram(Gram):
    """K held whole in an array."""

    is_stored = True
    _K: Floats

    def block(self, rows: Rows, columns: Rows, out: Floats | None = None) -> Floats:
        return _gather(self._K, rows, columns, out)

    def dot(self, rows: Rows, coef: Floats) -> Floats:
        return add_rows(self._K, rows, coef)

    def measure(self, coef: Floats) -> Measure:
        return add_rows_carefully(self._K, coef, self.rounding)

    def lazy_rows(self, dtype: type[np.floating]) -> LazyRows:
        return whole_rows(self._K if dtype is np.float64 else self._singles)

    @cached_property
    def _singles(self) -> Floats:
        K, singles = self._K, np.empty(self._K.shape, np.float32)
        in_parallel(lambda rows: np.copyto(singles[rows], K[rows]), pieces(len(K), len(K) * FETCH))
        return singles


class StoredGram(KeptGram, ArrayGram):
    """All the entries of `source`, computed once."""

    def __init__(self, K: Floats, source: Gram) -> None:
        super().__init__(source)
        self._K = K

    def subset(self, rows: Rows) -> Gram:
        return StoredGram(self.block(rows, rows), self.source.subset(rows))

    def measure(self, coef: Floats) -> Measure:
        """Kept entries are used only if the data confirms every one of them, each time."""
        if self.source.confirms(self._K):
            return ArrayGram.measure(self, coef)
        return self.source.measure(coef)


class CachedGram(KeptGram):
    """The rows of `source` that have been used, within `memory`. A full cache starts again."""

    def __init__(self, source: Gram, memory: float) -> None:
        super().__init__(source)
        n = len(source)
        self._rows: Floats = np.empty((min(int(memory / 8 / n), n), n))  # Untouched pages are free.
        self._slots: Rows = np.full(n, -1)
        self._used = 0

    def block(self, rows: Rows, columns: Rows, out: Floats | None = None) -> Floats:
        if not self._bring(rows):
            return self.source.block(rows, columns, out)
        return _gather(self._rows, self._slots[rows], columns, out)

    def dot(self, rows: Rows, coef: Floats) -> Floats:
        if not self._bring(rows):
            return self.source.dot(rows, coef)
        return add_rows(self._rows, self._slots[rows], coef)

    def _bring(self, rows: Rows) -> bool:
        """Whether all of `rows` could be brought into the cache."""
        absent = rows[self._slots[rows] < 0]
        if self._used + len(absent) > len(self._rows):
            if len(rows) > len(self._rows):
                return False
            self._slots[:], self._used, absent = -1, 0, rows
        if len(absent):
            start, self._used = self._used, self._used + len(absent)
            self.source.rows(absent, self._rows[start : self._used])
            self._slots[absent] = np.arange(start, self._used)
        return True


@lru_cache(1)
def _scattered(count: int) -> Floats:
    """Numbers of which no simple combination is zero."""
    return np.sin(np.arange(1.0, count + 1) ** 2)


def whole_rows(K: Floats) -> LazyRows:
    """A matrix that has all its rows."""
    return LazyRows(K, np.arange(len(K) + 1), K[:0], K[0, :0])


def _gather(matrix: Floats, rows: Rows, columns: Rows, out: Floats | None) -> Floats:
    """matrix[rows][:, columns]"""
    block = np.empty((len(rows), len(columns))) if out is None else out
    in_parallel(
        lambda part: loops.gather(matrix, rows[part], columns, block[part]),
        pieces(len(rows), len(columns) * FETCH),
    )
    return block


def add_rows(matrix: Floats, rows: Rows, coef: Floats) -> Floats:
    """coef @ matrix[rows]"""

    def add(part: slice) -> Floats:
        total = np.zeros(matrix.shape[1])
        loops.add_rows(matrix, rows[part], coef[part], total)
        return total

    parts = pieces(len(rows), matrix.shape[1] * FETCH)
    return add(parts[0]) if len(parts) == 1 else reduce(np.add, in_parallel(add, parts))


def add_rows_carefully(matrix: Floats, coef: Floats, rounding: float) -> Measure:
    """coef @ matrix, whose entries are each wrong by about `rounding` ulps."""
    support, width = coef.nonzero()[0], matrix.shape[1]

    def add(part: slice) -> Floats:
        sums = np.zeros((3, width))
        loops.add_rows_carefully(matrix, support[part], coef[support[part]], 0, sums)
        return sums

    return gather_sums(add, pieces(len(support), width * FETCH), rounding)


def gather_sums(sums_of: Callable[[slice], Floats], parts: list[slice], rounding: float) -> Measure:
    """The total of each part's `loops.add_rows_carefully`, each counting as one more term."""
    found = (
        sums
        for start in range(0, len(parts), _PARTS_AT_ONCE)
        for sums in in_parallel(sums_of, parts[start : start + _PARTS_AT_ONCE])
    )
    total = next(found)
    for sums in found:
        loops.add_rows_carefully(sums, np.zeros(1, np.intp), np.ones(1), 0, total)
        total[2] += sums[2]
    return total[0], sum_error(total[0], total[2], rounding)


def sum_error(total: Floats, squares: Floats, rounding: float) -> Floats:
    """Of a compensated sum, given the sum of its terms' squares. Errors are treated as random."""
    return np.asarray((2 * EPS * rounding) * np.sqrt(squares) + EPS * abs(total))
