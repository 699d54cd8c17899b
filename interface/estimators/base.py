"""What the estimators share: scikit-learn's conventions around a problem and its solution."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from tubefit import solvers
from tubefit.estimators.kernels import KernelArgument, KernelFunction, kernel_from
from tubefit.problems import Kernel, Linear, Precomputed, Predictor, Problem, Solution
from tubefit.problems.arrays import Floats, as_count, as_number
from tubefit.problems.kernels import Gram
from tubefit.scaling import Relative
from tubefit.support.memory import require_memory

# The problem and the predictor convert X to doubles and check its values, in one pass.
_AS_IT_IS = {"accept_sparse": "csr", "dtype": (np.float64, np.float32), "ensure_all_finite": False}
_SECONDS_BETWEEN_LINES = 1.0


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator whose fitted function is `predictor_`."""

    predictor_: Predictor
    _fitted: ClassVar[str] = "predictor_"

    def predict(self, X: Any) -> Floats:
        """f(x) for every row of X."""
        check_is_fitted(self)
        return self._predict(self._inputs(X))

    def _predict(self, X: Any) -> Floats:
        return self.predictor_.predict(X)

    def _in_units_of(self, unit: float) -> Self:
        """This estimator, changed to suit a target that has been divided by `unit`."""
        if hasattr(self, "epsilon"):
            given = self.epsilon(unit) if isinstance(self.epsilon, Relative) else self.epsilon
            self.epsilon: float = as_number("epsilon", given, closed=True) / unit
        return self

    def _inputs(self, X: Any) -> Any:
        """New rows, as `predictor_` takes them."""
        by_position = not hasattr(self, "feature_names_in_")
        if _is_plain(X, ndim=2) and by_position and X.shape[1] == self.n_features_in_:
            return X
        return validate_data(self, X, reset=False, **_AS_IT_IS)

    def _training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if _is_plain(X, ndim=2) and _is_plain(y, ndim=1):
            self._expect_columns(X.shape[1])
            return X, y
        X, y = validate_data(self, X, y, y_numeric=True, **_AS_IT_IS)
        return X, y

    def _expect_columns(self, count: int) -> None:
        self.n_features_in_ = count
        self.__dict__.pop("feature_names_in_", None)

    def _forget(self) -> None:
        """Called first in `fit`, so that a failure leaves no mixture of two models."""
        if hasattr(self, self._fitted):
            delattr(self, self._fitted)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._fitted)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _is_plain(values: Any, ndim: int) -> bool:
    """Whether scikit-learn's checks, which outlast some solves, would have nothing to do."""
    is_array = type(values) is np.ndarray and values.dtype.kind == "f"
    return is_array and values.ndim == ndim and values.size > 0


@dataclass(frozen=True, eq=False)
class _Similarity:
    """A kernel function and the training rows, which turn any rows into a precomputed kernel."""

    function: KernelFunction
    training: Any

    def __call__(self, X: Any) -> Any:
        rows, columns = _length(X), _length(self.training)
        require_memory(8 * rows * columns, f"the kernel matrix of {rows:,} by {columns:,} rows")
        return self.function(X, self.training)


def _length(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


class _Log:
    """The `progress` of a verbose estimator's solves."""

    def __init__(self) -> None:
        self._printed = 0.0

    def __call__(self, steps: int, seconds: float, violating: int) -> None:
        if not 0 <= seconds - self._printed < _SECONDS_BETWEEN_LINES:  # Each solve starts from 0.
            self._printed = seconds
            print(
                f"{seconds:.0f} s: step {steps:,}, {violating:,} rows not yet optimal", flush=True
            )


class TubeRegressor(Regressor):
    """An estimator that states a problem and solves it to a certified gap."""

    _model: ClassVar[type[Problem]]
    kernel: KernelArgument
    tol: float
    verbose: bool

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. An integer weight equals repeating the row, and 0 dropping it."""
        problem, X = self._state(X, y, sample_weight)
        return self._keep(self._solve(problem), X)

    def problem(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Problem:
        """The problem that `fit` would solve first, for `tubefit.check` or `cross_check`."""
        return type(self)(**self.get_params(deep=False))._state(X, y, sample_weight)[0]

    @property
    def coef_(self) -> Any:
        """w, as one row, for the linear kernel."""
        if self.kernel not in ("linear", Linear()):
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        coef = self.predictor_.weights[None]
        container: Any = type(self.dual_coef_)
        if container is not np.ndarray:  # Sparse, as after scikit-learn's fit to sparse X.
            return container(coef)
        coef.flags.writeable = False
        return coef

    def _hyperparameters(self) -> dict[str, Any]:
        """The arguments of the problem."""
        tube = {"nu": self.nu} if hasattr(self, "nu") else {"epsilon": getattr(self, "epsilon", 0)}
        return {"C": self.C} | tube

    def _options(self) -> dict[str, Any]:
        """The arguments of the solver."""
        limit = as_count("max_iter", getattr(self, "max_iter", -1), low=-1)
        progress = _Log() if self.verbose else None
        return {"tol": self.tol, "max_iter": None if limit == -1 else limit, "progress": progress}

    def _solve(self, problem: Problem) -> Solution:
        return solvers.solve(problem, **self._options())

    def _solve_path(self, problem: Problem, settings: list[dict[str, Any]]) -> list[Solution]:
        """The solution for each of several settings of the problem's arguments."""
        return solvers.solve_path(problem, settings, **self._options())

    def _state(self, X: Any, y: Any, sample_weight: Any) -> tuple[Problem, Any]:
        """The problem, and the checked X. X may also be a Gram of this estimator's kernel."""
        self._forget()
        self._similarity = None
        kernel: Kernel | None = None
        if isinstance(X, Gram):
            self._expect_columns(X.X.shape[1])
            data, X = X, X.X
        elif callable(self.kernel):  # X is then whatever the function takes, such as strings.
            y = column_or_1d(validate_data(self, X, y, skip_check_array=True)[1], warn=True)
            self._similarity, kernel = _Similarity(self.kernel, X), Precomputed()
            data = self._similarity(X)
        else:
            X, y = self._training_data(X, y)
            data, kernel = X, kernel_from(vars(self), X.shape[1])
        arguments = {"kernel": kernel, "sample_weight": sample_weight, **self._hyperparameters()}
        return self._model(data, y, **arguments), X

    def _inputs(self, X: Any) -> Any:
        return super()._inputs(X) if self._similarity is None else self._similarity(X)

    def _keep(self, solution: Solution, X: Any) -> Self:
        """Set the fitted attributes, holding on to nothing else of the problem."""
        support = solution.support
        self.support_ = support.astype(np.int32)
        self.n_support_ = np.array([len(support)], np.int32)
        self.dual_coef_ = solution.coef[support][None]
        self.intercept_ = np.array([solution.intercept])
        self.predictor_ = solution.predictor
        if callable(self.kernel) or self._is_precomputed():
            self.support_vectors_: Any = np.empty((0, 0))
        else:
            centres = self.predictor_.centres
            self.support_vectors_ = solution.problem.X[support] if centres is None else centres
        if sparse.issparse(X) and sparse.issparse(self.support_vectors_):
            self.support_vectors_ = type(X)(self.support_vectors_)
            self.dual_coef_ = type(X)(self.dual_coef_)
        self.shape_fit_ = getattr(X, "shape", (len(solution.coef),))
        self.n_iter_, self.fit_status_ = solution.iterations, int(not solution.converged)
        self.epsilon_, self.flatness_ = solution.epsilon, solution.flatness
        self.objective_, self.gap_ = solution.objective, solution.gap
        if self.verbose:
            print(solution.message)
        return self

    def _is_precomputed(self) -> bool:
        return self.kernel == "precomputed" or isinstance(self.kernel, Precomputed)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed()
        return tags
