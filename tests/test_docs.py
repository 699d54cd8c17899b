"""Every `python` and `sh` block of the manual runs, and every link in it leads somewhere."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from samples import wavy

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def scripts(page):
    """The page's blocks joined by language, the languages in order of first appearance."""
    found, text = {}, page.read_text("utf-8")
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.M | re.S):
        found[language] = found.get(language, "") + code
    return found


@pytest.mark.skipif(os.name == "nt", reason="needs bash")
@pytest.mark.parametrize("page", list(filter(scripts, PAGES)), ids=lambda page: page.stem)
def test_examples_run(page, tmp_path):
    table = np.column_stack(wavy(60))
    np.savetxt(tmp_path / "data.csv", table, delimiter=",", header="x1,x2,x3,target", comments="")
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    for language, code in scripts(page).items():
        (tmp_path / "example").write_text(code, "utf-8")
        result = subprocess.run(
            [sys.executable, "example"] if language == "python" else ["bash", "-e", "example"],
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "MPLBACKEND": "Agg"},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {"", *(re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings)}


def dead_links(page):
    text = re.sub(r"`.*?`", "", prose(page), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{name}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    assert list(dead_links(page)) == []


def test_a_missing_page_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A, b\n[1](#a-b) [2](#c) [3](other.md) [4](page.md)", "utf-8")
    assert list(dead_links(page)) == ["#c", "other.md#"]
