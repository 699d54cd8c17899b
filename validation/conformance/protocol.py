"""What a solver is sent, and what it sends back. Both are JSON, whatever the solver's language."""

import json
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from tubefit.problems import Problem
from tubefit.support.storage import Document, Record, Vector, blaming
from tubefit.validation.answer import named_parts
from tubefit.validation.case import Case
from tubefit.validation.case_format import ProblemRecord

Solver = Callable[[Problem], Any]
Failure = Literal["crashed", "timed out", "malformed"]
LARGEST_REPLY = 2**24


class Unsupported(Exception):
    """Raised by a solver for a problem that it does not claim to solve. The case is skipped."""


class SolverFailure(Exception):
    """No answer came that could be judged."""

    def __init__(self, status: Failure, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Request(Document):
    """A case without its solution."""

    format: Literal["tubefit-problem"] = "tubefit-problem"
    version: Literal[1] = 1
    problem: ProblemRecord


class Reply(Record):
    """Either coef, with an intercept if the model has one, or the reason for skipping the case."""

    coef: Vector | None = None
    intercept: float | None = None
    epsilon: float | None = None
    unsupported: str | None = None


def request_for(case: Case) -> bytes:
    return Request(problem=case.document.problem).model_dump_json().encode() + b"\n"


def read_reply(content: bytes, problem: Problem) -> Reply:
    """The answer in `content`, or a ValueError that says what is wrong with it."""
    content = content.removeprefix(b"\xef\xbb\xbf").strip()
    if not content.startswith(b"{"):
        raise ValueError(f"the answer must be one JSON object, got {content[:60]!r}")
    with blaming("the answer"):
        reply = Reply.model_validate_json(content)
    if reply.unsupported is not None:
        if reply.coef is not None:
            raise ValueError("the answer has both coef and unsupported")
    elif reply.coef is None:
        raise ValueError("the answer has no coef")
    elif reply.intercept is None and problem.has_intercept:
        raise ValueError(f"the answer has no intercept, which {problem.name} needs")
    return reply


def call(solver: Solver, request: bytes) -> bytes:
    """Put a request to a Python solver, and give what it returns as JSON."""
    problem = Request.model_validate_json(request).problem.build()
    try:
        fields = named_parts(problem, solver(problem))
    except Unsupported as reason:
        fields = {"unsupported": str(reason)}
    try:
        return json.dumps({key: _plain(key, value) for key, value in fields.items()}).encode()
    except (TypeError, ValueError) as error:
        raise SolverFailure("malformed", f"the answer does not hold numbers: {error}") from None


def _plain(key: str, value: Any) -> Any:
    """Arrays as lists, and an intercept that is an array of one number as that number."""
    array = np.asarray(value).squeeze()
    if array.dtype.kind == "f":
        array = array.astype(np.float64)
    return (np.atleast_1d(array) if key == "coef" and value is not None else array).tolist()
