"""What the reports share in showing themselves as text, HTML and JSON."""

import textwrap
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from pydantic_core import to_jsonable_python

from tubefit.problems import Problem

Cells = Sequence[str]
WIDTH = 80


def settings_of(problem: Problem) -> dict[str, Any]:
    """The model, its size, its kernel and every hyperparameter that is not an array."""
    settings = problem.hyperparameters | vars(problem.kernel)
    named = {"model": problem.name, "rows": problem.n_samples, "kernel": problem.kernel.name}
    return named | {key: v for key, v in settings.items() if isinstance(v, int | float | str)}


def stated(problem: Problem) -> str:
    return ", ".join(
        f"{key}={value:.7g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in settings_of(problem).items()
    )


def strict_json(facts: dict[str, Any]) -> dict[str, Any]:
    """`facts` as strict JSON values: a number that is not finite becomes None."""
    return dict(to_jsonable_python(facts, inf_nan_mode="null"))


def wrapped(text: str, label: str = "", indent: int = 0) -> str:
    """`text` in a terminal's width, hanging beside its `label`. Names stay whole."""
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=label.ljust(indent),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def labelled(facts: Iterable[tuple[str, str]]) -> str:
    """Each (label, text) on its own lines, with the texts aligned."""
    return "\n".join(wrapped(text, label, 14) for label, text in facts)


def column_widths(rows: Iterable[Cells]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def html_table(caption: str, headings: Cells, rows: Iterable[Cells]) -> str:
    def line(tag: str, cells: Cells) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = line("th", headings) + "".join(line("td", cells) for cells in rows)
    return f"<table><caption>{escape(caption)}</caption>{body}</table>"
