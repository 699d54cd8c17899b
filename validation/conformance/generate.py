"""Regenerates the shipped cases and schemas: python -m tubefit.validation.conformance.generate"""

import json
import zlib
from typing import Any

import numpy as np

from tubefit.problems import MODELS, Problem
from tubefit.support.storage import write_atomically
from tubefit.validation.case import Case, make_case
from tubefit.validation.case_format import CaseDocument
from tubefit.validation.conformance.protocol import NEWER_MODELS, Reply, Request
from tubefit.validation.conformance.recipes import MEDIUM, RECIPES, make_problem, stream
from tubefit.validation.conformance.results import LEVELS
from tubefit.validation.conformance.selection import ASSETS, SUITE

SCHEMAS: dict[str, Any] = {"case": CaseDocument, "problem": Request, "answer": Reply}


def release_of(model: str, variant: str) -> str:
    return "since-0.2" if model in NEWER_MODELS or variant in MEDIUM else "since-0.1"


def problem_for(model: str, variant: str) -> Problem:
    name = f"{model}/{variant}"
    if release_of(model, variant) == "since-0.1":  # These were drawn by NumPy's default generator.
        return make_problem(
            model, RECIPES[variant], np.random.default_rng(zlib.crc32(name.encode()))
        )
    return make_problem(model, RECIPES[variant], stream(name))


def case_for(model: str, variant: str) -> Case:
    """The case, tagged by its recipe and by what its solution turns out to be like."""
    case = make_case(problem_for(model, variant), name=f"{model}.{variant}")
    coef, unique = np.array(case.solution.coef), case.unique
    observed = {
        "no-support-vector": not coef.any(),
        "no-free-vector": coef.any() and not len(case.problem.dual.free_rows(coef)),
        "epsilon-zero": case.solution.epsilon <= 1e-12 * np.ptp(case.problem.y),
        "non-unique": not (unique.coef and unique.intercept and unique.epsilon),
    }
    tags = [tag for tag in RECIPES[variant].tags.split() if tag not in observed]
    case.tags.extend(
        [*tags, *(tag for tag, holds in observed.items() if holds), release_of(model, variant)]
    )
    return case


def names() -> list[tuple[str, str]]:
    """Each (model, variant) in the suite."""
    return [
        (model, variant)
        for model in MODELS
        for variant, recipe in RECIPES.items()
        if recipe.suits(model)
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
        if faults := case.recheck(LEVELS["strict"], prove=False):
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
