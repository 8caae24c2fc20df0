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
    """A device to compute on. Calls from several threads take turns, so give each thread its own.

    `threads` is for the CPU, and 0 is all usable cores. `cross_check` repeats every operation, or those that
    `checked_operations` names, on the CPU, and raises CheckError if the results differ. On the GPU, `matmul` picks
    cuBLAS or hfopt's own kernel for plain products, and `graphs` runs a CG solve as one CUDA graph. `memory_budget`
    is the bytes that one call may use: data and activations that do not fit are read or computed again as needed.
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
        return self._core.device()

    @property
    def math(self) -> Math:
        """The math in use, which is stricter than the one asked for if the device lacks that."""
        return self._core.math()

    def cross_check_report(self) -> str:
        """The checked calls, and their worst errors so far."""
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


def backend_of(choice: Backend | Device) -> Backend:
    return choice if isinstance(choice, Backend) else Backend(choice)
