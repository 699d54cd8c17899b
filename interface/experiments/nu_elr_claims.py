"""The nu-ELR paper's claims, tested with equal tuning and selection inside the training rows."""

import pandas as pd

from tubefit.experiments import figures
from tubefit.experiments import nu_elr_protocol as protocol
from tubefit.experiments.nu_elr_protocol import CANDIDATES, FOLDS, MODELS, RANGES
from tubefit.experiments.reporting import Report, interval, mean_ratio, spread, wide
from tubefit.experiments.runs import Run, Task

RIVALS = ("elr", "nu-svr", "elm")
_MEASURES = {"rmse": "test RMSE", "selection_seconds": "selection time"}


def fair(run: Run) -> Report:
    """Is nu-ELR more accurate than its rivals, and is it quicker to select?"""
    budget = {"count": CANDIDATES, "folds": FOLDS}
    tasks = [
        Task(protocol.fair, split, {"model": model, "ranges": RANGES[model], **budget})
        for data in run.data.values()
        for split in protocol.paper_splits(data, range(1, run.repeats + 1), run.seed)
        for model in MODELS
    ]
    trials = run.gather("The fair comparison", tasks)
    table = (
        trials.groupby(["name", "model"], sort=False)
        .agg(
            rmse=("rmse", "mean"),
            rmse_std=("rmse", "std"),
            repeats=("rmse", "size"),
            selection_seconds=("selection_seconds", "mean"),
        )
        .reset_index()
    )
    ratios = paired_ratios(trials)
    tables = {
        f"Test RMSE: mean ± standard deviation over {run.repeats} splits": wide(
            table, list(map(spread, table.rmse, table.rmse_std, strict=True))
        ),
        "Selection time in s: CPU time of one thread": wide(table, table.selection_seconds),
    }
    findings = []
    for measure, words in _MEASURES.items():
        own = ratios[ratios.measure == measure]
        cells = list(map(interval, own.ratio, own.low, own.high, strict=True))
        heading = f"nu-elr's {words} over its rival's (95% interval, paired over splits)"
        tables[heading] = wide(own, cells, "rival")
        findings += [_verdict(own[own.rival == rival], words, rival) for rival in RIVALS]
    method = (
        f"Every model gets {CANDIDATES} candidates, chosen among by {FOLDS}-fold cross-validation "
        f"inside the training rows of each of {run.repeats} splits. Ratios are geometric means, "
        "with 95% intervals across the data sets; 'clearly' goes by a set's own interval."
    )
    return Report(
        "nu-ELR's claims under equal tuning",
        [*findings, method],
        tables=tables,
        data={"fair.csv": table, "fair-ratios.csv": ratios, "fair-trials.csv": trials},
        figures={"fair.png": figures.ratios(ratios[ratios.measure == "rmse"])},
    )


def paired_ratios(trials: pd.DataFrame) -> pd.DataFrame:
    """For each data set, measure and rival: nu-ELR's value over the rival's on the same splits."""
    rows = []
    for name, own in trials.groupby("name", sort=False):
        for measure in _MEASURES:
            values = own.pivot(index="trial", columns="model", values=measure)
            rows += [
                {"name": name, "measure": measure, "rival": rival}
                | mean_ratio(values["nu-elr"] / values[rival])
                for rival in RIVALS
            ]
    return pd.DataFrame(rows)


def _verdict(sets: pd.DataFrame, words: str, rival: str) -> str:
    return (
        f"nu-elr's {words} is {interval(**mean_ratio(sets.ratio))} times {rival}'s: lower on "
        f"{(sets.ratio < 1).sum()} of {len(sets)} sets, clearly lower on {(sets.high < 1).sum()} "
        f"and clearly higher on {(sets.low > 1).sum()}."
    )
