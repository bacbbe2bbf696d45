"""Training from Python: a log alone, the result's report, and a poor fit."""
import numpy as np
import pytest
from matplotlib import pyplot

from python_support import costate

LAG = {"states": [{"name": "y"}], "controls": [{"name": "u"}], "parameters": {"k": 1}, "dynamics": {"y": "-u - k*y"},
       "horizon": 1}


@pytest.fixture
def log():
    u, y = np.repeat([1.0, -1, 0.3, -0.5] * 2, 15), [0.0]
    for value in u[:-1]:
        y.append(y[-1] + 0.2 * (value - y[-1]))
    y = y + np.random.default_rng(0).normal(0, 0.002, len(u))
    y[30] = -999
    return {"t": np.arange(len(u)), "u": u, "y": y}


def test_a_log_alone_leads_to_a_plan(daemon, log):
    client = costate.Client(daemon.url)
    fit = client.train(log, controls=["u"], measured="y", model={"kind": "linear"})
    assert fit.ok and fit.outliers == [31] and fit.fit_percent["y"] > 99
    plan = client.plan(fit.system | {"running_cost": "(y - 0.5)^2"}, model=fit)
    assert plan.outputs["y"][-1] == pytest.approx(0.5, abs=0.01)
    axes = fit.plot_report()
    assert [bar.get_height() for bar in axes["fit_percent"].patches] == [fit.fit_percent["y"], fit.baseline["y"]]
    assert list(axes["steps_ahead"].lines[0].get_ydata()) == list(fit.report["steps_ahead"]["rmse"]["y"])
    pyplot.close("all")


def test_a_poor_fit_warns(daemon, log):
    with pytest.warns(costate.ResultWarning, match="does not explain the data"):
        fit = costate.Client(daemon.url).train(LAG, log, model={"kind": "parametric", "fit": {"k": {"min": 0.1}}})
    assert not fit.ok and fit.reason
