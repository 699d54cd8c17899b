"""What a command puts out beside its result: files, pictures, notes and a progress bar."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tubefit.support.suffixes import require_format as require_format

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def require_safe_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Before any work, refuse an output that is an input, another output, or in no folder."""
    # Standard input may be redirected from the very file.
    others = [Path("/dev/stdin") if str(path) == "-" else path for path in inputs if path]
    for output in filter(None, outputs):
        if output.is_dir():
            raise ValueError(f"cannot write {output}: it is a folder")
        if not output.parent.is_dir():
            raise ValueError(f"cannot write {output}: there is no folder {output.parent}")
        for other in others:
            if output.resolve() == other.resolve() or (
                output.is_file() and other.exists() and output.samefile(other)
            ):
                raise ValueError(f"writing {output} would overwrite {other}: choose another name")
        others.append(output)


def require_picture(path: Path | None) -> None:
    """Before any work, refuse a --plot that could not be drawn."""
    from tubefit.support.extras import require_extra

    if path:
        require_extra("plots", "matplotlib")
        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"--plot must name a .png, .svg or .pdf file, got {path}")


def save_picture(path: Path, figure: Figure) -> None:
    from tubefit.support.storage import write_atomically

    with write_atomically(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)


def note(*messages: str) -> None:
    for message in messages:
        print(f"note: {message}", file=sys.stderr)


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[..., None]]:
    """A bar on stderr, if that is a terminal. Gives `advance(steps=1, description=None)`."""
    if not sys.stderr.isatty():
        yield lambda *progress: None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        *([bars.MofNCompleteColumn()] if total else []),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps=1, description=None: bar.update(
            task, advance=steps, description=description
        )
