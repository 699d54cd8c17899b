"""`tubefit tune`"""

import json
import logging
import math
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from tubefit.cli.data_options import DataOptions
from tubefit.cli.model_options import KernelOptions, flag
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
from tubefit.cli.output import (
    note,
    progress,
    require_format,
    require_picture,
    require_safe_outputs,
    save_picture,
)
from tubefit.cli.watching import watching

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
    weight_scale: Annotated[
        list[str] | None, Option(metavar="VALUES", help="Factors on the hidden weights.")
    ] = None,
    folds: Annotated[int, Option(min=2, help="The number of folds.")] = 5,
    split: Annotated[
        Literal["shuffled", "ordered"] | None,
        Option(help="Ordered folds test on later rows. [default: ordered if in date order]"),
    ] = None,
    order_by: Annotated[
        str | None, Option(metavar="COLUMN", help="Ordered folds, by these dates or numbers.")
    ] = None,
    group_by: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep each of these groups in one fold.")
    ] = None,
    fold_seed: Annotated[
        int | None, Option(min=0, help="Shuffle the rows, or groups, from this seed.")
    ] = None,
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
    """Choose C, nu or epsilon, and gamma or the weight scale by cross-validated RMSE.

    VALUES is a list such as 0.1,1,10 or a range LOW:HIGH:COUNT, which is evenly spaced for nu and
    epsilon, and otherwise geometric. A parameter that is not given gets a default grid. Values mean
    what they do in `tubefit fit`.
    """
    from tubefit.training import defaults, splits, tuning
    from tubefit.training.fitting import train
    from tubefit.validation.rendering import strict_json

    require_safe_outputs([output, plot], [file])
    require_format(output, "-o", ".json")
    require_picture(plot)
    require_one_pool(jobs, scheduler)
    # Dask logs tracebacks for a lost scheduler, which the search reports in one line.
    logging.getLogger("distributed.client").disabled = True
    settings.require_applicable([model])
    settings.require_unscaled_precomputed(scale)
    lists = {"C": C, "nu": nu, "epsilon": epsilon, "gamma": gamma, "weight_scale": weight_scale}
    given = {name: _values(name, texts) for name, texts in lists.items() if texts}
    if group_by is not None:  # No fold could learn anything of the groups that it is tested on.
        data = replace(data, ignore=[*(data.ignore or ()), group_by])
    cells = data.read(file)
    dataset, kernel = data.load(cells, scale=scale), settings.kernel_name(model)
    if output:
        settings.require_storable(model, dataset)
    dealt = splits.deal(
        cells, dataset, folds, split=split, seed=fold_seed, order_by=order_by, group_by=group_by
    )
    note(*dealt.notes)

    # The guess is made for the middle of each list of kernel options, and never for a given C.
    middles: defaults.Options = {
        name: given[name][len(given[name]) // 2] for name in given.keys() - {"C"}
    }
    if C and kernel == "elm":  # Those costs were chosen with an activation in mind.
        middles["activation"] = settings.activation or "sigmoid"
    with progress("Looking at the data", None):
        make_kernel = partial(settings.make_kernel, model, **middles)
        guess = defaults.suggest(model, dataset, make_kernel, settings.given() | middles)
    settings = replace(settings, activation=guess.get("activation"))
    make_kernel = partial(settings.make_kernel, model)
    grid = tuning.default_grid(model, make_kernel(), dataset, guess)
    for name in given.keys() - grid.keys():
        raise ValueError(f"{flag(name)} does not apply to {model} with the {kernel} kernel")
    if model == "elm" and settings.hidden is not None:
        given["n_hidden"] = [settings.hidden]
    grid |= given

    count = len(dealt.pairs)
    with progress(f"Tuning {model}", count * math.prod(map(len, grid.values()))) as advance:
        table, position = tuning.cross_validate(
            model,
            dataset,
            grid,
            make_kernel,
            folds=dealt,
            jobs=jobs,
            scheduler=scheduler,
            progress=advance,
        )
    target, constant = dataset.encoding.target, tuning.constant_rmse(dataset, dealt)
    best = {name: table[name].iloc[position].item() for name in grid}
    if as_json:
        results = table.to_dict("records")
        summary = {"model": model, "kernel": kernel, "target": target, "folds": count}
        summary |= {"split": dealt.kind, "split_by": dealt.column, **settings.given()}
        summary |= {"best": best, "rmse": results[position]["rmse"], "constant_rmse": constant}
        print(json.dumps(strict_json(summary | {"results": results}), indent=2))
    else:
        how = dealt.kind if dealt.column is None else f"{dealt.kind} by {dealt.column!r}"
        print(f"{model} for {target!r}: {len(dataset.y):,} rows in {count} folds, {how}")
        print(f"a constant's RMSE is {constant:.6g}\n")
        print(_as_text(table, list(grid), top))
        named = {"kernel": kernel} if settings.kernel else {}
        left_out = {} if group_by is None else {"ignore": shlex.quote(group_by)}
        print("\nbest:", _as_flags(left_out | named | settings.given() | best))
    for name, values in grid.items():
        if name != "nu" and len(values) > 2 and best[name] in (values[0], values[-1]):
            label = flag(name).removeprefix("--")
            note(f"the best {label} is at an end of its range; one beyond it may do better")
    if output:
        tube = {name: best[name] for name in ("C", "nu", "epsilon") if name in best}
        with watching(f"Fitting {model}") as watcher:
            fitted, _ = train(model, dataset, make_kernel(**best), watcher, **tube)
        fitted.save(output)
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
    spaced = np.linspace if name in ("nu", "epsilon") else np.geomspace
    values: set[float] = set()
    for item in ",".join(texts).split(","):
        try:
            numbers = [float(part) for part in item.split(":")]
        except ValueError:
            numbers = []
        ends = [as_number(flag(name), number, high=high, closed=closed) for number in numbers[:2]]
        if len(numbers) == 1:
            values.update(ends)
        elif len(numbers) == 3 and numbers[2] in range(2, _LONGEST_RANGE + 1):
            values.update(
                float(f"{value:.6g}") for value in spaced(ends[0], ends[1], int(numbers[2]))
            )
        else:
            raise ValueError(
                f"{flag(name)} takes numbers such as 0.1,0.5 or LOW:HIGH:COUNT with a count "
                f"from 2 to {_LONGEST_RANGE}, got {item!r}"
            )
    return sorted(values)


def _as_flags(options: dict[str, float | str]) -> str:
    """The options as `tubefit fit` takes them."""
    return " ".join(
        f"{flag(name)} {value if isinstance(value, str) else format(value, '.15g')}"
        for name, value in options.items()
    )


def _as_text(table: pd.DataFrame, parameters: list[str], top: int) -> str:
    ranked = table.sort_values("rank", kind="stable").head(top).dropna(axis=1, how="all")
    headings = {"n_hidden": "hidden", "rmse": "RMSE", "rmse_sd": "sd", "weight_scale": "scale"}
    formats = dict.fromkeys([*parameters, "rmse"], ".6g") | {"rmse_sd": ".6g", "gap": ".0e"}
    columns = {
        headings.get(name, name): ranked[name].map(f"{{:{style}}}".format)
        for name, style in formats.items()
        if name in ranked
    }
    return ranked[["rank"]].assign(**columns).to_string(index=False, col_space=9)
