"""Times one damped Gauss-Newton CG iteration in PyTorch or JAX, for `hfopt-bench compare`.

An iteration is one curvature product on cached activations, and CG's vector updates. The data is random, and a
figure is the median of five solves. In bf16 math the product's operands are bfloat16, and CG's vectors float32.

  manual    PyTorch with a hand-written R-operator; on a GPU, replayed as one CUDA graph
  compile   the same through torch.compile
  autograd  PyTorch's double backward, as Hessian-free optimizers for PyTorch form the product
  jax       jax.linearize and its transpose inside a jitted fori_loop; the only peer with GRU and LSTM cells,
            as cuDNN's have no second derivative
  ceiling   no iteration, but the FLOP/s of one large matrix product in PyTorch

Each result is a line of JSON on stdout, with "seconds", "flops_per_second" or the "problem" that prevented it.
"""

import argparse
import json
import traceback
from collections.abc import Callable
from functools import partial

from workloads import WORKLOADS, Machine, Workload


# A framework is imported only when it is asked for, so that it need not be installed otherwise.
def seconds_per_iteration(peer: str, w: Workload, scale: int, machine: Machine, math: str) -> float:
    batch = scale * (w.gpu_batch if machine.device == "gpu" else w.cpu_batch)
    if peer == "jax":
        import jax_peer

        return jax_peer.seconds_per_iteration(w, batch, machine, math)
    if w.cell in ("gru", "lstm"):
        raise NotImplementedError
    import torch_peer

    return torch_peer.seconds_per_iteration(peer, w, batch, machine, math)


def ceiling(machine: Machine, math: str) -> float:
    import torch_peer

    return torch_peer.flops_per_second(8192 if machine.device == "gpu" else 2048, machine, math)


def report(row: dict[str, str], quantity: str, measure: Callable[[], float]) -> None:
    result: dict[str, float | str]
    try:
        result = {quantity: measure()}
    except ModuleNotFoundError:
        result = {"problem": "not installed"}
    except NotImplementedError:
        result = {"problem": "unsupported"}
    except Exception:
        traceback.print_exc()
        result = {"problem": "failed"}
    print(json.dumps({**row, **result}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", choices=["manual", "compile", "autograd", "jax", "ceiling"])
    parser.add_argument("--backend", choices=["cpu", "gpu"], default="gpu")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--math", nargs="+", choices=["exact", "tf32", "bf16"], default=["exact"])
    parser.add_argument("--scale", type=int, default=1, help="multiplies the batch")
    parser.add_argument("--gpu", type=int, default=0, help="which GPU")
    parser.add_argument("--threads", type=int, default=0, help="CPU threads (all cores)")
    args = parser.parse_args()
    machine = Machine(args.backend, args.gpu, args.threads)
    for math in args.math:
        if args.peer == "ceiling":
            report({"math": math}, "flops_per_second", partial(ceiling, machine, math))
            continue
        for name in args.only:
            measure = partial(seconds_per_iteration, args.peer, WORKLOADS[name], args.scale, machine, math)
            report({"workload": name, "math": math}, "seconds", measure)


if __name__ == "__main__":
    main()
