"""A case in the files that other programs read."""

from pathlib import Path
from typing import Any

import numpy as np

from tubefit.files.libsvm_writing import write_libsvm_data, write_libsvm_model
from tubefit.problems import Kernel, Linear, Precomputed, Problem, RandomFeatures
from tubefit.support.storage import FilePath, write_atomically
from tubefit.validation.case import Case
from tubefit.validation.conformance.protocol import text_request
from tubefit.validation.qp import NotExpressible, export_qp

__all__ = ["FORMATS", "NotExpressible", "export_case", "export_libsvm"]

FORMATS = ("json", "text", "libsvm", "mps", "npz", "mat")
_SVM_TYPES = {"epsilon-svr": 3, "nu-svr": 4}
_KERNEL_TYPES = {"linear": 0, "polynomial": 1, "gaussian": 2, "precomputed": 4}


def export_case(case: Case, folder: FilePath, format: str = "json") -> None:
    """Write the case, its problem as text, its LIBSVM files or its QP, under the case's name."""
    if format not in FORMATS:
        raise ValueError(f"format must be one of {FORMATS}, got {format!r}")
    # The name comes from a file, and must not lead out of the folder on any system.
    if not case.name.strip(".") or set(case.name) & set("/\\:"):
        raise ValueError(f"the case's name, {case.name!r:.60}, cannot be a file's name")
    if format == "libsvm":
        export_libsvm(case, Path(folder, case.name))
    elif format == "json":
        case.save(Path(folder, f"{case.name}.json"))
    elif format == "text":
        with write_atomically(Path(folder, f"{case.name}.txt")) as file:
            file.write(text_request(case.problem))
    else:
        export_qp(case, Path(folder, f"{case.name}.{format}"))


def libsvm_paths(name: FilePath) -> list[Path]:
    return [Path(f"{name}.{part}") for part in ("train", "options", "model", "test")]


def require_libsvm_problem(problem: Problem) -> None:
    if problem.name not in _SVM_TYPES:
        raise NotExpressible(f"LIBSVM has only epsilon-svr and nu-svr, not {problem.name}")
    if (problem.sample_weight != 1).any():
        raise NotExpressible("LIBSVM has no sample weights")


def export_libsvm(case: Case, name: FilePath) -> None:
    """Write the data, svm-train's options, the optimal model, and its predictions as test data.

    The test rows are the held-out ones, or the training rows if there are none. An ELM kernel
    becomes a linear one on the hidden layer's outputs.
    """
    problem, model = case.problem, case.model
    require_libsvm_problem(problem)
    train, options, model_file, test = libsvm_paths(name)
    kernel, X = problem.kernel, problem.X
    new, predictions = case.held_out or (X, np.array(case.solution.fitted))
    if isinstance(kernel, RandomFeatures):
        kernel, X, new = Linear(), kernel.features(X), kernel.features(new)
    precomputed = isinstance(kernel, Precomputed)
    write_libsvm_data(train, X, problem.y, precomputed)
    with write_atomically(options) as file:
        file.write(f"{_options(problem, kernel)}\n".encode())
    write_libsvm_model(model_file, kernel, X, model.coef, model.intercept, problem.nu is not None)
    write_libsvm_data(test, new, predictions, precomputed)


def _options(problem: Problem, kernel: Kernel) -> str:
    flags: dict[str, Any] = {
        "s": _SVM_TYPES[problem.name],
        "t": _KERNEL_TYPES[kernel.name],
        "c": problem.C,
        "n": problem.nu,
        "p": problem.epsilon,
        "g": getattr(kernel, "gamma", None),
        "d": getattr(kernel, "degree", None),
        "r": getattr(kernel, "coef0", None),
    }
    return " ".join(f"-{flag} {value}" for flag, value in flags.items() if value is not None)
