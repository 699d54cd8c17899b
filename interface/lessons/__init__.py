"""Teaching material: checked derivations, errata, plots and a course for the browser."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tubefit.lessons.prose import explanation
from tubefit.lessons.rendering import to_markdown, to_slides, to_text

if TYPE_CHECKING:
    from tubefit.lessons.cases import row_cases
    from tubefit.lessons.mistakes import errata
    from tubefit.lessons.page import course, lesson_page
    from tubefit.lessons.plots import plot_gap, plot_sparsity, plot_tube, plot_weights

# These load NumPy or more, which printing a derivation does not need.
_HOMES = {"course": "page", "errata": "mistakes", "lesson_page": "page", "row_cases": "cases"}
_HOMES |= dict.fromkeys(("plot_gap", "plot_sparsity", "plot_tube", "plot_weights"), "plots")
__all__ = [
    "course",
    "errata",
    "explanation",
    "lesson_page",
    "plot_gap",
    "plot_sparsity",
    "plot_tube",
    "plot_weights",
    "row_cases",
    "to_markdown",
    "to_slides",
    "to_text",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
