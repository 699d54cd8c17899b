"""Run any solver on problems whose optimum is known. This needs no optional dependency."""

from tubefit.validation.conformance.fuzzing import fuzz
from tubefit.validation.conformance.isolation import Command
from tubefit.validation.conformance.protocol import Unsupported
from tubefit.validation.conformance.results import LEVELS, Result, Results
from tubefit.validation.conformance.runner import assert_solves, run
from tubefit.validation.conformance.selection import cases

__all__ = [
    "LEVELS",
    "Command",
    "Result",
    "Results",
    "Unsupported",
    "assert_solves",
    "cases",
    "fuzz",
    "run",
]
