"""`tubefit fit`"""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tubefit.cli.data_options import DataOptions
from tubefit.cli.model_options import ModelOptions
from tubefit.cli.options import DataFile, Estimator, Json, Picture, Scale, grouped
from tubefit.cli.output import (
    note,
    require_format,
    require_picture,
    require_safe_outputs,
    save_picture,
)
from tubefit.cli.watching import watching

if TYPE_CHECKING:
    from tubefit.files.encoding import Dataset
    from tubefit.files.model import Model
    from tubefit.problems import Solution


@grouped
def fit(
    file: DataFile,
    *,
    model: Estimator = "nu-elr",
    output: Annotated[Path | None, Option("--output", "-o", help="Save the model here.")] = None,
    libsvm: Annotated[
        Path | None, Option(metavar="FILE", help="Save the model for LIBSVM's svm-predict.")
    ] = None,
    test: Annotated[Path | None, Option(help="Report the errors on this data file too.")] = None,
    plot: Picture = None,
    scale: Scale = True,
    as_json: Json = False,
    data: DataOptions,
    settings: ModelOptions,
) -> None:
    """Fit a model to a data file, and save it for `tubefit predict`.

    C, epsilon, errors and predictions refer to the target in its own units, and gamma to the scaled
    inputs. If no C is given, a quick look at the data chooses it, and gamma or the hidden
    layer's activation and weight scale; `tubefit tune` searches thoroughly. Scaling also
    centres the target.
    """
    require_safe_outputs([output, libsvm, plot], [file, test])
    require_format(output, "-o", ".json")
    require_format(libsvm, "--libsvm", ".libsvm", ".svm")
    require_picture(plot)

    from tubefit.files.libsvm_writing import export_libsvm, require_libsvm_form
    from tubefit.training import defaults, fitting
    from tubefit.validation.rendering import strict_json

    taken = fitting.hyperparameters_of(model)
    settings.require_applicable([model], taken)
    settings.require_unscaled_precomputed(scale)
    dataset = data.load(file, scale=scale)
    datasets = {"training": dataset}
    if test:
        datasets["test"] = dataset.encoding.apply(data.read(test), data.missing)
        note(*datasets["test"].notes)

    if output:
        settings.require_storable(model, dataset)
    if libsvm:
        require_libsvm_form(dataset.encoding, settings.kernel_name(model))

    make_kernel = partial(settings.make_kernel, model)
    with watching(f"Fitting {model}") as progress:
        chosen = defaults.suggest(model, dataset, make_kernel, settings.given())
        tube = {key: chosen[key] for key in taken if key in chosen}
        fitted, solution = fitting.train(model, dataset, make_kernel(**chosen), progress, **tube)

    if solution and solution.problem.gram.note:
        note(solution.problem.gram.note)
    report = _report(fitted, solution, datasets)
    if output:
        fitted.save(output)
    print(json.dumps(strict_json(report), indent=2) if as_json else _as_text(report))
    if libsvm:
        note(export_libsvm(fitted, libsvm))
    if output or not libsvm:
        note(f"saved the model in {output}" if output else "no model was saved: give -o FILE")
    if plot:
        from tubefit.training.plot import plot_fit

        save_picture(plot, plot_fit(fitted, datasets, report["epsilon"]))


def _report(
    model: Model, solution: Solution | None, datasets: dict[str, Dataset]
) -> dict[str, Any]:
    """The plain ELM has no dual, and so no gap, tube or support vectors."""
    import numpy as np

    kernel = model.predictor.kernel
    report = {
        "model": model.name,
        "kernel": kernel.name,
        **{key: value for key, value in vars(kernel).items() if np.isscalar(value)},
        **model.parameters,
        "target": model.encoding.target,
        "rows": len(datasets["training"].y),
        "inputs": model.encoding.width,
        "scaled": model.encoding.scaled,
        "epsilon": model.parameters.get("epsilon"),
        "converged": solution is None or solution.converged,
        "gap": solution.gap if solution else None,
        "support_vectors": len(solution.support) if solution else None,
    }
    if solution and "nu" in report:
        report["epsilon"] = model.target_scale * solution.epsilon
    for name, dataset in datasets.items():
        y, mean = dataset.y, partial(np.average, weights=dataset.sample_weight)
        error, spread = mean(np.square(model.evaluate(dataset.X) - y)), mean(np.square(y - mean(y)))
        report[f"{name}_rmse"] = float(np.sqrt(error))
        report[f"{name}_r2"] = float(1 - error / spread) if np.ptp(y) and spread else None
    return report


def _as_text(report: dict[str, Any]) -> str:
    lines = []
    for key, value in report.items():
        if isinstance(value, bool):
            value = "yes" if value else "no"
        elif isinstance(value, float):
            value = f"{value:.1e}" if key == "gap" else f"{value:.6g}"
        elif isinstance(value, str) and not value.isprintable():
            value = repr(value)
        if value is not None:
            label = key.removeprefix("n_").replace("_", " ")
            label = label.replace("rmse", "RMSE").replace("r2", "R²")
            lines.append(f"{label:<17}{value}")
    return "\n".join(lines)
