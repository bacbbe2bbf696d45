"""From a log to a model, and taking that model further."""
import json
import math

import pytest
from harness import ROOT
from plants import DECAY, decay_log, heights, newest, oven_log
from samples import workbook
from selenium.webdriver import Keys

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\x08\x06\0\0\0\x1f\x15\xc4\x89"


def give_log(page, daemon, system, log, name="log.csv"):
    page.open(daemon, "data", system)
    page.drop_file(name, log)
    page.choose("Start from", "system")


def test_equations_are_fitted_tested_and_planned_with(page, daemon):
    give_log(page, daemon, "decay", decay_log("# from the rig\nSeconds,U,Level [m]"))
    page.see("Read 30 rows of 3 columns")
    assert [page.value(label) for label in ("Time", "Control u", "State x")] == ["Seconds", "U", ""]
    page.submit("Train")
    page.see("No column measures a state", ".problem")
    page.choose("State x", "Level [m]")
    page.submit("Train")
    model = newest(daemon, "models")
    assert (model["name"], model["parameters"]["k"]) == ("decay on log", pytest.approx(0.5, rel=1e-4))
    assert (page.fact("Rows held back"), page.table("Fit")[0]["Fit, held back"]) == ("6", "100.0%")
    level = page.curves("x")
    assert len(level["data"]) == 30 and heights(level["model"]) == pytest.approx(heights(level["data"]), rel=1e-3)

    page.type("Share held back", "")
    page.see("the options changed", ".stale")
    page.type("Share held back", 0.2)
    page.drop_file("second.csv", decay_log("Seconds,U,Level [m]", 40))
    page.see("the data changed", ".stale")
    assert page.value("State x") == "Level [m]"
    page.press("Plan with this model")
    page.submit("Plan")
    page.press("Parameters and inputs")
    assert float(page.run("return arguments[0].placeholder", page.control("k"))) == pytest.approx(0.5, rel=1e-3)
    cost = daemon.post("/v1/plan", {"system": "decay", "model": model["id"]})["cost"]
    assert float(page.fact("Cost")) == pytest.approx(cost, rel=1e-5)
    page.see("decay · model decay on log", ".source")

    daemon.call("DELETE", f"/v1/models/{model['id']}")
    page.go("Data")
    page.press("Plan with this model")
    page.see("This model has been deleted", ".problem")
    page.go("Plan")
    page.see("the model changed", ".stale")
    page.submit("Plan")
    page.see("This model has been deleted", ".problem")
    assert page.focused() == page.control("Model")


def test_a_comparison_belongs_to_its_model(page, daemon):
    for name, k in (("right", 0.5), ("wrong", 2)):
        daemon.post("/v1/models", {"kind": "parametric", "name": name, "system": "decay", "parameters": {"k": k}})
    give_log(page, daemon, "decay", decay_log())
    page.choose("Model", "right")
    page.submit("Compare")
    field = page.curves("dx/dt")
    assert heights(field["model"]) == pytest.approx([-0.5 * point["x"] for point in field["model"]], rel=1e-3)
    assert heights(field["equations"]) == pytest.approx([-point["x"] for point in field["equations"]])
    page.choose("Model", "wrong")
    page.see("the model changed", ".stale")
    assert "model right" in page.texts(".source")[0] and page.table("Fit")[0]["Fit"] == "100.0%"
    page.submit("Compare")
    assert "model wrong" in page.texts(".source")[0] and not page.texts(".stale")
    assert max(heights(page.curves("Residuals of x")["residual"])) == pytest.approx(0.472, abs=0.01)


def test_a_model_goes_to_its_own_system(page, daemon):
    run = daemon.request("POST", "/v1/simulate?format=csv", {"system": "van_der_pol", "controls": {"u": 0.2}})
    for name, fit in (("well", {}), ("badly", {"min": 5, "max": 6, "guess": 5})):
        daemon.result(daemon.submit({"type": "train", "system": "van_der_pol", "test": 0.2,
                                     "dataset": daemon.upload(run.body.decode(), f"?name={name}.csv"),
                                     "model": {"kind": "parametric", "name": name, "fit": {"a": fit}}}))
    page.open(daemon, "models", "cancer_treatment")
    page.see("badly.csv")
    badly, well = page.table("Models")[:2]
    assert list(well.values())[:5] == ["well", "parametric", "van_der_pol", "well.csv", "100.0%"]
    assert (badly["Data"], badly["Status"]) == ("badly.csv", "poor fit")
    page.picture("models")
    page.press("well")
    page.press("Use in a plan")
    page.submit("Plan")
    assert page.value("System") == "van_der_pol"
    page.see("van_der_pol · model well", ".source")


def test_a_model_that_names_no_system_is_asked_about(page, daemon):
    network = {"kind": "neural", "states": ["v", "x"], "controls": ["u"],
               "layers": [{"weights": [[0, -1, 1], [1, 0, 0]]}]}
    model = daemon.post("/v1/models", network)["id"]
    page.open(daemon, f"models/{model}")
    assert page.fact("Layers") == "3 → 2"
    page.press("Download JSON")
    assert json.loads(page.downloaded(f"{model}.json")) == network
    page.press("Use in a plan")
    page.see("It records no system", ".problem")
    page.choose_system("oscillator")
    page.press("Use in a plan")
    page.answer("Use it")
    page.submit("Plan")
    assert (page.fact("Status"), page.value("Model")) == ("optimal", model)
    page.browser.back()
    page.press("Delete")
    page.answer("Delete")
    page.find("h1", "Models")
    assert daemon.request("GET", f"/v1/models/{model}").status == 404


def test_an_unknown_function_is_drawn_as_it_was_learned(page, daemon):
    daemon.post("/v1/systems", DECAY | {"name": "leaky", "functions": {"leak": {"arguments": 1}},
                                        "dynamics": {"x": "u - leak(x)"}, "running_cost": "k*x^2"})
    give_log(page, daemon, "leaky", decay_log())
    page.submit("Train")
    assert not newest(daemon, "models").get("parameters")
    for _ in range(2):
        curve = page.curves("leak")
        assert heights(curve["leak"]) == pytest.approx([point["x"] / 2 for point in curve["leak"]], rel=0.02)
        assert "±2 standard errors" in curve
        page.picture("function")
        page.load(daemon, f"models/{newest(daemon, 'models')['id']}")
        page.find("h1", "leaky on log")


@pytest.mark.everywhere
def test_it_says_what_a_file_is_and_asks_what_the_daemon_will_not_guess(page, daemon):
    page.open(daemon, "data")
    for name, content, words in (("photo.png", PNG, "PNG image"), ("log.xlsx", workbook(), "Microsoft Excel")):
        page.give_file(name, content)
        page.see(words, ".problem")
        assert not page.texts(".notice")
    page.give_file("log.csv", "date;°C;note\n01/02/2024;1,250;a\n01/03/2024;2,500;b\n".encode("windows-1252"))
    for answer in ("It is Windows-1252", "The month comes first", "The comma is the decimal mark"):
        page.press(answer)
    assert [row["Read as"][:19] for row in page.table("How the data was read")] == [
        "seconds since 01/02", "numbers", "text: line 2 has 'a"]
    assert page.curves("°C")["°C"] == [{"x": 0, "y": 1.25}, {"x": 86400, "y": 2.5}]
    dataset = newest(daemon, "datasets")["id"]
    page.press("Delete")
    page.answer("Delete")
    page.wait(lambda: not page.texts("table"))
    assert daemon.request("GET", f"/v1/datasets/{dataset}").status == 404


def test_a_long_format_log_offers_its_sensors(page, daemon):
    rows = [line.split(",") for line in decay_log().split()[1:]]
    give_log(page, daemon, "decay", "t,sensor,value\n" + "".join(f"{t},u,{u}\n{t},Probe,{x}\n" for t, u, x in rows))
    assert len(page.curves("Probe")["Probe"]) == 30 and page.value("Control u") == "u"
    page.choose("State x", "Probe")
    page.submit("Train")
    level = page.curves("x")
    assert len(level["data"]) == 30 and heights(level["model"]) == pytest.approx(heights(level["data"]), rel=1e-3)


def test_a_network_shows_its_loss_live_and_can_be_cancelled(page, daemon):
    rows = (ROOT / "examples" / "oscillator.csv").read_text().splitlines()
    shown = [row for row in rows[1:] if row.startswith(("1,", "2,"))]
    give_log(page, daemon, "oscillator", "\n".join([rows[0], *shown]))
    page.press("More options")
    page.type("Hidden layers", "4, 3")
    page.type("Updates", 100_000_000)
    page.press("Train")
    page.wait(lambda: len(page.curves("Loss")["training"]) >= 2)
    page.press("Cancel")
    page.see("Cancelled")
    assert newest(daemon, "jobs")["state"] == "cancelled"

    page.type("Updates", 20)
    page.submit("Train")
    assert [len(layer["bias"]) for layer in newest(daemon, "models")["layers"]] == [4, 3, 2]
    page.choose("Shown trajectory", "1")
    second = [float(row.split(",")[3]) for row in shown if row.startswith("2,")]
    page.wait(lambda: heights(page.curves("x", ".result")["data"]) == second)


def test_the_field_of_many_states_is_a_chosen_slice(page, daemon):
    run = daemon.request("POST", "/v1/simulate?format=csv", {"system": "cart_pole", "controls": {"force": 1}})
    model = daemon.post("/v1/models", {"kind": "parametric", "parameters": {"m2": 0.4}, "system": "cart_pole",
                                       "datasets": [daemon.upload(run.body.decode())]})["id"]
    page.open(daemon, f"models/{model}", "decay")
    page.press("Compare with data")
    page.submit("Compare")
    assert list(page.curves("theta against x")) == ["model", "equations", "prediction"]
    page.choose("Across", "omega")
    page.curves("theta against omega")
    page.picture("field")
    assert [text for text in page.texts(".plane label > span") if "held" in text] == [
        "x held at", "v held at", "force held at"]
    page.type("v held at", "fast" + Keys.ENTER)
    page.see("'fast' is not a number", ".plane .problem")


def test_long_series_are_thinned_but_keep_their_spikes(page, daemon):
    rows = decay_log(rows=50_000).splitlines()
    rows[24_321] = rows[24_321].rpartition(",")[0] + ",7"
    dataset = daemon.upload("\n".join(rows))
    page.open(daemon, "data")
    page.choose("Data set", dataset)
    points = page.curves("x")["x"]
    assert max(heights(points)) == 7 and len(points) < 2500 and points[-1]["x"] == 2.99994


def test_a_poor_fit_says_why(page, daemon):
    log = {"t": list(range(40)), "u": [0] * 40, "x": [-999 if t == 9 else math.sin(t / 3) for t in range(40)]}
    job = daemon.submit({"type": "train", "system": "decay", "dataset": log,
                         "model": {"kind": "parametric", "fit": {"k": {"min": 1, "max": 2, "per_trajectory": True}}}})
    reason = daemon.result(job)["reason"]
    page.open(daemon, job.removeprefix("/v1/"))
    assert page.fact("Status") == "poor fit"
    for words in (reason[1:30], "in rows 10.", "k, trajectory 1"):
        page.see(words)


def test_ticks_serve_the_next_log(page, daemon):
    page.open(daemon, "data")
    page.drop_file("monday.csv", oven_log(30))
    page.submit("Train")
    page.see("Tick at least one column as Measured", ".problem")
    page.tick("Heater [%]: Measured")
    page.tick("Heater [%]: Control")
    page.drop_file("tuesday.csv", oven_log(40))
    page.see("Read 40 rows")
    assert page.run("return visible('.roles :checked').map((box) => box.ariaLabel)") == ["Heater [%]: Control"]
    assert not page.texts(".problem")


def test_a_black_box_is_trained_against_the_time_that_is_plotted(page, daemon):
    page.open(daemon, "data")
    page.drop_file("log.csv", decay_log("Age,u,secondary"))
    page.tick("secondary: Measured")
    page.choose("Time", "Age")
    page.choose("Learn", "linear")
    page.submit("Train")
    assert page.curves("secondary", ".signal")["secondary"][-1]["x"] == 2.9
    assert page.curves("secondary", ".result")["data"][-1]["x"] == 2.9
    page.see("model log · data log.csv", ".source")
