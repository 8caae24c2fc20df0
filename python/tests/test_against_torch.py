"""PyTorch's autograd is the oracle."""

import numpy as np
import pytest
import torch
from torch import nn

import hfopt
import hfopt.torch
from hfopt.torch import StepOutputs

MODULES = {
    "mlp": lambda: [nn.Linear(3, 7), nn.Tanh(), nn.Linear(7, 5), nn.Sigmoid()],
    "smooth mlp": lambda: [nn.Linear(3, 7), nn.GELU(), nn.Linear(7, 6), nn.SiLU(), nn.Linear(6, 5), nn.Softplus()],
    "relu and softmax": lambda: [nn.Linear(3, 7, bias=True), nn.ReLU(), nn.Linear(7, 5), nn.Softmax(dim=-1)],
    "rnn": lambda: [nn.RNN(3, 5, batch_first=True), StepOutputs()],
    "relu rnn": lambda: [nn.RNN(3, 5, nonlinearity="relu", batch_first=True), StepOutputs()],
    "gru": lambda: [nn.GRU(3, 5, batch_first=True), StepOutputs()],
    "lstm": lambda: [nn.LSTM(3, 5, num_layers=2, batch_first=True), StepOutputs()],
}
LOSSES = {
    "squared": lambda logits, targets: (logits - targets).square().sum() / 2,
    "softmax": lambda logits, targets: -(targets * logits.log_softmax(-1)).sum(),
    "logistic": lambda logits, targets: nn.functional.binary_cross_entropy_with_logits(
        logits, targets, reduction="sum"
    ),
}
PREDICTIONS = {"squared": lambda x: x, "softmax": lambda x: x.softmax(-1), "logistic": torch.sigmoid}


def module_of(kind):
    torch.manual_seed(0)
    return nn.Sequential(*MODULES[kind](), nn.Linear(5, 4)).double()


def assert_agrees(ours, theirs):
    np.testing.assert_allclose(ours, theirs.detach().numpy(), rtol=1e-10, atol=1e-10 * theirs.abs().max().item())


def compare(net, forward, loss, rng, shape):
    """`forward(tensors, inputs)` is the same net in PyTorch."""
    inputs, targets = rng.normal(size=(*shape, 3)), rng.dirichlet(np.ones(4), shape)
    shapes = [tensor.shape for tensor in net.state_dict().values()]
    flat, direction = torch.tensor(net.parameters), torch.tensor(rng.normal(size=net.parameters.shape))

    def logits_at(point):
        parts = point.split([int(np.prod(shape)) for shape in shapes])
        return forward([part.view(shape) for part, shape in zip(parts, shapes, strict=True)], torch.tensor(inputs))

    def loss_of(logits):
        return LOSSES[loss](logits, torch.tensor(targets)) / len(inputs)

    functional = torch.autograd.functional
    logits, tangent = functional.jvp(logits_at, flat, direction)
    _, product = functional.vjp(logits_at, flat, functional.hvp(loss_of, logits, tangent)[1])
    curvature = hfopt.Curvature(net, (inputs, targets))
    assert_agrees(net.predict(inputs), PREDICTIONS[loss](logits))
    assert_agrees(net.loss((inputs, targets)), loss_of(logits))
    assert_agrees(net.gradient((inputs, targets)), functional.vjp(lambda x: loss_of(logits_at(x)), flat)[1])
    assert_agrees(curvature.gauss_newton_product(direction), product)
    if len(shape) == 1:
        hessian_product = functional.hvp(lambda x: loss_of(logits_at(x)), flat, direction)[1]
        assert_agrees(curvature.hessian_product(direction), hessian_product)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", MODULES)
def test_outputs_loss_gradient_and_curvature(kind, loss, device, rng):
    module = module_of(kind)
    net = hfopt.torch.from_module(module, loss=loss, backend=device)
    assert_agrees(net.parameters, nn.utils.parameters_to_vector(module.parameters()))
    names = [name for name, _ in module.named_parameters()]

    def forward(tensors, inputs):
        return torch.func.functional_call(module, dict(zip(names, tensors, strict=True)), (inputs,))

    compare(net, forward, loss, rng, (11, 6) if isinstance(module[0], nn.RNNBase) else (37,))


@pytest.mark.parametrize("loss", LOSSES)
def test_leaky_cell(loss, device, rng):
    layers = [hfopt.Layer(3, "tanh", cell="leaky", time_constants=[1, 2, 10]), hfopt.Layer(4)]
    net = hfopt.Network(hfopt.Architecture(3, layers, loss), backend=device, dtype="float64")
    net.parameters = rng.normal(size=net.parameters.shape)

    def forward(tensors, inputs):
        w, u, b, c, weight, bias = tensors
        states = [torch.zeros(len(inputs), 3, dtype=torch.float64)]
        for x in inputs.unbind(1):
            h = states[-1]
            states.append(h + (torch.tanh(x @ w.T + b + h @ u.T + c) - h) / torch.tensor([1, 2, 10]))
        return torch.stack(states[1:], 1) @ weight.T + bias

    compare(net, forward, loss, rng, (11, 6))


@pytest.mark.parametrize("kind", MODULES)
def test_trained_weights_go_back(kind, device, rng):
    module = module_of(kind)
    net = hfopt.torch.from_module(module, backend=device)
    shape = (9, 5) if isinstance(module[0], nn.RNNBase) else (9,)
    inputs, targets = rng.normal(size=(*shape, 3)), rng.normal(size=(*shape, 4))
    before = net.loss((inputs, targets))
    assert hfopt.train(net, (inputs, targets), max_updates=2).loss < before
    hfopt.torch.copy_weights(net, module)
    for result in (module, hfopt.torch.to_module(net)):
        assert_agrees(net.predict(inputs), result(torch.tensor(inputs)))


def test_modules_that_are_not_batch_first_get_a_notice(device, caplog):
    hfopt.torch.from_module(nn.GRU(2, 3, batch_first=True), backend=device)
    assert "steps first" not in caplog.text
    hfopt.torch.from_module(nn.GRU(2, 3), backend=device)
    assert "steps first" in caplog.text


def test_a_callback_s_tensor_can_stop_the_run(net, wave):
    assert hfopt.train(net, wave, callback=lambda update: torch.tensor(update.number) == 2).updates == 2


class Residual(nn.Sequential):
    def forward(self, inputs):
        return inputs + super().forward(inputs)


@pytest.mark.parametrize(
    "module",
    [
        nn.Conv1d(1, 1, 1),
        nn.LSTM(2, 3, bidirectional=True),
        nn.LSTM(2, 3, proj_size=1),
        [nn.Linear(2, 2), nn.GELU(approximate="tanh")],
        [nn.Linear(2, 2), nn.Softplus(beta=2)],
        [nn.Linear(2, 2), nn.Tanh(), nn.ReLU()],
        [nn.GRU(2, 2), nn.ReLU()],
        [nn.Linear(2, 2), nn.Softplus(threshold=0)],
        Residual(nn.Linear(2, 2)),
        [nn.Linear(2, 2), nn.Tanh()] * 2,
        nn.utils.spectral_norm(nn.Linear(2, 2)),
    ],
)
def test_modules_that_would_compute_something_else_are_refused(module):
    with pytest.raises(hfopt.InputError, match="no match for"):
        hfopt.torch.from_module(module)


def test_modules_that_do_not_fit_keep_their_weights(net):
    net.parameters = np.ones(net.parameters.shape)
    for last, activation, cause in [(False, nn.Tanh(), "no bias"), (True, nn.ReLU(), "activations")]:
        modules = [nn.Linear(2, 16), activation, nn.Linear(16, 1, bias=last)]
        before = modules[0].weight.clone()
        with pytest.raises(hfopt.InputError, match=cause):
            hfopt.torch.copy_weights(net, modules)
        assert torch.equal(modules[0].weight, before)


def test_an_absent_bias_stays_zero_and_dropout_gets_a_notice(device, wave, caplog):
    modules = nn.Sequential(nn.Linear(2, 8, bias=False), nn.Tanh(), nn.Dropout(0.1), nn.Linear(8, 1)).double().eval()
    net = hfopt.torch.from_module(modules, backend=device)
    assert "Dropout" in caplog.text
    hfopt.train(net, wave, max_updates=5)
    assert not net.state_dict()["layers.0.bias"].any()
    hfopt.torch.copy_weights(net, modules)
    np.testing.assert_allclose(modules(torch.from_numpy(wave[0])).detach(), net.predict(wave[0]), atol=1e-12)
    assert hfopt.torch.to_module(net)[0].bias is None
