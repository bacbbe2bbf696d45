"""closed_loop jobs."""
from typing import Any

import pytest
from pytest import approx

from harness import Daemon
from samples import SLIDER, TRACKER, Json, linear_network

CONTROLLER: Json = {"system": TRACKER, "steps": 10}
LOOP: Json = {"type": "closed_loop", "controller": CONTROLLER, "duration": 4}
LAGGING: Json = {"states": [{"name": "v", "initial": 0}, {"name": "z", "initial": 0}], "controls": [{"name": "u"}],
                 "dynamics": {"v": "20*(u - v)", "z": "v + 0.5"}, "outputs": {"x": "z"}}


def run(daemon: Daemon, **fields: Any) -> Any:
    return daemon.result(daemon.submit(LOOP | fields))


def test_result(daemon: Daemon) -> None:
    job = daemon.submit({"type": "closed_loop", "controller": {"system": SLIDER, "steps": 4, "shrinking": True}})
    result = daemon.result(job)
    assert result["time"] == [0, 0.25, 0.5, 0.75, 1] and result["states"]["x"] == approx(result["time"], abs=1e-4)
    assert result["cost"] == approx(1, abs=1e-4) and result["violation"] == 0 and result["statuses"] == {"optimal": 4}
    assert 0 < result["median_solve_ms"] <= result["worst_solve_ms"]
    lines = daemon.request("GET", f"{job}?format=csv").body.decode().splitlines()
    assert lines[0] == "t,x,twice,u,step.status" and len(lines) == 6
    assert result["step_statuses"] == ["optimal"] * 4 and not {"estimates", "disturbances"} & set(result)


def test_plant_has_its_own_equations(daemon: Daemon) -> None:
    mistaken = {**CONTROLLER, "model": linear_network(2)}
    stronger = {**SLIDER, "parameters": {"gain": 4}}
    for plant, gain in (({}, 1), ({"model": linear_network(3)}, 3), ({"system": stronger}, 4)):
        result = run(daemon, controller=mistaken, plant=plant, period=0.05, duration=0.1)
        assert result["states"]["x"][1] == approx(0.05 * gain * result["controls"]["u"][0])


def test_disturbance_estimate_removes_the_offset(daemon: Daemon) -> None:
    plant = {"inputs": {"wind": 2}, "initial": {"x": 0.5}, "measured": ["twice"]}
    plain, aware = (run(daemon, controller=CONTROLLER | extra, plant=plant, duration=10)["states"]["x"]
                    for extra in ({}, {"estimator": {"disturbances": ["wind"]}}))
    assert plain[0] == 0.5 and plain[-1] > 1.1 and aware[-1] == approx(1, abs=0.01)


def test_delay(daemon: Daemon) -> None:
    x = run(daemon, controller=CONTROLLER | {"delay": 0.3})["states"]["x"]
    assert x[3] == approx(0) and max(x) < 1.05 and x[-1] == approx(1, abs=1e-3)


@pytest.mark.parametrize("delay", [0, 0.03, 0.1, 0.275, 1e300])
@pytest.mark.parametrize("inner", [0, 0.15])
def test_the_plants_delay_has_any_length(daemon: Daemon, delay: float, inner: float) -> None:
    """The controller asks for u = 1, 2, 3, ... whatever it sees, and the plant integrates them."""
    echo = TRACKER | {"running_cost": "(u - wind)^2", "controls": [{"name": "u"}]}
    plant = TRACKER | {"dynamics": {"x": f"delay(u, {inner})" if inner else "u"}, "constraints": ["u*t <= 0"]}
    result = run(daemon, controller={"system": echo, "steps": 10, "inputs": {"wind": list(range(1, 30))}},
                 plant={"system": plant, "delay": delay}, duration=1)
    ramps = [sum(max(0, t - 0.1 * k - delay - inner) for k in range(10)) for t in result["time"]]
    assert result["states"]["x"] == approx(ramps, abs=1e-5)
    acting = [sum(0.1 * k + delay < t + 1e-9 for k in range(10)) for t in result["time"][:-1]]
    assert result["controls"]["u"] == approx(acting, abs=1e-5)
    assert result["violation"] == approx(sum(0.1 * k + delay < 0.999 for k in range(10)), abs=1e-5)


def test_a_delay_between_periods_is_made_up_for(daemon: Daemon) -> None:
    prompt, late = (run(daemon, controller=CONTROLLER | {"delay": delay})["controls"]["u"] for delay in (0, 0.25))
    assert late[:3] == [0, 0, 0] and late[3:] == approx(prompt[:-3], abs=1e-5)


@pytest.mark.parametrize("sensors", [{}, {"measured": ["x"], "noise": {"x": 0.001}}])
def test_a_plant_with_other_states(daemon: Daemon, sensors: Json) -> None:
    job = daemon.submit(LOOP | {"controller": CONTROLLER | {"estimator": {"disturbances": ["wind"]}}, "duration": 10,
                                "plant": {"system": LAGGING, **sensors}})
    result = daemon.result(job)
    assert result["states"]["z"][-1] == approx(1, abs=0.01) and result["step_statuses"] == ["optimal"] * 100
    assert result["estimates"]["x"][-20:] == approx(result["states"]["z"][-21:-1], abs=0.005)
    assert list(result["disturbances"]) == ["wind"] and result["disturbances"]["wind"][-1] == approx(0.5, abs=0.03)
    lines = daemon.request("GET", f"{job}?format=csv").body.decode().splitlines()
    assert lines[0] == "t,v,z,x,u,x.estimate,wind.disturbance,step.status" and lines[1].endswith(",optimal")


def test_names_connect_in_any_order(daemon: Daemon) -> None:
    pair = {"states": [{"name": "a", "initial": 1}, {"name": "b", "initial": -2}], "horizon": 1,
            "controls": [{"name": "p"}, {"name": "q"}], "dynamics": {"a": "p", "b": "a + 3*q"},
            "running_cost": "a^2 + b^2 + p^2 + q^2"}
    swapped = pair | {"states": [{"name": "b"}, {"name": "a"}], "controls": pair["controls"][::-1]}
    same, other = (run(daemon, controller={"system": pair, "steps": 10}, plant={"system": system})
                   for system in (pair, swapped))
    assert other["cost"] == approx(same["cost"]) and other["controls"]["q"] == approx(same["controls"]["q"])


@pytest.mark.parametrize("mode", ["converged", "realtime"])
def test_steps_say_what_the_data_held_back(daemon: Daemon, mode: str) -> None:
    controller = CONTROLLER | {"model": linear_network(1) | {"data_min": [-2, -1], "data_max": [2, 1]}, "mode": mode}
    path = f"/v1/controllers/{daemon.post('/v1/controllers', controller)['id']}/step"
    x, notes = 0.0, []
    for _ in range(30):
        reply = daemon.post(path, {"state": {"x": x}})
        x += 0.1 * reply["control"]["u"]
        notes.append(reply.get("limited_by_data"))
        assert (notes[-1] == ["u"]) == (reply["control"]["u"] > 1.499)
    assert notes[1] and not notes[-1]
    far = controller | {"parameters": {"goal": 4}}
    assert run(daemon, controller=far)["limited_by_data"] == ["u", "x"]
    assert "limited_by_data" not in run(daemon, controller=far | {"extrapolate": True})


@pytest.mark.parametrize("noise", ["noise", "process_noise"])
def test_noise_follows_the_seed(daemon: Daemon, noise: str) -> None:
    first, same, other = (run(daemon, plant={noise: {"x": 0.05}}, seed=seed)["states"] for seed in (1, 1, 2))
    assert first == same != other


def test_the_plants_sensor_wraps(daemon: Daemon) -> None:
    dial = TRACKER | {"states": [{"name": "x", "initial": 0, "wraps": 1.5}]}
    aware, unaware = (run(daemon, controller={"system": system, "steps": 10},
                          plant={"system": dial, "noise": {"x": 1e-4}})["states"]["x"] for system in (dial, TRACKER))
    assert aware[-1] == approx(1, abs=1e-3) and unaware[-1] > 2


def test_noise_on_what_is_not_measured_is_warned_of(daemon: Daemon) -> None:
    noise = {"noise": {"twice": 0.1}}
    assert "'twice' is not among" in run(daemon, plant=noise)["warnings"][0]
    assert "warnings" not in run(daemon, plant=noise | {"measured": ["twice"]})


def test_job_copies_a_stored_controller_as_it_is(own: Daemon) -> None:
    stored = own.start("--workers", 0).post("/v1/controllers", CONTROLLER)["id"]
    own.post(f"/v1/controllers/{stored}/step", {"state": {"x": 0}, "parameters": {"goal": -2}, "final": {"x": None}})
    job = own.submit(LOOP | {"controller": stored})
    own.call("DELETE", f"/v1/controllers/{stored}")
    own.stop()
    assert own.start().result(job)["states"]["x"][-1] == approx(-2, abs=1e-3)


@pytest.mark.parametrize("fields, words, pointer", [
    ({"controller": None}, "missing", "/controller"),
    ({"controller": "controller_0"}, "unknown controller", "/controller"),
    ({"controller": CONTROLLER | {"horizon": -1}}, "horizon", "/controller/horizon"),
    ({"plant": {"system": LAGGING | {"controls": [{"name": "w"}], "dynamics": {"v": "w", "z": "v"}}}},
     "the plant lacks the controller's control 'u'", "/plant/system"),
    ({"plant": {"system": LAGGING | {"controls": [{"name": "u"}, {"name": "w"}]}}},
     "the controller lacks the plant's control 'w'", "/plant/system"),
    ({"plant": {"system": LAGGING | {"outputs": {}}}}, "shares no state or output", "/plant/system"),
    ({"plant": {"system": LAGGING, "measured": ["x", "v"]}}, "has no state or output 'v'", "/plant/measured"),
    ({"plant": {"system": LAGGING, "initial": {"v": None}}}, "initial value for 'v'", "/plant/initial"),
    ({"plant": {"delay": -1}}, "0 or more", "/plant/delay"),
    ({"plant": {"measured": ["y"]}}, "unknown state or output", "/plant/measured/0"),
    ({"plant": {"noise": {"x": -1}}}, "0 or more", "/plant/noise/x"),
    ({"plant": {"inputs": {"wind": [1, 2]}}}, "2 values", "/plant/inputs/wind"),
    ({"period": 0.3}, "whole number", "/period"),
    ({"duration": 1e9}, "100000", "/duration"),
])
def test_bad_request(daemon: Daemon, fields: Json, words: str, pointer: str) -> None:
    daemon.request("POST", "/v1/jobs", LOOP | fields).assert_problem(422, words, pointer)


@pytest.mark.parametrize("mode", ["converged", "realtime"])
@pytest.mark.parametrize("drag, goal, horizon, most", [(2.68, 3.04, 30.62, 200), (3.25, -0.72, 56.81, 200),
                                                       (1.39, 2.53, 55.22, 500)])
def test_a_plant_that_is_stiff_only_once_it_moves(daemon: Daemon, mode: str, drag: float, goal: float,
                                                  horizon: float, most: float) -> None:
    system = {"states": [{"name": "v", "initial": 0}], "controls": [{"name": "u", "min": -most, "max": most}],
              "dynamics": {"v": f"u - {drag}*v*abs(v)"}, "running_cost": f"(v - {goal})^2 + 1e-4*u^2",
              "horizon": horizon}
    loop = run(daemon, duration=horizon / 5, controller={"system": system, "steps": 15, "mode": mode})
    assert loop["states"]["v"][-1] == approx(goal, rel=0.05)
