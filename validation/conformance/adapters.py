"""Solvers that can be named on the command line. Other libraries run at their default settings."""

import pkgutil
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from tubefit.problems import Gaussian, Linear, Polynomial, Problem
from tubefit.problems.arrays import Floats
from tubefit.validation.conformance.protocol import Solver, Unsupported


def tubefit_solver(problem: Problem, method: Any) -> Any:
    from tubefit.solvers import solve

    return solve(problem, method)


def _libsvm_kernel(problem: Problem) -> tuple[Floats, dict[str, Any]]:
    """The inputs, and the kernel in scikit-learn's words. LIBSVM has only the two SVR models."""
    if problem.name not in ("epsilon-svr", "nu-svr"):
        raise Unsupported("only epsilon-svr and nu-svr are implemented")
    match problem.kernel:
        case Linear():
            return problem.X, {"kernel": "linear"}
        case Gaussian():
            return problem.X, {"kernel": "rbf", **vars(problem.kernel)}
        case Polynomial():
            return problem.X, {"kernel": "poly", **vars(problem.kernel)}
    return problem.gram.matrix(), {"kernel": "precomputed"}


def scikit_learn(problem: Problem, library: str = "sklearn", **options: Any) -> Any:
    """SVR or NuSVR from `library`, which is scikit-learn or a replacement for it."""
    X, kernel = _libsvm_kernel(problem)
    estimator = pkgutil.resolve_name(f"{library}.svm:{'NuSVR' if problem.nu else 'SVR'}")
    # After a row of weight 0, scikit-learn's support_ no longer indexes the rows it was given.
    rows = np.flatnonzero(problem.sample_weight)
    X = X[np.ix_(rows, rows)] if kernel["kernel"] == "precomputed" else X[rows]
    weights = None if (problem.sample_weight == 1).all() else problem.sample_weight[rows]
    model = estimator(**kernel, **problem.hyperparameters, **options)
    model.fit(X, problem.y[rows], sample_weight=weights)
    coef = np.zeros(problem.n_samples)
    coef[rows[model.support_]] = model.dual_coef_.ravel()
    return coef, model.intercept_


def libsvm(problem: Problem, tol: float = 1e-3) -> Any:
    svm_train = pkgutil.resolve_name("libsvm.svmutil:svm_train")
    X, kernel = _libsvm_kernel(problem)
    if (problem.sample_weight != 1).any():
        raise Unsupported("sample weights are not implemented")
    if kernel["kernel"] == "precomputed":
        X = np.column_stack([1 + np.arange(len(X)), X])
    flags = {
        "s": 4 if problem.nu else 3,
        "t": {"linear": 0, "poly": 1, "rbf": 2, "precomputed": 4}[kernel["kernel"]],
        **{"c": problem.C, "n": problem.nu, "p": problem.epsilon, "e": tol},
        **{"g": kernel.get("gamma"), "d": kernel.get("degree"), "r": kernel.get("coef0")},
    }
    options = " ".join(f"-{flag} {value!r}" for flag, value in flags.items() if value is not None)
    rows = [dict(enumerate(x, 0 if flags["t"] == 4 else 1)) for x in X.tolist()]
    model = svm_train(problem.y.tolist(), rows, f"{options} -q")
    coef = np.zeros(problem.n_samples)
    coef[np.array(model.get_sv_indices(), int) - 1] = np.ravel(model.get_sv_coef())
    return coef, -model.rho[0]


def default_cvxpy(problem: Problem, backend: str) -> Any:
    """The declared dual and one plain call of `solve`: no rescaling, tolerances or refinement."""
    from tubefit.formulations import declare

    dual = declare(problem, "dual")
    dual.problem.solve(solver=backend)
    return dual.coef(), dual.values().get("b")


# Each name's function, and the module that it needs.
SOLVERS: dict[str, tuple[Solver, str]] = {
    **{
        method: (partial(tubefit_solver, method=method), "tubefit")
        for method in ("auto", "active-set", "smo", "textbook")
    },
    "sklearn": (scikit_learn, "sklearn"),
    "sklearnex": (partial(scikit_learn, library="sklearnex"), "sklearnex"),
    "libsvm": (libsvm, "libsvm"),
    "cvxpy-osqp": (partial(default_cvxpy, backend="OSQP"), "cvxpy"),
    "cvxpy-clarabel": (partial(default_cvxpy, backend="CLARABEL"), "cvxpy"),
}
_PACKAGES = {"sklearnex": "scikit-learn-intelex", "libsvm": "libsvm-official"}


def find_solver(name: str) -> Solver:
    """A built-in solver, or module:function, with the module looked for in this folder first."""
    if name in SOLVERS:
        solver, module = SOLVERS[name]
        if find_spec(module) is None:
            raise ModuleNotFoundError(f"{name} needs pip install {_PACKAGES.get(module, module)}")
        return solver
    if ":" not in name:
        raise ValueError(f"solver must be module:function or one of {tuple(SOLVERS)}, got {name!r}")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        found: Solver = pkgutil.resolve_name(name.replace(".py:", ":"))
    except Exception as error:
        raise ValueError(
            f"cannot load the solver {name}: {type(error).__name__}: {error}"
        ) from error
    if not callable(found):
        raise ValueError(f"the solver {name} is not a function, but a {type(found).__name__}")
    return found
