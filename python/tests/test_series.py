import numpy as np
import pandas as pd
import pytest

import hfopt


def test_a_forecast_of_a_frame_goes_on_with_its_dates(device):
    frame = pd.DataFrame({"month": pd.date_range("2020-01-31", periods=40, freq="ME"), "y": np.arange(40) + 0.5})
    model = hfopt.Model(frame[::-1], horizon=2, backend=device)
    model.fit(frame[::-1])
    future = pd.DataFrame(model.predict(frame, future=True))
    assert list(future) == ["month", "y", "y.low", "y.high"]
    assert list(pd.to_datetime(future["month"]).dt.strftime("%F")) == ["2023-05-31", "2023-06-30"]
    assert list(future["y"]) == pytest.approx([40.5, 41.5], abs=0.01)


@pytest.mark.parametrize("index", [pd.date_range("2020-01-01", periods=30), pd.period_range("2020-01-01", periods=30)])
def test_an_index_of_times_is_the_clock(index, device):
    series = pd.Series(np.arange(30) + 0.5, index, name="y")[::-1]
    for table in (series, series.to_frame()):
        model = hfopt.Model(table, targets=0, horizon=1, backend=device)
        model.fit(table)
        future = model.predict(table, future=True)
        assert (future["time"][0], future["y"][0]) == ("2020-01-31", pytest.approx(30.5, abs=0.01))


def test_a_model_s_warm_up_can_be_changed(device):
    u = np.random.default_rng(0).normal(size=200)
    record = {"u": u, "y": np.cumsum(u)}
    model = hfopt.Model(record, cell="auto", integrates=True, backend=device)
    model.fit(record, max_updates=15)
    assert model.warm_up == 10
    model.warm_up = 30
    metrics = model.evaluate(record)
    assert metrics.rows == 170
    assert metrics.rmse < 0.05


def loop_with(advance, device):
    starts = np.linspace(-1, 1, 4).repeat(3).reshape(4, 3, 1)
    net = hfopt.Network(hfopt.mlp([1, 3, 1]), dtype="float64", backend=device)
    return net, hfopt.Dataset(starts, np.zeros((4, 3)), plant=hfopt.Plant(1, advance))


def test_the_gradient_flows_through_a_plant(device):
    net, runs = loop_with(lambda step, x, given, u: (np.sin(x) + u**2, [np.cos(x)], [2 * u]), device)
    weights, gradient = net.parameters, net.gradient(runs)
    losses = []
    for sign in (1, -1):
        net.parameters = weights + sign * 1e-6 * gradient
        losses.append(net.loss(runs))
    assert (losses[0] - losses[1]) / 2e-6 == pytest.approx(gradient @ gradient, rel=1e-5)


def test_a_plant_s_mistakes_reach_the_caller(device):
    with pytest.raises(hfopt.InputError, match="shapes"):
        hfopt.train(*loop_with(lambda step, x, given, u: (x, [1], [[1]]), device))
    with pytest.raises(ZeroDivisionError):
        hfopt.train(*loop_with(lambda step, x, given, u: 1 / 0, device))
