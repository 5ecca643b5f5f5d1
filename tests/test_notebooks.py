import json
import re
from pathlib import Path

import pytest
from support import SHARED, shared

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_from_top_to_bottom(path, tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code), "commit notebooks without their outputs"
    source = "\n".join(cell.source for cell in code)
    if "TMPP_SHARED" in source:
        for name in ["data", *re.findall(r"data/[\w.-]+", source)]:
            shared(name)
    monkeypatch.setenv("TMPP_SHARED", str(SHARED.resolve()))
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=300)
    if "plots." in source:
        assert "image/png" in json.dumps(notebook)
