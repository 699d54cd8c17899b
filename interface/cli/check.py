"""`tubefit check`: judge an answer that another program wrote."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from tubefit.cli.data_options import DataOptions
from tubefit.cli.model_options import ModelOptions
from tubefit.cli.options import DataFile, Json, ModelName, grouped

if TYPE_CHECKING:
    from tubefit.files.encoding import Dataset
    from tubefit.validation.liblinear import LinearModel
    from tubefit.validation.report import Report
    from tubefit.validation.support import SupportModel

_ANSWER_HELP = "A LIBSVM or LIBLINEAR model file, or coefficients, w or predictions in CSV or JSON."


@grouped
def check(
    file: DataFile,
    answer: Annotated[Path, Argument(metavar="ANSWER", help=_ANSWER_HELP)],
    data: DataOptions,
    settings: ModelOptions,
    model: Annotated[
        ModelName | None, Option(help="The model. [default: the model file's]")
    ] = None,
    intercept: Annotated[
        float | None, Option(help="The answer's intercept, if ANSWER does not hold it.")
    ] = None,
    index_base: Annotated[
        int | None, Option(min=0, max=1, help="What ANSWER's index calls the first row: 0 or 1.")
    ] = None,
    tol: Annotated[float, Option(help="The largest relative gap that is optimal.")] = 1e-6,
    as_json: Json = False,
) -> None:
    """Judge another solver's answer, and name the likely mistake.

    FILE is used as it is, with no scaling. The options state the problem that ANSWER was meant to
    solve. The exit status is 0 only if it is optimal.
    """
    import json

    from tubefit.files.cells import listed, mark_named
    from tubefit.files.coefficients import parse_coefficients
    from tubefit.files.liblinear_model import is_liblinear_model, parse_liblinear_model
    from tubefit.files.libsvm_model import is_libsvm_model, parse_libsvm_model
    from tubefit.files.text import name_of, read_text

    if str(file) == str(answer) == "-":
        raise ValueError("FILE and ANSWER cannot both be standard input")
    try:
        dataset = data.load(file, scale=False)
    except ValueError:
        if file.is_file() and (
            is_libsvm_model(text := read_text(file)) or is_liblinear_model(text)
        ):
            raise ValueError(f"{file} is a model: give the data file first") from None
        raise
    text, source = read_text(answer), name_of(answer)
    options = {"intercept": intercept, "index_base": index_base}
    options = {name: value for name, value in options.items() if value is not None}
    if options and (is_liblinear_model(text) or is_libsvm_model(text)):
        raise ValueError(f"{_flag(min(options))} does not apply: {source} is a whole model")
    if is_liblinear_model(text):
        report = _check_liblinear(
            dataset, parse_liblinear_model(text, source), model, settings, tol
        )
    elif is_libsvm_model(text):
        report = _check_libsvm(dataset, parse_libsvm_model(text, source), model, settings, tol)
    else:
        given = parse_coefficients(text, source, mark_named(data.decimal))
        for name, value in options.items():
            if (held := given.arguments.setdefault(name, value)) != value:
                raise ValueError(f"{_flag(name)} is {value}, but {source} has {held}")
        if model is None:
            raise ValueError(f"{source} does not say which model it solves: give --model")
        report = _check_stated(dataset, given.arguments, model, settings, tol)
        if given.ignored:
            note = f"not read from the answer: {listed(given.ignored, 10)}"
            report = report.noting(note)
    if report.diagnosis and report.diagnosis.mistake == "unknown" and data.target is None:
        target = f"the target was taken to be {dataset.encoding.target!r}; --target changes that"
        report = report.noting(target)
    print(json.dumps(report.to_dict(), indent=2) if as_json else report)
    if not report.passed:
        raise Exit(1)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _check_liblinear(
    dataset: Dataset, saved: LinearModel, model: str | None, settings: ModelOptions, tol: float
) -> Report:
    from tubefit.validation import judge
    from tubefit.validation.liblinear import as_stated, linear_problem

    if settings.kernel not in (None, "linear"):
        raise ValueError(f"a LIBLINEAR model is linear, so it has no {settings.kernel} kernel")
    settings, inputs = replace(settings, kernel="linear"), dataset.X.shape[1]
    if (weighted := len(saved.w) - (saved.constant is not None)) != inputs:
        raise ValueError(f"the model has {weighted} inputs, but the data has {inputs}")
    if model is not None:
        parts = {"w": saved.w[:inputs], "intercept": saved.intercept}
        return _check_stated(dataset, parts, model, settings, tol)
    defaults = {"C": 1.0, "epsilon": 0.1}  # LIBLINEAR's own.
    settings.require_applicable(["a LIBLINEAR model"], defaults)
    arguments: dict[str, Any] = (
        defaults | settings.given() | {"sample_weight": dataset.sample_weight}
    )
    problem = linear_problem(saved, dataset.X, dataset.y, **arguments)
    report = as_stated(judge.check(problem, w=saved.w, tol=tol), saved)
    if assumed := sorted(defaults.keys() - settings.given()):
        note = f"LIBLINEAR's defaults stand in for {', '.join(map(_flag, assumed))}"
        report = report.noting(note)
    return report


def _check_libsvm(
    dataset: Dataset, saved: SupportModel, model: str | None, settings: ModelOptions, tol: float
) -> Report:
    from tubefit.validation.support import check_support

    if settings.kernel is None:
        settings = replace(settings, kernel=saved.kernel.name)  # type: ignore[arg-type]
    if dataset.serials is not None:  # The model names its vectors by these, not by their places.
        places = {float(serial): row + 1.0 for row, serial in enumerate(dataset.serials)}
        vectors = [{0: places.get(vector.get(0, 0.0), 0.0)} for vector in saved.vectors]
        saved = replace(saved, vectors=vectors)
    problem = settings.problem(model or saved.model, dataset, **vars(saved.kernel))
    stated = {name.removeprefix("total_") for name in settings.given()}
    return check_support(problem, saved, {"C", "nu", "epsilon"} - stated, tol=tol)


def _check_stated(
    dataset: Dataset, arguments: dict[str, Any], model: str, settings: ModelOptions, tol: float
) -> Report:
    """Judge the `arguments` of `check` on the problem that the options alone state."""
    from tubefit.validation import judge

    # A fixed tube's width is part of the problem, so the file's own stands in for the option.
    width = arguments.get("epsilon")
    problem = settings.problem(model, dataset, **({} if width is None else {"epsilon": width}))
    report = judge.check(problem, **arguments, tol=tol)
    stated = {name.removeprefix("total_") for name in settings.given() | arguments}
    unstated = {*problem.hyperparameters, *vars(problem.kernel)} - stated
    assumed = sorted(unstated & {"C", "nu", "epsilon", "gamma", "degree", "coef0"})
    assumed += ["kernel"] if settings.kernel is None else []
    notes = [f"defaults stand in for {', '.join(map(_flag, assumed))}"] if assumed else []
    if problem.has_intercept and arguments.keys().isdisjoint({"intercept", "fitted"}):
        notes.append("the answer has no intercept, so the best one was taken")
    return report.noting(*notes)
