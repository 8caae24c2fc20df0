"""Options, under their names in C++. Whatever is left out, or None, has its default from docs/tuning.md."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from ._core import InputError
from ._results import Update

Preconditioner: TypeAlias = Literal["auto", "none", "diagonal", "kronecker", "low-rank", "cholesky"]


class Initialization(TypedDict, total=False):
    """How the initial weights of a net are drawn.

    This is a plain dict, in which every key is optional. Biases start at 0, except that the forget gate of an
    LSTM has a bias of 1.

    Parameters
    ----------
    scheme : {"gaussian", "uniform", "sparse"}, default="gaussian"
        "gaussian" and "uniform" draw weights with a variance of 1 / n for a layer with n inputs, or 2 / n if
        its activation is ReLU, softplus, SiLU, GELU or sine. "sparse" gives each unit a few weights of
        variance 1, and makes the rest 0.
    scale : float, default=1.0
        A factor on all weights except the recurrent ones.
    connections : int, default=15
        With the sparse scheme, the number of weights into each unit that are not 0.
    spectral_radius : float, default=0.8
        Each recurrent matrix is scaled until its largest eigenvalue has this absolute value. Near 1, a layer
        starts with a long memory.
    orthogonal : bool, default=True
        Whether the recurrent matrices are orthogonal. Otherwise they follow `scheme`.

    Examples
    --------
    >>> import hfopt
    >>> net = hfopt.Network(hfopt.rnn([1, 8, 1]), initialization={"scale": 0.1, "spectral_radius": 1.0})
    """

    scheme: Literal["gaussian", "uniform", "sparse"]
    scale: float
    connections: int
    spectral_radius: float
    orthogonal: bool


class DampingOptions(TypedDict, total=False):
    """The options for Levenberg-Marquardt damping, which `TrainOptions` takes as `damping`.

    The damping is added to the diagonal of the curvature matrix, so more of it gives shorter and safer steps.
    Training adjusts it after each update. This is a plain dict, in which every key is optional. In the
    defaults, s is the curvature along the first gradient, and eps is the machine epsilon of the net's dtype.

    Parameters
    ----------
    initial : float, default=None
        The damping of the first update. By default it is ``s / 10``.
    minimum : float, default=None
        The lowest damping allowed. By default it is ``s * eps**2``.
    maximum : float, default=None
        The highest damping allowed. By default it is ``s / eps**2``.
    is_scaled : bool, default=None
        Only for `minimize`: whether each parameter is damped in proportion to the largest value that its
        entry on the curvature's diagonal has had. The units of the parameters then do not matter, and s is
        1. By default it is on whenever the diagonal is available.
    """

    initial: float | None
    minimum: float | None
    maximum: float | None
    is_scaled: bool | None


class CgOptions(TypedDict, total=False):
    """The options for conjugate gradients (CG), which `TrainOptions` takes as `cg`.

    Each update runs CG to minimize a quadratic model of the loss. The *gain* of a CG step is how much it
    lowers that model. This is a plain dict, in which every key is optional. With ``method="classic"``, the
    defaults are those of the "diagonal" preconditioner, whichever one is used.

    Parameters
    ----------
    max_steps : int, default=None
        The most CG steps in one update. By default it is 10 with the "kronecker" preconditioner, 30 with
        "low-rank" or "cholesky", and 250 with "diagonal" or "none".
    progress_tolerance : float, default=5e-4
        Stop CG once its recent steps have each gained less than this fraction of its total gain. 0 turns this
        test off.
    residual_tolerance : float, default=0.0
        Stop CG once the norm of its residual is this fraction of the gradient's, or as small as rounding
        allows.
    gain_tolerance : float, default=None
        Stop CG after a step that gained less than this fraction of the mean gain of its steps. 0 turns this
        test off. By default it is 0.2 with the "low-rank" preconditioner, 0.1 with "cholesky", and otherwise 0.
    warm_start : float, default=None
        Start CG from this multiple of its solution in the previous update. By default it is 0.8 with the
        "kronecker" preconditioner, 0 with "low-rank", and 0.95 with "diagonal" or "none".
    backtracking : bool, default=None
        Whether an update steps to an earlier CG iterate if that has a lower loss than the last one. By default
        it is on with the "diagonal" preconditioner or "none", and off with "kronecker" or "low-rank".
    """

    max_steps: int | None
    progress_tolerance: float
    residual_tolerance: float
    gain_tolerance: float | None
    warm_start: float | None
    backtracking: bool | None


class FirstOrderOptions(TypedDict, total=False):
    """The options for Adam and SGD, which `TrainOptions` takes as `first_order`.

    One update of these methods takes as many steps as make one pass over the data. This is a plain dict, in
    which every key is optional.

    Parameters
    ----------
    learning_rate : float, default=None
        The learning rate at the start. It falls in a straight line to 0 at `max_updates`. By default it is
        0.003 for Adam, and 0.03 for SGD.
    momentum : float, default=0.9
        The fraction of the running average of gradients that each step keeps.
    batch : int, default=128
        The number of cases in each step.
    pretraining : int, default=0
        Begin a Hessian-free run with this many updates of Adam, which count toward `max_updates`.
    """

    learning_rate: float | None
    momentum: float
    batch: int
    pretraining: int


class TrainOptions(TypedDict, total=False):
    """The options for training, all of which are optional.

    `train`, `minimize` and `Model.fit` take them as keyword arguments, and the estimators take them as the
    dict `options`. The defaults are meant to need no tuning. An *update* is one step of the optimizer. A
    *case* is one row, or for a recurrent net one sequence.

    Parameters
    ----------
    max_updates : int, default=None
        Stop after this many updates at the latest, counted over the whole training. By default each stage of
        the training has a limit of its own, which is 200 if there is only one.
    max_seconds : float, default=None
        Stop after this many seconds, once the update under way is finished. By default there is no limit.
    target_loss : float, default=None
        Stop once the training loss, without weight decay, is this low.
    weight_decay : float, default=None
        Half of this number times the sum of the squared parameters is added to the loss. By default it is
        tuned; see `tunes_weight_decay`. Where it is not tuned, `train` and `minimize` use 0, and a Model uses
        0.2 / n_rows, or 1 / n_rows for classes.
    tunes_weight_decay : bool, default=None
        Whether training adjusts the weight decay to the data as it goes, starting from any `weight_decay`.
        The run then also stops once further gains cannot be told from noise, and is compared with a trial run
        without decay, whose weights are kept only if they are clearly better. This needs Hessian-free training.
        By default it is on for a feed-forward net if no `weight_decay` is given, though for
        a Network only if there are at least 50 targets.
    patience : int, default=20
        With validation data, stop after this many updates in a row without a new best validation loss. 0
        turns this off.
    keeps_best : bool, default=True
        With validation data, whether to end with the weights that did best on it, instead of the last ones.
    seed : int, default=0
        The random seed for the batches, and in `Model.fit` for the validation rows.
    method : {"hf", "classic", "adam", "sgd"}, default="hf"
        The optimizer. "hf" is Hessian-free optimization, in which each update solves a damped Gauss-Newton
        system by conjugate gradients (CG). "classic" is the same with the settings of Martens (2010). "adam"
        and "sgd" use only the gradient, and take their settings from `first_order`.
    preconditioner : {"auto", "none", "diagonal", "kronecker", "low-rank", "cholesky"}, default="auto"
        The approximation of the curvature that speeds up CG. "kronecker" keeps two small matrices for each
        weight matrix, and suits any net. "low-rank" uses the curvature on the span of a few cases, and
        suits feed-forward nets with few outputs. For a net, "auto" chooses between those two from the sizes
        of the problem. "cholesky" factorises the whole curvature, for `minimize` or a small net.
    gradient_batch : int, default=None
        The number of cases on which each update computes its gradient and tests its step. By default all
        cases are used, but a run on very many begins with a sample that grows.
    curvature_batch : int, default=None
        The number of the gradient's cases on which each update computes the curvature. By default it is a
        quarter of them, but at least 4096, or as many sequences as have 16384 steps if that is fewer. The
        default is doubled whenever it proves too small.
    preconditioner_batch : int, default=None
        The number of cases that the "kronecker" and "low-rank" preconditioners sample. By default it is
        chosen from the sizes of the problem.
    chunk_size : int, default=None
        The number of cases that go through the net at once. It affects only memory, speed and rounding. By
        default it is chosen from the net's size and the backend's memory budget.
    damping : dict, default={}
        The options for damping; see `DampingOptions`.
    cg : dict, default={}
        The options for conjugate gradients; see `CgOptions`.
    first_order : dict, default={}
        The options for Adam and SGD; see `FirstOrderOptions`.
    truncation : int, default=0
        For a recurrent net, truncate backpropagation through time every this many steps. The state passes
        each cut, but no derivative does. 0 never truncates.
    structural_damping : float, default=0.0
        For a recurrent net, also damp the change that an update makes to the hidden states, with this
        multiple of the usual damping. This helps to learn long lags.
    is_resumable : bool, default=False
        Whether the net keeps the optimizer's whole state, so that `save` stores it and the run can be
        resumed. That state takes several times the memory of the weights.
    resumes : bool, default=False
        Whether to continue the net's resumable run, exactly as if it had never stopped. The data and the
        options must be the same, except for the callback and the limits. `max_updates` then counts the whole
        run, and `max_seconds` only this call.
    frozen : sequence of str or range, default=()
        The parameters that are not trained. Give names of layers such as "layers.0", names of tensors such as
        "layers.0.bias", or ranges of positions in `Network.parameters`.
    callback : callable, default=None
        A function that is called with an `Update` after each update, while the net holds that update's
        weights. It stops the run by returning True.

    Examples
    --------
    >>> import hfopt
    >>> options: hfopt.TrainOptions = {"max_updates": 3, "cg": {"max_steps": 20}, "frozen": ["layers.0"]}
    >>> net = hfopt.Network(hfopt.mlp([1, 4, 1]))
    >>> hfopt.train(net, ([0.0, 0.5, 1.0], [1.0, 0.0, 1.0]), **options).stop
    'max_updates'
    """

    max_updates: int | None
    max_seconds: float | None
    target_loss: float | None
    weight_decay: float | None
    tunes_weight_decay: bool | None
    patience: int
    keeps_best: bool
    seed: int
    method: Literal["hf", "classic", "adam", "sgd"]
    preconditioner: Preconditioner
    gradient_batch: int | None
    curvature_batch: int | None
    preconditioner_batch: int | None
    chunk_size: int | None
    damping: DampingOptions
    cg: CgOptions
    first_order: FirstOrderOptions
    truncation: int
    structural_damping: float
    is_resumable: bool
    resumes: bool
    frozen: Sequence[str | range]
    callback: Callable[[Update], object] | None


def _frozen_ranges(part: str | range, tensors: Mapping[str, range]) -> list[range]:
    if isinstance(part, range) and part.step == 1:
        return [part]
    found = [place for name, place in tensors.items() if part in (name, name.rpartition(".")[0])]
    if not found:
        raise InputError(f"cannot freeze {part!r}; give a range without gaps, or one of: {', '.join(tensors)}")
    return found


def split_options(
    options: Mapping[str, Any], tensors: Mapping[str, range]
) -> tuple[dict[str, Any], Callable[[dict[str, Any]], bool] | None]:
    """Returns the options and the callback as the library takes them."""
    fields = dict(options)
    frozen = fields.get("frozen") or ()
    fields["frozen"] = [
        {"first": place.start, "count": len(place)}
        for part in ([frozen] if isinstance(frozen, str | range) else frozen)
        for place in _frozen_ranges(part, tensors)
    ]
    callback = fields.pop("callback", None)
    if callback is None:
        return fields, None
    if not callable(callback):
        raise TypeError(f"callback must be a function, not {callback!r}")

    def should_stop(update: dict[str, Any]) -> bool:
        # A callback such as a file's write returns something that is true, but is no wish to stop.
        answer = callback(Update(**update))
        return (answer.tolist() if hasattr(answer, "tolist") else answer) is True

    return fields, should_stop
