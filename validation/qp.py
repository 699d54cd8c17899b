"""A problem's dual as the matrices that a general quadratic-programming solver takes."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np

from tubefit.problems import Problem
from tubefit.problems.arrays import Floats
from tubefit.support.memory import require_memory
from tubefit.support.storage import FilePath, write_atomically
from tubefit.validation.case import Case

_WRITING_BYTES = {".npz": 20, ".mat": 20, ".json": 100, ".mps": 80}
"""Each type of file, and the memory that writing it takes for each entry of P."""
_HIGHS_ZERO = 1e-12  # HiGHS drops entries of P up to a threshold, which can be set no lower.


class NotExpressible(ValueError):
    """The format that was asked for cannot state this case."""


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
    if suffix not in _WRITING_BYTES:
        raise ValueError(f"the QP's file name must end in {' or '.join(_WRITING_BYTES)}: {path}")
    if suffix == ".mat" and 8 * entries >= 2**31:
        raise ValueError(f"P would pass the 2 GB that {path} can hold: use .npz")
    require_memory(entries * _WRITING_BYTES[suffix], f"writing the QP to {path}")


def export_qp(case: Case, path: FilePath) -> None:
    """Write the matrices, a minimiser `x` and the `minimum` as .npz, .mat or .json.

    An .mps file has no place for `x`, and gives the minimum in a comment.
    """
    require_exportable(case.problem, path)
    coef = case.model.coef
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
            case ".mps":
                _write_mps(file, content)


def _write_mps(file: BinaryIO, qp: dict[str, Any]) -> None:
    import highspy
    from scipy import sparse

    P, x, rows = qp["P"], qp["x"], len(qp["x"]) // 2
    dropped = P * (np.abs(P) <= _HIGHS_ZERO)
    if abs(x @ dropped @ x) > 1e-9 * abs(qp["minimum"]):
        raise NotExpressible(
            f"HiGHS, which writes MPS, drops entries of P up to {_HIGHS_ZERO:g}, and here that "
            "would change the minimum: use .npz, .mat or .json"
        )
    model = highspy.HighsModel()
    lp, hessian = model.lp_, model.hessian_
    lp.model_name_ = qp["format"]
    lp.col_names_ = [f"{name}{i}" for name in ("a", "s") for i in range(rows)]
    lp.row_names_ = ["budget"] * len(qp["h"]) + ["sum"] * len(qp["b"])
    lp.num_row_, lp.num_col_ = len(lp.row_names_), len(x)
    lp.col_cost_, lp.col_lower_, lp.col_upper_ = qp["q"], qp["lb"], qp["ub"]
    lp.row_lower_ = np.concatenate([np.full(len(qp["h"]), -np.inf), qp["b"]])
    lp.row_upper_ = np.concatenate([qp["h"], qp["b"]])
    hessian.dim_ = len(x)
    for part, dense in ((lp.a_matrix_, np.vstack([qp["G"], qp["A"]])), (hessian, np.tril(P))):
        columns = sparse.csc_array(dense)
        part.start_, part.index_, part.value_ = columns.indptr, columns.indices, columns.data

    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("small_matrix_value", _HIGHS_ZERO)
    for limit in ("large_matrix_value", "infinite_bound", "infinite_cost"):
        highs.setOptionValue(limit, np.inf)
    with TemporaryDirectory() as folder:  # HiGHS writes only to a name that ends in .mps.
        draft = Path(folder, "qp.mps")
        if highspy.HighsStatus.kError in (highs.passModel(model), highs.writeModel(str(draft))):
            raise OSError(f"HiGHS could not write the QP in {folder}")
        with draft.open("rb") as text:
            # HiGHS does not notice a full disk.
            if not any(line.startswith(b"ENDATA") for line in text):
                raise OSError(f"HiGHS could not write the whole QP in {folder}")
            text.seek(0)
            file.write("* {format} {version}, minimum {minimum!r}\n".format(**qp).encode())
            shutil.copyfileobj(text, file)
