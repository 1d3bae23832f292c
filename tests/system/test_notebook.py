import re

import nbformat
from nbclient import NotebookClient


def shown_by(name):
    """The HTML that a notebook shows, and the number of its pictures."""
    notebook = NotebookClient(nbformat.read(f"examples/{name}.ipynb", 4), timeout=900).execute()
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    return " ".join(data.get("text/html", "") for data in shown), sum(
        "image/png" in data for data in shown
    )


def test_the_tour_runs_and_shows_its_results():
    pages, pictures = shown_by("tour")
    assert "Recommended: k = 5" in pages
    assert "<iframe" in pages
    assert pictures == 3


def test_the_notebook_of_entity_resolution_reaches_its_gate():
    pages, pictures = shown_by("entity_resolution")
    assert all(
        text in pages for text in ("has the best bcubed_recall", "weakest_link", "reviewed pairs")
    )
    assert pictures == 2


def test_the_nightly_check_fails_on_its_third_night():
    pages, _ = shown_by("nightly")
    assert re.findall(r"<td>(succeeded|failed_gates)</td>", pages) == [
        "succeeded",
        "succeeded",
        "failed_gates",
    ]
    assert "<iframe" in pages
