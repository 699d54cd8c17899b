"""Reads the model files that LIBSVM's svm-train and svm_save_model write."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tubefit.problems import Gaussian, Kernel, Linear, Polynomial, Precomputed
from tubefit.problems.arrays import LARGEST
from tubefit.support.memory import require_memory
from tubefit.validation.support import SupportModel

_MODELS = {"epsilon_svr": "epsilon-svr", "nu_svr": "nu-svr"}
_KEYS = ("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho")
_UNUSED_KEYS = ("label", "probA", "probB", "prob_density_marks", "nr_sv")
_LARGEST_DEGREE = 1000


@dataclass(frozen=True)
class _Header:
    """Each key's line number and text."""

    entries: dict[str, tuple[int, str]]

    def get[Value](self, key: str, convert: Callable[[str], Value]) -> Value:
        if key not in self.entries:
            raise ValueError(f"the header has no {key} line")
        line, text = self.entries[key]
        try:
            return convert(text)
        except ValueError:
            raise ValueError(f"line {line}: {key} cannot be {text!r:.40}") from None


def is_libsvm_model(text: str) -> bool:
    return text.lstrip().startswith("svm_type")


def parse_libsvm_model(text: str, source: str) -> SupportModel:
    """The model in a file's text, or a ValueError that names the line at fault."""
    require_memory(30 * len(text), f"reading {source}")
    try:
        return _parse(text)
    except ValueError as error:
        raise ValueError(f"{source} is not a usable LIBSVM model: {error}") from None


def _parse(text: str) -> SupportModel:
    lines = ((n, line.split()) for n, line in enumerate(text.splitlines(), 1) if line.strip())
    entries: dict[str, tuple[int, str]] = {}
    for line, (key, *values) in lines:
        if key == "SV" and not values:
            break
        if key in entries or key not in _KEYS + _UNUSED_KEYS:
            raise ValueError(f"line {line}: {key!r:.40} is not expected in the header")
        entries[key] = line, " ".join(values)
    else:
        raise ValueError("it ends before the line SV")
    header = _Header(entries)
    kind = header.get("svm_type", str)
    if kind not in _MODELS:
        raise ValueError(f"its svm_type is {kind!r:.40}, not a regression: epsilon_svr or nu_svr")
    kernel, intercept = _kernel(header), -header.get("rho", _number)
    support = [_support_vector(line, words) for line, words in lines]
    if (total := header.get("total_sv", int)) != len(support):
        raise ValueError(f"total_sv is {total!s:.20}, but {len(support)} support vectors follow")
    coef, vectors = [row[0] for row in support], [row[1] for row in support]
    return SupportModel(_MODELS[kind], kernel, coef, vectors, intercept)


def _kernel(header: _Header) -> Kernel:
    match header.get("kernel_type", str):
        case "linear":
            return Linear()
        case "rbf":
            return Gaussian(header.get("gamma", _number))
        case "polynomial":
            degree = header.get("degree", int)
            if degree > _LARGEST_DEGREE:
                raise ValueError(f"its degree is above the limit of {_LARGEST_DEGREE}")
            return Polynomial(degree, header.get("gamma", _number), header.get("coef0", _number))
        case "precomputed":
            return Precomputed()
        case "sigmoid":
            raise ValueError("the sigmoid kernel is indefinite, so no optimum can be certified")
        case other:
            raise ValueError(f"its kernel_type is {other!r:.40}, which LIBSVM does not have")


def _number(text: str) -> float:
    number = float(text)
    if not math.fabs(number) <= LARGEST:
        raise ValueError(text)
    return number


def _support_vector(line: int, words: list[str]) -> tuple[float, dict[int, float]]:
    try:
        pairs = [word.split(":") for word in words[1:]]
        vector = {int(index): _number(value) for index, value in pairs}
        if len(vector) == len(pairs) and min(vector, default=0) >= 0:
            return _number(words[0]), vector
    except ValueError:
        pass
    raise ValueError(
        f"line {line}: expected a finite coefficient, then index:value pairs with each index "
        f"once, got {' '.join(words[:6])!r:.60}"
    )
