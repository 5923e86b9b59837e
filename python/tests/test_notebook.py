import shutil
from pathlib import Path

import nbclient
import nbformat

ROOT = Path(__file__).parent.parent.parent


def test_the_notebook_ends_in_a_fan_chart_with_its_own_model_ranked(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    shutil.copy(ROOT / "examples/shop.csv", ".")
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", as_version=4)
    nbclient.execute(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    results = [output["data"] for output in outputs if output["output_type"] == "execute_result"]
    assert any(
        "last_year_scaled" in it.get("text/html", "") and "<iframe" in it["text/html"]
        for it in results
    )
    assert "80% interval" in results[-1]["image/svg+xml"]
