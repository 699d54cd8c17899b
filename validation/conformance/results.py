"""How a solver did, for a terminal, a script and a CI server."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal
from xml.etree import ElementTree

from tubefit.validation.conformance.protocol import Failure
from tubefit.validation.rendering import labelled, strict_json

LEVELS = {"loose": 1e-3, "standard": 1e-6, "strict": 1e-9}
_MOST_NAMES = 12
Status = Literal["passed", "skipped", "wrong", Failure]


@dataclass(frozen=True)
class Result:
    """One case. If an answer was judged, `error` is what the level's tolerance applies to.

    `mistake` is the diagnosis of a wrong answer, by name.
    """

    case: str
    status: Status
    seconds: float
    message: str = ""
    error: float | None = None
    mistake: str | None = None

    @property
    def failed(self) -> bool:
        return self.status not in ("passed", "skipped")

    def __str__(self) -> str:
        return _printable(f"{self.case}: {self.status}. {self.message}")


@dataclass(frozen=True, repr=False)
class Results:
    """A whole run. It passes if no case failed and at least one was solved."""

    solver: str
    level: str
    results: tuple[Result, ...]

    @property
    def counts(self) -> Counter[str]:
        return Counter(result.status for result in self.results)

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.failed]

    @property
    def passed(self) -> bool:
        return self.counts["passed"] > 0 and not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def within(self, level: str) -> int:
        """How many answers are within another level's tolerance."""
        return sum(r.error is not None and r.error <= LEVELS[level] for r in self.results)

    def __repr__(self) -> str:
        """One paragraph for each kind of failure, since one bug fails many cases."""
        kinds: dict[str, list[Result]] = {}
        for result in self.failures:
            kind = f"{result.status} ({result.mistake})" if result.mistake else result.status
            kinds.setdefault(kind, []).append(result)
        skips = Counter(_printable(r.message) for r in self.results if r.status == "skipped")
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.most_common())
        lines = [
            *(f"skipped {count}: {reason}" for reason, count in skips.most_common()),
            "within each level: " + ", ".join(f"{key} {self.within(key)}" for key in LEVELS),
            f"{'PASSED' if self else 'FAILED'}: {self.solver} at the {self.level} level "
            f"({LEVELS[self.level]:g}): {counts}",
        ]
        commonest = sorted(kinds.items(), key=lambda kind: -len(kind[1]))
        return "\n\n".join([*(_paragraph(*kind) for kind in commonest), "\n".join(lines)])

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values: an error that is not finite becomes None."""
        return strict_json(
            {
                "solver": self.solver,
                "level": self.level,
                "tolerance": LEVELS[self.level],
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
                ElementTree.SubElement(case, kind, message=str(result))
        root = ElementTree.Element("testsuites")
        root.append(suite)
        return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _paragraph(kind: str, failures: list[Result]) -> str:
    """The first failure in full, and the others by name."""
    first, *others = failures
    facts = [("  such as", _printable(f"{first.case}: {first.message}"))]
    if others:
        names = ", ".join(_printable(result.case) for result in others[:_MOST_NAMES])
        more = len(others) - _MOST_NAMES
        facts.append(("  also", f"{names} and {more} more" if more > 0 else names))
    return f"{len(failures)} {kind}\n{labelled(facts)}"


def _printable(text: str) -> str:
    """One line, free of the control characters that a terminal obeys and XML forbids."""
    return "".join(letter if letter.isprintable() else " " for letter in text).strip()
