"""The epsilon-LSSVR paper's comparison of pruning with the tube, and a test of its orderings."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tubefit.experiments import datasets, figures
from tubefit.experiments import lssvr_protocol as protocol
from tubefit.experiments.lssvr_protocol import MODELS, N_TRAIN, OUTLIERS, PRUNED, SETTINGS, TUBE
from tubefit.experiments.reporting import Report, interval, mean_ratio, spread, wide
from tubefit.experiments.runs import Run, Task

MEASURES = ["train_rmse", "test_rmse", "support", "support_share", "flatness", "seconds"]
SHARES = (0.75, 0.5, 0.25)


def _below(measure: str, lower: tuple[str, ...], higher: tuple[str, ...]) -> Callable[[Any], Any]:
    return lambda t: t[measure][list(lower)].max(axis=1) < t[measure][list(higher)].min(axis=1)


# Each takes a table with the columns (measure, model), and says in which rows the claim holds.
CLAIMS: dict[str, Callable[[Any], Any]] = {
    "Both tube models are sparser than both pruned models": _below("support", TUBE, PRUNED),
    "epsilon-WLSSVR is sparser than epsilon-LSSVR": _below("support", TUBE[1:], TUBE[:1]),
    "Both tube models are flatter than the other three": _below("flatness", TUBE, MODELS[:3]),
    "epsilon-WLSSVR is the flattest": _below("flatness", TUBE[1:], MODELS[:-1]),
    "epsilon-LSSVR trains faster than both pruned models": _below("seconds", TUBE[:1], PRUNED),
    "epsilon-LSSVR trains faster than LSSVR": _below("seconds", TUBE[:1], MODELS[:1]),
    "No model's test RMSE is over 5% above LSSVR's": lambda t: (
        t.test_rmse.max(axis=1) <= 1.05 * t.test_rmse.lssvr
    ),
    "Weighting lowers the test RMSE of both pruning and the tube": lambda t: (
        (t.test_rmse.wplssvr < t.test_rmse.plssvr) & (t.test_rmse[TUBE[1]] < t.test_rmse[TUBE[0]])
    ),
}


def sparsity(run: Run) -> Report:
    """Table 4, the synthetic experiment, and test error against support vectors."""
    tasks = [
        Task(protocol.compare, _split(run, name, trial), SETTINGS)
        for name in run.names
        for trial in range(1, run.trials + 1)
    ]
    levels = run.gather("Pruning and the tube", tasks)
    chosen = levels[levels.chosen]
    table = _averaged(chosen)
    claims, matched = orderings(chosen), at_equal_support(levels)
    votes = [
        f"{'yes' if holds else 'no'} ({count}/{run.trials})"
        for holds, count in zip(claims.holds, claims.trials_holding, strict=True)
    ]
    findings = [
        f"{claim}: holds on {own.holds.sum()} of {len(own)} sets."
        for claim, own in claims.groupby("claim", sort=False)
    ]
    ours = (
        "The paper's own settings are the Gaussian kernel, inputs in [0, 1], raw targets, C and "
        "gamma from 5-fold cross-validation of LSSVR, the weights and the 5% pruning step. Ours "
        "are the sinc data, the grids, the training sizes (but for space_ga and concrete), and the "
        "rule for epsilon and for pruning: sparser for as long as the model stays within "
        f"{SETTINGS['margin']:.0%} of LSSVR's cross-validated RMSE."
    )
    return Report(
        "epsilon-LSSVR paper: pruning against the tube",
        [*findings, ours],
        tables={
            f"Means over {run.trials} splits (published); times are CPU time of one thread": (
                _shown(table)
            ),
            "The paper's orderings: whether the means obey them (and how many splits do)": (
                wide(claims, votes, "claim").T
            ),
            "At an equal share of support vectors: the tube's test RMSE over pruning's (95%)": wide(
                matched,
                list(map(interval, matched.ratio, matched.low, matched.high, strict=True)),
                "pair",
            ),
            "Median C and gamma": chosen.groupby("name", sort=False)[["C", "gamma"]].median(),
        },
        data={
            "sparsity.csv": table,
            "orderings.csv": claims,
            "equal-support.csv": matched,
            "sparsity-trials.csv": levels,
        },
        figures={"sparsity.png": figures.error_against_support(levels)},
    )


def orderings(chosen: pd.DataFrame) -> pd.DataFrame:
    """For each data set and claim: whether it `holds` of the means, and in how many trials."""
    rows = []
    for name, own in chosen.groupby("name", sort=False):
        trials = own.pivot(index="trial", columns="model", values=MEASURES)
        means = trials.mean().to_frame().T
        rows += [
            {"name": name, "claim": claim, "holds": test(means).item()}
            | {"trials_holding": test(trials).sum(), "trials": len(trials)}
            for claim, test in CLAIMS.items()
        ]
    return pd.DataFrame(rows)


def at_equal_support(levels: pd.DataFrame) -> pd.DataFrame:
    """Each tube model's test RMSE over its pruned counterpart's, read off each split's curves.

    Unlike the orderings, this owes nothing to our rule for choosing a level. A split counts only
    at the shares that its curves reach.
    """
    rows = []
    for name, own in levels.groupby("name", sort=False):
        errors = {
            key: np.interp(SHARES, curve.support_share, curve.test_rmse, left=np.nan)
            for key, curve in own.sort_values("support_share").groupby(["model", "trial"])
        }
        for kind, tube, pruned in zip(("plain", "weighted"), TUBE, PRUNED, strict=True):
            ratios = pd.DataFrame(
                [errors[tube, trial] / errors[pruned, trial] for trial in own.trial.unique()],
                columns=list(SHARES),
            )
            rows += [
                {"name": name, "pair": f"{kind}, {share:.0%}", "trials": ratios[share].count()}
                | mean_ratio(ratios[share].dropna())
                for share in SHARES
            ]
    return pd.DataFrame(rows)


def _split(run: Run, name: str, trial: int) -> datasets.Split:
    if name in OUTLIERS:
        return datasets.sinc(name, N_TRAIN[name], trial, run.seed, outliers=OUTLIERS[name])
    return run.data[name].unit(target=False).split(N_TRAIN[name], trial, run.seed)


def _averaged(chosen: pd.DataFrame) -> pd.DataFrame:
    """`ratio`, `low` and `high` compare a model's test RMSE with LSSVR's on the same splits."""
    rows = []
    for name, own in chosen.groupby("name", sort=False):
        by_model = own.set_index(["model", "trial"]).sort_index()
        for position, model in enumerate(MODELS):
            trials = by_model.xs(model)
            published = {
                f"published_{measure}": values[position] if values else float("nan")
                for measure in ("support", "flatness")
                for values in [protocol.PUBLISHED.get((str(name), measure))]
            }
            rows.append(
                {"name": name, "model": model, **trials[["epsilon", *MEASURES]].mean()}
                | {"test_rmse_std": trials.test_rmse.std(), "trials": len(trials)}
                | mean_ratio(trials.test_rmse / by_model.xs("lssvr").test_rmse)
                | published
            )
    return pd.DataFrame(rows)


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    def beside(ours: float, theirs: float, style: str) -> str:
        return f"{ours:{style}}" + ("" if pd.isna(theirs) else f" ({theirs:.0f})")

    rows: list[Any] = list(table.itertuples())
    return pd.DataFrame(
        {
            "name": row.name,
            "model": row.model,
            "training RMSE": f"{row.train_rmse:#.3g}",
            "test RMSE": spread(row.test_rmse, row.test_rmse_std, "#.3g"),
            "over LSSVR's (95%)": None
            if row.model == "lssvr"
            else interval(row.ratio, row.low, row.high),
            "support": beside(row.support, row.published_support, ".0f"),
            "share": f"{row.support_share:.0%}",
            "flatness": beside(row.flatness, row.published_flatness, ".1f"),
            "ms": f"{1e3 * row.seconds:.1f}",
        }
        for row in rows
    ).set_index(["name", "model"])
