"""How a solver did, for a terminal, a script and a CI server."""

import math
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, Literal
from xml.etree import ElementTree

from tubefit.validation.conformance.protocol import Failure

LEVELS = {"loose": 1e-3, "standard": 1e-6, "strict": 1e-9}
Status = Literal["passed", "skipped", "wrong", Failure]


@dataclass(frozen=True)
class Result:
    """One case. If an answer was judged, `error` is what the level's tolerance applies to."""

    case: str
    status: Status
    seconds: float
    message: str = ""
    error: float | None = None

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
        skips = Counter(_printable(r.message) for r in self.results if r.status == "skipped")
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.most_common())
        return "\n".join(
            [
                *map(str, self.failures),
                *(f"skipped {count}: {reason}" for reason, count in skips.most_common()),
                "within each level: " + ", ".join(f"{key} {self.within(key)}" for key in LEVELS),
                f"{'PASSED' if self else 'FAILED'}: {self.solver} at the {self.level} level "
                f"({LEVELS[self.level]:g}): {counts}",
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values: an error that is not finite becomes None."""
        return {
            "solver": self.solver,
            "level": self.level,
            "tolerance": LEVELS[self.level],
            "passed": self.passed,
            "counts": dict(self.counts),
            "results": [
                asdict(result) | ({} if math.isfinite(result.error or 0) else {"error": None})
                for result in self.results
            ],
        }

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


def _printable(text: str) -> str:
    """One line, free of the control characters that a terminal obeys and XML forbids."""
    return "".join(letter if letter.isprintable() else " " for letter in text).strip()
