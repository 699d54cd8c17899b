"""The JSON form of a kernel, in model files and case files alike."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from tubefit.problems.kernels import KERNELS, Kernel
from tubefit.support.storage import Matrix, Record, Vector


class LinearRecord(Record):
    """K(x, x') = x . x'"""

    name: Literal["linear"]


class GaussianRecord(Record):
    """K(x, x') = exp(-gamma |x - x'|^2)"""

    name: Literal["gaussian"]
    gamma: float


class PolynomialRecord(Record):
    """K(x, x') = (gamma x . x' + coef0)^degree"""

    name: Literal["polynomial"]
    degree: int
    gamma: float
    coef0: float


class RandomFeaturesRecord(Record):
    """K(x, x') = h(x) . h(x'), with h_j(x) = activation(sum_k x_k weights[k][j] + biases[j])"""

    name: Literal["elm"]
    activation: str
    weights: Matrix
    biases: Vector


class PrecomputedRecord(Record):
    """X is the kernel matrix itself."""

    name: Literal["precomputed"]


KernelRecord = Annotated[
    LinearRecord | GaussianRecord | PolynomialRecord | RandomFeaturesRecord | PrecomputedRecord,
    Field(discriminator="name"),
]
_RECORDS: dict[str, type[KernelRecord]] = {
    "linear": LinearRecord,
    "gaussian": GaussianRecord,
    "polynomial": PolynomialRecord,
    "elm": RandomFeaturesRecord,
    "precomputed": PrecomputedRecord,
}


def is_storable(kernel: Kernel) -> bool:
    """Whether a file can state the kernel, as it cannot a user's own function."""
    return kernel.name in _RECORDS


def kernel_to_record(kernel: Kernel) -> KernelRecord:
    """The JSON form of a bound kernel, such as `Problem.kernel`: hidden weights, never a seed."""
    if not is_storable(kernel):
        raise ValueError(
            "a kernel that is a Python function cannot be stored; "
            "give its matrix with the precomputed kernel"
        )
    record = _RECORDS[kernel.name]
    fields = {key: np.asarray(getattr(kernel, key)).tolist() for key in record.model_fields}
    return record(**fields)


def kernel_from_record(record: KernelRecord) -> Kernel:
    return KERNELS[record.name](**{key: value for key, value in record if key != "name"})
