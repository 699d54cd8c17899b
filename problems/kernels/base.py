"""What every kernel offers, and the two kernels whose entries the user supplies."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from tubefit.problems.arrays import Floats, as_array, blocks
from tubefit.problems.kernels.inputs import Inputs


class Kernel(ABC):
    """K(x, x'), an inner product of features."""

    name: ClassVar[str]

    def bind(self, X: Inputs, sample_weight: Floats) -> Self:
        """This kernel with everything that depends on the training data settled."""
        return self

    @abstractmethod
    def matrix(self, A: Inputs, B: Inputs) -> Floats:
        """K(a, b) for every row a of A and b of B."""

    def expand(self, centres: Inputs, coef: Floats, X: Inputs) -> Floats:
        """sum_j coef[j] K(centres[j], x) for every row of X."""
        values = np.zeros(X.shape[0])
        for block in blocks(len(values), len(coef)) if len(coef) else ():
            values[block] = self.matrix(X[block], centres) @ coef
        return values

    def rounding(self, X: Inputs) -> float:
        """The typical rounding error of a computed entry or feature, in ulps."""
        return 1.0


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X is the kernel matrix itself. To predict, pass K(new rows, training rows)."""

    name: ClassVar[str] = "precomputed"

    def matrix(self, A: Inputs, B: Inputs) -> Floats:
        raise TypeError("a precomputed kernel has no formula to evaluate")


@dataclass(frozen=True)
class KernelFunction(Kernel):
    """`function(A, B)` gives the matrix. It is checked as a precomputed one is."""

    name: ClassVar[str] = "function"
    function: Callable[[Any, Any], Any]

    def matrix(self, A: Inputs, B: Inputs) -> Floats:
        K = as_array("the kernel function's result", self.function(A, B), ndim=2)
        if K.shape != (A.shape[0], B.shape[0]):
            raise ValueError(
                f"the kernel function gave shape {K.shape} for {A.shape[0]} and {B.shape[0]} rows; "
                "it must take two matrices, and give an entry for each pair of their rows"
            )
        return K


def as_kernel(kernel: object) -> Kernel:
    """A kernel as it is, or a function of two matrices as a kernel."""
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return KernelFunction(kernel)
    raise TypeError(
        f"kernel must be a kernel such as problems.Gaussian(), or a function, got {kernel!r}"
    )
