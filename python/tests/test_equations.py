"""Equations from Python. PyTorch's autograd is the oracle for their derivatives."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from torch.nn import functional

import hfopt

ACTIVATIONS = {
    "tanh": torch.tanh,
    "logistic": torch.sigmoid,
    "sine": torch.sin,
    "exponential": torch.exp,
    "gaussian": lambda z: torch.exp(-z * z),
    "softplus": lambda z: torch.log1p(torch.exp(z)),
    "silu": lambda z: z * torch.sigmoid(z),
    "gelu": functional.gelu,
    "linear": lambda z: z,
}
DECAY = {
    "fields": "u",
    "domain": {"t": [0, 2]},
    "condition": [{"equation": "u' = -u"}, {"equation": "u = 1", "at": {"t": 0}}],
}


def fields_in_torch(model, path, activation, flat, x, y, t):
    """The model's file says how it scales its columns."""
    model.save(path)
    with safe_open(path, "np") as file:
        columns = json.loads(file.metadata()["hfopt.model"])["preprocessing"]
    inputs = []
    for column, values in zip(columns["inputs"], (x, y, t), strict=True):
        inputs.append((values - column["mean"]) / column["scale"] if column["scale"] else 0 * values)
        for feature in column.get("features", []):
            wave = torch.sin if feature["kind"] == "sine" else torch.cos
            inputs.append(wave(2 * torch.pi * values / feature["constant"]))
    h, layers = torch.stack(inputs, 1), model.network.architecture.layers
    for layer in layers:
        weights, bias, flat = flat.split(
            [layer.width * h.shape[1], layer.width, len(flat) - layer.width * (h.shape[1] + 1)]
        )
        h = h @ weights.view(layer.width, -1).T + bias
        h = h if layer is layers[-1] else activation(h)
    return [column["mean"] + column["scale"] * h[:, k] for k, column in enumerate(columns["targets"])], flat


def d(field, *variables):
    for variable in variables:
        (field,) = torch.autograd.grad((field + 0 * variable.exp()).sum(), variable, create_graph=True)
    return field


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_jets_gradients_and_products_agree_with_autograd(name, device, rng, tmp_path):
    points = pd.DataFrame(rng.uniform([0, -1, 1, 0], [2, 3, 4, 1], (9, 4)), columns=["x", "y", "t", "q"])
    texts = [
        "u_xxxx + u_xxyy + v_xytt = q",
        "laplacian(u) * v + k * u_t = sin(x)",
        "diff(exp(u / 9) * v_x, y) + laplacian(v, x, t) = k^2",
        "laplacian(laplacian(u)) = tanh(v) / (2 + u_y^2)",
        "u = v",
    ]
    equations = {
        "fields": ["u", "v"],
        "domain": {"x": [0, 2], "y": [-1, 3], "t": [1, 4]},
        "periodic": "y",
        "unknowns": {"k": -0.5},
        "condition": [{"equation": text, "points": points} for text in texts],
    }
    model, problem, start = hfopt.collocate(equations, backend=device, hidden=[5, 4], activation=name)
    x, y, t, q = (torch.tensor(points[column].to_numpy(), requires_grad=True) for column in points)

    def residuals(flat):
        (u, v), unknown = fields_in_torch(model, tmp_path / "model", ACTIVATIONS[name], flat, x, y, t)
        k = -0.5 + 0.5 * unknown
        biharmonic = d(u, x, x, x, x) + 2 * d(u, x, x, y, y) + d(u, y, y, y, y)
        return torch.cat(
            [
                d(u, x, x, x, x) + d(u, x, x, y, y) + d(v, x, y, t, t) - q,
                (d(u, x, x) + d(u, y, y)) * v + k * d(u, t) - x.sin(),
                d((u / 9).exp() * d(v, x), y) + d(v, x, x) + d(v, t, t) - k**2,
                biharmonic - v.tanh() / (2 + d(u, y) ** 2),
                u - v,
            ]
        )

    at = rng.normal(size=len(start)) / 4
    flat = torch.tensor(at, requires_grad=True)
    expected = residuals(flat)
    jacobian = torch.stack([torch.autograd.grad(each, flat, retain_graph=True)[0] for each in expected]).numpy()
    vector, column = rng.normal(size=len(start)), rng.normal(size=len(expected))
    for ours, theirs in [
        (problem.residuals(at), expected.detach().numpy()),
        (problem.jacobian_product(at, vector), jacobian @ vector),
        (problem.transposed_product(at, column), column @ jacobian),
    ]:
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-10 * np.abs(theirs).max())
    assert hfopt.check_derivatives(problem, at).passed


@pytest.mark.parametrize("name", ["relu", "softmax", "soft_lif"])
def test_an_activation_without_the_derivatives_is_refused_by_name(name, device):
    with pytest.raises(hfopt.InputError, match=f"'{name}'"):
        hfopt.solve(DECAY, backend=device, activation=name)


def test_an_unknown_comes_from_a_frame_and_survives_a_pickle(device, tmp_path):
    t = np.linspace(0, 2, 9)
    measured = {"equation": "u = reading", "points": pd.DataFrame({"t": t, "reading": 3 * np.exp(-0.7 * t)})}
    equations = DECAY | {"unknowns": {"rate": 2}, "condition": [{"equation": "u_t = -rate * u"}, measured]}
    solution = hfopt.solve(equations, backend=device, tolerance=1e-7)
    assert solution.is_solved
    assert solution.unknowns == pytest.approx({"rate": 0.7}, rel=1e-5)
    assert [each.is_on_fresh_points for each in solution.conditions] == [True, False]
    model = pickle.loads(pickle.dumps(solution.model))
    assert model.unknowns == solution.unknowns
    assert model.predict({"t": [0.0]}, derivatives="u_t")["u_t"] == pytest.approx([-2.1], rel=1e-4)
    solution.save_report(tmp_path / "report.html")
    assert "Residual of u_t" in (tmp_path / "report.html").read_text()


def test_an_interrupted_solve_can_be_resumed(device):
    def interrupt(update):
        if update.number == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as raised:
        hfopt.solve(DECAY, backend=device, callback=interrupt)
    resumed = hfopt.solve(DECAY, backend=device, resume=raised.value.solution.model)
    whole = hfopt.solve(DECAY, backend=device)
    assert resumed.model.network.parameters.tolist() == whole.model.network.parameters.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"conditions": []}, "not 'conditions'"),
        ({"domain": {"t": [0, 1, 2]}}, "a low and a high end"),
        ({"condition": {"equation": "u' = -uu"}}, "did you mean 'u'"),
        ({"condition": {"equation": "u = 0", "points": {"x": 0}}}, "no column 't'"),
    ],
)
def test_a_mistake_is_named(change, message):
    with pytest.raises(hfopt.InputError, match=message):
        hfopt.solve(DECAY | change, backend="cpu")
