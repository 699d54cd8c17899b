"""Reading files beside pandas, and `fit` and `predict` from a cold start, at two sizes."""

import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import arff
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from tubefit.files.encoding import encode
from tubefit.files.table import read_table

INPUTS = 10


def frame(rows):
    random = np.random.default_rng(0)
    X = random.random((rows, INPUTS))
    y = np.sin(4 * X[:, 0]) + X[:, 1] + 0.1 * random.standard_normal(rows)
    return pd.DataFrame(X).add_prefix("x").assign(y=y).round(6)


def write_arff(data, path):
    head = "".join(f"@attribute {name} real\n" for name in data)
    path.write_text(f"@relation r\n{head}@data\n{data.to_csv(header=False, index=False)}")


FORMATS = {
    "CSV (pandas)": (lambda data, path: data.to_csv(path, index=False), pd.read_csv),
    "CSV, decimal commas (pandas)": (
        lambda data, path: data.to_csv(path, index=False, sep=";", decimal=","),
        lambda path: pd.read_csv(path, sep=";", decimal=","),
    ),
    "CSV with a column of categories (pandas)": (
        lambda data, path: data.assign(x0=np.where(data.x0 < 0.5, "low", "high")).to_csv(
            path, index=False
        ),
        pd.read_csv,
    ),
    "CSV with quoted cells (pandas)": (
        lambda data, path: data.to_csv(path, index=False, quoting=csv.QUOTE_ALL),
        pd.read_csv,
    ),
    "ARFF (SciPy)": (write_arff, arff.loadarff),
    "LIBSVM (scikit-learn)": (
        lambda data, path: dump_svmlight_file(data.iloc[:, :-1], data.y, str(path)),
        load_svmlight_file,
    ),
}


def seconds(function, *arguments, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments):
    subprocess.run([sys.executable, "-m", "tubefit", *arguments], check=True, capture_output=True)


def main(folder):
    path, model = folder / "data", folder / "model.json"
    print("| Format (parser compared) | Rows | Read and encode, s | Parser alone, s | Ratio |")
    print("|---|--:|--:|--:|--:|")
    for name, (write, parse) in FORMATS.items():
        for rows in (10_000, 100_000):
            write(frame(rows), path)
            ours, theirs = seconds(lambda: encode(read_table(path))), seconds(parse, path)
            print(f"| {name} | {rows:,} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.1f} |")

    print("\n| Model | Rows fitted | fit, s | Rows predicted | predict, s |\n|---|--:|--:|--:|--:|")
    for name in ("nu-elr", "nu-svr"):
        for rows in (1_000, 10_000):
            frame(rows).to_csv(path, index=False)
            fitting = seconds(command, "fit", path, "--model", name, "-o", model, repeats=1)
            frame(10 * rows).to_csv(path, index=False)
            predicting = seconds(command, "predict", model, path, repeats=1)
            print(f"| {name} | {rows:,} | {fitting:.2f} | {10 * rows:,} | {predicting:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
