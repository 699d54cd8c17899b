"""The kernels, and `Gram`: the one interface to the kernel matrix of the training rows."""

from tubefit.problems.kernels.functions import (
    ACTIVATIONS,
    KERNELS,
    FeatureKernel,
    Gaussian,
    Kernel,
    Linear,
    Polynomial,
    Precomputed,
    RandomFeatures,
)
from tubefit.problems.kernels.gram import Gram, gram_of

__all__ = [
    "ACTIVATIONS",
    "KERNELS",
    "FeatureKernel",
    "Gaussian",
    "Gram",
    "Kernel",
    "Linear",
    "Polynomial",
    "Precomputed",
    "RandomFeatures",
    "gram_of",
]
