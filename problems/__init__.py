"""What is asked (data, kernel, hyperparameters) and what an answer looks like."""

from tubefit.problems.certificate import Certificate, certify
from tubefit.problems.kernels import (
    KERNELS,
    Gaussian,
    Kernel,
    Linear,
    Polynomial,
    Precomputed,
    RandomFeatures,
)
from tubefit.problems.models import (
    ELR,
    MODELS,
    EpsilonLSSVR,
    EpsilonSVR,
    EpsilonWLSSVR,
    NuELR,
    NuSVR,
    Problem,
    Ridge,
)
from tubefit.problems.predictor import Predictor
from tubefit.problems.solution import ConvergenceWarning, Solution, Step

__all__ = [
    "ELR",
    "KERNELS",
    "MODELS",
    "Certificate",
    "ConvergenceWarning",
    "EpsilonLSSVR",
    "EpsilonSVR",
    "EpsilonWLSSVR",
    "Gaussian",
    "Kernel",
    "Linear",
    "NuELR",
    "NuSVR",
    "Polynomial",
    "Precomputed",
    "Predictor",
    "Problem",
    "RandomFeatures",
    "Ridge",
    "Solution",
    "Step",
    "certify",
]
