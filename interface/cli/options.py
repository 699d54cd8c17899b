"""The single options that commands share, and the way to take a group of options at once."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from typer import Argument, Option


def _model_option(names: Any) -> Any:
    """The choices go in the help text, which is wrapped, as the option's own line is not."""
    return Option("--model", metavar="NAME", help=f"One of {', '.join(get_args(names))}.")


_FILE_HELP = "CSV, TSV, ARFF or LIBSVM data, plain or compressed; - is standard input."
DataFile = Annotated[Path, Argument(metavar="FILE", help=_FILE_HELP)]
OptionalDataFile = Annotated[Path | None, Argument(metavar="[FILE]", help=_FILE_HELP)]
ModelName = Literal[
    "elr", "nu-elr", "epsilon-svr", "nu-svr", "epsilon-lssvr", "epsilon-wlssvr", "ridge"
]
EstimatorName = Literal[ModelName, "elm", "lssvr", "wlssvr", "plssvr", "wplssvr"]
Model = Annotated[ModelName, _model_option(ModelName)]
Estimator = Annotated[EstimatorName, _model_option(EstimatorName)]
Scale = Annotated[bool, Option("--scale/--no-scale", help="Scale each input to [0, 1].")]
Picture = Annotated[
    Path | None, Option("--plot", metavar="FILE", help="Draw the result in a .png, .svg or .pdf.")
]
Jobs = Annotated[int | None, Option(help="Processes to use; -1 is one per core. [default: 1]")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def require_one_pool(jobs: int | None, scheduler: str | None) -> None:
    if scheduler and jobs is not None:
        raise ValueError("give --jobs or --scheduler, not both: a cluster uses all its workers")


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each dataclass parameter of `command` as that dataclass's fields."""
    declared = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in declared.items() if is_dataclass(p.annotation)
    }
    flat = [
        member.replace(kind=member.KEYWORD_ONLY)
        for name, p in declared.items()
        for member in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [p]
        )
    ]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        built = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**given, **built)

    vars(run)["__signature__"] = inspect.Signature(flat)
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run
