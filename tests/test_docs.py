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
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
