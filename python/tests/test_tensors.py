"""The arrays of PyTorch, CuPy and JAX. With --device=gpu they are in GPU memory."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import hfopt
from hfopt._dataset import views_of


@pytest.fixture(params=["torch", "cupy", "jax"])
def library(request, device):
    if request.param == "cupy" and device == "cpu":
        pytest.skip("CuPy has no arrays on the host")
    return request.param


@pytest.fixture
def tensor(library, device, monkeypatch):
    """A function that gives a NumPy array to the library. On the CPU, PyTorch's take the path of a GPU's."""
    if library == "cupy":
        return pytest.importorskip("cupy").asarray
    if library == "jax":
        monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        jax = pytest.importorskip("jax")
        return lambda array: jax.device_put(array, jax.devices(device)[0])
    if device == "cpu":
        monkeypatch.setattr(hfopt.Backend, "device", "gpu")
        monkeypatch.setattr(torch.Tensor, "__dlpack_device__", lambda self: (2, 0))
    place = "cuda" if device == "gpu" else "cpu"
    return lambda array: torch.tensor(array, device=place, requires_grad=array.dtype.kind == "f")


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def assert_same_results(architecture, device, given, expected):
    """Of every call that takes data."""

    def results(data):
        net = hfopt.Network(architecture, backend=device, dtype="float64")
        inputs = data.inputs if isinstance(data, hfopt.Dataset) else data[0]
        arrays = [net.predict(inputs), net.jacobian(inputs), net.layer_outputs(inputs, "layers.0"), net.gradient(data)]
        arrays.append(hfopt.Curvature(net, data).gauss_newton_product(net.parameters))
        summary = hfopt.train(net, data, validation=data, max_updates=2, weight_decay=0, cg={"max_steps": 3})
        assert all(type(array) is np.ndarray for array in arrays)
        return [*arrays, summary.loss, net.loss(data)]

    for found, wanted in zip(results(given), results(expected), strict=True):
        assert_allclose(found, wanted, rtol=1e-6, atol=1e-9, strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "uint8", "int32", "int64", "bool"])
@pytest.mark.parametrize(("loss", "outputs"), [("softmax", 2), ("logistic", 1), ("squared", 1)])
def test_inputs_and_labels_may_have_any_type(dtype, loss, outputs, tensor, device, rng):
    inputs, labels = rng.integers(0, 3, (30, 3)).astype(dtype), rng.integers(0, 2, 30).astype(dtype)
    architecture = hfopt.mlp([3, 4, outputs], loss=loss)
    assert_same_results(architecture, device, (tensor(inputs), tensor(labels)), (inputs, labels))
    floats = normal(rng, 30, 3)
    assert_same_results(architecture, device, (tensor(floats), tensor(labels)), (floats, labels))


@pytest.mark.parametrize(
    "cut",
    [lambda x: x[1:, 1:4], lambda x: x.T[:, :3], lambda x: x[:, ::2], lambda x: x[::2, :3]],
    ids=["offset", "by columns", "gaps in rows", "gaps between rows"],
)
def test_any_strides_serve(cut, tensor, device, rng):
    whole = normal(rng, 21, 6)
    given, expected = cut(tensor(whole)), cut(whole)
    assert_same_results(hfopt.mlp([3, 4, 1]), device, (given, given[:, 1]), (expected, expected[:, 1]))


def test_reversed_rows_serve(library, tensor, net, rng):
    if library == "torch":
        pytest.skip("PyTorch has no negative strides")
    inputs = normal(rng, 9, 2)
    assert_allclose(net.predict(tensor(inputs)[::-1]), net.predict(inputs[::-1]), atol=1e-12)


def test_sequences_and_the_other_parts_of_a_dataset(tensor, device, rng):
    series, architecture = normal(rng, 6, 8, 2), hfopt.rnn([2, 4, 2], "gru")
    parts = {"weights": normal(rng, 6, 7) ** 2, "lengths": rng.integers(2, 8, 6), "output_weights": np.float32([1, 2])}

    def dataset(convert, **more):
        whole = convert(series)
        return hfopt.Dataset(whole[:, :-1], whole[:, 1:], **{name: convert(part) for name, part in more.items()})

    assert_same_results(architecture, device, dataset(tensor), dataset(np.asarray))
    assert_same_results(architecture, device, dataset(tensor, **parts), dataset(np.asarray, **parts))


def test_floats_reach_the_library_where_they_lie(tensor, net, rng):
    inputs, targets = tensor(normal(rng, 5, 4, 2)), tensor(normal(rng, 5, 4))
    views = views_of((inputs, targets), net.backend)
    expected = hfopt._core.DlpackMatrix if net.backend.device == "gpu" else np.ndarray
    assert isinstance(views["inputs"], expected) and isinstance(views["targets"], expected)


def test_bad_tensors_get_the_usual_errors(tensor, net, rng):
    with pytest.raises(hfopt.InputError, match=r"shape \(5,\) or \(5, columns\), not \(4,\)"):
        net.loss((tensor(normal(rng, 5, 2)), tensor(normal(rng, 4))))
    with pytest.raises(hfopt.InputError, match="row 1, column 0"):
        net.loss((tensor(np.float32([[0, 0], [np.inf, 0]])), tensor(normal(rng, 2))))
    with pytest.raises(hfopt.InputError, match="real numbers"):
        net.predict(tensor(np.ones((2, 2), np.complex64)))


def test_what_computes_on_the_host_takes_a_copy(tensor, device, rng):
    inputs, labels = normal(rng, 40, 2), rng.integers(0, 2, 40)
    net = hfopt.Network(hfopt.mlp([2, 4, 1]), backend="cpu")
    assert_array_equal(net.predict(tensor(inputs)), net.predict(inputs))
    net.parameters = tensor(np.ones(17, np.float32))
    assert (net.parameters == 1).all()
    for kind in (hfopt.HFRegressor, hfopt.HFClassifier):
        estimator = kind(hidden=3, max_updates=2, backend=device)
        expected = estimator.fit(inputs, labels, labels + 1).predict(inputs)
        estimator.fit(tensor(inputs), tensor(labels), tensor(labels + 1))
        assert_array_equal(estimator.predict(tensor(inputs)), expected)
    model = hfopt.Model({"x": tensor(inputs[:, 0]), "y": tensor(inputs[:, 1])}, hidden=3, backend=device)
    assert model.evaluate(tensor(inputs)) == model.evaluate(inputs)


def test_bfloat16_is_widened(net, device):
    inputs = torch.tensor([[0.5, -1.25]], dtype=torch.bfloat16, device="cuda" if device == "gpu" else "cpu")
    assert_allclose(net.predict(inputs), net.predict([[0.5, -1.25]]), atol=1e-12)


def test_the_backend_waits_for_the_stream_that_fills_a_tensor(net, device):
    if device == "cpu":
        pytest.skip("only a GPU has streams")
    expected = net.predict(np.ones((8, 2)))
    with torch.cuda.stream(torch.cuda.Stream()):
        inputs = torch.full((8, 2), 0.0, dtype=torch.float64, device="cuda")
        net.predict(inputs)  # The first call may wait for the whole device, as it loads kernels.
        torch.cuda._sleep(10**9)
        assert_allclose(net.predict(inputs.fill_(1)), expected, atol=1e-12)
