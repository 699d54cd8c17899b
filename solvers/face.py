"""Linear systems on a face: (K_FF + diag(ridge)) x = right, for the free rows F.

A small face is factorised. On a large one, K_FF is close to G G' for a thin G, and equal to it for
a linear or ELM kernel, so Woodbury's identity applies. A solution may be inexact: the next step
starts from exact residuals and refines it.
"""

from collections.abc import Callable

import numpy as np

from tubefit.problems.arrays import Floats, Rows, blocks
from tubefit.problems.kernels import Gram
from tubefit.problems.kernels.gram import FeatureGram
from tubefit.solvers.cholesky import factorise, solve_bordered, substitute
from tubefit.solvers.run import Run
from tubefit.solvers.sketch import Sketch

Operator = Callable[[Floats], Floats]

_BORDERED_FACE, _SMALL_FACE, _LARGE_FACE = 300, 600, 1500


class FaceSolver:
    _cholesky: Floats
    _rows: Rows
    _ridge: Floats

    def __init__(self, run: Run, gram: Gram) -> None:
        self.run, self.gram = run, gram
        self.sketch = Sketch(gram, run)
        self._reuses = 0
        self._may_approximate, self._has_approximated = True, False

    def stop_approximating(self) -> bool:
        """Solve faces exactly from now on. Returns whether that is a change."""
        approximated, self._has_approximated = self._has_approximated, False
        self._may_approximate = False
        return approximated

    def solve(self, rows: Rows, ridge: Floats, right: Floats) -> Floats:
        """One solution for each row of `right`."""
        gram, n = self.gram, len(rows)
        if isinstance(gram, FeatureGram) and n > 1.5 * gram.H.shape[1]:
            return self._through_factor(gram.H, rows, ridge, right)
        if n > _BORDERED_FACE and (solved := self._through_border(rows, ridge, right)) is not None:
            return solved
        if n > _SMALL_FACE and (solved := self._through_sketch(rows, ridge, right)) is not None:
            return solved
        solved = right.copy()
        substitute(self._factor(rows, ridge), solved)
        return solved

    def _factor(self, rows: Rows, ridge: Floats) -> Floats:
        """A large face's factor serves four more times as the ridge falls; the steps refine."""
        if len(rows) <= 100:
            return factorise(self.gram.block(rows, rows), ridge)
        if self._reuses and np.array_equal(rows, self._rows) and ridge[0] <= self._ridge[0]:
            self._reuses -= 1
        else:
            self._reuses, self._cholesky = 0, np.empty((0, 0))  # Frees the old one first.
            self._cholesky = factorise(self.gram.block(rows, rows), ridge)
            self._rows, self._ridge, self._reuses = rows.copy(), ridge, 4
        return self._cholesky

    def _through_border(self, rows: Rows, ridge: Floats, right: Floats) -> Floats | None:
        """The last factor, bordered by the rows that came and went; None if they are many."""
        if not (self._reuses and self._may_approximate):
            return None
        old = self._rows
        stays, stayed = np.isin(old, rows, kind="table"), np.isin(rows, old, kind="table")
        gone, new = np.flatnonzero(~stays), rows[~stayed]
        size = len(new) + len(gone)
        if not (0 < size < len(rows) / 8 and np.array_equal(ridge[stayed], self._ridge[stays])):
            return None
        # A row that has gone gets a multiplier, which holds its entry of the solution at 0.
        border, corner = np.zeros((size, len(old))), np.zeros((size, size))
        border[np.arange(len(new), size), gone] = 1.0
        if len(new):
            border[: len(new)] = self.gram.block(new, old)
            corner[: len(new), : len(new)] = self.gram.block(new, new) + np.diag(ridge[~stayed])
        places = np.empty(len(rows), np.intp)
        places[stayed], places[~stayed] = np.flatnonzero(stays), len(old) + np.arange(len(new))
        vectors = np.zeros((len(right), len(old) + size))
        vectors[:, places] = right
        self._reuses -= 1
        return solve_bordered(self._cholesky, border, corner, vectors)[:, places]

    def _through_factor(self, G: Floats, rows: Rows, ridge: Floats, right: Floats) -> Floats:
        inverse = self._woodbury(G, rows, ridge)
        if ridge.min() > 1e-10 * len(rows) * self.gram.largest:
            return inverse(right)

        # With so small a ridge, the identity loses digits that iterating wins back.
        def multiply(vectors: Floats) -> Floats:
            padded = np.zeros((len(vectors), len(G)))
            padded[:, rows] = vectors
            return (padded @ G @ G.T)[:, rows]

        return self._conjugate_gradients(multiply, ridge, inverse, right, 8)

    def _through_sketch(self, rows: Rows, ridge: Floats, right: Floats) -> Floats | None:
        """None if a factorisation is the better way."""
        sketch, n = self.sketch, len(rows)
        fits = 8 * n * n <= self.run.memory
        # A sketch that has barely dented the kernel will not come to explain it.
        promising = n > _LARGE_FACE and sketch.left.mean() < 0.01 * self.gram.largest
        if self.run.problem.dual.squared or promising or not fits:
            importance = np.zeros(len(self.gram))
            importance[rows] = 0.3 / ridge
            # At this rank, the sketch costs a third of a factorisation.
            sketch.grow(importance, (n**3 / (9 * (len(self.gram) + n))) ** 0.5)
        left = sketch.left[rows]
        # What is left is usually spread over many directions, each small beside the ridge.
        unexplained = float((left / ridge).sum())
        if unexplained <= 4 + sketch.rank / 16 and self._may_approximate:
            self._has_approximated = True
            return self._through_factor(sketch.factor, rows, ridge + left, right)
        if fits and (n <= 2 * _LARGE_FACE or unexplained > sketch.rank * (n / 1000) ** 2):
            return None
        inverse = self._woodbury(sketch.factor, rows, ridge + left)
        if not fits:
            return self._conjugate_gradients(self._product(rows), ridge, inverse, right, 300)
        K = self.gram.block(rows, rows)
        return self._conjugate_gradients(lambda x: x @ K, ridge, inverse, right, n // 50)

    def _product(self, rows: Rows) -> Operator:
        """x -> K_FF x, without storing K_FF."""
        gram = self.gram
        pieces = [rows[piece] for piece in blocks(len(rows), len(rows))]
        return lambda vectors: np.hstack([vectors @ gram.block(rows, piece) for piece in pieces])

    def _woodbury(self, factor: Floats, rows: Rows, ridge: Floats) -> Operator:
        """x -> (G G' + diag(ridge))^-1 x, where G is these rows of `factor`, never copied whole."""
        root, rank = np.sqrt(ridge), factor.shape[1]
        pieces = list(blocks(len(rows), 16))

        def scaled(piece: slice) -> Floats:
            G = factor[rows[piece]]
            G /= root[piece, None]
            return G

        kept = (
            [scaled(piece) for piece in pieces] if 32 * len(rows) * rank < self.run.memory else []
        )
        inner = np.zeros((rank, rank))
        for G in kept or map(scaled, pieces):
            self.run.check_clock()
            inner += G.T @ G
        cholesky = factorise(inner, 1.0)

        def inverse(x: Floats) -> Floats:
            x, weights = x / root, np.zeros((len(x), rank))
            for piece, G in zip(pieces, kept or map(scaled, pieces), strict=True):
                weights += x[:, piece] @ G
            substitute(cholesky, weights)
            for piece, G in zip(pieces, kept or map(scaled, pieces), strict=True):
                x[:, piece] -= weights @ G.T
            return x / root

        return inverse

    def _conjugate_gradients(
        self, multiply: Operator, ridge: Floats, inverse: Operator, right: Floats, passes: int
    ) -> Floats:
        solved, residual, direction = np.zeros_like(right), right.copy(), np.zeros_like(right)
        goal, previous = 1e-11 * np.vecdot(right, right), np.ones(len(right))
        for _ in range(passes):
            self.run.check_clock()
            smoothed = inverse(residual)
            current = np.vecdot(residual, smoothed)
            direction = smoothed + _ratio(current, previous) * direction
            image = multiply(direction) + ridge * direction
            length = _ratio(current, np.vecdot(direction, image))
            solved += length * direction
            residual -= length * image
            previous = current
            if (np.vecdot(residual, residual) <= goal).all():
                break
        return solved


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """A column of top / bottom, with 0 where a system is already solved exactly."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom != 0)[:, None]
