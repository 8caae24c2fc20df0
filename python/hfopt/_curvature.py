from numpy.typing import ArrayLike

from . import _arrays, _core
from ._arrays import Vector
from ._dataset import Data, views_of
from ._network import Network, checked
from ._options import Preconditioner
from ._results import CurvatureSolution


class Curvature:
    """The second derivatives of Network.loss, at the net's present weights. It keeps its own copy of net and data."""

    def __init__(self, network: Network, data: Data) -> None:
        self._core = _core.Curvature(checked(network)._core, views_of(data))

    def gauss_newton_product(self, vector: ArrayLike) -> Vector:
        """G v, with the positive semidefinite matrix that training uses."""
        return self._core.gauss_newton_product(_arrays.vector(vector, "the vector"))

    def hessian_product(self, vector: ArrayLike) -> Vector:
        """H v, with the exact Hessian of a feed-forward net."""
        return self._core.hessian_product(_arrays.vector(vector, "the vector"))

    def solve(
        self,
        b: ArrayLike,
        damping: float,
        *,
        tolerance: float = 1e-6,
        max_steps: int = 1000,
        preconditioner: Preconditioner = "auto",
    ) -> CurvatureSolution:
        """Solves (G + damping I) x = b by conjugate gradients."""
        options = {"tolerance": tolerance, "max_steps": max_steps, "preconditioner": preconditioner}
        return CurvatureSolution(*self._core.solve(_arrays.vector(b, "b"), damping, options))
