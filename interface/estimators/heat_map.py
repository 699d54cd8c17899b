"""A search's results as a picture. Importing this module needs matplotlib."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

_MOST_PANELS = 36
_MOST_LABELS = 12


def heat_map(settings: pd.DataFrame, values: Any, label: str, *, best: int) -> Figure:
    """C across, nu or epsilon up, and a panel for each value of the other parameters.

    `settings` has a row for each candidate, and `best` is the one to mark. The colours are lightest
    and change fastest near its value, where the differences matter.
    """
    first = ("C", "total_C", "nu", "epsilon")
    table = settings.map(_text).reset_index(drop=True)
    varied = [name for name in table.columns if table[name].nunique() > 1] or list(table.columns)
    across, *others = sorted(varied, key=lambda name: first.index(name) if name in first else 4)
    up = others.pop(0) if others else None
    table["value"] = np.asarray(values)
    table["column"], columns = pd.factorize(table[across])
    table["row"], rows = pd.factorize(table[up] if up else np.full(len(table), ""))
    panels = [part for _, part in table.groupby(others, sort=False)] if others else [table]
    if len(panels) > _MOST_PANELS:
        raise ValueError(f"a heat map has at most {_MOST_PANELS} panels; this needs {len(panels)}")

    lower_is_better = table["value"].iloc[best] <= table["value"].min()
    # The worst tenth share one colour, so that a few wild fits cannot wash out the rest.
    low, high = table["value"].quantile([0, 0.9] if lower_is_better else [0.1, 1], "nearest")
    scale = PowerNorm(0.5 if lower_is_better else 2.0, low, high)
    colours = "viridis_r" if lower_is_better else "viridis"
    width = math.ceil(math.sqrt(len(panels)))
    height = math.ceil(len(panels) / width)
    figure = Figure(figsize=(2 + 3.6 * width, 0.8 + 2.9 * height), layout="constrained")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(height, width, number)
        cells = np.full((len(rows), len(columns)), np.nan)
        cells[panel["row"], panel["column"]] = panel["value"]
        image = axes.imshow(cells, colours, scale, aspect="auto", origin="lower")
        for axis, name, texts in ((axes.xaxis, across, columns), (axes.yaxis, up, rows)):
            stride = math.ceil(len(texts) / _MOST_LABELS)
            axis.set_ticks(range(0, len(texts), stride), texts[::stride], parse_math=False)
            axis.set_label_text(name or "")
        axes.tick_params("x", labelrotation=45)
        title = ", ".join(f"{name} = {panel[name].iloc[0]}" for name in others)
        axes.set_title(title, fontsize="medium", parse_math=False)
        if best in panel.index:
            place = panel["column"][best], panel["row"][best]
            axes.plot(*place, "*", color="crimson", markeredgecolor="white", markersize=16)
    bar = figure.colorbar(
        image,
        ax=figure.axes,
        aspect=15 * height,
        extend="max" if lower_is_better else "min",
        ticks=scale.inverse(np.linspace(0, 1, 5)),
        format="%.4g",
    )
    bar.set_label(label, parse_math=False)
    chosen = ", ".join(f"{name} = {table[name].iloc[best]}" for name in varied)
    figure.suptitle(f"Best, starred: {chosen}", parse_math=False)
    return figure


def _text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
