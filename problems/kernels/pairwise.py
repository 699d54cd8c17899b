"""Kernels whose entries are computed pair by pair: Gaussian and polynomial."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from tubefit.problems.arrays import Floats, as_count, as_number, blocks
from tubefit.problems.kernels import loops
from tubefit.problems.kernels.base import Kernel
from tubefit.problems.kernels.inputs import Inputs, dense, squared_norms, variance
from tubefit.problems.kernels.points import Layout, Points
from tubefit.support.threads import in_parallel, pieces

_PIECES_WHOLE = 6  # A symmetric block of fewer pieces is best done whole, which halves its work.
_TILE_BYTES = 24_000  # A tile of points stays in the fastest cache.
_NO_COEF = np.empty(0)
MANY_INPUTS = 25  # From here on, matrix products beat the compiled Gaussian loop.
# Nanoseconds for one entry: its exponential or power; each input of a direct distance; and the
# passes over memory that a product needs and a direct distance does not.
_FUNCTION_TIME, _INPUT_TIME, _PASSES_TIME = 1.2, 0.06, 2.0


class PairwiseKernel(Kernel):
    """Its entries come from rows that are prepared once, and can then be indexed and sliced."""

    gamma: float | Literal["scale"]

    @abstractmethod
    def prepare(self, X: Inputs, like: Any = None) -> Any:
        """X, made ready to be paired with itself or with the prepared rows `like`."""

    @abstractmethod
    def entries(self, A: Any, B: Any, out: Floats | None = None) -> Floats:
        """K(a, b) for prepared rows, on one thread."""

    @abstractmethod
    def diagonal(self, X: Inputs) -> Floats:
        """K(x, x) for every row of X."""

    def sums(self, centres: Any, coef: Floats, points: Any) -> Floats:
        """`expand` for prepared rows, on one thread."""
        return self.entries(points, centres) @ coef

    def entry_time(self, points: Any) -> float:
        """About how many nanoseconds an entry takes for these prepared rows."""
        return _FUNCTION_TIME + _PASSES_TIME + float(points.layout.product_time)

    def bind(self, X: Inputs, sample_weight: Floats) -> Self:
        """gamma="scale" is scikit-learn's, with each row counted by its weight."""
        if self.gamma != "scale":
            return self
        spread = X.shape[1] * variance(X, sample_weight)
        return replace(self, gamma=1 / spread if spread > 0 else 1.0)  # type: ignore[type-var]

    def matrix(self, A: Inputs, B: Inputs) -> Floats:
        right = self.prepare(B)
        return self.block(right if A is B else self.prepare(A, right), right)

    def block(self, A: Any, B: Any, out: Floats | None = None) -> Floats:
        """`entries`, with the rows of A shared among the threads."""
        parts = pieces(len(A), len(B) * self.entry_time(B))
        if len(parts) == 1 or (A is B and len(parts) < _PIECES_WHOLE):
            return self.entries(A, B, out)
        K = np.empty((len(A), len(B)), B.dtype) if out is None else out
        in_parallel(lambda rows: self.entries(A[rows], B, K[rows]), parts)
        return K

    def expand(self, centres: Inputs, coef: Floats, X: Inputs) -> Floats:
        ready = self.prepare(centres)
        parts = pieces(X.shape[0], (len(coef) + X.shape[1]) * self.entry_time(ready))
        return np.concatenate(
            in_parallel(lambda rows: self.sums(ready, coef, self.prepare(X[rows], ready)), parts)
        )


@dataclass(frozen=True)
class Gaussian(PairwiseKernel):
    """K(x, x') = exp(-gamma |x - x'|^2). gamma="scale" is 1 / (inputs * variance of X)."""

    name: ClassVar[str] = "gaussian"
    gamma: float | Literal["scale"] = 1.0

    def __post_init__(self) -> None:
        if self.gamma != "scale":
            vars(self)["gamma"] = as_number("gamma", self.gamma)

    def prepare(self, X: Inputs, like: Any = None) -> Floats | Points:
        """Few inputs stay an array, padded with zeros, for the loop that takes differences."""
        rows, inputs = X.shape
        if inputs >= MANY_INPUTS:
            return Points.of(X, Layout(X, centred=True) if like is None else like.layout)
        padded = np.zeros((rows, inputs + -inputs % loops.INPUTS_PER_PASS))
        padded[:, :inputs] = dense(X)
        return padded

    def entries(self, A: Any, B: Any, out: Floats | None = None) -> Floats:
        if isinstance(A, Points):
            return self._from_products(A, B, out)
        K = np.empty((len(A), len(B)), B.dtype) if out is None else out
        self._from_differences(A, _NO_COEF, B, K)
        return K

    def sums(self, centres: Any, coef: Floats, points: Any) -> Floats:
        if isinstance(centres, Points):
            return super().sums(centres, coef, points)
        values = np.zeros((1, len(points)), points.dtype)
        self._from_differences(centres, np.array(coef, np.float64), points, values)
        return np.asarray(values[0])

    def lower_triangle(self, points: Floats) -> Floats:
        """`entries` of points that are an array with themselves, unset above the diagonal."""
        K = np.empty((len(points), len(points)), points.dtype)
        self._from_differences(points, _NO_COEF, points, K, lower=True)
        return K

    def entry_time(self, points: Any) -> float:
        if isinstance(points, Points):
            return super().entry_time(points)
        return _FUNCTION_TIME + _INPUT_TIME * int(points.shape[1])

    def diagonal(self, X: Inputs) -> Floats:
        return np.ones(X.shape[0])

    def rounding(self, X: Inputs) -> float:
        return 1.0 if X.shape[1] < MANY_INPUTS else loops.CANCELLATION

    def _from_differences(
        self, centres: Floats, coef: Floats, points: Floats, out: Floats, lower: bool = False
    ) -> None:
        if centres.shape[1] != points.shape[1]:  # The compiled loop does not check its indices.
            raise ValueError("rows with different numbers of inputs have no distance")
        strip = (points.shape[1] + 3) * loops.LANES
        scratch = np.zeros(strip * (_TILE_BYTES // (strip * out.itemsize)), out.dtype)
        loops.gaussian(
            centres, points, out.dtype.type(-float(self.gamma)), coef, lower, scratch, out
        )

    def _from_products(self, A: Points, B: Points, out: Floats | None) -> Floats:
        """By |a - b|^2 = |a|^2 + |b|^2 - 2 a . b, except for the pairs where that cancels."""
        K, gamma = A.products(B, out), float(self.gamma)
        if loops.gaussian_of_products(K, A.squares, B.squares, gamma):
            rows, columns = np.divmod(np.flatnonzero(K < 0), len(B))
            for pairs in blocks(len(rows), A.common.shape[1]):
                distances = A.distances(rows[pairs], B, columns[pairs])
                K[rows[pairs], columns[pairs]] = np.exp(-gamma * distances)
        return K


@dataclass(frozen=True)
class Polynomial(PairwiseKernel):
    """K(x, x') = (gamma x . x' + coef0)^degree"""

    name: ClassVar[str] = "polynomial"
    degree: int = 3
    gamma: float | Literal["scale"] = 1.0
    coef0: float = 1.0

    def __post_init__(self) -> None:
        as_count("degree", self.degree, low=0)
        if self.gamma != "scale":
            as_number("gamma", self.gamma)
        if as_number("coef0", self.coef0, low=-np.inf) < 0:
            raise ValueError(f"coef0 = {self.coef0} makes the kernel indefinite: it must be >= 0")

    def prepare(self, X: Inputs, like: Any = None) -> Points:
        return Points.of(X, Layout(X, centred=False) if like is None else like.layout)

    def entries(self, A: Any, B: Any, out: Floats | None = None) -> Floats:
        return self._raise(A.products(B, out))

    def diagonal(self, X: Inputs) -> Floats:
        return np.asarray(self._raise(squared_norms(X)[None])[0])

    def rounding(self, X: Inputs) -> float:
        return 1.0 + self.degree

    def _raise(self, products: Floats) -> Floats:
        bits = np.array([bit == "1" for bit in f"{self.degree:b}"])
        base = np.empty(products.shape[1])
        loops.polynomial_of_products(products, float(self.gamma), float(self.coef0), bits, base)
        return products
