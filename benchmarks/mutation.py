"""Can the cross-check fail? Plants each mutant in turn, and counts those that it catches.

    python benchmarks/mutation.py [--rows 60] [--model NAME]... [--part NAME]... [--verbose]

The data is scikit-learn's diabetes set, whole unless --rows is given. A mutant that the check lets
through is "harmless" only if a test that uses no part of the check finds the answer unchanged, on
the targets, on their negatives and at nu = 1.
One that only makes a method run out of steps, which the table shows, has "slowed" it. The exit
status is 1 if any mutant is missed.
"""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import partial
from unittest import mock

import mutants
import numpy as np
from sklearn.datasets import load_diabetes

from tubefit import cross_check, problems, solve
from tubefit.formulations import declare

PARTS = {
    "declarations": mutants.of_declarations,
    "shared-dual": mutants.of_shared_dual,
    "certificate-fields": mutants.of_certificate_fields,
    "certificate-code": mutants.of_certificate_code,
}
FATES = ("caught", "harmless", "slowed", "missed")
# A mutant may keep a solver from ever finishing, so each gets this many times its usual steps.
PATIENCE, LEAST_STEPS = 10, 200
# A change of the objective below this is within what the solvers are asked for, with a margin.
SAME = 1e-8


def diabetes(model: str, rows: int | None = None) -> problems.Problem:
    """The settings of `tubefit verify`, with uneven weights so that those matter too."""
    X, y = (each[:rows] for each in load_diabetes(return_X_y=True, scaled=False))
    X, unit, kind = (X - X.min(axis=0)) / np.ptp(X, axis=0), y.std(), problems.MODELS[model]
    settings = {"nu": 0.5} if model.startswith("nu") else {"epsilon": unit / 10}
    if kind is problems.EpsilonWLSSVR:
        settings["weights"] = 1 / (1 + np.arange(len(y)) % 4)
    return kind(
        X,
        y,
        kernel=problems.Gaussian("scale"),
        C=10.0 if kind.squared_loss else unit,
        sample_weight=0.5 + np.arange(len(y)) % 3 / 2,
        **settings,
    )


def campaign(problem: problems.Problem, part: str, only: str = "") -> Iterator[tuple[str, str]]:
    """Each mutant's name and fate: one of FATES. `only` selects names."""
    # An equality relaxed to one side matters for only one sign, and epsilon >= 0 only at nu = 1.
    variants = [problem, problem.replace(y=-problem.y)]
    if problem.nu and part == "declarations":
        variants.append(problem.replace(nu=1.0))
    truths = [solve(each) for each in variants]
    sound = cross_check(problem, backends=["clarabel"])
    assert sound.passed, sound
    steps = {run.name: PATIENCE * run.solution.iterations + LEAST_STEPS for run in sound.methods}

    def limited(problem, method, **options):
        return solve(problem, method, max_iter=steps[method], **options)

    for mutant in (each for each in PARTS[part](problem) if only in each.name):
        with (
            mock.patch("tubefit.validation.comparison.solve", limited),
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
        ):
            fates = (_fate(mutant, truth) for truth in truths)
            fate = next((each for each in fates if each != "harmless"), "harmless")
        yield mutant.name, fate


def _fate(mutant: mutants.Mutant, truth: problems.Solution) -> str:
    """What stops some of the check's runs stops the whole check, so the quick ones go first."""
    with mutant.planted(truth.problem) as problem:
        check = partial(cross_check, problem, time_limit=10)
        if mutant.form:
            quick = partial(check, forms=[mutant.form], methods=["auto"])
            if any(quick(backends=each).verdict == "failed" for each in ([], ["clarabel"])):
                return "caught"
            harmless = _same_optimum(problem, mutant.form, truth)
        else:
            found = check(backends=())
            if not found.passed:
                return "caught"
            answers = [run.solution for run in found.methods if run.solution.status != "max_iter"]
            harmless = all(_same_answer(answer, truth) for answer in answers)
            if harmless and len(answers) < len(found.methods):
                return "slowed"
        return "harmless" if harmless else "missed" if check().passed else "caught"


def _same_optimum(problem: problems.Problem, form: str, truth: problems.Solution) -> bool:
    """By one plain call of CVXPY, in the data's own units."""
    tight = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-11)
    value = declare(problem, form).problem.solve("CLARABEL", ignore_dpp=True, **tight)
    return abs(value - (1 if form == "primal" else -1) * truth.objective) <= SAME * truth.objective


def _same_answer(found: problems.Solution, truth: problems.Solution) -> bool:
    """Whether `found` is converged, and states the same numbers."""
    problem = truth.problem

    def values(solution):
        return (
            solution.objective,
            solution.certificate.lower,
            solution.flatness * truth.flatness / 2,
        )

    def places(solution):
        return *solution.predict(problem.X), *solution.residuals, solution.epsilon

    return found.converged and (
        np.allclose(values(found), values(truth), rtol=0, atol=SAME * truth.objective)
        and np.allclose(places(found), places(truth), rtol=0, atol=SAME**0.5 * problem.y.std())
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int)
    parser.add_argument("--model", action="append", choices=list(problems.MODELS))
    parser.add_argument("--part", action="append", choices=list(PARTS))
    parser.add_argument("--verbose", action="store_true", help="name the harmless mutants too")
    options = parser.parse_args()
    missed = 0
    for part in options.part or PARTS:
        counts = Counter()
        for model in options.model or problems.MODELS:
            for name, fate in campaign(diabetes(model, options.rows), part):
                counts[fate] += 1
                if fate != "caught" and (fate != "harmless" or options.verbose):
                    print(f"  {fate}: {model}, {name}", flush=True)
        fates = ", ".join(f"{counts[fate]} {fate}" for fate in FATES)
        print(f"{part}: {counts.total()} mutants, {fates}", flush=True)
        missed += counts["missed"]
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
