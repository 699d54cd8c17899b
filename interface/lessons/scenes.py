"""What the browser lesson shows, all of it computed by the real solvers."""

from typing import Any

import numpy as np

from tubefit import problems
from tubefit.lessons.cases import cases_of, marks, shares
from tubefit.problems import Certificate, Predictor, Problem
from tubefit.problems.arrays import Floats
from tubefit.solvers import solve, solve_path
from tubefit.solvers.reweighting import reweight

Scene = dict[str, Any]

_GRID = np.linspace(-10, 10, 101)
_OUTLIERS = {7: 1.0, 19: -1.0, 31: 1.0}
"""Rows, and which way each is pushed."""


def sinc_problem(model: str, rows: int = 40, noise: float = 0.1, **settings: Any) -> Problem:
    """A small seeded problem with one input."""
    kind = problems.MODELS[model]
    x = np.linspace(_GRID[0], _GRID[-1], rows)
    y = np.sinc(x / np.pi) + noise * np.random.default_rng(3).standard_normal(rows)
    kernel: problems.Kernel = problems.Gaussian(gamma=0.1)
    if not kind.has_intercept:
        kernel = problems.RandomFeatures(n_hidden=50, activation="sin", seed=0)
    return kind(x[:, None], y, kernel=kernel, **settings)


def scenes(model: str) -> Scene:
    problem = sinc_problem(model, C=10.0 if problems.MODELS[model].squared_loss else 1.0)
    return {
        "grid": _rounded(_GRID),
        "marks": [mark._asdict() for mark in marks(problem)],
        "sweep": _sweep(problem),
        "steps": _steps(model),
        "outliers": _outliers() if isinstance(problem, problems.EpsilonWLSSVR) else None,
    }


def _rounded(values: Floats) -> Any:
    return np.round(values, 4).tolist()


def _points(problem: Problem) -> Scene:
    return {"x": _rounded(problem.X[:, 0]), "y": _rounded(problem.y)}


def _fit(problem: Problem, coef: Floats, certificate: Certificate) -> Scene:
    predictor = Predictor.of(problem.gram, coef, certificate.intercept)
    return {
        "curve": _rounded(predictor.predict(_GRID[:, None])),
        "epsilon": certificate.epsilon,
        "cases": cases_of(problem, coef).tolist(),
    }


def _sweep(problem: Problem) -> Scene:
    name = "epsilon" if problem.nu is None else "nu"
    values = np.arange(0, 41) / 100 if problem.nu is None else np.arange(1, 51) / 50
    frames = []
    for value, fit in zip(values, solve_path(problem, [{name: v} for v in values]), strict=True):
        support, outside = (round(share * problem.n_samples) for share in shares(fit))
        counts = {"value": float(value), "support": support, "outside": outside}
        frames.append(_fit(problem, fit.coef, fit.certificate) | counts)
    return _points(problem) | {"nu": name == "nu", "frames": frames}


def _steps(model: str) -> Scene:
    problem = sinc_problem(model, rows=9, noise=0.25)
    # Settings at which the optimum has rows in all three cases.
    problem = problem.replace(**{"epsilon": 0.15} if problem.nu is None else {"nu": 0.45})
    if not problem.squared_loss:
        problem = problem.replace(C=0.5 if problem.has_intercept else 0.03)
    if isinstance(problem, problems.EpsilonWLSSVR):
        problem = problem.replace(weights=1 / (1 + np.arange(problem.n_samples) % 2))
    traces = {
        method: [
            _fit(problem, step.coef, step.certificate)
            | {
                "method": step.method,
                "coef": step.coef.tolist(),
                "entering": step.entering,
                "leaving": step.leaving,
                "reason": step.reason,
                "upper": step.certificate.upper,
                "lower": step.certificate.lower,
                "gap": step.certificate.gap,
            }
            for step in solve(problem, method, tol=1e-6, trace=True).trace
        ]
        for method in ("textbook", "smo")
    }
    return _points(problem) | {"bound": None if problem.squared_loss else problem.C, **traces}


def _outliers() -> Scene:
    clean = sinc_problem("epsilon-lssvr", C=10.0, epsilon=0.05)
    frames = []
    for distance in np.arange(31) / 20:
        y = clean.y.copy()
        y[list(_OUTLIERS)] += distance * np.array(list(_OUTLIERS.values()))
        fits = reweight(clean.replace(y=y))
        plain, weighted = (_fit(p, s.coef, s.certificate) for p, s in fits.rounds)
        frames.append(
            weighted
            | {
                "distance": float(distance),
                "y": _rounded(y),
                "plain": plain["curve"],
                "weights": _rounded(fits.weights),
            }
        )
    return _points(clean) | {"rows": list(_OUTLIERS), "frames": frames}
