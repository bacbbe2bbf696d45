"""Set points, bounds on outputs and periods."""
import pytest
from samples import BOX, LAG_MODEL, SLIDER, TANK

DOUBLED = TANK | {"outputs": {"twice": "2*level"}, "terminal_cost": "level"}
PHASED = TANK | {"horizon": None, "phases": [{"name": "only", "duration": 2, "running_cost": "feed^2"}]}


def test_a_goal_is_the_system_that_the_manual_spells_out(daemon):
    goal = {"setpoint": {"level": 4}, "bounds": {"twice": {"max": 7}, "feed": {"max": 1.5}}, "period": 0.3,
            "move_weight": 2}
    written = TANK | {"outputs": DOUBLED["outputs"], "running_cost": "((level - 4)/3)^2", "constraints": ["twice <= 7"],
                      "controls": [TANK["controls"][0] | {"move_penalty": 2 * (3.9 / 30) ** 2 / (0.3 * 2 ** 2)}]}
    plan, same = (daemon.post("/v1/plan", request) for request in (
        {"system": DOUBLED} | goal, {"system": written, "steps": 13, "horizon": 3.9, "bounds": {"feed": {"max": 1.5}}}))
    assert plan["status"] == "optimal" and plan["cost"] == pytest.approx(same["cost"], rel=1e-9)
    assert plan["outputs"]["twice"][-1] == pytest.approx(7, rel=1e-4)


def test_a_set_point_replaces_a_target_and_may_follow_a_series(daemon):
    plan = daemon.post("/v1/plan", {"system": SLIDER, "setpoint": {"twice": 0}, "bounds": {"u": {"min": -9, "max": 9}},
                                    "parameters": {"twice_setpoint": {"time": [0, 0.5], "values": [1, -1]}}})
    assert [plan["outputs"]["twice"][node] for node in (30, 100)] == pytest.approx([1, -1], abs=0.02)


def test_a_controller_stores_its_goal_written_out_and_leaves_no_offset(daemon):
    created = daemon.post("/v1/controllers", {"system": TANK, "setpoint": {"level": 3}, "period": 0.25})
    stored = daemon.get(f"/v1/controllers/{created['id']}")
    assert not stored.keys() & {"setpoint", "period"} and stored["system"]["parameters"]["level_setpoint"] == 3
    loop = daemon.result(daemon.submit({"type": "closed_loop", "controller": stored["id"], "duration": 20,
                                        "plant": {"parameters": {"leak": 0.4}}}))
    assert loop["states"]["level"][-1] == pytest.approx(3, abs=1e-3)


def test_a_set_point_at_the_start_has_a_sound_scale(daemon):
    near, at = (daemon.post("/v1/plan", {"system": TANK, "setpoint": {"level": level}, "initial": {"level": 2}})["cost"]
                for level in (1 + 1e-9, 1))
    assert near == pytest.approx(at, rel=1e-6) and at < 1e5


def test_a_batch_sweeps_a_set_point(daemon):
    batch = daemon.post("/v1/batches?wait=30", {"request": {"type": "plan", "system": TANK, "steps": 20},
                                                "sweep": {"setpoint": {"level": [2, 3]}}})
    ends = [daemon.result(f"/v1/jobs/{job['id']}")["states"]["level"][-1] for job in batch["jobs"]]
    assert ends == pytest.approx([2, 3], abs=0.01)


def test_a_set_point_comes_before_a_models_parameter_of_its_name(daemon):
    plan = daemon.post("/v1/plan", {"system": TANK, "setpoint": {"level": 3},
                                    "model": {"kind": "parametric", "parameters": {"level_setpoint": 1.5}}})
    assert plan["states"]["level"][-1] == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize("more", [{}, {"scenarios": [{}, {"parameters": {"leak": 0.3}}]}])
def test_an_algebraic_variables_own_bounds_stay_and_are_in_the_margins(daemon, more):
    system = TANK | {"algebraic": [{"name": "z", "max": 4}], "equations": ["z == 2*level"]}
    plan = daemon.post("/v1/plan", {"system": system, "setpoint": {"level": 3}, "bounds": {"z": {"max": 5}}} | more)
    own, = (margin for margin in plan["margins"] if margin["limit"] == "z")
    assert own["max"] == 4 and "min" not in own and own["margin"] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("changes, words, pointer", [
    ({"setpoint": {"feed": 1}}, "choose from twice, level", "/setpoint/feed"),
    ({"setpoint": {"level": [1]}}, "a number", "/setpoint/level"),
    ({"setpoint": {"level": 1}, "horizon": {"max": 3}}, "a horizon that is a number", "/horizon"),
    ({"setpoint": {"level": 1}, "steps": 0}, "1", "/steps"),
    ({"setpoint": {"x": 1}, "system": SLIDER}, "give it a min and a max", "/bounds/u"),
    ({"setpoint": {"level": 1}, "system": TANK | {"parameters": []}}, "an object", "/system/parameters"),
    ({"bounds": {"twice": {"max": [1, 2]}}}, "a number", "/bounds/twice/max"),
    ({"bounds": {"twice": {"min": 2, "max": 1}}}, "above its max", "/bounds/twice/min"),
    ({"bounds": {f"y{i}": None for i in range(2000)}}, "limit is 1856", "/bounds"),
    ({"bounds": {"twice": {"max": 9}}, "system": DOUBLED | {"constraints": ["level <= 9"] * 512}}, "513", "/bounds"),
    ({"setpoint": {"y" * 56: 1}, "system": TANK | {"outputs": {"y" * 56: "level"}}}, "55", "/setpoint/" + "y" * 56),
    ({"setpoint": {"level": 3}, "system": PHASED, "times": [0, 1, 2]}, "with phases", "/setpoint"),
    ({"period": 1, "system": PHASED}, "with phases", "/period"),
    ({"move_weight": 2}, "goes with", "/move_weight"),
    ({"period": 1, "steps": 4}, "already set", "/period"),
    ({"period": 1e-9}, "limit is 100000", "/period"),
    ({"system": BOX | {"running_cost": None}, "model": LAG_MODEL}, "give a set point for 'y'", "/setpoint")])
def test_mistakes(daemon, changes, words, pointer):
    for path in ("/v1/plan", "/v1/controllers"):
        daemon.request("POST", path, {"system": DOUBLED} | changes).assert_problem(422, words, pointer)
