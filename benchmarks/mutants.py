"""Small faults, made systematically: in each declaration, the shared dual and the certificate."""

import ast
import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from types import CodeType
from unittest import mock

import numpy as np

from tubefit.formulations import FORMS
from tubefit.formulations.catalogue import formulation
from tubefit.problems import Certificate, Problem, certificate
from tubefit.problems.dual import Dual

FACTORS = {"negated": -1, "halved": 0.5, "doubled": 2, "zeroed": 0}
RELATIONS = (ast.Eq, ast.LtE, ast.GtE)


@dataclasses.dataclass(frozen=True)
class Mutant:
    """`planted(problem)` is a context that gives the problem, with the fault in place."""

    name: str
    planted: Callable[[Problem], AbstractContextManager[Problem]]
    form: str | None = None


def of_declarations(problem: Problem) -> Iterator[Mutant]:
    for form in FORMS:
        function = formulation(problem, form)
        (tree,) = ast.parse(inspect.getsource(function)).body
        for name, mutated in _mutations(tree, _term_changes, _declaration_changes):
            yield Mutant(f"{form}: {name}", partial(_with_code, function, mutated), form)


def of_shared_dual(problem: Problem) -> Iterator[Mutant]:
    for name, change in _field_changes(problem.dual):
        yield Mutant(f"dual.{name}", partial(_with_dual, change))


def of_certificate_fields(problem: Problem) -> Iterator[Mutant]:
    sample = certificate.certify(problem, np.zeros(problem.n_samples))
    for name, change in _field_changes(sample):
        yield Mutant(f"certificate.{name}", partial(_with_certificates, change))


def of_certificate_code(problem: Problem) -> Iterator[Mutant]:
    for tree in _functions_of(certificate):
        for name, mutated in _mutations(tree, _term_changes):
            yield Mutant(f"{tree.name}: {name}", partial(_with_certificate_code, mutated))


def _mutations(tree, *kinds):
    """Each (description, copy of a function's `tree` with one node changed)."""
    for place, node in enumerate(ast.walk(tree)):
        for description, changed in (change for kind in kinds for change in kind(node, tree)):
            mutated = copy.deepcopy(tree)
            target = list(ast.walk(mutated))[place]
            target.__class__, target.__dict__ = type(changed), vars(copy.deepcopy(changed))
            where = "" if isinstance(node, ast.Call) else f"in `{ast.unparse(node)}`, "
            yield where + description, ast.parse(ast.unparse(mutated))


def _with(node, **fields):
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _scaled(term):
    for name, factor in FACTORS.items():
        yield f"`{ast.unparse(term)}` {name}", ast.BinOp(ast.Constant(factor), ast.Mult(), term)


def _term_changes(node, tree):
    """Each term of a sum, negated, halved, doubled and zeroed."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        for side in ("left", "right"):
            for name, term in _scaled(getattr(node, side)):
                yield name, _with(node, **{side: term})
    elif isinstance(node, ast.AugAssign):
        for name, term in _scaled(node.value):
            yield name, _with(node, value=term)


def _declaration_changes(node, tree):
    """Constraints dropped, turned round and scaled; twins mixed up; weights made even."""
    names = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)}
    match node:
        case ast.Compare(left=left, ops=[relation], comparators=[right]):
            for other in RELATIONS:
                if not isinstance(relation, other):
                    yield f"made {other.__name__}", _with(node, ops=[other()])
            if isinstance(right, ast.Constant):  # Scaling either side of x >= 0 says nothing new.
                for bound in (-0.1, 0.1):
                    yield f"bound {bound}", _with(node, comparators=[ast.Constant(bound)])
            else:
                yield from ((name, _with(node, left=term)) for name, term in _scaled(left))
                yield from ((name, _with(node, comparators=[x])) for name, x in _scaled(right))
        case ast.Call(func=ast.Name(id="Declaration"), args=[_, _, *constraints]):
            for each in constraints:
                kept = [argument for argument in node.args if argument is not each]
                yield f"{each.elts[0].value} dropped", _with(node, args=kept)
        case ast.BinOp(op=ast.Pow()):
            yield "not squared", ast.parse(f"cp.abs({ast.unparse(node.left)})").body[0].value
        case ast.Name(id=name, ctx=ast.Load()):
            twin = name.removesuffix("_star") if name.endswith("_star") else f"{name}_star"
            if twin in names:
                yield f"made {twin} in line {node.lineno}", _with(node, id=twin)
            if name in ("c", "v"):
                even = ast.parse(f"(cp.mean({name}) * (0 * t + 1))").body[0].value
                yield f"made even in line {node.lineno}", even


def _field_changes(record):
    """Each (description, function that gives one field of such a dataclass a wrong value)."""

    def change(name, wrong):
        return lambda each: {name: wrong(getattr(each, name))}

    def scaled(factor, value):
        if isinstance(value, tuple):
            return tuple(factor * each for each in value)
        return float(factor) * value if factor else np.zeros_like(value)[()]

    for field in dataclasses.fields(record):
        name, value = field.name, getattr(record, field.name)
        if isinstance(value, bool):
            yield f"{name} flipped", change(name, lambda value: not value)
        elif value is not None:
            for word, factor in FACTORS.items() if np.any(value) else ():
                yield f"{name} {word}", change(name, partial(scaled, factor))
            if not isinstance(value, tuple):
                yield f"{name} plus 1", change(name, lambda value: value + 1.0)


def _functions_of(module):
    tree = ast.parse(inspect.getsource(module))
    return [node for node in tree.body if isinstance(node, ast.FunctionDef)]


def _code_of(module_tree):
    """The code of the one function that the tree defines."""
    (function,) = module_tree.body
    compiled = compile(module_tree, "<mutant>", "exec")
    return next(
        each
        for each in compiled.co_consts
        if isinstance(each, CodeType) and each.co_name == function.name
    )


@contextmanager
def _with_code(function, mutated, problem):
    original, function.__code__ = function.__code__, _code_of(mutated)
    try:
        yield problem
    finally:
        function.__code__ = original


@contextmanager
def _with_dual(change, problem):
    mutated = copy.copy(problem)
    dual: Dual = problem.dual
    vars(mutated)["dual"] = dataclasses.replace(dual, **change(dual))
    yield mutated


@contextmanager
def _with_certificates(change, problem):
    build = Certificate.__init__

    def build_wrongly(self, *arguments, **fields):
        build(self, *arguments, **fields)
        for name, value in change(self).items():
            setattr(self, name, value)

    with mock.patch.object(Certificate, "__init__", build_wrongly):
        yield problem


@contextmanager
def _with_certificate_code(mutated, problem):
    """Compiled functions run as plain copies, so that no mutant reaches numba's cache."""
    with ExitStack() as stack:
        for name, function in list(vars(certificate).items()):
            if name in _COMPILED:
                source = getattr(function, "py_func", function)
                plain = type(source)(source.__code__, source.__globals__, name, source.__defaults__)
                stack.enter_context(mock.patch.object(certificate, name, plain))
        yield stack.enter_context(
            _with_code(getattr(certificate, mutated.body[0].name), mutated, problem)
        )


_COMPILED = {tree.name for tree in _functions_of(certificate) if tree.decorator_list}
