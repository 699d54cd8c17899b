"""The `tubefit` command. Exit status: 0 success, 1 a failed verdict, 2 bad input."""

import os
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any

import typer

from tubefit import __version__

# Each is a function of that name in the module of that name, which imports nothing heavy on load.
COMMANDS = (
    "verify",
    "check",
    "reference",
    "conformance",
    "fit",
    "predict",
    "tune",
    "reproduce",
    "explain",
)


def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Tube-loss regression with certified solvers."""
    if version:
        print(f"tubefit {__version__}")
        raise typer.Exit


def build(commands: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        callback=_options,
        invoke_without_command=True,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Rich's help screen takes longer to import than NumPy.
    )
    for name in commands:
        app.command()(getattr(import_module(f"tubefit.cli.{name}"), name))
    return app


def _show_warning(message: Warning | str, *place: Any, **more: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run a command, turning bad input into one line and exit status 2."""
    arguments = sys.argv[1:] if arguments is None else arguments
    named = tuple(name for name in arguments[:1] if name in COMMANDS)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            build(named or COMMANDS)(arguments, prog_name="tubefit")
    except (ValueError, OSError, MemoryError, ImportError) as error:
        if os.environ.get("TUBEFIT_DEBUG"):
            raise
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(2)
