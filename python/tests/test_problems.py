import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess_prod

import hfopt

TIMES = np.linspace(0, 4, 30)


def residuals(x):
    return x[0] * np.exp(-x[1] * TIMES) - 3 * np.exp(-0.7 * TIMES)


def jacobian(x):
    return np.array([np.exp(-x[1] * TIMES), -x[0] * TIMES * np.exp(-x[1] * TIMES)]).T


@pytest.mark.parametrize(
    ("problem", "solution"),
    [
        (hfopt.LeastSquares(residuals, jacobian), [3, 0.7]),
        (
            hfopt.LeastSquares(
                residuals,
                jacobian_product=lambda x, v: jacobian(x) @ v,
                transposed_product=lambda x, u: u @ jacobian(x),
            ),
            [3, 0.7],
        ),
        (hfopt.Problem(rosen, rosen_der, rosen_hess_prod), [1, 1]),
    ],
)
def test_reaches_the_minimum_and_leaves_the_start_alone(problem, solution, device):
    start = np.array([0.5, 2.0])
    assert hfopt.check_derivatives(problem, start)
    best, summary = hfopt.minimize(problem, start, backend=device)
    np.testing.assert_allclose(best, solution, rtol=1e-6)
    assert summary.loss < 1e-12
    assert start.tolist() == [0.5, 2.0]


def test_a_wrong_derivative_fails_the_check():
    assert not hfopt.check_derivatives(hfopt.LeastSquares(residuals, lambda x: 2 * jacobian(x)), [1, 1])


def test_faults_in_the_functions_arrive_as_they_are(device):
    with pytest.raises(hfopt.InputError, match=r"jacobian must return the shape \(30, 2\), not \(2, 30\)"):
        hfopt.minimize(hfopt.LeastSquares(residuals, lambda x: jacobian(x).T), [1, 1], backend=device)
    with pytest.raises(KeyError):
        hfopt.minimize(hfopt.LeastSquares(residuals, lambda x: {}["absent"]), [1, 1], backend=device)
