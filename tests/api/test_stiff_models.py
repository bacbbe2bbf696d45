"""Stiff models in training and in controllers."""
import math
import random

import pytest
from pytest import approx

from harness import Daemon
from samples import Json


def system(initial: Json, rates: list[str], **rest) -> Json:
    return {"name": "stiff", "states": [{"name": name, "initial": value} for name, value in initial.items()],
            "controls": [], "dynamics": dict(zip(initial, rates)), "horizon": 1, **rest}


ROBERTSON = system({"a": 1, "b": 0, "c": 0}, ["-k*a + 1e4*b*c", "k*a - 1e4*b*c - 3e7*b^2", "3e7*b^2"],
                   parameters={"k": 0.04})
REACTIONS = {"t": [0, 0.001, 0.1, 1, 10, 100, 1e3, 1e4, 1e5],
             "a": [1.0, 0.99996, 0.996078, 0.96646, 0.84137, 0.617235, 0.336875, 0.1073, 0.0178659],
             "b": [0.0, 2.9169e-05, 3.58044e-05, 3.07463e-05, 1.62339e-05, 6.15359e-06, 2.0137e-06, 4.80017e-07,
                   7.27475e-08],
             "c": [0.0, 1.08294e-05, 0.00388645, 0.0335095, 0.158614, 0.382759, 0.663123, 0.892699, 0.982134]}
LAG = system({"x": 1, "a": 0}, ["a - leak*x", "(u - a)*speed"], parameters={"leak": 0.5, "speed": 1e6},
             controls=[{"name": "u", "min": -1, "max": 1}], running_cost="x^2 + u^2", horizon=3)
# An exothermic reaction: about 1 per minute at 350 K, and 1,000 at 490 K.
REACTOR = system({"c": 0.88, "T": 324}, ["1 - c - r", "350 - T + 209*r + 2.09*(jacket - T)"],
                 definitions={"r": "7.2e10*exp(-8750/T)*c"}, controls=[{"name": "jacket", "min": 280, "max": 320}],
                 running_cost="((T - 324)/10)^2 + ((jacket - 300)/20)^2", horizon=1.5)


def lag_log(speed: float, rows: int = 60, noise: float = 0) -> Json:
    """LAG's exact solution, under random steps."""
    draw, x, a, log = random.Random(1), 1.0, 0.0, {"t": [], "u": [], "x": [], "a": []}
    slow, fast = math.exp(-0.5 * 0.2), math.exp(-speed * 0.2)
    for row in range(rows):
        u = draw.uniform(-1, 1)
        for name, value in zip(log, (0.2 * row, u, x + draw.gauss(0, noise), a)):
            log[name].append(value)
        x, a = slow * x + 2 * u * (1 - slow) + (a - u) * (slow - fast) / (speed - 0.5), u + (a - u) * fast
    return log


def fit(daemon: Daemon, model: Json, data: Json, guesses: Json, **fields) -> Json:
    wanted = {"kind": "parametric", "fit": {name: {"guess": guess, "min": 0} for name, guess in guesses.items()}}
    return daemon.result(daemon.submit({"type": "train", "system": model, "dataset": data, "model": wanted, **fields}))


@pytest.mark.parametrize("guess, measured", [(0.04, "abc"), (0.1, "abc"), (4, "abc"), (0.01, "ac")])
def test_rows_spread_over_eight_decades(daemon: Daemon, guess: float, measured: str) -> None:
    result = fit(daemon, ROBERTSON, {name: REACTIONS[name] for name in "t" + measured}, {"k": guess})
    assert result["status"] == "converged" and result["integrator"] == "radau"
    assert result["parameters"]["k"] == approx(0.04, rel=1e-4) and result["rmse"]["a"] < 1e-5


@pytest.mark.parametrize("speed, guess, used", [(3, 1e4, "rk4"), (2e3, 3, "radau")])
def test_stiffness_comes_and_goes_during_a_fit(daemon: Daemon, speed: float, guess: float, used: str) -> None:
    result = fit(daemon, LAG, lag_log(speed), {"leak": 1, "speed": guess})
    assert result["status"] == "converged" and result["integrator"] == used
    assert result["parameters"] == approx({"leak": 0.5, "speed": speed}, rel=1e-3)


def test_rk4_is_not_blamed_on_the_guess(daemon: Daemon) -> None:
    job = daemon.post("/v1/jobs?wait=60", {"type": "train", "system": LAG, "dataset": lag_log(1e6), "integrator": "rk4",
                                           "model": {"kind": "parametric", "fit": {"leak": {}}}})
    assert "leave the integrator at auto" in job["error"]


def test_both_integrators_give_the_same_estimate_and_error(daemon: Daemon) -> None:
    log = {name: column for name, column in lag_log(20, noise=0.01).items() if name != "a"}
    rk4, radau = (fit(daemon, LAG, log, {"leak": 1, "speed": 10}, integrator=name) for name in ("rk4", "radau"))
    assert (rk4["integrator"], radau["integrator"]) == ("rk4", "radau")
    for name, error in rk4["standard_errors"].items():
        assert radau["parameters"][name] == approx(rk4["parameters"][name], abs=0.1 * error)
        assert radau["standard_errors"][name] == approx(error, rel=0.05)


@pytest.mark.parametrize("options", [{}, {"optimizer": "adam", "updates": 300}])
def test_a_network_learns_what_stiff_equations_miss(daemon: Daemon, options: Json) -> None:
    known = LAG | {"parameters": {"leak": 0, "speed": 1e6}}
    result = daemon.result(daemon.submit({"type": "train", "system": known, "dataset": lag_log(1e6, 150), **options,
                                          "model": {"kind": "neural", "residual": True, "hidden": [4]}}))
    assert result["integrator"] == "radau" and result["rmse"]["x"] < 0.02


@pytest.mark.parametrize("gradient", ["implicit", "unrolled"])
def test_imitation(daemon: Daemon, gradient: str) -> None:
    plan = daemon.post("/v1/plan", {"system": LAG, "steps": 10})
    shown = {"t": plan["time"], "u": plan["controls"]["u"] + [None], **plan["states"]}
    result = fit(daemon, LAG, shown, {"leak": 1}, method="end_to_end", gradient=gradient)
    assert result["integrator"] == "radau" and result["parameters"]["leak"] == approx(0.5, rel=0.02)


def test_exploring(daemon: Daemon) -> None:
    result = daemon.result(daemon.submit({"type": "train", "system": LAG, "explore": {"trajectories": 4},
                                          "model": {"kind": "parametric", "fit": {"leak": {"guess": 2}}}}))
    assert result["integrator"] == "radau" and result["parameters"]["leak"] == approx(0.5, rel=1e-3)


def test_only_three_integrators_are_offered(daemon: Daemon) -> None:
    reply = daemon.request("POST", "/v1/controllers", {"system": LAG, "integrator": "euler"})
    reply.assert_problem(422, "radau", "/integrator")


@pytest.mark.parametrize("mode, good", [("converged", "optimal"), ("realtime", "approximate")])
def test_a_loop_with_a_fast_actuator_and_a_delay(daemon: Daemon, mode: str, good: str) -> None:
    instant = LAG | {"states": LAG["states"][:1], "dynamics": {"x": "u - leak*x"}}
    stiff, plain = (daemon.result(daemon.submit({
        "type": "closed_loop", "duration": 2, "plant": {"measured": ["x"]},
        "controller": {"system": model, "steps": 15, "mode": mode, "delay": 0.4}})) for model in (LAG, instant))
    assert stiff["statuses"] == {good: 10} and (stiff["integrator"], plain["integrator"]) == ("radau", "rk4")
    assert stiff["controls"]["u"] == approx(plain["controls"]["u"], abs=1e-3)


@pytest.mark.parametrize("mode, good", [("converged", "optimal"), ("realtime", "approximate")])
def test_a_reactor_that_is_stiff_only_when_hot(daemon: Daemon, mode: str, good: str) -> None:
    controller = {"system": REACTOR, "steps": 30, "mode": mode, "deadline_ms": 20000}
    assert daemon.post("/v1/controllers", controller)["integrator"] == "rk4"
    plant = {"initial": {"c": 0.002, "T": 500}}
    auto, radau = (daemon.result(daemon.submit({"type": "closed_loop", "duration": 4, "plant": plant,
                                                "controller": controller | fields}))
                   for fields in ({}, {"integrator": "radau", "substeps": 16}))
    assert auto["statuses"] == {good: 80} and auto["integrator"] == "radau"
    assert auto["cost"] == approx(radau["cost"], rel=1e-3) and auto["states"]["T"][-1] == approx(324, abs=3)


def test_the_filter_damps_the_drift_of_a_fast_state(daemon: Daemon) -> None:
    """Its variance settles at drift^2 / (2 speed), which here is the sensor's, so the two count alike."""
    estimator = {"process_noise": {"a": 0.01 * math.sqrt(2e6), "x": 0}, "measurement_noise": {"a": 0.01}}
    created = daemon.post("/v1/controllers", {"system": LAG, "steps": 15, "estimator": estimator})
    path = f"/v1/controllers/{created['id']}/step"
    u = daemon.post(path, {"state": {"x": 1, "a": 0}})["control"]["u"]
    assert daemon.post(path, {"measurements": {"a": u + 0.02}})["estimate"]["a"] == approx(u + 0.01, abs=1e-4)
