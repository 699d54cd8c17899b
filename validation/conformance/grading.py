"""Judging one reply, and setting a wrong one beside the right one."""

from dataclasses import replace

import numpy as np

from tubefit.validation.answer import Answer, as_answer
from tubefit.validation.case import Case
from tubefit.validation.conformance.protocol import Reply, read_reply
from tubefit.validation.conformance.results import LEVELS, Result
from tubefit.validation.conformance.selection import Draw
from tubefit.validation.judge import check
from tubefit.validation.rendering import column_widths
from tubefit.validation.report import Report

_MOST_ROWS_COMPARED = 3


def grade(
    case: Case | Draw, content: bytes, tol: float, seconds: float = 0.0, explain: bool = True
) -> Result:
    """Judge a solver's reply. Any optimal model passes, not only the one that the case holds."""
    try:
        reply = read_reply(content, case.problem)
        if reply.unsupported is not None:
            return Result.of(case, "skipped", seconds, reply.unsupported[:200])
        answer = reply.model_dump(exclude_none=True)
        # The strictest tolerance measures the error most finely, whatever the level.
        report = check(case.problem, answer, tol=LEVELS["strict"], diagnose=False)
    except (ValueError, TypeError) as fault:
        return Result.of(case, "malformed", seconds, str(fault))
    error = case.error(report) if isinstance(case, Case) else report.shortfall
    if error <= tol:
        return replace(Result.of(case, "passed", seconds), error=error)

    report = check(case.problem, answer, tol=tol, diagnose=explain)
    # A stored solution shows that its case can be passed. Nothing shows that of a random problem.
    if isinstance(case, Draw) and report.verdict == "undecided":
        return Result.of(case, "skipped", seconds, "rounding alone could explain the answer's gap")
    message, details = f"The error is {error:.1e}", str(report)
    if isinstance(case, Case):
        message += (
            f": the objective is {report.upper:.10g}, and the optimum {float(case.upper):.10g}"
        )
        details += f"\n\n{_side_by_side(case, reply, report)}"
    mistake = report.diagnosis.mistake if report.diagnosis else None
    wrong = Result.of(case, "wrong", seconds, f"{message}. {report.diagnosis or ''}".strip())
    return replace(wrong, error=error, mistake=mistake, details=details)


def _side_by_side(case: Case, reply: Reply, report: Report) -> str:
    """The stored solution beside the answer. What is not unique is shown as its range.

    Of the coefficients and weights, those furthest off are shown; of the fits, the worst rows'.
    """
    problem, best, ranges = case.problem, case.solution, case.intervals
    compared = [("objective", (best.objective, best.objective), report.upper)]
    if problem.has_intercept or reply.intercept:
        compared.append(("intercept", ranges.intercept, report.intercept))
    if problem.nu is not None or reply.epsilon is not None:
        width = report.epsilon if reply.epsilon is None else reply.epsilon
        compared.append(("epsilon", ranges.epsilon, width))
    if isinstance(answer := as_answer(problem, reply.model_dump(exclude_none=True)), Answer):
        coef = answer.coef
        allowed = np.array(ranges.coef or np.column_stack([best.coef, best.coef]))
        excess = np.abs(coef - coef.clip(*allowed.T))
        furthest = np.argsort(-excess, kind="stable")[:_MOST_ROWS_COMPARED]
        # Digits beyond those shown would make equal numbers look like the fault.
        differing = furthest[excess[furthest] > 1e-9 * np.abs(allowed).max()]
        compared += [(f"coef[{i}]", allowed[i], coef[i]) for i in differing]
    if reply.w is not None and best.w is not None:
        furthest = np.argsort(-np.abs(np.subtract(reply.w, best.w)))[:_MOST_ROWS_COMPARED]
        compared += [(f"w[{j}]", (best.w[j], best.w[j]), reply.w[j]) for j in furthest]
    for row in report.worst_rows[:_MOST_ROWS_COMPARED]:
        low, high = (best.fitted[row.row] + (b - best.intercept) for b in ranges.intercept)
        compared.append((f"fitted[{row.row}]", (low, high), problem.y[row.row] - row.residual))
    table = [("", "expected", "returned")] + [
        (name, f"{low:.10g}" if low == high else f"{low:.7g} to {high:.7g}", f"{returned:.10g}")
        for name, (low, high), returned in compared
    ]
    widths = column_widths(table)
    return "\n".join("  ".join(map(str.rjust, cells, widths, strict=True)) for cells in table)
