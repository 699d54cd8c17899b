"""The course in real browsers: its layout, links, views and sliders."""

import re
from itertools import pairwise

import pytest

from tubefit.lessons.models import MODELS
from tubefit.lessons.scenes import sweep

WIDTHS = 360, 390, 768, 1120, 1400, 1920

# Whatever reaches beyond the column that holds it.
CUT_OFF = """() => {
  const parts = document.querySelectorAll("math, pre .row, table, svg[role], .note, header *");
  return [...parts].filter((part) => {
    const column = part.closest(".state, figure, section > div, body").getBoundingClientRect();
    const spill = part.matches(".row") ? part.scrollWidth - part.clientWidth : 0;
    return part.getBoundingClientRect().right + spill > Math.min(column.right, innerWidth) + 1;
  }).map((part) => part.textContent);
}"""
RESTYLE = """(css) => { document.head.appendChild(document.createElement("style")).append(css); }"""
# The widest of the fonts that the page asks for, whichever others this machine has.
WIDE_FONTS = 'body { font-family: "DejaVu Sans" } math { font-family: "DejaVu Math TeX Gyre" }'
EVERY_STEP = "article[hidden] { display: block !important }"


def show(page, path, address="", width=1400):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(path.as_uri() + address)


# The two pages with the longest formulas try every width, and the others the narrowest.
LAYOUTS = [(browser, "nu-svr", WIDTHS) for browser in ("chromium", "firefox")]
LAYOUTS += [("chromium", "epsilon-wlssvr", WIDTHS)]
LAYOUTS += [
    ("chromium", topic, WIDTHS[:1])
    for topic in ("elr", "nu-elr", "epsilon-svr", "epsilon-lssvr", "errata", "index")
]


@pytest.mark.parametrize(("page", "topic", "widths"), LAYOUTS, indirect=["page"])
def test_nothing_is_cut_off(page, course, topic, widths):
    show(page, course / f"{topic}.html", width=widths[0])
    page.evaluate(RESTYLE, WIDE_FONTS + EVERY_STEP)
    for width in widths:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(CUT_OFF) == [], width


@pytest.mark.parametrize("fault", ["pre { white-space: pre }", ".formulas { width: max-content }"])
def test_a_line_that_cannot_wrap_is_noticed(chromium, course, fault):
    show(chromium, course / "nu-svr.html", width=360)
    chromium.evaluate(RESTYLE, fault)
    assert chromium.evaluate(CUT_OFF)


def test_charts_drawn_for_a_screen_fit_on_paper(chromium, course):
    show(chromium, course / "epsilon-wlssvr.html", "?dark=1#smo-3", width=1920)
    # Printing lays the page out again without running its script.
    chromium.evaluate("() => { window.chart = () => new Proxy({}, { get: () => () => {} }); }")
    chromium.emulate_media(media="print")
    chromium.set_viewport_size({"width": 700, "height": 1000})
    clipped = """() => [...document.querySelectorAll("svg[role] > *")].filter((part) => {
      const [inner, outer] = [part, part.parentNode].map((each) => each.getBoundingClientRect());
      return inner.right > outer.right + 8 || inner.bottom > outer.bottom + 8;
    }).length"""
    assert chromium.evaluate(clipped) == 0
    assert chromium.evaluate(BACKGROUND) == "rgb(255, 255, 255)"
    chromium.evaluate("() => byId('sweep-fit').removeAttribute('viewBox')")
    assert chromium.evaluate(clipped) > 0


def test_every_link_leads_somewhere_and_every_section_and_step_has_one(course):
    pages = {path.name: path.read_text("utf-8") for path in course.iterdir()}
    ids = {name: re.findall(r' id="([^"]+)"', html) for name, html in pages.items()}
    for name, html in pages.items():
        assert len(set(ids[name])) == len(ids[name])
        links = re.findall(r' href="([^"#]*)#?([^"]*)"', html)
        assert {file for file, _ in links} - {""} == set(pages)
        assert all(anchor in ids[file or name] for file, anchor in links if anchor)
        for place in re.findall(r'<(?:section|article) id="([^"]+)"', html) * (
            name != "index.html"
        ):
            assert ("", place) in links
            assert f'href="{name}#{place}"' in pages["index.html"]


def test_a_step_has_an_address(page, course):
    seen = """() => [...document.querySelectorAll("article")].filter((step) => {
      const { top, height } = step.getBoundingClientRect();
      return height && top >= 0 && top < 200 && step.querySelector(".mark");
    }).map((step) => step.id).concat(location.hash)"""
    show(page, course / "nu-svr.html", "#active-set-5")
    assert page.evaluate(seen) == ["active-set-5", "#active-set-5"]
    page.evaluate("() => byId('active-set-next').click()")
    assert page.evaluate(seen) == ["active-set-6", "#active-set-6"]
    page.evaluate("""() => new Promise((done) => {
      addEventListener("hashchange", () => done());
      document.querySelector('details a[href="#smo-2"]').click();
    })""")
    page.evaluate("() => byId('smo-back').click()")
    assert page.evaluate(seen) == ["smo-1", "#smo-1"]


BACKGROUND = "() => getComputedStyle(document.body).backgroundColor"


def test_dark_mode_and_the_projector_follow_the_reader_to_the_next_page(page, course):
    size = "() => parseFloat(getComputedStyle(document.body).fontSize)"
    show(page, course / "index.html", width=1920)
    usual = page.evaluate(size)
    assert page.evaluate(BACKGROUND) == "rgb(255, 255, 255)"
    page.evaluate("() => { byId('dark').click(); byId('projector').click(); }")
    page.goto(page.evaluate("""() => document.querySelector('nav [href*="nu-svr"]').href"""))
    assert page.evaluate(BACKGROUND) == "rgb(20, 25, 31)"
    assert page.evaluate(size) > 1.5 * usual
    assert page.evaluate(CUT_OFF) == []


def test_dark_mode_follows_the_system(chromium, course):
    chromium.emulate_media(color_scheme="dark")
    show(chromium, course / "errata.html")
    assert chromium.evaluate(BACKGROUND) == "rgb(20, 25, 31)"
    assert chromium.get_by_text("Paper gives").count() == 23


@pytest.mark.parametrize("model", MODELS)
def test_the_sweep_shows_what_its_text_promises(model):
    _, scene = sweep(model)
    frames = scene["frames"]
    if scene["nu"]:
        assert all(frame["outside"] <= 40 * frame["value"] + 1e-9 for frame in frames)
        assert all(40 * f["value"] <= f["support"] + 1e-9 for f in frames if f["epsilon"] > 1e-9)
        assert all(b["epsilon"] <= a["epsilon"] + 1e-9 for a, b in pairwise(frames))
    else:
        assert frames[0]["support"] == 40 > 15 > frames[-1]["support"]


def test_one_page_stands_alone_with_its_code_and_its_slider(chromium, cli, tmp_path):
    page, path = chromium, tmp_path / "lesson.html"
    assert cli("explain", "nu-elr", "--html", path).status == 0
    show(page, path)
    assert page.locator('a:not([href^="#"])').count() == 0
    assert not re.search(r"[\\$]", page.inner_text("main"))
    equations, source = (page.locator(f".beside {part}").first for part in (".formulas", "pre"))
    assert "def primal(" in source.inner_text()
    left, right = equations.bounding_box(), source.bounding_box()
    assert left["x"] + left["width"] <= right["x"]
    colours = (
        "(pre) => new Set([...pre.querySelectorAll('*')].map((e) => getComputedStyle(e).color))"
    )
    assert source.evaluate(f"{colours}.size") >= 4

    tubes = []
    for position, nu in ((9, 0.2), (29, 0.6)):
        page.fill("#sweep-slider", str(position))
        text = page.inner_text("#sweep-text")
        outside, budget, support = re.search(r"(\d+) outside.* = (\S+) ≤ (\d+)", text).groups()
        assert int(outside) <= float(budget) == 40 * nu <= int(support)
        assert page.locator('#sweep-fit .mark:not([fill="#8a939c"])').count() == int(support)
        tubes.append(page.locator("#sweep-fit .tube").bounding_box()["height"])
    assert tubes[0] > tubes[1]


def test_outliers_lose_their_weight(chromium, course):
    show(chromium, course / "epsilon-wlssvr.html", width=360)
    chromium.press("#outliers-slider", "Home")
    assert chromium.inner_text("#outliers-text").endswith("weigh 1, 1, 1.")
    chromium.press("#outliers-slider", "End")
    assert chromium.inner_text("#outliers-text").endswith("weigh 0.0001, 0.0001, 0.0001.")
