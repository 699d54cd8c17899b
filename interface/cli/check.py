"""`tubefit check`: judge an answer that another program wrote."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from tubefit.cli.data_options import DataOptions
from tubefit.cli.model_options import ModelOptions
from tubefit.cli.options import DataFile, Json, ModelName, grouped

if TYPE_CHECKING:
    from tubefit.files.coefficients import Coefficients
    from tubefit.files.encoding import Dataset
    from tubefit.validation.report import Report
    from tubefit.validation.support import SupportModel

_ANSWER_HELP = "A LIBSVM model file, or one coefficient for each row in CSV or JSON."


@grouped
def check(
    file: DataFile,
    answer: Annotated[Path, Argument(metavar="ANSWER", help=_ANSWER_HELP)],
    data: DataOptions,
    settings: ModelOptions,
    model: Annotated[
        ModelName | None, Option(help="The model. [default: the LIBSVM model file's]")
    ] = None,
    intercept: Annotated[
        float | None, Option(help="The answer's intercept, if ANSWER does not hold it.")
    ] = None,
    tol: Annotated[float, Option(help="The largest relative gap that is optimal.")] = 1e-6,
    as_json: Json = False,
) -> None:
    """Judge another solver's answer, and name the likely mistake.

    FILE is used as it is, with no scaling. The options state the problem that ANSWER was meant to
    solve. The exit status is 0 only if it is optimal.
    """
    import json

    from tubefit.files.cells import mark_named
    from tubefit.files.coefficients import parse_coefficients
    from tubefit.files.libsvm_model import is_libsvm_model, parse_libsvm_model
    from tubefit.files.text import name_of, read_text

    if str(file) == str(answer) == "-":
        raise ValueError("FILE and ANSWER cannot both be standard input")
    try:
        dataset = data.load(file, scale=False)
    except ValueError:
        if file.is_file() and is_libsvm_model(read_text(file)):
            raise ValueError(f"{file} is a LIBSVM model: give the data file first") from None
        raise
    text, source = read_text(answer), name_of(answer)
    if is_libsvm_model(text):
        if intercept is not None:
            raise ValueError(f"--intercept does not apply: {source} holds its own, as -rho")
        report = _check_libsvm(dataset, parse_libsvm_model(text, source), model, settings, tol)
    else:
        given = parse_coefficients(text, source, mark_named(data.decimal))
        if intercept is not None:
            held = given.arguments.setdefault("intercept", intercept)
            if held != intercept:
                raise ValueError(f"--intercept is {intercept}, but {source} has {held}")
        if model is None:
            raise ValueError(f"{source} does not say which model it solves: give --model")
        report = _check_coefficients(dataset, given, model, settings, tol)
    if report.diagnosis and report.diagnosis.mistake == "unknown" and data.target is None:
        target = f"the target was taken to be {dataset.encoding.target!r}; --target changes that"
        report = replace(report, notes=(*report.notes, target))
    print(json.dumps(report.to_dict(), indent=2) if as_json else report)
    if not report.passed:
        raise Exit(1)


def _check_libsvm(
    dataset: "Dataset", saved: "SupportModel", model: str | None, settings: ModelOptions, tol: float
) -> "Report":
    from tubefit.validation.support import check_support

    if settings.kernel is None:
        settings = replace(settings, kernel=saved.kernel.name)  # type: ignore[arg-type]
    rows, inputs = dataset.X.shape
    # LIBSVM's precomputed data starts each row with its number.
    if settings.kernel == "precomputed" and inputs == rows + 1:
        dataset = replace(dataset, X=dataset.X[:, 1:])
    problem = settings.problem(model or saved.model, dataset, **vars(saved.kernel))
    stated = {name.removeprefix("total_") for name in settings.given()}
    return check_support(problem, saved, {"C", "nu", "epsilon"} - stated, tol=tol)


def _check_coefficients(
    dataset: "Dataset", given: "Coefficients", model: str, settings: ModelOptions, tol: float
) -> "Report":
    from tubefit.files.cells import listed
    from tubefit.validation import judge

    # A fixed tube's width is part of the problem, so the file's own stands in for the option.
    width = given.arguments.get("epsilon")
    problem = settings.problem(model, dataset, **({} if width is None else {"epsilon": width}))
    report = judge.check(problem, **given.arguments, tol=tol)
    stated = {name.removeprefix("total_") for name in settings.given() | given.arguments}
    unstated = {*problem.hyperparameters, *vars(problem.kernel)} - stated
    assumed = sorted(unstated & {"C", "nu", "epsilon", "gamma", "degree", "coef0"})
    assumed += ["kernel"] if settings.kernel is None else []
    notes = [f"defaults stand in for --{', --'.join(assumed)}"] if assumed else []
    if given.ignored:
        notes.append(f"not read from the answer: {listed(given.ignored, 10)}")
    if problem.has_intercept and "intercept" not in given.arguments:
        notes.append("the answer has no intercept, so the best one was taken")
    return replace(report, notes=tuple(notes))
