"""Reads the model files that LIBLINEAR's train and save_model write."""

import numpy as np

from tubefit.problems.arrays import as_array
from tubefit.support.memory import require_memory
from tubefit.validation.liblinear import LinearModel

_SQUARED_LOSS = {"L2R_L2LOSS_SVR": True, "L2R_L2LOSS_SVR_DUAL": True, "L2R_L1LOSS_SVR_DUAL": False}


def is_liblinear_model(text: str) -> bool:
    return text.lstrip().startswith("solver_type")


def parse_liblinear_model(text: str, source: str) -> LinearModel:
    """The model in a file's text, or a ValueError that says what is wrong with it."""
    require_memory(30 * len(text), f"reading {source}")
    try:
        return _parse(text.split())
    except ValueError as error:
        raise ValueError(f"{source} is not a usable LIBLINEAR model: {error!s:.200}") from None


def _parse(words: list[str]) -> LinearModel:
    if (solver := " ".join(words[1:2])) not in _SQUARED_LOSS:
        raise ValueError(f"its solver_type is {solver!r:.40}, not a regression: -s 11, 12 or 13")
    if "w" not in words:
        raise ValueError("it ends before the line w")
    end = words.index("w")
    header = dict(zip(words[:end:2], words[1:end:2], strict=False))
    if missing := {"nr_feature", "bias"} - header.keys():
        raise ValueError(f"the header has no {min(missing)} line")
    bias = float(as_array("bias", [float(header["bias"])], ndim=1)[0])
    expected, weights = int(header["nr_feature"]) + (bias >= 0), words[end + 1 :]
    if len(weights) != expected:
        raise ValueError(f"its header promises {expected!s:.20} weights, but {len(weights)} follow")
    w = as_array("w", np.array([float(word) for word in weights]), ndim=1)
    return LinearModel(_SQUARED_LOSS[solver], w, bias if bias >= 0 else None)
