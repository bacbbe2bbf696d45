"""Phases and jumps, against solutions that are known in closed form."""
import json
import math

import pytest

from harness import ROOT

GRAVITY = 9.81
TRANSFER = json.loads((ROOT / "examples/gallery/orbit_transfer.json").read_text())["system"]


def system(states, controls, dynamics, *phases, **rest):
    def listed(variables):
        return [{"name": name} | fields for name, fields in variables.items()]
    return {"states": listed(states), "controls": listed(controls), "dynamics": dynamics,
            "phases": [{"name": f"p{i}"} | phase for i, phase in enumerate(phases)], **rest}


def point_mass(*phases, control=None, **rest):
    """It starts and ends at rest at 0."""
    still = {"initial": 0, "final": 0}
    return system({"x": still, "v": still}, {"u": control or {}}, {"x": "v", "v": "u"}, *phases,
                  **{"running_cost": "u^2"} | rest)


def ball(bounces):
    flight = {"duration": {"min": 0.01, "guess": 0.5}, "terminal_constraints": ["h == 0"], "jump": {"v": "-0.9*v"}}
    return system({"h": {"initial": 1, "min": 0}, "v": {"initial": 0}}, {}, {"h": "v", "v": -GRAVITY},
                  *[flight] * bounces, terminal_cost="t")


def drain(*phases, **rest):
    return system({"x": {"initial": 1}}, {}, {"x": "-k*x"}, *phases, parameters={"k": 1}, **rest)


OUT = {"duration": 1, "terminal_constraints": ["x == 1"]}
THERE_AND_BACK = point_mass(OUT, {"duration": 1})  # costs 24
KICKED = system({"x": {"initial": 0}}, {"u": {}}, {"x": "u - k*x"}, {"duration": 1, "jump": {"x": "x + k*t"}},
                {"duration": 1, "parameters": {"weight": 3}}, {"duration": 0.5, "jump": {"x": "x^2"}},
                parameters={"k": 0.5, "weight": 1}, running_cost="weight*u^2 + (x - 1)^2", terminal_cost="x")


def solved(daemon, doc, **fields):
    plan = daemon.post("/v1/plan", {"system": doc} | fields)
    assert plan["status"] == "optimal" and "warnings" not in plan, (plan.get("reason"), plan.get("warnings"))
    return plan


def replayed(daemon, doc, plan, **fields):
    return daemon.post("/v1/simulate", {"system": doc, "times": plan["time"]} |
                       {name: plan[name] for name in ("phases", "controls", "hold")} | fields)


def ends(result):
    return [phase["end"] for phase in result["phases"]]


def during(plan, phase, values):
    """Of a control that is held."""
    span = plan["phases"][phase]
    return [value for value, start, end in zip(values, plan["time"], plan["time"][1:])
            if span["start"] < (start + end) / 2 < span["end"]]


WAYS = [{}, {"hold": "linear"}, {"hold": "quadratic"}, {"integrator": "radau"}, {"method": "hermite_simpson"},
        {"method": "trapezoidal", "substeps": 8}, {"method": "single_shooting"}, {"solver": "sqp"}, {"starts": 2}]


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_a_ball_bounces_when_it_lands(daemon, way):
    plan = solved(daemon, ball(3), steps=12, **way)
    fall = math.sqrt(2 / GRAVITY)
    assert ends(plan) == pytest.approx([fall, 2.8 * fall, 4.42 * fall])
    assert plan["cost"] == pytest.approx(plan["horizon"]) and set(plan["states"]) == {"h", "v"}
    jumps = [k for k in range(len(plan["time"]) - 1) if plan["time"][k] == plan["time"][k + 1]]
    assert [plan["time"][k] for k in jumps] == ends(plan) and len(plan["time"]) == 16
    assert [plan["states"]["v"][k + 1] / plan["states"]["v"][k] for k in jumps] == pytest.approx([-0.9] * 3)


@pytest.mark.parametrize("way", WAYS[:5], ids=str)
def test_a_plan_with_jumps_replays(daemon, way):
    plan = solved(daemon, KICKED, steps=20, **way)
    run = replayed(daemon, KICKED, plan)
    assert run["time"] == plan["time"] and run["phases"] == plan["phases"] and run["controls"] == plan["controls"]
    assert run["states"]["x"] == pytest.approx(plan["states"]["x"], abs=1e-5)
    assert run["cost"] == pytest.approx(plan["cost"], 1e-5)


def test_an_orbit_transfer_serves_as_a_guess_and_replays(daemon):
    plan = solved(daemon, TRANSFER)
    assert plan["cost"] == pytest.approx(0.39949, 1e-4)
    assert [phase["start"] for phase in plan["phases"]] == [0, *ends(plan)[:-1]]
    assert len(set(plan["time"])) == len(plan["time"]) == 101
    again = solved(daemon, TRANSFER, guess=plan)
    assert again["iterations"] < plan["iterations"] and ends(again) == pytest.approx(ends(plan), 1e-5)
    assert replayed(daemon, TRANSFER, plan)["states"]["r"][-1] == pytest.approx(3, 1e-5)


def test_the_manuals_ball_comes_to_rest(daemon):
    manual = (ROOT / "docs/modelling.md").read_text().partition("## Phases")[2]
    doc = json.loads(manual.partition("```json")[2].partition("```")[0])
    assert solved(daemon, doc)["horizon"] == pytest.approx(1.9 * math.sqrt(2 / GRAVITY))


def test_a_phase_may_shrink_away(daemon):
    doc = system({"x": {"initial": 0, "final": 1}, "v": {"initial": 0, "final": 0}}, {}, {"x": "v", "v": "a"},
                 *({"duration": {"guess": 1.5}, "parameters": {"a": a}} for a in (1, 0, -1)),
                 parameters={"a": 0}, running_cost=1)
    plan = solved(daemon, doc)
    assert ends(plan) == pytest.approx([1, 1, 2], abs=1e-4)
    assert solved(daemon, doc, guess=plan)["cost"] == pytest.approx(2)
    assert replayed(daemon, doc, plan)["states"]["x"][-1] == pytest.approx(1)


@pytest.mark.parametrize("guess", [1, 2, 4, 6])
def test_a_phase_does_not_vanish_for_want_of_the_right_controls(daemon, guess):
    doc = system({"x": {"initial": 1}, "v": {"initial": 0}}, {"u": {"min": -1, "max": 2}}, {"x": "v", "v": "u"},
                 {"duration": {"guess": guess, "max": 20}, "jump": {"v": "v + 1"}},
                 {"duration": 3, "bounds": {"u": {"max": 0}}}, running_cost="x^2 + 0.1*v^2 + 0.01*u^2")
    assert solved(daemon, doc)["cost"] < 0.85  # with no first phase it is 4.1


def test_a_terminal_constraint_holds_at_its_phases_end(daemon):
    plan = solved(daemon, THERE_AND_BACK, hold="linear", costates=True)
    assert plan["cost"] == pytest.approx(24) and len(plan["costates"]["x"]) == len(plan["time"])
    margin = next(margin for margin in plan["margins"] if margin["limit"] == "x == 1")
    assert (margin["kind"], margin["time"]) == ("terminal_constraint", 1)


def test_a_soft_terminal_constraint_is_priced_once(daemon):
    soft = {"duration": 1, "terminal_constraints": [{"constraint": "x == 1", "penalty": 12}]}
    plan = solved(daemon, point_mass(soft, {"duration": 1}), hold="linear")
    assert (plan["cost"], plan["penalty"]) == pytest.approx((24 / 16 + 9, 9))  # it goes a quarter of the way


@pytest.mark.parametrize("limit", [{"bounds": {"v": {"max": 1.2}}}, {"constraints": ["log(v + 0.3) <= log(1.5)"]}])
@pytest.mark.parametrize("duration", [1, {"min": 0.5, "max": 1}])
def test_a_limit_holds_all_through_its_phase_and_no_further(daemon, limit, duration):
    doc = point_mass(OUT | limit | {"duration": duration, "steps": 5}, {"duration": 0.5, "steps": 5})
    plan = solved(daemon, doc)
    fine = daemon.post("/v1/simulate", {"system": doc, "phases": plan["phases"], "controls": {
        "u": {"time": plan["time"][:-1], "values": plan["controls"]["u"]}}})
    assert max(fine["states"]["v"]) == pytest.approx(1.2, 1e-3) and min(fine["states"]["v"]) < -2
    assert min(margin["margin"] for margin in plan["margins"]) > -1e-3


def test_a_bound_holds_between_nodes(daemon):
    doc = point_mass(OUT, {"duration": 3, "steps": 3, "bounds": {"x": {"max": 1.05}}})
    assert solved(daemon, doc, enforce="nodes")["check"]["violation"] > 0.05
    assert solved(daemon, doc)["check"]["violation"] < 1e-3


def test_a_phase_may_loosen_a_bound_or_fix_a_variable(daemon):
    doc = point_mass(OUT | {"bounds": {"u": None}}, {"duration": 1, "bounds": {"v": {"min": 0, "max": 0}}},
                     {"duration": 1, "bounds": {"u": {"min": -0.5, "max": -0.5}}}, {"duration": 2},
                     control={"min": -1, "max": 1})
    plan = solved(daemon, doc)
    assert max(during(plan, 0, plan["controls"]["u"])) > 5
    assert max(map(abs, during(plan, 3, plan["controls"]["u"]))) <= 1
    assert set(during(plan, 2, plan["controls"]["u"])) == {-0.5}
    assert max(map(abs, during(plan, 1, plan["controls"]["u"]))) < 1e-6


def test_a_start_outside_the_first_phases_bounds_is_infeasible(daemon):
    doc = point_mass({"duration": 1, "bounds": {"x": {"min": 1}}}, {"duration": 1})
    plan = daemon.post("/v1/plan", {"system": doc})
    assert plan["status"] == "infeasible" and "initial value of 'x'" in plan["reason"]


def test_a_soft_limit_costs_by_real_time(daemon):
    over = {"constraints": [{"constraint": "x <= 0", "penalty": 2}]}
    doc = system({"x": {"initial": 1}}, {}, {"x": 0}, {"duration": 1}, {"duration": {"min": 3, "guess": 5}} | over)
    assert solved(daemon, doc)["cost"] == pytest.approx(6, 1e-5)


def test_t_and_series_keep_real_time(daemon):
    free = {"duration": {"guess": 1}}
    doc = system({"x": {"initial": 0}}, {}, {"x": "t + wind"}, free | {"terminal_constraints": ["x == 3"]},
                 free | {"terminal_constraints": ["t == 5"]}, inputs={"wind": 0}, outputs={"clock": "t"})
    plan = solved(daemon, doc, inputs={"wind": {"time": [0, 4], "values": [0, 2], "hold": "linear"}})
    assert ends(plan) == pytest.approx([2, 5], 1e-5) and plan["outputs"]["clock"] == pytest.approx(plan["time"])
    assert plan["states"]["x"][-1] == pytest.approx(12.5 + 4 + 2, 1e-5)


def test_a_phase_overrides_the_dynamics_and_the_cost(daemon):
    doc = drain({"duration": 1}, {"duration": 2, "dynamics": {"x": "sqrt(t - 1)"}, "running_cost": 0},
                {"duration": 1, "parameters": {"k": 0}}, running_cost="x")
    end = math.exp(-1) + 2 / 3 * 2 ** 1.5
    run = daemon.post("/v1/simulate", {"system": doc})
    assert (run["states"]["x"][-1], run["cost"]) == pytest.approx((end, 1 - math.exp(-1) + end))


def test_grids_refine_within_the_phases_that_leave_them_open(daemon):
    doc = system({"x": {"initial": 1}}, {"u": {}}, {"x": "u"}, {"duration": 50, "jump": {"x": 1}},
                 {"duration": 50}, {"duration": 1, "steps": 4}, running_cost="x^2 + u^2")
    plan = solved(daemon, doc, accuracy=1e-3)
    assert plan["cost"] == pytest.approx(2, 1e-3) and len(plan["time"]) < 400
    assert plan["time"].count(50) == 2 and plan["time"][-5:] == [100, 100.25, 100.5, 100.75, 101]
    even = solved(daemon, doc | {"phases": doc["phases"][:2]}, steps=10)
    assert even["time"] == [*range(0, 51, 10), *range(50, 101, 10)]


@pytest.mark.parametrize("control", [{"max_rate": 15}, {"move_penalty": 0.3}], ids=str)
@pytest.mark.parametrize("way", [{}, {"method": "hermite_simpson"}], ids=str)
def test_phases_that_change_nothing_change_nothing(daemon, control, way):
    split = point_mass({"duration": 1}, {"duration": 1, "jump": {"x": "x"}}, control=control,
                       running_cost="u^2 + 99*(x - t)^2")
    whole = {name: value for name, value in split.items() if name != "phases"} | {"horizon": 2}
    fields = {"steps": 20, "substeps": 2, "applied": {"u": 0}} | way
    plan, plain = solved(daemon, split, **fields), solved(daemon, whole, **fields)
    assert plan["cost"] == pytest.approx(plain["cost"], 1e-6)
    assert plan["controls"]["u"][:-1] == pytest.approx(plain["controls"]["u"], abs=1e-3)


def test_repeated_doses_reach_their_steady_cycle(daemon):
    doc = system({"c": {"periodic": True, "min": 1}}, {}, {"c": "-0.1*c"},
                 *[{"duration": 12, "jump": {"c": "c + dose"}}] * 20,
                 parameters={"dose": {"min": 0, "guess": 1}}, terminal_cost="dose")
    plan = solved(daemon, doc)
    assert plan["parameters"]["dose"] == pytest.approx(math.exp(1.2) - 1, 1e-5)
    assert len(plan["time"]) - len(set(plan["time"])) == 20


def test_a_discrete_system_counts_each_phases_steps(daemon):
    doc = system({"x": {"initial": 1, "final": 0}}, {"u": {}}, {"x": "x + u"}, {"duration": 2, "jump": {"x": "2*x"}},
                 {"duration": 2}, time="discrete", running_cost="u^2")
    plan = solved(daemon, doc)
    assert plan["time"] == [0, 1, 2, 2, 3, 4] and plan["cost"] == pytest.approx(0.4)
    run = daemon.post("/v1/simulate", {"system": doc, "controls": {"u": [1, 1, 2, 3]}})
    assert run["states"]["x"] == [1, 2, 3, 6, 8, 11]


@pytest.mark.parametrize("hold", ["zero", "linear"])
def test_derivatives_agree_with_differences(daemon, hold):
    def plan_at(k, **fields):
        return solved(daemon, KICKED, steps=10, substeps=8, hold=hold, tolerance=1e-11, parameters={"k": k}, **fields)
    plan = plan_at(0.5, sensitivities=True, loss_gradient={"states": {"x": 1}, "controls": {"u": 2}})
    above, below = plan_at(0.5001), plan_at(0.4999)
    slopes = plan["sensitivities"]["parameters"]["k"]
    for group, name in (("states", "x"), ("controls", "u")):
        assert slopes[group][name] == pytest.approx(
            [(a - b) / 2e-4 for a, b in zip(above[group][name], below[group][name])], abs=1e-5)
    assert plan["gradient"]["parameters"]["k"] == pytest.approx(
        sum(slopes["states"]["x"]) + 2 * sum(slopes["controls"]["u"]))


def test_fixed_phases_serve_sampling_training_and_prediction(daemon):
    doc = drain({"duration": 1}, {"duration": 1.5, "dynamics": {"x": "2*k"}})
    dataset = daemon.result(daemon.submit({"type": "sample", "system": doc, "parameters": {"k": 0.4}, "steps": 7,
                                           "trajectories": 1, "start_spread": 0}))["dataset"]
    assert daemon.get(f"/v1/datasets/{dataset}")["data"]["x"][-1] == pytest.approx(math.exp(-0.4) + 1.2)
    fit = daemon.result(daemon.submit({"type": "train", "system": doc, "dataset": dataset,
                                       "model": {"kind": "parametric", "fit": {"k": {}}}}))
    assert fit["parameters"]["k"] == pytest.approx(0.4, 1e-4)
    prediction = daemon.result(daemon.submit({"type": "predict", "system": doc, "dataset": dataset,
                                              "model": fit["model"]}))
    assert prediction["rmse"]["x"] < 1e-4


@pytest.mark.parametrize("phase, pointer, words", [
    ({"jump": {"y": 0}}, "jump/y", "unknown state 'y'"),
    ({"jump": {"x": "x + u"}}, "jump/x", "no control"),
    ({"dynamics": {"v": "w"}}, "dynamics/v", "'w'"),
    ({"parameters": {"mass": 1}}, "parameters/mass", "unknown parameter"),
    ({"bounds": {"w": {"min": 0}}}, "bounds/w", "unknown state or control"),
    ({"bounds": {"u": {"min": 2}}}, "bounds/u", "above its max"),
    ({"constraints": ["x <= 1", "x"]}, "constraints/1", ""),
    ({"terminal_constraints": ["u == 0"]}, "terminal_constraints/0", "no control"),
    ({"running_cost": "x +"}, "running_cost", ""),
    ({"duration": 0}, "duration", "the duration must be positive"),
    ({"duration": {"min": 1}}, "duration/guess", "a free duration needs"),
    ({"name": "p0"}, "name", "of its own")])
def test_a_mistake_in_a_phase_is_refused_at_its_field(daemon, phase, pointer, words):
    doc = point_mass({"duration": 1}, {"duration": 1} | phase, control={"max": 1})
    daemon.request("POST", "/v1/plan", {"system": doc}).assert_problem(422, words, "/system/phases/1/" + pointer)


@pytest.mark.parametrize("path, body, pointer, words", [
    ("plan", {"system": KICKED | {"horizon": 1}}, "/system/horizon", "takes the place"),
    ("plan", {"system": KICKED, "horizon": 1}, "/horizon", "in place of a horizon"),
    ("plan", {"system": KICKED, "steps": 2}, "/steps", "at least 3"),
    ("plan", {"system": KICKED, "times": [0, 1, 2.5]}, "/times", "'p1' ends at 2"),
    ("plan", {"system": KICKED, "times": [0, 0.5, 0.5, 1, 2, 2.5]}, "/times", "twice"),
    ("plan", {"system": KICKED, "phases": [{"name": "p9", "duration": 1}]}, "/phases/0/name", "unknown phase"),
    ("plan", {"system": KICKED, "steps": 5, "parameters": {"k": [1, 2]}}, "/parameters/k", "or 7"),
    ("plan", {"system": KICKED, "method": "lqr"}, "/method", "phases"),
    ("plan", {"system": KICKED, "trials": 2}, "/trials", "phases"),
    ("plan", {"system": ball(1), "sensitivities": True}, "/sensitivities", "fixed durations"),
    ("simulate", {"system": ball(1)}, "/phases", "'p0' is free"),
    ("simulate", {"system": drain({"duration": 1, "jump": {"x": "log(-x)"}})}, "", "jump that ends the phase 'p0'"),
    ("controllers", {"system": THERE_AND_BACK}, "/system", "phases"),
    ("controllers", {"system": KICKED}, "/system/phases/0/jump", "only a plan or a simulation"),
    ("jobs", {"type": "sample", "system": point_mass({"duration": 1, "bounds": {"u": {"max": 0}}})},
     "/system", "bounds")])
def test_what_cannot_be_honoured_is_refused(daemon, path, body, pointer, words):
    daemon.request("POST", "/v1/" + path, body).assert_problem(422, words, pointer)


def test_a_start_takes_the_first_phases_parameters(daemon):
    doc = system({"x": {"initial": "k"}}, {}, {"x": "k"}, {"duration": 1, "parameters": {"k": 3}}, {"duration": 1},
                 parameters={"k": 1}, terminal_cost="x + initial(x)")
    for path in ("/v1/simulate", "/v1/plan"):
        assert daemon.post(path, {"system": doc})["cost"] == pytest.approx(10)
