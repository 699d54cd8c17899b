"""Readings of a failed answer: each undoes one mistake, by changing the problem or the answer."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tubefit.problems import Certificate, Problem
from tubefit.problems.arrays import Floats
from tubefit.problems.certificate import certificate_from
from tubefit.problems.offsets import best_offsets
from tubefit.validation.answer import Answer
from tubefit.validation.kkt import admissible, conditions


@dataclass(frozen=True, eq=False)
class Reading:
    """The claim that `answer`, with `fitted` for K coef, solves `problem`."""

    problem: Problem
    answer: Answer
    fitted: Floats
    unit: float
    mistake: str = ""
    message: str = ""
    values: dict[str, float] = field(default_factory=dict)

    @cached_property
    def certificate(self) -> Certificate:
        problem, coef = self.problem, self.answer.coef
        offsets, feasible = admissible(problem, self.answer), problem.dual.repair(coef)
        exact = np.zeros(len(coef))
        return certificate_from(problem, coef, self.fitted, exact, *offsets, feasible=feasible)

    @cached_property
    def misfit(self) -> float:
        """The worst optimality condition. Unlike the gap, it does not grow with C."""
        found = conditions(self.problem, self.answer, self.certificate)
        # Solvers keep sum u = 0 far more closely than (17), so even a slight excess tells.
        return max(found.kkt, found.infeasibility, 100 * found.violations.get("sum", 0.0))

    def named(self, mistake: str, message: str, **values: float) -> Reading:
        return replace(self, mistake=mistake, message=message, values=values)

    def with_answer(self, **changes: Any) -> Reading:
        return replace(self, answer=replace(self.answer, **changes))

    def with_dual(self, **changes: Any) -> Reading:
        """Through the dual, which also states neighbours that are none of the named models."""
        problem = copy(self.problem)
        vars(problem)["dual"] = replace(problem.dual, **changes)
        return replace(self, problem=problem)

    def with_cost_times(self, factor: float | Floats) -> Reading:
        dual = self.problem.dual
        cost = dual.cost * factor
        budget = dual.budget and dual.budget * float(cost.sum() / dual.cost.sum())
        bound, ridge = dual.bound * factor, dual.ridge / factor
        return self.with_dual(cost=cost, bound=bound, ridge=ridge, budget=budget)


def neighbours(stated: Reading) -> Iterator[Reading]:
    """Every reading that needs no other kernel matrix, the more specific ones first."""
    families = (_flipped, _offsets, _other_intercept, _other_weighting, _other_C, _other_tube)
    for family in families if stated.answer.coef.any() else [_offsets]:
        yield from family(stated)


def _flipped(stated: Reading) -> Iterator[Reading]:
    answer = stated.answer
    flipped = replace(stated, fitted=-stated.fitted).with_answer(coef=-answer.coef)
    # The intercept may be right, flipped too, or computed from the flipped coefficients.
    for intercept in (answer.intercept, None):
        yield flipped.with_answer(intercept=intercept).named(
            "flipped-sign",
            "the coefficients have the wrong sign. They must be alpha* - alpha, positive where y "
            "is above the tube; equation (11) of the nu-ELR paper prints alpha - alpha*",
        )


def _offsets(stated: Reading) -> Iterator[Reading]:
    """The coefficients are right, and something that came with them is not."""
    answer = stated.answer
    if answer.intercept is not None:
        mended = stated.with_answer(intercept=None)
        best = mended.certificate.intercept
        right = f"the coefficients are right, but the intercept should be {best:.7g}"
        if not stated.problem.has_intercept:
            yield mended.named("unwanted-intercept", f"{right}: this model has none")
        elif answer.intercept == 0:
            yield mended.named("missing-intercept", f"{right}, not 0", intercept=best)
        else:
            # A solver that stops early leaves a small error in the intercept as well.
            mirrored = abs(answer.intercept + best) <= 0.01 * abs(best)
            yield (mended if mirrored else stated.with_answer(intercept=-answer.intercept)).named(
                "intercept-sign",
                "the intercept has the wrong sign; LIBSVM's rho, for one, is minus the intercept",
                intercept=-answer.intercept,
            )
            yield mended.named("wrong-intercept", right, intercept=best)
    if answer.epsilon is not None:
        mended = stated.with_answer(epsilon=None)
        best = mended.certificate.epsilon
        right = f"the coefficients are right, but epsilon should be {best:.7g}"
        yield mended.named("wrong-epsilon", right, epsilon=best)
    if answer.overlap is not None:
        yield stated.with_answer(overlap=None).named(
            "wrong-split",
            "alpha* - alpha is right, but alpha and alpha* themselves are not: both must be "
            "non-negative, and in each row one must be 0 unless epsilon is",
        )


def _other_intercept(stated: Reading) -> Iterator[Reading]:
    problem, answer = stated.problem, stated.answer
    other = stated.with_dual(
        has_intercept=not problem.has_intercept, shift=0.0, target=problem.y * (problem.cost > 0)
    ).with_answer(intercept=None)
    if not problem.has_intercept:
        yield other.named(
            "unwanted-intercept",
            "it solves the model with a free intercept, whose dual adds the constraint "
            "sum of coef = 0; this model has neither",
        )
        return
    yield other.named(
        "missing-intercept",
        "it solves the model without an intercept: the constraint sum of coef = 0 was left out",
    )
    yield replace(other, fitted=stated.fitted + answer.coef.sum()).named(
        "penalised-intercept",
        "it treats the intercept as the weight of a constant input, which is penalised like the "
        "others, as LIBLINEAR does; this model's intercept is free",
    )


def _other_weighting(stated: Reading) -> Iterator[Reading]:
    problem = stated.problem
    if np.ptp(problem.cost) > 0 and problem.cost.min() > 0:
        yield stated.with_cost_times(problem.C / problem.cost).named(
            "ignored-weights", "it solves the problem with every row's weight set to 1"
        )
    if nodes := getattr(problem.kernel, "n_hidden", 0):
        yield replace(stated, fitted=stated.fitted / nodes).named(
            "kernel-scale", f"it was computed with K = H H' / {nodes}; here K is H H' undivided"
        )


def _other_C(stated: Reading) -> Iterator[Reading]:
    problem, coef = stated.problem, stated.answer.coef
    dual, rows = problem.dual, float(problem.sample_weight.sum())
    if dual.squared:
        slope = _slope(stated, dual.ridge * coef, known=dual.epsilon * np.sign(coef))
        factors = [1 / slope] if slope > 0 else []
    else:
        counted = dual.cost > 0
        factors = [float((np.abs(coef[counted]) / dual.cost[counted]).max())]
        if dual.budget is not None:
            factors.insert(0, float(np.abs(coef).sum()) / dual.budget)
    for factor in factors:
        if not 1e-30 < factor < 1e30:
            continue
        C = problem.C * factor
        mistake, why = "another-C", f"{factor:.4g} times the stated {problem.C:g}"
        for ratio, how in ((1 / rows, "divided"), (rows, "multiplied")):
            if abs(factor / ratio - 1) < 0.02 and rows >= 2:
                mistake = "C-against-C/N"
                why = (
                    f"the stated {problem.C:g} {how} by N = {rows:g}. Here, as in LIBSVM, C is the "
                    "cost per sample; the C of the nu-ELR paper's (5) and (7) is N times that"
                )
        reading = stated.with_cost_times(factor)
        message = f"it solves the problem for C = {C:.6g}, {why}"
        if not dual.squared and stated.with_cost_times(2 * factor).misfit <= 2 * reading.misfit:
            message += ", or for any larger C: no bound holds it back"
        yield reading.named(mistake, message, C=C)


def _other_tube(stated: Reading) -> Iterator[Reading]:
    problem, answer = stated.problem, stated.answer
    if problem.nu is not None:
        budget = min(float(np.abs(answer.coef).sum()), float(problem.cost.sum()))
        nu = budget / float(problem.cost.sum())
        message = f"it solves the problem for nu = {nu:.6g}, not {problem.nu:g}"
        yield stated.with_dual(budget=budget).named("another-nu", message, nu=nu)
        return
    epsilon = implied_epsilon(stated)
    message = f"it solves the problem for epsilon = {epsilon:.6g}, not {problem.epsilon:g}"
    reading = stated.with_dual(epsilon=epsilon).with_answer(epsilon=None)
    yield reading.named("another-epsilon", message, epsilon=epsilon)


def implied_epsilon(reading: Reading) -> float:
    """The tube width that suits the coefficients best, whatever the problem states."""
    dual, answer = reading.problem.dual, reading.answer
    if dual.squared:
        return max(_slope(reading, np.sign(answer.coef), known=dual.ridge * answer.coef), 0.0)
    # They also solve the nu model whose budget is their own total, and that finds its epsilon.
    intercept = admissible(reading.problem, answer)[0]
    offset = None if intercept is None else intercept - dual.shift
    budgeted = replace(dual, budget=float(np.abs(answer.coef).sum()))
    return best_offsets(budgeted, dual.target - reading.fitted, offset)[1]


def _slope(reading: Reading, term: Floats, known: Floats) -> float:
    """The best m in the least-squares family's y - K u = b + known + m term, on the support."""
    dual, weight = reading.problem.dual, np.abs(reading.answer.coef)
    errors = dual.target - reading.fitted - known
    if dual.has_intercept:
        term = term - np.average(term, weights=weight)
    size = float(weight @ np.square(term))
    return float(weight @ (term * errors)) / size if size > 0 else 0.0
