"""Training beside the rest of a Python program."""

import os
import signal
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
