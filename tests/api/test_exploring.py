"""Sampling, the best-guess loop by itself and by hand, and a look at what was learned."""
import pytest
from pytest import approx

from harness import Daemon
from samples import SLIDER, TANK, Json, linear_network

RIG = {**TANK, "parameters": {"leak": 0.5}}
KNOWN = {key: value for key, value in TANK.items() if key != "dynamics"}
SMALL = {"kind": "neural", "hidden": [3]}
EXPLORE = {"type": "train", "system": RIG, "model": SMALL, "explore": {"trajectories": 4}}
FIELD = {"system": SLIDER, "grid": {"u": 1}}


def run(daemon: Daemon, kind: str, **request: object) -> Json:
    return daemon.result(daemon.submit({"type": kind, **request}))


def excess_cost(daemon: Daemon, plan: Json) -> float:
    tried = daemon.post("/v1/simulate", {"system": RIG, "controls": plan["controls"]})
    return tried["cost"] / daemon.post("/v1/plan", {"system": RIG, "steps": len(plan["time"]) - 1})["cost"] - 1


def test_a_sample_is_a_data_set_that_its_seed_repeats(daemon: Daemon) -> None:
    request = {"system": SLIDER, "trajectories": 2, "controls": {"u": [1, 2, 3]}, "spread": 0,
               "inputs": {"wind": [0, 0, 3]}}
    result = run(daemon, "sample", **request)
    assert (result["rows"], result["cut_short"]) == (8, 0)
    assert daemon.get(f"/v1/datasets/{result['dataset']}")["data"] == {
        "trajectory": [0] * 4 + [1] * 4, "t": approx([0, 1 / 3, 2 / 3, 1] * 2), "x": approx([0, 1 / 3, 1, 3] * 2),
        "twice": approx([0, 2 / 3, 2, 6] * 2), "u": [1, 2, 3, 3] * 2, "wind": [0, 0, 3, 3] * 2}
    first, again, other = (
        daemon.get("/v1/datasets/" + run(daemon, "sample", system=TANK, steps=5, noise=0.1, seed=seed)["dataset"])
        for seed in (1, 1, 2))
    assert first["data"] == again["data"] != other["data"]


def test_explore_keeps_to_its_budget_and_plans_well(daemon: Daemon) -> None:
    result = daemon.result(daemon.submit(EXPLORE))
    assert result["trajectories"] == 4 and result["rounds"][0]["plan_status"] == "optimal"
    assert result["loss_curve"][-1]["training"] < result["loss_curve"][0]["training"] / 100
    assert excess_cost(daemon, daemon.post("/v1/plan", {"system": KNOWN, "model": result["model"]})) < 1e-4


def test_a_plant_with_other_values_is_found_from_the_learners(daemon: Daemon) -> None:
    result = run(daemon, "train", system=RIG, model={"kind": "parametric", "fit": {"leak": {}}},
                 explore={"plant": {"parameters": {"leak": 0.8}}})
    assert result["parameters"]["leak"] == approx(0.8, 1e-6)
    assert result["confirmed"] and result["trajectories"] == 7


def test_a_plant_with_other_states_is_matched_by_names(daemon: Daemon) -> None:
    controls = [{"name": "push", "min": 0, "max": 1}, {"name": "pull", "min": 0, "max": 2}]
    learner = {"states": [{"name": "x", "initial": 0}], "controls": controls, "parameters": {"a": 1, "b": 1},
               "dynamics": {"x": "a*push - b*pull"}, "running_cost": "(x - 1)^2 + push^2 + (pull - 1)^2", "horizon": 1}
    plant = {"states": [{"name": "wear", "initial": 0}, {"name": "half", "initial": 0}], "outputs": {"x": "2*half"},
             "controls": [{"name": "pull"}, {"name": "push"}], "dynamics": {"half": "2*push - pull/4", "wear": "pull"},
             "horizon": 9}
    request = {"system": learner, "model": {"kind": "parametric", "fit": {"a": {}, "b": {}}}}
    result = run(daemon, "train", **request, explore={"plant": {"system": plant}})
    assert result["parameters"] == approx({"a": 4, "b": 0.5})
    assert result["confirmed"] and result["ignored_columns"] == []
    plant["dynamics"]["half"] += " - wear"
    assert not run(daemon, "train", **request, explore={"trajectories": 9, "plant": {"system": plant}})["confirmed"]


def test_a_learner_needs_no_equations_beside_a_plant(daemon: Daemon) -> None:
    apart = {**EXPLORE, "system": KNOWN, "explore": {"trajectories": 4, "plant": {"system": RIG}}}
    assert daemon.result(daemon.submit(apart))["rounds"] == daemon.result(daemon.submit(EXPLORE))["rounds"]


def test_noise_does_not_push_a_small_amount_below_zero(daemon: Daemon) -> None:
    result = run(daemon, "train", system="glucose", model={"kind": "neural", "hidden": [4]}, seed=1,
                 explore={"trajectories": 12, "noise": 0.01})
    assert daemon.post("/v1/plan", {"system": "glucose", "model": result["model"]})["status"] == "optimal"


def test_the_same_loop_by_hand(daemon: Daemon) -> None:
    datasets = [run(daemon, "sample", system=RIG, trajectories=2, steps=20)["dataset"]]
    model = run(daemon, "train", system=KNOWN, dataset=datasets, model=SMALL)["model"]
    plan = daemon.post("/v1/plan", {"system": KNOWN, "model": model, "steps": 20, "trials": 3})
    assert len(plan["trials"]) == 3 and plan["trials"][0] == plan["controls"] != plan["trials"][1]
    assert all(0 <= value <= 2 for trial in plan["trials"] for value in trial["feed"])
    for controls in plan["trials"]:
        log = daemon.request("POST", "/v1/simulate?format=csv", {"system": RIG, "controls": controls})
        datasets.append(daemon.upload(log.body.decode()))
    model = run(daemon, "train", system=KNOWN, dataset=datasets, model={"kind": "neural"}, start_from=model)["model"]
    assert excess_cost(daemon, daemon.post("/v1/plan", {"system": KNOWN, "model": model, "guess": plan})) < 1e-4
    document = daemon.get(f"/v1/models/{model}")
    assert document["data_min"][0] <= 1 and document["data_max"][0] >= max(plan["states"]["level"]) - 0.01


def test_minibatch_training_repeats_and_stores_its_curve(daemon: Daemon) -> None:
    request = {"system": KNOWN, "dataset": run(daemon, "sample", system=RIG, steps=20)["dataset"], "model": SMALL,
               "optimizer": "nesterov", "updates": 40, "window": 3, "discount": {"b": 0.1}, "validation": 0.3}
    first, second = (run(daemon, "train", **request) for _ in range(2))
    assert (first["optimizer"], first["iterations"], first["held_back_rows"]) == ("nesterov", 40, 63)
    assert first["loss_curve"] == second["loss_curve"] and first["loss_curve"][1]["validation"] > 0


def test_vector_field_of_a_model_beside_the_equations(daemon: Daemon) -> None:
    grid = {"x": [0, 5], "u": {"min": -1, "max": 1, "points": 3}}
    field = daemon.post("/v1/vector_field", {"system": SLIDER, "model": linear_network(3), "grid": grid})
    assert field == {"points": {"x": [0, 0, 0, 5, 5, 5], "u": [-1, 0, 1] * 2}, "model": {"x": [-3, 0, 3] * 2},
                     "equations": {"x": [-1, 0, 1] * 2}, "rmse": {"x": approx((8 / 3) ** 0.5)}}
    field = daemon.post("/v1/vector_field", {**FIELD, "model": {"kind": "parametric", "parameters": {"gain": 2}},
                                             "inputs": {"wind": 10}})
    assert (field["points"]["x"], field["model"], field["equations"]) == ([0], {"x": [12]}, {"x": [11]})
    assert set(daemon.post("/v1/vector_field", FIELD)) == {"points", "equations"}


@pytest.mark.parametrize("request_, words, pointer", [
    ({"type": "sample", "system": SLIDER}, "give 'u' a min and a max", "/system"),
    ({"type": "sample", "system": TANK, "strategy": "around"}, "for the control 'feed'", "/controls"),
    ({"type": "sample", "system": TANK, "strategy": "uniform", "controls": {"feed": 1}}, "only", "/controls"),
    ({"type": "sample", "system": TANK, "trajectories": 100000}, "cells", "/trajectories"),
    ({**EXPLORE, "system": KNOWN}, "play the plant", "/explore"),
    ({**EXPLORE, "explore": {"plant": {"parameters": {"leek": 1}}}}, "did you mean", "/explore/plant/parameters/leek"),
    ({**EXPLORE, "explore": {"plant": {"parameters": {"leak": [1, 2]}}}}, "values", "/explore/plant/parameters/leak"),
    ({**EXPLORE, "explore": {"plant": {"system": SLIDER}}}, "the learner's control 'feed'", "/explore/plant/system"),
    ({**EXPLORE, "explore": {"plant": {"system": KNOWN}}}, "dynamics", "/explore/plant/system/dynamics"),
    ({**EXPLORE, "dataset": "data_0"}, "its own data", "/dataset"),
    ({**EXPLORE, "model": {"kind": "parametric", "fit": {"leek": {}}}}, "did you mean", "/model/fit/leek"),
    ({**EXPLORE, "model": {"kind": "parametric", "fit": {"leak": {}}}, "optimizer": "adam"}, "out", "/optimizer"),
    ({**EXPLORE, "optimizer": "levenberg_marquardt", "batch_size": 8}, "minibatches", "/batch_size"),
    ({"type": "plan", "system": TANK, "trials": 0}, "from 1 to 100", "/trials"),
    ({"type": "vector_field", **FIELD, "grid": {"x": 1}}, "for 'u'", "/grid"),
    ({"type": "vector_field", **FIELD, "grid": {name: {"min": 0, "max": 1, "points": 2000} for name in "xu"}},
     "the limit", "/grid"),
])
def test_bad_requests_are_refused_at_once(daemon: Daemon, request_: Json, words: str, pointer: str) -> None:
    daemon.request("POST", "/v1/jobs", request_).assert_problem(422, words, pointer)
