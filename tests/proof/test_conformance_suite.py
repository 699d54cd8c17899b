"""The shipped suite: what it holds, and that right answers pass it."""

import hashlib
import json
from collections import Counter

import pytest
from shipped_cases import CASES, NAMED, SMALL, statuses, stored

import tubefit
from tubefit import conformance, problems
from tubefit.validation.conformance import generate
from tubefit.validation.conformance.grading import grade
from tubefit.validation.conformance.protocol import json_request
from tubefit.validation.conformance.selection import ASSETS


def test_the_suite_is_small_proved_and_varied():
    assert sum(path.stat().st_size for path in ASSETS.rglob("*")) < 4e6
    provable = [case for case in CASES if case.problem.n_samples <= 1000]
    assert all(case.proved and case.upper - case.lower <= case.upper / 10**25 for case in provable)
    assert [case.name for case in CASES if case.recheck(prove=False)] == []
    assert {case.problem.name for case in CASES} == set(problems.MODELS)
    assert {case.problem.kernel.name for case in CASES} == set(problems.KERNELS)
    counts = Counter(tag for case in CASES for tag in case.tags)
    wanted = (
        "ordinary duplicate-rows singular-kernel no-free-vector no-support-vector epsilon-zero "
        "extreme-c extreme-nu extreme-scale weights non-unique"
    )
    assert min(counts[tag] for tag in wanted.split()) >= 10


def test_every_model_has_medium_cases_in_the_default_run():
    medium = [case.problem for case in CASES if "medium" in case.tags]
    rows = [problem.n_samples for problem in medium]
    assert (min(rows), max(rows)) == (300, 2000)
    assert min(Counter(problem.name for problem in medium)[model] for model in problems.MODELS) >= 4
    default = {case.name for case in conformance.cases()}
    assert default == {name for name in NAMED if not name.startswith("ridge")}


def test_the_first_release_can_be_pinned_and_is_sent_as_it_was():
    pinned = conformance.cases("since-0.1")
    sent = [json.loads(json_request(case.problem)) for case in pinned]
    # What version 0.1 itself sent for its cases.
    digest = hashlib.sha256(json.dumps(sorted(map(json.dumps, sent))).encode()).hexdigest()
    assert (len(pinned), digest[:16]) == (260, "7b3de6e469077944")


def test_the_shipped_files_are_what_the_generator_makes():
    names = {f"{model}.{variant}": (model, variant) for model, variant in generate.names()}
    assert set(NAMED) == set(names)
    for name, recipe in names.items():
        assert json_request(generate.problem_for(*recipe)) == json_request(NAMED[name].problem)
    for shipped in SMALL:
        case = generate.case_for(*names[shipped.name])
        assert case.tags == shipped.tags
        assert max(case.lower, shipped.lower) <= min(case.upper, shipped.upper)
    for name in generate.SCHEMAS:
        assert json.loads((ASSETS / f"{name}.schema.json").read_text()) == generate.schema(name)


def test_the_ends_of_each_interval_are_optimal_and_what_lies_beyond_is_not():
    loose = [case for case in CASES if not case.unique.intercept and case.problem.nu is None]
    assert len(loose) >= 10
    for case in loose:
        low, high = case.intervals.intercept
        answers = (stored(case) | {"intercept": b} for b in (low, high, low - 0.01, high + 0.01))
        graded = [grade(case, json.dumps(answer).encode(), 1e-9).status for answer in answers]
        assert graded == ["passed", "passed", "wrong", "wrong"], case


@pytest.mark.parametrize("method", ["auto", "active-set"])
def test_our_solvers_pass_at_the_strictest_level(method):
    results = conformance.run(method, level="strict", time_limit=None)
    assert results.counts["passed"] == len(CASES), results


def as_pairs(problem):
    solution = tubefit.solve(problem)
    rows = solution.support
    return {
        "index": rows + 1,
        "index_base": 1,
        "coef": solution.coef[rows],
        "intercept": solution.intercept,
    }


def as_weights(problem):
    if problem.gram.features is None:
        raise conformance.Unsupported("no explicit features")
    solution = tubefit.solve(problem)
    return {"w": solution.w, "intercept": solution.intercept}


def as_fitted(problem):
    return {"fitted": tubefit.solve(problem).predict(problem.X)}


@pytest.mark.parametrize("solver", [as_pairs, as_weights, as_fitted])
def test_any_kind_of_answer_passes_if_right_and_fails_if_wrong(solver):
    chosen = [case for case in SMALL if not any(tag.startswith("extreme") for tag in case.tags)]
    results = conformance.run(solver, chosen, time_limit=None)
    assert results.passed, results
    assert results.counts["passed"] > 50
    chosen = [case for case in SMALL if case.name.endswith(".linear")]
    wrong = conformance.run(lambda p: solver(p.replace(C=p.C / 50)), chosen, time_limit=None)
    assert statuses(wrong) == ["wrong"] * len(problems.MODELS)


def test_a_solver_that_has_never_heard_of_ridge_meets_it_only_on_request(cli):
    def least_squares(problem):
        """Takes ridge for the model with an intercept, as one written for version 1 may."""
        if not problem.squared_loss or problem.epsilon != 0:
            raise conformance.Unsupported("only least squares with no tube")
        return tubefit.solve(problems.EpsilonLSSVR(problem.gram, problem.y, **same_cost(problem)))

    def same_cost(problem):
        return {"C": 1, "epsilon": 0, "sample_weight": problem.cost}

    assert conformance.run(least_squares, conformance.cases(name="*.no-tube"), time_limit=None)
    for asked in (
        conformance.cases("ridge", name="*.no-tube"),
        conformance.cases(name="ridge.no-tube"),
        conformance.cases(name="*.no-tube", including="ridge"),
    ):
        results = conformance.run(least_squares, asked, time_limit=None)
        assert [result.case for result in results.failures] == ["ridge.no-tube"]
    assert json.loads(json_request(NAMED["ridge.linear"].problem))["version"] == 2
    for options, count in [
        (["--solver", "tubefit:solve"], 6),
        (["--solver", "tubefit:solve", "--with", "ridge"], 7),
        (["--solver", "auto"], 7),
    ]:
        run = cli("conformance", *options, "--name", "*.linear", "--time-limit", 300, "--json")
        assert json.loads(run.out)["counts"] == {"passed": count}
