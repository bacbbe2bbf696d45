"""/v1/plan and /v1/simulate: each field reaches the solver, and each mistake is named."""
import csv
from typing import Any

import pytest
from pytest import approx

from harness import Daemon
from samples import ENDLESS, SLIDER, Json, linear_network

SOFT_TARGET = {**SLIDER, "states": [{"name": "x", "initial": 0, "final": 1, "final_penalty": 1}]}
SLUGGISH = {**SLIDER, "controls": [{"name": "u", "max_rate": 2}]}


def plan(daemon: Daemon, **request: Any) -> Any:
    return daemon.post("/v1/plan", {"system": SLIDER, **request})


def test_plan_result(daemon: Daemon) -> None:
    result = plan(daemon, steps=4)
    assert result["status"] == "optimal" and "reason" not in result
    assert result["time"] == [0, 0.25, 0.5, 0.75, 1]
    assert result["states"]["x"] == approx(result["time"], abs=1e-7)
    assert result["outputs"]["twice"] == approx([0, 0.5, 1, 1.5, 2], abs=1e-7)
    assert result["controls"] == {"u": approx([1] * 4)}
    assert result["cost"] == approx(1) and result["check"]["cost"] == approx(1)
    assert [result[name] for name in ("method", "integrator", "hold", "solver", "substeps")] == [
        "multiple_shooting", "rk4", "zero", "riccati", 1]


@pytest.mark.parametrize("changes, cost", [
    ({"horizon": 2}, 0.5),
    ({"horizon": {"min": 1, "max": 4}}, 0.25),
    ({"initial": {"x": -1}}, 4),
    ({"final": {"x": None}}, 0),
    ({"steps": 2, "bounds": {"x": {"min": None, "max": 5}, "u": None}, "extrapolate": True}, 1),
    ({"final": {"x": None}, "bounds": {"u": {"min": 2}}}, 4),
    ({"system": {**SLIDER, "controls": [{"name": "u", "max": 0}]}, "bounds": {"u": {"max": None}}}, 1),
    ({"final_penalty": {"x": 1}}, 0.75),
    ({"system": SOFT_TARGET}, 0.75),
    ({"system": SOFT_TARGET, "final_penalty": {"x": None}}, 1),
    ({"system": {**SLIDER, "terminal_constraints": [{"constraint": "x <= 0.5", "penalty": 4}]}}, 3),
    ({"system": {**SLIDER, "constraints": ["u <= 5", {"constraint": "u <= 0.5", "penalty": 4}]}}, 3),
    ({"system": SLUGGISH, "steps": 2, "final": {"x": None}, "applied": {"u": 3}}, 2.5),
    ({"parameters": {"gain": 2}}, 0.25),
    ({"steps": 2, "parameters": {"gain": [0, 1]}}, 2),
    ({"inputs": {"wind": 0.5}}, 0.25),
    ({"parameters": {"wind": 0.5}}, 0.25),
    ({"model": {"kind": "parametric", "parameters": {"gain": 4}}}, 1 / 16),
    ({"model": linear_network(2)}, 0.25),
    ({"model": {**linear_network(2), "residual": True}}, 1 / 9),
    ({"model": None, "solver": "ipopt", "tolerance": 1e-9, "max_iterations": 50}, 1),
    ({"starts": 3, "seed": 2**53, "substeps": 2, "time_limit": 20}, 1),
])
def test_plan_fields(daemon: Daemon, changes: Json, cost: float) -> None:
    assert plan(daemon, **changes)["cost"] == approx(cost, abs=1e-6)


def test_earlier_plan_as_guess(daemon: Daemon) -> None:
    wells = {**SLIDER, "states": [{"name": "x", "initial": 0}], "running_cost": "(u^2 - 1)^2"}
    for side in (-1, 1):
        first = plan(daemon, system=wells, guess={"controls": {"u": side}})
        assert plan(daemon, system=wells, guess=first, steps=7)["controls"]["u"] == approx([side] * 7)


def test_penalty_is_reported(daemon: Daemon) -> None:
    soft = plan(daemon, system=SOFT_TARGET)
    assert soft["penalty"] == approx(0.5, abs=1e-6) and "penalty" not in plan(daemon)
    assert plan(daemon, system=SOFT_TARGET, guess=soft)["cost"] == approx(soft["cost"])


def test_failed_plan_is_a_result(daemon: Daemon) -> None:
    result = plan(daemon, system={**SLIDER, "running_cost": "log(-1 - u^2)"})
    assert result["status"] != "optimal" and result["reason"] and result["cost"] is None


def test_daemons_time_limit_holds(own: Daemon) -> None:
    own.start("--time-limit", 0.001)
    assert own.post("/v1/plan", {**ENDLESS, "time_limit": 1000})["status"] == "time_limit"


def test_simulate(daemon: Daemon) -> None:
    for integrator in ("adaptive", "rk4"):
        run = daemon.post("/v1/simulate", {"system": SLIDER, "controls": {"u": [2, -4]}, "integrator": integrator})
        assert run["states"]["x"] == approx([0, 1, -1]) and run["cost"] == approx(10)


def test_plan_as_csv(daemon: Daemon) -> None:
    request = {"system": SLIDER, "steps": 2}
    reply = daemon.request("POST", "/v1/plan", request, Accept="text/csv")
    assert reply.headers["Content-Type"].startswith("text/csv")
    assert reply.body == daemon.request("POST", "/v1/plan?format=csv", request).body
    header, *rows = csv.reader(reply.body.decode().splitlines())
    assert header == ["t", "x", "twice", "u"]
    assert [float(row[1]) for row in rows] == plan(daemon, steps=2)["states"]["x"] and rows[-1][3] == ""


@pytest.mark.parametrize("changes, status", [({"bounds": {"u": {"min": -0.1, "max": 0.1}}}, "infeasible"),
                                             ({"system": "cart_pole", "max_iterations": 1}, "iteration_limit")])
def test_a_failed_plan_has_no_csv_form(daemon: Daemon, changes: Json, status: str) -> None:
    request = {"system": SLIDER, "steps": 4} | changes
    job = daemon.submit(request | {"type": "plan"})
    assert daemon.result(job)["status"] == status
    for reply in daemon.request("POST", "/v1/plan?format=csv", request), daemon.request("GET", f"{job}?format=csv"):
        reply.assert_problem(406, f"status is {status}")
        assert reply.json["type"] == "costate:no_csv_form"


@pytest.mark.parametrize("body, words, pointer", [
    (b"", "ends too soon", ""),
    (b'{"system":\n  pendulum}', "line 2, column 3", ""),
    (b'{"system": "pendulum"} {}', "more text follows", ""),
    (b'{"system": "pendulum"}\0x', "NUL", ""),
    (b'{"system": "pendulum\\u0000x"}', "\\u0000", ""),
    (b'{"system": "pendulum\\uZZZZ"}', "hexadecimal", ""),
    (b'{"system": "caf\xe9"}', "not UTF-8", ""),
    (b'{"system": "\xed\xa0\x80"}', "not UTF-8", ""),
    (b'{"initial": {"a/b": 1, "a/b": 2}}', "twice", "/initial/a~1b"),
    (b'{"parameters": {"g": [1, 1e999]}}', "too large", "/parameters/g/1"),
    (b"[" * 5000, "nesting", ""),
    (b'{"steps": 1,\n}', "a comma before the closing bracket at line 2, column 1", ""),
    (b'{"steps": [1, ]}', "a comma before the closing bracket at line 1, column 15", ""),
    (b'{"steps": NaN}', "NaN, which JSON lacks (write null), at line 1, column 11", ""),
    (b'{"steps": -Infinity}', "-Infinity, which JSON lacks", ""),
    (b'{// short\n"steps": 1}', "a comment at line 1, column 2", ""),
    (b"{'steps': 1}", "a single quote", ""),
    (b"```json\n{}\n```", "a code fence", ""),
], ids=lambda value: repr(value)[:30])
def test_bad_json(daemon: Daemon, body: bytes, words: str, pointer: str) -> None:
    daemon.request("POST", "/v1/plan", body).assert_problem(400, words, pointer)


@pytest.mark.parametrize("changes, words, pointer", [
    ({"system": None}, "missing", "/system"),
    ({"horizon": 5e-324}, "from 1e-100 to 1e+100", "/horizon"),
    ({"horizon": {"min": 1, "max": 1e308}}, "from 1e-100 to 1e+100", "/horizon"),
    ({"system": 3}, "a name or a document", "/system"),
    ({"system": "pendulm"}, "did you mean 'pendulum'?", "/system"),
    ({"system": {**SLIDER, "dynamics": {"x": "gian*u"}}}, "did you mean 'gain'?", "/system/dynamics/x"),
    ({"system": {**SLIDER, "controls": [{"name": "u", "final": 0}]}}, "unknown field", "/system/controls/0/final"),
    ({"system": {**SLIDER, "states": [{"name": "x", "guess": [1]}]}}, "[start, end]", "/system/states/0/guess"),
    ({"system": {**SLIDER, "states": [{"name": "x"}] * 513}}, "limit is 512", "/system/states"),
    ({"system": {**SLIDER, "constraints": [{"penalty": 1}]}}, "missing", "/system/constraints/0/constraint"),
    ({"system": {**SLIDER, "controls": [{"name": "u", "max_rate": 0}]}}, "above 0", "/system/controls/0/max_rate"),
    ({"bounds": {"y": {}}}, "unknown state or control", "/bounds/y"),
    ({"bounds": {"u": {"min": 1, "max": 0}}}, "above its max", "/bounds/u"),
    ({"final_penalty": {"x": -1}}, "above 0", "/final_penalty/x"),
    ({"horizn": 3}, "did you mean 'horizon'?", "/horizn"),
    ({"horizon": "long"}, "not a string", "/horizon"),
    ({"horizon": -1}, "horizon", "/horizon"),
    ({"steps": 2.5}, "whole number", "/steps"),
    ({"steps": 10**9}, "from 1 to 100000", "/steps"),
    ({"seed": -1}, "from 0 to", "/seed"),
    ({"tolerance": 0}, "above 0", "/tolerance"),
    ({"solver": "ipop"}, "did you mean 'ipopt'?", "/solver"),
    ({"initial": {"y": 1}}, "unknown state", "/initial/y"),
    ({"inputs": {"gain": 1}}, "unknown input", "/inputs/gain"),
    ({"parameters": {"gain": []}}, "empty", "/parameters/gain"),
    ({"parameters": {"gain": [1, "2"]}}, "expected a number", "/parameters/gain/1"),
    ({"guess": {"controls": {"v": 1}}}, "unknown control", "/guess/controls/v"),
    ({"model": "model_0"}, "unknown model", "/model"),
    ({"type": "train"}, "/v1/jobs", "/type"),
])
def test_bad_request(daemon: Daemon, changes: Json, words: str, pointer: str) -> None:
    daemon.request("POST", "/v1/plan", {"system": SLIDER, **changes}).assert_problem(422, words, pointer)


def test_name_cut_in_mid_character_stays_utf8(daemon: Daemon) -> None:
    assert "€\ufffd" in daemon.request("POST", "/v1/plan", {"€" * 200: 1}).json["detail"]
