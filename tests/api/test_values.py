"""Controls that take a few values and keep each for a dwell time."""
import itertools

import numpy as np
import pytest
from pytest import approx


def mass(control, **fields):
    return {"states": [{"name": "x", "initial": 1}, {"name": "v", "initial": 0}],
            "controls": [{"name": "u", **control}], "dynamics": {"x": "v", "v": "u"},
            "running_cost": "x^2 + 0.1*v^2 + 0.1*u^2", "horizon": 3} | fields


THRUSTERS = mass({"values": [1, 0, -1], "min_dwell": 0.3})
AT_REST = [{"name": "x", "initial": 1, "final": 0}, {"name": "v", "initial": 0, "final": 0}]
HEATER = {"states": [{"name": "x", "initial": 0}], "controls": [{"name": "u", "values": [0, 1], "min_dwell": 1}],
          "dynamics": {"x": "u - x"}, "running_cost": "(x - 0.5)^2", "horizon": 3}
GENERATOR = {"states": [{"name": "stored", "initial": 2, "min": 0, "max": 4}],
             "controls": [{"name": "on", "values": [0, 1], "min_dwell": 2}, {"name": "power", "min": 0, "max": 5}],
             "dynamics": {"stored": "power - 1.5 - sin(t/2)"}, "constraints": ["power <= 5*on", "power >= 2*on"],
             "terminal_constraints": ["stored >= 2"], "running_cost": "2*on + power", "horizon": 24}


def solved(daemon, system, **fields):
    plan = daemon.post("/v1/plan", {"system": system, **fields})
    assert plan["status"] == "approximate", plan.get("reason")
    assert plan["lower_bound"] <= plan["cost"] and plan["check"]["violation"] < 2e-3
    assert list(plan["controls"]) == [control["name"] for control in system["controls"]]
    for control in system["controls"]:
        series = plan["controls"][control["name"]]
        assert set(series) <= set(control.get("values", series))
        assert least_dwell(plan["time"], series) >= control.get("min_dwell", 0) * (1 - 1e-6)
    return plan


def least_dwell(times, series):
    switches = [time for time, before, after in zip(times[1:], series, series[1:]) if before != after]
    return min(np.diff(switches), default=np.inf)


def stepper(daemon, system, **fields):
    path = f"/v1/controllers/{daemon.post('/v1/controllers', {'system': system, **fields})['id']}/step"
    return lambda **step: daemon.post(path, step)


@pytest.mark.parametrize("seed", range(8))
def test_a_plan_is_as_good_as_the_best_of_all_sequences(daemon, seed):
    """A pendulum with a limit on its speed, driven through a non-linear gain."""
    rng = np.random.default_rng(seed)
    values, steps, dwell = ([0, 1], 15, 1 + seed % 3) if seed % 2 else ([-1, 0.2, 1], 9, 1 + seed // 4)
    stiffness, goal, price, fastest = rng.uniform([0.5, 0.2, -0.05, 0.3], [2, 0.5, 0.1, 0.5]).tolist()
    u = np.array(list(itertools.product(values, repeat=steps))).T
    switched = u[1:] != u[:-1]
    allowed = np.ones(u.shape[1], bool)
    for lag in range(1, dwell):
        allowed &= ~(switched[lag:] & switched[:-lag]).any(axis=0)
    u = u[:, allowed]

    def rates(y, u):
        return np.array([y[1], np.sin(u) - stiffness * np.sin(y[0]) - y[1], (y[0] - goal) ** 2 + price * u * u])
    y, speed, h = np.zeros((3, u.shape[1])), 0, 0.1
    for held in np.repeat(u, 3, axis=0):
        k1 = rates(y, held)
        k2 = rates(y + h / 2 * k1, held)
        k3 = rates(y + h / 2 * k2, held)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + rates(y + h * k3, held))
        speed = np.maximum(speed, y[1])
    system = {"states": [{"name": "x", "initial": 0}, {"name": "v", "initial": 0, "max": fastest}],
              "controls": [{"name": "u", "values": values, "min_dwell": 0.3 * dwell}], "horizon": 0.3 * steps,
              "dynamics": {"x": "v", "v": f"sin(u) - {stiffness}*sin(x) - v"},
              "running_cost": f"(x - {goal})^2 + {price}*u^2"}
    assert solved(daemon, system, steps=steps)["cost"] == approx(y[2][speed <= fastest].min(), rel=2e-3)


@pytest.mark.parametrize("steps, dwell, best", [(60, 0, 1.349), (240, 0, 1.3443), (240, 1, 1.387)])
def test_lotka_volterra_fishing(daemon, steps, dwell, best):
    """Sager's problem, whose relaxed optimum is 1.3441."""
    system = {"states": [{"name": "prey", "initial": 0.5}, {"name": "hunter", "initial": 0.7}],
              "controls": [{"name": "w", "values": [0, 1], "min_dwell": dwell}], "horizon": 12,
              "dynamics": {"prey": "prey*(1 - hunter - 0.4*w)", "hunter": "hunter*(prey - 1 - 0.2*w)"},
              "running_cost": "(prey - 1)^2 + (hunter - 1)^2"}
    plan = solved(daemon, system, steps=steps)
    assert plan["cost"] == approx(best, rel=3e-3) and plan["lower_bound"] == approx(1.3441, rel=1e-3)


def test_fullers_problem_needs_no_chattering(daemon):
    system = mass({"values": [-1, 1], "min_dwell": 0.05}, running_cost="x^2", terminal_cost="(x - 0.01)^2 + v^2")
    plan = solved(daemon, system, horizon=1, initial={"x": 0.01})
    assert plan["cost"] == approx(plan["lower_bound"], rel=0.02)


def test_the_bound_is_that_of_fast_switching(daemon):
    """Off costs nothing and on costs 1, so half of each costs 1/2, although u^2 is 1/4 there."""
    for values, cost in ([0, 1], "u^2"), ([0, 1, 3], "u^2"), ([0, 1, 3], "u + 5*sin(pi*u)"):
        system = {"states": [{"name": "x", "initial": 0, "final": 0.5}], "controls": [{"name": "u", "values": values}],
                  "dynamics": {"x": "u"}, "running_cost": cost, "horizon": 1}
        plan = solved(daemon, system, steps=10, guess={"controls": {"u": 1}})
        assert (plan["lower_bound"], plan["cost"]) == approx((0.5, 0.5))
        assert [margin["limit"] for margin in plan["margins"]] == ["u", "x"]


def test_a_local_minimum_of_the_relaxation_is_no_bound(daemon):
    """The search starts in a shallow well at -1.1, and the deep one at 2.2 is between two sequences."""
    system = mass({"values": [-1, 1]}, dynamics={"x": "u", "v": "0"}, running_cost="0", horizon=4,
                  terminal_cost="-exp(-4*(x + 1.1)^2) - 3*exp(-4*(x - 2.2)^2)")
    plan = solved(daemon, system, steps=8, initial={"x": 0}, guess={"states": {"x": [0, -1]}, "controls": {"u": -0.25}})
    assert (plan["cost"], plan["lower_bound"]) == approx((-3 * np.exp(-0.16), -3), rel=1e-5)


def test_limits_hold_between_the_nodes(daemon):
    system = mass({"values": [0, 1]}, dynamics={"x": "v", "v": "4*(u - x) - v"}, running_cost="-x", horizon=10)
    request = {"steps": 10, "initial": {"x": 0}, "bounds": {"x": {"max": 1.25}}}
    assert daemon.post("/v1/plan", {"system": system, **request, "enforce": "nodes"})["check"]["violation"] > 5e-3
    controls = np.repeat(solved(daemon, system, **request)["controls"]["u"], 50).tolist()
    run = daemon.post("/v1/simulate", {"system": system, "initial": {"x": 0}, "steps": 500,
                                       "controls": {"u": controls}})
    assert max(run["states"]["x"]) < 1.252


def test_continuous_controls_are_solved_for_with_the_sequence_fixed(daemon):
    system = mass({}, states=AT_REST, dynamics={"x": "v", "v": "u + trim"}, running_cost="0.3*u^2 + 5*trim^2",
                  controls=THRUSTERS["controls"] + [{"name": "trim", "min": -0.2, "max": 0.2}])
    plan = solved(daemon, system, steps=40)
    fixed = system | {"controls": system["controls"][1:], "inputs": {"u": 0}}
    rest = daemon.post("/v1/plan", {"system": fixed, "inputs": {"u": plan["controls"]["u"]}, "steps": 40})
    assert plan["cost"] == approx(rest["cost"], rel=1e-5) and plan["cost"] < 1.03 * plan["lower_bound"]


def test_a_generator_charges_a_store_before_it_rests(daemon):
    assert solved(daemon, GENERATOR, steps=48)["cost"] == approx(59.3123, rel=0.01)  # the optimum, by HiGHS


def test_more_combinations_than_can_be_tried(daemon):
    rooms = range(6)
    system = {"states": [{"name": f"x{i}", "initial": 0} for i in rooms], "horizon": 3,
              "controls": [{"name": f"u{i}", "values": [0, 1]} for i in rooms],
              "dynamics": {f"x{i}": f"u{i} - x{i}" for i in rooms},
              "running_cost": " + ".join(f"(x{i} - {0.1 * i + 0.1})^2" for i in rooms)}
    apart = sum(solved(daemon, HEATER | {"controls": [{"name": "u", "values": [0, 1]}],
                                         "running_cost": f"(x - {0.1 * i + 0.1})^2"}, steps=8)["cost"] for i in rooms)
    assert solved(daemon, system, steps=8)["cost"] == approx(apart, rel=0.01)


def test_a_free_horizon_shrinks_no_dwell(daemon):
    system = mass({"values": [-1, 1], "min_dwell": 1.5}, running_cost="1", horizon={"guess": 3, "max": 10},
                  terminal_constraints=["x <= 0", "v >= 0"])
    assert solved(daemon, system, steps=20)["horizon"] == approx(2)
    assert solved(daemon, system, steps=20, applied={"u": 1})["horizon"] > 2.99


def test_the_dwell_spans_phases(daemon):
    phases = [{"name": "fill", "duration": {"min": 1, "max": 4}, "terminal_constraints": ["x >= 0.8"],
               "jump": {"x": "0"}}, {"name": "hold", "duration": 4}]
    system = {name: value for name, value in HEATER.items() if name != "horizon"} | {"phases": phases}
    plan = solved(daemon, system)
    assert plan["phases"][0]["end"] == approx(np.log(5), rel=1e-3)


def test_a_rate_limit_passes_through_the_values_between(daemon):
    plan = solved(daemon, mass({"values": [-1, 0, 1], "max_rate": 10}, running_cost="x^2"), steps=30, applied={"u": 1})
    assert abs(np.diff([1] + plan["controls"]["u"])).max() == 1


def test_bounds_rule_values_out_and_soft_limits_are_paid_for(daemon):
    system = HEATER | {"states": [{"name": "x", "initial": 0, "min": 0.4, "penalty": 2}]}
    plan = solved(daemon, system, steps=30, bounds={"u": {"max": {"time": [0, 0.5], "values": [0.5, 7]}}})
    assert plan["controls"]["u"][:6] == [0, 0, 0, 0, 0, 1] and plan["penalty"] > 0.4


@pytest.mark.parametrize("state", [{"initial": 0, "final": 0.5}, {"initial": 0.5, "periodic": True}])
def test_a_target_that_sequences_only_come_close_to(daemon, state):
    system = {"states": [{"name": "x", **state}], "controls": [{"name": "u", "values": [0, 1]}],
              "dynamics": {"x": "u - x"}, "running_cost": "u", "horizon": 2}
    plan = solved(daemon, system)
    assert plan["states"]["x"][-1] == approx(0.5, abs=1e-4) and plan["cost"] < 1.05 * plan["lower_bound"]


def test_a_target_that_no_sequence_meets(daemon):
    system = mass({"values": [-1, 0, 1]}, states=AT_REST, running_cost="u^2")
    assert solved(daemon, system, steps=30)["cost"] == approx(0.8)
    plan = daemon.post("/v1/plan", {"system": system, "steps": 30, "initial": {"x": 1.003}})
    assert plan["status"] == "infeasible" and "no sequence" in plan["reason"] and "by 0.003" in plan["reason"]
    assert set(plan["controls"]["u"]) == {-1, 0, 1}


@pytest.mark.parametrize("mode", ["converged", "realtime"])
def test_a_closed_loop_keeps_the_dwell_across_steps(daemon, mode):
    controller = {"system": THRUSTERS, "steps": 30, "mode": mode, "deadline_ms": 20000}
    loop = daemon.result(daemon.submit({"type": "closed_loop", "controller": controller}))
    assert loop["statuses"] == {"approximate": 30} and set(loop["controls"]["u"]) == {-1, 0, 1}
    assert least_dwell(loop["time"], loop["controls"]["u"]) > 0.299
    assert loop["cost"] == approx(solved(daemon, THRUSTERS, steps=30)["cost"], rel=0.03)


def test_the_dwell_counts_from_what_was_applied(daemon):
    step = stepper(daemon, HEATER, steps=12)
    hot = {"state": {"x": 5}}
    assert step(time=0, **hot)["control"]["u"] == 0
    assert step(time=2, **hot)["control"]["u"] == 0
    reply = step(time=2.25, applied={"u": 0.98}, prediction=True, **hot)
    assert reply["control"]["u"] == 1 and reply["controls"]["u"][:4] == [1, 1, 1, 0]
    assert step(time=2.75, deadline_ms=1e-6, **hot)["control"]["u"] == 1
    assert step(time=3, **hot)["control"]["u"] == 0
    assert step(time=3.25, bounds={"u": {"min": 1}}, **hot)["control"]["u"] == 1


def test_a_dwell_outlasts_the_history(daemon):
    controller = {"system": HEATER, "steps": 3, "mode": "realtime"}
    loop = daemon.result(daemon.submit({"type": "closed_loop", "controller": controller, "period": 1 / 1100,
                                        "duration": 2.1}))
    changes = np.flatnonzero(np.diff(loop["controls"]["u"])) + 1
    assert len(changes) > 0 and np.diff([0, *changes]).min() >= 1100


@pytest.mark.parametrize("fields", [{}, {"strategy": "uniform"}, {"strategy": "around", "controls": {"u": 0.3}}])
def test_sampling_uses_only_the_values(daemon, fields):
    sampled = daemon.result(daemon.submit({"type": "sample", "system": THRUSTERS, "trajectories": 1, **fields}))
    csv = daemon.request("GET", f"/v1/datasets/{sampled['dataset']}", Accept="text/csv").body.decode().splitlines()
    log = np.genfromtxt(csv, delimiter=",", names=True)
    assert len(set(log["u"])) > 1 and set(log["u"]) <= {-1, 0, 1} and least_dwell(log["t"], log["u"]) > 0.299


def test_trials_begin_with_the_plan_and_use_only_the_values(daemon):
    plan = solved(daemon, THRUSTERS, steps=30, trials=3)
    assert plan["trials"][0] == plan["controls"] and set(plan["trials"][1]["u"]) <= {-1, 0, 1}


@pytest.mark.parametrize("control, words, field", [
    ({"values": []}, "empty", "values"), ({"values": [0, 1, 0]}, "twice", "values"),
    ({"values": [0, 2], "max": 1}, "outside its bounds", "values"), ({"values": list(range(129))}, "128", "values"),
    ({"min_dwell": 1}, "needs its values", "min_dwell"), ({"values": [0], "min_dwell": -1}, "below 0", "min_dwell")])
def test_a_wrong_control_is_refused(daemon, control, words, field):
    reply = daemon.request("POST", "/v1/plan", {"system": mass(control)})
    reply.assert_problem(422, words, f"/system/controls/0/{field}")


@pytest.mark.parametrize("field, value", [("method", "sweep"), ("method", "trapezoidal"), ("hold", "linear"),
                                          ("solver", "sqp"), ("segments", 2), ("sensitivities", True)])
def test_what_cannot_keep_to_values_is_refused(daemon, field, value):
    reply = daemon.request("POST", "/v1/plan", {"system": THRUSTERS, field: value})
    reply.assert_problem(422, "'u' takes only its values", f"/{field}")


def test_bounds_must_leave_a_value(daemon):
    reply = daemon.request("POST", "/v1/plan", {"system": THRUSTERS, "bounds": {"u": {"min": 0.2, "max": 0.8}}})
    reply.assert_problem(422, "none of the values", "/bounds/u")
