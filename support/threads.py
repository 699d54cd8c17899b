"""How the cores are used.

NumPy and SciPy each bring a BLAS thread pool. On small products and factorisations the two fight
over the cores, and one busy core slows them many times over. So BLAS is kept on one thread, and
long jobs are cut into pieces that the granted threads take in turn. The cuts depend on the job
alone, so any number of threads gives the same bits.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock, local
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

# Rough times in nanoseconds. Only their ratios matter, and no clock is ever read.
MULTIPLY_ADD = 0.06  # Inside a matrix product.
FETCH = 0.5  # One entry of a matrix too large for the processor's cache.
_PIECE = 1e6  # Long enough to repay a thread's start, and short enough to share evenly.

_this_thread = local()


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(old: list[int], new: list[int]) -> None:
    if old == new:
        return
    for library, count in zip(_libraries(), new, strict=True):
        library.set_num_threads(count)
    # Otherwise threadpoolctl would ignore every other thread for as long as this one lives.
    OpenBLASController.clear_controlling_thread()


class _OneBlasThread:
    """A context that threads may share. The last to leave restores the setting, `granted`, and
    dismisses the helper threads."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._users = 0
        self.granted: list[int] = []
        self._helpers: ThreadPoolExecutor | None = None

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self.granted = [library.get_num_threads() for library in _libraries()]
                _set_threads(self.granted, [1] * len(self.granted))
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                _set_threads([1] * len(self.granted), self.granted)
                if self._helpers is not None:
                    self._helpers.shutdown(wait=False)
                    self._helpers = None

    def helpers(self) -> ThreadPoolExecutor:
        with self._lock:
            self._helpers = self._helpers or ThreadPoolExecutor(min(self.granted) - 1)
            return self._helpers


one_blas_thread = _OneBlasThread()


def pieces(length: int, nanoseconds_each: float, multiple: int = 256) -> list[slice]:
    """Even slices of `length` items, each worth a thread and a whole `multiple` of items long."""
    count = length * nanoseconds_each // _PIECE
    if count < 2:
        return [slice(0, length)]
    step = -int(-length // (count * multiple)) * multiple
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep all of this thread's work on it, as a parallel search must for each of its workers."""
    before, _this_thread.is_alone = getattr(_this_thread, "is_alone", False), True
    try:
        with one_blas_thread:
            yield
    finally:
        _this_thread.is_alone = before


def in_parallel[Piece, Result](
    work: Callable[[Piece], Result], parts: Sequence[Piece], time: float = math.inf
) -> list[Result]:
    """`work` on each part, in order, which takes about `time` in all. It hears Ctrl-C between them.

    It uses as many threads as BLAS was granted, so OMP_NUM_THREADS and joblib limit them.
    """
    if len(parts) < 2 or time < 2 * _PIECE or getattr(_this_thread, "is_alone", False):
        return list(map(work, parts))
    with one_blas_thread:
        threads = min(*one_blas_thread.granted or [1], len(parts))
        if threads == 1:
            return list(map(work, parts))
        return _shared(work, parts, threads - 1)


def _shared[Piece, Result](
    work: Callable[[Piece], Result], parts: Sequence[Piece], helpers: int
) -> list[Result]:
    """This thread works too, so a helper that is slow to get a core holds nothing up."""
    waiting, results = deque(enumerate(parts)), {}

    def take_parts() -> None:
        _this_thread.is_alone = True
        try:
            while True:
                try:
                    index, part = waiting.popleft()
                except IndexError:
                    return
                results[index] = work(part)
        finally:
            _this_thread.is_alone = False
            waiting.clear()  # After an error or Ctrl-C, the others stop too.

    shifts = [one_blas_thread.helpers().submit(take_parts) for _ in range(helpers)]
    try:
        take_parts()
    finally:
        for shift in shifts:
            if not shift.cancel():
                shift.result()
    return [results[index] for index in range(len(parts))]
