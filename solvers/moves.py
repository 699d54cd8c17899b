"""The ways in which one row can move, for compiled code.

A row moves up or down, and that either grows |u_i| or shrinks it: four kinds of move.
"""

import math
from typing import Any

from tubefit.support.jit import from_bits, like, subroutine, to_bits, where

GROW_UP, SHRINK_UP, GROW_DOWN, SHRINK_DOWN = range(4)
KINDS = 4


@subroutine
def descent_rate(way: float, coef: float, residual: float, bound: float, epsilon: float) -> float:
    """How fast the dual falls as a row moves up (way = 1) or down (-1); -inf at that bound.

    `residual` is its slope less the intercept. Condition (17) says that neither rate is positive.
    """
    rate = way * residual + where(way * coef < 0, epsilon, -epsilon)
    return where(way * coef < bound, rate, -math.inf)


@subroutine
def ranked(value: Any, index: int, index_bits: int) -> Any:
    """An integer as wide as `value` and ordered as it is, with `index` in its lowest bits.

    The greatest of these tells where the greatest value is, and unlike a search it vectorises.
    Negative values come out in reverse order, unless they are first made `sortable`.
    """
    bits = to_bits(value)
    return like(bits, like(bits, bits & like(bits, ~index_bits)) | like(bits, index))


@subroutine
def sortable(value: Any) -> Any:
    """A float whose bits, as an integer, are ordered as `value` is."""
    bits = to_bits(value)
    return from_bits(value, where(bits < like(bits, 0), like(bits, ~to_bits(-value)), bits))


def index_bits(count: int) -> int:
    """A mask of the bits that `ranked` needs for this many indices."""
    return (1 << count.bit_length()) - 1
