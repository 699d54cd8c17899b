"""What the lessons' sliders show, all of it computed by the real solvers."""

from typing import Any

import numpy as np

from tubefit import problems
from tubefit.lessons.cases import cases_of, shares
from tubefit.lessons.document import Section
from tubefit.lessons.examples import curve, describe, sinc_problem
from tubefit.problems import Problem, Solution
from tubefit.problems.arrays import Floats
from tubefit.solvers import solve_path
from tubefit.solvers.reweighting import reweight

Scene = dict[str, Any]

_OUTLIERS = {7: 1.0, 19: -1.0, 31: 1.0}
"""Rows, and which way each is pushed."""


def rounded(values: Floats, decimals: int = 4) -> Any:
    return np.round(values, decimals).tolist()


def _fit(fit: Solution) -> Scene:
    return {
        "curve": rounded(curve(fit.problem, fit.coef, fit.intercept)),
        "epsilon": fit.epsilon,
        "cases": cases_of(fit.problem, fit.coef).tolist(),
    }


def points(problem: Problem) -> Scene:
    return {"x": rounded(problem.X[:, 0]), "y": rounded(problem.y, 7)}


def sweep(model: str) -> tuple[Section, Scene]:
    """The fit at each value of nu, or of epsilon."""
    problem = sinc_problem(model, C=10.0 if problems.MODELS[model].squared_loss else 1.0)
    name = "epsilon" if problem.nu is None else "nu"
    values = np.arange(0, 41) / 100 if problem.nu is None else np.arange(1, 51) / 50
    frames = []
    for value, fit in zip(values, solve_path(problem, [{name: v} for v in values]), strict=True):
        support, outside = (round(share * problem.n_samples) for share in shares(fit))
        frames.append(_fit(fit) | {"value": float(value), "support": support, "outside": outside})
    invitation = (
        "Widen the tube and rows fall inside it, where their coefficients are exactly zero. The "
        "model gets sparser, and flatter."
        if problem.nu is None
        else "Raise $ν$ and the tube narrows to let more rows out. $N ν$ stays between the number "
        "of rows outside and the number of support vectors, until the tube closes."
    )
    parts = invitation, describe(problem, tube=False)
    section = Section("The tube and its support vectors", parts, scene="sweep")
    return section, points(problem) | {"nu": name == "nu", "frames": frames}


def outliers() -> tuple[Section, Scene]:
    """The unweighted and the weighted fit, as three rows are pushed away."""
    clean = sinc_problem("epsilon-lssvr", C=10.0, epsilon=0.05)
    frames = []
    for distance in np.arange(31) / 20:
        y = clean.y.copy()
        y[list(_OUTLIERS)] += distance * np.array(list(_OUTLIERS.values()))
        fits = reweight(clean.replace(y=y))
        plain, weighted = (_fit(solution) for _, solution in fits.rounds)
        frames.append(
            weighted
            | {
                "distance": float(distance),
                "y": rounded(y),
                "plain": plain["curve"],
                "weights": rounded(fits.weights),
            }
        )
    invitation = (
        "Push the three ringed rows away. The unweighted fit (dashed) follows them. Once their "
        "residuals stand out, their weights drop and the weighted fit (solid) returns to the rest."
    )
    section = Section("Outliers lose their weight", (invitation, describe(clean)), scene="outliers")
    return section, points(clean) | {"rows": list(_OUTLIERS), "frames": frames}
