"""Systems G G' + diag(ridge) with few columns in G, by Woodbury's identity."""

from tubefit.problems.arrays import Floats, Rows, greatest, least
from tubefit.solvers.run import Run
from tubefit.support.linear_algebra import ChosenRows, factorise, substitute
from tubefit.support.threads import FETCH, MULTIPLY_ADD


def woodbury_time(rows: int, rank: int) -> float:
    return rank * (rows * (4 * FETCH + MULTIPLY_ADD * rank / 2) + MULTIPLY_ADD * rank * rank / 6)


class Woodbury:
    """G is these `rows` of `factor`."""

    def __init__(self, run: Run, factor: Floats, rows: Rows, ridge: Floats) -> None:
        self._G, self._ridge, self._least = ChosenRows(factor, rows), ridge, least(ridge)
        self._shares = self._least / ridge
        weights = None if greatest(ridge) == self._least else self._shares
        self._cholesky = factorise(self._G.square(weights, between=run.check_clock), self._least)

    def solve(self, right: Floats, shift: Floats | None = None) -> Floats:
        """(G G' + diag(ridge))^-1 times each row of `right`, the first of them less G shift.

        G shift may be huge, and nearly all undone by the solution. So it is never formed.
        """
        images = self._G.combine(right * self._shares)
        if shift is not None:
            images[0] += self._least * shift
        return (right - self._G.apply(substitute(self._cholesky, images))) / self._ridge
