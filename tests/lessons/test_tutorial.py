"""The notebook runs, and its two exercises tell right answers from wrong ones."""

from itertools import pairwise
from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).parents[2] / "docs" / "tutorial.ipynb"

RIGHT = """
def my_smo(K, t, C, epsilon):
    Q, u = K + np.eye(len(t)) / C, np.zeros(len(t))
    for _ in range(100_000):
        y = t - Q @ u
        low = np.where(u < 0, y + epsilon, y - epsilon)
        high = np.where(u > 0, y - epsilon, y + epsilon)
        i, j = low.argmax(), high.argmin()
        if low[i] - high[j] < 1e-8:
            break
        step = (low[i] - high[j]) / (Q[i, i] + Q[j, j] - 2 * Q[i, j])
        step = min(step, -u[i] if u[i] < 0 else step, u[j] if u[j] > 0 else step)
        u[i] += step
        u[j] -= step
    return u, (low[i] + high[j]) / 2
"""
WRONG = [RIGHT.replace("/ C", "/ (2 * C)"), RIGHT.replace("return u, (", "return u, -(")]

# The three changes that turn the dual that the student is given into the right one.
MENDS = {
    "objective": ("- t @ u", "+ cp.sum(u) ** 2 / 2 - t @ u"),
    "balance": ('("balance", cp.sum(u) == 0, "b"),', ""),
    "alpha_star_cap": ("alpha_star <= c", "alpha_star <= 2 * c"),
}


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs).splitlines()


def mended(source, but=None):
    for part, change in MENDS.items():
        source = source if part == but else source.replace(*change)
    return source


def test_the_notebook_runs_and_grades_the_exercises(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    new_code_cell = nbformat.v4.new_code_cell
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    grading = notebook.cells[-1].source
    ((given, marking),) = (
        (cell.source, after.source)
        for cell, after in pairwise(notebook.cells)
        if cell.source.startswith("def my_dual")
    )
    duals = [
        new_code_cell(f"{source}\n{marking}\nprint(*report.faults)")
        for source in (given, mended(given), *(mended(given, but=part) for part in MENDS))
    ]
    notebook.cells[-1:-1] = duals
    notebook.cells += [new_code_cell(f"{answer}\n{grading}") for answer in (RIGHT, *WRONG)]
    resources = {"metadata": {"path": tmp_path}}
    nbclient.NotebookClient(notebook, timeout=300, resources=resources).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    shown = [output.get("data", {}) for output in outputs]
    assert sum("image/png" in data for data in shown) == 4
    tables = "".join(data.get("text/html", "") for data in shown)
    assert all(f">{text}<" in tables for text in ("NuSVR", "Solution", "optimal", "not optimal"))
    assert [printed(cell)[-1] == "Passed." for cell in notebook.cells[-4:]] == [0, 1, 0, 0]
    assert [printed(cell)[-2] == "Passed." for cell in duals] == [0, 1, 0, 0, 0]
    assert [printed(cell)[-1] for cell in duals[2:]] == list(MENDS)
