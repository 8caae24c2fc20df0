"""The Gauss-Newton product in PyTorch, summed over the cases: by autograd, and written by hand."""

from collections.abc import Callable

import torch
from torch import Tensor
from workloads import Workload, loss_curvature

Product = Callable[[list[Tensor]], list[Tensor]]
Scan = Callable[[Tensor, Tensor, Tensor, range], Tensor]


def forward(w: Workload, params: list[Tensor], x: Tensor) -> tuple[list[Tensor], Tensor]:
    """The input of every layer, and the logits."""
    act = torch.tanh if w.activation == "tanh" else torch.sigmoid
    if w.cell:
        drive = x @ params[0] + params[1]
        states = [act(drive[0])]
        for row in drive.unbind()[1:]:
            states.append(act(torch.addmm(row, states[-1], params[4])))
        hidden = torch.stack(states)
        return [x, hidden], hidden @ params[2] + params[3]
    inputs = [x]
    for weight, bias in zip(params[0:-2:2], params[1:-2:2], strict=True):
        inputs.append(act(torch.addmm(bias, inputs[-1], weight)))
    return inputs, torch.addmm(params[-1], inputs[-1], params[-2])


def probabilities(w: Workload, logits: Tensor) -> Tensor:
    return torch.softmax(logits, -1) if w.loss == "softmax" else torch.sigmoid(logits)


def autograd_product(w: Workload, params: list[Tensor], x: Tensor) -> Product:
    params = [p.clone().requires_grad_() for p in params]
    _, logits = forward(w, params, x)
    probs = probabilities(w, logits.detach())
    dummy = torch.zeros_like(logits, requires_grad=True)
    pulled = torch.autograd.grad(logits, params, dummy, create_graph=True)

    def product(v: list[Tensor]) -> list[Tensor]:
        (tangent,) = torch.autograd.grad(pulled, dummy, v, retain_graph=True)
        delta = loss_curvature(w.loss, probs, tangent)
        return list(torch.autograd.grad(logits, params, delta, retain_graph=True))

    return product


def scan_in_place(drive: Tensor, weights: Tensor, slopes: Tensor, order: range) -> Tensor:
    """y[t] = (drive[t] + y[the step before t in `order`] weights) * slopes[t]"""
    drive[order[0]].mul_(slopes[order[0]])
    for t in order[1:]:
        drive[t].addmm_(drive[t - order.step], weights).mul_(slopes[t])
    return drive


def scan_and_stack(drive: Tensor, weights: Tensor, slopes: Tensor, order: range) -> Tensor:
    """The same for torch.compile, which turns a write to one step into a new value of the whole sequence."""
    states = [drive[order[0]] * slopes[order[0]]]
    for t in order[1:]:
        states.append((drive[t] + states[-1] @ weights) * slopes[t])
    return torch.stack(states[:: order.step])


def manual_product(w: Workload, params: list[Tensor], x: Tensor, scan: Scan) -> Product:
    inputs, logits = forward(w, params, x)
    probs = probabilities(w, logits)
    slopes = [1 - a * a if w.activation == "tanh" else a * (1 - a) for a in inputs]

    def feed_forward(v: list[Tensor]) -> list[Tensor]:
        tangent = torch.addmm(v[1], x, v[0])
        for i in range(1, len(inputs)):
            tangent = torch.addmm(v[2 * i + 1], inputs[i], v[2 * i]).addmm_(tangent.mul_(slopes[i]), params[2 * i])
        delta = loss_curvature(w.loss, probs, tangent)
        out: list[Tensor] = []
        for i in reversed(range(len(inputs))):
            out = [inputs[i].T @ delta, delta.sum(0), *out]
            if i:
                delta = (delta @ params[2 * i].T).mul_(slopes[i])
        return out

    def outer(a: Tensor, b: Tensor) -> Tensor:
        return a.flatten(0, 1).T @ b.flatten(0, 1)

    def recurrent(v: list[Tensor]) -> list[Tensor]:
        hidden = inputs[1]
        drive = x @ v[0] + v[1]
        drive[1:] += hidden[:-1] @ v[4]
        tangent = scan(drive, params[4], slopes[1], range(w.steps))
        top = loss_curvature(w.loss, probs, tangent @ params[2] + hidden @ v[2] + v[3])
        delta = scan(top @ params[2].T, params[4].T, slopes[1], range(w.steps - 1, -1, -1))
        return [outer(x, delta), delta.sum((0, 1)), outer(hidden, top), top.sum((0, 1)), outer(hidden[:-1], delta[1:])]

    return recurrent if w.cell else feed_forward
