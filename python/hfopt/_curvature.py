from numpy.typing import ArrayLike

from . import _arrays, _core
from ._arrays import Vector
from ._dataset import Data, views_of
from ._network import Network, checked
from ._options import Preconditioner
from ._results import CurvatureSolution


class Curvature:
    """The second derivatives of a net's loss with respect to its parameters.

    The loss is that of `Network.loss`, without weight decay. No matrix is ever formed: the methods multiply
    by one, or solve with it. Their vectors are in the order of `Network.parameters`.

    Parameters
    ----------
    network : Network
        The net. Its present weights are copied, so later training does not affect this object.
    data : Dataset or tuple of (inputs, targets)
        The cases over which the loss is averaged. They are copied too.

    Examples
    --------
    >>> import hfopt
    >>> import numpy as np
    >>> inputs = np.linspace(-1, 1, 50)
    >>> data = (inputs, inputs**2)
    >>> net = hfopt.Network(hfopt.mlp([1, 4, 1]), dtype="float64")
    >>> curvature, gradient = hfopt.Curvature(net, data), net.gradient(data)
    >>> x = curvature.solve(gradient, damping=0.1).x
    >>> np.allclose(curvature.gauss_newton_product(x) + 0.1 * x, gradient, atol=1e-5)
    True
    """

    def __init__(self, network: Network, data: Data) -> None:
        views = views_of(data, checked(network).backend)
        self._plant = views["plant"]  # The core may call its function later, and does not own it.
        self._core = _core.Curvature(network._core, views)

    def gauss_newton_product(self, vector: ArrayLike) -> Vector:
        """Multiply a vector by the Gauss-Newton matrix G.

        G is the positive semidefinite approximation of the Hessian that training uses.

        Parameters
        ----------
        vector : array-like of shape (n_parameters,)
            The vector v.

        Returns
        -------
        ndarray of shape (n_parameters,)
            The product G v.
        """
        return self._core.gauss_newton_product(_arrays.vector(vector, "the vector"))

    def hessian_product(self, vector: ArrayLike) -> Vector:
        """Multiply a vector by the exact Hessian H. The net must be feed-forward.

        Parameters
        ----------
        vector : array-like of shape (n_parameters,)
            The vector v.

        Returns
        -------
        ndarray of shape (n_parameters,)
            The product H v.
        """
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
        """Solve ``(G + damping * I) x = b`` by conjugate gradients, where G is the Gauss-Newton matrix.

        Ctrl-C abandons the solve, and this object can still be used.

        Parameters
        ----------
        b : array-like of shape (n_parameters,)
            The right-hand side.
        damping : float
            The number that is added to the diagonal of G. A small damping needs a float64 net.
        tolerance : float, default=1e-6
            Stop once the norm of the residual is this fraction of the norm of `b`.
        max_steps : int, default=1000
            The most conjugate-gradient steps to take.
        preconditioner : {"auto", "none", "diagonal", "kronecker", "low-rank"}, default="auto"
            The approximation of G that speeds up the solve, as in `TrainOptions`.

        Returns
        -------
        CurvatureSolution
            The solution x, and whether it reached the tolerance.
        """
        options = {"tolerance": tolerance, "max_steps": max_steps, "preconditioner": preconditioner}
        return CurvatureSolution(*self._core.solve(_arrays.vector(b, "b"), damping, options))
