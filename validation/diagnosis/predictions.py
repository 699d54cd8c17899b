"""Diagnoses an answer without coefficients, by solving the suspects and comparing predictions."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from tubefit.problems import Solution
from tubefit.problems.arrays import Floats
from tubefit.solvers import solve
from tubefit.validation.answer import PrimalAnswer
from tubefit.validation.diagnosis import suspects
from tubefit.validation.diagnosis.stopping import USUAL_TOLERANCE, stopped_early
from tubefit.validation.diagnosis.suspects import Suspect
from tubefit.validation.report import Diagnosis, Report

# About a hundred problems are solved, so each must be quick: K or H has at most this many entries.
_MOST_ENTRIES = 3 * 10**5
# How many times nearer another problem's predictions must be than the stated one's, and than the
# size of the targets.
_CONVINCING = 30.0
_TIE = 2.5


def explain(report: Report, answer: PrimalAnswer, best: Solution) -> Diagnosis:
    problem = report.problem
    if report.verdict == "undecided":
        return Diagnosis("precision", "the optimum itself could not be bounded tightly enough")
    H, theirs = problem.gram.features, answer.fitted
    if theirs is None:
        assert H is not None
        theirs = H @ np.asarray(answer.w) + report.intercept
    optimal = _predictions(best)
    # An intercept that was recovered says nothing, so then only differences are compared.
    is_level = (
        answer.fitted is not None or answer.intercept is not None or not problem.has_intercept
    )

    def distance(other: Floats) -> float:
        difference = theirs - other
        return float(np.abs(difference).max() if is_level else np.ptp(difference) / 2)

    found = list(_mended(best, optimal, theirs))
    stated = distance(optimal)
    is_small = (problem.n_samples**2 if H is None else H.size) <= _MOST_ENTRIES
    if is_small and not any(distance(fitted) <= stated / 1000 for _, fitted in found):
        found += _solved(best, distance)
    nearest = min(distance(fitted) for _, fitted in found)
    if nearest <= min(stated, best.certificate.unit) / _CONVINCING:
        bar = max(_TIE * nearest, 1e-9 * stated)
        return next(diagnosis for diagnosis, fitted in found if distance(fitted) <= bar)
    if answer.admission:
        return stopped_early(answer.admission)
    off = f"its predictions are within {stated:.2g} of the optimal ones"
    if stated <= USUAL_TOLERANCE * best.certificate.unit:
        return stopped_early(f"{off}, as a solver's tolerance would leave them")
    tried = "no other problem that was tried has them" if is_small else "no other was solved"
    return Diagnosis(
        "unknown",
        f"its predictions are up to {stated:.2g} from this problem's, and {tried}. Without "
        "coefficients an early stop leaves no sign: see whether a tighter tolerance closes the gap",
    )


def _predictions(solution: Solution) -> Floats:
    return solution.predictor.predict(solution.problem.X)


def _mended(best: Solution, optimal: Floats, theirs: Floats) -> Iterator[tuple[Diagnosis, Floats]]:
    """Mistakes made after solving, each with the predictions that it leads to."""
    right, shape = best.intercept, optimal - best.intercept
    for intercept in (right, -right):
        yield Diagnosis("flipped-sign", "w has the wrong sign"), intercept - shape
    kinds = [("wrong-intercept", float(np.median(theirs - shape)))]
    if best.problem.has_intercept:
        kinds = [("missing-intercept", 0.0), ("intercept-sign", -right), *kinds]
    for mistake, intercept in kinds:
        name = mistake if best.problem.has_intercept else "unwanted-intercept"
        message = f"w is right, but the intercept should be {right:.7g}, not {intercept:.7g}"
        yield Diagnosis(name, message, values={"intercept": right}), shape + intercept


def _solved(
    best: Solution, distance: Callable[[Floats], float]
) -> Iterator[tuple[Diagnosis, Floats]]:
    """Each suspect, with its predictions in its own units and in those of y."""
    problem = best.problem

    def outcomes(found: Iterable[Suspect]) -> Iterator[tuple[Diagnosis, Floats]]:
        for suspect in found:
            fitted = _predictions(solve(suspect.problem, time_limit=1 + 10 * best.seconds))
            diagnosis = Diagnosis(suspect.mistake, suspect.message, values=suspect.values)
            yield diagnosis, fitted
            yield diagnosis, suspect.centre + suspect.spread * fitted

    rows = float(problem.sample_weight.sum())
    yield from outcomes(
        chain(
            [suspects.other_intercept(problem)],
            suspects.penalised_intercept(problem),
            suspects.ignored_weights(problem),
            suspects.swapped(problem),
            suspects.gamma_conventions(problem),
            suspects.scaled(problem, inputs=False),
            suspects.scaled(problem, inputs=True),
            *(suspects.other_value(problem, "C", problem.C * f) for f in (1 / rows, rows, 2, 0.5)),
        )
    )

    def at(step: float, name: str) -> Iterator[tuple[Diagnosis, Floats]]:
        value = suspects.settings(problem)[name] * float(np.exp(step))
        return outcomes(
            suspects.other_value(problem, name, min(value, 1) if name == "nu" else value)
        )

    def misfit(step: float, name: str) -> float:
        return min((distance(fitted) for _, fitted in at(step, name)), default=1e100)

    for name, value in suspects.settings(problem).items():
        if value:
            yield from at(suspects.best_step(partial(misfit, name=name)), name)
