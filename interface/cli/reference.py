"""`tubefit reference`: write a reference solution, or check one again."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Final

from typer import Exit, Option

from tubefit.cli.data_options import DataOptions
from tubefit.cli.model_options import ModelOptions
from tubefit.cli.options import DataFile, Json, Model, Scale, grouped
from tubefit.cli.output import note, progress, require_format, require_safe_outputs

if TYPE_CHECKING:
    from tubefit.files.encoding import Encoding
    from tubefit.problems import Problem
    from tubefit.validation.case import Case

_MODEL: Final = "nu-elr"


@grouped
def reference(
    file: DataFile,
    data: DataOptions,
    settings: ModelOptions,
    model: Model = _MODEL,
    scale: Scale = True,
    output: Annotated[Path | None, Option("--output", "-o", help="The case to write.")] = None,
    held_out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Rows to store predictions for. [default: 4 made-up rows]"),
    ] = None,
    qp: Annotated[Path | None, Option(help="Write the QP as .npz, .mat, .json or .mps.")] = None,
    libsvm: Annotated[
        Path | None,
        Option(metavar="NAME", help="Write NAME.train, .options, .model and .test for LIBSVM."),
    ] = None,
    prove: Annotated[
        bool | None,
        Option("--prove/--no-prove", help="Prove the bounds. [default: up to 1,000 rows]"),
    ] = None,
    recheck: Annotated[
        bool, Option("--recheck", help="FILE is a case: verify all that it states.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a problem and its proved solution as a case file.

    Inputs are scaled to [0, 1] unless --no-scale is given; the target never is. The case holds the
    data as solved. The exit status is 1 if anything that the case states is off by more than 1e-9.
    """
    from tubefit.files.case_export import export_libsvm, libsvm_paths, require_libsvm_problem
    from tubefit.validation.case import load_case, make_case
    from tubefit.validation.qp import export_qp, require_exportable
    from tubefit.validation.recheck import can_prove

    require_format(output, "-o", ".json")
    require_safe_outputs([output, qp, *(libsvm_paths(libsvm) if libsvm else ())], [file, held_out])

    def require_writable(problem: Problem) -> None:
        if qp:
            require_exportable(problem, qp)
        if libsvm:
            require_libsvm_problem(problem)

    if recheck:
        given = output, held_out, data, settings, model, scale
        if given != (None, None, DataOptions(), ModelOptions(), _MODEL, True):
            raise ValueError(
                "--recheck takes the problem from the case: "
                "give only --qp, --libsvm, --prove, --no-prove or --json"
            )
        case = load_case(file)
        require_writable(case.problem)
        prove = case.proved and (can_prove() if prove is None else prove)
        with progress("Rechecking", None):
            faults = case.recheck(prove=prove)
    else:
        if not (output or qp or libsvm):
            raise ValueError(
                "name the file to write: -o case.json, --qp matrices.npz or --libsvm NAME. "
                "If FILE is a case, give --recheck"
            )
        dataset = data.load(file, scale=scale)
        problem = settings.problem(model, dataset)
        require_writable(problem)
        new = _held_out(held_out, data, dataset.encoding) if held_out else None
        notes = dataset.encoding.describe()
        note(notes[0], *filter(None, [problem.gram.note]))
        name = output.stem if output else None
        with progress("Solving", None):
            case = make_case(problem, name=name, notes=notes, held_out=new, prove=prove)
        prove, faults = case.proved, case.recheck(prove=False)
    if output:
        case.save(output)
    if qp:
        export_qp(case, qp)
    if libsvm:
        export_libsvm(case, libsvm)
    print(_summary(case, faults, prove, as_json))
    if faults:
        raise Exit(1)


def _held_out(file: Path, data: DataOptions, encoding: Encoding) -> Any:
    """The file's inputs, encoded and scaled as the training rows were."""
    table = data.read(file)
    X, _ = encoding.transform(table, data.missing)
    note(*table.notes)
    return X


def _summary(case: Case, faults: list[str], proof_ran: bool, as_json: bool) -> str:
    import json

    from tubefit.validation.rendering import labelled, stated

    bounds = case.document.bounds
    loose = [name for name, unique in case.unique if not unique]
    if as_json:
        facts = {"model": case.problem.name, "rows": case.problem.n_samples, **dict(bounds)}
        outcome = {"proof_ran": proof_ran, "unique": dict(case.unique), "faults": faults}
        return json.dumps(facts | outcome)
    if any(fault.startswith("bounds.") for fault in faults):
        basis = "wrong"
    elif proof_ran:
        basis = "proved"
    elif bounds.proved:
        basis = "said to be proved, but checked only in floating point; --prove proves them again"
    else:
        basis = "in floating point, not proved"
    return labelled(
        [
            ("problem", stated(case.problem)),
            ("lower", bounds.lower),
            ("upper", bounds.upper),
            ("bounds", basis),
            ("not unique", ", ".join(loose) or "nothing"),
            *(("wrong", fault) for fault in faults),
            ("check", "FAILED" if faults else "all that the case states holds at 1e-9"),
        ]
    )
