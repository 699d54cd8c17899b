"""The `tubefit` command. Exit status: 0 success, 1 a failed verdict, 2 bad input."""

import io
import os
import sys
import warnings
from collections import Counter
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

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


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one, where typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in Counter(given).items():
            # A plain flag has no value, and saying it twice changes nothing.
            if count > 1 and not option.multiple and (option.secondary_opts or not option.is_flag):
                name = "/".join([option.opts[0], *option.secondary_opts])
                raise ValueError(f"{name} takes one value, but was given {count}")
        return super().parse_args(ctx, args)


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
        app.command(cls=_Command)(getattr(import_module(f"tubefit.cli.{name}"), name))
    return app


def _show_warning(message: Warning | str, *place: Any, **more: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run a command, turning bad input into one line and exit status 2."""
    arguments = sys.argv[1:] if arguments is None else arguments
    named = tuple(name for name in arguments[:1] if name in COMMANDS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As on stderr: a name that the console's encoding lacks must not fail the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            build(named or COMMANDS)(arguments, prog_name="tubefit")
    except (ValueError, OSError, MemoryError, ImportError) as error:
        if os.environ.get("TUBEFIT_DEBUG"):
            raise
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(2)
