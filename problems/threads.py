"""Keeps BLAS on one thread while tubefit works.

NumPy and SciPy each bring a thread pool. On the small products and factorisations made here the two
fight over the cores, and one busy core slows them many times over.
"""

from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _OneBlasThread:
    """A context that threads may share: the last to leave restores the user's setting."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._users = 0
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._before = [library.get_num_threads() for library in _libraries()]
                for library in _libraries():
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                for library, count in zip(_libraries(), self._before, strict=True):
                    library.set_num_threads(count)


one_blas_thread = _OneBlasThread()
