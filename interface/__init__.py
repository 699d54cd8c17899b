"""Tube-loss regression with certified solvers. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tubefit import estimators, formulations, lessons, problems, solvers, validation
    from tubefit.files.model import load_model
    from tubefit.problems import ConvergenceWarning
    from tubefit.solvers import solve, solve_path
    from tubefit.validation import conformance
    from tubefit.validation.audit import audit
    from tubefit.validation.case import load_case, make_case
    from tubefit.validation.comparison import cross_check
    from tubefit.validation.judge import check
    from tubefit.validation.proof import prove
    from tubefit.validation.reference import reference

__version__ = "0.2.0"

_MODULES = {
    "conformance": "validation.conformance",
    "estimators": "estimators",
    "formulations": "formulations",
    "lessons": "lessons",
    "problems": "problems",
    "solvers": "solvers",
    "validation": "validation",
}
_HOMES = {
    "ConvergenceWarning": "problems",
    "audit": "validation.audit",
    "check": "validation.judge",
    "cross_check": "validation.comparison",
    "load_case": "validation.case",
    "load_model": "files.model",
    "make_case": "validation.case",
    "prove": "validation.proof",
    "reference": "validation.reference",
    "solve": "solvers",
    "solve_path": "solvers",
}
__all__ = [
    "ConvergenceWarning",
    "audit",
    "check",
    "conformance",
    "cross_check",
    "estimators",
    "formulations",
    "lessons",
    "load_case",
    "load_model",
    "make_case",
    "problems",
    "prove",
    "reference",
    "solve",
    "solve_path",
    "solvers",
    "validation",
]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        globals()[name] = import_module(f"tubefit.{_MODULES[name]}")
    elif name in _HOMES:
        globals()[name] = getattr(import_module(f"tubefit.{_HOMES[name]}"), name)
    else:
        raise AttributeError(f"module 'tubefit' has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
