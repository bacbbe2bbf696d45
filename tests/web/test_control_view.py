"""From a bare log to a controller that a plant steps."""
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PROGRAM, ROOT
from plants import heights, newest, oven_log


@pytest.mark.everywhere
def test_a_log_becomes_a_running_controller(page, daemon):
    page.open(daemon, "data")
    page.drop_file("oven.csv", oven_log())
    assert len(page.curves("Probe [°C]")["Probe [°C]"]) == 240 and "Note" not in page.texts(".signal b")
    page.tick("Heater [%]: Control")
    page.tick("Probe [°C]: Measured")
    page.type("Name of the model", "Oven, first try")
    page.choose("Learn", "linear")
    page.submit("Train")
    model = newest(daemon, "models")
    fit, = page.table("Fit")
    assert model["name"] == "Oven, first try"
    assert fit["Fit, held back"] == f"{model['fit']['test']['fit_percent']['Probe_C']:.1f}%"
    assert float(fit["Linear baseline, held back"][:-1]) > 90
    drawn = page.curves("Probe_C")
    assert [len(drawn[curve]) for curve in ("model", "95% band", "data", "linear baseline")] == [240, 240, 239, 48]
    assert [point["x"] for point in drawn["outliers, left out"]] == [396]
    assert max(map(abs, heights(page.curves("Residuals of Probe_C")["residual"]))) < 1
    page.picture("training")

    page.press("Control with this model")
    page.submit("Try in closed loop")
    page.see("The system has no cost; give a set point for 'Probe_C'", ".problem")
    page.type("Probe_C, set point", 50)
    page.type("Probe_C, max", 50.5)
    page.type("Heater, max", 65)
    page.type("Period", 4)
    page.submit("Try in closed loop")
    probe, heater = page.curves("Probe_C"), page.curves("Heater")
    assert probe["Probe_C"][-1]["y"] == pytest.approx(50, abs=0.4) and heights(probe["set point"]) == [50, 50]
    assert max(heights(heater["Heater"])) == pytest.approx(65) and heights(heater["max"]) == [65, 65]
    page.picture("closed-loop")

    page.press("Create")
    page.see("No step has come yet")
    path, temperature, sent = f"/v1/controllers/{newest(daemon, 'controllers')['id']}/step", 30.0, []
    for k in range(40):
        sent.append(temperature)
        power = daemon.post(path, {"measurements": {"Probe_C": temperature}, "time": 4 * k})["control"]["Heater"]
        temperature += (21 + power / 2 - temperature) * 0.095
    page.wait(lambda: heights(page.curves("Probe_C")["measured"]) == sent)
    assert temperature == pytest.approx(50, abs=1)
    page.picture("live")
    page.press("Delete")
    page.answer("Delete")
    page.find("h1", "Control")
    assert daemon.get("/v1/controllers")["items"] == []


def first_line(command, **variables):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | variables) as running:
        try:
            return running.stdout.readline()
        finally:
            running.kill()


def test_the_programs_that_it_gives_step_the_controller(page, daemon, tmp_path):
    page.open(daemon, "control", "decay")
    page.type("Period", 0.5)
    page.type("u, min", 0.25)
    page.type("x, max", 1000)
    page.press("Create")
    programs = {}
    for language in ("C", "Python", "curl"):
        page.choose("Language", language)
        programs[language] = page.texts("pre")[0]
    page.press("Copy")
    assert page.run("return getSelection().toString()").strip() == programs["curl"].strip()
    assert '"u":0.25' in first_line(["sh", "-c", programs["curl"].replace("curl", "curl -s")])
    assert "'u': 0.25" in first_line([sys.executable, "-B", "-c", programs["Python"]],
                                     PYTHONPATH=str(ROOT / "clients/python"))
    sanitizers = ["-fsanitize=address,undefined"] if "sanitized" in PROGRAM else []
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", *sanitizers, "-I", ROOT / "clients/c",
                    "-x", "c", "-", "-x", "none", Path(PROGRAM).with_name("libcostate-client.a"),
                    "-lcurl", "-lcjson", "-lstdc++", "-lm", "-o", tmp_path / "loop"],
                   input=programs["C"], text=True, check=True)
    assert first_line([tmp_path / "loop"]).startswith("0.25")
    page.wait(lambda: "optimal" in page.fact("Steps seen"))
    controller = newest(daemon, "controllers")["id"]
    daemon.post(f"/v1/controllers/{controller}/step", {"state": {"x": 0.1}, "time": 99, "bounds": {"u": {"max": 0.5}}})
    page.see("u control, 0.25 to 0.5", "figcaption")
    page.see("x at most 1000", "figcaption")
    assert list(page.curves("x")) == ["x"]


def test_the_simulated_plant_may_differ_and_mistakes_land_on_their_fields(page, daemon):
    page.open(daemon, "control", "decay")
    page.type("u, min", 5)
    page.submit("Try in closed loop")
    page.find(".problem")
    assert page.focused() == page.control("u, min")
    page.type("u, min", "")
    page.type("Period", 0.25)
    for title in ("Measurements", "The plant's start", "The simulated plant"):
        page.press(title)
    page.type("x, noise", 0.01)
    page.type("x, initial", 3)
    page.type("k", 4)
    page.submit("Try in closed loop")
    state = page.curves("x")
    assert state["x"][0]["y"] == 3 and state["x"][1]["y"] < 1.2 and len(state["estimate"]) == 8
