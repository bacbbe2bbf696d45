"""From a log to a controller that is stepped, by the command line and by Python, against the real daemon."""
import re

import pytest
from harness import ROOT
from matplotlib import pyplot
from python_support import costate, refused
from test_cli import DECAY, Shell

LOG = ROOT / "examples/tanks.csv"
HEATER = ROOT / "examples/heater.json"
HEADERS = {"t": "Time [s]", "power": "Heater [%]", "block": "Probe [°C]"}
GOAL = {"setpoint": {"level": 45}, "max": {"level": 46, "pump": 80}, "period": 10}
WORDS = "--setpoint level=45 --max level=46 --max pump=80 --period 10".split()


@pytest.fixture
def shell(daemon, tmp_path):
    return Shell(daemon.url, tmp_path)


@pytest.fixture(scope="module")
def client(daemon):
    with costate.Client(daemon.url) as client:
        yield client


@pytest.fixture(scope="module")
def fit(client):
    return client.train(LOG, controls="pump", measured="level", kind="linear", name="two tanks")


def run_tanks(control_for, periods):
    """The plant that the log came from, by Euler's method. Gives its levels."""
    upper, level, levels = 14, 20, []
    for period in range(periods):
        pump = control_for(level, 10 * period)
        assert 15 <= pump <= 80
        for _ in range(100):
            flow = 0.24 * upper ** 0.5
            upper, level = upper + 0.1 * (0.022 * pump - flow), level + 0.1 * (flow - 0.2 * level ** 0.5)
        levels.append(level)
    return levels


def test_the_command_line_from_a_log_to_a_step(shell):
    status, _, errors = shell.run("train", LOG)
    assert status == 2 and "Its columns are: time, pump, level" in errors
    summary = shell.summary("train", LOG, "--controls", "pump", "--measured", "level", "--kind", "linear",
                            "--name", "rig")
    assert summary["rows"] == "320"
    assert re.fullmatch(r"level (\d\d\.\d+)% on 80 rows held back \(the best linear model: \1%\)", summary["test"])
    assert re.search(rf"^{summary['model']} .* rig .* level [\d.]+ +level [\d.]+$", shell("models"), re.M)
    assert shell.json("predict", LOG, "--model", "rig")["fit_percent"]["level"] > 70

    trial = shell.summary("try", "--model", "rig", *WORDS, "duration=300")
    assert float(re.match(r"level ([\d.]+);", trial["end"])[1]) == pytest.approx(45, abs=1)
    assert re.fullmatch(r"level [\d.]+ to 4[4-6][\d.]*, pump [\d.]+ to 80", trial["range"])

    id = shell("controllers", "add", "--model", "rig", *WORDS).strip()
    assert shell.summary("step", id, "--measured", "level=20", "time=0")["control"] == "pump 80"
    assert shell.json("step", id, "--measured", "level=21", "--setpoint", "level=5")["control"]["pump"] < 60
    shell("controllers", "delete", id)


def test_python_from_a_log_to_a_settled_plant(client, fit):
    assert (fit.rows, fit.test["rows"]) == (320, 80) and fit.test["fit_percent"] == fit.test["baseline"]
    assert [line.get_label() for line in fit.plot_test()["level"].lines] == ["measured", "baseline", "model"]
    pyplot.close()
    assert client.predict(LOG, model="two tanks").fit_percent["level"] > 70
    trial = client.try_controller(model="two tanks", duration=300, **GOAL)
    assert trial.outputs["level"][-1] == pytest.approx(45, abs=1)
    with client.controllers.add(model=fit, **GOAL) as controller:
        def control_for(level, time):
            setpoint = {"level": 45 if time < 800 else 30}
            return controller.step(measurements={"level": level}, time=time, setpoint=setpoint).control["pump"]
        levels = run_tanks(control_for, 160)
    assert (levels[79], levels[-1]) == pytest.approx((45, 30), abs=0.3)


def test_a_plan_keeps_to_a_limit_on_an_output(client, fit):
    plan = client.plan(model=fit, setpoint={"level": 45}, max={"level": 40}, steps=30)
    assert plan.ok and plan.outputs["level"].max() == pytest.approx(40, abs=0.05)


def test_a_name_stands_for_the_newest_model(client, shell):
    for gain in (1, 2):
        client.models.add({"kind": "parametric", "name": "twice", "parameters": {"gain": gain, "k": 0}})
    assert client.simulate(DECAY, model="twice", controls={"u": 1}).states["x"][-1] == pytest.approx(5)
    assert shell.summary("simulate", "decay.json", "--model", "twice", "controls.u=1")["end"] == "x 5"
    status, _, errors = shell.run("plan", "--model", "twice")
    assert status == 2 and "since the model names none" in errors
    with refused("since the model names none", pointer="/system"):
        client.plan(model="twice")


def test_fitted_equations_are_tried_on_their_fit_and_leave_no_offset(client, shell):
    fit = client.train(HEATER, ROOT / "examples/heater.csv", columns=HEADERS, fit=["gain", "lag", "settling"])
    trial = client.try_controller(HEATER, model=fit, setpoint={"block": 40}, period=20, duration=1600,
                                  plant={"inputs": {"room": 12}})
    assert trial.states["block"][-20:].mean() == pytest.approx(40, abs=0.1)
    assert trial.controls["power"][-20:].mean() == pytest.approx(28 / 0.6, abs=1)  # the guessed gain would need 28
    same = shell.json("try", HEATER, "--model", fit.id, "--setpoint", "block=40", "--period", "20", "duration=1600",
                      "plant.inputs.room=12")
    assert same["states"]["block"] == pytest.approx(trial.states["block"])


@pytest.mark.parametrize("words, keywords", [
    (["--model", "two tanks", *WORDS], {"model": "two tanks", **GOAL}),
    ("van_der_pol --setpoint x=0.5 --min v=-2 --move-weight 3 times=[0,0.1,1,2]".split(),
     {"system": "van_der_pol", "setpoint": {"x": 0.5}, "min": {"v": -2}, "move_weight": 3, "times": [0, 0.1, 1, 2]}),
    ("decay.json --max u=0.5 --period 0.3".split(), {"system": DECAY, "max": {"u": 0.5}, "period": 0.3}),
    ("heat_pump_house --setpoint air=21 steps=6".split(),
     {"system": "heat_pump_house", "setpoint": {"air": 21}, "steps": 6}),
    ("decay.json --setpoint x=1".split(), {"system": DECAY, "setpoint": {"x": 1}})])
def test_both_clients_make_the_same_controller(client, shell, fit, words, keywords):
    def settings(controller):
        with controller:
            return controller.document() | {"id": None, "created": None}
    assert (settings(client.controllers.get(shell("controllers", "add", *words).strip()))
            == settings(client.controllers.add(**keywords)))
    assert "x_setpoint" not in DECAY["parameters"]


@pytest.mark.parametrize("words, keywords, message", [
    ([], {}, "the system has no cost"),
    (["--setpoint", "pump=1"], {"setpoint": {"pump": 1}}, "choose from level"),
    (["--max", "flow=1"], {"max": {"flow": 1}}, "unknown state or control 'flow'"),
    (["--period", "0"], {"period": 0}, "above 0"),
    (["--move-weight", "2"], {"move_weight": 2}, "goes with"),
    (["--period", "5", "steps=9"], {"period": 5, "steps": 9}, "already set the period"),
    (["--setpoint", "level=high"], {"setpoint": 45}, "number")])
def test_mistakes_in_a_goal(client, shell, fit, words, keywords, message):
    status, output, errors = shell.run("try", "--model", fit.id, *words)
    assert status in (2, 3) and not output and message in errors
    with pytest.raises(costate.Error, match=message):
        client.try_controller(model=fit, **keywords)


def test_a_trials_violation_counts_the_limit_that_was_asked_for(shell):
    trial = shell.json("try", "decay.json", "--min", "x=1.5", "steps=10", "initial.x=2", "plant.initial.x=2")
    assert trial["violation"] == pytest.approx(1.5 - min(trial["states"]["x"])) and trial["violation"] > 0.3


def test_a_plan_with_no_aim_says_so(shell):
    assert "no cost" in shell.summary("plan", "decay.json", "system.running_cost=null")["warnings"]
    assert "warnings" not in shell.summary("plan", "decay.json", "system.running_cost=null", "final.x=0")


def test_a_step_that_breaks_a_limit_still_prints_its_control(shell):
    id = shell("controllers", "add", "decay.json", "--max", "x=1", "steps=10").strip()
    status, output, errors = shell.run("step", id, "state.x=3")
    assert status == 1 and re.search(r"^control +u -1$", output, re.M) and "the step's status is infeasible" in errors
    shell("controllers", "delete", id)
