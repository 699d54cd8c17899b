"""The steps of `solvers.textbook`, each with its reason in words."""

import numpy as np

from tubefit.lessons.document import Section, System
from tubefit.lessons.examples import describe
from tubefit.lessons.states import Frame, Replay, State, Table, number
from tubefit.problems import Problem
from tubefit.problems.arrays import Floats
from tubefit.solvers.textbook import Move, iterate

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def active_set_replay(problem: Problem) -> tuple[Section, Replay]:
    dual, nothing = problem.dual, np.zeros(problem.n_samples)
    state = State(problem, nothing, dual.shift, dual.epsilon)
    start = "Every coefficient starts at zero, and no row is free."
    start += " Nothing settles $b$ yet, so it starts at the median target." * dual.has_intercept
    start += " The budget is unspent, so the tube has no width." * (dual.budget is not None)
    frames, previous = [Frame(state, _table(state, nothing), [start])], None
    for move in iterate(problem, nothing):
        if move.violation and number(move.violation) == "0":  # It only mends rounding.
            continue
        before, state = state, State(problem, move.coef, move.intercept, move.epsilon)
        signs = move.face.signs.copy()
        signs[list(move.leaving)] = 0
        goal = {int(row): float(move.goal[place]) for place, row in enumerate(move.face.free)}
        measured = {
            row: float(before.residuals[row] - move.face.signs[row] * before.epsilon)
            for row in move.entering
        }
        sentences = [_why(move, previous, before, measured), _how_far(move, before, goal)]
        sentences += _ties(move, before, signs) + _tube(move, state)
        ringed = (*move.entering, *move.leaving)
        table = _table(state, signs)
        frames.append(Frame(state, table, sentences, ringed, measured, goal, _system(move)))
        previous = move
    conclusion = (
        "No row violates (17) any more, and $u$ is feasible, so the KKT conditions hold. The "
        f"bounds say the same: $P$ and $−D$ have met at {number(state.certificate.upper)}, and the "
        "optimum lies between them."
    )
    reading = (
        "The tubes are drawn at the solver's own intercept and width. A step that is cut short "
        "takes them the same part of the way as the coefficients."
        if dual.has_intercept or dual.budget is not None
        else "Each step is shown with the state before it and after it."
    )
    section = Section("The active-set method, step by step", (describe(problem), reading))
    return section._replace(scene="active-set"), Replay(frames, conclusion)


def _table(state: State, signs: Floats) -> Table:
    held = np.where(state.coef == 0, "zero", "bound")
    violations = state.problem.dual.violations(state.coef, state.residuals, state.epsilon)
    return state.table(
        {
            "set": np.where(signs == 0, held, np.where(signs > 0, "free +", "free −")).tolist(),
            "violation": [number(violation) for violation in violations],
        }
    )


def _why(move: Move, previous: Move | None, before: State, measured: dict[int, float]) -> str:
    for row, height in measured.items():
        held = "is at its bound" if before.coef[row] else "has a zero coefficient"
        side = "above" if height > 0 else "below"
        edge = "upper" if move.face.signs[row] > 0 else "lower"
        return (
            f"Row {row} {held}, yet lies {number(abs(height))} {side} the {edge} edge. No row "
            "violates (17) by more, so it is freed."
        )
    assert previous is not None, "the examples start with no row free"
    assert previous.stopped_by, "the examples never let the budget go"
    change = f"without row {previous.leaving[0]}" if previous.leaving else "with the budget held"
    return f"The last step was cut short, so no row is freed: (22) is solved again, {change}."


def _how_far(move: Move, before: State, goal: dict[int, float]) -> str:
    if move.face.pinned().all():
        return (
            "The equality constraints leave the free rows no way to move, so this step has zero "
            "length."
        )
    if move.stopped_by is None:
        return "The solution of (22) is feasible and changes no sign, so the whole step is taken."
    if move.leaving:
        (row,) = move.leaving
        limit = "zero" if move.stopped_by == "zero" else "its bound"
        cause = f"take the coefficient of row {row} to {number(goal[row])}, past {limit}"
        effect = f"row {row} is fixed at {limit}"
    else:
        wanted = abs(before.coef).sum() + sum(
            move.face.signs[row] * (value - before.coef[row]) for row, value in goal.items()
        )
        cause = f"spend {number(float(wanted))}, more than the budget"
        effect = "the budget is held as an equation from now on"
    length = (
        "That limit is already reached, so this step has zero length"
        if number(move.length) == "0"
        else f"The ratio test stops the step {number(move.length)} of the way there"
    )
    return f"The solution of (22) would {cause}. {length}, and {effect}."


def _ties(move: Move, before: State, signs: Floats) -> list[str]:
    at_a_limit = (move.coef == 0) | (abs(move.coef) == move.face.dual.bound)
    return [
        f"Row {row} reaches a limit too, but stays free: a step fixes only one row."
        for row in np.flatnonzero(at_a_limit & (signs != 0) & (move.coef != before.coef))
    ]


def _tube(move: Move, after: State) -> list[str]:
    moved = [f"$b$ is {number(after.intercept)}"] * after.problem.has_intercept
    moved += [f"$ε$ is {number(after.epsilon)}"] * move.face.holds_budget
    return [f"Now {' and '.join(moved)}."] if moved and number(move.length) != "0" else []


def _system(move: Move) -> System:
    """(22) in numbers, with each unknown shown beside its solution."""
    matrix, right = move.system()
    names = [f"u{row}".translate(_SUBSCRIPTS) for row in move.face.free]
    names += ["b"] * move.face.dual.has_intercept + ["ε"] * move.face.holds_budget
    return System(
        [[number(entry, 3).removesuffix(".000") for entry in row] for row in matrix],
        [f"{name} = {number(value)}" for name, value in zip(names, move.goal, strict=True)],
        [number(entry) for entry in right],
    )
