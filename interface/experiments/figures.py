"""The experiments' figures. None touches pyplot, so no window opens and no backend changes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

_AXES = {"n_hidden": "hidden nodes", "C": "C", "gamma": "gamma", "total_C": "N × C"}
_SPARSE_MODELS: dict[str, dict[str, str]] = {
    "plssvr": {"color": "#D55E00", "linestyle": "-"},
    "wplssvr": {"color": "#D55E00", "linestyle": "--"},
    "epsilon-lssvr": {"color": "#0072B2", "linestyle": "-"},
    "epsilon-wlssvr": {"color": "#0072B2", "linestyle": "--"},
}


def _panels(title: str, count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, Any]:
    """A figure with `count` panels of this size."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure((max(7, size[0] * columns), size[1] * rows + 0.4), layout="constrained")
    figure.suptitle(title)
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _plain_ticks(axis: Any) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 3)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def agreement(table: pd.DataFrame) -> Figure:
    """Our RMSE against the published one, a panel for each model."""
    groups = table.groupby("model", sort=False)
    title = "Test RMSE at the published parameters; the band is ±10%"
    figure, panels = _panels(title, len(groups), 4, (2.6, 2.7))
    errors = table[["rmse", "published"]].to_numpy()
    limits = np.array([errors.min() / 1.5, errors.max() * 1.5])
    for axes, (model, own) in zip(panels, groups, strict=True):
        axes.fill_between(limits, 0.9 * limits, 1.1 * limits, color="0.85", linewidth=0)
        axes.loglog(own.published, own.rmse, ".", color="#0072B2")
        axes.set(title=model, xlabel="published", xlim=limits, ylim=limits)
        _plain_ticks(axes.xaxis)
        _plain_ticks(axes.yaxis)
    panels[0].set_ylabel("tubefit")
    return figure


def surfaces(grids: pd.DataFrame, number: str) -> Figure:
    """A line over one parameter or a map over two, for each data set and model."""
    groups = grids.groupby(["name", "model"], sort=False)
    title = f"{number}: test RMSE over the grid; a star marks the least"
    figure, panels = _panels(title, len(groups), 2, (4.8, 3.0))
    for axes, ((name, model), own) in zip(panels, groups, strict=True):
        across = next(parameter for parameter in _AXES if own[parameter].notna().all())
        values = np.unique(own[across])
        best = own.iloc[own.rmse.argmin()]
        if own.nu.isna().all():
            axes.plot(own.sort_values(across).rmse.to_numpy(), "o-", color="#0072B2", markersize=4)
            axes.set_ylabel("RMSE")
            height = best.rmse
        else:
            cells = own.pivot(index="nu", columns=across, values="rmse")
            # Every map spans the same ratio, so that their sensitivities can be compared.
            ticks = best.rmse * np.geomspace(1, 1.5, 4)
            scale = LogNorm(ticks[0], ticks[-1])
            mesh = axes.pcolormesh(range(len(values)), cells.index, cells, norm=scale)
            bar = figure.colorbar(mesh, label="RMSE", extend="max", ticks=ticks, format="{x:.3f}")
            bar.minorticks_off()
            axes.set_ylabel("nu")
            height = best.nu
        place = values.searchsorted(best[across])
        axes.plot(place, height, "*", color="white", markeredgecolor="black", markersize=12)
        axes.set_xticks(range(len(values)), [f"{v:g}" for v in values], rotation=90, fontsize=8)
        axes.set(title=f"{model} on {name}", xlabel=_AXES[across])
    return figure


def ratios(table: pd.DataFrame) -> Figure:
    """Paired ratios and their intervals, a row for each data set and a panel for each rival."""
    groups = table.groupby("rival", sort=False)
    title = "nu-ELR's test RMSE over its rival's, with 95% intervals; left of 1 favours nu-ELR"
    figure, panels = _panels(title, len(groups), 3, (3.2, 1.2 + 0.18 * table["name"].nunique()))
    for axes, (rival, own) in zip(panels, groups, strict=True):
        axes.axvline(1, color="0.5", linewidth=1)
        axes.hlines(own["name"], own.low, own.high, color="#0072B2")
        axes.plot(own.ratio, own["name"], "o", color="#0072B2", markersize=4)
        reach = 1.2 * max(own.ratio.max(), 1 / own.ratio.min())
        axes.set(title=rival, xscale="log", xlim=(1 / reach, reach), ylim=(len(own) - 0.5, -0.5))
        axes.tick_params(labelleft=axes is panels[0], labelsize=8)
        ticks = (reach ** np.linspace(-0.8, 0.8, 5)).round(2)
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
    return figure


def error_against_support(levels: pd.DataFrame) -> Figure:
    """Each sparse model's mean test RMSE at every level of sparsity, and at the chosen one."""
    groups = levels.groupby("name", sort=False)
    title = "Test error against support vectors; dots mark the chosen models"
    figure, panels = _panels(title, len(groups) + 1, 4, (2.8, 2.6))
    for axes, (name, own) in zip(panels, groups, strict=False):
        points = ["support", "test_rmse"]
        curves = own.groupby(["model", "level"])[points].mean()
        chosen = own[own.chosen].groupby("model")[points].mean()
        rows, dense = chosen.loc["lssvr"].to_numpy()
        axes.axhline(dense, color="0.5", linewidth=1, label="lssvr")
        for model, style in _SPARSE_MODELS.items():
            axes.plot(*curves.xs(model).to_numpy().T, label=model, linewidth=1.3, **style)
            fill = "white" if style["linestyle"] == "--" else style["color"]
            axes.plot(*chosen.loc[model], "o", color=style["color"], markerfacecolor=fill, zorder=3)
        # The sparsest models are far off, and would flatten the part that matters.
        top = max(1.4 * dense, 1.1 * chosen.test_rmse.max())
        axes.set(title=name, xlabel="support vectors", ylabel="test RMSE", xlim=(0, 1.03 * rows))
        axes.set_ylim(0.96 * curves.test_rmse.min(), top)
    panels[-1].axis("off")
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    return figure
