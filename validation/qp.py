"""A problem's dual as the matrices that a general quadratic-programming solver takes."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tubefit.problems import Problem
from tubefit.problems.arrays import Floats
from tubefit.support.memory import require_memory
from tubefit.support.storage import FilePath, write_atomically
from tubefit.validation.case import Case

_SUFFIXES = (".npz", ".mat", ".json")


def qp_matrices(problem: Problem) -> dict[str, Floats]:
    """min 1/2 x'Px + q'x  subject to  Gx <= h, Ax = b and lb <= x <= ub, for x = [alpha; alpha*].

    G has a row only in a nu model, and A only with an intercept. The minimum is minus the optimum.
    """
    dual, n = problem.dual, problem.n_samples
    require_memory(56 * n**2, f"the QP of {n:,} rows")
    Q = problem.gram.matrix() + np.diag(dual.ridge)
    Q = (Q + Q.T) / 2
    budgets = [] if dual.budget is None else [dual.budget]
    return {
        "P": np.block([[Q, -Q], [-Q, Q]]),
        "q": dual.epsilon + np.concatenate([problem.y, -problem.y]),
        "G": np.ones((len(budgets), 2 * n)),
        "h": np.array(budgets),
        "A": np.tile(np.repeat([-1.0, 1.0], n), (int(dual.has_intercept), 1)),
        "b": np.zeros(int(dual.has_intercept)),
        "lb": np.zeros(2 * n),
        "ub": np.tile(dual.bound, 2),
    }


def require_exportable(problem: Problem, path: FilePath) -> None:
    """Refuse a file type that is not written, or a QP too large for it."""
    suffix, entries = Path(path).suffix.lower(), 4 * problem.n_samples**2
    if suffix not in _SUFFIXES:
        raise ValueError(f"the QP's file name must end in one of {_SUFFIXES}, got {path}")
    if suffix == ".mat" and 8 * entries >= 2**31:
        raise ValueError(f"P would pass the 2 GB that {path} can hold: use .npz")
    require_memory(entries * (100 if suffix == ".json" else 20), f"writing the QP to {path}")


def export_qp(case: Case, path: FilePath) -> None:
    """Write the matrices, a minimiser `x` and the `minimum` as .npz, .mat or .json."""
    require_exportable(case.problem, path)
    coef = np.array(case.solution.coef)
    content: dict[str, Any] = {
        "format": "tubefit-qp",
        "version": 1,
        **qp_matrices(case.problem),
        "x": np.maximum([-coef, coef], 0.0).ravel(),
        "minimum": -case.solution.objective,
    }
    with write_atomically(path) as file:
        match Path(path).suffix.lower():
            case ".npz":
                np.savez(file, **content)
            case ".mat":
                from scipy.io import savemat

                savemat(file, content, oned_as="column")
            case ".json":
                content["ub"] = [None if np.isinf(cap) else cap for cap in content["ub"]]
                file.write(json.dumps(content, default=np.ndarray.tolist).encode() + b"\n")
