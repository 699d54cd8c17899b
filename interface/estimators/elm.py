"""The ELM family: a random hidden layer, and no intercept."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from tubefit import problems
from tubefit.estimators.base import Regressor, TubeRegressor
from tubefit.estimators.kernels import KernelArgument, hidden_layer_from
from tubefit.problems.arrays import EPS, as_array, as_vector, as_weights
from tubefit.support.threads import one_blas_thread


class ELM(Regressor):
    """The extreme learning machine: the shortest w that minimises |y - H w|^2.

    Nothing but `n_hidden` limits overfitting, so its default is small. `rank_` is the numerical
    rank of H, and `stationarity_` is |H'r| / (|H| |y|), which is zero at the optimum.
    """

    def __init__(
        self,
        *,
        n_hidden: int = 20,
        activation: str = "sigmoid",
        random_state: Any = 0,
    ) -> None:
        self.n_hidden, self.activation, self.random_state = n_hidden, activation, random_state

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. An integer weight equals repeating the row, and 0 dropping it."""
        self._forget()
        X, y = self._training_data(X, y)
        X = as_array("X", X, ndim=2)
        weights = as_weights("sample_weight", sample_weight, len(X))
        kernel = hidden_layer_from(vars(self)).bind(X, weights)
        with one_blas_thread:
            H, target = kernel.features(X), np.sqrt(weights) * as_vector("y", y, len(X))
            H *= np.sqrt(weights)[:, None]
            # An SVD of H itself: H'H would square its condition number. The cut-off ignores the
            # number of rows, so that repeating one and weighting it give the same rank.
            cutoff = EPS * max(kernel.n_hidden, 64)
            w, _, self.rank_, singular = linalg.lstsq(H, target, cutoff, check_finite=False)
            residuals = target - H @ w
            slope, size = linalg.norm(residuals @ H), singular[0] * linalg.norm(target)
        self.stationarity_ = float(slope / size) if size else 0.0
        self.objective_, self.flatness_ = float(residuals @ residuals) / 2, float(linalg.norm(w))
        self.predictor_ = problems.Predictor(kernel, X.shape[1], w, 0.0)
        return self


class ELR(TubeRegressor):
    """Extreme learning regression: errors within `epsilon` are free, the rest cost `C` per unit."""

    _model = problems.ELR

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        tol: float = 1e-9,
        max_iter: int = -1,
        n_hidden: int = 1000,
        activation: str = "sigmoid",
        random_state: Any = 0,
        kernel: KernelArgument = "elm",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
    ) -> None:
        self.C, self.epsilon, self.tol, self.max_iter = C, epsilon, tol, max_iter
        self.n_hidden, self.activation, self.random_state = n_hidden, activation, random_state
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0


class NuELR(TubeRegressor):
    """nu-ELR: the tube's half-width `epsilon_` leaves at most the share `nu` of rows outside.

    `C` is the cost per sample. `total_C`, N times that, may be given in its place.
    """

    _model = problems.NuELR

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        total_C: float | None = None,
        tol: float = 1e-9,
        max_iter: int = -1,
        n_hidden: int = 1000,
        activation: str = "sigmoid",
        random_state: Any = 0,
        kernel: KernelArgument = "elm",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
    ) -> None:
        self.nu, self.C, self.total_C = nu, C, total_C
        self.tol, self.max_iter = tol, max_iter
        self.n_hidden, self.activation, self.random_state = n_hidden, activation, random_state
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0

    def _hyperparameters(self) -> dict[str, Any]:
        if self.total_C is None:
            return super()._hyperparameters()
        # The problem refuses a C beside total_C, unless that C is only the default.
        return {"nu": self.nu, "total_C": self.total_C} | ({} if self.C == 1 else {"C": self.C})
