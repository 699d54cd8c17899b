"""Kernels with explicit features, K = H H': linear, and the ELM's hidden layer."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from tubefit.problems.arrays import LARGEST, Floats, as_array, as_count, as_number, blocks
from tubefit.problems.kernels import loops
from tubefit.problems.kernels.base import Kernel
from tubefit.problems.kernels.inputs import Inputs, dense, squared_norms
from tubefit.support.memory import require_memory
from tubefit.support.threads import in_parallel, one_blas_thread, pieces

ACTIVATIONS = ("sigmoid", "sin", "hardlim", "exp")
_ACTIVATION_TIME = 8.0  # Nanoseconds.


class FeatureKernel(Kernel):
    """A kernel whose features h(x) are explicit."""

    @abstractmethod
    def features(self, X: Inputs) -> Inputs:
        """H, with one row h(x) for every row of X."""

    def matrix(self, A: Inputs, B: Inputs) -> Floats:
        return dense(self.features(A) @ self.features(B).T)


@dataclass(frozen=True)
class Linear(FeatureKernel):
    """K(x, x') = x . x'"""

    name: ClassVar[str] = "linear"

    def features(self, X: Inputs) -> Inputs:
        return X


@dataclass(frozen=True, eq=False)
class RandomFeatures(FeatureKernel):
    """The ELM kernel: h_j(x) = G(p_j . x + q_j), and K = H H', not divided by `n_hidden`.

    `weights` (inputs x n_hidden) holds the p_j and `biases` the q_j. Unless they are given, they
    are drawn from `seed`, uniformly on (-1, 1) and (0, 1), and multiplied by `weight_scale`.
    """

    name: ClassVar[str] = "elm"
    n_hidden: int = 1000
    activation: str = "sigmoid"
    seed: int = 0
    weights: Floats | None = field(default=None, repr=False)
    biases: Floats | None = field(default=None, repr=False)
    weight_scale: float = 1.0

    def __post_init__(self) -> None:
        as_count("n_hidden", self.n_hidden)
        as_count("seed", self.seed, low=0)
        as_number("weight_scale", self.weight_scale)
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"activation must be one of {ACTIVATIONS}, got {self.activation!r}")
        if self.weights is None and self.biases is None:
            return
        weights, biases = as_array("weights", self.weights, 2), as_array("biases", self.biases, 1)
        if weights.shape[1] != len(biases):
            raise ValueError(f"weights has {weights.shape[1]} columns for {len(biases)} biases")
        weights.flags.writeable = biases.flags.writeable = False
        vars(self).update(weights=weights, biases=biases, n_hidden=len(biases))

    def _identity(self) -> tuple[object, ...]:
        layer = (None if part is None else part.tobytes() for part in (self.weights, self.biases))
        return self.n_hidden, self.activation, self.seed, self.weight_scale, *layer

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RandomFeatures) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def hidden_layer(self, n_inputs: int) -> tuple[Floats, Floats]:
        """The weights and biases for data with `n_inputs` columns."""
        if self.weights is None or self.biases is None:
            require_memory(8 * (n_inputs + 1) * self.n_hidden, f"{self.n_hidden:,} hidden nodes")
            random = np.random.default_rng(self.seed)
            weights = random.uniform(-1, 1, (n_inputs, self.n_hidden))
            return self.weight_scale * weights, self.weight_scale * random.random(self.n_hidden)
        if len(self.weights) != n_inputs:
            raise ValueError(f"weights has {len(self.weights)} rows, but X has {n_inputs} columns")
        return self.weights, self.biases

    def bind(self, X: Inputs, sample_weight: Floats) -> Self:
        weights, biases = self.hidden_layer(X.shape[1])
        return replace(self, weights=weights, biases=biases)

    def features(self, X: Inputs) -> Floats:
        rows, inputs = X.shape
        require_memory(8 * rows * self.n_hidden, f"{rows:,} rows of {self.n_hidden:,} hidden nodes")
        weights, biases = self.hidden_layer(inputs)
        H = np.empty((rows, self.n_hidden))

        def fill(piece: slice) -> None:
            for block in blocks(len(H[piece]), self.n_hidden):
                part, z = X[piece][block], H[piece][block]
                if isinstance(part, np.ndarray):
                    np.matmul(part, weights, out=z)
                else:
                    z[:] = part @ weights
                self._activate(np.add(z, biases, out=z))

        with one_blas_thread:
            in_parallel(fill, pieces(rows, self.n_hidden * _ACTIVATION_TIME))
        return H

    def _activate(self, z: Floats) -> None:
        match self.activation:
            case "sigmoid":
                loops.sigmoid(z.ravel())
            case "sin":
                np.sin(z, out=z)
            case "hardlim":
                np.greater_equal(z, 0.0, out=z)
            case "exp":
                if z.min() < -math.log(LARGEST) / 2:
                    raise ValueError(
                        f"the exp activation overflows: a hidden node's input is {z.min():.3g}; "
                        "scale X, for example to [0, 1]"
                    )
                np.exp(np.negative(z, out=z), out=z)

    def rounding(self, X: Inputs) -> float:
        if self.activation == "hardlim":  # Exact, but many features are equal and err alike.
            return 1.0 + math.sqrt(self.n_hidden) / 4
        # The activation inherits the absolute error of p . x + q, at a slope of about a quarter.
        weights, biases = self.hidden_layer(X.shape[1])
        size = abs(weights).max() * math.sqrt(squared_norms(X).max()) + abs(biases).max()
        return max(0.75 + 0.25 * float(size), 1.0)
