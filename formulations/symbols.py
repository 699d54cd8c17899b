"""A problem's data under the letters that the papers use."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from tubefit.formulations.factor import factor
from tubefit.problems import EpsilonWLSSVR, Problem
from tubefit.problems.arrays import Floats
from tubefit.problems.kernels import Inputs

# With more columns than this, and than half its rows, H is slower to solve with than K.
_NARROW = 200


@dataclass(frozen=True, eq=False)
class Symbols:
    """Inputs X, features H with H H' = K, targets t, sample weights s, and the settings.

    The arrays cover the `counted` rows, those with weight. `v` holds epsilon-WLSSVR's own weights.
    `C`, `nu` and `epsilon` are CVXPY Parameters; the one that the model does not take is 0.
    """

    X: Inputs
    H: Floats
    t: Floats
    s: Floats
    v: Floats
    C: cp.Parameter
    nu: cp.Parameter
    epsilon: cp.Parameter
    counted: np.typing.NDArray[np.bool_]

    @classmethod
    def of(cls, problem: Problem, negligible: float | None = None) -> Symbols:
        """H is the kernel's features, or a factor of K without its `negligible` eigenvalues."""
        counted = problem.sample_weight > 0
        rows = np.flatnonzero(counted)
        v = problem.weights if isinstance(problem, EpsilonWLSSVR) else np.ones(len(counted))
        return cls(
            X=problem.X[rows],
            H=factor(problem.gram, rows, negligible),
            t=problem.y[rows],
            s=problem.sample_weight[rows],
            v=v[rows],
            C=setting("C", problem.C),
            nu=setting("nu", problem.nu or 0.0),
            epsilon=setting("epsilon", problem.epsilon or 0.0),
            counted=counted,
        )

    @property
    def c(self) -> cp.Expression:
        """Each row's cost."""
        return cp.multiply(self.C, self.s)

    def quadratic(self, u: cp.Expression) -> cp.Expression:
        """u'Ku. As |H'u|^2 it is convex whatever the rounding, and fastest unless H is wide."""
        H = self.H
        wide = H.shape[1] > max(len(H) / 2, _NARROW)
        form: cp.Expression = (
            cp.quad_form(u, H @ H.T, assume_PSD=True) if wide else cp.sum_squares(H.T @ u)
        )
        return form

    def on_every_row(self, values: Floats) -> Floats:
        """`values` of the counted rows, with a zero for each row that has no weight."""
        spread = np.zeros(len(self.counted))
        spread[self.counted] = values
        return spread


def setting(name: str, value: float) -> cp.Parameter:
    return cp.Parameter(name=name, value=value, nonneg=True)
