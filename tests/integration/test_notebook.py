import subprocess
import sys

import nbformat
import pytest
import tiny
from integration.services import ROOT
from nbclient import NotebookClient

pytestmark = pytest.mark.slow


def test_a_real_kernel_trains_shows_the_result_and_predicts_without_bars(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("ZENML_CONFIG_PATH", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for variable in ("HF_HUB_DISABLE_PROGRESS_BARS", "PYTEST_CURRENT_TEST"):  # the second makes a kernel deaf
        monkeypatch.delenv(variable, raising=False)
    cells = [
        f"import gistline, pandas, transformers\nrows = pandas.DataFrame({list(tiny.order_rows(200))})",
        f"result = gistline.run('summarize', data=rows, model='{tiny_model()}', settings={tiny.QUICK})\nresult",
        "result.to_dataframe()",
        "gistline.load('summarize').predict(rows.head(1))",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    _, trained, table, predicted = NotebookClient(notebook).execute().cells

    def shown(cell):
        return next(output.data for output in cell.outputs if output.output_type == "execute_result")

    assert "summarize@1 is now the champion" in shown(trained)["text/html"]
    assert "<th>prediction</th>" in shown(table)["text/html"]
    assert "the customer wants" in shown(predicted)["text/plain"]
    assert "Training on the CPU" in str(trained.outputs) and "Loading weights" not in str(notebook)


def test_a_bare_interpreter_trains_and_predicts_with_no_library_heard(tiny_model, orders, tmp_path, monkeypatch):
    monkeypatch.setenv("ZENML_CONFIG_PATH", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("MLFLOW_LOGGING_LEVEL", raising=False)
    typed = f"""import gistline
gistline.run('summarize', data='{orders}', model='{tiny_model()}', settings={tiny.QUICK}).promoted
gistline.load('summarize').predict(['send one red lamp.'])
"""
    done = subprocess.run([sys.executable, "-i"], input=typed, capture_output=True, text=True)
    assert done.stdout.startswith("True\n['the customer wants"), done.stderr
    assert "INFO" not in done.stderr and "Loading weights" not in done.stderr
