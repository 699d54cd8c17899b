"""Replacements for scikit-learn's SVR and NuSVR, with the same parameters and attributes."""

from tubefit import problems
from tubefit.estimators.base import TubeRegressor
from tubefit.estimators.kernels import KernelArgument
from tubefit.scaling import DEFAULT_EPSILON


class SVR(TubeRegressor):
    """epsilon-SVR: errors within `epsilon` are free, and the rest cost `C` per unit.

    `tol` is the relative duality gap. `shrinking` and `cache_size` are accepted and have no effect.
    """

    _model = problems.EpsilonSVR

    def __init__(
        self,
        *,
        kernel: KernelArgument = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        C: float = 1.0,
        epsilon: float = DEFAULT_EPSILON,
        tol: float = 1e-9,
        max_iter: int = -1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
    ) -> None:
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.C, self.epsilon, self.tol, self.max_iter = C, epsilon, tol, max_iter
        self.shrinking, self.cache_size, self.verbose = shrinking, cache_size, verbose


class NuSVR(TubeRegressor):
    """nu-SVR: the tube's half-width `epsilon_` leaves at most the share `nu` of rows outside.

    `tol` is the relative duality gap. `shrinking` and `cache_size` are accepted and have no effect.
    """

    _model = problems.NuSVR

    def __init__(
        self,
        *,
        kernel: KernelArgument = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        C: float = 1.0,
        nu: float = 0.5,
        tol: float = 1e-9,
        max_iter: int = -1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
    ) -> None:
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.C, self.nu, self.tol, self.max_iter = C, nu, tol, max_iter
        self.shrinking, self.cache_size, self.verbose = shrinking, cache_size, verbose
