"""How the cores are used.

NumPy and SciPy each bring a BLAS thread pool. On the small products and factorisations made here
the two fight over the cores, and one busy core slows them many times over, so BLAS is kept on one
thread. Long kernel passes use the threads instead, in pieces that give the same bits on any thread.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController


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
    """A context that threads may share. The last to leave restores the setting, `granted`."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._users = 0
        self.granted: list[int] = []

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


one_blas_thread = _OneBlasThread()


def in_pieces(work: Callable[[int, int], None], length: int, cost_per_row: int) -> None:
    """Run compiled `work(begin, end)` over `length` rows, in pieces of whole tiles of 256.

    The pieces are short enough to hear Ctrl-C between. Whatever limits BLAS threads, such as
    OMP_NUM_THREADS or joblib, limits these too.
    """
    step = 256 * (1 + 2**15 // (cost_per_row + 1))
    if length <= 2 * step:
        work(0, length)
        return
    begins = range(0, length, step)
    ends = [*begins[1:], length]
    with one_blas_thread:
        threads = min(one_blas_thread.granted, default=1)
    with ThreadPoolExecutor(threads) as pool:
        list(map(work, begins, ends) if threads == 1 else pool.map(work, begins, ends))
