"""A fitted model with its encoding and scaling, and the JSON file that holds it."""

from dataclasses import dataclass
from os import PathLike
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from tubefit import __version__
from tubefit.files.encoding import Encoding
from tubefit.files.inputs import Missing
from tubefit.files.table import Table, read_table, table_of
from tubefit.problems import Precomputed, Predictor, RandomFeatures
from tubefit.problems.arrays import LARGEST, Floats, as_array
from tubefit.problems.kernels import FeatureKernel
from tubefit.support import storage
from tubefit.support.display import Displayed
from tubefit.support.memory import require_memory
from tubefit.validation.kernel_records import KernelRecord, kernel_from_record, kernel_to_record


class ModelFile(storage.Document):
    """prediction = target_offset + target_scale * (basis(inputs) . weights + intercept)"""

    format: Literal["tubefit-model"] = "tubefit-model"
    version: int = 2
    migrations: ClassVar = {1: dict}  # Version 2 only adds the sparse forms.
    written_by: str
    model: str
    parameters: dict[str, float]
    encoding: Encoding
    target_offset: float
    target_scale: float = Field(gt=0)
    kernel: KernelRecord
    intercept: float
    weights: storage.Vector
    centres: storage.StoredMatrix | None


@dataclass(frozen=True, repr=False, eq=False)
class Model(Displayed):
    """A function from a table's raw columns to the target, in the target's own units.

    `predictor` was fitted to the encoded inputs and to (target - target_offset) / target_scale.
    `parameters` only records how.
    """

    name: str
    parameters: dict[str, float]
    encoding: Encoding
    predictor: Predictor
    target_offset: float = 0.0
    target_scale: float = 1.0

    @property
    def inputs(self) -> list[str]:
        """The names of the columns that `predict` needs."""
        return self.encoding.names

    def predict(self, data: Any, *, missing: Missing = "refuse") -> Floats:
        """One prediction for each row of a data file, a DataFrame or an array of raw values.

        A row with a missing cell or an unseen category is refused, filled in, or for "drop" NaN.
        """
        if isinstance(data, str | PathLike):
            data = read_table(data)
        table = data if isinstance(data, Table) else table_of(data)
        X, rows = self.encoding.transform(table, missing)
        predictions = np.full(len(table), np.nan)
        if len(rows):
            predictions[rows] = self.evaluate(X)
        return predictions

    def evaluate(self, X: Any) -> Floats:
        """The predictions for inputs that are already encoded."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = self.target_offset + self.target_scale * self.predictor.predict(X)
        if not np.isfinite(values).all():
            raise ValueError(f"the prediction for row {np.isfinite(values).argmin() + 1} overflows")
        return values

    def save(self, path: storage.FilePath) -> None:
        """Write the model atomically, as JSON that `load_model` reads back exactly."""
        centres = self.predictor.centres
        arrays = centres, getattr(self.predictor.kernel, "weights", None)
        # Each number is held as a Python float, in a list and its checked copy, and as text.
        require_memory(80 * sum(each.size for each in arrays if each is not None), f"saving {path}")
        document = ModelFile(
            written_by=f"tubefit {__version__}",
            model=self.name,
            parameters=self.parameters,
            encoding=self.encoding,
            target_offset=self.target_offset,
            target_scale=self.target_scale,
            kernel=kernel_to_record(self.predictor.kernel),
            intercept=float(self.predictor.intercept),
            weights=self.predictor.weights.tolist(),
            centres=None if centres is None else storage.matrix_to_record(centres),
        )
        storage.write_document(path, document)

    def _facts(self) -> dict[str, Any]:
        return {
            "model": self.name,
            "kernel": self.predictor.kernel,
            **self.parameters,
            "inputs": self.inputs,
            "target": self.encoding.target,
        }


def load_model(path: storage.FilePath) -> Model:
    """Read a file that `tubefit fit` wrote. It holds only data: loading it runs no code."""
    stored = storage.read_document(path, ModelFile)
    with storage.blaming(path):
        predictor = _predictor(stored)
    scaling = stored.target_offset, stored.target_scale
    return Model(stored.model, stored.parameters, stored.encoding, predictor, *scaling)


def _predictor(stored: ModelFile) -> Predictor:
    """The stored function, once its arrays are known to fit together."""
    kernel, width = kernel_from_record(stored.kernel), stored.encoding.width
    centres, terms = None, width
    if isinstance(kernel, FeatureKernel | Precomputed) != (stored.centres is None):
        raise ValueError(f"centres do not suit the {kernel.name} kernel")
    if isinstance(kernel, RandomFeatures):
        terms = len(kernel.hidden_layer(width)[1])
    elif isinstance(stored.centres, storage.SparseMatrix):
        centres = storage.matrix_from_record(stored.centres)
        terms = centres.shape[0]
        if centres.shape[1] != width or np.abs(centres.data).max(initial=0) > LARGEST:
            raise ValueError(f"the centres must have {width} columns, with values up to {LARGEST}")
    elif stored.centres is not None:
        if any(len(centre) != width for centre in stored.centres):
            raise ValueError(f"each of the centres must have {width} entries, one for each input")
        # A tube that holds every row leaves no support vector.
        centres = as_array("centres", stored.centres, 2) if stored.centres else np.empty((0, width))
        terms = len(centres)
    if len(stored.weights) != terms:
        raise ValueError(f"there are {len(stored.weights)} weights for {terms} terms")
    return Predictor(kernel, width, np.array(stored.weights), stored.intercept, centres)
