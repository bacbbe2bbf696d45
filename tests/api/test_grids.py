"""Grids, series with their own times, margins and warnings: each field reaches the solver, or is refused by name."""
from typing import Any

import numpy as np
import pytest
from pytest import approx

from harness import Daemon
from samples import SLIDER, TANK, TRACKER, Json

LAYERS: Json = {"states": [{"name": "x", "initial": 1.5, "final": 1}], "controls": [{"name": "u"}],
                "dynamics": {"x": "u - x^3"}, "running_cost": "(x^2 + u^2)/2", "horizon": 10000}
LAYERS_COST = 1.3308069
# It climbs as fast as its limits let it.
CLIMBER: Json = {"states": [{"name": "x", "initial": 0}], "controls": [{"name": "u", "min": 0, "max": 1}],
                 "dynamics": {"x": "u"}, "running_cost": "-x", "horizon": 4}
TIMES = [0, 0.1, 0.5, 2]
GUST = {"time": [0, 0.33, 0.34], "values": [0, 100, 0]}  # it moves x by 1


def timed(time: list[float], values: list[float], **fields: Any) -> Json:
    return {"time": time, "values": values, **fields}


def plan(daemon: Daemon, system: Json = SLIDER, **fields: Any) -> Any:
    result = daemon.post("/v1/plan", {"system": system, **fields})
    assert result["status"] == "optimal", result.get("reason")
    return result


def simulate(daemon: Daemon, system: Json = SLIDER, **fields: Any) -> Any:
    return daemon.post("/v1/simulate", {"system": system, **fields})


def by_limit(margins: list[Json]) -> dict[tuple[str, str], tuple[float, float]]:
    return {(each["kind"], each["limit"]): (each["margin"], each["time"]) for each in margins}


def test_times_are_the_grid_and_the_horizon(daemon: Daemon) -> None:
    result = plan(daemon, times=TIMES)
    assert (result["time"], result["horizon"], result["cost"]) == (TIMES, 2, approx(0.5))
    assert plan(daemon, times=TIMES, horizon=2)["time"] == TIMES
    assert simulate(daemon, times=TIMES, controls={"u": [1, 2, 3]})["states"]["x"] == approx([0, 0.1, 0.9, 5.4])


def test_under_a_free_horizon_times_are_proportions(daemon: Daemon) -> None:
    free = SLIDER | {"horizon": {"max": 9}, "running_cost": "1 + u^2"}
    result = plan(daemon, free, times=TIMES)
    assert result["time"] == approx([0, 0.05, 0.25, 1], rel=1e-4)
    assert simulate(daemon, free, times=result["time"], controls=result["controls"])["states"]["x"][-1] == approx(1)


def test_a_refined_plan_can_be_passed_back_whole(daemon: Daemon) -> None:
    first = plan(daemon, LAYERS)
    again = plan(daemon, LAYERS, guess=first)
    assert [first["cost"], again["cost"]] == approx([LAYERS_COST] * 2, rel=6e-3) and len(first["time"]) <= 400
    assert again["iterations"] < first["iterations"]


@pytest.mark.parametrize("hold", ["zero", "linear", "quadratic"])
def test_a_refined_plan_can_be_replayed(daemon: Daemon, hold: str) -> None:
    result = plan(daemon, LAYERS)
    if hold != "zero":
        result = plan(daemon, LAYERS, hold=hold, times=result["time"], guess=result)
    replay = simulate(daemon, LAYERS, times=result["time"], controls=result["controls"], hold=result["hold"])
    assert replay["time"] == result["time"] and replay["cost"] == approx(result["cost"], rel=1e-4)
    assert replay["states"]["x"] == approx(result["states"]["x"], abs=1e-4)


def test_accuracy_buys_steps(daemon: Daemon) -> None:
    assert plan(daemon, LAYERS, accuracy=1e-4)["cost"] == approx(LAYERS_COST, rel=2e-4)


def test_derivatives_keep_their_shape(daemon: Daemon) -> None:
    result = plan(daemon, LAYERS | {"horizon": 100}, sensitivities=True)
    assert result["time"] == approx(range(101))


def test_a_loss_of_a_refined_plan_is_differentiated_on_that_plans_grid(daemon: Daemon) -> None:
    system = LAYERS | {"horizon": 100}
    first = plan(daemon, system)
    loss = {"controls": {"u": [1] + [0] * (len(first["time"]) - 2)}}
    back = plan(daemon, system, times=first["time"], guess=first, loss_gradient=loss)
    assert back["time"] == approx(first["time"]) and first["time"] != approx(range(101))
    up, down = (plan(daemon, system, times=first["time"], initial={"x": x})["controls"]["u"][0] for x in (1.501, 1.499))
    assert back["gradient"]["initial"]["x"] == approx((up - down) / 0.002, rel=1e-3)


def test_enforce(daemon: Daemon) -> None:
    system = CLIMBER | {"constraints": ["x + u <= 1"], "horizon": 2}
    assert plan(daemon, system, steps=4)["check"]["violation"] < 1e-3
    assert plan(daemon, system, steps=4, enforce="nodes")["check"]["violation"] == approx(0.5, abs=1e-6)
    for enforce, control in (("everywhere", 2 / 3), ("nodes", 1)):
        made = daemon.post("/v1/controllers", {"system": system, "steps": 4, "enforce": enforce})
        reply = daemon.post(f"/v1/controllers/{made['id']}/step", {"state": {"x": 0}})
        assert reply["control"]["u"] == approx(control, abs=2e-3)


@pytest.mark.parametrize("fields, end", [
    ({"inputs": {"wind": GUST}}, 1),
    ({"inputs": {"wind": timed([0.25, 0.75], [0, 4], hold="linear")}}, 2),
    ({"inputs": {"wind": timed([0.5], [3])}}, 3),
    ({"parameters": {"gain": timed([0, 0.4], [5, 0])}, "controls": {"u": 1}}, 2),
    ({"controls": {"u": GUST}}, 1),
    ({"controls": {"u": timed([-1, 1], [0, 4], hold="linear")}}, 3),
])
def test_a_series_in_a_simulation_acts_at_its_own_times(daemon: Daemon, fields: Json, end: float) -> None:
    for grid in ({}, {"steps": 3}, {"times": [0, 0.9, 1]}):
        assert simulate(daemon, **{"controls": {"u": 0}} | fields | grid)["states"]["x"][-1] == approx(end)


def test_a_plan_takes_timed_forecasts_and_guesses(daemon: Daemon) -> None:
    assert plan(daemon, steps=4, inputs={"wind": GUST})["cost"] == approx(0, abs=1e-9)
    wells = CLIMBER | {"controls": [{"name": "u"}], "running_cost": "(u^2 - 1)^2"}
    guess = {"controls": {"u": timed([0, 1], [1, -1])}}
    assert plan(daemon, wells, steps=4, guess=guess)["controls"]["u"] == approx([1, -1, -1, -1], abs=1e-4)


@pytest.mark.parametrize("bounds, states", [
    ({"x": {"max": timed([0, 2], [1, 9])}}, [0, 1, 1, 2, 3]),
    ({"x": {"max": [1, 1, 9, 9]}}, [0, 1, 1, 2, 3]),
    ({"x": {"max": timed([0, 4], [0, 2], hold="linear")}}, [0, 0.5, 1, 1.5, 2]),
    ({"u": {"max": [1, 0.5, 0.25, 2]}}, [0, 1, 1.5, 1.75, 3.75]),
    ({"u": {"max": timed([0, 1.5], [1, 0.5])}}, [0, 1, 1.5, 2, 2.5]),
])
def test_bounds_may_vary(daemon: Daemon, bounds: Json, states: list[float]) -> None:
    assert plan(daemon, CLIMBER, steps=4, bounds=bounds)["states"]["x"] == approx(states, abs=1e-5)


def test_a_sample_takes_times_and_timed_series(daemon: Daemon) -> None:
    request = {"type": "sample", "system": SLIDER, "trajectories": 1, "times": TIMES, "spread": 0,
               "controls": {"u": timed([0, 0.5], [1, 2])}, "inputs": {"wind": timed([0, 0.1], [0, 3])}}
    data = daemon.get(f"/v1/datasets/{daemon.result(daemon.submit(request))['dataset']}")["data"]
    assert (data["t"], data["u"][:3], data["wind"]) == (TIMES, [1, 1, 2], [0, 3, 3, 3])
    assert data["x"] == approx([0, 0.1, 1.7, 9.2])


def test_trials_are_no_faster_where_steps_are_short(daemon: Daemon) -> None:
    times = [*np.linspace(0, 0.01, 50, endpoint=False), *np.linspace(0.01, 4, 51)]
    result = plan(daemon, TANK, times=times, trials=2)
    own, other = (np.array(trial["feed"]) - result["controls"]["feed"] for trial in result["trials"])
    assert not own.any() and np.ptp(other[:50]) < 1e-9 and np.ptp(other[50:]) > 0.1


@pytest.mark.parametrize("hold", ["zero", "linear", "quadratic"])
def test_trials_keep_to_the_requests_bounds(daemon: Daemon, hold: str) -> None:
    result = plan(daemon, CLIMBER, steps=8, hold=hold, bounds={"u": {"max": timed([0, 2], [3, 2])}},
                  trials={"count": 9, "spread": 1})
    trials = np.array([trial["u"] for trial in result["trials"]])
    assert result["trials"][0] == result["controls"]
    assert trials.min() >= 0 and trials.max() == approx(3) and trials[:, trials.shape[1] // 2:].max() <= 2


def test_margins_of_every_kind(daemon: Daemon) -> None:
    system = SLIDER | {"states": [{"name": "x", "initial": 0, "final": 1, "min": -3, "max": 1.5}],
                       "controls": [{"name": "u", "min": 0.25, "max_rate": 7}],
                       "constraints": ["(x - 0.3)^2 >= -2"], "terminal_constraints": ["2*x <= 5"]}
    result = plan(daemon, system, times=[0, 0.2, 1], applied={"u": 0})
    margins = by_limit(result["margins"])
    assert margins.pop(("min", "u"))[0] == approx(0.75, abs=1e-4)
    expected = {("max", "x"): (0.5, 1), ("constraint", "(x - 0.3)^2 >= -2"): (2, 0.3), ("max_rate", "u"): (2, 0),
                ("terminal_constraint", "2*x <= 5"): (3, 1), ("final", "x"): (0, 1)}
    assert margins == {limit: approx(values, abs=1e-4) for limit, values in expected.items()}
    assert "gave_way" not in result


def test_a_rates_margin_is_by_each_steps_own_length(daemon: Daemon) -> None:
    system = CLIMBER | {"controls": [{"name": "u", "max_rate": 7}], "inputs": {"goal": 0},
                        "running_cost": "(u - goal)^2"}
    result = plan(daemon, system, times=TIMES, inputs={"goal": [5, 5.1, 7.1]})
    assert by_limit(result["margins"]) == {("max_rate", "u"): approx((2, 0.5), abs=1e-4)}


def test_a_discrete_systems_margins_take_in_its_last_node(daemon: Daemon) -> None:
    system = CLIMBER | {"time": "discrete", "dynamics": {"x": "x + u"}, "running_cost": "-u"}
    assert by_limit(plan(daemon, system, bounds={"x": {"max": 9}})["margins"])["max", "x"] == approx((5, 4))
    soft = plan(daemon, system | {"constraints": [{"constraint": "x <= 3.5", "penalty": 0.1}]})
    assert by_limit(soft["gave_way"]) == {("constraint", "x <= 3.5"): approx((-0.5, 4))}


def test_what_is_no_limit_has_no_margin(daemon: Daemon) -> None:
    assert "margins" not in plan(daemon, SLIDER | {"terminal_cost": "abs(x - 3)", "running_cost": "u^2 + abs(u)"},
                                 final={"x": None})


@pytest.mark.parametrize("limit, softened, margin", [
    (("final", "x"), lambda price: {"states": [{"name": "x", "initial": 0, "final": 1, "final_penalty": price}]}, -0.5),
    (("terminal_constraint", "x >= 1"), lambda price: {
        "states": [{"name": "x", "initial": 0}], "terminal_constraints": [{"constraint": "x >= 1", "penalty": price}]},
     -0.5),
    (("constraint", "u >= 1"), lambda price: {
        "states": [{"name": "x", "initial": 0}], "constraints": [{"constraint": "u >= 1", "penalty": price}]}, -0.5),
    (("max", "x"), lambda price: {"states": [{"name": "x", "initial": 0, "max": 0, "penalty": price}],
                                  "running_cost": "(u - 2)^2"}, -1.75),
])
def test_a_soft_limit_is_named_only_if_it_gave_way(daemon: Daemon, limit: Any, softened: Any, margin: float) -> None:
    [(named, (least, _))] = by_limit(plan(daemon, SLIDER | softened(1))["gave_way"]).items()
    assert (named, least) == (limit, approx(margin, abs=0.01))
    held = plan(daemon, SLIDER | softened(1e4))
    assert "gave_way" not in held and by_limit(held["margins"])[limit][0] == approx(0, abs=1e-4)


def test_warnings(daemon: Daemon) -> None:
    late = {"wind": timed([1.7e9, 1.8e9], [0, 1])}
    loop = {"type": "closed_loop", "controller": {"system": TRACKER, "steps": 4}, "plant": {"inputs": late}}
    for result, words in ((plan(daemon, initial={"x": None}), "'x' has no initial value"),
                          (plan(daemon, steps=5, accuracy=0.1), "'accuracy' had no effect"),
                          (plan(daemon, bounds={"u": {"max": timed([-2, -1], [0, 5])}}), "only its last value"),
                          (simulate(daemon, controls={"u": 0}, inputs=late), "'wind' has times from 1700000000"),
                          (daemon.result(daemon.submit(loop)), "only its first value")):
        [warning] = result["warnings"]
        assert words in warning
    assert "warnings" not in plan(daemon, accuracy=0.1, inputs={"wind": GUST})


@pytest.mark.parametrize("fields, words, pointer", [
    ({"times": [0, 1, 1]}, "must rise", "/times/2"),
    ({"times": [1, 2]}, "start at 0", "/times"),
    ({"times": [0]}, "start at 0", "/times"),
    ({"times": []}, "empty", "/times"),
    ({"times": [0, "1"]}, "a number", "/times/1"),
    ({"times": [0, 1e300]}, "1e+100", "/times"),
    ({"times": TIMES, "steps": 3}, "only one", "/times"),
    ({"times": TIMES, "horizon": 3}, "the times end at 2", "/horizon"),
    ({"times": TIMES, "inputs": {"wind": [1, 2]}}, "each of the 3 steps", "/inputs/wind"),
    ({"times": TIMES, "system": SLIDER | {"time": "discrete"}}, "discrete", "/times"),
    ({"accuracy": 0}, "from 1e-08 to 1", "/accuracy"),
    ({"enforce": "always"}, "everywhere", "/enforce"),
    ({"inputs": {"wind": "strong"}}, "time and values", "/inputs/wind"),
    ({"inputs": {"wind": {"values": [1]}}}, "'time' is missing", "/inputs/wind/time"),
    ({"inputs": {"wind": timed([0, 1], [1])}}, "1 values for 2 times", "/inputs/wind/values"),
    ({"inputs": {"wind": timed([1, 0], [1, 2])}}, "must rise", "/inputs/wind/time/1"),
    ({"inputs": {"wind": timed([-1e308, 1e308], [1, 2])}}, "too far apart", "/inputs/wind/time"),
    ({"inputs": {"wind": GUST | {"hold": "quadratic"}}}, "zero, linear", "/inputs/wind/hold"),
    ({"bounds": {"x": {"max": [1, None]}}}, "not null", "/bounds/x/max/1"),
    ({"bounds": {"x": {"max": [1, 2]}}, "steps": 4}, "each of the 4 steps", "/bounds/x"),
    ({"bounds": {"u": {"min": 0.5, "max": timed([0, 0.5], [2, 0])}}}, "above its max", "/bounds/u"),
    ({"box": {"x": {"max": [1, 2]}}}, "expected a number", "/box/x/max"),
    ({"guess": {"time": [0, 2, 1]}}, "must rise", "/guess/time/2"),
    ({"loss_gradient": {"controls": {"u": GUST}}}, "no times of its own", "/loss_gradient/controls/u"),
])
def test_mistakes(daemon: Daemon, fields: Json, words: str, pointer: str) -> None:
    daemon.request("POST", "/v1/plan", {"system": SLIDER} | fields).assert_problem(422, words, pointer)


def create(daemon: Daemon, **fields: Any) -> str:
    return f"/v1/controllers/{daemon.post('/v1/controllers', {'system': TRACKER, **fields})['id']}"


def step(daemon: Daemon, path: str, time: float, **fields: Any) -> Any:
    return daemon.post(f"{path}/step", {"state": {"x": 0}, "time": time, "prediction": True, **fields})


def test_a_controller_takes_times(daemon: Daemon) -> None:
    assert step(daemon, create(daemon, times=TIMES), 10)["time"] == approx([10 + time for time in TIMES])
    loop = {"type": "closed_loop", "controller": {"system": TRACKER, "times": TIMES}, "duration": 1}
    result = daemon.result(daemon.submit(loop))
    assert len(result["time"]) == 11 and result["states"]["x"][-1] == approx(1, abs=0.01)


def test_a_controllers_series_survive_a_restart(own: Daemon) -> None:
    own.start()
    path = create(own, steps=10, parameters={"goal": 100}, bounds={"u": {"min": [-5, -4]}})
    wind, most = timed([50, 60], [0, 1], hold="linear"), timed([0, 53.5], [4, 3], hold="zero")
    step(own, path, 50, inputs={"wind": wind}, bounds={"u": {"max": most}})
    step(own, path, 52, bounds={"x": {"max": [9] * 19 + [3]}})
    before, reply = own.get(path), step(own, path, 53)
    assert before["changes"] == {"parameters": {"wind": wind}, "since": {"u.min": 50, "x.max": 52}, "final": {},
                                 "bounds": {"x": {"max": [9] * 19 + [3]}, "u": {"min": [-5, -4], "max": most}}}
    assert reply["controls"]["u"][0] == approx(4, abs=1e-4) and max(reply["controls"]["u"][5:]) <= 3
    assert reply["states"]["x"][-2:] == approx([3, 3], abs=0.01) and reply["states"]["x"][-3] == approx(3.172)
    own.stop()
    own.start()
    assert own.get(path) == before | {"recent_steps": []}
    assert step(own, path, 53)["states"]["x"] == approx(reply["states"]["x"], abs=1e-3)
    step(own, path, 54, bounds={"x": None, "u": {"max": 2}})
    assert own.get(path)["changes"]["bounds"] == {"x": {"min": None, "max": None}, "u": {"min": [-5, -4], "max": 2}}


def test_a_closed_loop_copies_a_controllers_series(daemon: Daemon) -> None:
    path = create(daemon, steps=10, parameters={"goal": 100}, bounds={"u": {"min": [-1, -2]}})
    step(daemon, path, 0, bounds={"u": {"min": 0, "max": timed([0, 0.5], [2, 1])}})
    loop = {"type": "closed_loop", "controller": path.split("/")[-1], "plant": {"inputs": {"wind": GUST}}}
    result = daemon.result(daemon.submit(loop))
    assert result["controls"]["u"] == approx([2] * 5 + [1] * 5, abs=1e-4)
    assert result["states"]["x"][-1] == approx(2.5, abs=1e-4)


def test_a_long_series_is_refused_before_it_takes_the_memory(own: Daemon) -> None:
    own.start("--memory", 32)
    crowded = timed(np.linspace(0, 1e-4, 1000).tolist(), [0, 1] * 500)
    request = {"type": "plan", "system": SLIDER, "steps": 9000, "inputs": {"wind": crowded}}
    own.request("POST", "/v1/jobs", request).assert_problem(422, "needs a")


def test_a_limit_that_binds_within_the_first_step_refines_it(daemon: Daemon) -> None:
    braking = {"states": [{"name": "x", "initial": 0, "max": 0.2}, {"name": "v", "initial": 0.5}],
               "controls": [{"name": "u"}], "dynamics": {"x": "v", "v": "u"}, "running_cost": "u^2", "horizon": 200}
    assert plan(daemon, braking)["cost"] == approx(4 * 0.5 ** 3 / (9 * 0.2), rel=5e-3)


def test_steps_of_whole_periods_do_not_hide_what_a_control_could_do(daemon: Daemon) -> None:
    tracker = CLIMBER | {"controls": [{"name": "u"}], "running_cost": "(u - sin(2*pi*t))^2 + 1", "horizon": 100}
    assert plan(daemon, tracker, accuracy=0.02)["cost"] == approx(100, rel=0.02)
    spring = {"states": [{"name": "x", "initial": 1}, {"name": "v", "initial": 0}], "controls": [{"name": "u"}],
              "dynamics": {"x": "v", "v": "u - x"}, "running_cost": "u^2", "terminal_cost": "x^2 + v^2",
              "horizon": 628.3185}
    assert plan(daemon, spring, accuracy=0.02)["cost"] == approx(1 / (1 + 100 * np.pi), rel=0.02)


@pytest.mark.parametrize("limit, reached", [(timed([0, 30.2, 30.3], [0.001, 1, 0.001]), 0.1999),
                                            (timed([0, 30.9, 31.1, 50.5, 52.5], [1, 0, 1, 0, 1]), 97.8)])
def test_a_chosen_grid_has_nodes_where_a_control_s_limit_jumps(daemon: Daemon, limit: Json, reached: float) -> None:
    climber = CLIMBER | {"running_cost": "-u", "horizon": 100}
    assert plan(daemon, climber, bounds={"u": {"max": limit}})["cost"] == approx(-reached, rel=5e-3)
    capped = climber | {"inputs": {"cap": 1}, "constraints": ["u <= cap"]}
    assert plan(daemon, capped, inputs={"cap": limit})["cost"] == approx(-reached, rel=5e-3)


def test_a_window_shorter_than_a_step_is_used(daemon: Daemon) -> None:
    window = {"u": {"max": timed([0, 30.2, 30.3], [0, 1, 0])}}
    result = plan(daemon, CLIMBER | {"running_cost": "u^2", "horizon": 100}, final={"x": 0.05}, bounds=window)
    assert result["cost"] == approx(0.025)


def test_a_free_horizon_settles_against_events_before_its_grid_is_judged(daemon: Daemon) -> None:
    boosted = CLIMBER | {"inputs": {"r": 1}, "dynamics": {"x": "u*r"}, "running_cost": "1", "horizon": {"max": 30}}
    boost = timed([0, 5, 5.01, 5.02], [1, 1, 101, 1], hold="linear")
    result = plan(daemon, boosted, final={"x": 10}, inputs={"r": boost})
    assert result["cost"] == approx(9) and result["iterations"] < 100
