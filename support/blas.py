"""BLAS on parts of matrices, in place, and without Python's lock.

NumPy cannot add a product to a matrix without a temporary. SciPy's wrappers copy any part that is
not contiguous, and keep other threads waiting. So these call SciPy's BLAS through its C interface.
To BLAS, each of these arrays is its own transpose.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]

# SciPy may be built for integers of 32 or 64 bits. numba runs only on little-endian machines, where
# a pointer to the wider serves for both.
_C_TYPES: dict[type, Any] = {bytes: ctypes.c_char, int: ctypes.c_int64, float: ctypes.c_double}


def add_product(out: Array, weight: float, A: Array, B: Array) -> None:
    """out += weight * A' B"""
    (rows, columns), depth = out.shape, len(A)
    assert A.shape == (depth, rows)
    assert B.shape == (depth, columns)
    _call("dgemm", b"N", b"T", columns, rows, depth, float(weight), B, A, 1.0, out)


def solve_transposed(upper: Array, out: Array) -> None:
    """out = (upper')^-1 out, reading only the upper triangle."""
    assert upper.shape == (len(out), len(out))
    _call("dtrsm", b"R", b"L", b"T", b"N", out.shape[1], len(out), 1.0, upper, out)


def _call(name: str, *arguments: bytes | int | float | Array) -> None:
    """Fortran takes everything by reference, and a matrix with the distance between its rows."""
    references: list[Any] = []
    for given in arguments:
        if isinstance(given, np.ndarray):
            assert given.dtype == np.float64
            assert given.strides[1] == given.itemsize
            step = max(given.strides[0] // given.itemsize, given.shape[1], 1)
            references += ctypes.c_void_p(given.ctypes.data), ctypes.byref(_C_TYPES[int](step))
        else:
            references.append(ctypes.byref(_C_TYPES[type(given)](given)))
    _routine(name)(*references)


@cache
def _routine(name: str) -> Any:
    return ctypes.CFUNCTYPE(None)(get_cython_function_address("scipy.linalg.cython_blas", name))
