"""Every number that a replay prints is measured again, from the shapes that the browser draws."""

import re
import unicodedata
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest

from tubefit import lessons
from tubefit.lessons import states
from tubefit.lessons.examples import replay_problem
from tubefit.lessons.models import MODELS
from tubefit.problems.certificate import certify

# Clicks through a replay. Heights become data by the chart's own axis labels.
READ_STEPS = """(name) => {
  const all = (parent, selector) => [...parent.querySelectorAll(selector)];
  const cells = (table) => [...table.rows].map((row) => [...row.cells].map((c) => c.textContent));
  const shapes = (svg) => {
    const [a, b] = all(svg, ".tick").map((tick) => [+tick.getAttribute("y"), +tick.textContent]);
    const data = ([x, y]) => [x, a[1] + ((y - a[0]) * (b[1] - a[1])) / (b[0] - a[0])];
    const find = (selector, attribute) => all(svg, selector).map((shape) =>
      shape.getAttribute(attribute).match(/[^a-z (),][^ (),]*[ ,][^ (),]+/g)
        .map((point) => data(point.split(/[ ,]/).map(Number))));
    const [marks, crosses] = [".mark", ".cross"].map((kind) => find(kind, "transform").flat());
    const [tube, intercept, stems] = [".tube", ".intercept", ".stem"].map((k) => find(k, "points"));
    return { marks, crosses, tube, intercept, stems };
  };
  const state = (box) => box && {
    ...shapes(box.querySelector("svg")),
    table: cells(box.querySelector("table")),
    summary: box.querySelector("p").textContent,
  };
  const steps = [];
  for (let last = false; !last; byId(`${name}-next`).click()) {
    const [step] = all(byId(name), "article:not([hidden])");
    steps.push({
      told: all(step, ".told p").map((paragraph) => paragraph.textContent).join(" "),
      before: state(step.querySelector(".before")),
      after: state(step.querySelector(".after")),
      coefficients: shapes(step.querySelector(".coef")),
      system: all(step, ".matrix").map(cells),
    });
    last = byId(`${name}-next`).disabled;
  }
  return steps;
}"""
NUMBER = r"-?\d+(?:\.\d+)?"


def plain(text):
    return unicodedata.normalize("NFKC", text).replace("−", "-")


def near(value):
    """To the four decimals that are printed."""
    return pytest.approx(value, abs=6e-5)


class Drawn:
    """A state as its two charts show it."""

    def __init__(self, problem, fit, coefficients):
        self.problem, self.shown = problem, fit
        self.x, self.t = np.transpose(fit["marks"])
        upper, lower = np.split(np.array(fit["tube"][0]), 2)
        self.edges = {
            "upper": np.interp(self.x, *upper.T),
            "lower": np.interp(self.x, *lower[::-1].T),
        }
        self.r = self.t - sum(self.edges.values()) / 2
        self.epsilon = np.mean(self.edges["upper"] - self.edges["lower"]) / 2
        self.b = fit["intercept"][0][0][1] if fit["intercept"] else 0.0
        self.u = np.round([height for _, height in coefficients["marks"]], 9)
        self.at_bound = np.isclose(abs(self.u), problem.dual.bound)

    def bounds(self):
        """P and -D."""
        dual, u = self.problem.dual, self.u
        half_norm = u @ (self.t - self.r - self.b) / 2
        outside = np.maximum(abs(self.r) - self.epsilon, 0)
        loss = dual.cost @ (outside**2 / 2 if dual.squared else outside)
        gain = self.t @ u - dual.epsilon * abs(u).sum() - dual.ridge @ u**2 / 2
        return half_norm + loss + (dual.budget or 0) * self.epsilon, gain - half_norm

    def violations(self):
        pull = self.r - self.problem.dual.ridge * self.u
        beyond = np.where(self.u == 0, abs(pull), np.sign(self.u) * pull) - self.epsilon
        return np.maximum(beyond * ~self.at_bound, -beyond * (self.u != 0))

    def rate(self, row, way):
        """NaN where the bound is in the way."""
        dual, sign = self.problem.dual, np.sign(self.u[row]) or way
        rate = way * (self.r[row] - sign * dual.epsilon - dual.ridge[row] * self.u[row])
        return np.nan if self.at_bound[row] and sign == way else rate

    def check_table(self):
        measured = {"row": range(9), "t": self.t, "u": self.u, "r": self.r}
        measured["violation"] = self.violations()
        for name, way in (("up", 1), ("down", -1)):
            measured[f"ρ {name}"] = [self.rate(row, way) for row in range(9)]
        for heading, *column in zip(*self.shown["table"], strict=True):
            if heading == "set":
                assert all(self.u[i] == 0 for i in range(9) if column[i] == "zero")
                assert all(self.at_bound[i] for i in range(9) if column[i] == "bound")
                continue
            printed = [float(plain(cell).replace("–", "nan")) for cell in column]
            assert printed == pytest.approx(measured[plain(heading)], abs=6e-5, nan_ok=True)
        facts = [self.b] * self.problem.has_intercept + [self.epsilon, *self.bounds()]
        facts += [abs(self.u).sum()] * (self.problem.nu is not None)
        assert numbers(self.shown["summary"]) == near(facts)


def numbers(text):
    return [float(number) for number in re.findall(NUMBER, plain(text))]


class Told:
    """A step's sentences, from which each claim is struck out once it is found."""

    def __init__(self, text):
        self.left = re.sub(r"\((17|22)\)", "", plain(text))

    def claims(self, pattern):
        pattern = pattern.replace("#", f"({NUMBER})")
        found = [match.groups() for match in re.finditer(pattern, self.left)]
        self.left = re.sub(pattern, "", self.left)
        return [[_value(word) for word in groups] for groups in found]


def _value(word):
    return word if word[-1].isalpha() else float(word) if "." in word else int(word)


def check_active_set(told, step, before, after, goal):
    free = list(goal)
    for row, held, distance, side, edge in told.claims(
        r"Row # (has a zero coefficient|is at its bound), yet lies # (\w+) the (\w+) edge"
    ):
        assert before.at_bound[row] if "bound" in held else before.u[row] == 0
        height = before.t[row] - before.edges[edge][row]
        assert height == near(distance if side == "above" else -distance)
        assert distance == near(before.violations().max())
        (((_, start), (_, end)),) = before.shown["stems"]
        assert [start, end] == near([before.t[row], before.edges[edge][row]])
    for (row,) in told.claims("without row #"):
        assert row not in free
    for row, value in told.claims("coefficient of row # to #"):
        assert goal[row] == near(value)
    for (spent,) in told.claims("would spend #"):
        signs = {row: np.sign(before.u[row] or goal[row]) for row in free}
        more = sum(signs[row] * (goal[row] - before.u[row]) for row in free)
        assert spent == near(abs(before.u).sum() + more)
        assert spent > before.problem.dual.budget == near(abs(after.u).sum())
    for row, limit in told.claims("row # is fixed at (zero|its bound)"):
        assert after.at_bound[row] if "bound" in limit else after.u[row] == 0
    for (row,) in told.claims("Row # reaches a limit too"):
        assert after.at_bound[row] or after.u[row] == 0
    for name, value in told.claims("(b|ε) is #"):
        assert value == near(after.b if name == "b" else after.epsilon)
    lengths = [length for (length,) in told.claims("stops the step # of the way")]
    lengths += [0] * len(told.claims("zero length")) + [1] * len(told.claims("whole step"))
    (length,) = lengths
    change = np.array([goal.get(row, value) - value for row, value in enumerate(before.u)])
    assert after.u == pytest.approx(before.u + length * change, abs=6e-5 * max(*abs(change), 0.1))
    for (optimum,) in told.claims("have met at #"):
        assert after.bounds() == near((optimum, optimum))
        assert after.violations() == near(0)

    matrix, solution, right = (
        np.array([[numbers(cell)[-1] for cell in row] for row in table]) for table in step["system"]
    )
    assert solution[: len(free), 0] == near(list(goal.values()))
    assert matrix[: len(free), : len(free)] == pytest.approx(Q(before)[free][:, free], abs=6e-4)
    rounding = 6e-4 * abs(solution).sum() + 6e-5 * (1 + abs(matrix).sum(axis=1).max())
    assert matrix @ solution == pytest.approx(right, abs=rounding)


def Q(state):
    return state.problem.gram.matrix() + np.diag(state.problem.dual.ridge)


def allowed_moves(state):
    """Each move that SMO may make, as {row: direction}, with its rate and its curvature."""
    dual, matrix = state.problem.dual, Q(state)
    spent = dual.budget is not None and np.isclose(abs(state.u).sum(), dual.budget)
    for i, j, up_i, up_j in product(range(9), range(9), (1, -1), (1, -1)):
        move = {j: up_j} | {i: up_i}
        rate = sum(state.rate(row, way) for row, way in move.items())
        grows = all(way * state.u[row] >= 0 for row, way in move.items())
        if not (np.isnan(rate) or (spent and grows) or (dual.has_intercept and sum(move.values()))):
            d = np.array([move.get(row, 0) for row in range(9)])
            yield move, rate, d @ matrix @ d


def check_smo(told, step, before, after, goal):
    move = {}
    for row, way, rate in told.claims(r"[Rr]ow # moves (up|down) at a rate of #"):
        move[row] = 1 if way == "up" else -1
        assert rate == near(before.rate(row, move[row]))
    stems = {round(x): start - end for (x, start), (_, end) in before.shown["stems"]}
    assert stems == near({round(before.x[i]): d * before.rate(i, d) for i, d in move.items()})
    moves = list(allowed_moves(before))
    R, curvature = next(facts for each, *facts in moves if each == move)
    (claimed,) = told.claims("R is #, κ is #, and the best length R/κ is #")
    assert claimed == near([R, curvature, R / curvature])
    assert goal == near({row: before.u[row] + way * R / curvature for row, way in move.items()})

    ((first,),) = told.claims("Row # is in the steepest allowed move")
    of_distinct_kinds = [
        (each, rate)
        for each, rate, _ in moves
        if len({(way, way * before.u[row] >= 0) for row, way in each.items()}) == len(each)
    ]
    greatest = max(rate for _, rate in of_distinct_kinds)
    steepest = [
        each for each, rate in of_distinct_kinds if rate > greatest - 1e-6 and first in each
    ]
    assert steepest
    assert {first, *(row for (row,) in told.claims("row # is the partner"))} == set(move)
    may_go_alone = any(each == {first: move[first]} for each, _, _ in moves)
    ways = 0 if may_go_alone else sum(steepest[0].values())
    assert len(move) == 1 or sum(move.values()) == ways
    rivals = [
        max(rate, 0) ** 2 / bend
        for each, rate, bend in moves
        if each.get(first) == move[first] and (len(each) == 1 or sum(each.values()) == ways)
    ]
    assert R**2 / curvature >= max(rivals) * (1 - 1e-4)

    for row, limit in told.claims("row # reaches (zero|its bound)"):
        assert after.at_bound[row] if "bound" in limit else after.u[row] == 0
    if told.claims("the budget runs out"):
        assert abs(after.u).sum() == near(after.problem.dual.budget)
    lengths = [length for (length,) in told.claims("at a length of #")]
    (length,) = lengths + [R / curvature] * len(told.claims("whole step"))
    assert after.u - before.u == near([length * move.get(row, 0) for row in range(9)])
    for lower, upper, gap in told.claims("which is #, and P, which is #. .* at most #"):
        assert after.bounds() == pytest.approx((upper, lower), abs=3e-6)
        assert upper - lower <= gap * upper


def check_replay(page, path, model, name):
    """Returns all that was told."""
    page.goto(path.as_uri())
    problem, steps = replay_problem(model), page.evaluate(READ_STEPS, name)
    assert 5 <= len(steps) <= 60
    assert numbers(steps[0]["told"]) == []
    for previous, step in pairwise(steps):
        before = Drawn(problem, step["before"], previous["coefficients"])
        after = Drawn(problem, step["after"], step["coefficients"])
        assert after.bounds()[1] >= before.bounds()[1] - 1e-6
        before.check_table()
        after.check_table()
        columns = [x for x, _ in step["coefficients"]["marks"]]
        goal = {columns.index(x): height for x, height in step["coefficients"]["crosses"]}
        told = Told(step["told"])
        (check_smo if name == "smo" else check_active_set)(told, step, before, after, goal)
        assert numbers(told.left) == [], "a number that nothing checks"
    assert "Why this is the optimum" in steps[-1]["told"]
    return " ".join(step["told"] for step in steps)


@pytest.mark.parametrize("name", ["active-set", "smo"])
@pytest.mark.parametrize("model", MODELS)
def test_every_number_is_what_is_drawn(chromium, course, model, name):
    check_replay(chromium, course / f"{model}.html", model, name)


def test_firefox_draws_the_same_and_nu_svr_shows_every_kind_of_step(firefox, course):
    told = check_replay(firefox, course / "nu-svr.html", "nu-svr", "active-set")
    for event in ("past zero", "past its bound", "more than the budget", "zero length"):
        assert event in told


def test_a_formula_that_lacks_a_part_is_noticed(firefox, tmp_path):
    path = tmp_path / "page.html"
    path.write_text("<!doctype html><meta charset=utf-8><math><msub><mi>x</mi></msub></math>")
    firefox.goto(path.as_uri())
    assert firefox.faults.pop() == "<msub><mi>x</mi></msub>"


def test_drawing_another_tube_than_the_solvers_is_noticed(chromium, tmp_path, monkeypatch):
    picture = states.State.picture

    def with_the_best_tube(state):
        best = certify(state.problem, state.coef)
        return picture(replace(state, intercept=best.intercept, epsilon=best.epsilon))

    monkeypatch.setattr(states.State, "picture", with_the_best_tube)
    path = tmp_path / "lesson.html"
    path.write_text(lessons.lesson_page("nu-svr"), "utf-8")
    with pytest.raises(AssertionError):
        check_replay(chromium, path, "nu-svr", "active-set")
