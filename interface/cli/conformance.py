"""`tubefit conformance`: grade a solver on the shipped cases, or on random problems."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Exit, Option

from tubefit.cli.options import Json
from tubefit.cli.output import note, progress, require_format, require_safe_outputs

if TYPE_CHECKING:
    from tubefit.validation.case import Case

ExportFormat = Literal["json", "text", "libsvm", "mps", "npz", "mat"]
_SOLVER_HELP = (
    "module:function, or auto, active-set, smo, textbook, sklearn, sklearnex, libsvm, "
    "cvxpy-osqp or cvxpy-clarabel."
)
_EXPORT_HELP = "json, text (as --protocol text sends it), libsvm, mps, npz or mat. [default: json]"


def conformance(
    solver: Annotated[str | None, Option(help=_SOLVER_HELP)] = None,
    command: Annotated[
        str | None, Option(help="A program that reads a problem and prints an answer.")
    ] = None,
    protocol: Annotated[
        Literal["json", "text"] | None,
        Option(help="What --command is sent. Plain text carries K. [default: json]"),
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
    including: Annotated[
        list[str] | None,
        Option("--with", metavar="MODEL", help="Also a model that older solvers lack: ridge."),
    ] = None,
    name: Annotated[str, Option(help="Only cases whose name fits, such as 'nu-svr.c-*'.")] = "*",
    cases: Annotated[
        Path | None, Option(help="A case file or a folder of them. [default: the shipped suite]")
    ] = None,
    random: Annotated[
        int | None, Option(metavar="N", help="Try N random problems, and shrink the failures.")
    ] = None,
    seed: Annotated[int | None, Option(help="Fixes the random problems. [default: fresh]")] = None,
    save: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where shrunk failures go. [default: tubefit-failures]"),
    ] = None,
    shrink_time: Annotated[
        float | None, Option(help="Seconds for shrinking each failure. [default: 60]")
    ] = None,
    time_limit: Annotated[float, Option(help="Seconds for each case.")] = 30.0,
    junit: Annotated[Path | None, Option(help="Also write JUnit XML here.")] = None,
    listing: Annotated[bool, Option("--list", help="List the cases; solve nothing.")] = False,
    export: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write the cases here; solve nothing.")
    ] = None,
    export_as: Annotated[
        ExportFormat | None, Option("--as", metavar="FORMAT", help=_EXPORT_HELP)
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a solver on problems whose optimum is known, or on random ones."""
    from tubefit.support.storage import write_atomically
    from tubefit.validation import conformance as suite
    from tubefit.validation.conformance.protocol import NEWER_MODELS
    from tubefit.validation.conformance.runner import newer_models_known_to

    _require_with("--command", command, {"--protocol": protocol})
    _require_with(
        "--random", random, {"--seed": seed, "--save": save, "--shrink-time": shrink_time}
    )
    _require_with("--export", export, {"--as": export_as})
    if random is not None and (cases or name != "*" or listing or export):
        raise ValueError(
            "--random makes its own problems: drop --cases, --name, --list or --export"
        )
    require_safe_outputs([junit], [cases])
    require_format(junit, "--junit", ".xml")
    tags, without, including = tag or [], without or [], including or []

    if listing or export:
        if export and (listing or solver or command):
            raise ValueError("--export only writes the cases: drop --list, --solver or --command")
        every = [*including, *NEWER_MODELS]
        chosen = suite.cases(*tags, without=without, including=every, name=name, source=cases)
        if export:
            _export(chosen, export, export_as or "json", cases, as_json)
        else:
            _list(chosen, as_json)
        return

    if (solver is None) == (command is None):
        raise ValueError("give one of --solver and --command, such as --solver sklearn")
    tried = suite.Command(command or "", protocol or "json") if solver is None else solver
    including = [*including, *newer_models_known_to(tried)]
    if random is None:
        chosen = suite.cases(*tags, without=without, including=including, name=name, source=cases)
    with progress("cases", len(chosen) if random is None else random) as advance:
        how: dict[str, Any] = {"level": level, "time_limit": time_limit}
        how["on_result"] = lambda result: advance()
        if random is None:
            results = suite.run(tried, chosen, **how)
        else:
            given = {"seed": seed, "folder": save, "shrink_time": shrink_time}
            how |= {key: value for key, value in given.items() if value is not None}
            results = suite.fuzz(
                tried, random, tags=tags, without=without, including=including, **how
            )
    print(json.dumps(results.to_dict()) if as_json else results)
    for model in NEWER_MODELS:
        if not (tags or cases or name != "*" or model in including + without):
            note(f"{model} was left out, as older solvers lack it: add --with {model}")
    if junit:
        with write_atomically(junit) as file:
            file.write(results.to_junit())
    if not results.passed:
        raise Exit(1)


def _require_with(option: str, value: object, dependants: dict[str, object]) -> None:
    for name, given in dependants.items():
        if value is None and given is not None:
            raise ValueError(f"{name} applies only with {option}")


def _list(chosen: list[Case], as_json: bool) -> None:
    lines = (f"{case.name:40}{' '.join(case.tags)}" for case in chosen)
    print(json.dumps({case.name: case.tags for case in chosen}) if as_json else "\n".join(lines))


def _export(
    chosen: list[Case], folder: Path, format: str, source: Path | None, as_json: bool
) -> None:
    from tubefit.files.case_export import NotExpressible, export_case

    if folder.exists() and not folder.is_dir():
        raise ValueError(f"cannot export to {folder}: it is not a folder")
    if source and folder.resolve() == (source if source.is_dir() else source.parent).resolve():
        raise ValueError(f"exporting to {folder} could overwrite {source}: choose another folder")
    [(commonest, count)] = Counter(case.name.lower() for case in chosen).most_common(1)
    if count > 1:
        raise ValueError(f"{count} cases are named {commonest!r}, and would overwrite each other")
    folder.mkdir(parents=True, exist_ok=True)
    left_out = Counter[str]()
    with progress("cases", len(chosen)) as advance:
        for case in chosen:
            try:
                export_case(case, folder, format)
            except NotExpressible as reason:
                left_out[str(reason)] += 1
            advance()
    note(*(f"left out {count}: {reason}" for reason, count in left_out.items()))
    written = len(chosen) - left_out.total()
    if not written:
        raise ValueError(f"none of these cases can be written as {format}")
    facts = {"folder": str(folder), "written": written, "left_out": left_out.total()}
    print(json.dumps(facts) if as_json else f"wrote {written} cases to {folder}")
