"""What the Python client's `plot` draws."""
import math

import numpy as np
import pytest
from matplotlib import pyplot

from python_support import costate
from samples import SLIDER, TRACKER


@pytest.fixture
def client(daemon):
    yield costate.Client(daemon.url)
    pyplot.close("all")


def bounds_in(panel):
    return [line.get_ydata()[0] for line in panel.lines if line.get_linestyle() == "--"]


@pytest.mark.parametrize("hold, values", [("zero", [1, 3]), ("linear", [1, 3, -1]), ("quadratic", [1, 3, -1, 0, 4])])
def test_controls_are_drawn_as_they_act(client, hold, values):
    run = client.simulate(SLIDER, hold=hold, controls={"u": values})
    axes = run.plot()
    assert list(axes) == ["x", "twice", "u"]
    assert axes["x"].lines[0].get_ydata().tolist() == run.states["x"].tolist()
    time, drawn = axes["u"].lines[0].get_data()
    area = np.sum(np.diff(time) * (drawn[1:] + drawn[:-1]) / 2)
    assert area == pytest.approx(run.states["x"][-1], rel=0.005)


def test_bounds_are_the_systems_with_the_requests_overrides(client):
    bounds = {"x": {"max": 1.5}, "u": {"min": None}}
    plan = client.plan("van_der_pol", bounds=bounds)
    bounds["x"]["max"] = 99
    assert plan.bounds == {"v": (-4, 4), "x": (-4, 1.5), "u": (-math.inf, 1)}
    assert {name: bounds_in(panel) for name, panel in plan.plot().items()} == {"v": [-4, 4], "x": [-4, 1.5], "u": [1]}
    assert not bounds_in(plan.plot(bounds=False)["x"])


def test_a_plan_has_the_bounds_that_it_was_made_under(client):
    name = client.systems.add(TRACKER | {"name": "changing"})
    plan, job = client.plan(name), client.jobs.submit("plan", system=name, max={"twice": 1})
    client.systems.delete(name)
    assert plan.bounds["u"] == (-5, 5) and client.jobs.get(job).wait().bounds["twice"] == (-math.inf, 1)


def test_a_goals_limits_and_set_points_are_drawn(client):
    goal = {"setpoint": {"twice": 1}, "min": {"twice": -0.5}, "max": {"twice": 1.5}, "period": 0.25}
    with client.controllers.add(TRACKER, **goal) as controller:
        controller.step({"x": 0}, setpoint={"twice": 0.8})
        stored = client.closed_loop(controller)
    for run, setpoint in ((client.plan(TRACKER, **goal), 1), (client.try_controller(TRACKER, **goal), 1),
                          (stored, 0.8)):
        panel = run.plot()["twice"]
        assert bounds_in(panel) == [-0.5, 1.5]
        assert [line.get_ydata()[0] for line in panel.lines if line.get_linestyle() == "-."] == [setpoint]


def test_a_null_lifts_both_bounds(client):
    assert client.try_controller(TRACKER, steps=2, bounds={"u": None}).bounds["u"] == (-math.inf, math.inf)


def test_the_view_takes_in_near_bounds_only(client):
    axes = client.plan(SLIDER, bounds={"x": {"min": -1e6, "max": 2}}).plot()
    axes["x"].figure.canvas.draw()
    low, high = axes["x"].get_ylim()
    assert -1 < low < 0 and 2 < high < 3


def test_a_closed_loop_has_its_controllers_latest_bounds(client):
    with client.controllers.add(TRACKER, steps=5, bounds={"u": {"max": 3}}) as controller:
        controller.step({"x": 0}, bounds={"u": {"min": -2}})
        loop = client.closed_loop(controller)
    assert loop.bounds["u"] == (-2, 3)


def test_a_closed_loop_shows_its_estimates_and_poor_steps(client):
    plant = {"states": [{"name": "z", "initial": 1}], "controls": [{"name": "u"}], "dynamics": {"z": "u"},
             "outputs": {"twice": "2*z"}}
    controller = {"system": TRACKER, "steps": 5, "initial": {"x": 1}, "bounds": {"u": {"min": -1}},
                  "final": {"x": -0.5}, "estimator": {"disturbances": ["x"]}}
    loop = client.closed_loop(controller, plant={"system": plant}, duration=2)
    axes = loop.plot()
    assert list(axes) == ["z", "twice", "x", "x.disturbance", "u"]
    assert axes["x"].lines[0].get_ydata().tolist() == loop.estimates["x"].tolist()
    poor = loop.statuses["infeasible"]
    assert axes["z"].collections[0].get_paths()[0].vertices[:, 0].max() == loop.time[poor] < 2
    assert loop.to_frame()["step.status"].tolist() == [*loop.step_statuses, ""]


def test_every_scenario_is_drawn(client):
    plan = client.plan(SLIDER, steps=4, shared_steps=1, scenarios=[{"parameters": {"gain": gain}} for gain in (1, 2)])
    second = plan.scenario(1)
    assert second.cost < plan.cost and second.to_columns()["twice"][-1] == pytest.approx(2)
    assert list(plan.plot()["x"].lines[1].get_ydata()) == list(second.states["x"])
    assert client.plan(SLIDER, steps=4, shared_steps=1, scenarios=[{}, {}], guess=plan).ok


def test_drawing_over_an_earlier_plot(client):
    axes = client.plan(SLIDER).plot()
    client.plan(SLIDER, final={"x": 2}).plot({"u": axes["u"]}, label="further")
    assert len(pyplot.get_fignums()) == 1 and len(axes["x"].lines) == 1
    assert axes["u"].lines[1].get_label() == "further"


@pytest.mark.parametrize("bound, line", [
    ([2, 3, 4], ([0, 0.1, 0.1, 0.5, 0.5, 2], [2, 2, 3, 3, 4, 4])),
    (costate.timed([2, 3, 4], [-1, 1, 9]), ([0, 1, 1, 2], [2, 2, 3, 3])),
    (costate.timed([2, 4], [1, 3], hold="linear"), ([0, 1, 2], [2, 2, 3])),
])
def test_an_uneven_grid_and_a_varying_bound(client, bound, line):
    plan = client.plan(SLIDER, times=np.array([0, 0.1, 0.5, 2]), bounds={"x": {"max": bound}})
    axes = plan.plot()
    assert axes["u"].lines[0].get_xdata().tolist() == [0, 0.1, 0.1, 0.5, 0.5, 2]
    assert tuple(values.tolist() for values in axes["x"].lines[1].get_data()) == line
    assert axes["x"].get_ylim()[1] > line[1][-1] and axes["x"].get_xlim() == (0, 2)
    assert plan.to_frame().t.tolist() == [0, 0.1, 0.5, 2]


def test_bands_are_shaded_and_are_columns_as_in_the_csv(client, daemon):
    model = {"kind": "parametric", "parameters": {"gain": 1},
             "uncertainty": {"names": ["gain"], "covariance": [[0.01]]}}
    request = {"controls": {"u": 1}, "steps": 4, "model": model, "bands": True}
    run = client.simulate(SLIDER, **request)
    shaded, = run.plot(color="green")["x"].collections
    assert shaded.get_paths()[0].vertices[:, 1].max() == run.bands["model"]["x"]["high"].max() > run.states["x"].max()
    assert tuple(shaded.get_facecolor()[0]) == pytest.approx((0, 0.502, 0, 0.2), abs=1e-3)
    header = daemon.request("POST", "/v1/simulate?format=csv", request | {"system": SLIDER}).body.split()[0]
    assert header.decode().split(",") == list(run.to_columns()) and "x.model.low" in run.to_columns()


def test_a_fitted_function_is_drawn_with_its_band(client):
    system = {"states": [{"name": "x"}], "functions": {"f": {"arguments": 1}}, "dynamics": {"x": "f(x)"}}
    time = np.arange(30) / 10
    fit = client.train(system, {"t": time, "x": np.exp(-time) + 1e-3 * np.sin(77 * time ** 2)},
                       model={"kind": "parametric", "fit": {"f": {"hidden": [2]}}})
    panel = fit.functions["f"].plot()
    assert panel.lines[0].get_ydata() == pytest.approx(-panel.lines[0].get_xdata(), abs=0.03)
    assert len(panel.collections) == 1
    assert client.curve(fit, axes=[[0.5]]).values == pytest.approx([-0.5], abs=0.01)
    model = {"kind": "parametric", "parameters": {}, "functions": {"g": {"layers": [{"weights": [[1, 2]]}]}}}
    plane = client.curve(model, "g", [np.arange(3), np.arange(2)])
    assert plane.values.tolist() == [[0, 2], [1, 3], [2, 4]] and plane.plot().get_xlim() == (0, 2)
