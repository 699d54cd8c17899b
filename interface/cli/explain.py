"""tubefit explain"""

import io
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from tubefit.cli.output import note, require_safe_outputs


def explain(
    topic: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="elr, nu-elr, epsilon-svr, nu-svr, epsilon-lssvr, epsilon-wlssvr; or errata.",
        ),
    ],
    latex: Annotated[bool, typer.Option("--latex", help="Print Beamer slides.")] = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown whose formulas GitHub displays.")
    ] = False,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write an interactive lesson that works offline."),
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Have SymPy check each step, and print the verdicts.")
    ] = False,
) -> None:
    """Derive a model step by step, or list the papers' errata."""
    from tubefit import lessons
    from tubefit.lessons.derivations import MODELS

    topic = topic.lower()  # The lessons themselves write nu-ELR.
    if topic not in (*MODELS, "errata"):
        raise ValueError(f"MODEL must be one of {', '.join(MODELS)} or errata, got {topic!r}")
    if latex + markdown + verify + (html is not None) > 1:
        raise ValueError("give only one of --latex, --markdown, --html and --verify")
    if verify:
        _verify(topic)
    elif html is not None:
        _write_page(topic, html)
    else:
        document = lessons.errata() if topic == "errata" else lessons.explanation(topic)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # A redirect on Windows has no Greek.
        if latex or markdown:
            print((lessons.to_slides if latex else lessons.to_markdown)(document), end="")
        else:
            print(lessons.to_text(document, min(shutil.get_terminal_size().columns, 88)), end="")


def _write_page(topic: str, path: Path) -> None:
    from tubefit import lessons
    from tubefit.lessons.page import to_html
    from tubefit.support.storage import write_atomically

    require_safe_outputs([path], [])
    page = to_html(lessons.errata()) if topic == "errata" else lessons.lesson_page(topic)
    with write_atomically(path) as file:
        file.write(page.encode())
    note(f"wrote {path}")


def _verify(model: str) -> None:
    from tubefit.support.extras import require_extra

    if model == "errata":
        raise ValueError("--verify is for a model; the errata always run their counterexamples")
    require_extra("lessons", "sympy")
    from tubefit.lessons.derivations import derive
    from tubefit.lessons.verification import verify

    verdicts = dict(verify(derive(model)))
    for step, holds in verdicts.items():
        print(f"{step.replace('_', ' '):14}{'holds' if holds else 'FAILS'}")
    if not all(verdicts.values()):
        raise typer.Exit(1)
