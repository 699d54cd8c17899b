"""Writes data and model files for LIBSVM's svm-train and svm-predict, with every double exact."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tubefit.files.cells import listed, quoted
from tubefit.files.encoding import Encoding
from tubefit.files.model import Model
from tubefit.problems import Kernel
from tubefit.problems.arrays import Floats
from tubefit.support.storage import FilePath, write_atomically

_KERNEL_TYPES = {
    "linear": "linear",
    "polynomial": "polynomial",
    "gaussian": "rbf",
    "precomputed": "precomputed",
}


def write_libsvm_data(path: FilePath, X: Any, y: Floats, precomputed: bool = False) -> None:
    """Inputs are numbered from 1. If `precomputed`, X is a kernel matrix, as for svm-train -t 4."""
    if precomputed:
        # LIBSVM finds a kernel value by its position in the row, so zeros are written too.
        rows = (enumerate([serial, *row.tolist()]) for serial, row in enumerate(X, 1))
        _write(path, map(_line, y, rows, strict=True))
    else:
        _write(path, map(_line, y, _entries(X), strict=True))


def write_libsvm_model(
    path: FilePath,
    kernel: Kernel,
    X: Any,
    coef: Floats,
    intercept: float,
    nu: bool = False,
    indices: Sequence[int] = (),
) -> None:
    """The function sum_i coef[i] K(X[i], x) + intercept.

    `indices` numbers the columns of X, if not from 1.
    """
    support = np.flatnonzero(coef)
    vectors: Iterable[Iterable[tuple[int, float]]]
    if kernel.name == "precomputed":
        vectors = ([(0, indices[row] if indices else row + 1)] for row in support.tolist())
    else:
        vectors = _entries(X[support], indices)
    header = {
        "svm_type": "nu_svr" if nu else "epsilon_svr",
        "kernel_type": _kernel_type(kernel.name),
        **{k: getattr(kernel, k) for k in ("degree", "gamma", "coef0") if hasattr(kernel, k)},
        "nr_class": 2,
        "total_sv": len(support),
        "rho": -float(intercept),
    }
    lines = [f"{key} {value}" for key, value in header.items()]
    _write(path, chain(lines, ["SV"], map(_line, coef[support], vectors, strict=True)))


def _kernel_type(kernel: str) -> str:
    if kernel not in _KERNEL_TYPES:
        raise ValueError(
            f"LIBSVM has no {kernel} kernel: give --kernel gaussian, polynomial or linear"
        )
    return _KERNEL_TYPES[kernel]


def _entries(X: Any, indices: Sequence[int] = ()) -> Iterator[Iterable[tuple[int, float]]]:
    rows = csr_array(X).sorted_indices()
    numbered = np.asarray(indices)[rows.indices] if indices else rows.indices + 1
    for start, stop in pairwise(rows.indptr):
        yield zip(numbered[start:stop].tolist(), rows.data[start:stop].tolist(), strict=True)


def _line(label: float, entries: Iterable[tuple[int, float]]) -> str:
    return " ".join([_number(float(label)), *(f"{i}:{_number(value)}" for i, value in entries)])


def _number(value: float) -> str:
    # LIBSVM calls a subnormal number a wrong input format.
    return repr(value) if abs(value) >= sys.float_info.min else "0"


def _write(path: FilePath, lines: Iterable[str]) -> None:
    with write_atomically(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def require_libsvm_form(encoding: Encoding, kernel: str) -> None:
    """Refuse a model that svm-predict could not apply to the numbers as they are in the file."""
    _kernel_type(kernel)
    for each in encoding.inputs:
        if each.kind != "sparse" and each.kind != "number":
            raise ValueError(
                f"a LIBSVM model takes only numbers, and column {quoted(each.name)} holds "
                f"{'dates' if each.kind == 'date' else 'categories'}: turn it into numbers in the "
                "data file, or leave it out with --ignore"
            )
    low, span = _scaling(encoding)
    if kernel != "linear" and (low.any() or (span != 1).any()):
        raise ValueError(
            f"a LIBSVM model with the {kernel} kernel cannot hold the scaling of its inputs: "
            "add --no-scale, after scaling the data file with svm-scale if it needs that"
        )
    unused = set(encoding.columns) - {encoding.target, *encoding.names}
    if kernel == "gaussian" and _own_indices(encoding) and unused:
        raise ValueError(
            f"svm-predict would count index {listed(sorted(unused), 5)} in the gaussian kernel's "
            "distances, though it is not an input: remove it from the data file"
        )


def export_libsvm(model: Model, path: FilePath) -> str:
    """Write a model that predicts the raw target from raw inputs. Gives a note on how to use it."""
    encoding, predictor = model.encoding, model.predictor
    require_libsvm_form(encoding, predictor.kernel.name)
    X, coef = predictor.centres, model.target_scale * predictor.weights
    intercept = model.target_offset + model.target_scale * predictor.intercept
    if predictor.kernel.name == "linear":
        # The one support vector is w, for the inputs as they were before scaling.
        low, span = _scaling(encoding)
        w = coef / np.where(span > 0, span, np.inf)
        X, coef, intercept = w[None, :], np.ones(1), intercept - float(w @ low)
    indices = _own_indices(encoding)
    nu = model.name.startswith("nu-")
    write_libsvm_model(path, predictor.kernel, X, coef, intercept, nu, indices)
    inputs = "the data file's own indices" if indices else f"{listed(encoding.names)}, from index 1"
    return f"saved a LIBSVM model in {path}; it takes the unscaled inputs, as {inputs}"


def _own_indices(encoding: Encoding) -> list[int]:
    """The inputs' indices, if svm-predict can take the training file as it is."""
    usable = encoding.indexed and encoding.target == "target"
    return list(map(int, encoding.names)) if usable else []


def _scaling(encoding: Encoding) -> tuple[Floats, Floats]:
    numbers = [each for each in encoding.inputs if each.kind != "nominal"]
    return np.hstack([each.low for each in numbers]), np.hstack([each.span for each in numbers])
