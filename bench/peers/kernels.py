"""Times the scan, the softmax loss and the column sum of `hfopt-bench kernels` as PyTorch runs them on a GPU."""

from collections.abc import Callable

import torch
from torch_peer import as_graph
from triton.testing import do_bench


def microseconds(work: Callable[[], object]) -> float:
    """The median replay time of `work` captured as one CUDA graph."""
    return 1e3 * float(do_bench(as_graph(work), return_mode="median"))


def time_scan(steps: int = 128, batch: int = 4, width: int = 1152) -> None:
    weights = torch.randn(width, width) / width**0.5
    states = torch.randn(steps, batch, width)

    def scan() -> None:
        for t in range(1, steps):
            torch.mm(states[t - 1], weights, out=states[t])

    for tf32 in (False, True):
        torch.backends.cuda.matmul.allow_tf32 = tf32
        print(f"scan {'tf32' if tf32 else 'fp32'} {microseconds(scan):.0f} us")


def time_rows(rows: int, columns: int) -> None:
    logits, bias, labels = torch.randn(rows, columns), torch.randn(columns), torch.randint(columns, (rows, 1))

    def softmax_loss() -> tuple[torch.Tensor, ...]:
        probs = torch.softmax(logits + bias, 1)
        return probs, probs.argmax(1), -probs.gather(1, labels).log()

    loss, total = microseconds(softmax_loss), microseconds(lambda: logits.sum(0))
    print(f"{rows} x {columns}: softmax loss {loss:.0f} us, column sum {total:.0f} us")


if __name__ == "__main__":
    torch.set_default_device("cuda")
    time_scan()
    for shape in ((4096, 10000), (65536, 1000), (1 << 20, 10)):
        time_rows(*shape)
