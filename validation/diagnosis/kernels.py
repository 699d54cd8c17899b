"""Readings of a failed answer under another kernel matrix.

Each costs a pass over K, so candidates are screened on a few rows first.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from tubefit.problems import Gaussian, Precomputed, Problem
from tubefit.problems.arrays import Floats, Rows, blocks
from tubefit.validation.diagnosis import suspects
from tubefit.validation.diagnosis.reading import Reading
from tubefit.validation.diagnosis.suspects import Suspect
from tubefit.validation.kkt import target_unit

_SCREENED_ROWS = 200
_SCREENS = 80  # About how many kernels are screened.
_CHEAP_PASS = 10**5  # Kernel entries.
_AFFORDABLE_PASS = 3 * 10**8
_INPUTS_PER_ENTRY = 20  # So many products take as long as the rest of an entry does.
_SINGLE = float(np.finfo(np.float32).eps)


def other_kernels(stated: Reading) -> Iterator[Reading]:
    """gamma swapped or misread, X scaled, and then any other gamma that fits."""
    problem, coef = stated.problem, stated.answer.coef
    support, rows = np.flatnonzero(coef), _telling_rows(stated)
    cheap = len(support) * len(coef) <= _CHEAP_PASS

    def on_rows(other: Problem) -> Floats:
        parts = blocks(len(support), len(rows))
        sums = [coef[support[i]] @ other.gram.block(support[i], rows) for i in parts]
        return np.asarray(np.sum(sums, axis=0))

    def readings(suspect: Suspect) -> Iterator[Reading]:
        other = suspect.problem
        if not cheap:
            fitted = np.zeros(len(coef))
            fitted[rows] = on_rows(other)
            if min(_disorder(r, rows) for r in stated.under(suspect, fitted)) >= bar:
                return
        yield from stated.under(suspect, other.gram.dot(support, coef[support]))

    def any_gamma(base: Suspect, start: float) -> Iterator[Suspect]:
        def disorder_at(step: float) -> float:
            fitted = np.zeros(len(coef))
            for other in suspects.changed(base.problem, gamma=start * np.exp(step)):
                fitted[rows] = on_rows(other)
            return min(_disorder(reading, rows) for reading in stated.under(base, fitted))

        gamma = start * float(np.exp(suspects.best_step(disorder_at)))
        return suspects.other_value(base.problem, "gamma", gamma)

    if not _affordable(stated, _SCREENS * len(rows)):
        return
    bar, gamma = _disorder(stated, rows) / 2, suspects.settings(problem).get("gamma")
    for suspect in chain(
        (found for found in suspects.swapped(problem) if "gamma" in found.values),
        suspects.gamma_conventions(problem),
        suspects.scaled(problem, inputs=True),
        any_gamma(Suspect(problem, "", ""), gamma) if gamma else (),
    ):
        yield from readings(suspect)
    # kernlab standardises, and then also estimates a gamma of its own.
    if isinstance(problem.kernel, Gaussian):
        for base in islice(suspects.scaled(problem, inputs=True), 1):
            for found in any_gamma(base, 1 / problem.X.shape[1]):
                message = f"{base.message}, and for gamma = {found.values['gamma']:.6g}"
                yield from readings(
                    replace(base, problem=found.problem, message=message, values=found.values)
                )


def _affordable(stated: Reading, rows: int) -> bool:
    """Whether to compute K's entries between the support vectors and this many rows."""
    gram = stated.problem.gram
    table = gram.X if gram.features is None else gram.features
    # A sparse table's size is the number of its entries.
    inputs = 0 if isinstance(gram.kernel, Precomputed) else table.size / table.shape[0]
    entries = int(np.count_nonzero(stated.answer.coef)) * rows
    return bool(entries * (1 + inputs / _INPUTS_PER_ENTRY) <= _AFFORDABLE_PASS)


def _telling_rows(stated: Reading) -> Rows:
    """Rows to screen on: half of them free ones, which pin the tube, and half spread evenly."""
    dual, size = stated.problem.dual, np.abs(stated.answer.coef)
    counted = np.flatnonzero(dual.cost > 0)
    freest = counted[np.argsort(-np.minimum(size, dual.bound - size)[counted])]
    half = _SCREENED_ROWS // 2
    return np.union1d(freest[:half], counted[:: max(len(counted) // half, 1)])


def _disorder(stated: Reading, rows: Rows) -> float:
    """How far these rows are from agreeing on where each edge of the tube is."""
    dual, coef = stated.problem.dual, stated.answer.coef
    errors, slack = dual.target[rows] - stated.fitted[rows], 1e-4 * np.abs(coef).max()
    worst = -np.inf
    for sign in (1, -1):
        multiplier = np.maximum(sign * coef[rows], 0.0)
        edge = sign * errors - dual.ridge[rows] * multiplier
        at_least = edge.max(where=multiplier < dual.bound[rows] - slack, initial=-np.inf)
        worst = max(worst, at_least - edge.min(where=multiplier > slack, initial=np.inf))
    return float(
        np.nan_to_num(worst / target_unit(stated.problem), nan=1e30, posinf=1e30, neginf=-1e30)
    )


def single_precision_noise(stated: Reading) -> float:
    """The misfit to expect from rounding each kernel entry to single precision."""
    coef, rows = stated.answer.coef, _telling_rows(stated)
    support = np.flatnonzero(coef)
    squares = np.zeros(len(rows))
    for block in blocks(len(support), len(rows)):
        entries = stated.problem.gram.block(support[block], rows)
        squares += np.square(coef[support[block]]) @ np.square(entries)
    return _SINGLE * float(np.sqrt(squares.max())) / stated.certificate.unit


def single_precision_kernel(stated: Reading) -> Iterator[Reading]:
    """K computed in doubles and stored in singles, as LIBSVM does."""
    gram, coef = stated.problem.gram, stated.answer.coef
    support, everything = np.flatnonzero(coef), np.arange(len(coef))
    if not _affordable(stated, len(coef)):
        return
    fitted = np.zeros(len(coef))
    for block in blocks(len(support), len(coef)):
        fitted += coef[support[block]] @ gram.block(support[block], everything).astype(np.float32)
    yield replace(stated, fitted=fitted).named(
        "single-precision",
        "it solves the problem whose kernel matrix is rounded to single precision, as LIBSVM's "
        "is. No tolerance mends that; centring and scaling X, or a smaller C, lessens it",
    )


def single_precision_inputs(stated: Reading) -> Iterator[Reading]:
    problem, coef = stated.problem, stated.answer.coef
    if isinstance(problem.kernel, Precomputed) or not _affordable(stated, len(coef)):
        return
    support = np.flatnonzero(coef)
    for other in suspects.changed(problem, X=problem.X.astype(np.float32)):
        yield replace(stated, fitted=other.gram.dot(support, coef[support])).named(
            "single-precision", "it solves the problem whose X is rounded to single precision"
        )
