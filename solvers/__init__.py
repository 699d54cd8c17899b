"""The hand-written solvers. They never load CVXPY, its backends, or LIBSVM."""

from tubefit.solvers.driver import METHODS, solve
from tubefit.solvers.path import solve_path

__all__ = ["METHODS", "solve", "solve_path"]
