"""The other problems that a solver may have solved by mistake, whatever its answer."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy import sparse

from tubefit.problems import (
    MODELS,
    EpsilonWLSSVR,
    Gaussian,
    Linear,
    Polynomial,
    Precomputed,
    Problem,
)
from tubefit.problems.arrays import Floats
from tubefit.problems.kernels import dense
from tubefit.validation.liblinear import with_constant

# Centring fills in a sparse X, so it is tried only up to this many entries.
_MOST_CENTRED = 10**7
_WILD = 1e3

PENALISED = (
    "it treats the intercept as the weight of a constant input, which is penalised like the "
    "others, as LIBLINEAR does; this model's intercept is free"
)


@dataclass(frozen=True, eq=False)
class Suspect:
    """`problem` has the target (y - `centre`) / `spread`, where y is the stated one."""

    problem: Problem
    mistake: str
    message: str
    values: dict[str, float] = field(default_factory=dict)
    centre: float = 0.0
    spread: float = 1.0


def settings(problem: Problem) -> dict[str, float]:
    """C, nu or epsilon, and gamma if the kernel has one."""
    found = {k: v for k, v in problem.hyperparameters.items() if k in ("C", "nu", "epsilon")}
    kernel = problem.kernel
    return found | (
        {"gamma": float(kernel.gamma)} if isinstance(kernel, Gaussian | Polynomial) else {}
    )


def changed(problem: Problem, **changes: Any) -> Iterator[Problem]:
    """The problem with these settings or data, unless that is no valid problem."""
    with suppress(ValueError):
        if "gamma" in changes:
            changes["kernel"] = replace(problem.kernel, gamma=changes.pop("gamma"))  # type: ignore[type-var]
        yield problem.replace(**changes)


def other_value(problem: Problem, name: str, value: float) -> Iterator[Suspect]:
    """The problem with another C, nu, epsilon or gamma."""
    stated, rows = settings(problem)[name], float(problem.sample_weight.sum())
    mistake, message = f"another-{name}", f"it solves the problem for {name} = {value:.6g}"
    why = f"{value / stated:.4g} times the stated" if name == "C" else "not"
    why += f" {stated:.6g}"
    for ratio, how in ((1 / rows, "divided"), (rows, "multiplied")):
        if name == "C" and rows >= 2 and abs(value / stated / ratio - 1) < 0.02:
            mistake = "C-against-C/N"
            why = (
                f"the stated {stated:g} {how} by N = {rows:g}. Here, as in LIBSVM, C is the "
                "cost per sample; the C of the nu-ELR paper's (5) and (7) is N times that"
            )
    for other in changed(problem, **{name: value}):
        yield Suspect(other, mistake, f"{message}, {why}", {name: value})


def best_step(misfit: Callable[[float], float]) -> float:
    """The logarithm of the factor, within about 200, by which a setting is best changed."""
    from scipy.optimize import minimize_scalar

    nearest = min(np.arange(-5.0, 5.1, 0.5), key=misfit)
    return float(minimize_scalar(misfit, bounds=(nearest - 0.5, nearest + 0.5)).x)


def swapped(problem: Problem) -> Iterator[Suspect]:
    for (first, a), (second, b) in combinations(settings(problem).items(), 2):
        values = {first: b, second: a}
        message = (
            f"it solves the problem for {first} = {b:g} and {second} = {a:g}: they are swapped"
        )
        for other in changed(problem, **values) if a != b else ():
            yield Suspect(other, "swapped-parameters", message, values)


def other_intercept(problem: Problem) -> Suspect:
    """The model that is the same but for having an intercept."""
    traits = not problem.has_intercept, problem.squared_loss, problem.nu is None
    kind: Any = next(
        kind
        for kind in MODELS.values()
        if (kind.has_intercept, kind.squared_loss, not hasattr(kind, "total_C")) == traits
    )
    tube = {name: value for name, value in settings(problem).items() if name != "gamma"}
    other = kind(problem.gram, problem.y, sample_weight=problem.cost / problem.C, **tube)
    if problem.has_intercept:
        left_out = "the constraint sum of coef = 0 was left out"
        return Suspect(
            other, "missing-intercept", f"it solves the model without an intercept: {left_out}"
        )
    return Suspect(
        other,
        "unwanted-intercept",
        "it solves the model with a free intercept, whose dual adds the constraint "
        "sum of coef = 0; this model has neither",
    )


def penalised_intercept(problem: Problem) -> Iterator[Suspect]:
    """For a kernel with features: the model without an intercept, with a constant feature added."""
    if problem.has_intercept and (H := problem.gram.features) is not None:
        plain = other_intercept(problem).problem
        for other in changed(plain, X=with_constant(H, 1.0), kernel=Linear()):
            yield Suspect(other, "penalised-intercept", PENALISED)


def ignored_weights(problem: Problem) -> Iterator[Suspect]:
    names = ["sample_weight"] + ["weights"] * isinstance(problem, EpsilonWLSSVR)
    message = "it solves the problem with every row's weight set to 1"
    for other in changed(problem, **dict.fromkeys(names)) if np.ptp(problem.cost) > 0 else ():
        yield Suspect(other, "ignored-weights", message)


def misread_gammas(problem: Problem) -> dict[float, str]:
    """The values that the usual misreadings of gamma come to, each with its reason."""
    if not (gamma := settings(problem).get("gamma")) or not 1e-30 < gamma < 1e30:
        return {}
    scale = Gaussian("scale").bind(problem.gram.X, np.ones(problem.n_samples)).gamma
    readings = {
        1 / problem.X.shape[1]: "that is 1 / inputs, LIBSVM's default",
        float(scale): 'that is scikit-learn\'s default, "scale"',
    }
    if not isinstance(problem.kernel, Gaussian):
        return readings | {1.0: "gamma was left out of (gamma x . x' + coef0)^degree"}
    forms = {
        "exp(-gamma d^2 / 2)": gamma / 2,
        "exp(-2 gamma d^2)": 2 * gamma,
        "exp(-gamma^2 d^2)": gamma**2,
        "exp(-d^2 / gamma)": 1 / gamma,
        "exp(-d^2 / (2 gamma))": 1 / (2 * gamma),
        "exp(-d^2 / gamma^2)": gamma**-2,
        "exp(-d^2 / (2 gamma^2))": gamma**-2 / 2,
    }
    ours = "exp(-gamma d^2), d being the distance"
    readings |= {
        other: f"as if the kernel were {form}, not {ours}" for form, other in forms.items()
    }
    sigma = (2 * gamma) ** -0.5
    return {sigma: "that is the width sigma, where gamma = 1 / (2 sigma^2)"} | readings


def gamma_conventions(problem: Problem) -> Iterator[Suspect]:
    for gamma, why in misread_gammas(problem).items():
        for found in other_value(problem, "gamma", gamma):
            yield replace(found, mistake="gamma-convention", message=f"{found.message}: {why}")


_Scaling = Callable[[Floats], tuple[Floats, Floats]]
_SCALINGS: list[tuple[str, str, _Scaling]] = [
    (
        "standardised",
        "standardised, as R's e1071 and kernlab do unless scale or scaled is FALSE",
        lambda a: (a.mean(axis=0), a.std(axis=0, ddof=min(len(a) - 1, 1))),
    ),
    (
        "standardised",
        "standardised, as scikit-learn's StandardScaler does",
        lambda a: (a.mean(axis=0), a.std(axis=0)),
    ),
    ("min-max-scaled", "scaled to [0, 1]", lambda a: (a.min(axis=0), np.ptp(a, axis=0))),
    (
        "min-max-scaled",
        "scaled to [-1, 1], as svm-scale does",
        lambda a: ((a.min(axis=0) + a.max(axis=0)) / 2, np.ptp(a, axis=0) / 2),
    ),
]


def scaled(problem: Problem, *, inputs: bool) -> Iterator[Suspect]:
    """The problem with y scaled, or with `inputs` the problem with X scaled and perhaps y too."""
    X, y = problem.X, problem.y
    if inputs and isinstance(problem.kernel, Precomputed):
        return
    if inputs and sparse.issparse(X):
        if X.shape[0] * X.shape[1] > _MOST_CENTRED:
            return
        X = dense(X)
    # Scaling by a fill value leaves the other targets all alike, which nearly any answer fits.
    is_tame = problem.dual.largest_target <= _WILD * problem.dual.usual_target
    for mistake, how, scaling in _SCALINGS:
        targets = [_unless_identity(*scaling(y))] * is_tame + [None] * inputs
        bases: Iterable[Problem] = [problem]
        if inputs:
            columns = _unless_identity(*scaling(X))
            bases = changed(problem, X=(X - columns[0]) / columns[1]) if columns else []
        for base, target in product(bases, targets):
            names = " and ".join(["X"] * inputs + ["y"] * bool(target))
            centre, spread = map(float, target or (0, 1))
            for other in changed(base, y=(y - centre) / spread) if names else ():
                message = f"it solves the problem with {names} {how}"
                yield Suspect(other, mistake, message, {}, centre, spread)


def _unless_identity(centre: Floats, spread: Floats) -> tuple[Floats, Floats] | None:
    spread = np.where(spread > 0, spread, 1.0)
    return None if np.allclose(centre, 0) and np.allclose(spread, 1) else (centre, spread)
