"""`tubefit tune`"""

import json
import logging
import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tubefit.cli.data_options import DataOptions
from tubefit.cli.model_options import KernelOptions
from tubefit.cli.options import (
    DataFile,
    Estimator,
    Jobs,
    Json,
    Picture,
    Scheduler,
    grouped,
    require_one_pool,
)
from tubefit.cli.output import note, progress, require_picture, require_safe_outputs, save_picture

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_RANGE = 1000


@grouped
def tune(
    file: DataFile,
    *,
    model: Estimator = "nu-elr",
    C: Annotated[
        list[str] | None, Option("--C", "-C", metavar="VALUES", help="Costs per sample.")
    ] = None,
    nu: Annotated[list[str] | None, Option(metavar="VALUES", help="Values of nu.")] = None,
    epsilon: Annotated[
        list[str] | None, Option(metavar="VALUES", help="Half-widths, in the target's own units.")
    ] = None,
    gamma: Annotated[list[str] | None, Option(metavar="VALUES", help="Values of gamma.")] = None,
    folds: Annotated[int, Option(min=2, help="The number of folds.")] = 5,
    fold_seed: Annotated[int, Option(min=0, help="The seed that deals rows into folds.")] = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save the best model, fitted to all rows.")
    ] = None,
    plot: Picture = None,
    top: Annotated[int, Option(min=1, help="How many candidates the table shows.")] = 10,
    scale: Annotated[
        bool, Option("--scale/--no-scale", help="Scale the inputs, inside each fold.")
    ] = True,
    as_json: Json = False,
    data: DataOptions,
    settings: KernelOptions,
) -> None:
    """Choose C, nu or epsilon, and gamma by cross-validated RMSE.

    VALUES is a list such as 0.1,1,10 or a range LOW:HIGH:COUNT, which is geometric for C and gamma.
    A parameter that is not given gets a default grid. Values mean what they do in `tubefit fit`.
    """
    from tubefit.training import tuning
    from tubefit.training.fitting import train
    from tubefit.validation.rendering import strict_json

    require_safe_outputs([output, plot], [file])
    require_picture(plot)
    require_one_pool(jobs, scheduler)
    # Dask logs tracebacks for a lost scheduler, which the search reports in one line.
    logging.getLogger("distributed.client").disabled = True
    settings.require_applicable([model])
    settings.require_unscaled_precomputed(scale)
    lists = {"C": C, "nu": nu, "epsilon": epsilon, "gamma": gamma}
    given = {name: _values(name, texts) for name, texts in lists.items() if texts}
    dataset, kernel = data.load(file, scale=scale), settings.kernel_name(model)
    if not C:
        settings = settings.with_activation_for(model, dataset)
    make_kernel = partial(settings.make_kernel, model)
    grid = tuning.default_grid(model, make_kernel(), dataset)
    for name in given.keys() - grid.keys():
        raise ValueError(f"--{name} does not apply to {model} with the {kernel} kernel")
    if model == "elm" and settings.hidden is not None:
        given["n_hidden"] = [settings.hidden]
    grid |= given

    with progress(f"Tuning {model}", folds * math.prod(map(len, grid.values()))) as advance:
        table, position = tuning.cross_validate(
            model,
            dataset,
            grid,
            make_kernel,
            folds=folds,
            seed=fold_seed,
            jobs=jobs,
            scheduler=scheduler,
            progress=advance,
        )
    target = dataset.encoding.target
    best = {name: table[name].iloc[position].item() for name in grid}
    if as_json:
        results = table.to_dict("records")
        summary = {"model": model, "kernel": kernel, "target": target, "folds": folds}
        summary |= settings.given() | {"best": best, "rmse": results[position]["rmse"]}
        print(json.dumps(strict_json(summary | {"results": results}), indent=2))
    else:
        print(f"{model} for {target!r}: {len(dataset.y):,} rows in {folds} folds\n")
        print(_as_text(table, list(grid), top))
        named = {"kernel": kernel} if settings.kernel else {}
        print("\nbest:", _as_flags(named | settings.given() | best))
    for name, values in grid.items():
        if name != "nu" and len(values) > 2 and best[name] in (values[0], values[-1]):
            note(f"the best {name} is at an end of its range; one beyond it may do better")
    if output:
        tube = {name: best[name] for name in ("C", "nu", "epsilon") if name in best}
        train(model, dataset, make_kernel(**best), **tube)[0].save(output)
        note(f"saved the model in {output}")
    if plot:
        from tubefit.estimators.heat_map import heat_map

        label = f"cross-validated RMSE of {target}"
        save_picture(plot, heat_map(table[list(grid)], table["rmse"], label, best=position))


def _values(name: str, texts: list[str]) -> list[float]:
    """The distinct numbers that an option's lists and ranges name, in increasing order."""
    import numpy as np

    from tubefit.problems.arrays import LARGEST, as_number

    high, closed = 1.0 if name == "nu" else LARGEST, name == "epsilon"
    spaced = np.geomspace if name in ("C", "gamma") else np.linspace
    values: set[float] = set()
    for item in ",".join(texts).split(","):
        try:
            numbers = [float(part) for part in item.split(":")]
        except ValueError:
            numbers = []
        ends = [as_number(f"--{name}", number, high=high, closed=closed) for number in numbers[:2]]
        if len(numbers) == 1:
            values.update(ends)
        elif len(numbers) == 3 and numbers[2] in range(2, _LONGEST_RANGE + 1):
            values.update(
                float(f"{value:.6g}") for value in spaced(ends[0], ends[1], int(numbers[2]))
            )
        else:
            raise ValueError(
                f"--{name} takes numbers such as 0.1,0.5 or LOW:HIGH:COUNT with a count "
                f"from 2 to {_LONGEST_RANGE}, got {item!r}"
            )
    return sorted(values)


def _as_flags(options: dict[str, float | str]) -> str:
    """The options as `tubefit fit` takes them."""
    return " ".join(
        f"--{name.removeprefix('n_')} {value if isinstance(value, str) else format(value, '.15g')}"
        for name, value in options.items()
    )


def _as_text(table: "pd.DataFrame", parameters: list[str], top: int) -> str:
    ranked = table.sort_values("rank", kind="stable").head(top).dropna(axis=1, how="all")
    headings = {"n_hidden": "hidden", "rmse": "RMSE", "rmse_sd": "sd", "gap": "gap"}
    formats = dict.fromkeys([*parameters, "rmse"], ".6g") | {"rmse_sd": ".6g", "gap": ".0e"}
    columns = {
        headings.get(name, name): ranked[name].map(f"{{:{style}}}".format)
        for name, style in formats.items()
        if name in ranked
    }
    return ranked[["rank"]].assign(**columns).to_string(index=False, col_space=9)
