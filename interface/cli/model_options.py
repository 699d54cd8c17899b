"""The options that state a kernel and a problem.

An option that was not given is None, so one that does not apply can be refused.
"""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

if TYPE_CHECKING:
    from tubefit.files.encoding import Dataset
    from tubefit.problems import Kernel, Problem

_BYTES_A_NUMBER = 20  # A random double, written in full.


@dataclass(frozen=True)
class KernelOptions:
    """A kernel, but for its gamma or weight scale, which a search takes as a list."""

    kernel: Annotated[
        Literal["elm", "gaussian", "linear", "polynomial", "precomputed"] | None,
        Option(help="The kernel. [default: elm for elm, elr, nu-elr, ridge; else gaussian]"),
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
        return self.kernel or ("elm" if model in ("elm", "elr", "nu-elr", "ridge") else "gaussian")

    def make_kernel(self, model: str, **defaults: Any) -> Kernel:
        """The kernel for `model`, from those options and `defaults` that it takes."""
        from tubefit.problems import KERNELS

        kind = KERNELS[self.kernel_name(model)]
        return kind(**_taken_by(kind, defaults | self.given()))

    def require_storable(self, model: str, dataset: Dataset) -> None:
        """Before any work, refuse a hidden layer that no model file could hold."""
        from tubefit.support.storage import LARGEST_FILE

        nodes = getattr(self.make_kernel(model), "n_hidden", 0)
        if model == "elm":  # It chooses few nodes.
            nodes = self.hidden or 0
        if _BYTES_A_NUMBER * nodes * dataset.encoding.width > LARGEST_FILE:
            raise ValueError(
                f"{nodes:,} hidden nodes on {dataset.encoding.width:,} inputs would not fit in a "
                f"model file, whose limit is {LARGEST_FILE / 1e9:g} GB: give --kernel linear or "
                "gaussian, or fewer nodes with --hidden"
            )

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
                raise ValueError(
                    f"{flag(name)} does not apply to {' or '.join(models)} "
                    f"with the {' or '.join(kernels)} kernel"
                )


@dataclass(frozen=True)
class ModelOptions(KernelOptions):
    """A kernel and one value of each hyperparameter."""

    gamma: Annotated[float | None, Option(help="gaussian and polynomial kernels: gamma.")] = None
    weight_scale: Annotated[
        float | None, Option(help="elm kernel: the factor on the hidden weights and biases.")
    ] = None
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

    def problems(self, models: Sequence[str], dataset: Dataset, **defaults: Any) -> list[Problem]:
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

    def problem(self, model: str, dataset: Dataset, **defaults: Any) -> Problem:
        return self.problems([model], dataset, **defaults)[0]


def flag(name: str) -> str:
    """The option that stands for the argument of this name."""
    return "--" + name.removeprefix("n_").replace("_", "-")


def _taken_by(function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    names = inspect.signature(function).parameters
    return {name: value for name, value in arguments.items() if name in names}
