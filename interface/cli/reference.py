"""`tubefit reference`: write a reference solution, or check one again."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Final

from typer import Exit, Option

from tubefit.cli.data_options import DataOptions
from tubefit.cli.model_options import ModelOptions
from tubefit.cli.options import DataFile, Json, Model, Scale, grouped
from tubefit.cli.output import note, require_safe_outputs

if TYPE_CHECKING:
    from tubefit.files.encoding import Encoding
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
    qp: Annotated[
        Path | None, Option(help="Write the QP's matrices as .npz, .mat or .json.")
    ] = None,
    prove: Annotated[
        bool | None,
        Option("--prove/--no-prove", help="Prove the bounds. [default: up to 1,000 rows]"),
    ] = None,
    recheck: Annotated[
        bool, Option("--recheck", help="FILE is a case: judge its stored solution again.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a problem and its proved solution as a case file.

    Inputs are scaled to [0, 1] unless --no-scale is given; the target never is. The case holds the
    data as solved. The exit status is 1 if the solution is not optimal at 1e-9.
    """
    from tubefit.validation.case import load_case, make_case
    from tubefit.validation.qp import export_qp, require_exportable

    require_safe_outputs([output, qp], [file])
    if recheck:
        given = output, data, settings, model, scale, prove
        if given != (None, DataOptions(), ModelOptions(), _MODEL, True, None):
            raise ValueError("--recheck takes the problem from the case: give only --qp or --json")
        case = load_case(file)
    else:
        if not (output or qp):
            raise ValueError(
                "name the file to write: -o case.json, --qp matrices.npz, or both. "
                "If FILE is a case, give --recheck"
            )
        dataset = data.load(file, scale=scale)
        problem = settings.problem(model, dataset)
        if qp:
            require_exportable(problem, qp)
        scaling, *columns = _describe(dataset.encoding)
        note(scaling)
        notes = [scaling, *columns]
        case = make_case(problem, name=output.stem if output else None, notes=notes, prove=prove)
    faults = case.recheck()
    if output:
        case.save(output)
    if qp:
        export_qp(case, qp)
    print(_summary(case, faults, as_json))
    if faults:
        raise Exit(1)


def _describe(encoding: "Encoding") -> list[str]:
    """How X and y come from the table: first in brief, then column by column."""
    how = "scaled to [0, 1] (--no-scale keeps them)" if encoding.scaled else "not scaled"
    lines = [f"the inputs are {how}; the target, {encoding.target!r}, is not scaled"]
    for each, span in zip(encoding.inputs, encoding.spans, strict=True):
        if each.kind == "nominal":
            meaning = f"{each.name!r}, a column of 0 or 1 for each of {each.categories}"
        elif each.span == 0:
            meaning = f"0, since {each.name!r} is constant"
        else:
            value = f"{each.name!r}{' in days since 1970' if each.kind == 'date' else ''}"
            meaning = f"({value} - {each.low!r}) / {each.span!r}" if encoding.scaled else value
        lines.append(f"X[:, {span.start}:{span.stop}] is {meaning}")
    return lines


def _summary(case: "Case", faults: list[str], as_json: bool) -> str:
    import json

    from tubefit.validation.rendering import labelled, stated

    bounds = case.document.bounds
    loose = [name for name, unique in case.unique if not unique]
    if as_json:
        facts = {"model": case.problem.name, "rows": case.problem.n_samples, **dict(bounds)}
        return json.dumps(facts | {"unique": dict(case.unique), "faults": faults})
    return labelled(
        [
            ("problem", stated(case.problem)),
            ("lower", bounds.lower),
            ("upper", bounds.upper),
            ("bounds", "proved" if bounds.proved else "in floating point, not proved"),
            ("not unique", ", ".join(loose) or "nothing"),
            ("check", "; ".join(faults) or "the stored solution is optimal at 1e-9"),
        ]
    )
