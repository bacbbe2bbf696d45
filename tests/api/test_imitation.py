"""Learning through the planner, and a plan's derivatives."""
import random

import pytest
from pytest import approx

from harness import Daemon
from samples import SLIDER, TANK, Json, linear_network

SHORT = {**TANK, "parameters": {"leak": 0.2, "price": 1}, "running_cost": "(level - 2)^2 + price*feed^2",
         "controls": [{"name": "feed", "min": 0, "max": 0.9}]}
EXPERT = {"leak": 0.5, "price": 0.4}
BLIND = {**{key: value for key, value in SHORT.items() if key != "dynamics"}, "parameters": EXPERT}
STEPS = 12


def demonstrate(daemon: Daemon, starts=(1,), with_states=False, system=SHORT, steps=STEPS,
                noise=0.0) -> tuple[str, list[float]]:
    lines, feeds, rng = ["trajectory,t,level,feed"], [], random.Random(1)
    for start in starts:
        plan = daemon.post("/v1/plan", {"system": system, "parameters": EXPERT, "steps": steps,
                                        "initial": {"level": start}})
        feeds.append(plan["controls"]["feed"])
        for k, (time, level, feed) in enumerate(zip(plan["time"], plan["states"]["level"], feeds[-1] + [""])):
            lines.append(f"{start},{time},{level + rng.gauss(0, noise) if with_states or k == 0 else ''},{feed}")
    return daemon.upload("\n".join(lines)), feeds[0]


def request_for(dataset: str, *fitted: str, **options) -> Json:
    model = {"kind": "parametric", "fit": {name: {"min": 0} for name in fitted}} if fitted else {"kind": "neural"}
    return {"type": "train", "method": "end_to_end", "system": SHORT if fitted else BLIND, "dataset": dataset,
            "model": model, **options}


@pytest.mark.parametrize("with_states", [False, True])
def test_dynamics_and_cost_are_recovered(daemon: Daemon, with_states: bool) -> None:
    dataset, feed = demonstrate(daemon, (0.5, 2.5), with_states)
    assert max(feed) == approx(0.9)
    result = daemon.result(daemon.submit(request_for(dataset, "leak", "price")))
    assert result["parameters"] == approx(EXPERT, rel=1e-3) and result["status"] == "converged"
    assert [run["status"] for run in result["demonstrations"]] == ["optimal"] * 2
    assert result["failed_demonstrations"] == 0 and result["loss"] < 1e-4 < result["plans"][0]["loss"]
    assert result["plans"][-1]["controls"]["feed"] == approx(feed, abs=1e-3)
    assert len(result["loss_curve"]) == result["iterations"] > 0


def test_unrolled_gradients_learn_too(daemon: Daemon) -> None:
    request = request_for(demonstrate(daemon)[0], "leak", "price", gradient="unrolled", updates=450)
    assert daemon.result(daemon.submit(request))["parameters"] == approx(EXPERT, rel=0.05)


def test_a_network_imitates_without_equations_or_states(daemon: Daemon) -> None:
    dataset, feed = demonstrate(daemon)
    request = request_for(dataset, model={"kind": "neural", "hidden": [4]}, seed=1)
    model = daemon.result(daemon.submit(request))["model"]
    plan = daemon.post("/v1/plan", {"system": BLIND, "model": model, "steps": STEPS})
    assert plan["status"] == "optimal" and plan["controls"]["feed"] == approx(feed, abs=5e-3)
    assert len(daemon.get(f"/v1/models/{model}")["guess"]) == 2


def test_a_network_plans_an_unseen_start_without_its_guess(daemon: Daemon) -> None:
    """The demonstrations have more steps than the grid on which the network is first sought."""
    dataset, _ = demonstrate(daemon, (1, 1.6, 2.2), steps=30)
    request = request_for(dataset, model={"kind": "neural", "hidden": [3]}, seed=1)
    model = daemon.get("/v1/models/" + daemon.result(daemon.submit(request))["model"])
    del model["guess"]
    plan = daemon.post("/v1/plan", {"system": BLIND, "model": model, "steps": 30, "initial": {"level": 1.9}})
    assert plan["status"] == "optimal"
    assert plan["controls"]["feed"] == approx(demonstrate(daemon, (1.9,), steps=30)[1], abs=2e-3)


def test_a_discrete_network_is_learned_from_controls_and_an_input(daemon: Daemon) -> None:
    blind = {**BLIND, "time": "discrete", "horizon": 8, "inputs": {"rain": 0}}
    lines, feeds = ["trajectory,t,level,feed,rain"], []
    for start in (1.2, 1.8, 2.4):
        rain = [0.1 * (k % 3) for k in range(9)]
        case = {"initial": {"level": start}, "inputs": {"rain": rain}}
        system = {**blind, "dynamics": {"level": "0.7*level + 0.5*feed + rain"}}
        feeds = daemon.post("/v1/plan", {"system": system, **case})["controls"]["feed"]
        lines += [f"{start},{k},{'' if k else start},{feed},{rain[k]}" for k, feed in enumerate(feeds + [""])]
    request = request_for(daemon.upload("\n".join(lines)), system=blind, model={"kind": "neural", "hidden": [2]})
    plan = daemon.post("/v1/plan", {"system": blind, "model": daemon.result(daemon.submit(request))["model"], **case})
    assert plan["controls"]["feed"] == approx(feeds, abs=1e-3)


def test_a_search_for_a_network_that_runs_out_of_time_still_gives_one(daemon: Daemon) -> None:
    result = daemon.result(daemon.submit(request_for(demonstrate(daemon, (1, 2))[0], time_limit=1e-4)))
    assert result["status"] == "time_limit" and len(daemon.get("/v1/models/" + result["model"])["layers"]) == 2


def test_a_network_is_the_same_with_any_number_of_threads(own: Daemon) -> None:
    layers = []
    for workers in (1, 2):
        dataset, _ = demonstrate(own.start("--workers", workers), (1, 1.6, 2.2))
        model = own.result(own.submit(request_for(dataset, model={"kind": "neural", "hidden": [2]}, seed=1)))["model"]
        layers.append(own.get(f"/v1/models/{model}")["layers"])
        own.stop()
    assert layers[0] == layers[1]


def test_noise_on_states_and_starts_does_not_bias_exact_controls(daemon: Daemon) -> None:
    dataset, _ = demonstrate(daemon, (0.5, 2.5), with_states=True, steps=40, noise=0.03)
    result = daemon.result(daemon.submit(request_for(dataset, "leak", "price")))
    assert result["parameters"] == approx(EXPERT, rel=2e-3) and result["loss"] < 1e-3


@pytest.mark.parametrize("with_states", [False, True])
def test_a_demonstration_keeps_its_start_time(daemon: Daemon, with_states: bool) -> None:
    """The expert's plans start at 0, so its system has each start added to t. The input is a column of the data."""
    def timed(clock: str) -> Json:
        return {**SHORT, "inputs": {"rain": 0}, "dynamics": {"level": f"feed + rain - leak*level*(1 + {clock}/10)"},
                "running_cost": f"(level - 1 - sin({clock})/2)^2 + price*feed^2", "terminal_cost": f"level*{clock}/50"}

    lines = ["trajectory,t,level,feed,rain"]
    for start in (3, 7.5):
        rain = [0.02 * start * (k % 3) for k in range(STEPS + 1)]
        plan = daemon.post("/v1/plan", {"system": timed(f"(t + {start})"), "parameters": EXPERT, "steps": STEPS,
                                        "inputs": {"rain": rain}})
        for k, (level, feed) in enumerate(zip(plan["states"]["level"], plan["controls"]["feed"] + [""])):
            lines.append(f"{start},{start + plan['time'][k]},{level if with_states or k == 0 else ''},{feed},{rain[k]}")
    request = request_for(daemon.upload("\n".join(lines)), "leak", "price", system=timed("t"))
    result = daemon.result(daemon.submit(request))
    assert result["parameters"] == approx(EXPERT, rel=1e-3) and result["loss"] < 1e-4


def test_start_from_is_refined(daemon: Daemon) -> None:
    rough = {"kind": "neural", "states": ["level"], "controls": ["feed"], "layers": [{"weights": [[-0.3, 0.8]]}]}
    request = request_for(demonstrate(daemon, with_states=True)[0], start_from=rough)
    layer = daemon.get("/v1/models/" + daemon.result(daemon.submit(request))["model"])["layers"][0]
    assert layer["weights"][0] + layer["bias"] == approx([-0.5, 1, 0], abs=1e-3)


def test_a_demonstration_that_cannot_be_planned_is_counted(daemon: Daemon) -> None:
    fenced = {**SHORT, "states": [{"name": "level", "initial": 1}], "constraints": ["level <= 3"]}
    result = daemon.result(daemon.submit(request_for(demonstrate(daemon, (1, 4))[0], "leak", "price", system=fenced)))
    assert [run["status"] for run in result["demonstrations"]] == ["optimal", "infeasible"]
    assert result["failed_demonstrations"] == 1 and result["failed_solves"] > 0
    assert result["parameters"] == approx(EXPERT, rel=1e-2)


@pytest.mark.parametrize("change, words, pointer", [
    ({"optimizer": "adam"}, "for the method 'mle'", "/optimizer"),
    ({"method": "mle", "gradient": "implicit"}, "for the method 'end_to_end'", "/gradient"),
    ({"updates": 5}, "for the gradient 'unrolled'", "/updates"),
    ({"system": {**SHORT, "running_cost": None}}, "the cost that the expert", "/system"),
    ({}, "the row at 1 in demonstration 1 is out of step", "/dataset"),
])
def test_what_makes_no_sense_is_refused(daemon: Daemon, change: Json, words: str, pointer: str) -> None:
    request = request_for(daemon.upload("t,feed\n0,1\n1,1\n3,0\n"), "leak", **change)
    daemon.request("POST", "/v1/jobs", request).assert_problem(422, words, pointer)


def test_a_plan_returns_its_derivatives(daemon: Daemon) -> None:
    """The slider's control is (1 - x0 - wind) / gain."""
    request = {"system": SLIDER, "steps": 4, "parameters": {"gain": 2}, "loss_gradient": {"controls": {"u": 1}}}
    plan = daemon.post("/v1/plan", {**request, "sensitivities": True})
    assert plan["sensitivities"]["parameters"]["gain"]["controls"]["u"] == approx([-0.25] * 4, abs=1e-5)
    assert plan["sensitivities"]["initial"]["x"]["states"]["x"] == approx([1, 0.75, 0.5, 0.25, 0], abs=1e-5)
    assert plan["gradient"] == {"initial": {"x": approx(-2, abs=1e-4)}, "parameters": {"gain": approx(-1, abs=1e-4)},
                                "inputs": {"wind": approx(-2, abs=1e-4)}}
    layer = daemon.post("/v1/plan", {**request, "model": linear_network(2), "guess": plan})["gradient"]["layers"][0]
    assert (layer["weights"][0][1], layer["bias"][0]) == approx((-1, -2), abs=1e-4)

    daemon.request("POST", "/v1/plan", {**request, "method": "trapezoidal"}).assert_problem(
        422, "need multiple_shooting", "/loss_gradient")
    daemon.request("POST", "/v1/plan", {**request, "loss_gradient": {"states": {"x": [1, 2]}}}).assert_problem(
        422, "or 5 as the plan will have", "/loss_gradient/states/x")
