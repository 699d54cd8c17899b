"""The steps of a traced SMO solve, each with its reason in words."""

import numpy as np

from tubefit.lessons.document import Section
from tubefit.lessons.examples import describe
from tubefit.lessons.states import Frame, Replay, State, Table, number
from tubefit.problems import Problem
from tubefit.solvers import solve
from tubefit.solvers.smo import PairStep

# The replay ends at this relative gap. Later steps would be lost in the tables' four decimals.
LAST_GAP = 1e-3


def smo_replay(problem: Problem) -> tuple[Section, Replay]:
    frames: list[Frame] = []
    for step in solve(problem, "smo", trace=True).trace:
        state = State(problem, step.coef, step.certificate.intercept, step.certificate.epsilon)
        if frames:
            frames.append(_frame(step.detail, frames[-1].after, state))
        else:
            frames.append(Frame(state, _table(state), ["Every coefficient starts at zero."]))
        if state.certificate.gap <= LAST_GAP:
            break
    bounds = state.certificate
    conclusion = (
        f"The optimum lies between $−D$, which is {number(bounds.lower, 6)}, and $P$, which is "
        f"{number(bounds.upper, 6)}. That is a relative gap of at most {LAST_GAP:g}, so we stop. "
        "Further steps would close it as far as we like: at the optimum no allowed move has a "
        "positive rate, which is (17)."
    )
    reading = "The tables give each row's rate $ρᵢ$ for a move up and for a move down."
    if problem.has_intercept or problem.nu is not None:
        unknowns = ["$b$"] * problem.has_intercept + ["$ε$"] * (problem.nu is not None)
        reading += (
            f" SMO has no need of {' or '.join(unknowns)}, so each tube is drawn where it makes "
            "$P$ least for that step's coefficients."
        )
    section = Section("SMO, step by step", (describe(problem), reading), scene="smo")
    return section, Replay(frames, conclusion)


def _table(state: State) -> Table:
    return state.table(
        {
            f"$ρ$ {way}": ["–" if np.isnan(rate) else number(rate) for rate in state.rates(sign)]
            for way, sign in (("up", 1), ("down", -1))
        }
    )


def _frame(detail: PairStep, before: State, after: State) -> Frame:
    ways = dict(zip(detail.rows, detail.directions, strict=True))
    rates = {row: float(before.rates(way)[row]) for row, way in ways.items()}
    first, *partner = ways
    moves = [
        f"row {row} moves {'up' if way > 0 else 'down'} at a rate of {number(rates[row])}"
        for row, way in ways.items()
    ]
    why = f"Row {first} is in the steepest allowed move, and " + (
        f"row {partner[0]} is the partner that promises most."
        if partner
        else "no partner promises more than going alone."
    )
    how_far = (
        f"{' and '.join(moves).capitalize()}. So $R$ is {number(sum(rates.values()))}, $κ$ is "
        f"{number(detail.curvature)}, and the best length $R/κ$ is {number(detail.best_length)}."
    )
    stops = {
        "zero": f"row {detail.stopped_row} reaches zero",
        "bound": f"row {detail.stopped_row} reaches its bound",
        "budget": "the budget runs out",
    }
    outcome = (
        f"But {stops[detail.stopped_by]} first, at a length of {number(detail.length)}."
        if detail.stopped_by
        else "Nothing is in the way, so the whole step is taken."
    )
    return Frame(
        after,
        _table(after),
        [why, how_far, outcome],
        ringed=tuple(ways),
        measured={row: way * rates[row] for row, way in ways.items()},
        goal={row: float(before.coef[row] + way * detail.best_length) for row, way in ways.items()},
    )
