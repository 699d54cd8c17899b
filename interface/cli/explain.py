"""tubefit explain"""

import io
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from tubefit.cli.output import note, require_format, require_safe_outputs


def explain(
    topic: Annotated[
        str | None,
        typer.Argument(
            metavar="MODEL",
            help="elr, nu-elr, epsilon-svr, nu-svr, epsilon-lssvr, epsilon-wlssvr; or errata.",
        ),
    ] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print Beamer slides.")] = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown whose formulas GitHub displays.")
    ] = False,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write an interactive lesson that works offline."),
    ] = None,
    course: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write every lesson, with an index. Takes no MODEL."),
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Have SymPy check each step, and print the verdicts.")
    ] = False,
) -> None:
    """Derive a model and its solvers step by step, or list the papers' errata."""
    from tubefit import lessons
    from tubefit.lessons.models import MODELS

    if latex + markdown + verify + (html is not None) + (course is not None) > 1:
        raise ValueError("give only one of --latex, --markdown, --html, --course and --verify")
    if (topic is None) == (course is None):
        raise ValueError("give either a MODEL, such as nu-svr, or --course FOLDER for all of them")
    if course is not None:
        _write_course(course)
        return
    topic = str(topic).lower()  # The lessons themselves write nu-ELR.
    if topic not in (*MODELS, "errata"):
        raise ValueError(f"MODEL must be one of {', '.join(MODELS)} or errata, got {topic!r}")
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


def _write(pages: dict[Path, str]) -> None:
    from tubefit.support.storage import write_atomically

    for path, page in pages.items():
        with write_atomically(path) as file:
            file.write(page.encode())


def _write_page(topic: str, path: Path) -> None:
    from tubefit import lessons

    require_format(path, "--html", ".html", ".htm")
    require_safe_outputs([path], [])
    _write({path: lessons.lesson_page(topic)})
    note(f"wrote {path}")


def _write_course(folder: Path) -> None:
    from tubefit.lessons.page import GENERATOR, course

    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--course writes a folder, but {folder} is a file")
    if not folder.parent.is_dir():
        raise ValueError(f"cannot write {folder}: there is no folder {folder.parent}")
    pages = {folder / name: page for name, page in course().items()}
    for path in filter(Path.exists, pages):
        if path.is_dir() or GENERATOR.encode() not in path.read_bytes():
            raise ValueError(f"the course would overwrite {path}: choose another folder")
    folder.mkdir(exist_ok=True)
    _write(pages)
    note(f"wrote {len(pages)} pages; open {folder / 'index.html'}")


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
