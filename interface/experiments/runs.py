"""Runs tasks, keeping each result in a file of its own so that an interrupted run can resume."""

import hashlib
import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from tubefit import __version__
from tubefit.estimators.parallel import run_tasks
from tubefit.experiments.datasets import Dataset, Split
from tubefit.experiments.measuring import Ledger, warm_up
from tubefit.problems import ConvergenceWarning
from tubefit.support.storage import Document, read_document, write_document
from tubefit.support.threads import one_thread

Row = dict[str, Any]
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]


class Outcome(Document):
    """What one task found, and how many of its fits were certified."""

    format: str = "tubefit-experiment"
    version: int = 1
    task: str
    rows: list[dict[str, str | bool | int | float]]
    fits: int
    uncertified: int
    uncertified_elm: int
    worst_gap: float


@dataclass(frozen=True)
class Task:
    """`function(split, ledger, **settings)`, which gives rows of a table."""

    function: Callable[..., list[Row]]
    split: Split
    settings: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def identity(self) -> str:
        """Everything that the result depends on."""
        facts = [__version__, self.function.__name__, self.split.digest, self.settings]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    @property
    def file(self) -> str:
        what = f"{self.function.__name__}-{self.split.name}-{self.split.trial}"
        return f"{what}-{self.identity[:12]}.json"

    def perform(self) -> Outcome:
        ledger = Ledger()
        with warnings.catch_warnings(), one_thread():  # The times are those of this thread.
            warnings.simplefilter("ignore", ConvergenceWarning)  # The ledger counts these fits.
            warm_up()
            rows = self.function(self.split, ledger, **self.settings)
        return Outcome(task=self.identity, rows=rows, **vars(ledger))


@dataclass(frozen=True)
class Run:
    """What to run on, where finished tasks are kept, and what computes the others.

    `data` holds those of the `names` that come from files. The costliest experiments use `repeats`
    splits, and the others `trials`.
    """

    names: Sequence[str]
    data: Mapping[str, Dataset]
    trials: int
    repeats: int
    seed: int
    store: Path
    jobs: int | None = None
    scheduler: str | None = None
    progress: Progress = lambda title, total: nullcontext(lambda: None)
    outcomes: list[tuple[Task, Outcome]] = field(default_factory=list)

    def gather(self, title: str, tasks: Sequence[Task]) -> pd.DataFrame:
        """The rows of all the tasks, in order, each with its data set's `name` and its `trial`."""
        self.store.mkdir(parents=True, exist_ok=True)
        found = {task.identity: outcome for task in tasks if (outcome := self._stored(task))}
        left = [task for task in tasks if task.identity not in found]
        if found:
            title += f" ({len(found):,} of {len(tasks):,} tasks done earlier)"
        with self.progress(title, len(left)) as advance:
            for i, outcome in run_tasks(
                Task.perform, left, jobs=self.jobs, scheduler=self.scheduler
            ):
                write_document(self.store / left[i].file, outcome)
                found[outcome.task] = outcome
                advance()
        self.outcomes.extend((task, found[task.identity]) for task in tasks)
        return pd.DataFrame(
            {"name": task.split.name, "trial": task.split.trial, **row}
            for task in tasks
            for row in found[task.identity].rows
        )

    def _stored(self, task: Task) -> Outcome | None:
        try:
            outcome = read_document(self.store / task.file, Outcome)
        except FileNotFoundError:
            return None
        except ValueError as error:
            warnings.warn(f"{error}; computing it again", stacklevel=2)
            return None
        return outcome if outcome.task == task.identity else None

    def certification(self) -> pd.DataFrame:
        """For each data set, the fits behind all that was gathered."""
        counts = pd.DataFrame(
            {"name": task.split.name, **dict(outcome)} for task, outcome in self.outcomes
        )
        totals = {"fits": "sum", "uncertified": "sum", "uncertified_elm": "sum", "worst_gap": "max"}
        return counts.groupby("name", sort=False).agg(totals)
