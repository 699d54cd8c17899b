"""Reading files beside pandas, and `fit` and `predict` from a cold start, at two sizes.

With the argument `sparse`: the time and peak memory of the commands on a large sparse file.
"""

import csv
import gzip
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy import sparse
from scipy.io import arff
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from tubefit.files.encoding import encode
from tubefit.files.libsvm_writing import write_libsvm_data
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
    "CSV, gzip (pandas)": (
        lambda data, path: path.write_bytes(gzip.compress(data.to_csv(index=False).encode(), 6)),
        lambda path: pd.read_csv(path, compression="gzip"),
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


def peak_megabytes(*arguments):
    """Of the command's resident memory, sampled every 10 ms."""
    process = psutil.Popen([sys.executable, "-m", "tubefit", *arguments], stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"tubefit {arguments[0]} ended with status {process.returncode}")
    return peak / 1e6


def large_sparse(path, model):
    random = np.random.default_rng(0)
    X = sparse.random_array((50_000, 100_000), density=4e-4, format="csr", random_state=random)
    y = X @ random.standard_normal(X.shape[1]) + 0.1 * random.standard_normal(X.shape[0])
    write_libsvm_data(path, X, y)
    ours = seconds(lambda: encode(read_table(path)), repeats=1)
    theirs = seconds(load_svmlight_file, path, repeats=1)
    print(f"{X.nnz:,} entries: read and encoded in {ours:.1f} s; parsed alone in {theirs:.1f} s\n")
    print("| Command | Time, s | Peak memory, MB |\n|---|--:|--:|")
    linear = "--model", "epsilon-svr", "--kernel", "linear"
    for arguments in (("fit", path, *linear, "-o", model), ("predict", model, path)):
        start = time.perf_counter()
        peak = peak_megabytes(*arguments)
        print(f"| {arguments[0]} | {time.perf_counter() - start:.1f} | {peak:,.0f} |")


def readers(path):
    print("| Format (parser compared) | Rows | Read and encode, s | Parser alone, s | Ratio |")
    print("|---|--:|--:|--:|--:|")
    for name, (write, parse) in FORMATS.items():
        for rows in (10_000, 100_000):
            write(frame(rows), path)
            ours, theirs = seconds(lambda: encode(read_table(path))), seconds(parse, path)
            print(f"| {name} | {rows:,} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.1f} |")


def commands(path, model):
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
        path, model = Path(scratch, "data"), Path(scratch, "model.json")
        if sys.argv[1:] == ["sparse"]:
            large_sparse(path, model)
        else:
            readers(path)
            commands(path, model)
