"""The HTML lesson: its data, and its controls in headless Chromium."""

import re
import shutil
from itertools import pairwise

import pytest
from playwright.sync_api import sync_playwright

from tubefit import problems
from tubefit.lessons.scenes import scenes

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def open_lesson(browser, cli, tmp_path):
    """Opens a lesson offline, then fails the test on any script error or further request."""
    page, path = browser.new_page(offline=True), tmp_path / "lesson.html"
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))

    def opened(topic, width=1200):
        assert cli("explain", topic, "--html", path).status == 0
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert (requests, errors) == ([path.as_uri()], [])


@pytest.mark.parametrize("model", problems.MODELS)
def test_the_scenes_show_what_their_text_promises(model):
    data = scenes(model)
    frames = data["sweep"]["frames"]
    if data["sweep"]["nu"]:
        assert all(frame["outside"] <= 40 * frame["value"] + 1e-9 for frame in frames)
        assert all(40 * f["value"] <= f["support"] + 1e-9 for f in frames if f["epsilon"] > 1e-9)
    else:
        assert frames[0]["support"] == 40 > 15 > frames[-1]["support"]
    for trace in (data["steps"]["textbook"], data["steps"]["smo"]):
        assert 5 <= len(trace) <= 60
        assert not any(trace[0]["coef"])
        assert all(after["lower"] >= before["lower"] - 1e-12 for before, after in pairwise(trace))
        assert trace[-1]["gap"] <= 1e-6
        assert set(trace[-1]["cases"]) == {0, 1, 2}


def test_the_derivation_is_typeset_beside_its_source_and_nu_slides(open_lesson):
    page = open_lesson("nu-elr")
    assert page.locator("math").count() > 80
    assert not re.search(r"[\\$]", page.inner_text("#derivation"))
    equations, source = (page.locator(f".beside {part}").first for part in (".formulas", "pre"))
    assert "def primal(" in source.inner_text()
    left, right = equations.bounding_box(), source.bounding_box()
    assert left["x"] + left["width"] <= right["x"]

    tubes = []
    for position, nu in ((9, 0.2), (29, 0.6)):
        page.fill("#sweep-slider", str(position))
        text = page.inner_text("#sweep-text")
        outside, budget, support = re.search(r"(\d+) outside.* = (\S+) ≤ (\d+)", text).groups()
        assert int(outside) <= float(budget) == 40 * nu <= int(support)
        assert page.locator('#sweep-fit .mark:not([fill="#8a939c"])').count() == int(support)
        tubes.append(page.locator("#sweep-fit .tube").bounding_box()["height"])
    assert tubes[0] > tubes[1]


def test_both_solvers_step_until_the_gap_closes(open_lesson):
    page = open_lesson("nu-svr")
    for method, verb in (("textbook", "Enters the free set: row"), ("smo", "Chosen: row")):
        page.select_option("#steps-method", method)
        assert page.is_disabled("#steps-back")
        texts = [page.inner_text("#steps-text")]
        while page.is_enabled("#steps-next"):
            page.dispatch_event("#steps-next", "click")
            texts.append(page.inner_text("#steps-text"))
        gaps = [float(re.search(r"gap of (\S+)\.$", text)[1]) for text in texts]
        assert gaps[0] > 0.1 > 1e-6 >= gaps[-1]
        assert verb in "".join(texts)
        assert "Fixed at a bound" in "".join(texts)
        page.click("#steps-back")
        assert page.inner_text("#steps-text") == texts[-2]


def test_outliers_lose_their_weight_on_a_narrow_screen(open_lesson):
    page = open_lesson("epsilon-wlssvr", width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.press("#outliers-slider", "Home")
    assert page.inner_text("#outliers-text").endswith("weigh 1, 1, 1.")
    page.press("#outliers-slider", "End")
    assert page.inner_text("#outliers-text").endswith("weigh 0.0001, 0.0001, 0.0001.")


def test_the_errata_are_a_page_too(open_lesson):
    assert open_lesson("errata").get_by_text("Paper gives").count() == 23
