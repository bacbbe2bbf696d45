"""Adds a database in the present format to tests/fixtures, with what the daemon says of it.

Run it after adding a migration. A fixture is never changed: every later version must open it whole."""
import gzip
import json
import tempfile
from pathlib import Path

from harness import ROOT, Daemon
from samples import ENDLESS, FIT_LEAK, SLIDER, TANK, TRACKER, linear_network, tank_log

REGULATOR = {"states": [{"name": "x", "initial": 1}], "controls": [{"name": "u"}], "dynamics": {"x": "u"},
             "running_cost": "x^2 + u^2", "horizon": 1}


def fill(daemon):
    """Stores something of every kind, and returns calls that use them, each with a field of its reply."""
    daemon.post("/v1/systems", SLIDER | {"description": "Schieber, größer als 1 m"})
    dataset = daemon.upload(tank_log(0.3), "?name=tank")
    daemon.upload("time;level\n2024-03-01 10:00;1,5\n2024-03-01 10:01;\n")
    network = daemon.call("POST", "/v1/models", linear_network(2) | {"metadata": [1]}, Idempotency_Key="k")["id"]
    fitted, learned = (daemon.result(daemon.submit(FIT_LEAK | {"dataset": dataset} | changes))["model"]
                       for changes in ({}, {"model": {"kind": "neural", "hidden": [3]}}))
    policy = daemon.result(daemon.submit({"type": "plan", "system": REGULATOR, "steps": 5, "method": "hjb"}))["policy"]
    step = f"/v1/controllers/{daemon.post('/v1/controllers', {'system': TRACKER, 'steps': 10})['id']}/step"
    daemon.post(step, {"state": {"x": 0}, "time": 0, "parameters": {"goal": [0.1, 0.2]}})
    daemon.post("/v1/jobs?wait=30", {"type": "simulate", "controls": {"u": 0},
                                     "system": SLIDER | {"dynamics": {"x": "1 + 9*x^2"}}})
    daemon.post(daemon.submit(ENDLESS) + "/cancel")
    return [("/v1/plan", {"system": "slider", "model": network}, "cost"),
            ("/v1/plan", {"system": TANK, "model": fitted}, "cost"),
            ("/v1/plan", {"system": TANK, "model": learned}, "cost"),
            (f"/v1/policies/{policy}/control", {"state": {"x": 0.9}, "time": 0}, "control"),
            (step, {"state": {"x": 0}, "time": 0}, "control")]


def main():
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder)).start()
        uses = fill(daemon)
        daemon.stop()
        unfinished = [daemon.start("--workers", 0).submit({"type": "plan", "system": "slider", "steps": 5})]
        batch = daemon.post("/v1/batches", {"request": {"type": "plan", "system": "slider"},
                                            "sweep": {"steps": [1, 2]}})
        unfinished += [f"/v1/jobs/{job['id']}" for job in batch["jobs"]]
        kinds = "systems datasets models controllers policies jobs batches".split()
        paths = [f"/v1/{kind}/{item['id']}" for kind in kinds
                 for item in daemon.get(f"/v1/{kind}")["items"] if not item.get("built_in")]
        record = {"replies": {path: daemon.get(path) for path in paths}, "unfinished": unfinished,
                  "uses": [(path, body, field, daemon.post(path, body)[field]) for path, body, field in uses]}
        daemon.stop()
        (version,), = daemon.query("PRAGMA user_version")
        for kind, content in (("db", daemon.database.read_bytes()), ("json", json.dumps(record).encode())):
            with open(ROOT / "tests" / "fixtures" / f"format-{version}.{kind}.gz", "xb") as file:
                file.write(gzip.compress(content))


if __name__ == "__main__":
    main()
