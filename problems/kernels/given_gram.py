"""K as the user supplies it, precomputed or by a function, and the check that it is a kernel."""

import hashlib
from contextlib import suppress
from time import perf_counter

import numpy as np
from scipy import linalg

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.kernels.base import Kernel, Precomputed
from tubefit.problems.kernels.gram import ArrayGram, Gram
from tubefit.problems.kernels.inputs import Inputs
from tubefit.support.linear_algebra import factorise
from tubefit.support.memory import require_memory

_DOUBLE_ERROR = 32 * EPS  # Of an entry, as a share of the largest: it is a sum, or an exponential.
_SINGLE_ERROR = 1e-6
_SINGLE_DIGITS = 9  # They are enough to write any single.
_FEWEST_DIGITS = 4  # Entries with fewer, such as whole numbers, are taken as no coarser.
_MOST_ADDED = 0.01  # Of the largest entry. More would make it another kernel.
_SAMPLE = 20  # The digits are read from this many rows and columns.
_TILE = 256  # A transposed tile of this side stays in the processor's cache.

# What each matrix that has passed needed on its diagonal, by SHA-256. A search may fit one many
# times, and hashing takes a fraction of the time of a factorisation.
_PASSED: dict[bytes, float] = {}
_REMEMBERED = 1000


class GivenGram(ArrayGram):
    """Here K is the data."""

    def __init__(self, kernel: Kernel, X: Inputs, K: Floats, added_diagonal: float) -> None:
        X = K if isinstance(kernel, Precomputed) else X
        super().__init__(kernel, X, np.maximum(K.diagonal(), 0.0), kernel.rounding(X))
        self._K, self.added_diagonal = K, added_diagonal

    @classmethod
    def checked(cls, kernel: Kernel, X: Inputs, K: Floats) -> GivenGram:
        """Takes over K, which must be symmetric and semidefinite as far as its digits can tell."""
        started, name = perf_counter(), f"{kernel.name} kernel"
        if K.shape[0] != K.shape[1]:
            raise ValueError(f"a {name} must be square, but X has shape {K.shape}")
        require_memory(K.nbytes, f"checking a {name} of {len(K):,} rows")
        largest = float(max(K.max(), -K.min()))
        rounding = len(K) * _DOUBLE_ERROR * largest
        explained = max(rounding, min(len(K) * _entry_error(K), _MOST_ADDED) * largest)
        _symmetrise(K, explained, name)
        digest = hashlib.sha256(K.data).digest()
        if (added := _PASSED.get(digest)) is None:
            added = _least_addition(K, rounding, explained, name) if largest else 0.0
            if len(_PASSED) >= _REMEMBERED:
                _PASSED.clear()
            _PASSED[digest] = added
        K.ravel()[:: len(K) + 1] += added
        gram = cls(kernel, X, K, added)
        gram.check_seconds = perf_counter() - started
        return gram

    def subset(self, rows: Rows) -> Gram:
        """Part of a semidefinite matrix is semidefinite, so it needs no check."""
        K = self.block(rows, rows)
        X = K if isinstance(self.kernel, Precomputed) else self.X[rows]
        return GivenGram(self.kernel, X, K, self.added_diagonal)


def _entry_error(K: Floats) -> float:
    """How wrong the entries may be, as a share of the largest, judged by their digits."""
    stride = max(len(K) // _SAMPLE, 1)
    sample = K[::stride, stride // 2 :: stride].ravel()
    for digits in range(_FEWEST_DIGITS, _SINGLE_DIGITS + 1):
        if all(float(f"{entry:.{digits}g}") == entry for entry in sample):
            return max(5 * 10.0**-digits, _SINGLE_ERROR)
    with np.errstate(over="ignore"):
        return _SINGLE_ERROR if (sample.astype(np.float32) == sample).all() else _DOUBLE_ERROR


def _symmetrise(K: Floats, explained: float, name: str) -> None:
    for top in range(0, len(K), _TILE):
        for left in range(top, len(K), _TILE):
            tile = K[top : top + _TILE, left : left + _TILE]
            mirror = K[left : left + _TILE, top : top + _TILE].T
            if (tile == mirror).all():
                continue
            asymmetry = abs(tile - mirror)
            i, j = np.add(np.unravel_index(asymmetry.argmax(), tile.shape), (top, left))
            if asymmetry.max() > explained:
                raise ValueError(
                    f"the {name} is not symmetric: its asymmetry is {asymmetry.max():.3g}, "
                    f"between X[{i}, {j}] = {K[i, j]:.9g} and X[{j}, {i}] = {K[j, i]:.9g}"
                )
            tile[:] = mirror[:] = (tile + mirror) / 2


def _least_addition(K: Floats, rounding: float, explained: float, name: str) -> float:
    """What the diagonal needs, to a factor of ten, for K to be semidefinite; 0 for `rounding`."""
    ladder = explained / 10.0 ** np.arange(np.log10(len(K)) + 2)[::-1]
    for added in (0.0, *ladder[ladder > rounding].tolist()):
        with suppress(np.linalg.LinAlgError):
            factorise(K.copy(), added or rounding)
            return float(added)
    lowest = linalg.eigvalsh(K, subset_by_index=(0, 0))[0]
    raise ValueError(
        f"the {name} is indefinite: it has the negative eigenvalue {lowest:.6g}, "
        f"where the rounding of its entries explains at most {explained:.1g}"
    )
