"""Regenerates the shipped cases and schemas: python -m tubefit.validation.conformance.generate"""

import json
import zlib
from dataclasses import dataclass, replace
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
from tubefit.support.storage import write_atomically
from tubefit.validation.case import Case, make_case
from tubefit.validation.case_format import CaseDocument
from tubefit.validation.conformance.protocol import Reply, Request
from tubefit.validation.conformance.results import LEVELS
from tubefit.validation.conformance.runner import ASSETS, SUITE

SCHEMAS: dict[str, Any] = {"case": CaseDocument, "problem": Request, "answer": Reply}
RELEASE = "since-0.1"
_USUAL_KERNEL = Gaussian(gamma=4.0)


@dataclass(frozen=True)
class Recipe:
    """How to make one case for each model. `twist` names a change to the usual data.

    A kernel given as text is an ELM activation. `models` limits it to names that start so.
    """

    tags: str
    kernel: Kernel | str = _USUAL_KERNEL
    rows: int = 16
    C: float = 2.0
    nu: float = 0.45
    epsilon: float = 0.1
    twist: str = ""
    unit: float = 1.0
    models: str = ""


RECIPES = {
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
    "integer-weights": Recipe("weights", twist="integer weights"),
    "zero-weights": Recipe("weights", twist="zero weights"),
    "unequal-weights": Recipe("weights", twist="unequal weights"),
    "weights-elm": Recipe("weights", "sigmoid", twist="real weights"),
}


def _data(recipe: Recipe, random: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    n = recipe.rows
    index = np.arange(n)
    X = random.random((n, 2)).round(4)
    y = (np.sin(5 * X[:, 0]) + X[:, 1] + 0.25 * random.standard_normal(n)).round(4)
    weights = np.ones(n)
    grid, half = np.column_stack([index % 4, index // 4]) / 4, index // 2
    twists: dict[str, tuple[Floats, Floats, Floats]] = {
        "": (X, y, weights),
        "outliers": (X, y + 20 * (index % 7 == 0), weights),
        "repeats": (X[half], y[half], weights),
        "conflicts": (X[half], y, weights),
        "near repeats": (X[half] + 1e-7 * X, y, weights),
        "one input": (X[0 * index], y, weights),
        "zero inputs": (0 * X, y, weights),
        "grid": (grid, y.round(), weights),
        "line": (grid, grid @ [1.0, -0.5], weights),
        "constant": (X, np.full(n, 5.0), weights),
        "zero target": (X, np.zeros(n), weights),
        "target offset": (X, y + 1e5, weights),
        "input offset": (X + 1e6, y, weights),
        "large inputs": (100 * X, y, weights),
        "integer weights": (X, y, weights + index % 3),
        "zero weights": (X, y, weights * (index % 4 > 0)),
        "unequal weights": (X, y, 10.0 ** random.integers(-4, 5, n)),
        "real weights": (X, y, random.uniform(0.1, 3, n).round(2)),
    }
    return twists[recipe.twist]


def problem_for(model: str, variant: str) -> Problem:
    recipe = RECIPES[variant]
    random = np.random.default_rng(zlib.crc32(f"{model}/{variant}".encode()))
    X, y, sample_weight = _data(recipe, random)
    kernel = recipe.kernel
    if isinstance(kernel, str):
        layer = random.uniform(-1, 1, (2, 24)).round(3), random.random(24).round(3)
        kernel = replace(RandomFeatures(activation=kernel), weights=layer[0], biases=layer[1])
    if isinstance(kernel, Precomputed):
        X = np.exp(-np.abs(X[:, None] - X).sum(axis=2)).round(6)
    kind = MODELS[model]
    # Under absolute loss C has the target's units, so this only restates the usual problem.
    arguments: dict[str, Any] = {"C": recipe.C * (1 if kind.squared_loss else recipe.unit)}
    if model.startswith("nu"):
        arguments["nu"] = recipe.nu
    else:
        arguments["epsilon"] = recipe.epsilon * recipe.unit
    if model == "epsilon-wlssvr":
        arguments["weights"] = random.choice([1.0, 1.0, 0.6, 0.25, 1e-4], recipe.rows)
    return kind(X, y * recipe.unit, kernel=kernel, sample_weight=sample_weight, **arguments)


def case_for(model: str, variant: str) -> Case:
    """The proved case, tagged by its recipe and by what its solution turns out to be like."""
    case = make_case(problem_for(model, variant), name=f"{model}.{variant}", prove=True)
    coef, unique = np.array(case.solution.coef), case.unique
    observed = {
        "no-support-vector": not coef.any(),
        "no-free-vector": coef.any() and not len(case.problem.dual.free_rows(coef)),
        "epsilon-zero": case.solution.epsilon <= 1e-12 * np.ptp(case.problem.y),
        "non-unique": not (unique.coef and unique.intercept and unique.epsilon),
    }
    tags = [tag for tag in RECIPES[variant].tags.split() if tag not in observed]
    case.tags.extend([*tags, *(tag for tag, holds in observed.items() if holds), RELEASE])
    return case


def names() -> list[tuple[str, str]]:
    """Each (model, variant) in the suite."""
    return [
        (model, variant)
        for model in MODELS
        for variant, recipe in RECIPES.items()
        if not recipe.models or model.startswith(tuple(recipe.models.split()))
    ]


def schema(name: str) -> dict[str, Any]:
    found: dict[str, Any] = SCHEMAS[name].model_json_schema()
    if "format" in found["properties"]:  # Their defaults are for writing: a file must have both.
        found["required"] = ["format", "version", *found["required"]]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | found


def main() -> None:
    made = {
        SUITE / f"{model}.{variant}.json": case_for(model, variant) for model, variant in names()
    }
    for case in made.values():
        # A case is fair only if some answer in doubles is known to pass at the strictest level.
        if faults := case.recheck(LEVELS["strict"]):
            raise SystemExit(f"{case.name} cannot be shipped: {faults[0]}")
    SUITE.mkdir(parents=True, exist_ok=True)
    for path, case in made.items():
        case.save(path)
    for path in set(SUITE.glob("*.json")) - set(made):
        path.unlink()
    for name in SCHEMAS:
        with write_atomically(ASSETS / f"{name}.schema.json") as file:
            file.write(json.dumps(schema(name), indent=2).encode() + b"\n")
    print(f"wrote {len(made)} cases to {SUITE}")


if __name__ == "__main__":
    main()
