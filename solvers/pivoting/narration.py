"""A pivot in words, for traces."""

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.solvers.pivoting.steps import (
    BASIC,
    BUDGET,
    GRADIENT,
    HIGH,
    LOW,
    SIGN,
    SLACKS,
    SUM,
    VALUE,
)


def narrate(
    rows: Rows, mover: int, before: Floats, after: Floats, fixed_epsilon: float
) -> tuple[str, list[int], list[int]]:
    """The reason for the step between two states, the rows it freed and the rows it fixed."""
    row, value = int(rows[mover]), before[VALUE, mover]
    epsilon = fixed_epsilon + before[GRADIENT, BUDGET]
    is_freed = mover >= SLACKS and value in (0, before[LOW, mover], before[HIGH, mover])
    if mover == BUDGET:
        start = "The budget's multiplier, epsilon, is negative: spend less than the budget."
    elif is_freed:
        turned = before[SIGN, mover] != after[SIGN, mover]
        violation = abs(before[GRADIENT, mover]) - 2 * epsilon * turned
        state = "is at its bound yet short of" if value else "has u = 0 yet lies beyond"
        start = f"Row {row} {state} the tube's edge by {violation:.3g}, against (17): free it."
    else:
        start = f"Row {row} is free, but not yet on the tube's edge."

    blockers = np.flatnonzero(before[BASIC] > after[BASIC]).tolist()
    fixed = []
    if blockers == [SUM]:
        end = "It cannot move while sum u = 0 holds, so it sets the intercept instead."
    elif blockers == [BUDGET]:
        end = "Solve (22); the step stops where the budget is spent, so the tube can open."
    elif blockers:
        fixed = [int(rows[blockers[0]])]
        end = f"Solve (22); the step stops where row {fixed[0]} meets a bound and is fixed."
    elif after[BASIC, mover]:
        end = "Solve (22); the whole step fits in the box, and ends at this face's minimum."
    elif mover == BUDGET:
        end = "Solve (22); the step stops where the budget is spent again."
    else:
        fixed = [row]
        end = "Solve (22); the row meets a bound before it reaches the edge, and is fixed there."
    return f"{start} {end}", [row] * is_freed, fixed
