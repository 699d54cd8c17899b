"""Each paper's experiments, and running one into a folder."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from tubefit.experiments import lssvr, lssvr_protocol, nu_elr, nu_elr_claims, nu_elr_protocol
from tubefit.experiments.catalogue import CATALOGUE
from tubefit.experiments.measuring import TOLERANCE
from tubefit.experiments.reporting import Report
from tubefit.experiments.runs import Run

Experiment = Callable[[Run], Report | None]


@dataclass(frozen=True)
class Paper:
    names: Collection[str]
    trials: int
    usual: Sequence[Experiment]
    on_request: Sequence[Experiment] = ()

    def datasets(self, wanted: Sequence[str]) -> list[str]:
        """The `wanted` names, or all, in the paper's order. Case, - and _ make no difference."""
        wanted = [name.lower().replace("-", "_") for name in wanted]
        for name in wanted:
            if name not in self.names:
                near = "".join(f" (is it {n}?)" for n in get_close_matches(name, self.names, 1))
                raise ValueError(
                    f"this paper has no data set {name!r}{near}; it has {', '.join(self.names)}"
                )
        return [name for name in self.names if name in wanted or not wanted]

    def experiments(self, only: Sequence[str], extra: Sequence[str]) -> list[Experiment]:
        """The usual experiments, or `only` these, and the `extra` ones."""
        known = {each.__name__: each for each in (*self.usual, *self.on_request)}
        wanted = [*(only or [each.__name__ for each in self.usual]), *extra]
        for name in wanted:
            if name not in known:
                raise ValueError(
                    f"this paper has no experiment {name!r}; it has {', '.join(known)}"
                )
        return [each for name, each in known.items() if name in wanted]


PAPERS = {
    "nu-elr": Paper(
        nu_elr_protocol.N_TRAIN,
        trials=50,
        usual=[nu_elr.rmse, nu_elr.surfaces, nu_elr.activations],
        on_request=[nu_elr.select, nu_elr_claims.fair],
    ),
    "epsilon-lssvr": Paper(lssvr_protocol.N_TRAIN, trials=10, usual=[lssvr.sparsity]),
}


def conduct(experiment: Experiment, run: Run, out: Path, command: str) -> Report | None:
    """Run an experiment and write its files. None if the run has none of its data sets."""
    run = replace(run, outcomes=[])
    report = experiment(run)
    if report is None:
        return None
    counts = run.certification()
    report.findings.append(_certified(counts))
    if counts.uncertified.any():
        report.tables["Fits that are not certified"] = counts[counts.uncertified > 0]
    credits = [
        {"name": name, "target": source.target, "credit": source.credit, "terms": source.terms}
        for name in counts.index
        if (source := CATALOGUE.get(name))
    ]
    if credits:
        report.tables["Data"] = pd.DataFrame(credits).set_index("name")
    report.data[f"{experiment.__name__}-fits.csv"] = counts.reset_index()
    report.write(out / f"{experiment.__name__}.md", command)
    return report


def _certified(counts: pd.DataFrame) -> str:
    fits, short, elm = counts[["fits", "uncertified", "uncertified_elm"]].sum()
    if not short:
        return f"All {fits:,} fits are certified to {TOLERANCE:g}."
    among = f" ({elm:,} are plain ELM, held to its normal equations)" if elm else ""
    return (
        f"{short:,} of {fits:,} fits are NOT certified to {TOLERANCE:g}{among}, with gaps up to "
        f"{counts.worst_gap.max():.1e}. The results include them."
    )
