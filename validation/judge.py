"""Is this answer optimal? Everything is recomputed from the data; no solver's status is trusted."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems import Problem, certify
from tubefit.problems.arrays import as_number
from tubefit.problems.models import require_problem
from tubefit.support.threads import one_blas_thread
from tubefit.validation.answer import Answer, PrimalAnswer, as_answer
from tubefit.validation.diagnosis.coefficients import explain
from tubefit.validation.kkt import admissible
from tubefit.validation.report import Report
from tubefit.validation.verdict import report_on


def check(
    problem: Problem,
    coef: Any = None,
    intercept: float | None = None,
    epsilon: float | None = None,
    *,
    index: ArrayLike | None = None,
    index_base: int | None = None,
    alpha: ArrayLike | None = None,
    alpha_star: ArrayLike | None = None,
    w: ArrayLike | None = None,
    fitted: ArrayLike | None = None,
    tol: float = 1e-6,
    diagnose: bool = True,
) -> Report:
    """Judge an answer in whichever form its solver gives it.

    - `coef` is alpha* - alpha for every row, or a Solution, a tuple (coef, intercept[, epsilon]),
      an object with those names, or a dict of any of these arguments.
    - With `index`, `coef` is for those rows only. `index_base` says if they count from 0 or 1.
    - `alpha` and `alpha_star` are the multipliers apart.
    - `w` weighs the features of a linear or ELM kernel. Any `coef` then gives the lower bound.
    - `fitted` is the predictions on the training rows, intercept included.

    The answer is optimal if its relative duality gap and its violation of every constraint are at
    most `tol`, and it meets condition (17) to match. An intercept or epsilon that is given is
    judged too; one that is not is recovered. Unless `diagnose` is false, a report that does not
    pass names the mistake, where there is evidence for one.
    """
    require_problem(problem)
    answer = as_answer(
        problem,
        coef,
        intercept=intercept,
        epsilon=epsilon,
        index=index,
        index_base=index_base,
        alpha=alpha,
        alpha_star=alpha_star,
        w=w,
        fitted=fitted,
    )
    return judge(problem, answer, tol=tol, diagnose=diagnose)


def judge(problem: Problem, answer: Answer | PrimalAnswer, *, tol: float, diagnose: bool) -> Report:
    """`check`, for an answer that is already read."""
    tol = as_number("tol", tol, high=1.0)
    if isinstance(answer, PrimalAnswer):
        from tubefit.validation.primal import judge_primal  # Only this needs the solvers.

        return judge_primal(problem, answer, tol=tol, diagnose=diagnose)
    # A wild answer may overflow, and then has an infinite gap and fits no other problem.
    with one_blas_thread, np.errstate(all="ignore"):
        offsets = admissible(problem, answer)
        certificate = certify(problem, answer.coef, *offsets, w=answer.w, tol=tol)
        report = report_on(problem, answer, certificate, tol)
        if diagnose and not report.passed:
            report = replace(report, diagnosis=explain(report, answer, certificate))
    return report
