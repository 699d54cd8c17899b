"""`tubefit explain`, its renderings, the errata and the pages generated from them."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape
from pathlib import Path

import pytest

from tubefit import lessons
from tubefit.lessons import derivations
from tubefit.lessons.document import Line
from tubefit.lessons.examples import replay_problem
from tubefit.lessons.glossary import letters, passages
from tubefit.lessons.listings import listings, names_in
from tubefit.lessons.mistakes import EPSILON_LSSVR, NU_ELR
from tubefit.lessons.models import MODELS
from tubefit.lessons.notation import to_latex

ROOT = Path(__file__).parents[2]
PAGES = {model: f"docs/derivations/{model}.md" for model in MODELS}
PAGES["errata"] = "docs/errata.md"

# Worked out on paper: the numbers in what the paper gives, and in what is right.
OUTCOMES = {
    "absolute_errors": ([0], [1]),
    "epsilon_as_a_variable": ([0], [1]),
    "shared_slack": ([2.5], [2.5]),
    "inputs_for_features": ([0.5], [1]),
    "sign_of_the_dual": ([-0.875], [0.875]),
    "budget_as_an_equality": ([0.125, 0.375], [0, 0.25]),
    "equality_beyond_one": ([0.5], [1]),
    "sign_of_the_fit": ([-0.5], [0.5]),
    "intercept_never_hurts": ([2.5], [0.5]),
    "side_of_the_tube": ([1.5], [-1.5]),
    "one_way_only": ([1, 1, 0, 1], [0, 1]),
    "sign_of_the_targets": ([0.5, 0], [0, 0.5]),
    "two_meanings_of_C": ([1], [0.5]),
    "transposed_block": ([9, 12], [7, 14]),
    "no_ratio_test": ([21], [1, 0]),
    "sign_of_lambda": ([-1.5, 1.5, 22], [1.5]),
    "singular_system": ([22, 3], [2]),
    "closed_tube": ([2], [1, 0]),
    "C_stays": ([0.5], [1, 2]),
    "error_from_multiplier": ([0], [-1, 0]),
    "intercept_from_every_row": ([2, 1, 2], [2, 0]),
    "nothing_is_pruned": ([60], [60]),
}
COUNTEREXAMPLES = {
    erratum.counterexample.__name__: erratum.counterexample
    for erratum in (*NU_ELR, *EPSILON_LSSVR)
    if erratum.counterexample
}


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", text.replace("−", "-"))]


@pytest.mark.parametrize("name", OUTCOMES)
def test_counterexample(name):
    assert tuple(map(numbers, COUNTEREXAMPLES[name]())) == OUTCOMES[name]


def test_a_smaller_norm_drops_no_support_vector():
    (before, after, support), (remaining,) = map(numbers, COUNTEREXAMPLES["flat_is_not_sparse"]())
    assert after < before / 10
    assert support == remaining == 60


@pytest.mark.parametrize(("topic", "page"), PAGES.items())
def test_the_generated_page_is_current_and_suits_github(cli, topic, page):
    markdown = cli("explain", topic, "--markdown").out
    stale = f"run: tubefit explain {topic} --markdown > {page}"
    assert (ROOT / page).read_text(encoding="utf-8") == markdown, stale
    assert markdown.isascii()
    assert "$" not in re.sub(r"(?<![^\s(])\$`[^`\n]+`\$(?!\w)", "", markdown)
    assert not re.search(r"\\(operatorname|phantom|mbox|newcommand)|<\w", markdown)


@pytest.mark.parametrize("topic", PAGES)
def test_the_terminal_text_fits_80_columns(cli, monkeypatch, topic):
    monkeypatch.setenv("COLUMNS", "80")
    result = cli("explain", topic)
    assert result.status == 0
    assert 50 < max(map(len, result.out.splitlines())) <= 80
    assert not set(result.out) & set("$\\")


def test_latex_follows_the_formula_token_by_token():
    assert to_latex("½ Σᵢⱼ (αᵢ*² − |uⱼ|) ≤ ‖z_W‖") == (
        r"\tfrac{1}{2} \sum_{ij} {( {\alpha_{i}^{\ast}}^{2} - {\lvert u_{j} \rvert} )} "
        r"\le {\lVert z_{W} \rVert}"
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
@pytest.mark.parametrize("topic", ["nu-svr", "epsilon-wlssvr", "errata"])
def test_the_slides_compile_and_fit(cli, tmp_path, topic):
    if not subprocess.run(["kpsewhich", "beamer.cls"], capture_output=True).stdout:
        pytest.skip("LaTeX has no beamer class")
    (tmp_path / "slides.tex").write_text(cli("explain", topic, "--latex").out)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "slides.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-1000:]
    assert "Overfull" not in run.stdout


def test_verify_gives_each_verdict_and_fails_on_a_wrong_step(cli, monkeypatch):
    result = cli("explain", "elr", "--verify")
    assert (result.status, result.out.count("holds")) == (0, 18)
    wrong = replace(derivations.derive("elr"), expansion=(Line("w·hᵢ = −Σⱼ uⱼ Kᵢⱼ"),))
    monkeypatch.setattr(derivations, "derive", lambda name: wrong)
    result = cli("explain", "elr", "--verify")
    assert (result.status, re.findall(r"(\w+) +FAILS", result.out)) == (1, ["expansion"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["svm"], "got 'svm'"),
        (["elr", "--latex", "--markdown"], "only one of"),
        (["errata", "--verify"], "for a model"),
        (["elr", "--html", "no/such/lesson.html"], "no folder"),
        (["elr", "--html", "lesson.pdf"], "not .pdf"),
        ([], "either a MODEL"),
        (["elr", "--course", "course"], "either a MODEL"),
        (["--course", "no/such/course"], "no folder"),
        (["--course", __file__], "is a file"),
    ],
)
def test_bad_input_names_its_cause(cli, arguments, cause):
    result = cli("explain", *arguments)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


def test_the_course_replaces_its_own_pages_and_no_others(cli, course, monkeypatch, tmp_path):
    pages = {path.name: path.read_text("utf-8") for path in course.iterdir()}
    monkeypatch.setattr("tubefit.lessons.page.course", lambda: pages)
    folder = tmp_path / "course"
    assert [cli("explain", "--course", folder).status for _ in range(2)] == [0, 0]
    assert {path.name: path.read_text("utf-8") for path in folder.iterdir()} == pages

    (tmp_path / "errata.html").write_text("mine")
    result = cli("explain", "--course", tmp_path)
    assert (result.status, "would overwrite" in result.err) == (2, True)
    assert {path.name for path in tmp_path.iterdir()} == {"course", "errata.html"}
    assert (tmp_path / "errata.html").read_text() == "mine"


@pytest.mark.parametrize("model", MODELS)
def test_every_symbol_and_abbreviation_is_introduced(model):
    document = lessons.explanation(model)
    listed = " ".join(name for section in document.sections[-4:] for name in section.parts[0])
    text = " ".join(passages(document))
    assert letters(text) == letters(listed)
    assert {"KKT", "SMO"} <= set(re.findall(r"\b[A-Z]{3,}\b", text)) <= set(listed.split())
    for listing in listings(model).values():
        cryptic = {name for name in names_in(listing.code) if len(name) <= 2 or name.isupper()}
        assert cryptic - letters(listed) - set(listing.names) - {"_"} == set()


@pytest.mark.parametrize("model", MODELS)
def test_no_sentence_speaks_of_what_its_model_lacks(course, model):
    html = (course / f"{model}.html").read_text("utf-8")
    html = re.sub(r"<(style|script|figure).*?</\1>|<header.*?</header>", "", html, flags=re.S)
    text, facts = re.sub("<.*?>", "", html), MODELS[model]
    assert bool(re.search(r"\bbox\b|its bound|their bound", text)) == (not facts.squared)
    assert ("budget" in text) == facts.free_tube
    assert ("weight" in text) == facts.weighted
    assert f"C={replay_problem(model).C:g}" in unescape(text)


def test_a_missing_extra_names_its_install_command(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "latex2mathml", None)
    result = cli("explain", "elr", "--html", tmp_path / "lesson.html")
    assert result.status == 2
    assert 'pip install ".[lessons]"' in result.err
    assert not list(tmp_path.iterdir())


def test_a_document_prints_as_text_and_displays_in_jupyter(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    document = lessons.explanation("nu-elr")
    assert str(document) == cli("explain", "nu-ELR").out
    markdown = document._repr_markdown_()
    assert "$$\n\\begin{aligned}" in markdown
    assert "`" not in markdown
