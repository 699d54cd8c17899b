"""The lesson as one HTML page that asks nothing of the network."""

import inspect
import re
from importlib import import_module
from typing import Any

from tubefit.lessons.document import Document
from tubefit.lessons.notation import to_latex
from tubefit.lessons.prose import explanation
from tubefit.lessons.rendering import inline, printed_rows
from tubefit.support.extras import require_extra


def lesson_page(model: str) -> str:
    """The derivation beside its CVXPY source, then the fit and the solvers to play with."""
    from tubefit.lessons.scenes import scenes

    document = explanation(model)
    declarations = import_module(f"tubefit.formulations.{model.replace('-', '_')}")
    sources = {form: inspect.getsource(getattr(declarations, form)) for form in ("primal", "dual")}
    return to_html(document, sources=sources, scenes=scenes(model))


def to_html(document: Document, **lesson: Any) -> str:
    """A page of this document alone, unless `lesson_page` adds its sources and scenes."""
    require_extra("lessons", "jinja2", "latex2mathml")
    from jinja2 import Environment, PackageLoader
    from latex2mathml.converter import convert
    from markupsafe import Markup, escape

    def mathml(formula: str, style: str = "") -> Markup:
        return Markup(convert(f"{style} {to_latex(formula)}"))

    def prose(text: str) -> Markup:
        # A browser would break the line between a formula and its full stop.
        html = inline(text, mathml, escape)
        return Markup(re.sub(r"<math.*?</math>[.,;:)]*", r'<span class="whole">\g<0></span>', html))

    templates = Environment(
        loader=PackageLoader("tubefit.lessons", "assets"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "displayed": lambda formula: mathml(formula, r"\displaystyle"),
        "prose": prose,
        "printed_rows": printed_rows,
    }
    return templates.get_template("lesson.html").render(document=document, **lesson)
