"""The exact test of linear inequalities agrees with a linear program."""

from itertools import product

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from tubefit.lessons.inequalities import possible

VARIABLES = sympy.symbols("x y z", real=True)
inequalities = st.tuples(st.lists(st.integers(-2, 2), min_size=4, max_size=4), st.booleans())


def relation(row, strict):
    value = sympy.sympify(np.dot(row, [*VARIABLES, 1]))
    return value > 0 if strict else value >= 0


def has_a_point(system):
    """Maximise the margin by which the strict inequalities hold."""
    A = [[*np.negative(row[:3]), strict] for row, strict in system]
    bounds = [(None, None)] * 3 + [(None, 1)]
    best = linprog([0, 0, 0, -1], A, [row[3] for row, _ in system], bounds=bounds)
    return best.success and best.x[3] > 1e-7


@given(
    st.lists(inequalities, min_size=3, max_size=6),
    st.lists(st.tuples(inequalities, inequalities), max_size=2),
)
def test_against_linear_programs(required, choices):
    conditions = [relation(*each) for each in required]
    conditions += [relation(*either) | relation(*other) for either, other in choices]
    expected = any(has_a_point([*required, *chosen]) for chosen in product(*choices))
    assert possible(*conditions) == expected


def test_a_boundary_counts_only_if_it_is_included():
    x, y, _ = VARIABLES
    assert possible(x >= y, y >= x)
    assert not possible(x > y, y >= x)
    with pytest.raises(NotImplementedError, match="not linear"):
        possible(x * y > 0)
