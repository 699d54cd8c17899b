"""The models: data, a kernel and hyperparameters, checked once."""

from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems.arrays import (
    EPS,
    LARGEST,
    SMALLEST,
    Floats,
    as_number,
    as_vector,
    as_weights,
    column_names,
)
from tubefit.problems.dual import Dual, sums
from tubefit.problems.kernels import (
    Gaussian,
    Gram,
    Inputs,
    Kernel,
    RandomFeatures,
    as_inputs,
    as_kernel,
    gram_of,
)
from tubefit.problems.kernels.inputs import read_only
from tubefit.problems.scales import target_sizes, usual_limit
from tubefit.support.display import Displayed

KernelLike = Kernel | Callable[[Any, Any], Any]


class Problem(Displayed):
    """A training problem. `C` is the cost per sample, and `sample_weight` multiplies it.

    X may be another problem's `gram`, which shares its kernel and everything computed from it.
    A problem is immutable: derive others from it with `replace`.
    """

    name: ClassVar[str]
    has_intercept: ClassVar[bool]
    squared_loss: ClassVar[bool] = False

    C: float
    epsilon: float | None = None
    """The tube's half-width, or None where the model chooses it."""
    nu: float | None = None
    dual: Dual
    columns: tuple[str, ...] | None
    """The names of X's columns, if it was a data frame."""

    def __init__(
        self,
        X: ArrayLike | Inputs | Gram,
        y: ArrayLike,
        kernel: KernelLike | None,
        sample_weight: ArrayLike | None,
    ) -> None:
        data = X if isinstance(X, Gram) else as_inputs("X", X)
        rows = len(data) if isinstance(data, Gram) else data.shape[0]
        self.columns = column_names(X)
        self._y = as_vector("y", y, rows)
        self._sample_weight = as_weights("sample_weight", sample_weight, rows)
        if isinstance(data, Gram):
            self.gram, self._given_kernel = data, data.kernel
            return
        if kernel is None:
            kernel = Gaussian() if self.has_intercept else RandomFeatures()
        self._given_kernel = kernel = as_kernel(kernel)
        self.gram = gram_of(kernel.bind(data, self._sample_weight), data)

    def __setattr__(self, name: str, value: object) -> None:
        state = self.__dict__
        if "dual" in state:  # It is stated last, from all the rest.
            self._refuse_change(name)
        state[name] = value

    def __delattr__(self, name: str) -> None:
        self._refuse_change(name)

    def _refuse_change(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a problem is immutable, so {name} cannot be changed; "
            "problem.replace(C=10), for example, gives a new one"
        )

    @property
    def X(self) -> Inputs:
        return self.gram.X

    @property
    def y(self) -> Floats:
        return np.asarray(read_only(self._y))

    @property
    def sample_weight(self) -> Floats:
        return np.asarray(read_only(self._sample_weight))

    @property
    def kernel(self) -> Kernel:
        """The kernel, with its gamma or hidden layer settled."""
        return self.gram.kernel

    @property
    def n_samples(self) -> int:
        return len(self._y)

    @property
    def cost(self) -> Floats:
        """Each row's cost: C times its weights."""
        return np.asarray(read_only(self.dual.cost))

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """The model's own arguments to its constructor."""
        return {"C": self.C} | ({"epsilon": self.epsilon} if self.nu is None else {"nu": self.nu})

    def replace(self, **changes: Any) -> Problem:
        """This problem with some arguments changed. Unless X or the kernel is, K is shared.

        The kernel stays as it was settled, unless X has another number of columns.
        """
        arguments = {"y": self.y, "sample_weight": self.sample_weight, **self.hyperparameters}
        if "total_C" in changes:
            del arguments["C"]
        if "X" not in changes:
            arguments["X"] = self.gram.X if "kernel" in changes else self.gram
            changed = type(self)(**(arguments | changes))
            vars(changed)["columns"] = self.columns
            if "kernel" not in changes:
                vars(changed)["_given_kernel"] = self._given_kernel
            return changed
        X = changes["X"].X if isinstance(changes["X"], Gram) else as_inputs("X", changes["X"])
        if X.shape[0] != self.n_samples:
            self._drop_weights(arguments, changes, X.shape[0])
        same_inputs = X.shape[1] == self.gram.X.shape[1]
        arguments["kernel"] = self.kernel if same_inputs else self._given_kernel
        return type(self)(**(arguments | changes))

    def _drop_weights(self, arguments: dict[str, Any], changes: dict[str, Any], rows: int) -> None:
        """Weights that are all 1 say nothing. Others belong to the old rows, as the targets do."""
        for name in ("y", "sample_weight", "weights"):
            if name not in changes and (name == "y" or np.any(arguments.pop(name, 1) != 1)):
                raise ValueError(
                    f"the new X has {rows} rows, but the problem's {name} has "
                    f"{self.n_samples} entries; give {name} for the new rows too"
                )

    def _state_dual(self, weight: Floats) -> None:
        cost = self.C * weight
        counted = cost > 0
        targets, costs = self._y[counted], cost[counted]
        targets.sort()
        costs.sort()
        shift = float(targets[len(targets) // 2]) if self.has_intercept else 0.0
        targets -= shift
        extremes, total_cost = (float(targets[0]), float(targets[-1])), sums(cost, cost)[0]
        largest = max(-extremes[0], extremes[1])
        self._require_representable(float(costs[-1]), largest)
        target, epsilon = self._y - shift, self.epsilon or 0.0
        if len(costs) < len(cost):
            target *= counted
        pull = float(costs[len(costs) // 2]) * self.gram.largest
        sizes = abs(targets)
        sizes.sort()
        usual_target, spread = target_sizes(sizes, epsilon, pull)
        if spread < largest and self._follows(target, cost, beyond=spread):
            spread = largest
        ridge = np.zeros(len(cost))
        if self.squared_loss:
            np.divide(1.0, cost, out=ridge, where=counted)
        self.dual = Dual(
            target=target,
            shift=shift,
            extremes=extremes,
            spread=spread,
            usual_target=usual_target,
            usual_cost=min(float(costs[-1]), usual_limit(costs)),
            cost=cost,
            has_equal_costs=len(costs) == len(cost) and costs.item(0) == costs.item(-1),
            total_cost=total_cost,
            squared=self.squared_loss,
            bound=np.where(counted, np.inf, 0.0) if self.squared_loss else cost,
            ridge=ridge,
            epsilon=epsilon,
            budget=None if self.nu is None else self.nu * total_cost,
            has_intercept=self.has_intercept,
        )

    def _follows(self, target: Floats, cost: Floats, beyond: float) -> bool:
        """Whether the targets `beyond` this size drag the fit or the tube out to them."""
        if self.squared_loss:
            return True
        above, below = cost[target > beyond].sum(), cost[target < -beyond].sum()
        if self.has_intercept:
            share = 2 * max(above, below) / cost.sum()
        else:
            share = (above + below) / cost.sum()
        # Up to rounding, they may use all of a nu model's budget, and still be outside its tube.
        return bool(share >= 1 if self.nu is None else share > self.nu * (1 + len(cost) * EPS))

    def _require_representable(self, largest: float, spread: float) -> None:
        """Given the `largest` cost, and the targets' whole `spread`."""
        if 0 < spread < SMALLEST:
            raise ValueError(f"y varies on a scale of {spread:g}, below {SMALLEST:g}; rescale it")
        if not SMALLEST <= largest <= LARGEST:
            raise ValueError(f"C times the weights is {largest:g}, outside [1e-100, 1e100]")
        stiffness = largest * self.gram.largest / (1.0 if self.squared_loss else spread or np.inf)
        if stiffness > EPS**-2:
            raise ValueError(
                f"the problem's scale is beyond double precision: K(x, x) reaches "
                f"{self.gram.largest:.3g} with C = {largest:.3g} and targets that vary by "
                f"{spread:.3g}; scale X, for example to [0, 1], or lower C"
            )

    def _facts(self) -> dict[str, Any]:
        numbers = {key: value for key, value in self.hyperparameters.items() if np.isscalar(value)}
        return {"rows": self.n_samples, "kernel": self.kernel, **numbers}


class _FixedTube(Problem):
    epsilon: float

    def __init__(
        self,
        X: ArrayLike | Inputs | Gram,
        y: ArrayLike,
        *,
        kernel: KernelLike | None = None,
        C: float = 1.0,
        epsilon: float = 0.1,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        self.C = as_number("C", C, low=SMALLEST)
        self.epsilon = as_number("epsilon", epsilon, closed=True)
        super().__init__(X, y, kernel, sample_weight)
        self._state_dual(self._loss_weight())

    def _loss_weight(self) -> Floats:
        return self._sample_weight


class _NuTube(Problem):
    nu: float

    def __init__(
        self,
        X: ArrayLike | Inputs | Gram,
        y: ArrayLike,
        *,
        kernel: KernelLike | None = None,
        nu: float = 0.5,
        C: float | None = None,
        total_C: float | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        if C is not None and total_C is not None:
            raise ValueError(f"give C or total_C, not both: got C={C} and total_C={total_C}")
        self.nu = as_number("nu", nu, high=1.0)
        super().__init__(X, y, kernel, sample_weight)
        if total_C is not None:
            C = as_number("total_C", total_C) / float(self.sample_weight.sum())
        self.C = as_number("C", 1.0 if C is None else C, low=SMALLEST)
        self._state_dual(self._sample_weight)

    @property
    def total_C(self) -> float:
        """The C of the nu-ELR paper's (5) and (7): N times the cost per sample."""
        return self.C * float(self.sample_weight.sum())


class ELR(_FixedTube):
    """min 1/2 |w|^2 + C sum (|r_i| - epsilon)+, with no intercept."""

    name = "elr"
    has_intercept = False


class EpsilonSVR(_FixedTube):
    """min 1/2 |w|^2 + C sum (|r_i| - epsilon)+, with a free intercept."""

    name = "epsilon-svr"
    has_intercept = True


class NuELR(_NuTube):
    """min 1/2 |w|^2 + C [N nu epsilon + sum (|r_i| - epsilon)+] over epsilon too; no intercept."""

    name = "nu-elr"
    has_intercept = False


class NuSVR(_NuTube):
    """min 1/2 |w|^2 + C [N nu epsilon + sum (|r_i| - epsilon)+] over epsilon and an intercept."""

    name = "nu-svr"
    has_intercept = True


class EpsilonLSSVR(_FixedTube):
    """min 1/2 |w|^2 + C/2 sum ((|r_i| - epsilon)+)^2, with an intercept. LSSVR is epsilon=0."""

    name = "epsilon-lssvr"
    has_intercept = True
    squared_loss = True


class EpsilonWLSSVR(_FixedTube):
    """EpsilonLSSVR with row i's loss multiplied by weights[i]. WLSSVR is epsilon=0."""

    name = "epsilon-wlssvr"
    has_intercept = True
    squared_loss = True

    def __init__(
        self,
        X: ArrayLike | Inputs | Gram,
        y: ArrayLike,
        *,
        kernel: KernelLike | None = None,
        C: float = 1.0,
        epsilon: float = 0.1,
        weights: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        self._weights: Any = weights  # Checked once the number of rows is known.
        super().__init__(X, y, kernel=kernel, C=C, epsilon=epsilon, sample_weight=sample_weight)

    @property
    def weights(self) -> Floats:
        return np.asarray(read_only(self._weights))

    def _loss_weight(self) -> Floats:
        self._weights = as_weights("weights", self._weights, self.n_samples)
        if self.weights.min() == 0:
            raise ValueError(
                f"weights must be positive, got 0 at {self.weights.argmin()}; "
                "a sample_weight of 0 drops a row"
            )
        return self.sample_weight * self.weights

    @property
    def hyperparameters(self) -> dict[str, Any]:
        return super().hyperparameters | {"weights": self.weights}


class Ridge(_FixedTube):
    """min 1/2 |w|^2 + C/2 sum ((|r_i| - epsilon)+)^2, with no intercept.

    At the default epsilon of 0 it is ridge regression with alpha = 1 / C, and on an ELM kernel the
    regularised ELM.
    """

    name = "ridge"
    has_intercept = False
    squared_loss = True

    def __init__(
        self,
        X: ArrayLike | Inputs | Gram,
        y: ArrayLike,
        *,
        kernel: KernelLike | None = None,
        C: float = 1.0,
        epsilon: float = 0.0,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        super().__init__(X, y, kernel=kernel, C=C, epsilon=epsilon, sample_weight=sample_weight)


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise TypeError(
            f"problem must be a model such as problems.NuSVR(X, y), got a {type(problem).__name__}"
        )


MODELS: dict[str, type[Problem]] = {
    model.name: model
    for model in (ELR, NuELR, EpsilonSVR, NuSVR, EpsilonLSSVR, EpsilonWLSSVR, Ridge)
}
