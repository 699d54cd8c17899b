"""Formulas, prose and code as HTML that wraps at any width, and the templates that use them."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader
from latex2mathml.converter import convert
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from tubefit.lessons.document import System
from tubefit.lessons.notation import pieces, to_latex
from tubefit.lessons.rendering import inline, printed_rows


@cache
def mathml(formula: str, displayed: bool = False) -> Markup:
    """Browsers break no line inside <math>, so each piece that may start a line has its own."""
    opening = f'<math displaystyle="{str(displayed).lower()}"><mrow>'
    # An empty operand gives a piece's leading operator the spacing of one in mid-formula.
    html = "<wbr>".join(
        re.sub("^<math.*?><mrow>", opening + "<mi></mi>" * bool(place), convert(to_latex(piece)))
        for place, piece in enumerate(pieces(formula))
    )
    # Straight after another operator, a minus is a sign.
    return Markup(html.replace("</mo><mo>&#x02212;", '</mo><mo form="prefix">&#x02212;'))


def prose(text: str) -> Markup:
    # A browser would break the line between a formula and its full stop.
    html = inline(text, mathml, escape)
    last_piece = r"<math(?:(?!</math>).)*</math>[.,;:)'][a-z]*"
    return Markup(re.sub(last_piece, r'<span class="whole">\g<0></span>', html))


def highlighted(code: str) -> Markup:
    """Each line knows its indent, so that what wraps can hang below it."""
    coloured = highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)).splitlines()
    return Markup("").join(
        Markup('<span class="row" style="--indent: {}ch">{}\n</span>').format(
            len(line) - len(line.lstrip()), Markup(html)
        )
        for line, html in zip(code.splitlines(), coloured, strict=True)
    )


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("tubefit.lessons", "assets"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        function.__name__: function for function in (mathml, prose, highlighted, printed_rows)
    }
    environment.tests["system"] = lambda part: isinstance(part, System)
    return environment
