"""The ground truth: each model's primal and dual in CVXPY, and their certified solution."""

from tubefit.formulations.backends import BACKENDS
from tubefit.formulations.catalogue import FORMS, declare
from tubefit.formulations.declaration import Declaration
from tubefit.formulations.solving import Reference, reference
from tubefit.formulations.symbols import Symbols

__all__ = ["BACKENDS", "FORMS", "Declaration", "Reference", "Symbols", "declare", "reference"]
