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


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


EXAMPLES = [
    pytest.param(page, language, id=f"{page.stem}-{language}")
    for page in PAGES
    for language in ("python", "sh")
    if blocks(page, language)
]


@pytest.mark.parametrize(("page", "language"), EXAMPLES)
def test_examples_run(page, language, tmp_path):
    if language == "sh" and os.name == "nt":
        pytest.skip("needs bash")
    table = np.column_stack(wavy(60))
    np.savetxt(tmp_path / "data.csv", table, delimiter=",", header="x1,x2,x3,target", comments="")
    script = tmp_path / "example"
    script.write_text("\n".join(blocks(page, language)), "utf-8")
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    result = subprocess.run(
        [sys.executable, script] if language == "python" else ["bash", "-e", script],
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
