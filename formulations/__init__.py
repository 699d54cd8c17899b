"""The ground truth: each model's primal and dual in CVXPY.

Nothing here reads `problem.dual`, the certificate or the hand-written solvers. It shares only the
data and the kernel with them, so that it can disagree with them.
"""

from tubefit.formulations.backends import BACKENDS
from tubefit.formulations.catalogue import FORMS, declare
from tubefit.formulations.declaration import Declaration
from tubefit.formulations.duality import DualityReport, check_duality
from tubefit.formulations.fitting import Fit, solve
from tubefit.formulations.symbols import Symbols

__all__ = [
    "BACKENDS",
    "FORMS",
    "Declaration",
    "DualityReport",
    "Fit",
    "Symbols",
    "check_duality",
    "declare",
    "solve",
]
