"""The papers' data sets as arrays, and their division into training and test rows."""

import hashlib
import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.preprocessing import MinMaxScaler, minmax_scale

from tubefit.experiments.catalogue import CATALOGUE, Source
from tubefit.files.table import Table, read_table
from tubefit.problems.arrays import Floats, Rows
from tubefit.support.storage import FilePath

__all__ = ["CATALOGUE", "Dataset", "Split", "load", "sinc"]


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    X: Floats
    y: Floats

    def unit(self, *, target: bool = True) -> Dataset:
        """Each input, and the target if asked, scaled to [0, 1] over all the rows."""
        return Dataset(self.name, minmax_scale(self.X), minmax_scale(self.y) if target else self.y)

    def split(self, n_train: int, trial: int, seed: int) -> Split:
        """A random division, which depends on no other data set or trial of the run."""
        random = _generator(self.name, trial, seed)
        rows = random.permutation(len(self.y))
        return Split(self, rows[:n_train], rows[n_train:], trial, int(random.integers(2**31)))


@dataclass(frozen=True, eq=False)
class Split:
    """One trial's training and test rows. `seed` draws its hidden layer and its folds."""

    data: Dataset
    train_rows: Rows
    test_rows: Rows
    trial: int
    seed: int

    @property
    def name(self) -> str:
        return self.data.name

    @property
    def train(self) -> tuple[Floats, Floats]:
        return self.data.X[self.train_rows], self.data.y[self.train_rows]

    @property
    def test(self) -> tuple[Floats, Floats]:
        return self.data.X[self.test_rows], self.data.y[self.test_rows]

    @cached_property
    def digest(self) -> str:
        parts = (*self.train, *self.test, np.int64(self.seed))
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()

    def scaled_by_training(self) -> Split:
        """The training rows' inputs and target in [0, 1], and the test rows mapped likewise."""
        columns = np.column_stack([self.data.X, self.data.y])
        columns = MinMaxScaler().fit(columns[self.train_rows]).transform(columns)
        return replace(self, data=Dataset(self.name, columns[:, :-1], columns[:, -1]))


def load(name: str, data_dir: FilePath | None = None) -> Dataset:
    """A set of the CATALOGUE, encoded as its paper does and unscaled.

    Its original file is read from `data_dir`, or else downloaded once into the user's cache.
    """
    if name not in CATALOGUE:
        raise ValueError(f"name must be one of {', '.join(CATALOGUE)}, got {name!r}")
    source = CATALOGUE[name]
    table = read_table(source.download() if data_dir is None else source.find(data_dir))
    inputs = [i for i, column in enumerate(table.names) if column not in source.drop]
    y = table.numbers(inputs.pop(source.target_column))
    X = np.column_stack([_encoded(table, i, source) for i in inputs])
    if source.drop_incomplete:
        complete = ~np.isnan(X).any(axis=1)
        X, y = X[complete], y[complete]
    return Dataset(name, np.where(np.isnan(X), np.nanmedian(X, axis=0), X), y)


def _encoded(table: Table, column: int, source: Source) -> Floats:
    name = table.names[column]
    if name in source.codes:
        return np.array([source.codes[name][label] for label in table.labels(column)], float)
    if name in source.one_hot:
        levels, codes = np.unique(table.labels(column), return_inverse=True)
        return np.eye(len(levels))[codes]
    return table.numbers(column)


def sinc(name: str, n_train: int, trial: int, seed: int, *, outliers: float) -> Split:
    """sin(z)/z for z in [-10, 10], with x in [0, 1], tested on 1,000 exact values.

    Training targets have noise of standard deviation 0.1, and the share `outliers` of them is
    moved up or down by a further 0.5 to 1.5.
    """
    random = _generator("sinc", trial, seed)
    x = np.append(random.random(n_train), np.linspace(0, 1, 1000))
    y = np.sinc(20 * (x - 0.5) / np.pi)
    y[:n_train] += random.normal(0, 0.1, n_train)
    folds_seed, moved = int(random.integers(2**31)), round(outliers * n_train)
    y[:moved] += random.choice([-1, 1], moved) * random.uniform(0.5, 1.5, moved)
    rows = np.arange(len(x))
    return Split(Dataset(name, x[:, None], y), rows[:n_train], rows[n_train:], trial, folds_seed)


def _generator(name: str, trial: int, seed: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(name.encode()), trial, seed])
