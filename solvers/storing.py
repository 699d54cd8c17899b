"""When the kernel's entries are kept, within the memory budget."""

from functools import lru_cache
from time import monotonic

import numpy as np

from tubefit.problems.dual import Dual
from tubefit.problems.kernels import Gram
from tubefit.solvers.run import Run
from tubefit.support.memory import SURELY_FITS, available_memory

FEW_ROWS = 300  # Their whole kernel costs less than deciding which parts are needed.
CACHE_ROWS = 1100  # Their whole kernel stays in the processor's cache.
_BYTES_PER_ENTRY = 10  # A double, and room for the blocks that are copied out.
_ROWS_PER_FEATURE = 4  # H is read twice for a product, and K needs building and factorising.
_DEAR_ROWS_PER_FEATURE = 1.5  # Beyond this, Woodbury's identity solves a face without its block.
_SAMPLE = 64  # Rows enough to tell a flat spectrum from a steep one.
# Where fewer rows than this share are support vectors, most of the kernel is never needed.
_FEW_SUPPORT_VECTORS = 0.25


def usable_memory(budget: float, rows: int) -> float:
    """The budget; or half of the free memory, if a problem of this size could run out of that."""
    if min(budget, _BYTES_PER_ENTRY * rows**2) < SURELY_FITS:
        return budget
    return min(budget, _recently_available(int(monotonic())) / 2)


@lru_cache(1)
def _recently_available(second: int) -> int:
    """Asking takes as long as some solves do."""
    return available_memory()


def at_the_start(gram: Gram, memory: float, solves: int = 1) -> Gram:
    """K stored if it is small for this many solves, and otherwise with its slow rows cached."""
    n = len(gram)
    is_small = n * n <= FEW_ROWS**2 * solves and _fits(gram, memory)
    if is_small and not is_thin(gram, n) and (solves > 1 or gram.features is not None):
        return gram.stored()
    return gram.cached(memory / 2)


def store_if_it_pays(run: Run) -> None:
    """By symmetry, the whole of K costs as much as half of its rows."""
    gram, source = run.point.gram, run.problem.gram
    if gram.is_stored or not _fits(gram, run.options.memory):
        return
    if gram.features is not None:
        pays = is_better_stored(run)
    else:
        # Under "auto", SMO computes quick rows as it needs them, and little else needs them again.
        dual, n = run.problem.dual, len(gram)
        is_reused = run.options.method != "auto"
        is_needed = n <= FEW_ROWS or not tube_holds_most_rows(dual)
        pays = is_needed and (source.is_slow or (is_reused and n <= CACHE_ROWS))
    if pays:
        _store(run)


def store_if_features_are_dear(run: Run) -> None:
    """With as many features as rows, all of K costs little more than one large face's block."""
    gram, H = run.point.gram, run.point.gram.dense_features
    is_dear = H is not None and len(gram) <= _DEAR_ROWS_PER_FEATURE * H.shape[1]
    if is_dear and _fits(gram, run.options.memory):
        _store(run)


def _store(run: Run) -> None:
    run.point.gram = run.ledger.gram = run.problem.gram.stored()


def is_thin(gram: Gram, rows: int) -> bool:
    """Whether there are so few features that K is quicker to apply to these rows than to store."""
    return gram.features is not None and rows > _ROWS_PER_FEATURE * gram.features.shape[1]


def is_better_stored(run: Run) -> bool:
    """Whether K fits, and many dense features make its rows near orthogonal, to suit SMO."""
    gram = run.point.gram
    if gram.dense_features is None or gram.dense_features.shape[1] < len(gram):
        return False
    if not _fits(gram, run.options.memory):
        return False
    rows = np.arange(0, len(gram), max(len(gram) // _SAMPLE, 1))
    K = gram.block(rows, rows)
    K += K.mean() - K.mean(axis=0) - K.mean(axis=1)[:, None]  # A shared offset does no harm.
    # The ratio counts the eigenvalues that matter.
    return bool(K.trace() ** 2 > len(rows) / 2 * np.vdot(K, K))


def tube_holds_most_rows(dual: Dual) -> bool:
    return dual.budget is None and dual.share_outside < _FEW_SUPPORT_VECTORS


def _fits(gram: Gram, memory: float) -> bool:
    return _BYTES_PER_ENTRY * len(gram) ** 2 <= memory
