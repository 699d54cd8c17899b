"""The small seeded problems that the browser lessons draw."""

from typing import Any

import numpy as np

from tubefit import problems
from tubefit.problems import Predictor, Problem
from tubefit.problems.arrays import Floats

GRID = np.linspace(-10, 10, 81)
"""Where curves are drawn. It holds the inputs of the replays, so residuals are drawn exactly."""

# At these, the optimum has rows in all three cases of (17), and the way there is short but varied.
_REPLAY_SETTINGS: dict[str, dict[str, Any]] = {
    "elr": {"C": 0.03, "epsilon": 0.15},
    "nu-elr": {"C": 0.03, "nu": 0.4},
    "epsilon-svr": {"C": 1.0, "epsilon": 0.15, "kernel": problems.Gaussian(gamma=0.01)},
    "nu-svr": {"C": 1.5, "nu": 0.35, "kernel": problems.Gaussian(gamma=0.015)},
    "epsilon-lssvr": {"C": 30.0, "epsilon": 0.25, "kernel": problems.Gaussian(gamma=0.005)},
    "epsilon-wlssvr": {"C": 1.0, "epsilon": 0.15, "weights": 1 / (1 + np.arange(9) % 2)},
}


def sinc_problem(model: str, rows: int = 40, noise: float = 0.1, **settings: Any) -> Problem:
    """A noisy sinc curve with one input."""
    kind = problems.MODELS[model]
    x = np.linspace(GRID[0], GRID[-1], rows)
    y = np.sinc(x / np.pi) + noise * np.random.default_rng(3).standard_normal(rows)
    kernel: problems.Kernel = problems.Gaussian(gamma=0.1)
    if not kind.has_intercept:
        kernel = problems.RandomFeatures(n_hidden=50, activation="sin", seed=0)
    return kind(x[:, None], y, kernel=kernel, **settings)


def replay_problem(model: str) -> Problem:
    return sinc_problem(model, rows=9, noise=0.25).replace(**_REPLAY_SETTINGS[model])


def curve(problem: Problem, coef: Floats, intercept: float) -> Floats:
    return Predictor.of(problem.gram, coef, intercept).predict(GRID[:, None])


def describe(problem: Problem, *, tube: bool = True) -> str:
    """The data and settings in a sentence; the `tube`'s setting may be left to a slider."""
    kernel = problem.kernel
    if isinstance(kernel, problems.RandomFeatures):
        features = f"{kernel.n_hidden} random {kernel.activation} nodes"
    else:
        assert isinstance(kernel, problems.Gaussian)
        features = f"the kernel exp(−{kernel.gamma:g} × squared distance)"
    settings = [f"$C = {problem.C:g}$"]
    if tube:
        settings += [
            f"$ε = {problem.epsilon:g}$" if problem.nu is None else f"$ν = {problem.nu:g}$"
        ]
    if tube and problem.dual.budget is not None:
        settings += [f"so a budget of $C N ν = {problem.dual.budget:g}$"]
    if isinstance(problem, problems.EpsilonWLSSVR) and np.ptp(problem.weights):
        settings += [f"and weights $v$ of {', '.join(f'{v:g}' for v in problem.weights)}"]
    return (
        f"The example has {problem.n_samples} evenly spaced rows of a noisy sinc curve, and "
        f"{features}, with {', '.join(settings)}."
    )
