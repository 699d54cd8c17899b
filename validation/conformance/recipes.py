"""How problems are made from a seed: the shipped ones, and the random ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tubefit.problems import (
    MODELS,
    Gaussian,
    Kernel,
    Linear,
    Polynomial,
    Precomputed,
    Problem,
    RandomFeatures,
)
from tubefit.problems.arrays import Floats
from tubefit.problems.kernels import ACTIVATIONS

Random = np.random.Generator | np.random.RandomState

_USUAL_KERNEL = Gaussian(gamma=4.0)
_HIDDEN_NODES = 24


@dataclass(frozen=True)
class Recipe:
    """How to make one problem for each model.

    `twist` names a change to the usual data, and `weights` a kind of sample weights. A kernel given
    as text is an ELM activation. `models` limits the recipe to names that start so. Few ridge
    solvers have a tube, so `epsilon` applies to that model only with `tube_in_ridge`.
    """

    tags: str
    kernel: Kernel | str = _USUAL_KERNEL
    rows: int = 16
    inputs: int = 2
    C: float = 2.0
    nu: float = 0.45
    epsilon: float = 0.1
    twist: str = ""
    weights: str = ""
    unit: float = 1.0
    models: str = ""
    tube_in_ridge: bool = False

    @property
    def kernel_name(self) -> str:
        return RandomFeatures.name if isinstance(self.kernel, str) else self.kernel.name

    def suits(self, model: str) -> bool:
        return not self.models or model.startswith(tuple(self.models.split()))


SMALL = {
    "gaussian": Recipe("ordinary"),
    "gaussian-larger": Recipe("ordinary", rows=60, C=10.0),
    "polynomial": Recipe("ordinary", Polynomial(degree=3, gamma=0.5, coef0=1.5), C=5.0),
    "linear": Recipe("ordinary singular-kernel", Linear()),
    "precomputed": Recipe("ordinary", Precomputed(), rows=10),
    **{f"elm-{name}": Recipe("ordinary", name) for name in ("sigmoid", "sin", "hardlim", "exp")},
    "outliers": Recipe("ordinary", twist="outliers"),
    "repeated-rows": Recipe("duplicate-rows singular-kernel", twist="repeats", C=20.0),
    "conflicting-rows": Recipe("duplicate-rows singular-kernel", twist="conflicts"),
    "nearly-repeated-rows": Recipe("duplicate-rows", twist="near repeats"),
    "identical-rows": Recipe("duplicate-rows singular-kernel", twist="one input"),
    "zero-kernel": Recipe("singular-kernel", Linear(), twist="zero inputs"),
    "tied-grid": Recipe("singular-kernel ties", Linear(), twist="grid", epsilon=0.5, nu=0.5),
    "exact-line": Recipe("singular-kernel ties", Linear(), twist="line", C=8.0, epsilon=0.125),
    "flat-kernel": Recipe("singular-kernel", Gaussian(gamma=1e-3), C=100.0),
    "diagonal-kernel": Recipe("ordinary", Gaussian(gamma=1e3)),
    "all-at-bounds": Recipe("no-free-vector", C=2**-8, nu=0.5, epsilon=2**-7),
    "all-at-bounds-linear": Recipe("no-free-vector", Linear(), C=2**-8, nu=0.25, epsilon=2**-7),
    "wide-tube": Recipe("no-support-vector", epsilon=5.0, models="elr epsilon"),
    "constant-target": Recipe("constant-target", twist="constant"),
    "zero-target": Recipe("constant-target", twist="zero target"),
    "one-row": Recipe("tiny", rows=1),
    "two-rows": Recipe("tiny", rows=2),
    "no-tube": Recipe("epsilon-zero", epsilon=0.0, nu=0.9, C=100.0),
    "no-tube-linear": Recipe("epsilon-zero singular-kernel", Linear(), epsilon=0.0, nu=1.0),
    "c-1e-6": Recipe("extreme-c", C=1e-6),
    "c-1e3-elm": Recipe("extreme-c", "sigmoid", C=1e3),
    "c-1e4": Recipe("extreme-c", C=1e4),
    "c-1e6": Recipe("extreme-c", C=1e6),
    "c-1e5-linear": Recipe("extreme-c singular-kernel", Linear(), C=1e5),
    "nu-1e-3": Recipe("extreme-nu", nu=1e-3, models="nu"),
    "nu-one-row": Recipe("extreme-nu", nu=1 / 16, models="nu"),
    "nu-0.999": Recipe("extreme-nu", nu=0.999, models="nu"),
    "nu-1": Recipe("extreme-nu", nu=1.0, models="nu"),
    "nu-inexact-count": Recipe("extreme-nu", nu=0.7, rows=20, C=0.01, models="nu"),
    "target-1e-9": Recipe("extreme-scale", unit=1e-9),
    "target-1e9": Recipe("extreme-scale", unit=1e9),
    "target-offset": Recipe("extreme-scale", twist="target offset"),
    "input-offset": Recipe("extreme-scale", twist="input offset"),
    "inputs-1e2": Recipe("extreme-scale singular-kernel", Linear(), twist="large inputs"),
    "integer-weights": Recipe("weights", weights="integer"),
    "zero-weights": Recipe("weights", weights="zero"),
    "unequal-weights": Recipe("weights", weights="unequal"),
    "weights-elm": Recipe("weights", "sigmoid", weights="real"),
    "tube": Recipe("ordinary", models="ridge", tube_in_ridge=True),
    "tube-linear": Recipe("ordinary singular-kernel", Linear(), models="ridge", tube_in_ridge=True),
    "tube-elm": Recipe("ordinary", "sigmoid", models="ridge", tube_in_ridge=True),
}

# Enough rows to overflow a cache, and enough steps for a shrunk row to be needed again. They are
# well conditioned, so that a plain SMO solves each in seconds.
MEDIUM = {
    "medium-300": Recipe("medium", Gaussian(gamma=10.0), rows=300, C=30.0),
    "medium-elm": Recipe("medium singular-kernel", "sin", rows=350, inputs=4),
    "medium-linear": Recipe("medium singular-kernel", Linear(), rows=400, inputs=8, C=0.5),
    "medium-weights": Recipe(
        "medium weights duplicate-rows", rows=450, twist="conflicts", weights="real"
    ),
    "medium-no-tube": Recipe(
        "medium epsilon-zero", rows=500, inputs=5, epsilon=0.0, models="elr epsilon"
    ),
    "medium-1000": Recipe(
        "medium", rows=1000, inputs=4, C=4.0, twist="outliers", models="elr nu-svr epsilon-w ridge"
    ),
    "medium-2000": Recipe(
        "medium", rows=2000, inputs=3, nu=0.2, epsilon=0.3, models="nu-elr epsilon-svr epsilon-l"
    ),
}
RECIPES = SMALL | MEDIUM

# The twists of random problems, with their tags.
_RANDOM_TWISTS = {
    "outliers": "",
    "repeats": "duplicate-rows",
    "conflicts": "duplicate-rows",
    "near repeats": "duplicate-rows",
    "grid": "ties",
    "line": "ties",
    "constant": "constant-target",
    "target offset": "extreme-scale",
}
RANDOM_TAGS = {"ordinary", "weights", "extreme-scale", *filter(None, _RANDOM_TWISTS.values())}
_MOST_RANDOM_ROWS = 600


def stream(name: str) -> np.random.RandomState:
    """NumPy keeps this generator's numbers the same in every version and on every platform."""
    return np.random.RandomState(list(name.encode()))


def random_recipe(random: np.random.RandomState) -> Recipe:
    """Any mix of the suite's difficulties, short of the extremes that defeat a plain SMO."""

    def pick(*options: Any) -> Any:
        return options[random.randint(len(options))]

    def between(low: float, high: float) -> float:
        """Uniform in the logarithm. Three digits hide how each platform rounds its powers."""
        return float(f"{low * (high / low) ** random.random():.3g}")

    twist = pick("", pick(*_RANDOM_TWISTS))
    weights = pick("", "", pick("integer", "zero", "real"))
    unit = pick(1.0, 1.0, 1.0, pick(1e-6, 1e6))
    rows = round(between(2, _MOST_RANDOM_ROWS))
    polynomial = Polynomial(pick(2, 3), between(0.1, 1), pick(0.0, 1.0))
    gaussian = Gaussian(between(0.5, 50))
    tags = [_RANDOM_TWISTS.get(twist), weights and "weights", unit != 1 and "extreme-scale"]
    return Recipe(
        tags=" ".join(filter(None, tags)) or "ordinary",
        kernel=pick(gaussian, gaussian, Linear(), polynomial, pick(*ACTIVATIONS)),
        rows=rows,
        inputs=pick(1, 2, 3, 5, 8),
        C=between(0.01, 30),
        nu=pick(between(0.02, 1), between(0.3, 1), pick(0.5, 1.0)),
        epsilon=pick(between(0.01, 1), between(0.01, 1), 0.0),
        twist=twist,
        weights=weights,
        unit=unit,
        tube_in_ridge=pick(False, False, True),
    )


def make_problem(model: str, recipe: Recipe, random: Random) -> Problem:
    X, y = _data(recipe, random)
    sample_weight = _sample_weight(recipe, random)
    kernel = recipe.kernel
    if isinstance(kernel, str):
        weights = random.uniform(-1, 1, (X.shape[1], _HIDDEN_NODES)).round(3)
        biases = random.random(_HIDDEN_NODES).round(3)
        kernel = RandomFeatures(activation=kernel, weights=weights, biases=biases)
    if isinstance(kernel, Precomputed):
        X = np.exp(-np.abs(X[:, None] - X).sum(axis=2)).round(6)
    kind = MODELS[model]
    # Under absolute loss C has the target's units, so this only restates the usual problem.
    arguments: dict[str, Any] = {"C": recipe.C * (1 if kind.squared_loss else recipe.unit)}
    if model.startswith("nu"):
        arguments["nu"] = recipe.nu
    elif model != "ridge" or recipe.tube_in_ridge:
        arguments["epsilon"] = recipe.epsilon * recipe.unit
    if model == "epsilon-wlssvr":
        arguments["weights"] = random.choice([1.0, 1.0, 0.6, 0.25, 1e-4], recipe.rows)
    return kind(X, y * recipe.unit, kernel=kernel, sample_weight=sample_weight, **arguments)


def _data(recipe: Recipe, random: Random) -> tuple[Floats, Floats]:
    n = recipe.rows
    index = np.arange(n)
    X = random.random((n, recipe.inputs)).round(4)
    y = (np.sin(5 * X[:, 0]) + X[:, -1] + 0.25 * random.standard_normal(n)).round(4)
    grid, half = np.column_stack([index % 4, index // 4 % 4]) / 4, index // 2
    twists: dict[str, tuple[Floats, Floats]] = {
        "": (X, y),
        "outliers": (X, y + 20 * (index % 7 == 0)),
        "repeats": (X[half], y[half]),
        "conflicts": (X[half], y),
        "near repeats": (X[half] + 1e-7 * X, y),
        "one input": (X[0 * index], y),
        "zero inputs": (0 * X, y),
        "grid": (grid, y.round()),
        "line": (grid, grid @ [1.0, -0.5]),
        "constant": (X, np.full(n, 5.0)),
        "zero target": (X, np.zeros(n)),
        "target offset": (X, y + 1e5),
        "input offset": (X + 1e6, y),
        "large inputs": (100 * X, y),
    }
    return twists[recipe.twist]


def _sample_weight(recipe: Recipe, random: Random) -> Floats:
    n = recipe.rows
    index = np.arange(n)
    kinds: dict[str, Floats] = {
        "": np.ones(n),
        "integer": 1.0 + index % 3,
        "zero": 1.0 * (index % 4 > 0),
        "unequal": random.choice(np.array([1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 1e2, 1e3, 1e4]), n),
        "real": random.uniform(0.1, 3, n).round(2),
    }
    return kinds[recipe.weights]
