"""From a CSV file to a model, a prediction and a plan."""
import pytest
from pytest import approx

from harness import Daemon
from samples import FIT_LEAK, TANK, Json, tank_log

LOG = tank_log(leak=0.5)


def test_train_predict_plan(daemon: Daemon) -> None:
    dataset = daemon.upload(LOG)
    training = daemon.submit({**FIT_LEAK, "method": "mle", "dataset": dataset})
    result = daemon.result(training)
    assert result["parameters"] == {"leak": approx(0.5, rel=1e-4)} and result["standard_errors"]["leak"] < 1e-3
    assert result["status"] == "converged" and result["rmse"]["level"] < 1e-3
    assert (result["hidden"], result["unidentifiable"], result["ignored_columns"]) == ([], [], ["operator"])
    model = result["model"]
    stored = daemon.get(f"/v1/models/{model}")
    assert (stored["kind"], stored["name"], stored["parameters"]) == ("parametric", "tank", result["parameters"])
    daemon.request("GET", f"{training}?format=csv").assert_problem(406, "not a table")

    job = daemon.submit({"type": "predict", "system": TANK, "model": model, "dataset": dataset, "warmup": 1})
    prediction = daemon.result(job)
    assert [run["states"]["level"][0] for run in prediction["trajectories"]] == approx([1, 3], abs=1e-3)
    assert prediction["rmse"]["level"] < 1e-3
    lines = daemon.request("GET", f"{job}?format=csv").body.split()
    assert (lines[0], len(lines)) == (b"trajectory,t,level", 41) and lines[-1].startswith(b"evening,4.75,")

    true_cost = daemon.post("/v1/plan", {"system": TANK, "parameters": {"leak": 0.5}})["cost"]
    assert daemon.post("/v1/plan", {"system": TANK, "model": model})["cost"] == approx(true_cost, rel=1e-3)


def test_trained_network_can_be_exported(daemon: Daemon) -> None:
    request = {**FIT_LEAK, "model": {"kind": "neural", "hidden": [3], "activation": "softplus"}, "seed": 1,
               "dataset": daemon.upload(LOG)}
    first, second = (daemon.result(daemon.submit(request))["model"] for _ in range(2))
    document = daemon.get(f"/v1/models/{first}")
    assert document == daemon.get(f"/v1/models/{second}") | {"job": document["job"]}
    assert (len(document["layers"][0]["bias"]), document["layers"][0]["activation"]) == (3, "softplus")
    runs = [daemon.post("/v1/simulate", {"system": TANK, "model": model, "controls": {"feed": 1}})
            for model in (first, document, daemon.post("/v1/models", document)["id"])]
    runs = [run | {"solve_ms": 0} for run in runs]
    assert runs[0] == runs[1] == runs[2]
    assert runs[0]["states"]["level"][-1] == approx(1.8647, rel=0.02)


def test_several_data_sets_with_other_headers(daemon: Daemon) -> None:
    datasets = [daemon.upload(LOG.replace("level", "Tank 2 [V]")) for _ in range(2)]
    start = {"kind": "parametric", "parameters": {"leak": 0.4}}
    job = daemon.submit({**FIT_LEAK, "dataset": datasets, "columns": {"level": "Tank 2 [V]"}, "start_from": start})
    assert daemon.result(job)["parameters"]["leak"] == approx(0.5, rel=1e-4)


def test_deleting_the_data_does_not_alter_a_queued_job(own: Daemon) -> None:
    dataset = own.start("--workers", 0).upload(LOG)
    job = own.submit({**FIT_LEAK, "dataset": dataset})
    own.call("DELETE", f"/v1/datasets/{dataset}")
    own.kill()
    assert own.start().result(job)["parameters"]["leak"] == approx(0.5, rel=1e-4)


@pytest.mark.parametrize("changes, words, pointer", [
    ({"dataset": None}, "missing", "/dataset"),
    ({"dataset": []}, "from 1 to", "/dataset"),
    ({"dataset": ["data_0"]}, "unknown dataset", "/dataset/0"),
    ({"method": "adam"}, "choose from mle", "/method"),
    ({"model": {"kind": "parametric"}}, "missing", "/model/fit"),
    ({"model": {"kind": "parametric", "fit": {"leek": {}}}}, "did you mean 'leak'?", "/model/fit/leek"),
    ({"model": {"kind": "neural", "hidden": [0]}}, "from 1 to 1024", "/model/hidden/0"),
    ({"start_from": "model_0"}, "unknown model", "/start_from"),
])
def test_bad_training_is_refused_at_once(daemon: Daemon, changes: Json, words: str, pointer: str) -> None:
    request = {**FIT_LEAK, "dataset": daemon.upload(LOG), **changes}
    daemon.request("POST", "/v1/jobs", request).assert_problem(422, words, pointer)


def test_bad_cell_is_named_when_its_column_is_needed(daemon: Daemon) -> None:
    dataset = daemon.upload(LOG.replace(",3.0,", ",full,"))
    reply = daemon.request("POST", "/v1/jobs", {**FIT_LEAK, "dataset": dataset})
    assert reply.status == 422 and "'t', line 14 has 'full'" in reply.json["detail"]
