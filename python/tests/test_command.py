"""The installed command, the models that it shares with the package, and the manual's examples."""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hfopt


def run(*arguments):
    return subprocess.run([Path(sys.executable).with_name("hfopt"), *arguments], capture_output=True, text=True)


def test_the_command_s_model_opens_in_python(checkout, device, tmp_path):
    table = checkout / "data/concrete.csv"
    assert run("train", table, "--updates", "10", "--backend", device, "--out", tmp_path / "model").returncode == 0
    expected = pd.read_csv(io.StringIO(run("predict", tmp_path / "model", table, "--backend", device).stdout))
    model = hfopt.Model.load(tmp_path / "model", backend=device)
    frame = pd.read_csv(table)
    for form in (table, frame[frame.columns[::-1]], frame.to_dict("list"), frame.to_numpy()[:, :-1]):
        pd.testing.assert_frame_equal(pd.DataFrame(model.predict(form)), expected)
    assert model.evaluate(frame).rmse < 8


def test_an_estimator_s_model_opens_in_the_command(device, tmp_path):
    frame = pd.DataFrame(
        {"size": [1, 2, 3, 11, 12, 13], "is_tame": [True, False] * 3, "animal": ["cat"] * 3 + ["cow"] * 3}
    )
    hfopt.HFClassifier(4, backend=device).fit(frame[["size", "is_tame"]], frame.animal).model_.save(tmp_path / "model")
    frame.to_csv(tmp_path / "new.csv", index=False)
    answer = run("predict", tmp_path / "model", tmp_path / "new.csv", "--backend", device)
    assert pd.read_csv(io.StringIO(answer.stdout)).animal.tolist() == frame.animal.tolist()
    assert answer.stderr == ""


def test_a_model_forecasts_a_column(device):
    series = {"level": np.sin(np.arange(400) / 3)}
    model = hfopt.Model(series, horizon=2, hidden=4, backend=device)
    assert model.fit(series, max_updates=30).validation.rmse < 0.05
    assert model.predict(series)["level+2"][-1] == pytest.approx(np.sin(401 / 3), abs=0.1)


def test_the_command_keeps_its_version_and_exit_status():
    assert run("--version").stdout == f"hfopt {hfopt.__version__}\n"
    assert run("train", "absent.csv").returncode == 2


def test_import_needs_neither_pytorch_nor_scikit_learn():
    code = "import hfopt, sys; sys.exit('torch' in sys.modules or 'sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manual_s_examples_run(page, checkout, tmp_path, monkeypatch):
    snippets = re.findall(r"```python\n(.*?)```", (checkout / page).read_text(), re.DOTALL)
    shutil.copytree(checkout / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(snippets), names)
    assert names["regressor"].fit_.validation.rmse < 6


def test_the_pytorch_page_s_examples_run(checkout, capsys):
    names = {}
    pytest.importorskip("torch").manual_seed(0)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (checkout / "docs/pytorch.md").read_text(), re.DOTALL)), names)
    assert capsys.readouterr().out == "exact True\n"
    assert (names["net"](names["t"]) - (-names["t"]).exp()).abs().max() < 1e-4


@pytest.mark.parametrize("page", ["forecasting.md", "identification.md", "control.md", "equations.md"])
def test_the_worked_examples_print_what_they_say(page, checkout, capsys):
    (snippet,) = re.findall(r"```python\n(.*?)```", (checkout / "docs" / page).read_text(), re.DOTALL)
    exec(snippet, {})
    assert f"  # {capsys.readouterr().out.strip()}" in snippet.splitlines()[-1]
