"""The models that have a lesson. They differ in three ways: intercept, free width and loss."""

from typing import NamedTuple


class Model(NamedTuple):
    title: str
    idea: str
    """What its lesson adds to the ones before it."""
    intercept: bool = False
    free_tube: bool = False
    squared: bool = False
    weighted: bool = False

    @property
    def cost(self) -> str:
        """Row i's cost, as one factor."""
        return "(C vᵢ)" if self.weighted else "C"


MODELS = {
    "elr": Model("ELR", "A tube in which errors are free"),
    "nu-elr": Model("nu-ELR", "A tube that chooses its own width", free_tube=True),
    "epsilon-svr": Model("epsilon-SVR", "An intercept", intercept=True),
    "nu-svr": Model("nu-SVR", "An intercept and a free width", intercept=True, free_tube=True),
    "epsilon-lssvr": Model("epsilon-LSSVR", "A squared loss", intercept=True, squared=True),
    "epsilon-wlssvr": Model(
        "epsilon-WLSSVR", "Weights against outliers", intercept=True, squared=True, weighted=True
    ),
}
