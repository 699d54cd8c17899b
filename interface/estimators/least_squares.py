"""The least-squares family: plain, with a tube, robustly weighted, and pruned."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from tubefit.estimators.base import TubeRegressor
from tubefit.estimators.kernels import KernelArgument
from tubefit.problems import Problem, Solution, models
from tubefit.scaling import DEFAULT_EPSILON
from tubefit.solvers.pruning import Pruning, prune
from tubefit.solvers.reweighting import refit, reweight


class _LeastSquares(TubeRegressor):
    _model = models.EpsilonLSSVR

    def _keep(self, solution: Solution, X: Any) -> Self:
        if isinstance(solution.problem, models.EpsilonWLSSVR):
            self.weights_ = solution.problem.weights
        return super()._keep(solution, X)


class _Reweighted(_LeastSquares):
    def _solve(self, problem: Problem) -> Solution:
        return reweight(problem, **self._options()).solution

    def _solve_path(self, problem: Problem, settings: list[dict[str, Any]]) -> list[Solution]:
        path = super()._solve_path(problem, settings)
        return [refit(first, **self._options()).solution for first in path]


class LSSVR(_LeastSquares):
    """Least-squares SVR: an error r costs `C` r^2 / 2, and every row is a support vector."""

    def __init__(
        self,
        *,
        C: float = 1.0,
        tol: float = 1e-9,
        kernel: KernelArgument = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        verbose: bool = False,
    ) -> None:
        self.C, self.tol = C, tol
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.verbose = verbose


class EpsilonLSSVR(_LeastSquares):
    """LSSVR in which errors within `epsilon` are free, so that rows in the tube drop out."""

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = DEFAULT_EPSILON,
        tol: float = 1e-9,
        max_iter: int = -1,
        kernel: KernelArgument = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        verbose: bool = False,
    ) -> None:
        self.C, self.epsilon, self.tol, self.max_iter = C, epsilon, tol, max_iter
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.verbose = verbose


class WLSSVR(_Reweighted, LSSVR):
    """LSSVR fitted again with `weights_` that discount the first fit's outliers."""


class EpsilonWLSSVR(_Reweighted, EpsilonLSSVR):
    """EpsilonLSSVR fitted again with `weights_` that discount the first fit's outliers."""


class PLSSVR(_LeastSquares):
    """LSSVR that discards the share `step` of its samples at a time, those of least |u| first.

    It stops before the RMSE exceeds (1 + `max_degradation`) times the unpruned model's, or fewer
    than `min_samples` remain. `pruning_support_` and `pruning_rmse_` describe each stage tried.
    """

    _weighted: ClassVar[bool] = False

    def __init__(
        self,
        *,
        C: float = 1.0,
        tol: float = 1e-9,
        kernel: KernelArgument = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        step: float = 0.05,
        max_degradation: float = 0.05,
        min_samples: int = 2,
        verbose: bool = False,
    ) -> None:
        self.C, self.tol = C, tol
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.verbose = verbose
        self.step, self.max_degradation, self.min_samples = step, max_degradation, min_samples

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. The RMSE is taken on `X_val` and `y_val`, or else on all of X and y."""
        if (X_val is None) != (y_val is None):
            raise ValueError("give both X_val and y_val, or neither")
        problem, X = self._state(X, y, sample_weight)
        pruning = self._prune(problem, None if X_val is None else (self._inputs(X_val), y_val))
        self.pruning_support_ = np.array([len(stage.kept) for stage in pruning.stages])
        self.pruning_rmse_ = np.array(pruning.rmse)
        return self._keep(pruning.solution, X)

    def _solve_path(self, problem: Problem, settings: list[dict[str, Any]]) -> list[Solution]:
        return [self._prune(problem.replace(**setting)).solution for setting in settings]

    def _prune(self, problem: Problem, validation: Any = None) -> Pruning:
        return prune(
            problem,
            weighted=self._weighted,
            step=self.step,
            max_degradation=self.max_degradation,
            min_samples=self.min_samples,
            validation=validation,
            tol=self.tol,
            progress=self._options()["progress"],
        )


class WPLSSVR(PLSSVR):
    """PLSSVR that reweights at every stage, and so discards outliers first instead of last."""

    _weighted = True
