"""Judges a model that is given as LIBSVM saves one.

Such a model lists its support vectors, rounded to 8 digits, instead of their rows, and it does not
say which C, nu or epsilon it was trained with.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from tubefit.problems import Kernel, Precomputed, Predictor, Problem
from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.kernels import gram_of
from tubefit.validation.answer import Answer
from tubefit.validation.diagnosis.neighbours import implied_epsilon
from tubefit.validation.diagnosis.reading import Reading
from tubefit.validation.judge import check
from tubefit.validation.kkt import target_unit
from tubefit.validation.report import Diagnosis, Report


@dataclass(frozen=True)
class SupportModel:
    """f(x) = sum_j coef[j] K(vectors[j], x) + intercept. A vector maps input numbers to values."""

    model: str
    kernel: Kernel
    coef: list[float]
    vectors: list[dict[int, float]]
    intercept: float


def check_support(
    problem: Problem, model: SupportModel, unstated: set[str], *, tol: float = 1e-6
) -> Report:
    """Judge `model` as it was trained: with each support vector restored to its row of X.

    Those of C, nu and epsilon that are `unstated` are read off the model, not taken from `problem`.
    """
    centres, groups = _match(problem, model)
    coef = _place(problem, np.array(model.coef), groups)
    problem, notes = _infer(problem, Answer(coef, model.intercept), unstated)
    report = check(problem, coef, model.intercept, tol=tol)
    if centres is not None and model.vectors:
        centres = centres if sparse.issparse(problem.X) else centres.toarray()
        saved = Predictor.of(gram_of(problem.kernel, centres), np.array(model.coef), 0.0)
        moved = saved.predict(problem.X) - Predictor.of(problem.gram, coef, 0.0).predict(problem.X)
        shift = float(np.abs(moved).max())
        report = replace(report, prediction_error=report.prediction_error + shift)
        if shift > tol * target_unit(problem):
            notes.append(
                "the model is judged as it was trained. The file rounds its support vectors, "
                f"which moves predictions by up to {shift:.2g}"
            )
        firsts = np.concatenate([np.full(len(rows), rows[0]) for rows, _ in groups])
        alike = np.concatenate([rows for rows, _ in groups])
        confused = abs(problem.X[alike] - problem.X[firsts]).max() > 0
        excusable = report.infeasibility <= tol and report.kkt * target_unit(problem) <= 4 * shift
        if confused and excusable and not report.passed:
            report = replace(report, verdict="undecided", diagnosis=_CONFUSED)
    return report.noting(*notes)


_CONFUSED = Diagnosis(
    "precision",
    "different rows look alike at the 8 digits that the file keeps, so it does not say which of "
    "them are support vectors. Centre and scale X before training",
)

_Groups = list[tuple[Rows, list[int]]]


def _match(problem: Problem, model: SupportModel) -> tuple[Any, _Groups]:
    """The vectors as a sparse array, and the vectors that each set of like rows matches."""
    rows, inputs = problem.X.shape
    if isinstance(model.kernel, Precomputed) != isinstance(problem.kernel, Precomputed):
        raise ValueError("either the model and --kernel are both precomputed, or neither is")
    if isinstance(model.kernel, Precomputed):
        serials = [[vector.get(0, 0.0)] for vector in model.vectors]
        return None, _group(np.arange(1.0, rows + 1)[:, None], np.reshape(serials, (-1, 1)))
    if len(model.vectors) > rows:
        raise ValueError(f"the model has {len(model.vectors)} support vectors for {rows} rows")
    used = {index for vector in model.vectors for index in vector}
    # LIBSVM numbers inputs from 1, but accepts data that numbers them from 0.
    firsts = [first for first in (1, 0) if all(first <= i < first + inputs for i in used)]
    if not firsts:
        raise ValueError(
            f"the model uses inputs {min(used)!s:.20} to {max(used)!s:.20}, "
            f"but the data has {inputs}"
        )
    columns = np.array([index for vector in model.vectors for index in vector], dtype=np.intp)
    values = np.array([value for vector in model.vectors for value in vector.values()])
    starts, errors = np.cumsum([0, *map(len, model.vectors)]), []
    for first in firsts:
        centres = sparse.csr_array((values, columns - first, starts), (len(starts) - 1, inputs))
        try:
            return centres, _group(problem.X, centres)
        except ValueError as error:
            errors.append(error)
    raise errors[0]


def _group(X: Any, centres: Any) -> _Groups:
    rows, vectors = _by_appearance(X), _by_appearance(centres)
    for key, members in vectors.items():
        if len(members) > len(rows.get(key, ())):
            raise ValueError(
                f"support vector {members[len(rows.get(key, ()))] + 1} of the model is not a row "
                "of the data. Give the very file that it was trained on, after any svm-scale"
            )
    return [(np.array(rows[key]), members) for key, members in vectors.items()]


def _by_appearance(X: Any) -> dict[str, list[int]]:
    """The rows that LIBSVM would write alike."""
    X = sparse.csr_array(X, copy=True)
    X.eliminate_zeros()
    X.sort_indices()
    alike = defaultdict(list)
    for i, (start, end) in enumerate(pairwise(X.indptr.tolist())):
        columns, values = X.indices[start:end].tolist(), X.data[start:end].tolist()
        alike[str(columns) + "%.8g " * len(values) % tuple(values)].append(i)
    return alike


def _place(problem: Problem, values: Floats, groups: _Groups) -> Floats:
    """One coefficient for each row.

    Among rows with the same x, any order gives the same function, and the best dual value pairs
    the largest coefficient with the largest target.
    """
    coef = np.zeros(problem.n_samples)
    for rows, members in groups:
        padded = np.append(values[members], np.zeros(len(rows) - len(members)))
        coef[rows[problem.y[rows].argsort()]] = np.sort(padded)
    return coef


def _infer(problem: Problem, answer: Answer, unstated: set[str]) -> tuple[Problem, list[str]]:
    """The problem that the answer comes nearest to solving, and a note that says so."""
    size, found = np.abs(answer.coef), dict[str, Any]()
    total = float(size.sum()) / problem.n_samples
    if "C" in unstated and total:
        found["C"] = float(size.max())
        if problem.nu is not None and "nu" not in unstated:
            found["C"] = max(found["C"], total / problem.nu)
        problem = problem.replace(**found)
    if problem.nu is None and "epsilon" in unstated:
        fitted = problem.gram.measure(answer.coef)[0]
        found["epsilon"] = implied_epsilon(Reading(problem, answer, fitted))
    if problem.nu is not None and "nu" in unstated and total:
        found["nu"] = min(total / problem.C, 1.0)
    if not found:
        return problem, []
    values = " and ".join(f"{name} = {value:.7g}" for name, value in found.items())
    note = (
        f"the verdict is for {values}, read off the coefficients. "
        f"To test the model against what was intended, give --{' and --'.join(found)}"
    )
    return problem.replace(**found), [note]
