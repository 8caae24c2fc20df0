"""hfopt.torch.HessianFree. Its oracle is the damped Gauss-Newton step from explicit Jacobians."""

import copy
import gc
import io
import random
import weakref

import pytest
import torch
from torch import nn
from torch.nn import functional

from hfopt import InputError
from hfopt.torch import HessianFree, StepOutputs

# These make CG's solution the exact one.
TO_THE_END = {"max_steps": 400, "progress_tolerance": 0, "gain_tolerance": 0, "residual_tolerance": 1e-11}


@pytest.fixture(autouse=True)
def _in_float64_on_the_device(device):
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    with torch.device("cuda" if device == "gpu" else "cpu"):
        yield
    torch.set_default_dtype(torch.float32)


def flat(module):
    return torch.cat([p.detach().reshape(-1) for p in module.parameters() if p.requires_grad])


def expected_step(module, outputs_of, loss_of, damping, weight_decay=0.0):
    """From a copy of the module in its present state, and the present random numbers."""
    module = copy.deepcopy(module)
    parameters = [p for p in module.parameters() if p.requires_grad]
    with torch.random.fork_rng(), torch.backends.cudnn.flags(enabled=False):
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
            outputs = outputs_of(module)
        rows = [
            torch.autograd.grad(y, parameters, retain_graph=True, materialize_grads=True) for y in outputs.flatten()
        ]
    jacobian = torch.stack([torch.cat([part.reshape(-1) for part in row]) for row in rows])
    hessian = torch.autograd.functional.hessian(loss_of, outputs.detach()).reshape(len(rows), -1)
    slopes = torch.autograd.functional.jacobian(loss_of, outputs.detach()).reshape(-1)
    system = jacobian.T @ hessian @ jacobian + (damping + weight_decay) * torch.eye(jacobian.shape[1])
    return -torch.linalg.solve(system, slopes @ jacobian + weight_decay * flat(module))


def check_step(module, inputs, targets, loss="squared", *, route, function=functional.mse_loss, **options):
    """The damping is high enough that the whole step is taken, and needs no correction."""
    expected = expected_step(
        module, lambda it: it(inputs), lambda y: function(y, targets), 5, options.get("weight_decay", 0)
    )
    before = flat(module)
    optimizer = HessianFree(module, loss, damping=5, cg=TO_THE_END, **{"route": route, **options})
    optimizer.step(inputs, targets)
    assert optimizer.route == route
    assert (flat(module) - before - expected).norm() < 1e-8 * expected.norm()
    return optimizer


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cells, self.last = nn.LSTM(2, 4, 2), nn.Linear(4, 1)

    def forward(self, x):
        return self.last(self.cells(x.transpose(0, 1))[0][-1])


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.inner, self.last = nn.Embedding(5, 3), nn.Linear(3, 3), nn.Linear(3, 5)
        self.last.weight = self.words.weight
        self.unused = nn.Linear(2, 2)

    def forward(self, x):
        return self.last(self.inner(self.inner(self.words(x)).tanh()))


def cnn():
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, stride=2, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv2d(4, 2, 2, dilation=2, padding="same", groups=2),
        nn.Conv2d(2, 2, (3, 2), stride=(1, 2), dilation=(2, 1), padding=(2, 2), bias=False),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(8, 3),
    )


def block():
    return nn.TransformerEncoderLayer(4, 2, 6, dropout=0.0, batch_first=True)


def small():
    return nn.Sequential(nn.Linear(2, 6), nn.LayerNorm(6), nn.ELU(), nn.Linear(6, 3))


def chain():
    return nn.Sequential(nn.Linear(2, 6), nn.Tanh(), nn.Linear(6, 3))


@pytest.mark.parametrize("route", ["exact", "cg"])
def test_a_step_on_a_linear_module_is_the_least_squares_solution(route):
    x, y = torch.randn(30, 4), torch.randn(30, 2)
    module = nn.Linear(4, 2)
    expected_loss = functional.mse_loss(module(x), y).item()
    loss = HessianFree(module, damping=1e-14, route=route).step(x, y)
    solution = torch.linalg.lstsq(torch.cat([x, torch.ones(30, 1)], 1), y).solution
    assert torch.allclose(torch.cat([module.weight.T, module.bias[None]]), solution, atol=1e-11, rtol=0)
    assert loss.item() == pytest.approx(expected_loss)
    assert module.weight.grad is None


@pytest.mark.parametrize("route", ["exact", "cg"])
@pytest.mark.parametrize(
    ("make", "shape"), [(cnn, (5, 2, 8, 8)), (block, (3, 5, 4)), (Recurrent, (4, 6, 2)), (small, (40, 2))]
)
def test_a_step_is_that_of_the_explicit_jacobian(make, shape, route):
    module, x = make(), torch.randn(shape)
    check_step(module, x, torch.randn_like(module(x)), route=route)


@pytest.mark.parametrize("route", ["native", "exact", "cg"])
def test_the_named_losses_and_weight_decay_are_pytorch_s(route):
    x, labels = torch.randn(20, 2), torch.randint(3, (20,))
    check_step(chain(), x, torch.randn(20, 3), route=route, weight_decay=0.3)
    check_step(chain(), x, labels, nn.CrossEntropyLoss(), route=route, function=functional.cross_entropy)
    binary = functional.binary_cross_entropy_with_logits
    check_step(chain(), x, torch.rand(20, 3), "binary_cross_entropy", route=route, function=binary, weight_decay=0.1)


@pytest.mark.parametrize("route", ["exact", "cg"])
def test_cross_entropy_takes_probabilities_and_ignored_labels(route):
    x, labels = torch.randn(20, 2), torch.randint(3, (20,))
    labels[::3] = -100
    for targets in (labels, torch.rand(20, 3).softmax(1)):
        check_step(chain(), x, targets, "cross_entropy", route=route, function=functional.cross_entropy)


@pytest.mark.parametrize("cell", [nn.RNN, nn.GRU, nn.LSTM])
def test_a_recurrent_chain_takes_the_native_route(cell):
    module = nn.Sequential(cell(2, 3, batch_first=True), StepOutputs(), nn.Linear(3, 2))
    check_step(module, torch.randn(4, 5, 2), torch.randn(4, 5, 2), route="native")


def test_any_convex_function_is_a_loss():
    smoothed = nn.CrossEntropyLoss(torch.tensor([1.0, 2.0, 3.0]), label_smoothing=0.1)
    check_step(small(), torch.randn(20, 2), torch.randint(3, (20,)), smoothed, route="cg", function=smoothed)


@pytest.mark.parametrize("route", ["exact", "cg"])
def test_tied_frozen_and_unused_parameters(route):
    module = Tied()
    module.inner.bias.requires_grad_(False)
    frozen, words = module.inner.bias.clone(), torch.randint(5, (12,))
    check_step(module, words, words.roll(1), "cross_entropy", route=route, function=functional.cross_entropy)
    assert torch.equal(module.inner.bias, frozen)
    assert module.last.weight is module.words.weight


@pytest.mark.parametrize("route", ["exact", "cg"])
def test_dropout_keeps_its_masks_and_batch_norm_counts_a_step_once(route):
    module = nn.Sequential(nn.Linear(2, 6), nn.BatchNorm1d(6), nn.Dropout(0.3), nn.Tanh(), nn.Linear(6, 1))
    x, twin = torch.randn(30, 2), copy.deepcopy(module)
    with torch.random.fork_rng():
        twin(x)
        next_number = torch.rand(1)
    check_step(module, x, x[:, :1].sin(), route=route)
    assert torch.rand(1) == next_number
    assert all(torch.allclose(a, b) for a, b in zip(module.buffers(), twin.buffers(), strict=True))


def test_cases_that_affect_one_another_are_noticed():
    class Centred(nn.Linear):
        def forward(self, x):
            return super().forward(x - x.mean(0) / 2)

    check_step(Centred(2, 1), torch.randn(9, 2) + 1, torch.randn(9, 1), route="exact")


def test_the_route_follows_from_the_module_and_its_size():
    def route_of(module, cases=8):
        optimizer, x = HessianFree(module, cg={"max_steps": 1}), torch.randn(cases, 2)
        optimizer.step(x, torch.zeros_like(module(x)))
        return optimizer.route

    hooked = chain()
    hooked[0].register_forward_hook(lambda _module, _inputs, outputs: 2 * outputs)
    wide = nn.Sequential(nn.Linear(2, 20000), nn.ELU(), nn.Linear(20000, 20))
    assert [route_of(chain()), route_of(hooked), route_of(small())] == ["native", "exact", "exact"]
    assert route_of(wide, 64) == "cg"


@pytest.mark.parametrize(("route", "goal"), [("exact", 1e-5), ("cg", 1e-2)])
def test_a_closure_may_call_autograd(route, goal):
    module = nn.Sequential(nn.Linear(1, 10), nn.Tanh(), nn.Linear(10, 1))
    t = torch.linspace(0, 1, 40)[:, None].requires_grad_()

    def residuals():
        u = module(t)
        return torch.autograd.grad(u.sum(), t, create_graph=True)[0] + u, u[0] - 1

    optimizer = HessianFree(module, route=route)
    for _ in range(30):
        optimizer.step(residuals)
    assert (module(t) - (-t).exp()).abs().max() < goal


def test_inputs_may_be_tuples_or_dicts_and_outputs_too():
    x, z, y = torch.randn(20, 2), torch.randn(20, 3), torch.randn(20)
    modules = [nn.Bilinear(2, 3, 1)]
    modules.append(copy.deepcopy(modules[0]))
    HessianFree(modules[0]).step((x, z), y)
    HessianFree(modules[1]).step({"input1": x, "input2": z}, y)
    assert torch.equal(flat(modules[0]), flat(modules[1]))
    optimizer = HessianFree(nn.GRU(2, 3), lambda outputs, targets: (outputs[1] - targets).square().mean())
    assert optimizer.step(x, 0.5) > 2 * [optimizer.step(x, 0.5) for _ in range(5)][-1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("route", ["native", "exact", "cg"])
def test_minibatches_reach_the_noise_and_resume_exactly(route, dtype):
    module = nn.Sequential(nn.Linear(2, 12), nn.Tanh(), nn.Linear(12, 1)).to(dtype)
    x = torch.randn(1000, 2, dtype=dtype)
    clean = x[:, :1].sin() * x[:, 1:].tanh()
    y = clean + 0.1 * torch.randn_like(clean)

    def train(optimizer, epochs):
        for batch in list(zip(x.split(300), y.split(300), strict=True)) * epochs:
            optimizer.step(*batch)

    optimizer, file = HessianFree(module, route=route), io.BytesIO()
    train(optimizer, 12)
    assert functional.mse_loss(module(x), clean).sqrt() < 0.1
    torch.save(optimizer.state_dict(), file)
    file.seek(0)
    twin, (copied, copied_optimizer) = copy.deepcopy(module), copy.deepcopy((module, optimizer))
    resumed = HessianFree(twin)
    resumed.load_state_dict(torch.load(file))
    for each in (optimizer, resumed, copied_optimizer):
        train(each, 1)
    assert torch.equal(flat(twin), flat(module))
    assert torch.equal(flat(copied), flat(module))


def test_a_product_is_recorded_on_a_gpu_and_a_module_that_reads_from_it_still_trains(device):
    class Reading(torch.autograd.Function):
        @staticmethod
        def forward(_context, x):
            return 2 * x

        @staticmethod
        def backward(_context, slopes):
            return slopes * (2 + 0 * slopes.sum().item())

    for reads in (False, True):
        module, x = small(), torch.randn(20, 2)
        if reads:
            module[2].register_forward_hook(lambda _module, _inputs, outputs: Reading.apply(outputs))
        optimizer = check_step(module, x, torch.randn(20, 3), route="cg")
        assert optimizer._solver.replayer.can_record == (device == "cpu" or not reads)
        assert (optimizer._solver.replayer._graph is not None) == (device == "gpu" and not reads)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_units_of_a_formula_s_parameters_do_not_matter(dtype):
    module = nn.ParameterList([torch.tensor(guess, dtype=dtype) for guess in (1e5, 3e-4, 50)])
    optimizer, t = HessianFree(module), torch.linspace(0, 5e-4, 50, dtype=dtype)
    for _ in range(40):
        optimizer.step(lambda: module[0] * (-t / module[1]).exp() + module[2] - 5e5 * (-t / 1e-4).exp() - 200)
    assert flat(module).tolist() == pytest.approx([5e5, 1e-4, 200], rel=1e-3)


def test_a_converged_run_learns_new_targets():
    module, x = small().float(), torch.randn(4, 2).float()
    optimizer = HessianFree(module)
    for targets, steps in ((torch.zeros(4, 3), 100), (torch.ones(4, 3), 25)):
        losses = [optimizer.step(x, targets) for _ in range(steps)]
        assert losses[-1] < 1e-6


@pytest.mark.parametrize("route", ["native", "exact", "cg"])
def test_a_short_batch_gets_more_damping(route):
    optimizer, x, y = HessianFree(chain(), damping=1, route=route), torch.randn(200, 2), torch.randn(200, 3)
    optimizer.step(x, y)
    optimizer.step(x[:2], y[:2])
    assert 3e3 < optimizer.last_update.damping < 3e4


def test_a_module_that_begins_to_mix_its_cases_still_gets_the_right_step():
    class Mixing(nn.Linear):
        share = 0

        def forward(self, x):
            return super().forward(x - self.share * x.mean(0))

    module, x, y = Mixing(2, 1), torch.randn(9, 2) + 1, torch.randn(9, 1)
    optimizer = HessianFree(module, damping=1e-13)
    optimizer.step(x, y)
    module.share = 0.5
    optimizer.step(x, y)
    slopes = torch.autograd.grad(functional.mse_loss(module(x), y), module.weight)[0]
    assert slopes.abs().max() < 1e-10


def test_log_softmax_with_nll_is_cross_entropy():
    x, labels, module = torch.randn(20, 2), torch.randint(3, (20,)), small()
    twin = nn.Sequential(copy.deepcopy(module), nn.LogSoftmax(1))
    HessianFree(module, "cross_entropy").step(x, labels)
    HessianFree(twin, nn.NLLLoss()).step(x, labels)
    assert torch.allclose(flat(module), flat(twin), atol=1e-10)


def test_a_refused_batch_stays_out_of_the_running_statistics():
    module = nn.BatchNorm1d(2)
    with pytest.raises(InputError, match="the loss is nan"):
        HessianFree(module).step(torch.full((4, 2), torch.nan), torch.zeros(4, 2))
    assert module.running_mean.tolist() == [0, 0]


@pytest.mark.parametrize("route", ["exact", "cg"])
def test_a_step_frees_its_activations_without_the_garbage_collector(route):
    module, x, seen = small(), torch.randn(9, 2), []
    module[2].register_forward_hook(lambda _module, _inputs, outputs: seen.append(weakref.ref(outputs)))
    optimizer = HessianFree(module, route=route)
    optimizer.step(x, torch.randn(9, 3))
    gc.disable()
    try:
        seen.clear()
        optimizer.step(x, torch.randn(9, 3))
        assert seen and all(reference() is None for reference in seen)
    finally:
        gc.enable()


def test_a_change_of_the_weight_decay_takes_effect():
    module, x = nn.Linear(1, 1, bias=False), torch.ones(4, 1)
    optimizer = HessianFree(module, damping=1e-12)
    optimizer.step(x, x)
    optimizer.param_groups[0]["weight_decay"] = 2
    optimizer.step(x, x)
    assert module.weight.item() == pytest.approx(0.5)


class Opaque(nn.Linear):
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(context, slopes):
            return 3 * context.saved_tensors[0] ** 2 * slopes.detach()

    def forward(self, x):
        return self.Cube.apply(super().forward(x)) + super().forward(x)


class Fickle(nn.Linear):
    def forward(self, x):
        return super().forward(x) + random.gauss(0, 1)


@pytest.mark.parametrize(
    ("make", "message"), [(Opaque, "cannot differentiate"), (Fickle, "two passes gave different outputs")]
)
def test_a_module_that_would_give_a_wrong_step_is_refused(make, message):
    module = make(2, 1)
    before = flat(module)
    with pytest.raises(InputError, match=message):
        HessianFree(module, route="cg").step(torch.randn(9, 2), torch.randn(9, 1))
    assert torch.equal(flat(module), before)


@pytest.mark.parametrize("route", ["exact", "cg"])
def test_an_interrupted_step_leaves_the_parameters_and_the_next_one_works(route):
    module, x, calls = small(), torch.randn(9, 2), []
    before, optimizer = flat(module), HessianFree(module, route=route)

    def residuals():
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return module(x)

    with pytest.raises(KeyboardInterrupt):
        optimizer.step(residuals)
    assert torch.equal(flat(module), before)
    assert optimizer.step(residuals) > optimizer.last_update.loss


def test_mistakes_are_named():
    module, x = small(), torch.randn(9, 2)
    with pytest.raises(TypeError, match="the module itself"):
        HessianFree(module.parameters())
    for mistake, message in [
        (lambda: HessianFree(module, "hinge"), "choose from: squared"),
        (lambda: HessianFree(module, weight_decay=-1), "weight_decay"),
        (lambda: HessianFree(module).step(x, torch.randn(9)), r"the targets \(9,\)"),
        (lambda: HessianFree(module).step(x * torch.nan, torch.randn(9, 3)), "the loss is nan"),
        (lambda: HessianFree(module).step(lambda: module(x).square().mean()), "not their loss"),
        (lambda: HessianFree(module, route="native").step(x, torch.randn(9, 3)), "native route needs"),
        (lambda: HessianFree(small().half()).step(x, x), "float32 or float64"),
        (lambda: HessianFree(module).add_param_group({"params": [torch.ones(1)]}), "one group"),
    ]:
        with pytest.raises(InputError, match=message):
            mistake()
