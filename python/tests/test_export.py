"""Models outside hfopt: as PyTorch modules, as ONNX and as C. hfopt's own predictions and Jacobians are the oracle."""

import ctypes
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import torch

import hfopt
import hfopt.torch
from hfopt import Layer

# PyTorch's exporter warns about its own internals.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

GRAPHS = {
    "bypass": [
        Layer(4, "gaussian", name="late", sources=["early"], adds=["early"]),
        Layer(4, "sine", name="early", sources=["input"], learns_bias=False),
        Layer(3, hfopt.SoftLif(sigma=0.01), name="a.b", sources=["late", "input"], adds=["input"]),
        Layer(3, "softmax"),
        Layer(2, "exponential", sources=["layers.3", "a.b"]),
    ],
    "gated": [
        Layer(4, "tanh", cell="lstm", learns_initial_state=True),
        Layer(3, "tanh", cell="gru", learns_initial_state=True),
        Layer(2, "tanh", cell="gru", sources=["layers.1", "input"]),
    ],
    "stepped": [
        Layer(3, "silu", cell="leaky", time_constants=[1, 2, 10], adds=["input"], learns_initial_state=True),
        Layer(4, cell="elman"),
        Layer(2, "soft_lif"),
    ],
}


@pytest.fixture
def frame(rng):
    z = rng.normal(size=(200, 2))
    y = np.sin(2 * z[:, 0]) + z[:, 1]
    return pd.DataFrame(
        {
            "tail": np.exp(2 * z[:, 0]),
            "gappy": np.select([z[:, 0] > 1.5, z[:, 0] < -1.5], [np.nan, -9999], z[:, 1]),
            "colour": rng.choice(["red", "green", "blue"], 200),
            "cylinders": pd.Categorical(rng.choice([4, 6, 8], 200)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700 * 24, 200), "h"),
            "y": 100 + 20 * y,
            "kind": np.array(["low", "middle", "high"])[np.digitize(y, [0, 1])],
            "hot": y > 1,
            "wet": z[:, 1] > 0,
        }
    )


def fitted(frame, targets, **options):
    """A brief default fit, and new rows both as a table and as raw numbers."""
    model = hfopt.Model(frame[[*frame.columns[:5], *targets]], targets=targets, **options)
    model.fit(frame, max_updates=4)
    rows = frame.iloc[:40, :5].astype({"cylinders": int})
    rows.iloc[0, :4] = [9000, -9999, "pink", 5]
    rows.iloc[1, 0] = np.nan
    days = (rows.day - pd.Timestamp(0)) / pd.Timedelta(days=1)
    raw = rows.assign(colour=rows.colour.map(model.categories["colour"]), day=days)
    return model, rows, raw[model.inputs].to_numpy(float)


def predicted(model, table):
    answers = model.predict(table)
    return np.column_stack([answers[name] for name in model.outputs])


def onnx_session(model):
    import onnxruntime  # Only here, so that the tests of the Jacobian run on a machine without it.

    return onnxruntime.InferenceSession(model)


def through_onnx(module, inputs, free_dimensions=(0,)):
    """The exporter sees a smaller example than the inputs, in each dimension that should be free."""
    example = inputs[tuple(slice(3 + k) if k in free_dimensions else slice(None) for k in range(inputs.ndim))]
    shapes = (dict.fromkeys(free_dimensions, torch.export.Dim.DYNAMIC),)
    program = torch.onnx.export(module.eval(), (torch.tensor(example),), dynamic_shapes=shapes, verbose=False)
    session = onnx_session(program.model_proto.SerializeToString())
    return session.run(None, {session.get_inputs()[0].name: inputs})[0]


def assert_close(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * np.abs(expected).max())


def graph_net(kind, rng, **options):
    net = hfopt.Network(hfopt.Architecture(3, GRAPHS[kind]), **options)
    net.parameters = rng.normal(size=net.parameters.shape) / 2
    return net


@pytest.mark.parametrize("kind", GRAPHS)
def test_any_graph_becomes_a_module_with_the_same_jacobian(kind, device, rng):
    net, inputs = graph_net(kind, rng, backend=device, dtype="float64"), rng.normal(size=(2, 5, 3))
    module = hfopt.torch.to_module(net)
    assert_close(module(torch.tensor(inputs)).detach(), net.predict(inputs), 1e-8)
    assert_close(module(torch.tensor(inputs[1])).detach(), net.predict(inputs[1]), 1e-8)
    whole = torch.autograd.functional.jacobian(module, torch.tensor(inputs))
    assert_close(net.jacobian(inputs), np.einsum("stosti->stoi", whole), 1e-8)


@pytest.mark.parametrize("kind", GRAPHS)
def test_any_graph_runs_as_onnx(kind, rng):
    net, inputs = graph_net(kind, rng, backend="cpu"), rng.normal(size=(6, 7, 3)).astype("float32")
    # Before version 2.13, PyTorch's exporter fixes the number of steps of its own GRU and LSTM too.
    has_fixed_steps = kind == "stepped" or (kind == "gated" and torch.__version__ < "2.13")
    free_dimensions = (0,) if has_fixed_steps else (0, 1)
    assert_close(through_onnx(hfopt.torch.to_module(net), inputs, free_dimensions), net.predict(inputs), 1e-4)


@pytest.mark.parametrize("targets", [["y"], ["kind"], ["hot", "wet"]])
def test_a_model_becomes_a_module_with_the_same_jacobian(targets, frame, device):
    model, rows, raw = fitted(frame, targets, backend=device, dtype="float64")
    module = hfopt.torch.to_module(model)
    assert_close(module(torch.tensor(raw)).detach(), predicted(model, rows), 1e-8)
    jacobian = torch.autograd.functional.jacobian(lambda x: module(x).sum(0), torch.tensor(raw))
    assert_close(model.jacobian(rows), jacobian.transpose(0, 1), 1e-8)


@pytest.mark.parametrize("targets", [["y"], ["kind"]])
def test_a_model_runs_as_onnx_on_raw_numbers(targets, frame):
    model, rows, raw = fitted(frame, targets, backend="cpu")
    module = hfopt.torch.to_module(model)
    assert_close(through_onnx(module, raw), predicted(model, rows), 1e-5)
    # In float32, the days since 1970 are rounded to three minutes.
    assert_close(through_onnx(module, raw.astype("float32")), predicted(model, rows), 2e-2)


def test_a_cast_rounds_the_net_but_not_the_scaling(rng):
    x, dose = rng.normal(size=200), rng.choice([0.1, 0.2, 0.7], 200)
    table = {"x": np.where(x > 1.3, -999.9, x), "dose": dose, "far": 1e7 + rng.random(200), "y": x + 10 * dose}
    model = hfopt.Model(table, hidden=4, activation="gelu", categorical="dose", dtype="float64", backend="cpu")
    model.fit(table, max_updates=5)
    raw, module = np.column_stack([table[name] for name in model.inputs]), hfopt.torch.to_module(model).float()
    assert {parameter.dtype for parameter in module.parameters()} == {torch.float32}
    assert_close(through_onnx(module, raw), predicted(model, table), 1e-5)


@pytest.mark.parametrize("categorical", [(), "shop"])
def test_inputs_that_float32_would_merge_are_refused(categorical, rng):
    table = {"shop": rng.choice([20240103, 20240104, 20240105], 60), "y": rng.normal(size=60)}
    module = hfopt.torch.to_module(hfopt.Model(table, categorical=categorical, backend="cpu"))
    with pytest.raises(hfopt.InputError, match="values of 'shop' apart"):
        module(torch.ones(3, 1))


def test_a_huge_input_does_not_overflow_in_float32(frame):
    model, _, raw = fitted(frame, ["y"], backend="cpu")
    raw[:, 0] = 1e25
    module, inputs = hfopt.torch.to_module(model), torch.tensor(raw)
    assert_close(module(inputs.float()).detach(), module(inputs).detach().numpy(), 2e-2)


def test_a_module_keeps_a_fixed_bias_and_draws_no_random_numbers(rng):
    net = hfopt.Network(hfopt.Architecture(2, [Layer(3, "tanh", learns_bias=False), Layer(1)]), backend="cpu")
    inputs, state = rng.normal(size=(5, 2)).astype("float32"), torch.get_rng_state()
    assert isinstance(hfopt.torch.to_module(net), torch.nn.Sequential)
    assert torch.equal(torch.get_rng_state(), state)
    net.parameters = rng.normal(size=net.parameters.shape)
    assert_close(hfopt.torch.to_module(net)(torch.tensor(inputs)).detach(), net.predict(inputs), 1e-5)


def test_a_simulation_keeps_its_dead_time_and_its_running_sum(rng, caplog):
    u = rng.normal(size=1000)
    record = {"u": u, "y": np.concatenate([np.zeros(40), u[:-40]])}
    model = hfopt.Model(record, cell="auto", integrates=True, backend="cpu")
    model.fit(record, max_updates=2)
    assert "steps later" in caplog.text
    inputs, expected = u[None, :50, None], predicted(model, {"u": u[:50]})[None]
    module = hfopt.torch.to_module(model)
    assert_close(module(torch.tensor(inputs)).detach(), expected, 1e-4)
    assert_close(through_onnx(module, inputs, ()), expected, 1e-4)


def test_the_file_of_a_bare_net_gives_a_module_without_scaling(tmp_path, rng):
    net, inputs = hfopt.Network(hfopt.mlp([2, 4, 3], loss="logistic"), backend="cpu"), rng.normal(size=(5, 2))
    net.save(tmp_path / "net")
    module = hfopt.torch.to_module(hfopt.Model.load(tmp_path / "net", backend="cpu"))
    assert_close(module(torch.tensor(inputs)).detach(), net.predict(inputs), 1e-5)
    for wrong in (torch.ones(5, 3), torch.ones(5, 2, dtype=torch.int64)):
        with pytest.raises(hfopt.InputError, match="takes 2 columns of float32 or float64"):
            module(wrong)


def test_exported_c_runs(frame, tmp_path):
    model, rows, raw = fitted(frame, ["y"], backend="cpu")
    (tmp_path / "model.c").write_text(model.to_c("price") + model.network.to_c(), encoding="utf-8")
    subprocess.run(["cc", "-std=c99", "-shared", "-fPIC", "model.c", "-lm"], cwd=tmp_path, check=True)
    inputs, outputs = raw[2].copy(), np.empty(1)
    ctypes.CDLL(tmp_path / "a.out").price_predict(inputs.ctypes, outputs.ctypes)
    assert_close(outputs, predicted(model, rows)[2], 1e-5)


def test_a_forecast_is_refused(rng):
    model = hfopt.Model({"y": rng.normal(size=100)}, horizon=2, backend="cpu")
    for export in (hfopt.torch.to_module, hfopt.Model.to_c):
        with pytest.raises(hfopt.InputError, match="a forecast cannot be exported"):
            export(model)


def test_the_jacobian_keeps_a_file_s_empty_rows(tmp_path, device):
    model = hfopt.Model({"a": [0.5, 1, 2], "b": [1, 0.5, 3], "y": [0.1, 0.2, 0.7]}, backend=device)
    (tmp_path / "new.csv").write_text("a,b\n1,2\n,\n2,1\n")
    assert np.isnan(model.jacobian(tmp_path / "new.csv")).all(axis=(1, 2)).tolist() == [False, True, False]


def test_the_manual_s_examples_run(checkout, tmp_path, monkeypatch):
    snippets = re.findall(r"```python\n(.*?)```", (checkout / "docs/export.md").read_text(), re.DOTALL)
    shutil.copytree(checkout / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(snippets), {})
    assert onnx_session((tmp_path / "concrete.onnx").read_bytes()).get_inputs()[0].shape == ["rows", 8]
