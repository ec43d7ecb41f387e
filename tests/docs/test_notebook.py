"""The notebook runs with no outside program, and its stored outputs are whole and portable."""

import re

import nbformat
from helpers.places import ROOT
from nbclient import NotebookClient

NOTEBOOK = ROOT / "docs" / "flopy-to-forecast.ipynb"


def printed(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return "".join(output.get("text", "") for output in outputs)


def test_the_notebook_finds_the_true_zones_and_its_band_holds_the_truth(tmp_path, no_programs):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    check = """
assert results.selected == "2 zones" and not results.summary["cautions"]
assert answer["lowest_lower"] < true["value"].min() < answer["lowest_upper"]
"""
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    folder = tmp_path / "notebook"
    folder.mkdir()
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    assert "It is below the limit from" in printed(notebook)
    assert not list(folder.iterdir())


def test_the_stored_notebook_was_run_from_top_to_bottom_and_names_no_folder():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert '"2 zones" predicts' in printed(notebook)
    assert not re.search(r"(/\w+){2}|\w:\\", printed(notebook))
    assert NOTEBOOK.stat().st_size < 100_000
