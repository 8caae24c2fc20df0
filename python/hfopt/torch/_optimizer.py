import logging
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, get_args

import torch
from torch import Tensor, nn

from .. import _core
from .._core import InputError
from .._help import with_plain_signatures
from .._options import CgOptions
from .._results import Update
from ._batch import Batch, Cases, OwnLoss, Pass, Residuals, agree, differentiable_twice
from ._factors import LayerRecords
from ._jacobians import JacobianProblem, ResidualProblem, UnsuitedError, WriteJacobian, affordable_ways
from ._losses import LossFunction, LossName, NamedLoss, Squared, loss_of
from ._native import native_step
from ._products import ProductProblem
from ._solver import Solver

Route: TypeAlias = Literal["native", "exact", "cg"]
_Outcome: TypeAlias = tuple[Route, dict[str, Any]]


@with_plain_signatures
class HessianFree(torch.optim.Optimizer):
    """A second-order optimizer for any PyTorch module, with no learning rate to tune.

    Each step solves the damped Gauss-Newton system of its batch, and changes the parameters only if that lowers
    the batch's loss. It calls the module itself, so a loop needs neither ``zero_grad`` nor ``backward``. It works
    best on the whole data set, or on batches of a thousand cases or more.

    Parameters
    ----------
    module : torch.nn.Module
        Its parameters must be all float32 or all float64, on the CPU or on one GPU. Those that do not require
        a gradient stay as they are.
    loss : {"squared", "cross_entropy", "binary_cross_entropy", "nll"} or callable, default="squared"
        The names are PyTorch's ``mse_loss``, ``cross_entropy``, ``binary_cross_entropy_with_logits`` and
        ``nll_loss``. A callable gets the outputs and the targets, and returns one number. It should be convex
        in the outputs.
    weight_decay : float, default=0.0
        As in PyTorch's SGD: half of this, times the parameters' squared norm, is added to the loss.
    damping : float, default=None
        The damping of the first step, after which it adapts. By default it is a tenth of the curvature along
        the first gradient.
    route : {"auto", "native", "exact", "cg"}, default="auto"
        How a step is computed; see `route`.
    cg : dict, default=None
        The options for conjugate gradients; see `hfopt.CgOptions`.

    Examples
    --------
    >>> import hfopt.torch
    >>> import torch
    >>> from torch import nn
    >>> x = torch.linspace(-1, 1, 100)[:, None]
    >>> model = nn.Sequential(nn.Linear(1, 16), nn.LayerNorm(16), nn.ELU(), nn.Linear(16, 1))
    >>> optimizer = hfopt.torch.HessianFree(model)
    >>> for _ in range(40):
    ...     loss = optimizer.step(x, torch.sin(3 * x))
    >>> optimizer.route, loss.item() < 1e-5
    ('exact', True)
    """

    def __init__(
        self,
        module: nn.Module,
        loss: LossName | LossFunction = "squared",
        *,
        weight_decay: float = 0.0,
        damping: float | None = None,
        route: Route | Literal["auto"] = "auto",
        cg: CgOptions | None = None,
    ) -> None:
        if not isinstance(module, nn.Module):
            raise TypeError(f"HessianFree takes the module itself, not a {type(module).__name__} of its parameters")
        if isinstance(module, nn.parallel.DistributedDataParallel | nn.DataParallel):
            raise InputError(
                f"HessianFree works on one device in one process, so it cannot train a {type(module).__name__}"
            )
        if route not in ("auto", *get_args(Route)):
            raise InputError(f"there is no route {route!r}; choose from: auto, {', '.join(get_args(Route))}")
        options = {"weight_decay": weight_decay, "damping": damping, "route": route, "cg": cg}
        super().__init__(module.parameters(), options)
        self._module, self._loss = module, loss_of(loss)
        self._solver = Solver()
        self._stepper(torch.device("cpu"))  # It checks the options.
        self._route: Route | None = None
        self._last_update: Update | None = None
        # The ways to a Jacobian that have failed, for each kind of batch and each mode of the module so far.
        self._unsuited: dict[object, set[WriteJacobian]] = {}

    @property
    def route(self) -> Route | None:
        """How the last step was computed, or None before the first.

        - "native": the module is a chain that `from_module` takes, and trains on hfopt's own kernels.
        - "exact": the problem is small, so its whole Jacobian is computed and factorised.
        - "cg": conjugate gradients multiply by the curvature through autograd, in memory linear in the
          module's size.
        """
        return self._route

    @property
    def last_update(self) -> Update | None:
        """The `hfopt.Update` that records the last step, with its damping and the loss after it."""
        return self._last_update

    def step(self, inputs: Any = None, targets: Any = None, *, closure: Callable[[], Any] | None = None) -> Tensor:
        """Make one update, as ``step(inputs, targets)`` or as ``step(closure)``.

        Parameters
        ----------
        inputs : Tensor, tuple, dict or callable, default=None
            What the module is called with: a tuple is its arguments, and a dict its keywords. A callable is
            the closure.
        targets : Tensor or any, default=None
            The second argument of the loss.
        closure : callable, default=None
            A function that returns residuals, which should be 0. It may call autograd with
            ``create_graph=True``. The loss is their mean square, or for a tuple of tensors the sum of those.

        Returns
        -------
        Tensor
            The loss before the update, without weight decay.

        Raises
        ------
        InputError
            If the loss is not finite, or no right step can be computed. The parameters then stay as they were.
        """
        batch = self._batch_of(closure or inputs, targets)
        parameters = batch.parameters
        with self._solver.on_stream(parameters.device), differentiable_twice(self._module, parameters.device):
            row = parameters.read()
            try:
                loss = self._update(batch, row)
            except BaseException:
                batch.forget()
                raise
            parameters.write(row)
        return loss

    def _batch_of(self, inputs: Any, targets: Any) -> Batch:
        if inputs is None:
            raise TypeError("step needs the batch, as step(inputs, targets), or a closure that returns residuals")
        if callable(inputs):
            if not isinstance(self._loss, Squared):
                raise InputError("a closure's residuals are squared, so it cannot have another loss")
            return Residuals(self._module, inputs)
        if isinstance(self._loss, NamedLoss):
            return Cases(self._module, inputs, targets, self._loss)
        return OwnLoss(self._module, inputs, targets, self._loss)

    def _update(self, batch: Batch, row: Tensor) -> Tensor:
        records = LayerRecords(self._module, batch.parameters)
        with records.recording():
            present = batch.run()
        if not present.loss.isfinite():
            raise InputError(f"the loss is {present.loss.item()} at the present parameters; look for NaN in the batch")
        if not present.outputs.requires_grad:
            raise InputError("the outputs do not depend on any parameter that requires a gradient")

        self._report(
            *self._native_step(batch, row)
            or self._exact_step(batch, present, row)
            or self._cg_step(batch, present, records, row)
        )
        return present.loss.detach()

    # Each of these three returns its route and the record of its update, or nothing if another route is the one.

    def _native_step(self, batch: Batch, row: Tensor) -> _Outcome | None:
        wanted = self.param_groups[0]["route"]
        native = native_step(batch) if wanted in ("auto", "native") else None
        if native is None and wanted == "native":
            raise InputError("the native route needs a chain that from_module takes, with a named loss")
        # A single layer is a linear problem, which the exact route solves at once.
        if native is None or (wanted == "auto" and len(native.architecture.layers) == 1):
            return None
        record = self._stepper(row.device, native.scale).step_net(row, native.architecture, native.cases)
        return "native", record | {name: record[name] * native.scale for name in ("loss", "damping", "weight_decay")}

    def _exact_step(self, batch: Batch, present: Pass, row: Tensor) -> _Outcome | None:
        wanted, unsuited = self.param_groups[0]["route"], self._unsuited_ways(batch, present)
        # A short last batch does not leave the CG route, which would lose its preconditioner.
        if wanted == "cg" or (wanted == "auto" and self._route == "cg"):
            return None
        # A few parameters that are no weight matrices are those of a formula, and each has its own unit.
        is_scaled = batch.parameters.size <= 1000 and all(tensor.ndim < 2 for tensor in batch.parameters.tensors)
        kind = ResidualProblem if batch.has_residuals else JacobianProblem
        for way in affordable_ways(batch, len(present.outputs), at_any_cost=wanted == "exact"):
            if way not in unsuited:
                try:
                    stepper = self._stepper(row.device, is_scaled=is_scaled)
                    return "exact", stepper.step(row, kind(batch, present, way))
                except UnsuitedError:
                    unsuited.add(way)
        if wanted == "exact":
            raise InputError("the exact route needs a named loss or a closure, and a module that torch.vmap takes")
        return None

    def _cg_step(self, batch: Batch, present: Pass, records: LayerRecords, row: Tensor) -> _Outcome:
        seed = self._last_update.number if self._last_update else 0
        problem = ProductProblem(batch, present, records, self._solver.replayer, seed)
        return "cg", self._stepper(row.device).step(row, problem)

    def _unsuited_ways(self, batch: Batch, present: Pass) -> set[WriteJacobian]:
        kind = (type(batch), *(part.training for part in self._module.modules()))
        if kind not in self._unsuited and not agree(batch.run().outputs.detach(), present.outputs.detach()):
            raise InputError(
                "two passes gave different outputs; a step needs many, so a module must take its random numbers from "
                "PyTorch's own generator, keep its state in buffers, and not change its inputs in place"
            )
        return self._unsuited.setdefault(kind, set())

    def _stepper(self, device: torch.device, scale: float = 1, *, is_scaled: bool = False) -> _core.Stepper:
        """`scale` is the module's loss over the one that the solver sees."""
        group = self.param_groups[0]
        damping = {"initial": None if group["damping"] is None else group["damping"] / scale, "is_scaled": is_scaled}
        options = {"weight_decay": group["weight_decay"] / scale, "damping": damping, "cg": dict(group["cg"] or {})}
        return self._solver.stepper(device, options)

    def _report(self, route: Route, record: dict[str, Any]) -> None:
        if route != self._route:
            logging.getLogger("hfopt").info("HessianFree takes the %s route", route)
        self._route, self._last_update = route, Update(**record)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Refuse a second group, because one system of equations holds all parameters.

        Parameters
        ----------
        param_group : dict
            The group.
        """
        if self.param_groups:
            raise InputError(
                "HessianFree has one group, which is the module's parameters; freeze some with requires_grad"
            )
        super().add_param_group(param_group)

    def state_dict(self) -> dict[str, Any]:
        """Copy the optimizer's state, with its damping and its preconditioner.

        Returns
        -------
        dict
            What `load_state_dict` needs in order to go on with the same steps. ``torch.save`` stores it.
        """
        last = self._last_update and vars(self._last_update).copy()
        return {**super().state_dict(), "solver": self._solver.save(), "route": self._route, "last_update": last}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore a state, with the options that it had.

        Parameters
        ----------
        state_dict : dict
            What `state_dict` returned.
        """
        if "solver" not in state_dict:
            raise InputError("this is not the state of a HessianFree optimizer")
        super().load_state_dict(state_dict)
        self._solver, self._route = Solver(dict(state_dict["solver"])), state_dict["route"]
        self._last_update = state_dict["last_update"] and Update(**state_dict["last_update"])

    def __getstate__(self) -> dict[str, Any]:
        own = ("_module", "_loss", "_solver", "_route", "_last_update")
        return {**super().__getstate__(), **{name: getattr(self, name) for name in own}, "_unsuited": {}}
