"""Pictures in matplotlib. Each draws on `ax`, or on a new figure, and returns the axis."""

# Some annotations here make sense only to a type checker, and would break `inspect.signature`.
from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from tubefit.lessons.cases import marks, row_cases, shares
from tubefit.problems import EpsilonWLSSVR, Precomputed, Solution
from tubefit.problems.arrays import EPS
from tubefit.support.extras import require_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INK, _TUBE = "#22303c", "#dbe7f1"


def _axis(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    require_extra("plots", "matplotlib")
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _require_solution(solution: Solution) -> None:
    if not isinstance(solution, Solution):
        raise TypeError(f"solution must be a Solution, as `solve` returns, got {solution!r}")


def plot_tube(solution: Solution, ax: Axes | None = None) -> Axes:
    """The fit and its tube, with each row marked by its case of (17).

    With several inputs, the horizontal axis is the fitted value, so the tube lies on the diagonal.
    """
    _require_solution(solution)
    problem, ax = solution.problem, _axis(ax)
    counted = problem.sample_weight > 0
    one_input = problem.X.shape[1] == 1 and not isinstance(problem.kernel, Precomputed)
    x = (problem.X[:, 0] if one_input else problem.y - solution.residuals)[counted]
    y, cases = problem.y[counted], row_cases(solution)[counted]
    grid = np.linspace(x.min(), x.max(), 400)
    fit = solution.predict(grid[:, None]) if one_input else grid
    label = f"tube, ε = {solution.epsilon:.3g}"
    ax.fill_between(grid, fit - solution.epsilon, fit + solution.epsilon, color=_TUBE, label=label)
    ax.plot(grid, fit, color=_INK)
    for case, mark in enumerate(marks(problem)):
        rows = cases == case
        label = f"{mark.label} ({rows.sum()})"
        ax.scatter(
            x[rows], y[rows], 22, color=mark.colour, marker=mark.marker, label=label, zorder=3
        )
    ax.set(xlabel="input" if one_input else "fitted value", ylabel="target")
    # Searching for the emptiest corner takes seconds among many points.
    ax.legend(fontsize="small", loc="best" if len(x) <= 2000 else "upper left")
    return ax


def plot_sparsity(solutions: Iterable[Solution], ax: Axes | None = None) -> Axes:
    """The shares of support vectors and of rows outside the tube, as nu or epsilon varies."""
    path = list(solutions)
    for solution in path:
        _require_solution(solution)
    models = sorted({solution.problem.name for solution in path})
    if len(models) != 1:
        raise ValueError(f"solutions must be fits of one model, got {models or 'none'}")
    over_nu, ax = path[0].problem.nu is not None, _axis(ax)
    values, support, outside = np.transpose(
        sorted((fit.problem.nu or fit.epsilon, *shares(fit)) for fit in path)
    )
    ax.plot(values, support, "o-", color="#0072b2", label="support vectors")
    ax.plot(values, outside, "s-", color="#d55e00", markersize=3, label="outside the tube")
    if over_nu:
        ax.plot(values, values, "--", color=_INK, label="ν")
    ax.set(xlabel="ν" if over_nu else "ε", ylabel="share of the rows")
    ax.legend(fontsize="small")
    return ax


def plot_gap(solution: Solution, ax: Axes | None = None) -> Axes:
    """The relative duality gap at each step of a solve with trace=True."""
    _require_solution(solution)
    if not solution.trace:
        raise ValueError("solution has no trace: get it from solve(problem, method, trace=True)")
    ax = _axis(ax)
    gaps = [max(step.certificate.gap, EPS) for step in solution.trace]
    ax.semilogy(gaps, ".-", label=solution.method)
    ax.set(xlabel="step", ylabel="relative duality gap")
    ax.legend(fontsize="small")
    return ax


def plot_weights(solution: Solution, ax: Axes | None = None) -> Axes:
    """The weight of each row in an epsilon-WLSSVR fit, against its residual in that fit."""
    _require_solution(solution)
    problem = solution.problem
    if not isinstance(problem, EpsilonWLSSVR):
        raise ValueError(
            f"solution must be of epsilon-wlssvr, which has weights, got {problem.name}"
        )
    ax, counted = _axis(ax), problem.sample_weight > 0
    ax.axvspan(-solution.epsilon, solution.epsilon, color=_TUBE, label="tube")
    ax.scatter(solution.residuals[counted], problem.weights[counted], 22, color=_INK, label="rows")
    ax.set(xlabel="residual", ylabel="weight")
    ax.legend(fontsize="small")
    return ax
