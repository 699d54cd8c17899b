"""Readings of a failed answer under another kernel matrix.

Each costs a pass over K, so candidates are screened on a few rows first.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tubefit.problems import Gaussian, Polynomial, Precomputed
from tubefit.problems.arrays import Floats, Rows, blocks
from tubefit.problems.kernels import gram_of
from tubefit.validation.neighbours import Reading

_SCREENED_ROWS = 200
_CHEAP_PASS = 10**5  # Kernel entries.
_AFFORDABLE_PASS = 3 * 10**8
_SINGLE = float(np.finfo(np.float32).eps)


def other_gamma(stated: Reading) -> Iterator[Reading]:
    """The usual ways to misread gamma, then any other value that fits."""
    from scipy.optimize import minimize_scalar

    problem, kernel, coef = stated.problem, stated.problem.kernel, stated.answer.coef
    if not (isinstance(kernel, Gaussian | Polynomial) and 1e-30 < float(kernel.gamma) < 1e30):
        return
    support, rows = np.flatnonzero(coef), _telling_rows(stated)
    centres, gamma = problem.X[support], float(kernel.gamma)

    def fitted(other: float, X: Floats) -> Floats:
        return replace(kernel, gamma=other).expand(centres, coef[support], X)

    def screen(other: float) -> float:
        return _disorder(stated, rows, fitted(other, problem.X[rows]))

    def reading(mistake: str, other: float, why: str) -> Reading:
        message = f"it solves the problem for gamma = {other:.6g}, not {gamma:.6g}{why}"
        return replace(stated, fitted=fitted(other, problem.X)).named(mistake, message, gamma=other)

    cheap, bar = len(support) * len(coef) <= _CHEAP_PASS, screen(gamma) / 2
    misread = _misreadings(gamma, problem.X, isinstance(kernel, Gaussian))
    scores = {other: screen(other) for other in misread if 1e-30 < other < 1e30}
    for other in sorted(scores, key=scores.__getitem__)[: None if cheap else 2]:
        if cheap or scores[other] < bar:
            yield reading("gamma-convention", other, f": {misread[other]}")

    nearest = min(np.arange(-5.0, 5.1, 0.5), key=lambda step: screen(gamma * np.exp(step)))
    found = minimize_scalar(
        lambda step: screen(gamma * np.exp(step)), bounds=(nearest - 0.5, nearest + 0.5)
    )
    if cheap or found.fun < bar:
        yield reading("another-gamma", gamma * float(np.exp(found.x)), "")


def _misreadings(gamma: float, X: Floats, gaussian: bool) -> dict[float, str]:
    inputs, variance = X.shape[1], float(X.var()) or 1.0
    readings = {
        1 / inputs: "that is 1 / inputs, LIBSVM's default",
        1 / (inputs * variance): 'that is scikit-learn\'s default, "scale"',
    }
    if not gaussian:
        return readings | {1.0: "gamma was left out of (gamma x . x' + coef0)^degree"}
    forms = {
        "exp(-gamma d^2 / 2)": gamma / 2,
        "exp(-2 gamma d^2)": 2 * gamma,
        "exp(-gamma^2 d^2)": gamma**2,
        "exp(-d^2 / gamma)": 1 / gamma,
        "exp(-d^2 / (2 gamma))": 1 / (2 * gamma),
        "exp(-d^2 / gamma^2)": gamma**-2,
        "exp(-d^2 / (2 gamma^2))": gamma**-2 / 2,
    }
    ours = "exp(-gamma d^2), d being the distance"
    readings |= {
        other: f"as if the kernel were {form}, not {ours}" for form, other in forms.items()
    }
    sigma = (2 * gamma) ** -0.5
    return {sigma: "that is the width sigma, where gamma = 1 / (2 sigma^2)"} | readings


def _telling_rows(stated: Reading) -> Rows:
    """Rows to screen on: half of them free ones, which pin the tube, and half spread evenly."""
    dual, size = stated.problem.dual, np.abs(stated.answer.coef)
    counted = np.flatnonzero(dual.cost > 0)
    freest = counted[np.argsort(-np.minimum(size, dual.bound - size)[counted])]
    half = _SCREENED_ROWS // 2
    return np.union1d(freest[:half], counted[:: max(len(counted) // half, 1)])


def _disorder(stated: Reading, rows: Rows, fitted: Floats) -> float:
    """How far these rows are from agreeing on where each edge of the tube is."""
    dual, coef = stated.problem.dual, stated.answer.coef
    errors, slack = dual.target[rows] - fitted, 1e-4 * np.abs(coef).max()
    worst = -np.inf
    for sign in (1, -1):
        multiplier = np.maximum(sign * coef[rows], 0.0)
        edge = sign * errors - dual.ridge[rows] * multiplier
        at_least = edge.max(where=multiplier < dual.bound[rows] - slack, initial=-np.inf)
        worst = max(worst, at_least - edge.min(where=multiplier > slack, initial=np.inf))
    return float(np.nan_to_num(worst / stated.unit, nan=1e30, posinf=1e30, neginf=-1e30))


def single_precision_noise(stated: Reading) -> float:
    """The misfit to expect from rounding each kernel entry to single precision."""
    coef, rows = stated.answer.coef, _telling_rows(stated)
    support = np.flatnonzero(coef)
    squares = np.zeros(len(rows))
    for block in blocks(len(support), len(rows)):
        entries = stated.problem.gram.block(support[block], rows)
        squares += np.square(coef[support[block]]) @ np.square(entries)
    return _SINGLE * float(np.sqrt(squares.max())) / stated.unit


def single_precision(stated: Reading, noise: float) -> Iterator[Reading]:
    """K computed in doubles and stored in singles, as LIBSVM does; then X stored in singles."""
    gram, coef = stated.problem.gram, stated.answer.coef
    support, everything = np.flatnonzero(coef), np.arange(len(coef))
    effort = 1 + gram.features.shape[1] // 20 if gram.features is not None else 1
    if len(support) * len(coef) * effort > _AFFORDABLE_PASS or np.abs(gram.X).max() > 1e18:
        return
    if stated.misfit < 30 * noise:
        fitted = np.zeros(len(coef))
        for block in blocks(len(support), len(coef)):
            entries = gram.block(support[block], everything).astype(np.float32)
            fitted += coef[support[block]] @ entries
        yield replace(stated, fitted=fitted).named(
            "single-precision",
            "it solves the problem whose kernel matrix is rounded to single precision, as LIBSVM's "
            "is. No tolerance mends that; centring and scaling X, or a smaller C, lessens it",
        )
    if not isinstance(gram.kernel, Precomputed):
        rounded = gram_of(gram.kernel, gram.X.astype(np.float32).astype(np.float64))
        yield replace(stated, fitted=rounded.dot(support, coef[support])).named(
            "single-precision", "it solves the problem whose X is rounded to single precision"
        )
