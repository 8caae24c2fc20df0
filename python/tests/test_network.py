import copy
import pickle
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy

import hfopt


def test_fits_precisely_and_reports_each_update(net, wave):
    seen = []
    summary = hfopt.train(net, wave, max_updates=60, weight_decay=0, cg={"max_steps": 40}, callback=seen.append)
    assert np.abs(net.predict(wave[0])[:, 0] - wave[1]).max() < 0.01
    assert summary.loss == pytest.approx(net.loss(wave))
    assert [update.loss for update in summary.history] == [update.loss for update in seen]
    assert [update.number for update in seen] == list(range(1, summary.updates + 1))
    assert max(update.cg_steps for update in seen) <= 40


def test_every_layout_and_type_of_array_gives_the_same(net, rng):
    inputs = rng.integers(0, 2, (8, 2))
    expected = net.predict(inputs.astype(float))
    unaligned = np.zeros(8 * 16 + 1, np.uint8)[1:].view(float).reshape(8, 2)
    unaligned[:] = inputs
    forms = [np.asfortranarray(inputs), np.repeat(inputs, 2, 1)[:, ::2], inputs[::-1].copy()[::-1], inputs.tolist()]
    forms += [unaligned, *(inputs.astype(dtype) for dtype in ("?", "u1", "i2", "i4", "f2", "f4", ">f8", object))]
    for form in forms:
        np.testing.assert_array_equal(net.predict(form), expected)
    np.testing.assert_allclose(net.predict(np.broadcast_to(inputs[0], (3, 2))), expected[[0, 0, 0]])


def test_numpy_makes_no_copy_of_the_data(device, rng):
    net = hfopt.Network(hfopt.mlp([100, 1]), backend=device)
    inputs = np.asfortranarray(rng.normal(size=(5000, 100)))
    tracemalloc.start()
    hfopt.train(net, (inputs, inputs[:, 0]), max_updates=1)
    net.predict(inputs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < inputs.nbytes / 10


def test_weights_and_missing_targets(net, wave):
    inputs, targets = wave
    errors = (net.predict(inputs)[:, 0] - targets) ** 2 / 2
    is_kept = inputs[:, 0] > 0
    expected = pytest.approx(errors[is_kept].sum() / len(errors))
    assert net.loss(hfopt.Dataset(inputs, targets, weights=is_kept)) == expected
    assert net.loss((inputs, np.where(is_kept, targets, np.nan))) == expected
    assert net.loss((inputs, np.ma.masked_array(targets, ~is_kept))) == expected


def test_a_graph_with_two_heads(device, rng):
    layers = [
        hfopt.Layer(4, hfopt.SoftLif(sigma=0.5), name="trunk"),
        hfopt.Layer(1, name="side"),
        hfopt.Layer(2, sources=("input", "trunk")),
    ]
    architecture = hfopt.Architecture(3, tuple(layers), hfopt.Huber(100), (hfopt.LossTerm("side", weight=3),))
    net = hfopt.Network(architecture, backend=device, dtype=np.float64)
    assert pickle.loads(pickle.dumps(net)).architecture.layers[0].activation == hfopt.SoftLif(sigma=0.5)
    assert net.architecture == architecture
    inputs = rng.normal(size=(6, 3))
    data = hfopt.Dataset(inputs, np.zeros((6, 2)), output_weights=[1, 5], layer_targets={"side": np.zeros(6)})
    squares = (net.predict(inputs) ** 2 * [1, 5]).sum() + 3 * (net.layer_outputs(inputs, "side") ** 2).sum()
    assert net.loss(data) == pytest.approx(squares / 2 / 6)


def test_a_recurrent_net_learns_to_echo_and_runs_step_by_step(device, rng):
    series = [rng.normal(size=length) / 2 for length in (150, 90, 120)]
    data = hfopt.sequences([(x, np.roll(x, 2)) for x in series], window=20, warm_up=5)
    net = hfopt.Network(hfopt.rnn([1, 8, 1], "gru"), backend=device, dtype="float64")
    hfopt.train(net, data, max_updates=40)
    inputs = rng.normal(size=(3, 30, 1)) / 2
    outputs = net.predict(inputs)
    assert np.abs(outputs[:, 5:] - inputs[:, 3:-2]).mean() < 0.02
    state = net.initial_state(3)
    np.testing.assert_allclose(np.stack([net.advance(inputs[:, t], state) for t in range(30)], 1), outputs, atol=1e-12)
    np.testing.assert_allclose(net.predict(inputs[1]), outputs[1], atol=1e-12)


def test_frozen_layers_keep_their_weights(net, wave):
    before = net.state_dict()
    hfopt.train(net, wave, max_updates=3, frozen=["layers.0", range(64, 65)])
    changed = [name for name, tensor in net.state_dict().items() if not np.array_equal(tensor, before[name])]
    assert changed == ["layers.1.weight"]


def test_a_saved_net_opens_with_safetensors_and_resumes(net, wave, device, tmp_path):
    whole = copy.deepcopy(net)
    hfopt.train(whole, wave, max_updates=8, weight_decay=0)
    hfopt.train(net, wave, max_updates=4, weight_decay=0, is_resumable=True)
    net.save(tmp_path / "net")
    stored = safetensors.numpy.load_file(tmp_path / "net")
    for name, tensor in net.state_dict().items():
        np.testing.assert_array_equal(stored[name], tensor, strict=True)
    for resumed in (hfopt.Network.load(tmp_path / "net", backend=device), pickle.loads(pickle.dumps(net))):
        hfopt.train(resumed, wave, max_updates=8, weight_decay=0, resumes=True)
        np.testing.assert_array_equal(resumed.parameters, whole.parameters)


def test_a_solve_with_the_curvature(net, wave):
    curvature, gradient = hfopt.Curvature(net, wave), net.gradient(wave)
    solution = curvature.solve(gradient, 0.1, tolerance=1e-10)
    assert solution.exit == "residual"
    np.testing.assert_allclose(curvature.gauss_newton_product(solution.x) + 0.1 * solution.x, gradient, atol=1e-9)


def test_the_cross_check_counts_its_calls(device, wave):
    backend = hfopt.Backend(device, cross_check=True)
    before = backend.cross_check_report()
    hfopt.train(hfopt.Network(hfopt.mlp([2, 4, 1]), backend=backend), wave, max_updates=2)
    assert backend.device == device
    assert "cg_advance" in backend.cross_check_report()
    assert "cg_advance" not in before


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"max_update": 3}, TypeError, "no option 'max_update'.*max_updates"),
        ({"cg": {"steps": 3}}, TypeError, "no option 'steps' in cg"),
        ({"cg": 3}, TypeError, "cg must be a dict"),
        ({"max_updates": 2.5}, TypeError, "max_updates must be a whole number, not 2.5"),
        ({"max_updates": -1}, hfopt.InputError, "max_updates"),
        ({"preconditioner": "kfac"}, ValueError, "no preconditioner 'kfac'.*kronecker"),
        ({"frozen": ["layers.7"]}, hfopt.InputError, "layers.7.*layers.0.weight"),
        ({"validation": ([[1, 2]], [1, 2])}, hfopt.InputError, r"targets must have the shape \(1,\)"),
        ({"validation": ([[1, np.inf]], [1])}, hfopt.InputError, "finite"),
        ({"validation": ([[1j, 2]], [1])}, hfopt.InputError, "real numbers"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(net, wave, options, error, cause):
    before = net.parameters
    with pytest.raises(error, match=cause):
        hfopt.train(net, wave, **options)
    np.testing.assert_array_equal(net.parameters, before)


def test_a_change_to_a_copy_of_the_parameters_is_not_lost_in_silence(net):
    with pytest.raises(ValueError, match="read-only"):
        net.parameters[0] = 1


def test_a_missing_gpu_is_an_error():
    with pytest.raises(hfopt.DeviceError):
        hfopt.Backend("gpu", gpu_index=999)


def test_the_typed_options_are_those_of_the_library(net, wave):
    groups = {"damping": hfopt.DampingOptions, "cg": hfopt.CgOptions, "first_order": hfopt.FirstOrderOptions}
    for group, typed in [*groups.items(), (None, hfopt.TrainOptions)]:
        with pytest.raises(TypeError) as raised:
            hfopt.train(net, wave, **({group: {"unknown": 1}} if group else {"unknown": 1}))
        known = str(raised.value).partition("choose from: ")[2].split(", ")
        assert set(known) == set(typed.__annotations__) - {"callback"}


def test_a_recurrent_net_s_layer_outputs_take_one_sequence_as_predict_does(device, rng):
    net, steps = hfopt.Network(hfopt.rnn([2, 3, 1]), backend=device), rng.normal(size=(7, 2))
    np.testing.assert_allclose(net.layer_outputs(steps, "layers.1"), net.predict(steps), atol=1e-6)


def test_widths_and_architectures_are_not_taken_for_nets(wave):
    with pytest.raises(TypeError, match="hfopt.mlp"):
        hfopt.Network([2, 4, 1])
    with pytest.raises(TypeError, match="hfopt.Network"):
        hfopt.train(hfopt.mlp([2, 4, 1]), wave)


def test_a_memory_budget_changes_only_rounding(device, rng):
    inputs = rng.normal(size=(50_000, 3))

    def trained(budget):
        backend = pickle.loads(pickle.dumps(hfopt.Backend(device, memory_budget=budget)))
        net = hfopt.Network(hfopt.mlp([3, 4, 1]), backend=backend, dtype="float64")
        hfopt.train(net, (inputs, np.sin(inputs[:, 0])), max_updates=2, preconditioner="none", cg={"max_steps": 3})
        return net.parameters

    np.testing.assert_allclose(trained(1e6), trained(None), rtol=1e-9)
    with pytest.raises(hfopt.InputError, match="memory budget"):
        trained(1000)
