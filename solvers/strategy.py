"""Which steps each method takes, and in what order."""

from typing import NoReturn

import numpy as np

from tubefit.problems.kernels.gram import FeatureGram, StoredGram
from tubefit.solvers.block import BlockSteps
from tubefit.solvers.cache import WholeGram, can_store
from tubefit.solvers.finish import finish, leap
from tubefit.solvers.last_digits import seek_last_digits
from tubefit.solvers.point import Point
from tubefit.solvers.rounds import LARGE_FACE, SMALL_SQUARED_FACE, pivot_rounds, smo_while_it_pays
from tubefit.solvers.run import Run
from tubefit.solvers.start import ColdStart
from tubefit.solvers.working_set import WorkingSet, most_free_rows

_MAX_TEXTBOOK_ROWS = 2000
_MANY_ROWS = 1500  # Beyond this, moving them one or two at a time is slow.


def textbook(run: Run) -> NoReturn:
    """Single pivots on all the rows, in the order of the nu-ELR paper's (19)-(22)."""
    if run.problem.n_samples > _MAX_TEXTBOOK_ROWS:
        raise ValueError(
            f'method="textbook" takes at most {_MAX_TEXTBOOK_ROWS:,} rows, as it moves one at a '
            f'time; use "active-set" for {run.problem.n_samples:,}'
        )
    pivot_rounds(run, WorkingSet(run), textbook=True)
    seek_last_digits(run)


def active_set(run: Run) -> NoReturn:
    """Block steps while many rows change, and then single pivots."""
    if run.point.coef.any():
        block = BlockSteps(run, run.problem.dual, run.point)
        block.start_at_point()
    else:
        if _constant_may_fit(run):
            run.offer()
        block = ColdStart(run).begin()
    finish(run, block)


def auto(run: Run) -> NoReturn:
    """Come close by block steps if the kernel has low rank, and otherwise by SMO; then pivot."""
    dual = run.problem.dual
    if dual.squared and dual.epsilon == 0:
        active_set(run)
    if not np.count_nonzero(run.point.coef) and not _constant_may_fit(run):
        _open(run)
    chosen = WorkingSet(run, None if np.count_nonzero(run.point.coef) else (0.0, dual.epsilon))
    if not isinstance(run.point.gram, FeatureGram):
        chosen = smo_while_it_pays(run, chosen)
        if _may_leap(run, chosen) and leap(run, chosen):
            chosen = WorkingSet(run)
    elif chosen.n_violating > _MANY_ROWS:
        active_set(run)
    if dual.squared:
        if chosen.n_free <= SMALL_SQUARED_FACE:
            pivot_rounds(run, chosen, max_support=SMALL_SQUARED_FACE)
        active_set(run)
    if chosen.n_free > most_free_rows(run.memory):
        active_set(run)
    pivot_rounds(run, chosen)
    seek_last_digits(run)


def _open(run: Run) -> None:
    """The shortcuts from u = 0. Any of them may solve the problem."""
    gram = run.point.gram
    if isinstance(gram, StoredGram) and len(gram) <= _MANY_ROWS:
        return
    if isinstance(gram, FeatureGram):
        start = ColdStart(run)
        if not (can_store(gram, run.memory) and start.has_features_of_high_rank()):
            finish(run, start.begin())
        run.point = Point(WholeGram(gram))
    elif run.problem.dual.tube_holds_most_rows():
        if not isinstance(gram, StoredGram):  # A handful of support vectors may be all there are.
            pivot_rounds(run, WorkingSet(run), max_support=30)
    elif len(gram) > _MANY_ROWS:
        start = ColdStart(run)
        if start.expects_many_support_vectors() and start.has_low_rank():
            finish(run, start.begin())


def _may_leap(run: Run, chosen: WorkingSet) -> bool:
    """Whether the face is nearly right, and probably well conditioned or too large to pivot on."""
    free = chosen.n_free
    if not 100 < free <= most_free_rows(run.memory):
        return False
    smo_was_quick = 0 < run.iterations <= (2.5 + free / 150) * free
    if smo_was_quick or run.problem.dual.squared:
        return chosen.n_violating <= 2 + free / 20
    return free > LARGE_FACE and chosen.n_violating <= 3


def _constant_may_fit(run: Run) -> bool:
    return run.spread <= 2 * run.problem.dual.epsilon
