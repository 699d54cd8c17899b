"""A spread of problems for comparing one solver with another: 113, from 250 to 100,000 rows."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from typing import Any

from harness import HELD_OUT, TUNING, friedman, gamma_of, load

from tubefit import problems

Build = Callable[[], problems.Problem]

MOST_ROWS = 5000
COSTS = (0.1, 1.0, 10.0, 100.0, 1000.0)
WIDTHS = ("wide", "narrow")
TUBES = (("nu", 0.2), ("nu", 0.6), ("epsilon", 0.01), ("epsilon", 0.1))
ACTIVATIONS = ("sigmoid", "sigmoid", "sin", "hardlim", "sigmoid", "exp", "hardlim")


def svr_cases(sets: Iterable[tuple[str, int]]) -> Iterator[tuple[dict[str, Any], Build]]:
    """Every setting on each of these sets."""
    for (name, n), width, C, (tube, size) in product(sets, WIDTHS, COSTS, TUBES):
        X, y = load(name, n)
        model = problems.NuSVR if tube == "nu" else problems.EpsilonSVR
        case = {"data": name, "rows": n, "kernel": width, "C": C, "tube": f"{tube} {size}"}
        kernel = problems.Gaussian(gamma_of(X, width))
        yield case, partial(model, X, y, kernel=kernel, C=C, **{tube: size})


def cases() -> dict[str, Build]:
    """By name, whose first word is the group. The settings rotate, so that each set gets a few."""
    found: dict[str, Build] = {}
    turn = 0
    for name, rows in sorted(HELD_OUT + TUNING, key=lambda entry: entry[::-1]):
        X, y = load(name, min(rows, MOST_ROWS))
        for C in COSTS:
            turn += 1
            width, (tube, size) = WIDTHS[turn % 2], TUBES[(turn // 2 + turn // 5) % 4]
            model = problems.NuSVR if tube == "nu" else problems.EpsilonSVR
            kernel = problems.Gaussian(gamma_of(X, width))
            build = partial(model, X, y, kernel=kernel, C=C, **{tube: size})
            found[f"svr {name} {width} C={C:g} {tube}={size}"] = build
        for place, width in enumerate(WIDTHS):
            turn += 1
            C, epsilon = COSTS[2 * (turn // 2 % 3)], (0.0, 0.01, 0.1)[(turn // 10 + place) % 3]
            kernel = problems.Gaussian(gamma_of(X, width))
            build = partial(problems.EpsilonLSSVR, X, y, kernel=kernel, C=C, epsilon=epsilon)
            found[f"squared {name} {width} C={C:g} epsilon={epsilon}"] = build
        for model in (problems.NuELR, problems.ELR):
            turn += 1
            activation, C = ACTIVATIONS[turn % 7], (0.01, 1.0, 100.0)[turn // 2 % 3]
            build = partial(model, X, y, kernel=problems.RandomFeatures(1000, activation), C=C)
            found[f"elm {name} {model.name} {activation} C={C:g}"] = build
        turn += 1
        other = (problems.Linear(), problems.Polynomial(3, "scale"))[turn // 10 % 2]
        build = partial(problems.EpsilonSVR, X, y, kernel=other, epsilon=0.03)
        found[f"other {name} {other.name}"] = build
    large = {
        "gaussian": partial(problems.NuSVR, *friedman(12_000), kernel=problems.Gaussian("scale")),
        "elm": partial(problems.NuELR, *friedman(12_000)),
        "linear": partial(problems.EpsilonSVR, *friedman(100_000), kernel=problems.Linear()),
    }
    return found | {f"large {name}": build for name, build in large.items()}
