"""`tubefit reproduce`: rerun a paper's experiments."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from tubefit.cli.options import Jobs, Scheduler, require_one_pool
from tubefit.cli.output import note, progress

MOST_TRIALS = 1000


def reproduce(
    paper: Annotated[Literal["nu-elr", "epsilon-lssvr"], Argument(help="Whose experiments.")],
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="DIR", help="Where results go. [default: PAPER-results]"),
    ] = None,
    data_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Read the original files here; download nothing.")
    ] = None,
    datasets: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Data sets, with commas. [default: all]")
    ] = None,
    trials: Annotated[
        int | None,
        Option(min=1, max=MOST_TRIALS, help="Splits. [default: nu-elr 50, epsilon-lssvr 10]"),
    ] = None,
    select: Annotated[
        bool, Option("--select", help="nu-elr: also the grid search of Tables 2 and 6.")
    ] = False,
    fair: Annotated[
        bool, Option("--fair", help="nu-elr: also test the claims under equal tuning.")
    ] = False,
    repeats: Annotated[
        int | None,
        Option(
            min=1,
            max=MOST_TRIALS,
            help="nu-elr: splits for the activations and --fair. [default: 10, or fewer --trials]",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="nu-elr: some of rmse, surfaces, activations, select, fair."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seeds the splits and hidden layers.")] = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Rerun a paper's experiments, and write our tables and figures beside the published ones.

    Finished work is kept in the output folder: after an interruption, give the command again.
    """
    from tubefit.support.extras import require_extra

    require_extra("papers", "matplotlib")
    from tubefit.experiments.datasets import CATALOGUE, load
    from tubefit.experiments.papers import PAPERS, conduct
    from tubefit.experiments.runs import Run

    require_one_pool(jobs, scheduler)
    if repeats and paper != "nu-elr":
        raise ValueError(f"--repeats does not apply to {paper}: use --trials")
    names = PAPERS[paper].datasets(_listed("--datasets", datasets))
    extra = ["select"] * select + ["fair"] * fair
    experiments = PAPERS[paper].experiments(_listed("--only", only), extra)
    out, trials = out or Path(f"{paper}-results"), trials or PAPERS[paper].trials
    for folder, option in ((out, "--out"), (data_dir, "--data-dir")):
        if folder and folder.exists() and not folder.is_dir():
            raise ValueError(f"{option} must name a folder, but {folder} is a file")

    data = {}
    for source in (CATALOGUE[name] for name in names if name in CATALOGUE):
        data[source.name] = load(source.name, data_dir)
        print(f"{source.name}: {source.credit}. Terms: {source.terms}.", file=sys.stderr)
    repeats = repeats or min(trials, 10)
    run = Run(names, data, trials, repeats, seed, out / "tasks", jobs, scheduler, _announced)
    settings = f"--trials {trials} --seed {seed}"
    if paper == "nu-elr":
        settings += f" --repeats {repeats}"
    if datasets:
        settings += f" --datasets {','.join(names)}"
    for experiment in experiments:
        name = experiment.__name__
        part = f" --only {name}" if paper == "nu-elr" else ""
        report = conduct(experiment, run, out, f"tubefit reproduce {paper}{part} {settings}")
        if report is None:
            note(f"{name} is left out, because it uses none of these data sets")
        else:
            print(f"{report.summary()}\n\nIn full: {out / name}.md\n", flush=True)


def _listed(option: str, values: list[str] | None) -> list[str]:
    names = " ".join(values or ()).replace(",", " ").split()
    if values and not names:
        raise ValueError(f"{option} names nothing")
    return names


@contextmanager
def _announced(title: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal; in a log, a line at the start and at each further tenth."""
    note(f"{title}: {total:,} tasks to do")
    done = 0
    with progress(title, total) as advance:

        def count() -> None:
            nonlocal done
            done += 1
            advance()
            if not sys.stderr.isatty() and 10 * done // total > 10 * (done - 1) // total:
                note(f"{done:,} of {total:,} done")

        yield count
