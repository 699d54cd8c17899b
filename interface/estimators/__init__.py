"""scikit-learn estimators for every model, and a fast cross-validated search over them."""

from tubefit.estimators.base import Regressor
from tubefit.estimators.elm import ELM, ELR, NuELR, Ridge
from tubefit.estimators.least_squares import (
    LSSVR,
    PLSSVR,
    WLSSVR,
    WPLSSVR,
    EpsilonLSSVR,
    EpsilonWLSSVR,
)
from tubefit.estimators.scaling import Scaled
from tubefit.estimators.search import PathSearchCV
from tubefit.estimators.svr import SVR, NuSVR

MODELS: dict[str, type[Regressor]] = {
    "elm": ELM,
    "elr": ELR,
    "nu-elr": NuELR,
    "ridge": Ridge,
    "epsilon-svr": SVR,
    "nu-svr": NuSVR,
    "lssvr": LSSVR,
    "wlssvr": WLSSVR,
    "epsilon-lssvr": EpsilonLSSVR,
    "epsilon-wlssvr": EpsilonWLSSVR,
    "plssvr": PLSSVR,
    "wplssvr": WPLSSVR,
}

__all__ = [
    "ELM",
    "ELR",
    "LSSVR",
    "MODELS",
    "PLSSVR",
    "SVR",
    "WLSSVR",
    "WPLSSVR",
    "EpsilonLSSVR",
    "EpsilonWLSSVR",
    "NuELR",
    "NuSVR",
    "PathSearchCV",
    "Ridge",
    "Scaled",
]
