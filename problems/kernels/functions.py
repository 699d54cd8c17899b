"""Kernels. Each evaluates in the precision of its arguments: single, double or long double."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

import numpy as np

from tubefit.problems import double_double
from tubefit.problems.arrays import Floats, as_array, as_count, as_number, blocks
from tubefit.problems.kernels import loops
from tubefit.support.memory import require_memory
from tubefit.support.threads import in_pieces

ACTIVATIONS = ("sigmoid", "sin", "hardlim", "exp")
MANY_INPUTS = 48  # From here on, matrix products beat the compiled Gaussian loops.
_MAX_PRODUCT = 8.0


class Kernel(ABC):
    """K(x, x'), an inner product of features."""

    name: ClassVar[str]

    def bind(self, X: Floats, sample_weight: Floats) -> Self:
        """This kernel with everything that depends on the training data settled."""
        return self

    @abstractmethod
    def matrix(self, A: Floats, B: Floats, out: Floats | None = None) -> Floats:
        """K(a, b) for every row a of A and b of B."""

    @abstractmethod
    def diagonal(self, X: Floats) -> Floats:
        """K(x, x) for every row of X."""

    def expand(self, centres: Floats, coef: Floats, X: Floats) -> Floats:
        """sum_j coef[j] K(centres[j], x) for every row of X, in blocks."""
        values = np.empty(len(X))
        for block in blocks(len(X), min(len(centres), 256)):
            values[block] = self.matrix(X[block], centres) @ coef
        return values

    def rounding(self, X: Floats) -> float:
        """The typical rounding error of a computed entry or feature, in ulps."""
        return 1.0


class FeatureKernel(Kernel):
    """A kernel whose features h(x) are explicit, so that K = H H'."""

    @abstractmethod
    def features(self, X: Floats) -> Floats:
        """H, with one row h(x) for every row of X."""

    def matrix(self, A: Floats, B: Floats, out: Floats | None = None) -> Floats:
        return np.matmul(self.features(A), self.features(B).T, out=out)

    def diagonal(self, X: Floats) -> Floats:
        return np.asarray(np.square(self.features(X)).sum(axis=1))


@dataclass(frozen=True)
class Linear(FeatureKernel):
    """K(x, x') = x . x'"""

    name: ClassVar[str] = "linear"

    def features(self, X: Floats) -> Floats:
        return X


@dataclass(frozen=True, eq=False)
class RandomFeatures(FeatureKernel):
    """The ELM kernel: h_j(x) = G(p_j . x + q_j), and K = H H', not divided by `n_hidden`.

    `weights` (inputs x n_hidden) holds the p_j and `biases` the q_j. Unless they are given, they
    are drawn from `seed`, uniformly on (-1, 1) and (0, 1).
    """

    name: ClassVar[str] = "elm"
    n_hidden: int = 1000
    activation: str = "sigmoid"
    seed: int = 0
    weights: Floats | None = field(default=None, repr=False)
    biases: Floats | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        as_count("n_hidden", self.n_hidden)
        as_count("seed", self.seed, low=0)
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"activation must be one of {ACTIVATIONS}, got {self.activation!r}")
        if self.weights is None and self.biases is None:
            return
        weights, biases = as_array("weights", self.weights, 2), as_array("biases", self.biases, 1)
        if weights.shape[1] != len(biases):
            raise ValueError(f"weights has {weights.shape[1]} columns for {len(biases)} biases")
        vars(self).update(weights=weights, biases=biases, n_hidden=len(biases))

    def _identity(self) -> tuple[object, ...]:
        layer = (None if part is None else part.tobytes() for part in (self.weights, self.biases))
        return self.n_hidden, self.activation, self.seed, *layer

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RandomFeatures) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def hidden_layer(self, n_inputs: int) -> tuple[Floats, Floats]:
        """The weights and biases for data with `n_inputs` columns."""
        if self.weights is None or self.biases is None:
            require_memory(8 * (n_inputs + 1) * self.n_hidden, f"{self.n_hidden:,} hidden nodes")
            random = np.random.default_rng(self.seed)
            return random.uniform(-1, 1, (n_inputs, self.n_hidden)), random.random(self.n_hidden)
        if len(self.weights) != n_inputs:
            raise ValueError(f"weights has {len(self.weights)} rows, but X has {n_inputs} columns")
        return self.weights, self.biases

    def bind(self, X: Floats, sample_weight: Floats) -> Self:
        weights, biases = self.hidden_layer(X.shape[1])
        return replace(self, weights=weights, biases=biases)

    def features(self, X: Floats) -> Floats:
        size = f"{len(X):,} rows of {self.n_hidden:,} hidden nodes"
        require_memory(X.itemsize * len(X) * self.n_hidden, size)
        layer = np.vstack(self.hidden_layer(X.shape[1]))
        inputs = np.column_stack([X, np.ones(len(X))])
        H = np.empty((len(X), self.n_hidden), X.dtype)
        with np.errstate(over="ignore"):
            for block in blocks(*H.shape):
                self._activate(np.matmul(inputs[block], layer, out=H[block]))
        return H

    def _activate(self, z: Floats) -> None:
        match self.activation:
            case "sigmoid":
                np.exp(np.negative(z, out=z), out=z)
                np.divide(1.0, np.add(z, 1.0, out=z), out=z)
            case "sin":
                np.sin(z, out=z)
            case "hardlim":
                np.greater_equal(z, 0.0, out=z)
            case "exp":
                if z.min() < -115:
                    raise ValueError(
                        f"the exp activation overflows: a hidden node's input is {z.min():.3g}; "
                        "scale X, for example to [0, 1]"
                    )
                np.exp(np.negative(z, out=z), out=z)

    def rounding(self, X: Floats) -> float:
        if self.activation == "hardlim":  # Exact, but many features are equal and err alike.
            return 1.0 + math.sqrt(self.n_hidden) / 4
        # The activation inherits the absolute error of p . x.
        return 1.0 + 0.25 * float(np.sqrt(np.square(X).sum(axis=1).max()))


def _scale_gamma(X: Floats, sample_weight: Floats) -> float:
    """scikit-learn's "scale", with each row counted by its weight."""
    share = np.repeat(sample_weight / (sample_weight.sum() * X.shape[1]), X.shape[1])
    centred = X.ravel() - X[sample_weight.argmax(), 0]  # So that a constant X gives exactly 0.
    centred -= (share * centred).sum()
    variance = float((share * centred * centred).sum())
    return 1 / (X.shape[1] * variance) if variance > 0 else 1.0


@dataclass(frozen=True)
class Gaussian(Kernel):
    """K(x, x') = exp(-gamma |x - x'|^2). gamma="scale" is 1 / (inputs * variance of X)."""

    name: ClassVar[str] = "gaussian"
    gamma: float | Literal["scale"] = 1.0

    def __post_init__(self) -> None:
        if self.gamma != "scale":
            vars(self)["gamma"] = as_number("gamma", self.gamma)

    def bind(self, X: Floats, sample_weight: Floats) -> Self:
        return type(self)(_scale_gamma(X, sample_weight)) if self.gamma == "scale" else self

    def matrix(self, A: Floats, B: Floats, out: Floats | None = None) -> Floats:
        if A.dtype == np.longdouble != np.float64:
            high, low = np.zeros((2, len(A), len(B)))
            centres, inputs = (np.ascontiguousarray(side, np.float64) for side in (A, B.T))
            double_double.gaussian_matrix(centres, inputs, self._gamma_for(A, B), high, low)
            return np.add(high, low, dtype=np.longdouble)
        K = np.empty((len(A), len(B)), A.dtype) if out is None else out
        gamma = self._gamma_for(A, B)
        if not (A.shape[1] >= MANY_INPUTS and self._fill_by_products(A, B, K)):

            def fill(begin: int, end: int) -> None:
                loops.gaussian_matrix(A, B, gamma, A is B, begin, end, K)

            in_pieces(fill, len(B), A.size)
        return K

    def _fill_by_products(self, A: Floats, B: Floats, K: Floats) -> bool:
        """Use |a - b|^2 = |a|^2 + |b|^2 - 2 a . b, unless that would cancel digits."""
        if K.size == 0:
            return False
        centre, gamma = B.mean(axis=0), float(self.gamma)
        A, B = A - centre, B - centre
        left, right = gamma * np.vecdot(A, A), gamma * np.vecdot(B, B)
        if max(left.max(), right.max()) > _MAX_PRODUCT:
            return False
        for rows in blocks(len(A), 256):
            exponent = np.matmul(2 * gamma * A[rows], B.T, out=K[rows])
            exponent -= left[rows, None] + right
            np.exp(exponent, out=exponent)
        return True

    def diagonal(self, X: Floats) -> Floats:
        return np.ones(len(X))

    def expand(self, centres: Floats, coef: Floats, X: Floats) -> Floats:
        if X.shape[1] >= MANY_INPUTS:
            return super().expand(centres, coef, X)
        values, gamma = np.zeros(len(X), X.dtype), self._gamma_for(centres, X)

        def add(begin: int, end: int) -> None:
            loops.gaussian_sum(centres, coef, X[begin:end], gamma, values[begin:end])

        in_pieces(add, len(X), centres.size)
        return values

    def rounding(self, X: Floats) -> float:
        return 1.0 if X.shape[1] < MANY_INPUTS else _MAX_PRODUCT

    def _gamma_for(self, A: Floats, B: Floats) -> float:
        if A.shape[1] != B.shape[1]:  # The compiled loops do not check their indices.
            raise ValueError(f"rows of {A.shape[1]} and {B.shape[1]} inputs have no distance")
        return float(self.gamma)


@dataclass(frozen=True)
class Polynomial(Kernel):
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

    def bind(self, X: Floats, sample_weight: Floats) -> Self:
        return (
            replace(self, gamma=_scale_gamma(X, sample_weight)) if self.gamma == "scale" else self
        )

    def matrix(self, A: Floats, B: Floats, out: Floats | None = None) -> Floats:
        K = np.empty((len(A), len(B)), A.dtype) if out is None else out
        for block in blocks(*K.shape):
            K[block] = self._power(A[block] @ B.T)
        return K

    def diagonal(self, X: Floats) -> Floats:
        return self._power(np.square(X).sum(axis=1))

    def _power(self, base: Floats) -> Floats:
        base *= float(self.gamma)
        base += self.coef0
        # Repeated squaring is many times faster than pow().
        power = np.ones_like(base)
        with np.errstate(over="ignore"):
            for bit in f"{self.degree:b}":
                power *= power
                if bit == "1":
                    power *= base
        return power

    def rounding(self, X: Floats) -> float:
        return 1.0 + self.degree


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X is the kernel matrix itself. To predict, pass K(new rows, training rows)."""

    name: ClassVar[str] = "precomputed"

    def matrix(self, A: Floats, B: Floats, out: Floats | None = None) -> Floats:
        raise TypeError("a precomputed kernel has no formula to evaluate")

    def diagonal(self, X: Floats) -> Floats:
        return np.maximum(X.diagonal(), 0.0)


KERNELS: dict[str, type[Kernel]] = {
    kernel.name: kernel for kernel in (RandomFeatures, Gaussian, Linear, Polynomial, Precomputed)
}
