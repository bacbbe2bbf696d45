"""Every error has a type, by which a program can tell it from the others."""
import re

import pytest

from harness import ROOT, Daemon
from samples import SLIDER, TANK

MISSPELT = SLIDER | {"running_cost": "u^2 + gian"}
TYPES = re.findall(r'X\(\w+, "(\w+)", \w+, (\d+),', (ROOT / "clients" / "common" / "problem.h").read_text())


def test_the_schema_and_the_manual_list_the_types_of_the_table() -> None:
    described = Daemon.contract.description["components"]["schemas"]["ProblemType"]["enum"]
    assert described == [f"costate:{name}" for name, _ in TYPES]
    section = (ROOT / "docs" / "api.md").read_text().split("\n## Errors")[1].split("\n## ")[0]
    listed, statuses = {}, ""
    for first, names in re.findall(r"^\|(.*?)\| (`[a-z_`, ]*`) \|", section, re.M):
        statuses = first.strip() or statuses
        listed |= dict.fromkeys(re.findall(r"\w+", names), statuses)
    assert listed.keys() == dict(TYPES).keys()
    assert [name for name, status in TYPES if status not in listed[name] and "job" not in listed[name]] == []


@pytest.mark.parametrize("method, path, body, status, type", [
    ("POST", "/v1/plan", b"{", 400, "malformed_json"),
    ("GET", "/v1/jobs?limit=1e9", None, 400, "bad_query"),
    ("GET", "/v2", None, 404, "not_found"),
    *[("GET", f"/v1/{path}/none", None, 404, f"unknown_{kind}") for kind, path in {
        "system": "systems", "dataset": "datasets", "model": "models", "controller": "controllers",
        "policy": "policies", "job": "jobs", "batch": "batches"}.items()],
    ("PUT", "/v1/plan", None, 405, "method_not_allowed"),
    ("POST", "/v1/systems", SLIDER | {"name": "pendulum"}, 409, "name_taken"),
    ("DELETE", "/v1/systems/pendulum", None, 409, "built_in"),
    ("GET", "/v1/queue", None, 409, "conflict"),
    ("POST", "/v1/plan", {"system": SLIDER, "model": "gone"}, 422, "unknown_model"),
    ("POST", "/v1/batches", {"request": {"type": "plan", "system": SLIDER}, "sweep": {"model": ["gone"]}},
     422, "unknown_model"),
    ("POST", "/v1/jobs", {"type": "predict", "system": TANK, "dataset": {"x": [1, 2]}}, 422, "unmatched_column"),
    ("POST", "/v1/datasets", b"%PDF-1.4\n1 0 obj\n", 422, "not_csv"),
    ("POST", "/v1/plan", {"system": SLIDER, "steps": 10**9}, 422, "over_limit"),
    ("POST", "/v1/plan", {"system": SLIDER, "horizn": 1}, 422, "invalid"),
])
def test_types(daemon: Daemon, method: str, path: str, body: object, status: int, type: str) -> None:
    reply = daemon.request(method, path, body)
    assert (reply.status, reply.json["type"]) == (status, f"costate:{type}")


def test_a_mistake_in_an_expression_has_its_column(daemon: Daemon) -> None:
    problem = daemon.request("POST", "/v1/systems", MISSPELT).json
    assert (problem["type"], problem["pointer"], problem["column"]) == ("costate:bad_expression", "/running_cost", 7)


def test_the_cause_leaves_out_advice_about_http(daemon: Daemon) -> None:
    problem = daemon.request("GET", "/v1/models/none").json
    assert problem["cause"] == "unknown model 'none'"
    assert problem["detail"] == "unknown model 'none'; GET /v1/models lists them"


@pytest.mark.parametrize("file, type, setting, choices, advice", [
    ("t,°C\n0,1".encode("windows-1252"), "wrong_encoding", "charset", ["windows-1252"], "charset=windows-1252'"),
    ("t,x\n0,1".encode("utf-32"), "wrong_encoding", "charset", ["utf-32"], "charset=utf-32'"),
    (b"t;x\n0;1,234", "ambiguous_value", "decimal", ["point", "comma"], "?decimal=point or ?decimal=comma"),
    (b"t,x\n01/02/2024,1\n02/02/2024,1", "ambiguous_value", "dates", ["day_first", "month_first"], "=month_first"),
    (b"time,x\n45360.916667,1\n45360.923611,2", "ambiguous_value", "dates", ["serial", "numbers"], "=numbers"),
    (b"t,x\n23:30,1\n25:00,2", "ambiguous_value", "clock", ["hours_minutes", "minutes_seconds"], "=minutes_seconds"),
], ids=range(6))
def test_a_file_in_doubt_is_offered_choices(daemon: Daemon, file: bytes, type: str, setting: str, choices: list[str],
                                            advice: str) -> None:
    problem = daemon.request("POST", "/v1/datasets", file).json
    assert (problem["type"], problem["setting"], problem["choices"]) == (f"costate:{type}", setting, choices)
    assert problem["detail"].endswith(advice) and "=" not in problem["cause"]
    for choice in choices:
        query, charset = ("", choice) if setting == "charset" else (f"?{setting}={choice}", "utf-8")
        assert daemon.call("POST", "/v1/datasets" + query, file, Content_Type=f"text/csv; charset={charset}")["rows"]


@pytest.mark.parametrize("stored, type, pointer", [
    ("costate:over_limit/steps", "over_limit", "/steps"), ("costate:stopped", "stopped", None),
    ("/steps", "failed", "/steps"), (None, "failed", None)])
def test_a_job_keeps_its_type_or_gets_one(daemon: Daemon, stored: str | None, type: str, pointer: str | None) -> None:
    job = daemon.submit({"type": "plan", "system": SLIDER, "steps": 5})
    daemon.result(job)
    daemon.query("UPDATE jobs SET state = 'failed', error = 'no', result = NULL, pointer = ? WHERE id = ?",
                 stored, job.rpartition("/")[2])
    assert (daemon.get(job)["error_type"], daemon.get(job).get("pointer")) == (f"costate:{type}", pointer)
