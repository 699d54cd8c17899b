"""The cases of everyday.py. Half of them are wide or sparse."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from harness import raw
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.preprocessing import OneHotEncoder, normalize, scale

Data = tuple[Any, Any]


def standardised(name: str, rows: int) -> Data:
    X, y = raw(name, rows)
    return scale(X), scale(y)


def _target(X: Any, random: np.random.Generator) -> Any:
    """A bent function of two directions, with noise."""
    first, second = scale(X @ random.standard_normal((X.shape[1], 2))).T
    return scale(first + np.sin(2 * second) + 0.3 * random.standard_normal(len(first)))


def normal(rows: int, inputs: int, dtype: type = np.float64) -> Data:
    random = np.random.default_rng(rows + inputs)
    X = random.standard_normal((rows, inputs))
    return X.astype(dtype), _target(X, random)


def embeddings(rows: int, inputs: int, dtype: type = np.float64) -> Data:
    """Unit vectors off the origin whose spectrum decays, as a language model's do."""
    random = np.random.default_rng(rows + inputs)
    directions = random.standard_normal((inputs, inputs)) / np.sqrt(1 + np.arange(inputs))[:, None]
    X = normalize((random.standard_normal((rows, inputs)) + 0.5) @ directions)
    return X.astype(dtype), _target(X, random)


def digits() -> Data:
    X, y = load_digits(return_X_y=True)
    return X, y.astype(float)


def scattered(rows: int, inputs: int, share: float) -> Data:
    random = np.random.default_rng(rows + inputs)
    X = sparse.random(rows, inputs, share, format="csr", random_state=random)
    return X, _target(X, random)


def words(rows: int, vocabulary: int, length: int) -> Data:
    """tf-idf of documents whose words follow Zipf's law."""
    from sklearn.feature_extraction.text import TfidfTransformer

    random = np.random.default_rng(rows + vocabulary)
    tokens = (vocabulary ** random.random(rows * length)).astype(np.int32) - 1
    documents = np.arange(rows, dtype=np.int32).repeat(length)
    counts = sparse.csr_matrix((np.ones(len(tokens)), (documents, tokens)), (rows, vocabulary))
    X = TfidfTransformer().fit_transform(counts)
    return X, _target(X, random)


def one_hot(rows: int, columns: int, levels: int, keep_sparse: bool = False) -> Data:
    random = np.random.default_rng(rows + levels)
    categories = (levels * random.random((rows, columns)) ** 2).astype(int)
    X = OneHotEncoder(sparse_output=keep_sparse).fit_transform(categories)
    return X, _target(X, random)


def tied(rows: int, inputs: int) -> Data:
    """Answers on a scale of five, and a target on one too."""
    random = np.random.default_rng(rows + inputs)
    X = random.integers(1, 6, (rows, inputs)).astype(float)
    return X, (_target(X, random) + 3).round().clip(1, 5)


@dataclass(frozen=True)
class Case:
    kind: str
    source: Callable[..., Data]
    arguments: tuple[Any, ...]
    kernel: str
    model: str
    unseen: bool

    @property
    def name(self) -> str:
        words = (getattr(word, "__name__", word) for word in (self.source, *self.arguments))
        return f"{self.model} {self.kernel}, {' '.join(map(str, words))}"

    def data(self) -> Data:
        return _made(self.source, self.arguments)


@cache
def _made(source: Callable[..., Data], arguments: tuple[Any, ...]) -> Data:
    return source(*arguments)


# The last of every three is unseen.
_TRIPLES: list[tuple[Any, ...]] = [
    ("standardised", standardised, ("concrete", 1030), "rbf", "SVR"),
    ("standardised", standardised, ("cpusmall", 6000), "rbf", "SVR"),
    ("standardised", standardised, ("space_ga", 3107), "rbf", "NuSVR"),
    ("standardised", standardised, ("abalone", 4177), "linear", "SVR"),
    ("standardised", standardised, ("mg", 1385), "poly", "SVR"),
    ("standardised", standardised, ("quake", 2178), "poly", "NuSVR"),
    ("raw", raw, ("housing", 506), "rbf", "SVR"),
    ("raw", raw, ("abalone", 4177), "rbf", "NuSVR"),
    ("raw", raw, ("cpusmall", 3000), "rbf", "SVR"),
    ("one-hot", one_hot, (2000, 6, 6), "rbf", "SVR"),
    ("one-hot", one_hot, (1500, 4, 8), "linear", "NuSVR"),
    ("one-hot", one_hot, (3000, 3, 10), "rbf", "NuSVR"),
    ("tied", tied, (3000, 3), "rbf", "SVR"),
    ("tied", tied, (1500, 6), "poly", "SVR"),
    ("tied", tied, (2000, 2), "rbf", "NuSVR"),
    ("tiny", standardised, ("baskball", 96), "rbf", "SVR"),
    ("tiny", standardised, ("bolts", 40), "linear", "SVR"),
    ("tiny", standardised, ("lowbwt", 189), "rbf", "NuSVR"),
    ("wide", digits, (), "rbf", "SVR"),
    ("wide", normal, (3000, 500), "rbf", "SVR"),
    ("wide", normal, (1000, 2000), "rbf", "NuSVR"),
    ("wide", normal, (3000, 100), "poly", "SVR"),
    ("wide", embeddings, (2000, 384), "linear", "SVR"),
    ("wide", embeddings, (5000, 128), "rbf", "SVR"),
    ("wide", normal, (4000, 768), "rbf", "SVR"),
    ("wide", normal, (600, 1500), "linear", "SVR"),
    ("wide", normal, (1500, 200), "linear", "NuSVR"),
    ("float32", normal, (4000, 768, np.float32), "rbf", "SVR"),
    ("float32", embeddings, (2000, 384, np.float32), "rbf", "NuSVR"),
    ("float32", embeddings, (3000, 1024, np.float32), "poly", "SVR"),
    ("sparse", scattered, (4000, 20000, 0.002), "rbf", "SVR"),
    ("sparse", scattered, (4000, 20000, 0.002), "linear", "SVR"),
    ("sparse", words, (3000, 30000, 120), "rbf", "SVR"),
    ("sparse", scattered, (6000, 3000, 0.01), "rbf", "SVR"),
    ("sparse", words, (2000, 10000, 60), "linear", "NuSVR"),
    ("sparse", one_hot, (4000, 12, 100, True), "poly", "SVR"),
]
CASES = [Case(*case, unseen=place % 3 == 2) for place, case in enumerate(_TRIPLES)]
