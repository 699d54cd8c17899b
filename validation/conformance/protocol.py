"""What a solver is sent, and what it sends back: JSON, or plain text that needs no parser."""

import json
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from pydantic_core import to_json

from tubefit.problems import Problem
from tubefit.problems.arrays import Floats
from tubefit.problems.kernels import dense
from tubefit.support.memory import require_memory
from tubefit.support.storage import Document, Record, Vector, blaming
from tubefit.validation.answer import named_parts
from tubefit.validation.case_format import ProblemRecord

Solver = Callable[[Problem], Any]
Failure = Literal["crashed", "timed out", "malformed"]
Protocol = Literal["json", "text"]
LARGEST_REPLY = 2**24
NEWER_MODELS = ("ridge",)
"""The models that a solver written for version 1 has never heard of."""

_VECTORS = ("coef", "index", "w", "fitted")
_LONGEST_NUMBER = len("-1.2345678901234567e-100 ")


class Unsupported(Exception):
    """Raised by a solver for a problem that it does not claim to solve. The case is skipped."""


class SolverFailure(Exception):
    """No answer came that could be judged."""

    def __init__(self, status: Failure, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Request(Document):
    """A case without its solution. Its version is 1, unless its model came later."""

    format: Literal["tubefit-problem"] = "tubefit-problem"
    version: Literal[1, 2] = 2
    problem: ProblemRecord


class Reply(Record):
    """A model (coef, index and coef, w, or fitted), or the reason for skipping the case."""

    coef: Vector | None = Field(None, description="One for each row, or for each entry of index.")
    index: list[Annotated[int, Field(strict=False)]] | None = Field(
        None, description="The rows that coef is for. The others have a coefficient of 0."
    )
    index_base: Literal[0, 1] | None = Field(None, description="The index of the first row.")
    w: Vector | None = Field(None, description="One weight for each input or hidden node.")
    fitted: Vector | None = Field(None, description="f(X[i]) for every row, intercept included.")
    intercept: float | None = None
    epsilon: float | None = None
    unsupported: str | None = None


def json_request(problem: Problem) -> bytes:
    record = ProblemRecord.of(problem, dense=True)
    request = Request(version=2 if problem.name in NEWER_MODELS else 1, problem=record)
    return request.model_dump_json().encode() + b"\n"


def text_request(problem: Problem) -> bytes:
    """Names and numbers in a fixed order. A program may stop reading once it has what it needs."""
    n, H = problem.n_samples, problem.gram.features
    width = 0 if H is None else H.shape[1]
    require_memory(3 * _LONGEST_NUMBER * n * (n + width), f"the kernel of {n:,} rows as plain text")
    settings = (
        f"tubefit-problem 2\nmodel {problem.name}\nrows {n}\n"
        f"epsilon {problem.epsilon or 0.0!r}\nnu {problem.nu or 0.0!r}"
    )
    lines = [
        settings.encode(),
        *_lines("y", problem.y),
        *_lines("cost", problem.cost),
        *_lines("K", problem.gram.matrix()),
        f"features {width}".encode(),
        *([] if H is None else _lines("H", dense(H))),
    ]
    return b"\n".join([*lines, b""])


def _lines(name: str, numbers: Floats) -> Iterator[bytes]:
    yield name.encode()
    for row in np.atleast_2d(numbers):
        # This gives the shortest digits that read back exactly, ten times faster than repr does.
        yield to_json(row.tolist())[1:-1].replace(b",", b" ")


REQUESTS: dict[Protocol, Callable[[Problem], bytes]] = {"json": json_request, "text": text_request}


def read_reply(content: bytes, problem: Problem) -> Reply:
    """The answer in `content`, in either form, or a ValueError that says what is wrong with it."""
    content = content.removeprefix(b"\xef\xbb\xbf").strip()
    if not content.startswith(b"{"):
        content = json.dumps(_text_fields(content.decode(errors="replace"))).encode()
    with blaming("the answer"):
        reply = Reply.model_validate_json(content)
    given = [name for name in ("coef", "w", "fitted") if getattr(reply, name) is not None]
    if reply.unsupported is not None:
        if given:
            raise ValueError(f"the answer has both {given[0]} and unsupported")
    elif not given:
        raise ValueError("the answer has no coef, w or fitted")
    elif reply.intercept is None and reply.fitted is None and problem.has_intercept:
        raise ValueError(f"the answer has no intercept, which {problem.name} needs")
    return reply


def _text_fields(text: str) -> dict[str, Any]:
    """A plain-text answer: each name, followed by its numbers."""
    first, *words = text.split() or [""]
    if first == "unsupported":
        return {first: " ".join(words)}
    if first not in Reply.model_fields:
        raise ValueError(
            "the answer must be one JSON object, or names such as coef each followed by its "
            f"numbers, got {text[:60]!r}"
        )
    name, numbers = first, dict[str, list[float]]({first: []})
    for word in words:
        if word in Reply.model_fields and word not in numbers:
            name, numbers[word] = word, []
            continue
        try:
            numbers[name].append(float(word))
        except ValueError:
            raise ValueError(f"the answer has {word[:60]!r} among the numbers of {name}") from None
    return {k: v[0] if len(v) == 1 and k not in _VECTORS else v for k, v in numbers.items()}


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
    return (np.atleast_1d(array) if key in _VECTORS and value is not None else array).tolist()
