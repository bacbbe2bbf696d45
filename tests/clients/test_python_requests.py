"""Plans, simulations, controllers, jobs and stored documents, through the Python client."""
import io
import json
import math
import pickle
import signal
import threading

import numpy as np
import pandas as pd
import pytest

from harness import wait_until
from python_support import costate, refused
from samples import ENDLESS, FIT_LEAK, SLIDER, TANK, TRACKER, linear_network, tank_log


@pytest.fixture
def client(daemon):
    return costate.Client(daemon.url)


def test_plan_is_the_daemons_to_the_bit(client, daemon):
    plan = client.plan("cart_pole", steps=np.int64(30), costates=True)
    reply = daemon.post("/v1/plan", {"system": "cart_pole", "steps": 30, "costates": True})
    assert plan.ok and plan.reason is None and plan.cost == plan["cost"] == reply["cost"]
    assert list(plan) == list(reply)
    for group in ("states", "controls", "costates"):
        assert {name: values.tolist() for name, values in plan[group].items()} == reply[group]
    assert plan.time.dtype == np.float64


def test_a_failed_plan_is_a_result(client):
    plan = client.plan(SLIDER, bounds={"u": {"max": 0.5}})
    assert not plan.ok and plan.status == "infeasible" and plan.reason in repr(plan)


def test_a_plan_serves_as_a_guess_and_its_controls_as_inputs(client):
    plan = client.plan("van_der_pol", trials=2, sensitivities=True)
    assert client.plan("van_der_pol", guess=plan).iterations < plan.iterations
    assert client.simulate("van_der_pol", controls=plan.controls).cost == pytest.approx(plan.cost, rel=1e-4)
    assert plan.trials[1]["u"].shape == plan.sensitivities["parameters"]["a"]["controls"]["u"].shape == (100,)


def test_a_networks_gradient_has_the_shape_of_its_weights(client):
    plan = client.plan(SLIDER, model=linear_network(2), steps=1, loss_gradient={"controls": {"u": 1}})
    assert plan.gradient["layers"][0]["weights"][0, 1] == pytest.approx(-1 / 4)


@pytest.mark.parametrize("series", [np.array([1, 2], np.float32), np.array([1, 2], np.longdouble), np.arange(1, 3),
                                    pd.Series([1, 2], index=[7, 8]), range(1, 3), (1, np.float16(2))])
def test_kinds_of_series(client, series):
    assert client.simulate(SLIDER, controls={"u": series}).controls["u"].tolist() == [1, 2]


def test_a_frame_as_series_and_its_row_as_a_vector(client):
    run = client.simulate(SLIDER, controls=pd.DataFrame({"u": [1, 3]}), initial=pd.DataFrame({"x": [5]}).iloc[0])
    assert run.states["x"] == pytest.approx([5, 5.5, 7])


@pytest.mark.parametrize("hold", ["zero", "linear"])
def test_frame_is_the_daemons_csv(client, daemon, hold):
    request = {"system": SLIDER | {"running_cost": "u^2 + x^2"}, "steps": 4, "hold": hold}
    csv = io.BytesIO(daemon.request("POST", "/v1/plan?format=csv", request).body)
    assert client.plan(**request).to_frame().equals(pd.read_csv(csv, dtype=float, float_precision="round_trip"))


def test_frame_of_a_quadratic_hold_has_the_nodes(client):
    assert list(client.simulate(SLIDER, hold="quadratic", controls={"u": range(5)}).to_frame().u) == [0, 2, 4]


@pytest.mark.parametrize("fields, words, status, pointer", [
    ({"horizn": 1}, "did you mean 'horizon'", 422, "/horizn"),
    ({"initial": {"x": math.nan}}, "nan is not a finite number", None, "/initial/x"),
    ({"inputs": {"a/b": np.array([0, np.inf])}}, "inf is not a finite number", None, "/inputs/a~1b/1"),
    ({"parameters": {"gain": {1}}}, "type set cannot be sent", None, "/parameters/gain"),
    ({"parameters": {(1, 2): 1}}, "keys must be", None, ""),
])
def test_bad_request(client, fields, words, status, pointer):
    with refused(words, status, pointer):
        client.plan(SLIDER, **fields)


def test_results_and_errors_pickle(client):
    plan = client.plan("pendulum", steps=10)
    assert pickle.loads(pickle.dumps(plan)).to_frame().equals(plan.to_frame())
    assert vars(pickle.loads(pickle.dumps(costate.Error("no", 422, "/x")))) == vars(costate.Error("no", 422, "/x"))


def test_vector_field(client):
    field = client.vector_field(SLIDER, {"u": np.linspace(0, 1, 3)}, model=linear_network(2))
    assert field.to_frame()["model", "x"].tolist() == [0, 1, 2]
    assert field.equations["x"].tolist() == field.points["u"].tolist() == [0, 0.5, 1]


def test_policy(client):
    system = TRACKER | {"running_cost": "(x - goal)^2 + u^2"}
    plan = client.plan(system, method="hjb", box={"x": {"min": -1, "max": 2}})
    assert [summary["id"] for summary in client.policies] == [plan.policy]
    assert client.policies.control(plan.policy, {"x": 0}, time=0) == {
        "control": {"u": pytest.approx(math.tanh(1), abs=0.05)}, "inside": True}
    assert client.policies.get(plan.policy)["states"][0]["max"] == 2
    client.policies.delete(plan.policy)
    assert not list(client.policies)


def test_controller(client):
    with client.controllers.add(TRACKER, steps=10) as controller:
        state = np.zeros(1)
        for k in range(20):
            state += 0.1 * controller.step(state, time=k / 10, parameters={"goal": -2}).control_array
        assert state == pytest.approx([-2], abs=1e-3)
        assert client.controllers.get(controller.id).document()["changes"]["parameters"] == {"goal": -2}
        assert controller.step({"x": 0}).prediction is None
        assert controller.recent_steps()[-1].state == {"x": 0}
        assert controller.step(pd.Series({"x": 3}), prediction=True).prediction.states["x"][0] == 3
        with refused("a value for each of x, but the shape is (2,)", pointer="/state"):
            controller.step([1, 2])
    with refused(controller.id, 404):
        controller.step({"x": 0})


def test_a_measurement_that_is_nan_was_not_made(client):
    with client.controllers.add(TRACKER) as controller:
        step = controller.step(measurements={"x": math.nan, "twice": 1})
        assert step.estimate["x"] == pytest.approx(0.5, abs=0.01)


def test_closed_loop(client):
    with client.controllers.add(TRACKER, steps=10) as controller:
        loop = client.closed_loop(controller, duration=2)
    assert loop.statuses == {"optimal": 20} and loop.to_frame().x.iloc[-1] == pytest.approx(1, abs=1e-3)


def test_sample_train_and_predict(client):
    sample = client.sample(TANK, trajectories=3, steps=20, parameters={"leak": 0.5})
    fit = client.train(TANK, sample, model={"kind": "parametric", "fit": {"leak": {}}})
    assert client.models.get(fit)["parameters"] == fit.parameters == {"leak": pytest.approx(0.5)}
    assert math.isnan(fit.loss_curve[0]["validation"]) and fit.hidden == []
    data = client.datasets.get(sample).to_frame()
    predicted = client.predict(TANK, data, model=fit).to_frame()
    np.testing.assert_allclose(predicted, data[["trajectory", "t", "level"]], atol=1e-5)


def test_job_waits_and_is_cancelled(client):
    job = client.jobs.submit(**ENDLESS)
    with refused("after 0.01 s"):
        job.wait(timeout=0.01)
    assert not job.refresh().ended
    job.cancel()
    assert job.id in [summary["id"] for summary in client.jobs.in_state("cancelled")]
    with refused("was cancelled"):
        client.jobs.get(job.id).wait()
    client.jobs.delete(job)
    with refused(job.id, 404):
        job.refresh()


def test_a_job_is_found_again_by_its_id(client):
    job = client.jobs.submit("plan", system=SLIDER)
    assert client.jobs.get(job.id).wait().cost == job.wait().cost == pytest.approx(1)
    assert job.progress == {"fraction": 1}


def test_failed_job(client):
    job = client.jobs.submit("simulate", system=SLIDER | {"dynamics": {"x": "9 + x^2"}}, controls={"u": 0})
    with pytest.raises(costate.Error) as caught:
        job.wait()
    assert job.state == "failed" and caught.value.detail == job.document["error"]


def test_ctrl_c_cancels_the_job(client, daemon):
    job = client.jobs.submit(**ENDLESS)
    main, submitted = threading.get_ident(), job.document

    def interrupt():
        wait_until(lambda: job.document is not submitted)  # only the wait below looks again
        signal.pthread_kill(main, signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        job.wait()
    signal.signal(signal.SIGINT, previous)
    assert daemon.get(f"/v1/jobs/{job.id}")["state"] == "cancelled"


@pytest.mark.parametrize("progress", [True, False, None])
def test_progress_bar_shows_the_loss_when_asked(daemon, capsys, progress):
    client = costate.Client(daemon.url, progress=progress)
    job = client.jobs.submit("train", system=TANK, dataset=client.sample(TANK), model={"kind": "neural"}, updates=10**8)
    wait_until(lambda: job.refresh().progress.get("objective"))
    with refused("still running"):
        job.wait(timeout=0.4)
    job.cancel()
    shown = capsys.readouterr().err
    assert "training" in shown and ", loss " in shown if progress else not shown


def test_systems(client, tmp_path):
    file = tmp_path / "slider.json"
    file.write_text(json.dumps(SLIDER))
    assert client.systems.add(file) == "slider"
    assert client.closed_loop({"system": str(file), "steps": 2}, plant={"system": str(file)}).outputs["twice"][0] == 0
    with refused("slider", 409, "/name"):
        client.systems.add(SLIDER)
    client.systems.put("slider", client.systems.get("slider") | {"horizon": 2})
    assert client.plan("slider").cost == pytest.approx(0.5)
    client.systems.delete("slider")
    with refused("", 404):
        client.systems.get("pendulum?limit=1")
    file.write_text("{")
    with refused("slider.json is not JSON"):
        client.plan(file)


def test_lists_page(own, monkeypatch):
    monkeypatch.setattr(costate.stores, "PAGE_SIZE", 2)
    client = costate.Client(own.start().url)
    ids = [client.models.add(linear_network(gain)) for gain in range(5)]
    assert [summary["id"] for summary in client.models] == ids[::-1]


def test_batches(client, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text(tank_log(0.5))
    fits = client.batches.submit("train", system=TANK, dataset=log, model=FIT_LEAK["model"],
                                 sweep={"seed": np.arange(2)}).wait()
    assert [job.variant for job in fits] == [{"seed": 0}, {"seed": 1}]
    assert [job.wait().parameters["leak"] for job in fits] == pytest.approx([0.5, 0.5], rel=1e-3)

    endless = client.batches.submit(**ENDLESS, cases=[{}, {"seed": 1}])
    with refused("still running"):
        endless.wait(timeout=0)
    client.batches.get(endless.id).cancel()
    assert [job.state for job in endless.wait()] == ["cancelled"] * 2 and endless.progress == {"fraction": 1}
