"""The options that commands share, and the path from them to arrays, a kernel and a problem.

A command takes a whole group of options as one parameter:

    @grouped
    def solve(file: DataFile, model: Model, data: DataOptions, settings: ModelOptions) -> None:
        dataset = data.load(file)
        problem = settings.problem(model, dataset)

An option that was not given is None, so one that does not apply can be refused.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from typer import Argument, Option

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tubefit.files.encoding import Dataset
    from tubefit.files.table import Table
    from tubefit.problems import Kernel, Problem


def _model_option(names: Any) -> Any:
    """The choices go in the help text, which is wrapped, as the option's own line is not."""
    return Option("--model", metavar="NAME", help=f"One of {', '.join(get_args(names))}.")


_FILE_HELP = "CSV, TSV, ARFF or LIBSVM data; - is standard input."
DataFile = Annotated[Path, Argument(metavar="FILE", help=_FILE_HELP)]
OptionalDataFile = Annotated[Path | None, Argument(metavar="[FILE]", help=_FILE_HELP)]
ModelName = Literal["elr", "nu-elr", "epsilon-svr", "nu-svr", "epsilon-lssvr", "epsilon-wlssvr"]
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


@dataclass(frozen=True)
class FileOptions:
    """How to read a data file."""

    missing: Annotated[
        Literal["refuse", "drop", "fill"],
        Option(help="For a missing cell: stop, drop its row, or fill in the mean or commonest."),
    ] = "refuse"
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether a row names the columns. [default: detect]"),
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="The decimal mark. [default: detect]")
    ] = None
    encoding: Annotated[
        str | None,
        Option(metavar="NAME", help="The text encoding. [default: UTF-8, UTF-16 or Windows-1252]"),
    ] = None

    def read(self, file: Path) -> "Table":
        from tubefit.files.table import read_table

        return read_table(file, header=self.header, decimal=self.decimal, encoding=self.encoding)


@dataclass(frozen=True)
class DataOptions(FileOptions):
    """How to read a data file, and what its columns are for."""

    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The column to predict. [default: the last]")
    ] = None
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave a column out. Repeatable.")
    ] = None
    nominal: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Read a column as categories. Repeatable.")
    ] = None
    sample_weight: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that holds the rows' weights.")
    ] = None

    def load(self, file: Path, *, scale: bool = True) -> "Dataset":
        """The file as arrays, inputs in [0, 1] if `scale`. What was left out goes to stderr."""
        from tubefit.files.encoding import encode

        dataset = encode(
            self.read(file),
            target=self.target,
            ignore=self.ignore or (),
            nominal=self.nominal or (),
            sample_weight=self.sample_weight,
            missing=self.missing,
            scale=scale,
        )
        note(*dataset.notes)
        return dataset


@dataclass(frozen=True)
class KernelOptions:
    """A kernel, but for its gamma, which a search takes as a list."""

    kernel: Annotated[
        Literal["elm", "gaussian", "linear", "polynomial", "precomputed"] | None,
        Option(help="The kernel. [default: elm for elm, elr and nu-elr; otherwise gaussian]"),
    ] = None
    hidden: Annotated[int | None, Option(help="elm kernel: hidden nodes, usually 1000.")] = None
    activation: Annotated[
        Literal["sigmoid", "sin", "hardlim", "exp"] | None,
        Option(help="elm kernel: the activation. [default: sigmoid]"),
    ] = None
    seed: Annotated[int | None, Option(help="elm kernel: the weights' seed. [default: 0]")] = None
    degree: Annotated[int | None, Option(help="polynomial kernel: degree. [default: 3]")] = None
    coef0: Annotated[float | None, Option(help="polynomial kernel: constant. [default: 1]")] = None

    def given(self) -> dict[str, Any]:
        """The options that the user set, under the names of the arguments they stand for."""
        return {
            "n_hidden" if name == "hidden" else name: value
            for name, value in vars(self).items()
            if value is not None and name != "kernel"
        }

    def kernel_name(self, model: str) -> str:
        return self.kernel or ("elm" if model in ("elm", "elr", "nu-elr") else "gaussian")

    def make_kernel(self, model: str, **defaults: Any) -> "Kernel":
        """The kernel for `model`, from those options and `defaults` that it takes."""
        from tubefit.problems import KERNELS

        kind = KERNELS[self.kernel_name(model)]
        return kind(**_taken_by(kind, defaults | self.given()))

    def with_activation_for(self, model: str, dataset: "Dataset") -> Self:
        """These options, with the activation chosen from the data if it was left open."""
        from tubefit.files.defaults import needs_steps
        from tubefit.problems import RandomFeatures

        kernel = self.make_kernel(model)
        is_open = model != "elm" and self.activation is None
        if is_open and isinstance(kernel, RandomFeatures) and needs_steps(kernel, dataset):
            note("sigmoid nodes are too smooth for this data, so the activation is hardlim")
            return replace(self, activation="hardlim")
        return self

    def require_unscaled_precomputed(self, scaled: bool) -> None:
        if self.kernel == "precomputed" and scaled:
            raise ValueError("a precomputed kernel must not be scaled: add --no-scale")

    def require_applicable(self, models: Sequence[str], taken: Collection[str] = ()) -> None:
        """Refuse an option that is neither in `taken` nor an argument of these models' kernels."""
        from tubefit.problems import KERNELS

        kernels = sorted({self.kernel_name(model) for model in models})
        used = {name for kernel in kernels for name in _taken_by(KERNELS[kernel], self.given())}
        for name in self.given():
            if name not in used and name not in taken:
                flag = name.removeprefix("n_").replace("_", "-")
                raise ValueError(
                    f"--{flag} does not apply to {' or '.join(models)} "
                    f"with the {' or '.join(kernels)} kernel"
                )


@dataclass(frozen=True)
class ModelOptions(KernelOptions):
    """A kernel and one value of each hyperparameter."""

    gamma: Annotated[float | None, Option(help="gaussian and polynomial kernels: gamma.")] = None
    C: Annotated[
        float | None,
        Option("--C", "-C", help="The cost per sample, with the target in its own units."),
    ] = None
    total_C: Annotated[
        float | None, Option("--total-C", help="nu models: the cost of all samples, N times C.")
    ] = None
    nu: Annotated[float | None, Option(help="nu models: nu, in (0, 1]. [default: 0.5]")] = None
    epsilon: Annotated[
        float | None, Option(help="The tube's half-width, in the target's own units.")
    ] = None

    def problems(
        self, models: Sequence[str], dataset: "Dataset", **defaults: Any
    ) -> list["Problem"]:
        """A problem for each model. Every option must apply to at least one of them.

        `defaults` (C, epsilon, gamma, weights...) stand in for options that were not given, in
        the models and kernels that take them. Models with the same kernel share its matrix.
        """
        from tubefit.problems import MODELS

        self.require_applicable(
            models, {name for model in models for name in _taken_by(MODELS[model], self.given())}
        )
        self.require_unscaled_precomputed(dataset.encoding.scaled)
        grams: dict[str, Any] = {}
        made = []
        for model in models:
            arguments = _taken_by(MODELS[model], defaults | self.given())
            if "total_C" in arguments and self.C is None:
                arguments.pop("C", None)
            kernel = self.make_kernel(model, **defaults)
            X = grams.get(kernel.name, dataset.X)
            made.append(
                MODELS[model](
                    X, dataset.y, kernel=kernel, sample_weight=dataset.sample_weight, **arguments
                )
            )
            grams[kernel.name] = made[-1].gram
        return made

    def problem(self, model: str, dataset: "Dataset", **defaults: Any) -> "Problem":
        return self.problems([model], dataset, **defaults)[0]


def _taken_by(function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    names = inspect.signature(function).parameters
    return {name: value for name, value in arguments.items() if name in names}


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
    from tubefit.problems.extras import require_extra

    if path:
        require_extra("plots", "matplotlib")
        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"--plot must name a .png, .svg or .pdf file, got {path}")


def save_picture(path: Path, figure: "Figure") -> None:
    from tubefit.problems.storage import write_atomically

    with write_atomically(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)


def note(*messages: str) -> None:
    for message in messages:
        print(f"note: {message}", file=sys.stderr)


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[..., None]]:
    """A bar on stderr, if that is a terminal. Gives `advance(steps=1, description=None)`."""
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
        disable=not sys.stderr.isatty(),
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps=1, description=None: bar.update(
            task, advance=steps, description=description
        )
