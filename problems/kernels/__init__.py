"""The kernels, and `Gram`: the one interface to the kernel matrix of the training rows."""

import numpy as np

from tubefit.problems.kernels.base import Kernel, KernelFunction, Precomputed, as_kernel
from tubefit.problems.kernels.feature_gram import FeatureGram, SparseFeatureGram
from tubefit.problems.kernels.features import ACTIVATIONS, FeatureKernel, Linear, RandomFeatures
from tubefit.problems.kernels.given_gram import GivenGram
from tubefit.problems.kernels.gram import Gram, Measure, whole_rows
from tubefit.problems.kernels.inputs import Inputs, as_inputs, dense
from tubefit.problems.kernels.loops import LazyRows, fetch
from tubefit.problems.kernels.pairwise import Gaussian, PairwiseKernel, Polynomial
from tubefit.problems.kernels.pairwise_gram import PairwiseGram
from tubefit.support.memory import require_memory
from tubefit.support.threads import one_blas_thread

__all__ = [
    "ACTIVATIONS",
    "KERNELS",
    "FeatureKernel",
    "Gaussian",
    "Gram",
    "Inputs",
    "Kernel",
    "KernelFunction",
    "LazyRows",
    "Linear",
    "Measure",
    "Polynomial",
    "Precomputed",
    "RandomFeatures",
    "as_inputs",
    "as_kernel",
    "dense",
    "fetch",
    "gram_of",
    "whole_rows",
]

KERNELS: dict[str, type[Kernel]] = {
    kernel.name: kernel for kernel in (RandomFeatures, Gaussian, Linear, Polynomial, Precomputed)
}


def gram_of(kernel: Kernel, X: Inputs) -> Gram:
    """The form of K that suits a bound `kernel`. It takes over X, which `as_inputs` has checked."""
    if isinstance(kernel, PairwiseKernel):
        return PairwiseGram(kernel, X)
    if isinstance(kernel, FeatureKernel):
        H = kernel.features(X)
        return FeatureGram(kernel, X, H) if isinstance(H, np.ndarray) else SparseFeatureGram(H)
    with one_blas_thread:
        if isinstance(kernel, Precomputed):
            return GivenGram.checked(kernel, X, np.require(dense(X), requirements=["C", "W"]))
        require_memory(16 * X.shape[0] ** 2, f"the kernel matrix of {X.shape[0]:,} rows")
        return GivenGram.checked(kernel, X, kernel.matrix(X, X))
