import logging
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from . import _core

Device: TypeAlias = Literal["auto", "cpu", "gpu"]
Math: TypeAlias = Literal["exact", "tf32", "bf16"]


def log(notice: bytes) -> None:
    """The library's notices. To lack a GPU is usual, and would be said for every net."""
    level = logging.INFO if notice.startswith(b"using the CPU") else logging.WARNING
    logging.getLogger("hfopt").log(level, "%s", notice.decode(errors="replace"))


class Backend:
    """A device to compute on, with its settings.

    Wherever a backend is expected, "auto", "cpu" or "gpu" makes one with the default settings. Threads that
    share a backend take turns, so give each thread its own if they should run side by side.

    Parameters
    ----------
    device : {"auto", "cpu", "gpu"}, default="auto"
        Where to compute. "auto" uses the GPU if there is one, and otherwise the CPU.
    gpu_index : int, default=0
        Which GPU to use.
    threads : int, default=0
        The number of CPU threads. 0 means OMP_NUM_THREADS if that is set, and otherwise one for each core
        that the process may use.
    math : {"exact", "tf32", "bf16"}, default="exact"
        The precision of float32 matrix products. "tf32" and "bf16" round the operands to gain speed. The
        CPU has only "bf16", in a build for AMX or AVX-512 BF16. A device that lacks the mode uses a more
        precise one.
    matmul : {"cublas", "tiled"}, default="cublas"
        Whether the GPU multiplies matrices with cuBLAS or with hfopt's own kernel.
    graphs : bool, default=True
        Whether the GPU runs each conjugate-gradient solve as one CUDA graph.
    cross_check : bool, default=False
        Whether to repeat every operation on the CPU in float64, and raise CheckError if the results differ
        by more than rounding. This is tens of times slower.
    checked_operations : sequence of str, default=()
        Limits the cross-check to these operations, whose names are those in `cross_check_report`. By default
        all are checked.
    memory_budget : float, default=None
        The bytes that one call may use for the solver, the data and the activations. What does not fit is
        read or computed again when it is needed. By default it is 85% of the GPU's memory, or on the CPU
        half of the machine's.

    Raises
    ------
    DeviceError
        If `device` is "gpu" and no GPU can be used.

    Examples
    --------
    >>> import hfopt
    >>> net = hfopt.Network(hfopt.mlp([2, 8, 1]), backend=hfopt.Backend("cpu", threads=1))
    >>> net.backend.device
    'cpu'
    """

    def __init__(
        self,
        device: Device = "auto",
        *,
        gpu_index: int = 0,
        threads: int = 0,
        math: Math = "exact",
        matmul: Literal["cublas", "tiled"] = "cublas",
        graphs: bool = True,
        cross_check: bool = False,
        checked_operations: Sequence[str] = (),
        memory_budget: float | None = None,
    ) -> None:
        self._options = {
            "device": device,
            "gpu_index": gpu_index,
            "threads": threads,
            "math": math,
            "matmul": matmul,
            "graphs": graphs,
            "cross_check": cross_check,
            "checked_operations": checked_operations,
            "memory_budget": memory_budget,
        }
        self._core = _core.Backend(self._options)

    @property
    def device(self) -> Literal["cpu", "gpu"]:
        """The device in use, which is "cpu" or "gpu", and never "auto"."""
        return self._core.device()

    @property
    def math(self) -> Math:
        """The precision in use, which is higher than the one asked for if the device lacks that."""
        return self._core.math()

    def cross_check_report(self) -> str:
        """Report what the cross-check has compared so far.

        Returns
        -------
        str
            A table with the number of checked calls and the worst error of each operation.
        """
        return self._core.cross_check_report()

    def __repr__(self) -> str:
        return f"<hfopt.Backend on {self._core.description()}>"

    def __getstate__(self) -> dict[str, Any]:
        return self._options

    def __setstate__(self, options: dict[str, Any]) -> None:
        try:
            Backend.__init__(self, **options)
        except _core.DeviceError as error:
            log(f"this was pickled on a GPU, but now computes on the CPU: {error}".encode())
            Backend.__init__(self, **{**options, "device": "cpu"})


def describe_system() -> str:
    """Describe this build of hfopt and the devices that it can use.

    Returns
    -------
    str
        A few lines of text, such as a bug report needs.
    """
    return _core.describe_system()


def backend_of(choice: Backend | Device) -> Backend:
    return choice if isinstance(choice, Backend) else Backend(choice)
