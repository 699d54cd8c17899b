"""How a solver did, for a terminal, a script and a CI server."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, get_args
from xml.etree import ElementTree

from tubefit.validation.case import Case
from tubefit.validation.conformance.protocol import Failure
from tubefit.validation.conformance.selection import Draw
from tubefit.validation.rendering import WIDTH, labelled, stated, strict_json, wrapped

LEVELS = {"loose": 1e-3, "standard": 1e-6, "strict": 1e-9}
_MOST_NAMES = 12
_PLAIN_KERNELS = ("linear", "gaussian")
Status = Literal["passed", "skipped", "wrong", Failure]


@dataclass(frozen=True)
class Result:
    """One case. If an answer was judged, `error` is what the level's tolerance applies to.

    `mistake` is the diagnosis of a wrong answer, by name, and `details` all that is known of a
    failure. A failure that was shrunk and saved says so in `origin`, and has a `replay` command.
    `complexity` orders cases from the simplest: by rows, and then by how unusual they are.
    """

    case: str
    status: Status
    seconds: float
    message: str = ""
    error: float | None = None
    mistake: str | None = None
    details: str = ""
    origin: str | None = None
    replay: str | None = None
    complexity: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, case: Case | Draw, status: Status, seconds: float, message: str = "") -> Result:
        problem = case.problem
        oddities = 2 * ("ordinary" not in case.tags) + (problem.kernel.name not in _PLAIN_KERNELS)
        details = ""
        if status in get_args(Failure):
            details = labelled([("problem", stated(problem)), (status, _printable(message))])
        complexity = problem.n_samples, oddities
        return cls(case.name, status, seconds, message, details=details, complexity=complexity)

    @property
    def failed(self) -> bool:
        return self.status not in ("passed", "skipped")

    @property
    def summary(self) -> str:
        return _printable(f"{self.case}: {self.status}. {self.message}")

    def __str__(self) -> str:
        return f"{self.summary}\n\n{self.details}".strip()


@dataclass(frozen=True, repr=False)
class Results:
    """A whole run. It passes if no case failed and at least one was solved.

    `seed` is that of a run on random problems.
    """

    solver: str
    level: str
    results: tuple[Result, ...]
    seed: int | None = None

    @property
    def counts(self) -> Counter[str]:
        return Counter(result.status for result in self.results)

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.failed]

    @property
    def groups(self) -> dict[str, list[Result]]:
        """The failures by status and mistake: largest group first, each from its simplest."""
        kinds: dict[str, list[Result]] = {}
        for result in sorted(self.failures, key=lambda result: result.complexity):
            kind = f"{result.status} ({result.mistake})" if result.mistake else result.status
            kinds.setdefault(kind, []).append(result)
        return dict(sorted(kinds.items(), key=lambda kind: -len(kind[1])))

    @property
    def passed(self) -> bool:
        return self.counts["passed"] > 0 and not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def within(self, level: str) -> int:
        """How many answers are within another level's tolerance."""
        return sum(r.error is not None and r.error <= LEVELS[level] for r in self.results)

    def __repr__(self) -> str:
        """One section for each kind of failure, since one bug fails many cases."""
        skips = Counter(_printable(r.message) for r in self.results if r.status == "skipped")
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.most_common())
        lines = [
            *(f"skipped {count}: {reason}" for reason, count in skips.most_common()),
            *([] if self.seed is None else [f"random problems from seed {self.seed}"]),
            "within each level: " + ", ".join(f"{key} {self.within(key)}" for key in LEVELS),
            f"{'PASSED' if self else 'FAILED'}: {self.solver} at the {self.level} level "
            f"({LEVELS[self.level]:g}): {counts}",
        ]
        return "\n\n".join([*(_section(*kind) for kind in self.groups.items()), "\n".join(lines)])

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values: an error that is not finite becomes None."""
        return strict_json(
            {
                "solver": self.solver,
                "level": self.level,
                "tolerance": LEVELS[self.level],
                "seed": self.seed,
                "passed": self.passed,
                "counts": dict(self.counts),
                "results": self.results,
            }
        )

    def to_junit(self) -> bytes:
        """JUnit XML, in which a wrong answer is a failure and no answer is an error."""
        counts = self.counts
        suite = ElementTree.Element(
            "testsuite",
            name=_printable(f"tubefit conformance: {self.solver}"),
            tests=str(len(self.results)),
            failures=str(counts["wrong"]),
            errors=str(len(self.failures) - counts["wrong"]),
            skipped=str(counts["skipped"]),
            time=f"{sum(result.seconds for result in self.results):.3f}",
        )
        for result in self.results:
            names = {"classname": f"conformance.{self.level}", "name": _printable(result.case)}
            case = ElementTree.SubElement(suite, "testcase", names, time=f"{result.seconds:.3f}")
            if result.status != "passed":
                kind = {"skipped": "skipped", "wrong": "failure"}.get(result.status, "error")
                fault = ElementTree.SubElement(case, kind, message=result.summary)
                fault.text = _in_full(result)
        root = ElementTree.Element("testsuites")
        root.append(suite)
        return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _section(kind: str, failures: list[Result]) -> str:
    """The simplest failure in full, and the others by name."""
    first, *others = failures
    error = "" if first.error is None else f", with an error of {first.error:.1e}"
    parts = [labelled([("simplest", _printable(first.case) + error)]) + f"\n{_in_full(first)}"]
    if others:
        names = ", ".join(_printable(result.case) for result in others[:_MOST_NAMES])
        more = len(others) - _MOST_NAMES
        parts.append(labelled([("also", f"{names} and {more} more" if more > 0 else names)]))
    # A shrunk failure may have changed groups, so another one may have been saved too.
    parts += [
        f"{_printable(r.case)} is saved too:\n{_printable(r.replay)}" for r in others if r.replay
    ]
    return f"{len(failures)} {kind}\n{'-' * WIDTH}\n" + "\n\n".join(parts)


def _in_full(result: Result) -> str:
    if result.replay is None:
        return result.details
    # The command stays on one line, to be copied.
    saved = wrapped(f"This case was {result.origin}. To replay it:")
    return f"{result.details}\n\n{saved}\n{_printable(result.replay)}"


def _printable(text: str) -> str:
    """One line, free of the control characters that a terminal obeys and XML forbids."""
    return "".join(letter if letter.isprintable() else " " for letter in text).strip()
