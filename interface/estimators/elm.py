"""The ELM family: a random hidden layer, and no intercept."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from tubefit import problems
from tubefit.estimators.base import Regressor, TubeRegressor
from tubefit.estimators.kernels import KernelArgument, hidden_layer_from
from tubefit.problems.arrays import EPS, Floats, as_vector, as_weights
from tubefit.problems.kernels import as_inputs
from tubefit.scaling import DEFAULT_EPSILON
from tubefit.support.memory import require_memory
from tubefit.support.threads import one_blas_thread

_BLOCK = 2048  # Rows factorised at a time. Ctrl-C is heard between blocks, and H is never whole.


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
        weight_scale: float = 1.0,
        random_state: Any = 0,
    ) -> None:
        self.n_hidden, self.activation = n_hidden, activation
        self.weight_scale, self.random_state = weight_scale, random_state

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. An integer weight equals repeating the row, and 0 dropping it."""
        self._forget()
        X, y = self._training_data(X, y)
        X = as_inputs("X", X)
        weights = as_weights("sample_weight", sample_weight, X.shape[0])
        kernel = hidden_layer_from(vars(self)).bind(X, weights)
        y, root = as_vector("y", y, len(weights)), np.sqrt(weights)
        width = kernel.n_hidden + 1
        held = min(len(y), _BLOCK + width)
        require_memory(32 * held * width, f"least squares on {kernel.n_hidden:,} hidden nodes")

        def system() -> Iterator[Floats]:
            """The weighted rows of [H, y], a block at a time."""
            for start in range(0, len(y), _BLOCK):
                rows = slice(start, start + _BLOCK)
                yield root[rows, None] * np.column_stack([kernel.features(X[rows]), y[rows]])

        with one_blas_thread:
            w, self.rank_, norm = _least_squares(system())
            slope, squares = np.zeros(len(w)), 0.0  # From the data, not from the factorisation.
            for block in system():
                residuals = block[:, -1] - block[:, :-1] @ w
                slope += residuals @ block[:, :-1]
                squares += float(residuals @ residuals)
        size = norm * linalg.norm(root * y)
        self.stationarity_ = float(linalg.norm(slope) / size) if size else 0.0
        self.objective_, self.flatness_ = squares / 2, float(linalg.norm(w))
        self.predictor_ = problems.Predictor(kernel, X.shape[1], w, 0.0)
        return self


def _least_squares(system: Iterator[Floats]) -> tuple[Floats, int, float]:
    """The shortest w that minimises |y - H w|, and H's rank and norm, from blocks of [H, y].

    The R of a QR factorisation has the same solution and singular values as the rows that it
    replaces. H'H would square the condition number.
    """
    reduced = next(system)
    for block in system:
        reduced = np.vstack([np.linalg.qr(reduced, mode="r"), block])
    H, y = reduced[:, :-1], reduced[:, -1]
    # The cut-off ignores the number of rows, so that repeating one and weighting it give one rank.
    w, _, rank, singular = linalg.lstsq(H, y, EPS * max(H.shape[1], 64), check_finite=False)
    return w, rank, singular[0]


class ELR(TubeRegressor):
    """Extreme learning regression: errors within `epsilon` are free, the rest cost `C` per unit."""

    _model = problems.ELR

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = DEFAULT_EPSILON,
        tol: float = 1e-9,
        max_iter: int = -1,
        n_hidden: int = 1000,
        activation: str = "sigmoid",
        weight_scale: float = 1.0,
        random_state: Any = 0,
        kernel: KernelArgument = "elm",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        verbose: bool = False,
    ) -> None:
        self.C, self.epsilon, self.tol, self.max_iter = C, epsilon, tol, max_iter
        self.n_hidden, self.activation = n_hidden, activation
        self.weight_scale, self.random_state = weight_scale, random_state
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.verbose = verbose


class Ridge(TubeRegressor):
    """Kernel ridge regression, with no intercept: on the ELM kernel, the regularised ELM.

    An error r costs `C` r^2 / 2, so `C` is 1 / alpha of scikit-learn's KernelRidge.
    """

    _model = problems.Ridge

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.0,
        tol: float = 1e-9,
        max_iter: int = -1,
        n_hidden: int = 1000,
        activation: str = "sigmoid",
        weight_scale: float = 1.0,
        random_state: Any = 0,
        kernel: KernelArgument = "elm",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        verbose: bool = False,
    ) -> None:
        self.C, self.epsilon, self.tol, self.max_iter = C, epsilon, tol, max_iter
        self.n_hidden, self.activation = n_hidden, activation
        self.weight_scale, self.random_state = weight_scale, random_state
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.verbose = verbose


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
        weight_scale: float = 1.0,
        random_state: Any = 0,
        kernel: KernelArgument = "elm",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        verbose: bool = False,
    ) -> None:
        self.nu, self.C, self.total_C = nu, C, total_C
        self.tol, self.max_iter = tol, max_iter
        self.n_hidden, self.activation = n_hidden, activation
        self.weight_scale, self.random_state = weight_scale, random_state
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.verbose = verbose

    def _hyperparameters(self) -> dict[str, Any]:
        if self.total_C is None:
            return super()._hyperparameters()
        # The problem refuses a C beside total_C, unless that C is only the default.
        return {"nu": self.nu, "total_C": self.total_C} | ({} if self.C == 1 else {"C": self.C})
