"""Reads an answer from JSON or from a table, in any form that `check` takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ConfigDict, JsonValue, TypeAdapter

from tubefit.files.cells import listed, quoted
from tubefit.files.columns import Table
from tubefit.files.delimited import read_delimited
from tubefit.problems.arrays import as_array
from tubefit.support.memory import require_memory
from tubefit.support.storage import Vector, blaming

_SPELLINGS = {
    "coef": ("coef", "coefs", "coefficient", "coefficients", "u", "dualcoef"),
    "alpha": ("alpha", "alphas", "a"),
    "alpha_star": ("alphastar", "alpha*", "astar", "a*"),
    "index": ("index", "indices", "svindices", "svindex", "alphaindex", "support"),
    "w": ("w",),
    "fitted": ("fitted", "fittedvalues", "predictions", "prediction", "predicted"),
    "index_base": ("indexbase",),
    "intercept": ("intercept", "bias", "b"),
    "rho": ("rho",),
    "epsilon": ("epsilon", "eps"),
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings}
_SCALARS = ("intercept", "rho", "epsilon", "index_base")
_FORMS = "coef, both alpha and alpha_star, w, or fitted"


@dataclass(frozen=True)
class Coefficients:
    """`arguments` are those of `check`; `ignored` names whatever else the file holds."""

    arguments: dict[str, Any]
    ignored: list[str]


def parse_coefficients(text: str, source: str, mark: str | None = None) -> Coefficients:
    """The answer in a file's text. `mark` is a table's decimal mark, if it is known."""
    if text.lstrip().startswith(("{", "[")):
        found, ignored = _from_json(text, source)
    else:
        found, ignored = _from_table(read_delimited(text, source, None, mark))
    if "rho" in found:
        if "intercept" in found:
            raise ValueError(f"{source} has both an intercept and a rho; keep one")
        found["intercept"] = -found.pop("rho")
    # The least-squares literature calls the merged coefficients alpha.
    if "alpha" in found and found.keys().isdisjoint({"alpha_star", "coef"}):
        found["coef"] = found.pop("alpha")
    # Of several forms, the one that says the most is judged.
    forms = [name for name in ("coef", "alpha", "w", "fitted") if name in found]
    spare: list[str] = [name for name in forms[1:] if name != "alpha"]
    spare += ["index"] if "index" in found and ("coef" not in found or "alpha" in found) else []
    for name in spare:
        del found[name]
    ignored += spare
    vectors = found.keys() - _SCALARS
    if vectors == {"coef", "alpha", "alpha_star"}:
        coef, below, above = found.pop("coef"), found["alpha"], found["alpha_star"]
        if not len(coef) == len(below) == len(above) or (
            np.abs(above - below - coef).max() > 1e-9 * np.abs([above, below]).max()
        ):
            raise ValueError(f"{source} has a coef that is not alpha_star - alpha; keep one form")
    elif vectors not in ({"coef"}, {"coef", "index"}, {"alpha", "alpha_star"}, {"w"}, {"fitted"}):
        names = listed([*found, *ignored]) or "nothing"
        raise ValueError(f"{source} must name {_FORMS}, but it has {names}")
    return Coefficients(found, ignored)


def _sort(names: Sequence[str], source: str) -> tuple[dict[str, int], list[str]]:
    """The position of the name that plays each role, and the names that play none."""
    places: dict[str, int] = {}
    ignored = []
    for place, name in enumerate(names):
        role = _ROLES.get(name.lower().translate(str.maketrans("", "", "_- .")))
        if role is None:
            ignored += [name] if name else []
        elif places.setdefault(role, place) != place:
            twins = f"{quoted(names[places[role]])} and {quoted(name)}"
            raise ValueError(f"{source} has {role} twice, as {twins}")
    return places, ignored


def _from_json(text: str, source: str) -> tuple[dict[str, Any], list[str]]:
    require_memory(30 * len(text), f"reading {source}")
    with blaming(source):
        document: Any = TypeAdapter(JsonValue).validate_json(text)
    entries = document if isinstance(document, dict) else {"coef": document}
    names, values = list(entries), list(entries.values())
    places, ignored = _sort(names, source)
    numbers = TypeAdapter(dict[str, Vector], config=ConfigDict(strict=True, allow_inf_nan=False))
    found: dict[str, Any] = {}
    with blaming(source):
        for role, place in places.items():
            if values[place] is not None:
                checked = numbers.validate_python({role: _flat(values[place])})
                found[role] = as_array(role, checked[role], ndim=1) if checked[role] else []
        for role in found.keys() & _SCALARS:
            if len(found[role]) != 1:
                raise ValueError(f"{role} must be one number")
            found[role] = float(found[role][0])
    return found, ignored


def _flat(value: Any) -> list[Any]:
    """A number, a list, or a matrix of one row or one column, as a list."""
    if not isinstance(value, list):
        return [value]
    if all(isinstance(row, list) and 1 in (len(value), len(row)) for row in value):
        return [entry for row in value for entry in row]
    return value


def _from_table(table: Table) -> tuple[dict[str, Any], list[str]]:
    places, ignored = _sort(table.names, table.source)
    if not table.named and len(table) == 1:
        return {"coef": np.concatenate([_full(table, i) for i in range(len(table.names))])}, []
    # pandas and R put the rows' numbers first, in a column with no name.
    if not places and len([name for name in table.names if name]) == 1:
        places, ignored = {"coef": len(table.names) - 1}, []
    elif not table.named:
        raise ValueError(f"{table.source} has several columns: add a header that names {_FORMS}")
    found: dict[str, Any] = {}
    for role, column in places.items():
        if role not in _SCALARS:
            found[role] = _full(table, column)
            continue
        cells = table.numbers(column)
        distinct = np.unique(cells[~np.isnan(cells)]).tolist()
        if len(distinct) > 1:
            name = quoted(table.names[column])
            raise ValueError(f"{table.source}: column {name} is the {role}, yet its cells differ")
        if distinct:
            found[role] = distinct[0]
    return found, ignored


def _full(table: Table, column: int) -> Any:
    values = table.numbers(column)
    if len(missing := np.flatnonzero(np.isnan(values))):
        raise ValueError(f"{table.place(missing[0], column)}: the value is missing or NaN")
    return values
