"""`tubefit fit` and `tune` with no options, against `--model nu-svr` and a constant.

Run: TUBEFIT_DATA=... python benchmarks/defaults.py [fit|tune] [tuning|unseen|public ...]
A curve is drawn three times, and tested on 2,000 fresh rows.
A public set is split 2:1, three times if it is small.
`tune` makes a thousand fits, so it gets one draw or split, and 300 training rows at most.
"""

import contextlib
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import process_time
from typing import Any

import curves
import numpy as np
import pandas as pd
from harness import print_table

from tubefit import load_model
from tubefit.cli.app import main as tubefit

Splits = list[tuple[pd.DataFrame, pd.DataFrame]]

WITHIN = 1.15
NEAR_A_CONSTANT, CLEAR_OF_A_CONSTANT = 0.9, 0.8  # As shares of the constant's RMSE.
TUNED_ROWS = 300


def cases(group: str) -> Iterator[tuple[str, Splits]]:
    if group != "public":
        for name, curve in {"tuning": curves.TUNING, "unseen": curves.UNSEEN}[group].items():
            yield name, [(curve.sample(curve.rows, s), curve.sample(2000, 9)) for s in range(3)]
        return
    if "TUBEFIT_DATA" not in os.environ:
        sys.exit("skipped: TUBEFIT_DATA does not name the folder of public data sets")
    for path in sorted(Path(os.environ["TUBEFIT_DATA"], "clean").glob("*.csv")):
        frame = pd.read_csv(path).dropna()
        dealt = [frame.sample(frac=1, random_state=s) for s in range(3 if len(frame) < 600 else 1)]
        cut = 2 * len(frame) // 3
        yield path.stem, [(rows[:cut], rows[cut:]) for rows in dealt]


def run(command: str, splits: Splits, *options: str) -> tuple[float, float, int]:
    """The held-out RMSE over all the splits, the CPU seconds of one run, and the warnings."""
    squares, started, said = [], process_time(), io.StringIO()
    with tempfile.TemporaryDirectory() as folder:
        data, model = f"{folder}/data.csv", f"{folder}/model.json"
        for train, test in splits:
            train.to_csv(data, index=False)
            quiet = contextlib.redirect_stdout(io.StringIO())
            with quiet, contextlib.redirect_stderr(said), contextlib.suppress(SystemExit):
                tubefit([command, data, "-o", model, *options])
            predicted = load_model(model).predict(test, missing="fill")
            squares.append(np.mean(np.square(predicted - test["target"])))
            Path(model).unlink()
    seconds = (process_time() - started) / len(splits)
    return float(np.sqrt(np.mean(squares))), seconds, said.getvalue().count("warning:")


def measure(command: str, group: str) -> None:
    close, useless = [], []

    def rows() -> Iterator[list[Any]]:
        for name, splits in cases(group):
            if command == "tune":
                splits = [(train[:TUNED_ROWS], test) for train, test in splits[:1]]
            ours, seconds, warned = run(command, splits)
            gaussian = run(command, splits, "--model", "nu-svr")[0]
            errors = [np.mean((test.target - train.target.mean()) ** 2) for train, test in splits]
            constant = float(np.sqrt(np.mean(errors)))
            close.append(ours <= WITHIN * gaussian)
            if ours > NEAR_A_CONSTANT * constant and gaussian < CLEAR_OF_A_CONSTANT * constant:
                useless.append(name)
            yield [name, ours / constant, gaussian / constant, ours / gaussian, seconds, warned]

    print(f"## `tubefit {command}` on the {group} sets\n")
    header = ["data", "default / constant", "nu-SVR / constant", "default / nu-SVR"]
    print_table([*header, "seconds", "warnings"], rows())
    print(f"Within 15% of nu-SVR: {sum(close)} of {len(close)} (target: nine in ten).")
    print(f"Near a constant where nu-SVR is not: {', '.join(useless) or 'none'}.\n")


if __name__ == "__main__":
    for chosen in sys.argv[2:] or ("tuning", "unseen", "public"):
        measure(sys.argv[1] if sys.argv[1:] else "fit", chosen)
