"""Training beside the rest of a Python program."""

import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hfopt

# The limit on time only ends a test that has failed.
ENDLESS = {"method": "sgd", "max_updates": 10**9, "max_seconds": 60}


@pytest.fixture
def ctrl_c():
    """A shell starts its background jobs with this signal ignored."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    signal.signal(signal.SIGINT, usual)


def test_ctrl_c_from_another_thread_interrupts_and_keeps_the_progress(net, wave, ctrl_c):
    """The timer's thread can only run if training has released the interpreter's lock."""
    before = net.loss(wave)
    ctrl_c.start()
    with pytest.raises(KeyboardInterrupt):
        hfopt.train(net, wave, **ENDLESS)
    assert net.loss(wave) < before


def test_ctrl_c_abandons_a_solve_and_leaves_the_curvature_usable(device, rng, ctrl_c):
    """The system is so badly conditioned that CG would take all its steps, which need minutes."""
    net = hfopt.Network(hfopt.mlp([2, 64, 64, 1]), backend=device, dtype="float64")
    curvature = hfopt.Curvature(net, (rng.normal(size=(5000, 2)), np.zeros(5000)))
    b = rng.normal(size=len(net.parameters))
    endless = {"tolerance": 0, "max_steps": 10**6, "preconditioner": "none"}
    before = curvature.solve(b, 1, max_steps=10**6).x
    ctrl_c.start()
    with pytest.raises(KeyboardInterrupt) as caught:
        curvature.solve(b, 1e-14, **endless)
    assert caught.traceback[-1].name == "solve"
    np.testing.assert_array_equal(curvature.solve(b, 1, max_steps=10**6).x, before)
    np.testing.assert_allclose(curvature.solve(b, 1).x, before, atol=1e-4)


def test_ctrl_c_leaves_an_estimator_fitted(device, wave):
    def press_ctrl_c(update):
        if update.number == 20:
            raise KeyboardInterrupt

    regressor = hfopt.HFRegressor(backend=device, options={"callback": press_ctrl_c})
    with pytest.raises(KeyboardInterrupt):
        regressor.fit(*wave)
    assert regressor.n_iter_ == 20
    assert regressor.score(*wave) > 0.9


@pytest.mark.parametrize("modules", ["torch, hfopt", "hfopt, torch"])
def test_it_works_beside_pytorch_and_shares_no_openmp_runtime_with_it(modules):
    """The first of two OpenMP runtimes with one name would have to serve both, and PyTorch 2.6 has an old one."""
    script = f"""import {modules}
assert torch.ones(500, 500).square().sum() == 250000
net = hfopt.Network(hfopt.mlp([2, 64, 1]), backend="cpu")
assert hfopt.train(net, (torch.rand(999, 2).numpy(), torch.rand(999).numpy()), max_updates=2).updates == 2"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not re.search(rb"lib[gi]?omp", subprocess.check_output(["ldd", hfopt._core.__file__]))


def test_a_gpu_that_fails_is_a_warning_but_none_at_all_is_not(device):
    def stderr_with(**variables):
        command = [sys.executable, "-c", "import hfopt; assert hfopt.Backend().device == 'cpu'"]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True).stderr

    assert stderr_with(CUDA_VISIBLE_DEVICES="") == ""
    if device == "gpu":
        assert "the GPU fails" in stderr_with(CUDA_FORCE_PTX_JIT="1", CUDA_DISABLE_PTX_JIT="1")


def test_a_callback_may_use_the_net_and_stop_the_run(net, wave):
    def callback(update):
        assert net.loss(wave) == pytest.approx(update.loss)
        return np.int64(update.number) == 3

    summary = hfopt.train(net, wave, weight_decay=0, callback=callback)
    assert (summary.stop, summary.updates) == ("callback", 3)


def test_what_a_callback_raises_arrives_and_the_net_goes_on(net, wave):
    with pytest.raises(ZeroDivisionError):
        hfopt.train(net, wave, callback=lambda update: 1 / (2 - update.number))
    with pytest.raises(hfopt.InputError, match="second training"):
        hfopt.train(net, wave, callback=lambda _: hfopt.train(net, wave))
    assert hfopt.train(net, wave, max_updates=2, weight_decay=0).updates == 2


def test_threads_that_share_a_backend_get_what_one_alone_does(device, wave):
    backend = hfopt.Backend(device, threads=1)

    def trained(seed):
        net = hfopt.Network(hfopt.mlp([2, 8, 1]), backend=backend, seed=seed)
        hfopt.train(net, wave, max_updates=5, callback=lambda _: net.predict(wave[0]))
        return net.parameters

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(trained, range(8))), [trained(seed) for seed in range(8)])


def run_program(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "work",
    [
        "net.predict(x)",
        "hfopt.train(net, (x, x), method='sgd', max_updates=10**9)",
        "hfopt.train(net, (x, x), callback=lambda update: time.sleep(0.01))",
        "hfopt.minimize(hfopt.LeastSquares(lambda p: time.sleep(0.01) or p**2, lambda p: np.diag(2 * p)), [1.0])",
    ],
)
def test_a_program_ends_cleanly_while_a_daemon_thread_works(work, device):
    assert (
        run_program(f"""
import threading, time, hfopt, numpy as np
x, net = np.linspace(0, 1, 500), hfopt.Network(hfopt.mlp([1, 8, 1]), backend="{device}")
class SlowToClose:
    def __del__(self, sleep=time.sleep): sleep(0.2)
time.left = SlowToClose(), hfopt.Network(hfopt.mlp([1, 1]), backend=net.backend)
def loop():
    while True: {work}
threading.Thread(target=loop, daemon=True).start()
time.sleep(0.1)
print("ended")
""")
        == "ended\n"
    )


def test_a_forked_process_trains_after_its_parent_has():
    assert (
        run_program("""
import multiprocessing, hfopt, numpy as np
def loss(_):
    x = np.linspace(0, 1, 5000)
    net = hfopt.Network(hfopt.mlp([1, 64, 1]), backend=hfopt.Backend("cpu", threads=2))
    return hfopt.train(net, (x, x), max_updates=2).loss
before = loss(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(before == pool.map_async(loss, [0]).get(30)[0] == loss(0))
""")
        == "True\n"
    )
