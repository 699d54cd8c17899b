"""A picture of a fitted model."""

import numpy as np
from matplotlib.figure import Figure

from tubefit.files.encoding import Dataset
from tubefit.files.inputs import Quantity
from tubefit.files.model import Model


def plot_fit(model: Model, datasets: dict[str, Dataset], epsilon: float | None) -> Figure:
    """The curve and its tube if there is one numeric input; else the target against predictions."""
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    first, target = model.encoding.inputs[0], model.encoding.target
    if model.encoding.width == 1 and isinstance(first, Quantity):
        every = np.concatenate([dataset.X for dataset in datasets.values()])
        grid = np.linspace(every.min(), every.max(), 400)
        line, curve = first.low + first.span * grid, model.evaluate(grid[:, None])
        places = [first.low + first.span * dataset.X[:, 0] for dataset in datasets.values()]
        label = f"{first.name} (days since 1970)" if first.kind == "date" else first.name
    else:
        places = [model.evaluate(dataset.X) for dataset in datasets.values()]
        line = curve = np.array([min(map(np.min, places)), max(map(np.max, places))])
        label = f"predicted {target}"
    if epsilon:
        tube = curve - epsilon, curve + epsilon
        axes.fill_between(line, *tube, color="0.88", label=f"tube, ±{epsilon:.3g}")
    for (name, dataset), place in zip(datasets.items(), places, strict=True):
        axes.plot(place, dataset.y, ".", alpha=0.6, label=name, rasterized=len(place) > 5000)
    axes.plot(line, curve, color="black", label=model.name)
    # A column's name is text, even with dollar signs in it.
    axes.set_xlabel(label, parse_math=False)
    axes.set_ylabel(target, parse_math=False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure
