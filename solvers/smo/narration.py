"""An SMO step in numbers and in words, for traces and lessons."""

from dataclasses import dataclass

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.dual import Dual

STEP_FIELDS = 8


@dataclass(frozen=True)
class PairStep:
    """Each of `rows` (two, or one) moved by `length` in its direction, +1 or -1.

    `rates` say how fast each move alone lowers the dual. `best_length` is their sum over the
    `curvature`. `stopped_by` says what cut the step short, if anything did: "zero" or "bound",
    which `stopped_row` reached, or "budget".
    """

    rows: tuple[int, ...]
    directions: tuple[int, ...]
    rates: tuple[float, ...]
    curvature: float
    best_length: float
    length: float
    stopped_by: str | None
    stopped_row: int | None

    @classmethod
    def of(cls, step: Floats, rows: Rows, coef: Floats, dual: Dual, intercept: float) -> PairStep:
        """From the `last_step` of `take_steps` on these rows, which led to `coef`."""
        i, j, way_i, way_j, rate_i, rate_j, curvature, length = step.tolist()
        moves = [(i, way_i, rate_i), (j, way_j, rate_j)][: 2 if way_j else 1]
        moved = tuple(int(rows[int(place)]) for place, _, _ in moves)
        best_length = (rate_i + rate_j) / curvature
        stopped_row = next((row for row in moved if abs(coef[row]) in (0, dual.bound[row])), None)
        if stopped_row is not None:
            stopped_by: str | None = "bound" if coef[stopped_row] else "zero"
        else:
            stopped_by = "budget" if length < best_length else None
        directions = tuple(int(way) for _, way, _ in moves)
        rates = tuple(rate + way * (intercept + dual.shift) for _, way, rate in moves)
        return cls(
            moved, directions, rates, curvature, best_length, length, stopped_by, stopped_row
        )

    @property
    def reason(self) -> str:
        moves = " and ".join(
            f"row {row} {'up' if way > 0 else 'down'}"
            for row, way in zip(self.rows, self.directions, strict=True)
        )
        end = {
            None: "to the lowest point on that line",
            "zero": f"until row {self.stopped_row} reaches zero",
            "bound": f"until row {self.stopped_row} reaches its bound",
            "budget": "until the budget is spent",
        }[self.stopped_by]
        return (
            f"Moving {moves} lowers the dual at a rate of {sum(self.rates):.3g}. "
            f"Go {self.length:.3g}, {end}."
        )
