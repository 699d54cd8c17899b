"""Run any solver on problems whose optimum is proved. This needs no optional dependency."""

from tubefit.validation.conformance.isolation import Command
from tubefit.validation.conformance.protocol import Unsupported
from tubefit.validation.conformance.results import LEVELS, Result, Results
from tubefit.validation.conformance.runner import assert_solves, cases, run

__all__ = ["LEVELS", "Command", "Result", "Results", "Unsupported", "assert_solves", "cases", "run"]
