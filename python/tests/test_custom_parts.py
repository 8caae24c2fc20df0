"""The user's own activations and losses, against the built-in ones."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import hfopt


def tanh(sums):
    values = np.tanh(sums)
    return values, 1 - values**2, -2 * values * (1 - values**2)


def softmax(sums):
    chances = np.exp(sums) / np.exp(sums).sum(axis=1, keepdims=True)
    return chances, chances[:, :, None] * (np.eye(sums.shape[1]) - chances[:, None, :])


def squared(outputs, targets):
    assert not np.isnan(targets).any()
    return (outputs - targets) ** 2 / 2, outputs - targets, 1


def cross_entropy(logits, labels):
    chances, hessians = softmax(logits)
    chosen = labels == np.arange(logits.shape[1])
    return -np.log(chances[chosen]), chances - chosen, hessians


TANH = hfopt.CustomActivation("tanh", tanh)
SOFTMAX = hfopt.CustomActivation("softmax", softmax, mixes_units=True)
SQUARED = hfopt.CustomLoss("squared", squared)
CROSS_ENTROPY = hfopt.CustomLoss("softmax", cross_entropy, takes_rows=True, target_count=1)


@pytest.mark.parametrize("loss", [SQUARED, CROSS_ENTROPY])
@pytest.mark.parametrize(("cell", "activation"), [("none", TANH), ("none", SOFTMAX), ("elman", TANH)])
def test_they_compute_and_train_as_the_built_ins_do(cell, activation, loss, device, rng):
    own, built_in = (
        hfopt.Network(hfopt.rnn([2, 5, 4, 3], cell, *parts), backend=device, dtype="float64")
        for parts in [(activation, loss), (activation.name, loss.name)]
    )
    own.parameters = built_in.parameters
    targets = rng.integers(0, 3, (20, 4, loss.target_count or 3)).astype(float)
    targets[::3, 1, 0] = np.nan
    data = hfopt.Dataset(rng.normal(size=(20, 4, 2)), targets, weights=rng.integers(0, 3, (20, 4)))
    vector = rng.normal(size=len(own.parameters))

    def computed(net):
        curvature = hfopt.Curvature(net, data)
        results = [net.loss(data), net.gradient(data), curvature.gauss_newton_product(vector)]
        if cell == "none" and activation is TANH:
            results.append(curvature.hessian_product(vector))
        hfopt.train(net, data, max_updates=2, weight_decay=0, preconditioner="none", cg={"max_steps": 4})
        return np.concatenate([*results, net.parameters], axis=None)

    assert_allclose(computed(own), computed(built_in), rtol=1e-6, atol=1e-9)


def test_functions_get_whole_arrays_and_no_empty_ones(device, wave):
    shapes = []
    activation = hfopt.CustomActivation("seen", lambda sums: shapes.append(sums.shape) or tanh(sums))
    loss = hfopt.CustomLoss("seen", lambda *both: shapes.append(both[0].shape) or squared(*both))
    net = hfopt.Network(hfopt.mlp([2, 16, 1], activation, loss), backend=device)
    net.loss(wave)
    assert net.predict(np.empty((0, 2))).shape == (0, 1)
    assert shapes == [(200, 16), (200,)]


def test_a_pickle_holds_the_functions_and_a_file_needs_them_again(device, wave, tmp_path):
    layers = [hfopt.Layer(4, TANH, name="code"), hfopt.Layer(4, SOFTMAX), hfopt.Layer(1, TANH)]
    architecture = hfopt.Architecture(2, layers, terms=[hfopt.LossTerm("code", SQUARED, level=0)])
    net, path = hfopt.Network(architecture, backend=device), tmp_path / "net.safetensors"
    net.save(path)
    loaded = hfopt.Network.load(path, backend=device, custom=[SQUARED, SOFTMAX, TANH])
    for copy in (pickle.loads(pickle.dumps(net)), loaded):
        assert copy.architecture == net.architecture
        assert copy.loss(wave) == net.loss(wave)
    with pytest.raises(hfopt.InputError, match="custom loss 'squared'"):
        hfopt.Network.load(path, backend=device, custom=[SOFTMAX, TANH])
    with pytest.raises(TypeError, match="list of CustomActivation"):
        hfopt.Network.load(path, backend=device, custom=[tanh])


def test_an_estimator_and_its_model_take_them(device, wave, tmp_path):
    inputs, targets = wave
    regressor = hfopt.HFRegressor(hidden=12, activation=TANH, loss=SQUARED, max_updates=40, backend=device)
    regressor = clone(regressor).fit(inputs, targets)
    assert regressor.score(inputs, targets) > 0.95
    assert_array_equal(pickle.loads(pickle.dumps(regressor)).predict(inputs), regressor.predict(inputs))
    regressor.model_.save(tmp_path / "model.safetensors")
    model = hfopt.Model.load(tmp_path / "model.safetensors", backend=device, custom=[TANH, SQUARED])
    assert_array_equal(*model.predict(inputs).values(), regressor.predict(inputs))
    classifier = hfopt.HFClassifier(hidden=12, activation=TANH, max_updates=40, backend=device)
    assert classifier.fit(inputs, targets > 0).score(inputs, targets > 0) > 0.9


def test_a_function_lives_as_long_as_what_calls_it(device, wave):
    activation = hfopt.CustomActivation("own", tanh)
    watched = weakref.ref(activation)
    curvature = hfopt.Curvature(hfopt.Network(hfopt.mlp([2, 3, 1], activation), backend=device), wave)
    del activation
    gc.collect()
    assert curvature.hessian_product(np.ones(13)).any()
    del curvature
    assert watched() is None


@pytest.mark.parametrize("raised", [ZeroDivisionError("mine"), KeyboardInterrupt()])
@pytest.mark.parametrize("kind", ["activation", "loss"])
def test_what_a_function_raises_arrives_unchanged_and_the_net_goes_on(kind, raised, device, wave):
    losses = []

    def fragile(*arrays):
        if len(losses) == 2:
            raise raised
        return (tanh if kind == "activation" else squared)(*arrays)

    part = (hfopt.CustomActivation if kind == "activation" else hfopt.CustomLoss)("fragile", fragile)
    net = hfopt.Network(hfopt.mlp([2, 4, 1], **{kind: part}), backend=device, dtype="float64")
    with pytest.raises(type(raised)) as caught:
        hfopt.train(net, wave, weight_decay=0, callback=lambda update: losses.append(update.loss))
    assert caught.value is raised
    last = losses.pop()
    assert net.loss(wave) == pytest.approx(last)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"activation": hfopt.CustomActivation("own", np.tanh)}, r"the tuple \(values, first derivatives\)"),
        ({"activation": hfopt.CustomActivation("own", lambda x: (x, x[0]))}, r"shape \(200, 4\), not \(4,\)"),
        ({"activation": hfopt.CustomActivation("own", lambda x: (x, x), mixes_units=True)}, "Jacobians of 'own'"),
        ({"loss": hfopt.CustomLoss("own", lambda y, t: (y.sum(), y, 1))}, r"losses of 'own' .* not \(\)"),
        ({"loss": hfopt.CustomLoss("own", lambda y, t: (y, y, None))}, "real numbers"),
    ],
)
def test_wrong_results_are_named(parts, message, device, wave):
    with pytest.raises(hfopt.InputError, match=message):
        hfopt.Network(hfopt.mlp([2, 4, 1], **parts), backend=device).loss(wave)


def test_parts_that_cannot_work_are_refused(device, wave):
    with pytest.raises(TypeError, match="a name or a CustomActivation"):
        hfopt.mlp([2, 4, 1], tanh)
    with pytest.raises(TypeError, match="a name and then a function"):
        hfopt.CustomLoss(squared, "squared")
    with pytest.raises(hfopt.InputError, match="takes_rows=True"):
        hfopt.CustomLoss("own", squared, target_count=1)
    twin = hfopt.CustomActivation("softmax", lambda sums: softmax(-sums), mixes_units=True)
    with pytest.raises(hfopt.InputError, match="both named 'softmax'"):
        hfopt.Network(hfopt.Architecture(2, [hfopt.Layer(3, SOFTMAX), hfopt.Layer(3, twin)]), backend=device)
    net = hfopt.Network(hfopt.mlp([2, 3, 1], hfopt.CustomActivation("own", lambda x: tanh(x)[:2])), backend=device)
    with pytest.raises(hfopt.InputError, match="second_derivative"):
        hfopt.Curvature(net, wave).hessian_product(net.parameters)
    with pytest.raises(hfopt.InputError, match="cannot be exported"):
        net.to_c()
