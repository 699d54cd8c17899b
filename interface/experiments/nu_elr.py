"""The nu-ELR paper's tables and figures, ours beside the published ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tubefit.experiments import figures
from tubefit.experiments import nu_elr_protocol as protocol
from tubefit.experiments.nu_elr_protocol import GRIDS, MODELS, PARAMETERS, PUBLISHED, UNSTATED
from tubefit.experiments.reporting import Report, spread, wide
from tubefit.experiments.runs import Run, Task

ACTIVATIONS = ["sin", "hardlim", "exp", "sigmoid"]
FIGURE_1, FIGURE_2 = "sensory", ("baskball", "autoprice", "abalone", "lowbwt")

_OURS = (
    "Our own settings, where the paper has none: ELR's epsilon is {elr[epsilon]:g} and nu-SVR's C "
    "is {nu-svr[C]:g} per sample. Targets are scaled to [0, 1], like the inputs."
).format_map(UNSTATED)


def rmse(run: Run) -> Report:
    """Tables 3, 4, 7 and 8."""
    trials = _trials(run, "Tables 3, 4, 7 and 8", protocol.published_parameters)
    table = _averaged(trials)
    milliseconds = [
        f"{1e3 * row.seconds:.3g} ({1e3 * row.published_seconds:.5g})" for row in _rows(table)
    ]
    return Report(
        "nu-ELR paper, Tables 3, 4, 7 and 8: the published parameters",
        [*_agreement(table), _OURS],
        tables={
            **_rmse_table(table, run.trials),
            "Median training time in ms: CPU time of one thread (published)": wide(
                table, milliseconds
            ),
        },
        data={"rmse.csv": table, "rmse-trials.csv": trials},
        figures={"rmse.png": figures.agreement(table)},
    )


def select(run: Run) -> Report:
    """Tables 2 and 6, and the trials again at the parameters that we select."""
    grids = _grids(run, "Tables 2 and 6", [(name, model) for name in run.data for model in MODELS])
    groups = grids.groupby(["name", "model"], sort=False)
    best = grids.loc[groups.rmse.idxmin()].set_index(["name", "model"])
    chosen = {key: protocol.parameters_in(row) for key, row in best.iterrows()}
    trials = _trials(
        run,
        "Trials at the selected parameters",
        lambda *key: chosen[key] | UNSTATED.get(key[1], {}),
    )
    table = _averaged(trials).join(best[list(PARAMETERS)], on=["name", "model"])
    table = table.join(
        PUBLISHED[list(PARAMETERS)]
        .add_prefix("published_")
        .assign(selection_seconds=groups.seconds.sum()),
        on=["name", "model"],
    )
    theirs = {key: protocol.parameters_in(row) for key, row in PUBLISHED.iterrows()}
    seconds = wide(table, table.selection_seconds)
    return Report(
        "nu-ELR paper, Tables 2 and 6: the grid search",
        [
            f"We select the published parameters in {sum(chosen[k] == theirs[k] for k in chosen)} "
            f"of {len(chosen)} searches. Like the paper's, each is scored on the test rows of one "
            "split, so the RMSE of the trials that follow is optimistic.",
            *_agreement(table),
            "The searches take "
            + ", ".join(f"{seconds[model].sum():.3g} s for {model}" for model in MODELS)
            + f"; nu-elr's is shorter than elr's on {(seconds['nu-elr'] < seconds['elr']).sum()} "
            f"of {len(seconds)} sets.",
            _OURS,
        ],
        tables={
            "Selected (published): elm's L, elr's C, nu-svr's nu and gamma, nu-elr's nu and N C": (
                wide(table, [f"{_listed(chosen[k])} ({_listed(theirs[k])})" for k in chosen])
            ),
            **_rmse_table(table, run.trials),
            "Search time in s: CPU time of one thread": seconds,
        },
        data={"select.csv": table, "select-grids.csv": grids},
    )


def activations(run: Run) -> Report:
    """Tables 9 and 10."""
    tasks = [
        Task(
            protocol.activations,
            split,
            {"names": ACTIVATIONS, "parameters": protocol.published_parameters(name, "nu-elr")},
        )
        for name, data in run.data.items()
        for split in protocol.paper_splits(data, range(1, run.repeats + 1), run.seed)
    ]
    trials = run.gather("Tables 9 and 10", tasks)
    groups = trials.groupby(["name", "activation"], sort=False).rmse
    table = groups.agg(rmse="mean", rmse_std="std", trials="size").reset_index()
    table["published"] = [PUBLISHED[row.activation][row.name, "nu-elr"] for row in _rows(table)]
    ours, theirs = (wide(table, table[key], "activation") for key in ("rmse", "published"))
    findings = [
        f"{name} is best on {(ours.idxmin(axis=1) == name).sum()} of {len(ours)} sets (published: "
        f"{(theirs.idxmin(axis=1) == name).sum()}), and its RMSE is a median "
        f"{(ours[name] / ours.min(axis=1) - 1).median():.1%} above the best."
        for name in ACTIVATIONS
    ]
    return Report(
        "nu-ELR paper, Tables 9 and 10: the four activations",
        [*findings, "All four use the nu and C that the paper selected for sigmoid."],
        tables=_rmse_table(table, run.repeats, "activation"),
        data={"activations.csv": table},
    )


def surfaces(run: Run) -> Report | None:
    """Figures 1 and 2, as far as their data sets are in the run."""
    wanted = [(FIGURE_1, model) for model in MODELS] + [(name, "nu-elr") for name in FIGURE_2]
    wanted = [(name, model) for name, model in wanted if name in run.data]
    if not wanted:
        return None
    grids = _grids(run, "Figures 1 and 2", wanted)
    groups = grids.groupby(["name", "model"], sort=False).rmse
    near = grids.rmse <= 1.05 * groups.transform("min")
    table = groups.agg(best="min", median="median", worst="max").assign(
        within_5_percent=near.groupby([grids["name"], grids.model]).mean()
    )
    first, second = grids[grids["name"] == FIGURE_1], grids[grids["name"] != FIGURE_1]
    drawn = {"figure-1.png": (first, "Figure 1"), "figure-2.png": (second, "Figure 2")}
    return Report(
        "nu-ELR paper, Figures 1 and 2: test RMSE over the grids, on one split",
        [
            f"{row.model} on {row.name}: {row.within_5_percent:.0%} of the grid is within 5% of "
            f"its best RMSE, {row.best:.4f}."
            for row in _rows(table.reset_index())
        ]
        + [_OURS],
        tables={"Test RMSE over each grid": table},
        data={"surfaces.csv": grids},
        figures={file: figures.surfaces(*shown) for file, shown in drawn.items() if len(shown[0])},
    )


def _trials(run: Run, title: str, parameters: Callable[[str, str], dict[str, Any]]) -> pd.DataFrame:
    tasks = [
        Task(protocol.models, split, {model: parameters(name, model) for model in MODELS})
        for name, data in run.data.items()
        for split in protocol.paper_splits(data, range(1, run.trials + 1), run.seed)
    ]
    return run.gather(title, tasks)


def _grids(run: Run, title: str, wanted: list[tuple[str, str]]) -> pd.DataFrame:
    tasks = [
        Task(
            protocol.grid,
            protocol.paper_splits(run.data[name], [0], run.seed)[0],
            {"model": model, "values": GRIDS[model], "fixed": UNSTATED.get(model, {})},
        )
        for name, model in wanted
    ]
    return run.gather(title, tasks).reindex(
        columns=["name", "model", *PARAMETERS, "rmse", "seconds"]
    )


def _averaged(trials: pd.DataFrame) -> pd.DataFrame:
    table = trials.groupby(["name", "model"], sort=False).agg(
        rmse=("rmse", "mean"),
        rmse_std=("rmse", "std"),
        trials=("rmse", "size"),
        seconds=("seconds", "median"),
    )
    table.insert(1, "published", PUBLISHED.rmse)
    table.insert(2, "deviation", table.rmse / table.published - 1)
    return table.assign(published_seconds=PUBLISHED.seconds).reset_index()


def _agreement(table: pd.DataFrame) -> list[str]:
    distance = wide(table, table.deviation.abs())
    ours, theirs = wide(table, table.rmse), wide(table, table.published)

    def wins(errors: pd.DataFrame, rivals: list[str]) -> int:
        return int((errors["nu-elr"] < errors[rivals].min(axis=1)).sum())

    others = list(MODELS[:-1])
    return [
        f"{model} is a median {np.median(distance[model]):.1%} from the published RMSE, and within "
        f"10% on {(distance[model] <= 0.1).sum()} of {len(distance)} sets."
        for model in reversed(MODELS)
    ] + [
        f"nu-elr beats elr on {wins(ours, ['elr'])} of {len(ours)} sets (published: "
        f"{wins(theirs, ['elr'])}), and all three rivals on {wins(ours, others)} (published: "
        f"{wins(theirs, others)})."
    ]


def _rmse_table(table: pd.DataFrame, trials: int, by: str = "model") -> dict[str, pd.DataFrame]:
    cells = [f"{spread(row.rmse, row.rmse_std)} ({row.published:.4f})" for row in _rows(table)]
    heading = f"Test RMSE: mean ± standard deviation over {trials} splits (published)"
    return {heading: wide(table, cells, by)}


def _rows(table: pd.DataFrame) -> list[Any]:
    return list(table.itertuples())


def _listed(parameters: dict[str, Any]) -> str:
    return ", ".join(f"{value:g}" for value in parameters.values())
