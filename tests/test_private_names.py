"""The source uses no private name of another package, which any release may take away."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = ("support", "problems", "formulations", "solvers", "validation", "interface")
DOCUMENTED = {"_asdict", "_replace", "_fields", "_make"}  # A NamedTuple's, underscore and all.


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in DOCUMENTED


def names_defined(tree):
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.Attribute(attr=name, ctx=ast.Store(), value=ast.Name()):
                yield name


def private_uses(tree, ours):
    """Private imports from outside, and private attributes that are none of `ours`."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                paths = [each.name for each in names]
            case ast.ImportFrom(module=module, names=names, level=0):
                paths = [f"{module}.{each.name}" for each in names]
            case (
                ast.Attribute(attr=name)
                | ast.Call(
                    func=ast.Name(id="getattr" | "hasattr"),
                    args=[_, ast.Constant(value=str(name)), *_],
                )
            ) if name not in ours:
                paths = [name]
            case _:
                continue
        for path in paths:
            if not path.startswith("tubefit") and any(map(is_private, path.split("."))):
                yield node.lineno, path


def test_the_source_uses_no_private_name_of_another_package():
    trees = {
        path.relative_to(ROOT): ast.parse(path.read_text("utf-8"))
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*.py")
    }
    assert len(trees) > 100
    ours = {name for tree in trees.values() for name in names_defined(tree)}
    found = [(str(path), *use) for path, tree in trees.items() for use in private_uses(tree, ours)]
    assert found == []


@pytest.mark.parametrize(
    "code",
    [
        "from sklearn.utils import _safe_indexing",
        "from sklearn.svm._base import BaseLibSVM",
        "import scipy._lib.uarray",
        "np._core.multiarray",
        "model._gamma",
        "getattr(model, '_gamma', None)",
    ],
)
def test_each_way_to_a_private_name_is_noticed(code):
    assert len(list(private_uses(ast.parse(code), ours={"_own"}))) == 1
