"""The notebook runs, and its last cell tells a right SMO from a wrong one."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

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


def test_the_notebook_runs_and_grades_the_exercise(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    grading = notebook.cells[-1].source
    notebook.cells += [new_code_cell(f"{answer}\n{grading}") for answer in (RIGHT, *WRONG)]
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    shown = [output.get("data", {}) for output in outputs]
    assert sum("image/png" in data for data in shown) == 4
    tables = "".join(data.get("text/html", "") for data in shown)
    assert all(f">{text}<" in tables for text in ("NuSVR", "Solution", "optimal", "not optimal"))
    printed = ["".join(out.get("text", "") for out in cell.outputs) for cell in notebook.cells[-4:]]
    assert [text.splitlines()[-1].startswith("Passed") for text in printed] == [0, 1, 0, 0]
