"""A saved model predicts exactly as before, and a damaged one is refused by name."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import KERNELS, wavy
from scipy import sparse

from tubefit import load_model
from tubefit.files.encoding import encode
from tubefit.files.table import table_of
from tubefit.training.fitting import train

STORED = Path(__file__).parents[1] / "stored" / "model-v1.json"
NEW = pd.DataFrame({"size": [1.5, 4.0], "town": ["Oslo", "Bern"], "sold": ["2024-01-05"] * 2})


def trained(kernel, **given):
    X, y = wavy()
    return train("epsilon-svr", encode(table_of(np.column_stack([X, y]))), kernel, **given)[0]


@pytest.mark.parametrize("epsilon", [0.05, 100.0], ids=["narrow tube", "no support vector"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_loaded_model_predicts_the_same_bits(tmp_path, kernel, epsilon):
    model, X = trained(KERNELS[kernel], epsilon=epsilon), wavy(seed=1)[0]
    model.save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").predict(X).tobytes() == model.predict(X).tobytes()


def test_the_stored_version_1_file_predicts_by_its_documented_formula():
    stored = json.loads(STORED.read_text())
    size, town, sold = stored["encoding"]["inputs"]
    expected = []
    for value, label in zip(NEW["size"], NEW["town"], strict=True):
        x = [(value - size["low"]) / size["span"], *(label == c for c in town["categories"])]
        x.append((19727 - sold["low"]) / sold["span"])
        basis = np.exp(
            -stored["kernel"]["gamma"] * np.square(np.subtract(stored["centres"], x)).sum(1)
        )
        f = basis @ stored["weights"] + stored["intercept"]
        expected.append(stored["target_offset"] + stored["target_scale"] * f)
    assert load_model(STORED).predict(NEW) == pytest.approx(expected, rel=1e-12)


RELEASED = STORED.with_name("models-v1")


@pytest.mark.parametrize("entry", json.loads((RELEASED / "predictions.json").read_text()))
def test_a_version_1_model_predicts_what_it_did_then_and_after_saving_again(tmp_path, entry):
    old = load_model(RELEASED / entry["model"])
    old.save(tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text())["version"] == 2
    for model in (old, load_model(tmp_path / "model.json")):
        found = model.predict(RELEASED / entry["data"], missing="fill")
        assert found == pytest.approx(entry["predictions"], rel=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3, "novelty": 1}, "written by a newer tubefit"),
        ({"version": "1"}, "is damaged: version"),
        ({"format": "tubefit-case"}, "not a tubefit-model file: it is 'tubefit-case'"),
        ({"weights": [1.0]}, "is damaged: there are 1 weights"),
        ({"intercept": float("nan")}, "is damaged: intercept"),
        ({"centres": None}, "is damaged: centres"),
    ],
)
def test_a_changed_file_is_refused_with_the_cause(tmp_path, change, message):
    (tmp_path / "model.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        load_model(tmp_path / "model.json")


@pytest.mark.parametrize(
    "content", [b"", b"\x80\x04K\x01.", b"a,b\n1,2\n", b"{}", b'{"a":' * 10**5]
)
def test_a_foreign_file_is_refused(tmp_path, content):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(ValueError, match=r"model.json is (not a tubefit-model|damaged)"):
        load_model(tmp_path / "model.json")


def mutations(node):
    """The JSON value with one part removed or replaced, for every part and many replacements."""
    yield from (None, True, -1, 0, 10**12, 10**400, 1e308, "x", [], [[]], [1.0], {})
    if isinstance(node, dict):
        for key, child in node.items():
            yield {other: value for other, value in node.items() if other != key}
            yield from (node | {key: changed} for changed in mutations(child))
    elif isinstance(node, list) and node:
        yield from (node[1:], node * 2)
        yield from ([changed, *node[1:]] for changed in mutations(node[0]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kernel", ["stored", "elm", "polynomial", "sparse"])
def test_any_damage_is_refused_or_harmless(tmp_path, kernel):
    path, rows = tmp_path / "model.json", NEW if kernel == "stored" else wavy(2)[0]
    if kernel == "sparse":
        rows = sparse.eye_array(6, 5)
        dataset = encode(table_of(sparse.hstack([rows, sparse.eye_array(6, 1)])))
        train("nu-svr", dataset, KERNELS["gaussian"])[0].save(path)
    else:
        (load_model(STORED) if kernel == "stored" else trained(KERNELS[kernel])).save(path)
    whole = path.read_text()
    cuts = [whole[:length] for length in range(0, len(whole) - 1, len(whole) // 30)]
    for content in [*cuts, *map(json.dumps, mutations(json.loads(whole)))]:
        path.write_text(content)
        model = None
        try:
            model = load_model(path)
            sound = np.isfinite(model.predict(rows)).all()
        except ValueError as error:
            sound = "\n" not in str(error) and (
                model or "model.json is" in str(error) or "newer" in str(error)
            )
        assert sound, content
