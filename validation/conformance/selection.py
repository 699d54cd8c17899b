"""Choosing what to ask a solver: stored cases, or random problems."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from tubefit.problems import KERNELS, MODELS, Problem
from tubefit.support.storage import FilePath
from tubefit.validation.case import Case, load_case
from tubefit.validation.conformance.protocol import NEWER_MODELS
from tubefit.validation.conformance.recipes import RANDOM_TAGS, make_problem, random_recipe, stream

ASSETS = Path(__file__).parents[1] / "assets"
SUITE = ASSETS / "cases"

# The rarest mix of tags that is possible fits about one recipe in a thousand.
_MOST_RECIPES_TRIED = 20_000


@dataclass(frozen=True, eq=False)
class Draw:
    """A problem with no stored solution. Its duality gap alone judges an answer."""

    name: str
    problem: Problem
    tags: list[str]


def cases(
    *tags: str,
    without: Iterable[str] = (),
    including: Iterable[str] = (),
    name: str = "*",
    source: FilePath | None = None,
) -> list[Case]:
    """The cases with all of `tags`, none of `without`, and a name that fits the pattern `name`.

    `source` is a case file or a folder of them. Its model and its kernel count as a case's tags.
    The shipped ridge cases come only if `tags`, `including` or `name` names that model.
    """
    path = Path(source or SUITE)
    found = [load_case(file) for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])]
    labels = [{*case.tags, case.problem.name, case.problem.kernel.name} for case in found]
    unwanted, unasked = _as_set(without), _unasked(including, *tags, name.partition(".")[0])
    if found:
        _require_known({*tags, *unwanted}, set().union(*labels), "case")
    if source is None:
        unwanted |= unasked
    chosen = [
        case
        for case, its in zip(found, labels, strict=True)
        if its.issuperset(tags) and its.isdisjoint(unwanted) and fnmatchcase(case.name, name)
    ]
    if not chosen:
        raise ValueError(f"none of the {len(found)} cases in {path} fits these tags and name")
    return chosen


def draws(
    count: int, seed: int, tags: Iterable[str], without: Iterable[str], including: Iterable[str]
) -> Iterator[Draw]:
    """`count` random problems, chosen by their tags as cases are."""
    wanted, unwanted = _as_set(tags), _as_set(without)
    kernels = set(KERNELS) - {"precomputed"}
    _require_known(wanted | unwanted, {*MODELS, *kernels, *RANDOM_TAGS}, "random problem")
    unwanted |= _unasked(including, *wanted)
    models = [model for model in MODELS if model in wanted] or list(MODELS)
    for number in range(count):
        random = stream(f"{seed}/{number}")
        for _ in range(_MOST_RECIPES_TRIED):
            model, recipe = models[random.randint(len(models))], random_recipe(random)
            its = {model, recipe.kernel_name, *recipe.tags.split()}
            if its.issuperset(wanted) and its.isdisjoint(unwanted):
                break
        else:
            raise ValueError("no random problem fits these tags")
        problem = make_problem(model, recipe, random)
        yield Draw(f"{model}.seed-{seed}-{number}", problem, recipe.tags.split())


def _as_set(tags: Iterable[str]) -> set[str]:
    return {tags} if isinstance(tags, str) else set(tags)


def _require_known(tags: set[str], known: set[str], kind: str) -> None:
    if unknown := tags - known:
        raise ValueError(f"no {kind} is tagged {min(unknown)!r}; the tags are {sorted(known)}")


def _unasked(including: Iterable[str], *named: str) -> set[str]:
    """A solver that has never heard of a model may take it for another, so it must ask for it."""
    included = _as_set(including)
    if unknown := included - set(MODELS):
        raise ValueError(
            f"the model to include must be one of {NEWER_MODELS}, got {min(unknown)!r}"
        )
    return set(NEWER_MODELS) - included - set(named)
