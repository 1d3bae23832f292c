import nbformat
from nbclient import NotebookClient


def test_the_example_notebook_runs_and_shows_its_results():
    notebook = NotebookClient(nbformat.read("examples/tour.ipynb", 4), timeout=900).execute()
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    pages = " ".join(data.get("text/html", "") for data in shown)
    assert "Recommended: k = 5" in pages
    assert "<iframe" in pages
    assert sum("image/png" in data for data in shown) == 3
