"""`tubefit conformance`: grade a solver on the proved cases."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from tubefit.cli.options import Json
from tubefit.cli.output import progress, require_safe_outputs

_SOLVER_HELP = (
    "module:function, or auto, active-set, smo, textbook, sklearn, sklearnex, libsvm, "
    "cvxpy-osqp or cvxpy-clarabel."
)


def conformance(
    solver: Annotated[str | None, Option(help=_SOLVER_HELP)] = None,
    command: Annotated[
        str | None, Option(help="A program that reads a problem and prints an answer, as JSON.")
    ] = None,
    level: Annotated[
        Literal["loose", "standard", "strict"], Option(help="The accuracy: 1e-3, 1e-6 or 1e-9.")
    ] = "standard",
    tag: Annotated[
        list[str] | None, Option(help="Only cases with this tag, model or kernel. Repeatable.")
    ] = None,
    without: Annotated[
        list[str] | None, Option(help="No cases with this tag, model or kernel. Repeatable.")
    ] = None,
    name: Annotated[str, Option(help="Only cases whose name fits, such as 'nu-svr.c-*'.")] = "*",
    cases: Annotated[
        Path | None, Option(help="A case file or a folder of them. [default: the shipped suite]")
    ] = None,
    time_limit: Annotated[float, Option(help="Seconds for each case.")] = 30.0,
    junit: Annotated[Path | None, Option(help="Also write JUnit XML here.")] = None,
    listing: Annotated[bool, Option("--list", help="List the cases; solve nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Run a solver on small problems whose optimum is proved."""
    import json

    from tubefit.support.storage import write_atomically
    from tubefit.validation import conformance as suite

    if not listing and (solver is None) == (command is None):
        raise ValueError("give one of --solver and --command, such as --solver sklearn")
    require_safe_outputs([junit], [cases])
    chosen = suite.cases(*tag or (), without=without or (), name=name, source=cases)
    if listing:
        tags = {case.name: case.tags for case in chosen}
        lines = (f"{case.name:40}{' '.join(case.tags)}" for case in chosen)
        print(json.dumps(tags) if as_json else "\n".join(lines))
        return
    with progress("cases", len(chosen)) as advance:
        results = suite.run(
            suite.Command(command or "") if solver is None else solver,
            chosen,
            level=level,
            time_limit=time_limit,
            on_result=lambda result: advance(),
        )
    print(json.dumps(results.to_dict()) if as_json else results)
    if junit:
        with write_atomically(junit) as file:
            file.write(results.to_junit())
    if not results.passed:
        raise Exit(1)
