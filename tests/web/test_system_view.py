"""Editing systems."""
import json

import pytest
from plants import DECAY
from selenium.webdriver import Keys

COMPLETE = {
    "name": "complete", "description": "Two\nlines",
    "states": [{"name": "x", "initial": 0, "final": 1, "min": -2, "max": 2, "guess": [0, 1], "penalty": 5,
                "final_penalty": 6, "hidden": True}, {"name": "w", "initial": "2*k", "periodic": True, "wraps": 360}],
    "controls": [{"name": "u", "min": -1, "max": 1, "guess": 0.1, "max_rate": 3, "move_penalty": 4},
                 {"name": "on", "values": [0, 1], "min_dwell": 0.5}],
    "parameters": {"k": 1 / 3, "size": {"min": 1, "max": 3, "guess": 2}, "any": {}},
    "inputs": {"wind": 0}, "definitions": {"drag": "k*x"}, "functions": {"f": {"arguments": 1}},
    "tables": {"rate": {"axes": [[0, 1]], "values": [1, 1], "interpolation": "linear", "periodic": True}},
    "outputs": {"y": "2*x", "angle": {"expression": "w", "wraps": 6}, "seen": {"learned": True}},
    "algebraic": [{"name": "z", "min": -5, "max": 5, "guess": 1, "penalty": 2, "wraps": 7}],
    "equations": ["z + z^3 == x"],
    "dynamics": {"x": "u - drag + wind", "w": "rate(t) + f(x)"}, "running_cost": "u^2", "terminal_cost": "t",
    "constraints": ["x <= 3", {"constraint": "u <= 2", "penalty": 7}], "terminal_constraints": ["x >= 0"],
    "horizon": {"min": 1, "max": 9, "guess": 2}}
PHASED = {name: value for name, value in DECAY.items() if name != "horizon"} | {"name": "phased", "phases": [
    {"name": "a", "duration": 1, "steps": 4, "parameters": {"k": 2}, "dynamics": {"x": "u"}, "running_cost": "1",
     "bounds": {"u": {"min": None, "max": 0.5}}, "constraints": ["x <= 3"], "terminal_constraints": ["x <= 2"],
     "jump": {"x": "0"}},
    {"name": "b", "duration": {"max": 2}}]}
DISCRETE = DECAY | {"name": "stepped", "time": "discrete"}


def keys_in(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return set(value if isinstance(value, dict) else []).union(*map(keys_in, inner))


def test_the_form_shows_and_keeps_all_that_a_system_can_say(page, daemon):
    schemas = daemon.contract.description["components"]["schemas"]
    parts = "System State Control DesignParameter Output Algebraic UnknownFunction Table Phase SoftConstraint".split()
    fields = {key for part in parts for key in schemas[part]["properties"]}
    assert fields - keys_in([COMPLETE, PHASED, DISCRETE]) == {"id"}
    page.open(daemon, "system")
    page.press("New")
    page.submit("Save")
    page.see("Give the system a name", ".problem")
    page.give_file("request.json", json.dumps({"system": DECAY}))
    page.answer("Discard")
    page.see("This is a request", ".problem")
    page.press("New")
    page.answer("Discard")
    page.type("System's name", "blank" + Keys.ENTER)
    page.see("Saved")
    for system in (COMPLETE, PHASED, DISCRETE):
        page.give_file("system.json", json.dumps(system | {"running_cost": "u^"}))
        page.see("the text ends", ".problem")
        assert page.focused() == page.control("Running cost")
        page.picture(system["name"])
        page.type("Running cost", system["running_cost"] + Keys.ENTER)
        page.see("Saved")
        assert daemon.get(f"/v1/systems/{system['name']}") == system | {"id": system["name"]}
    page.give_file("system.json", json.dumps(COMPLETE | {"horizon": 4}))
    page.answer("Replace")
    page.wait(lambda: daemon.get("/v1/systems/complete")["horizon"] == 4)


@pytest.mark.everywhere
def test_mistakes_show_at_their_fields(page, daemon):
    page.open(daemon, "plan")
    page.type("Steps", 7)
    page.go("System")
    page.type("Dynamics", "v + omgea*2", 1)
    page.submit("Save")
    page.see("did you mean 'omega'?", ".problem")
    assert page.focused() == page.control("Dynamics", 1) and page.texts(".problem mark") == ["omgea"]
    assert page.run("return document.getElementById(arguments[0].getAttribute('aria-describedby'))",
                    page.focused()) == page.find(".problem")
    page.picture("mistake")
    page.type("Dynamics", "omega", 1)
    page.wait(lambda: not page.texts(".problem"))
    page.type("Min", 99, 2)
    page.submit("Save")
    page.see("above its max", ".problem")
    assert page.focused() == page.control("Min", 2)
    page.type("Min", -4, 2)
    page.press("Add parameter")
    page.focused().send_keys("g", Keys.TAB, Keys.TAB, "1.6", Keys.ENTER)
    page.see("'g' is given twice", ".problem")
    page.find(".parameter .remove").click()
    page.type("System's name", "pendulum" + Keys.ENTER)
    page.see("A built-in system is called pendulum; choose another name", ".problem")
    assert page.focused() == page.control("System's name")

    page.choose("System", "pendulum")
    page.answer("Cancel")
    assert page.value("System") == "cart_pole"
    page.type("System's name", "mine" + Keys.ENTER)
    page.see("Saved")
    saved = daemon.get("/v1/systems/mine")
    assert (page.value("System"), saved["states"][2]["min"], saved["parameters"]["g"]) == ("mine", -4, 1.6)
    page.go("Plan")
    assert page.value("Steps") == "7"
    page.go("System")
    page.press("Delete")
    page.answer("Delete")
    page.see("cart_pole is built in")
    assert daemon.request("GET", "/v1/systems/mine").status == 404


@pytest.mark.everywhere
def test_nothing_is_lost_in_a_save(page, daemon):
    path = "/v1/systems/kept"
    daemon.call("PUT", path, DECAY | {"name": "kept"})
    page.open(daemon, "system", "kept")
    page.tick("Free final time")
    page.type("Guess", "")
    page.submit("Save")
    page.see("guess", ".problem")
    assert daemon.get(path)["horizon"] == 2 and page.texts(".sticky .hint") == ["Not saved yet."]
    page.tick("Free final time")

    page.run("""const direct = fetch;
        window.fetch = (...call) => new Promise((resolve) =>
            (window.release = () => resolve((window.fetch = direct)(...call))))""")
    page.press("Save")
    page.type("Terminal cost", "9*x^2")
    page.run("release()")
    page.see("kept is saved", "[role=status]")
    assert (page.value("Terminal cost"), page.texts(".sticky .hint")) == ("9*x^2", ["Not saved yet."])
    assert page.focused() == page.control("Terminal cost")
    page.submit("Save")
    assert daemon.get(path)["terminal_cost"] == "9*x^2"

    text = json.dumps(DECAY | {"name": "kept", "states": [{"name": "x", "intial": 3}]})
    page.give_file("system.json", text)
    page.see("did you mean 'initial'? (at /states/0/intial)", ".problem")
    assert page.value("The system as JSON") == text
    page.press("Edit as a form")
    page.see("The form cannot show all of this", ".problem")
    page.type("The system as JSON", text.replace("intial", "initial"))
    page.press("Edit as a form")
    assert page.value("Initial") == "3"
    page.press("Save")
    page.answer("Replace")
    page.wait(lambda: daemon.get(path)["states"][0]["initial"] == 3)


def test_a_change_from_elsewhere_is_taken_up_or_asked_about(page, daemon):
    path, system = "/v1/systems/shared", DECAY | {"name": "shared"}
    daemon.call("PUT", path, system)
    page.open(daemon, "plan", "shared")
    daemon.call("PUT", path, system | {"running_cost": "5*u^2"})
    page.go("System")
    page.wait(lambda: page.value("Running cost") == "5*u^2")
    page.type("Running cost", "6*u^2")
    daemon.call("PUT", path, system | {"running_cost": "7*u^2"})
    page.go("Plan")
    page.go("System")
    for answer, cost in (("Cancel", "7*u^2"), ("Overwrite", "6*u^2")):
        page.press("Save")
        page.answer(answer)
        page.wait(lambda: daemon.get(path)["running_cost"] == cost)
    page.see("Saved")
