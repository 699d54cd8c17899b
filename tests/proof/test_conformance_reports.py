"""Wrong answers fail, and the report says why."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from shipped_cases import BUGS, NAMED, PAIR, SMALL, statuses, stored

import tubefit
from tubefit import conformance, problems
from tubefit.validation.conformance.grading import grade


@pytest.mark.parametrize(("solver", "tag"), BUGS.values(), ids=BUGS)
def test_planted_bugs_fail(solver, tag):
    chosen = [case for case in SMALL if tag in case.tags and case.problem.name == "nu-svr"]
    with_a_tube = [case for case in chosen if case.solution.epsilon > 0]
    results = conformance.run(solver, with_a_tube[:3], time_limit=None)
    assert statuses(results) == ["wrong"] * 3
    assert not results


def test_failures_of_one_kind_are_printed_together():
    chosen = conformance.cases("ordinary", "nu-svr")
    results = conformance.run(BUGS["rho for intercept"][0], chosen, time_limit=None)
    assert {result.mistake for result in results.failures} == {"intercept-sign"}
    assert str(results).startswith(f"{len(chosen)} wrong (intercept-sign)")
    assert all(case.name in str(results) for case in chosen)
    assert max(map(len, str(results).splitlines()[:-1])) <= 80


def test_a_failure_shows_the_settings_the_constraint_the_rows_and_both_answers():
    names = "medium-300 elm-sin zero-weights gaussian gaussian-larger"
    chosen = [NAMED[f"epsilon-svr.{name}"] for name in names.split()]

    def overshoot(problem):
        solution = tubefit.solve(problem)
        return solution.coef + 3 * problem.C * (np.arange(problem.n_samples) == 5), 0.125

    results = conformance.run(overshoot, chosen, time_limit=None)
    [[first, *_]] = results.groups.values()
    assert first.case == "epsilon-svr.gaussian"
    best, text = PAIR[0].solution, " ".join(str(results).split())
    assert "model=epsilon-svr, rows=16, kernel=gaussian, C=2, epsilon=0.1, gamma=4" in text
    report = tubefit.check(PAIR[0].problem, overshoot(PAIR[0].problem))
    assert len(report.broken) == 2
    assert " ".join(str(report).split()) in text
    assert f"intercept {best.intercept:.10g} 0.125" in text
    assert f"coef[5] {best.coef[5]:.10g} {best.coef[5] + 6:.10g}" in text
    assert "same data" not in text
    assert first.details in str(first)
    assert first.details in [each.text for each in ElementTree.XML(results.to_junit()).iter()]


def test_what_is_not_unique_is_expected_as_a_range():
    case = next(case for case in SMALL if not case.unique.intercept)
    result = grade(case, json.dumps(stored(case) | {"intercept": 99}).encode(), 1e-6)
    low, high = case.intervals.intercept
    assert f"intercept {low:.7g} to {high:.7g} 99" in " ".join(result.details.split())


def test_a_small_gap_does_not_pass_an_answer_that_breaks_the_conditions():
    X = np.linspace(0, 1, 20)[:, None]
    problem = problems.EpsilonSVR(X, np.r_[1e12, np.sin(6 * X[1:, 0])], C=10)
    lazy = problem.C * np.r_[1, -1, np.zeros(18)], 0.0
    assert tubefit.check(problem, lazy).gap < 1e-9
    case = tubefit.make_case(problem, prove=False)
    assert statuses(conformance.run(lambda p: lazy, [case], time_limit=None)) == ["wrong"]


def test_an_answer_is_held_to_the_proved_bounds(tmp_path):
    content = PAIR[0].document.model_dump()
    content["bounds"] |= {"lower": "1", "upper": "1"}
    (tmp_path / "case.json").write_text(json.dumps(content))
    results = conformance.run("auto", conformance.cases(source=tmp_path), time_limit=None)
    assert statuses(results) == ["wrong"]
