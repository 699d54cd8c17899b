"""`Case.recheck` and `--recheck` find every false statement in a case."""

import json
import sys
from copy import deepcopy
from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cache, reduce
from operator import getitem

import numpy as np
import pytest
from samples import make, toy, wavy
from scipy import sparse

import tubefit
from tubefit import problems
from tubefit.validation import proof
from tubefit.validation.case_format import CaseDocument

X, Y = wavy(5, inputs=2)
PROBLEMS = {
    "elm": lambda: make("nu-elr", X, Y, kernel=problems.RandomFeatures(n_hidden=3), nu=0.7),
    "weighted": lambda: make("epsilon-wlssvr", X, Y, kernel=problems.Polynomial(degree=2)),
    "ridge": lambda: make("ridge", sparse.csr_array(X * (X > 0.3)), Y, kernel=problems.Gaussian()),
    "loose coef": lambda: make(
        "epsilon-svr", [[0], [0], [1]], [1, 1, 0], kernel=problems.Linear(), C=0.5
    ),
    "loose tube": lambda: make(
        "nu-svr", 2 * np.eye(4), [0, 1, 3, 10], kernel=problems.Precomputed(), C=0.1
    ),
}
# What says nothing about the problem or its solution. Any field that is not here must be verified.
LABELS = ("format", "version", "name", "tags", "notes", "versions", "solution.method")
OTHER_WORDS = {
    "nu-elr": "nu-svr",
    "nu-svr": "nu-elr",
    "epsilon-svr": "elr",
    "ridge": "epsilon-lssvr",
    "sigmoid": "sin",
    "precomputed": "linear",
}


@cache
def text_of(name, prove=True):
    return tubefit.make_case(PROBLEMS[name](), prove=prove).document.model_dump_json()


def fields(node, path=()):
    for key, value in node.items():
        if isinstance(value, dict):
            yield from fields(value, (*path, key))
        else:
            yield (*path, key), value


def corruptions(value, whole):
    """Wrong values of the same type: of the `whole` of a list at once, or of each entry in turn."""
    match value:
        case None:
            return []
        case bool():
            return [not value]
        case int():
            return [value + 1]
        case float():
            return [value + sign * 1e-3 * max(abs(value), 1) for sign in (1, -1)]
        case str() if value.replace(".", "").isdigit():
            return list(map(str, corruptions(float(value), whole)))
        case str():
            return [OTHER_WORDS.get(value, f"not {value}")]
        case list() if whole:
            return [[corruptions(entry, whole)[0] for entry in value]]
        case list():
            return [
                [*value[:i], wrong, *value[i + 1 :]]
                for i, entry in enumerate(value)
                for wrong in corruptions(entry, whole)
            ]
    raise TypeError(f"say how to corrupt {value!r}")


@pytest.fixture
def edited(tmp_path):
    """The file of a case with some fields changed, each given by its dotted name."""

    def edit(text, changes):
        content = json.loads(text)
        for name, value in changes.items():
            *parents, key = name.split(".")
            reduce(getitem, parents, content)[key] = deepcopy(value)
        (tmp_path / "case.json").write_text(json.dumps(content))
        return tmp_path / "case.json"

    return edit


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_field_is_verified(name, edited):
    text = text_of(name)
    assert tubefit.load_case(edited(text, {})).recheck() == []
    for path, value in fields(json.loads(text)):
        field = ".".join(path)
        if field in LABELS or path[0] in LABELS:
            continue
        if (name, field) == ("loose tube", "solution.epsilon"):
            continue  # Its neighbours are optimal too.
        # A changed input is not itself false: what was derived from it is.
        is_input = path[0] == "problem" or path[:2] == ("held_out", "X")
        for wrong in corruptions(value, whole=is_input):
            try:
                case = tubefit.load_case(edited(text, {field: wrong}))
            except ValueError:
                assert is_input, field
                continue
            faults = " ".join(case.recheck(prove=False))
            assert faults if is_input else field in faults, (field, wrong, faults)


def test_the_corrupted_cases_fill_in_every_field_of_the_format():
    schema = CaseDocument.model_json_schema()
    records = [schema, *schema["$defs"].values()]
    filled = [
        {key for key, value in record.items() if value is not None}
        for name in PROBLEMS
        for record in objects(json.loads(text_of(name)))
    ]
    for record in records:
        keys = set(record["properties"])
        assert set().union(*(some for some in filled if some <= keys)) == keys, record["title"]


def objects(node):
    yield node
    for value in node.values():
        if isinstance(value, dict):
            yield from objects(value)


@pytest.mark.parametrize(
    ("name", "changes", "named"),
    [
        (
            "weighted",
            {"bounds.lower": "0", "bounds.upper": "0", "solution.objective": 12345},
            ["bounds.lower", "bounds.upper", "solution.objective"],
        ),
        ("weighted", {"solution.gap": 0.5}, ["solution.gap"]),
        ("weighted", {"solution.intercept": 1e100}, ["solution.intercept"]),
        ("loose coef", {"unique.coef": True, "intervals.coef": None}, ["unique.coef"]),
        ("loose coef", {"intervals.coef": None}, ["intervals.coef"]),
        ("ridge", {"unique.coef": None}, ["unique.coef"]),
        (
            "loose tube",
            {"unique.intercept": True, "unique.fitted": True, "intervals.intercept": [3.5, 3.5]},
            ["unique.intercept", "unique.fitted", "intervals.intercept"],
        ),
    ],
)
def test_the_command_exits_1_and_names_the_fields(name, changes, named, edited, cli):
    run = cli("reference", edited(text_of(name), changes), "--recheck")
    assert run.status == 1
    assert [field for field in named if f"wrong         {field}" not in run.out] == []


def shifted(text, share):
    """Both bounds moved by this share, far too little for doubles to show."""
    bounds = json.loads(text)["bounds"]
    with localcontext(prec=50):
        return {
            f"bounds.{key}": str(Decimal(bounds[key]) * (1 + Decimal(share)))
            for key in ("lower", "upper")
        }


@pytest.mark.parametrize(
    ("share", "field"), [("1e-28", "bounds.lower"), ("-1e-28", "bounds.upper")]
)
def test_the_proof_is_made_again(share, field, edited, cli, monkeypatch):
    path = edited(text_of("elm"), shifted(text_of("elm"), share))
    run = cli("reference", path, "--recheck", "--json")
    (fault,) = json.loads(run.out)["faults"]
    assert (run.status, fault.split()[0]) == (1, field)

    assert not json.loads(cli("reference", path, "--recheck", "--no-prove", "--json").out)[
        "proof_ran"
    ]
    monkeypatch.setitem(sys.modules, "flint", None)
    run = cli("reference", path, "--recheck")
    assert run.status == 0
    assert "checked only in floating point" in run.out
    assert "'proofs' extra" in cli("reference", path, "--recheck", "--prove").err


def test_a_proof_cannot_be_claimed_for_a_double(edited):
    text = text_of("weighted", prove=False)
    objective = repr(json.loads(text)["solution"]["objective"])
    bounds = {"bounds.lower": objective, "bounds.upper": objective}
    assert tubefit.load_case(edited(text, bounds)).recheck() == []
    assert tubefit.load_case(edited(text, bounds | {"bounds.proved": True})).recheck()


def test_a_proof_that_falls_short_confirms_nothing(edited, monkeypatch):
    case = tubefit.load_case(edited(text_of("ridge"), {}))
    wide = replace(tubefit.prove(case.problem), lower=Fraction(0))
    monkeypatch.setattr(proof, "prove", lambda *arguments: wide)
    assert case.recheck() == ["bounds.proved is true, but a new proof reached only 1.0e+00"]


def test_a_wild_target_hides_no_wrong_prediction(edited):
    X, y = toy()
    y[0] = 1e12
    case = tubefit.make_case(problems.EpsilonSVR(X, y))
    assert case.recheck() == []
    wrong = {
        "solution.fitted": [value + 1e-4 for value in case.solution.fitted],
        "held_out.predictions": (case.held_out.predictions + 1e-4).tolist(),
        "intervals.intercept": [end + 1e-4 for end in case.intervals.intercept],
    }
    faults = tubefit.load_case(edited(case.document.model_dump_json(), wrong)).recheck()
    assert [fault.split("[")[0] for fault in faults] == list(wrong)
