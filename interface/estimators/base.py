"""What the estimators share: scikit-learn's conventions around a problem and its solution."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from tubefit import solvers
from tubefit.estimators.kernels import KernelArgument, KernelFunction, kernel_from, sparse_function
from tubefit.problems import Kernel, Linear, Precomputed, Predictor, Problem, Solution
from tubefit.problems.arrays import Floats, as_count, as_number
from tubefit.scaling import Relative
from tubefit.support.memory import require_memory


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
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)

    def _training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if _is_plain(X, ndim=2) and _is_plain(y, ndim=1):
            # The problem checks their values itself, and scikit-learn's checks outlast some solves.
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X, y
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, y_numeric=True)
        return X, y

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
    is_array = type(values) is np.ndarray and values.dtype == np.float64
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


class TubeRegressor(Regressor):
    """An estimator that states a problem and solves it to a certified gap."""

    _model: ClassVar[type[Problem]]
    kernel: KernelArgument
    tol: float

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
        if sparse.issparse(self.dual_coef_):
            return self.dual_coef_ @ self.support_vectors_
        coef = self.predictor_.weights[None]
        coef.flags.writeable = False
        return coef

    def _hyperparameters(self) -> dict[str, Any]:
        """The arguments of the problem."""
        tube = {"nu": self.nu} if hasattr(self, "nu") else {"epsilon": getattr(self, "epsilon", 0)}
        return {"C": self.C} | tube

    def _options(self) -> dict[str, Any]:
        """The arguments of the solver."""
        limit = as_count("max_iter", getattr(self, "max_iter", -1), low=-1)
        return {"tol": self.tol, "max_iter": None if limit == -1 else limit}

    def _solve(self, problem: Problem) -> Solution:
        return solvers.solve(problem, **self._options())

    def _solve_path(self, problem: Problem, settings: list[dict[str, Any]]) -> list[Solution]:
        """The solution for each of several settings of the problem's arguments."""
        return solvers.solve_path(problem, settings, **self._options())

    def _state(self, X: Any, y: Any, sample_weight: Any) -> tuple[Problem, Any]:
        """The problem, and the checked X."""
        self._forget()
        kernel: Kernel
        function: KernelFunction | None
        if callable(self.kernel):  # X is then whatever the function takes, such as strings.
            y = column_or_1d(validate_data(self, X, y, skip_check_array=True)[1], warn=True)
            function = self.kernel
        else:
            X, y = self._training_data(X, y)
            kernel = kernel_from(vars(self), X.shape[1])
            function = sparse_function(kernel, X, sample_weight)
            X = X if function is None else X.copy()  # The model keeps it.
        self._similarity = None if function is None else _Similarity(function, X)
        data, kernel = (
            (X, kernel) if self._similarity is None else (self._similarity(X), Precomputed())
        )
        arguments = {"kernel": kernel, "sample_weight": sample_weight, **self._hyperparameters()}
        return self._model(data, y, **arguments), X

    def _inputs(self, X: Any) -> Any:
        if not callable(self.kernel):
            X = super()._inputs(X)
        return X if self._similarity is None else self._similarity(X)

    def _keep(self, solution: Solution, X: Any) -> Self:
        """Set the fitted attributes, holding on to nothing else of the problem."""
        support = solution.support
        self.support_ = support.astype(np.int32)
        self.n_support_ = np.array([len(support)], np.int32)
        self.dual_coef_ = solution.coef[support][None]
        self.intercept_ = np.array([solution.intercept])
        self.predictor_ = Predictor.of(solution.problem.gram, solution.coef, solution.intercept)
        centres = self.predictor_.centres
        if callable(self.kernel) or self._is_precomputed():
            self.support_vectors_: Any = np.empty((0, 0))
        elif isinstance(X, np.ndarray):
            self.support_vectors_ = X[support] if centres is None else centres
        else:
            self.support_vectors_, self.dual_coef_ = X[support], type(X)(self.dual_coef_)
        self.shape_fit_ = getattr(X, "shape", (len(solution.coef),))
        self.n_iter_, self.fit_status_ = solution.iterations, int(not solution.converged)
        self.epsilon_, self.flatness_ = solution.epsilon, solution.flatness
        self.objective_, self.gap_ = solution.objective, solution.gap
        if getattr(self, "verbose", False):
            print(solution.message)
        return self

    def _is_precomputed(self) -> bool:
        return self.kernel == "precomputed" or isinstance(self.kernel, Precomputed)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed()
        return tags
