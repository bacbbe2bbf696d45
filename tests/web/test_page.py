"""The page at /, in a real browser. Every test also insists on a clean console, and on no request to another origin."""
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from harness import ROOT, Daemon
from page import Page, start_chromium
from samples import workbook
from selenium.webdriver import Chrome, Keys

MARKUP = '<img src="/planted" onerror="alert(1)"><b>'
DECAY = {"name": "decay", "states": [{"name": "x", "initial": 1}], "controls": [{"name": "u", "min": -1, "max": 1}],
         "parameters": {"k": 1}, "dynamics": {"x": "u - k*x"}, "running_cost": "x^2 + u^2", "horizon": 2}


def decay_log(header: str, rows: int = 30) -> str:
    """A log of DECAY with k = 0.5."""
    return header + "".join(f"\n{3 * i / rows},0,{math.exp(-1.5 * i / rows)}" for i in range(rows))


def newest(daemon: Daemon, collection: str) -> Any:
    return daemon.get(f"/v1/{collection}/{daemon.get(f'/v1/{collection}')['items'][0]['id']}")


def heights(points: list[dict[str, float]]) -> list[float]:
    return [point["y"] for point in points]


@pytest.fixture(scope="module")
def browser(tmp_path_factory: pytest.TempPathFactory, daemon: Daemon) -> Iterator[Chrome]:
    daemon.post("/v1/systems", DECAY)
    daemon.post("/v1/systems", (ROOT / "examples" / "oscillator.json").read_bytes())
    with start_chromium(tmp_path_factory.mktemp("chromium")) as chromium:
        yield chromium


@pytest.fixture
def page(browser: Chrome, tmp_path: Path) -> Iterator[Page]:
    opened = Page(browser, tmp_path)
    yield opened
    opened.close()


def test_only_the_pages_files_are_public(own: Daemon, tmp_path: Path) -> None:
    (tmp_path / "token").write_text("secret")
    own.start("--token-file", tmp_path / "token")
    for path, content_type in {"/": "text/html", "/static/main.js": "text/javascript", "/static/style.css": "text/css",
                               "/static/chart.min.js": "text/javascript"}.items():
        reply = own.request("GET", path)
        policy = reply.headers["Content-Security-Policy"]
        assert (reply.status, reply.headers.get_content_type()) == (200, content_type)
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert own.request("GET", "/static/main.js").body == (ROOT / "server" / "web" / "main.js").read_bytes()
    own.request("GET", "/static/files.c").assert_problem(404, "no file 'files.c'")
    assert own.request("GET", "/static/../v1/jobs").status == 401


def test_a_plan_shows_its_figures_curves_and_bounds(page: Page, daemon: Daemon) -> None:
    page.open(daemon, "plan")
    page.type("Steps", "many" + Keys.ENTER)
    page.find(".problem")
    assert page.control("Steps").get_attribute("aria-invalid")
    page.type("Steps", 20)
    page.press("Plan")
    assert page.fact("Status") == "optimal" and not page.texts(".problem")
    plan = newest(daemon, "jobs")["result"]
    assert float(page.fact("Cost")) == pytest.approx(plan["cost"], rel=1e-5)
    assert float(page.fact("Step error")) == pytest.approx(plan["check"]["step_error"], rel=0.1)
    assert heights(page.curves("theta")["theta"]) == plan["states"]["theta"]
    force = page.curves("force")
    assert heights(force["force"])[:-1] == plan["controls"]["force"]
    assert (heights(force["min"]), heights(force["max"])) == ([-20, -20], [20, 20])
    page.press("Download CSV")
    assert page.downloaded("job_*.csv").startswith(b"t,x,theta,v,omega,force")


def test_a_plan_takes_options_and_says_why_it_failed(page: Page, daemon: Daemon) -> None:
    page.open(daemon, "plan", "decay")
    page.press("Method and solver")
    page.choose("Hold", "quadratic")
    page.press("Start and target")
    page.type("x, initial", 0.25)
    page.type("Horizon", 3)
    page.type("Steps", 6)
    page.press("Plan")
    assert [point["x"] for point in page.curves("u")["u"]] == pytest.approx([i / 4 for i in range(13)])
    assert page.curves("x")["x"][0]["y"] == 0.25
    page.type("x, final", 50)
    page.press("Plan")
    page.see("infeasible", ".badge")
    page.see(newest(daemon, "jobs")["result"]["reason"][1:], ".notice")


def test_a_plan_chooses_its_grid_or_takes_one(page: Page, daemon: Daemon) -> None:
    page.open(daemon, "plan", "decay")
    page.type("Horizon", 1000)
    page.press("Plan")
    steps = int(page.fact("Steps"))
    time = newest(daemon, "jobs")["result"]["time"]
    assert steps == len(time) - 1 and time[1] < 1
    assert [point["x"] for point in page.curves("u")["u"]] == time
    page.press("Grid and limits")
    page.type("Times of the nodes", "0, 1, 10, 1000")
    page.press("Plan")
    page.wait(lambda: page.fact("Steps") == "3")


def test_thinning_keeps_the_long_steps_of_an_uneven_grid(page: Page, daemon: Daemon) -> None:
    page.open(daemon, "plan")
    time = [k / 1e4 for k in range(6000)] + list(range(1, 41))
    points = page.run("return import('/static/series.js').then(({pointsOf}) => pointsOf(arguments[0], arguments[0]))",
                      time)
    assert len(points) < 1300 and heights(points)[-41:] == time[-41:]


def test_a_plan_shows_warnings_margins_and_what_gave_way(page: Page, daemon: Daemon) -> None:
    daemon.post("/v1/systems", DECAY | {"name": "soft", "states": [{"name": "x"}],
                                        "constraints": [{"constraint": "u<=-2", "penalty": 9}]})
    page.open(daemon, "plan", "soft")
    page.press("Plan")
    page.see("'x' has no initial value", ".notice")
    page.see("A soft limit gave way: u<=-2, by 1 at t =", ".notice")
    page.press("Margins")
    page.see("u<=-2\tconstraint\t-1", "tr")


def test_mistakes_in_a_system_show_at_their_fields(page: Page, daemon: Daemon) -> None:
    page.open(daemon, "system")
    page.type("Dynamics", "v + omgea*2", 1)
    page.press("Save")
    page.see("did you mean 'omega'?", ".problem")
    focused = page.browser.switch_to.active_element
    assert focused == page.control("Dynamics", 1) and page.texts(".problem mark") == ["omgea"]
    assert focused.get_attribute("aria-describedby") == page.find(".problem").get_attribute("id")
    page.type("Dynamics", "omega", 1)
    page.type("Min", 99, 2)
    page.press("Save")
    page.see("above its max", ".problem")
    assert page.browser.switch_to.active_element == page.control("Min", 2)
    page.type("Min", -4, 2)
    page.press("Add parameter")
    page.browser.switch_to.active_element.send_keys("g", Keys.TAB, "1.6", Keys.ENTER)
    page.see("'g' is given twice", ".problem")
    page.find(".parameters .remove").click()

    page.go("Plan")
    page.see("unsaved changes", ".notice")
    page.pick(page.find("#system-picker"), "pendulum")
    page.answer("Cancel")
    page.go("System")
    page.press("Save")
    page.see("Saved")
    saved = daemon.get("/v1/systems/cart_pole_copy")
    assert (saved["states"][2]["min"], saved["parameters"]["g"]) == (-4, 1.6)

    page.press("Delete")
    page.answer("Delete")
    page.see("cart_pole is built in")
    assert daemon.request("GET", "/v1/systems/cart_pole_copy").status == 404


def test_a_save_asks_before_it_overwrites_another(page: Page, daemon: Daemon) -> None:
    path, system = "/v1/systems/shared", DECAY | {"name": "shared"}
    daemon.call("PUT", path, system)
    page.open(daemon, "system", "shared")
    daemon.call("PUT", path, system | {"running_cost": "7*u^2"})
    for answer, cost in (("Cancel", "7*u^2"), ("Overwrite", DECAY["running_cost"])):
        page.press("Save")
        page.answer(answer)
        page.wait(lambda: daemon.get(path)["running_cost"] == cost)
    page.see("Saved")


def test_event_source_stops_once_the_job_has_ended(page: Page, daemon: Daemon) -> None:
    page.open(daemon, "jobs")
    page.run("""
        window.states = [];
        window.source = new EventSource(arguments[0]);
        source.onmessage = ({data}) => states.push(JSON.parse(data).state);""",
             daemon.submit({"type": "plan", "system": "decay"}) + "/events")
    page.wait(lambda: page.run("return source.readyState === EventSource.CLOSED"))
    assert page.run("return states").count("succeeded") == 1


def test_the_editor_keeps_every_field_of_a_file(page: Page, daemon: Daemon) -> None:
    system = {
        "name": "complete", "description": "Two\nlines",
        "states": [{"name": "x", "initial": 0, "final": 1, "min": -2, "max": 2, "guess": [0, 1], "penalty": 5,
                    "final_penalty": 6}, {"name": "w", "initial": "2*k", "periodic": True, "wraps": 360}],
        "controls": [{"name": "u", "min": -1, "max": 1, "guess": 0.1, "max_rate": 3, "move_penalty": 4}],
        "parameters": {"k": 1 / 3, "size": {"min": 1, "max": 3, "guess": 2}, "any": {}},
        "inputs": {"wind": 0}, "definitions": {"drag": "k*x"},
        "outputs": {"y": "2*x", "angle": {"expression": "w", "wraps": 6}},
        "algebraic": [{"name": "z", "min": -5, "max": 5, "guess": 1, "penalty": 2}], "equations": ["z + z^3 == x"],
        "dynamics": {"x": "u - drag + wind", "w": "0"}, "running_cost": "u^2", "terminal_cost": "t",
        "constraints": ["x <= 3", {"constraint": "u <= 2", "penalty": 7}], "terminal_constraints": ["x >= 0"],
        "horizon": {"min": 1, "max": 9, "guess": 2}}
    page.open(daemon, "system")
    page.give_file("system.json", json.dumps(system | {"running_cost": "u^"}).encode())
    page.see("the text ends", ".problem")
    page.type("Running cost", "u^2" + Keys.ENTER)
    page.see("Saved")
    assert daemon.get("/v1/systems/complete") == system | {"id": "complete"}
    page.give_file("system.json", json.dumps(system | {"horizon": 4}).encode())
    page.answer("Replace")
    assert page.value("Horizon") == "4"
    assert daemon.get("/v1/systems/complete")["horizon"] == 4


def test_the_editor_keeps_tables_and_phases(page: Page, daemon: Daemon) -> None:
    system = {"name": "staged", "states": [{"name": "x", "initial": 0}], "dynamics": {"x": "rate(t)"},
              "tables": {"rate": {"axes": [[0, 1]], "values": [1, 2]}}, "running_cost": "x^2",
              "phases": [{"name": "a", "duration": 1, "jump": {"x": "0"}}, {"name": "b", "duration": 2}]}
    page.open(daemon, "system")
    page.give_file("system.json", json.dumps(system | {"running_cost": "x^"}).encode())
    page.see("the text ends", ".problem")
    page.type("Running cost", "x^2" + Keys.ENTER)
    page.see("Saved")
    assert daemon.get("/v1/systems/staged").items() >= system.items()


def test_from_a_dropped_file_to_a_plan_with_its_model(page: Page, daemon: Daemon) -> None:
    page.open(daemon, "learn", "decay")
    page.drop_file("log.csv", decay_log("# from the rig\nSeconds,U,Level [m]"))
    page.see("Read 30 rows of 3 columns")
    assert [page.value(label) for label in ("Time", "Control u", "State x")] == ["Seconds", "U", ""]
    page.press("Train")
    page.see("No column measures a state", ".problem")
    page.choose("State x", "Level [m]")
    page.press("Train")
    model = page.fact("Model")
    assert daemon.get(f"/v1/models/{model}")["parameters"]["k"] == pytest.approx(0.5, rel=1e-4)
    assert len(page.curves("Loss")["training"]) > 1
    level = page.curves("x", ".prediction")
    assert len(level["data"]) == 30 and heights(level["prediction"]) == pytest.approx(heights(level["data"]), rel=1e-3)
    field = page.curves("dx/dt")
    assert heights(field["model"]) == pytest.approx([-0.5 * point["x"] for point in field["model"]], rel=1e-3)
    assert heights(field["equations"]) == pytest.approx([-point["x"] for point in field["equations"]])

    page.press("Plan with this model")
    page.press("Plan")
    cost = daemon.post("/v1/plan", {"system": "decay", "model": model})["cost"]
    assert float(page.fact("Cost")) == pytest.approx(cost, rel=1e-5)


def test_it_asks_what_the_daemon_will_not_guess(page: Page, daemon: Daemon) -> None:
    page.open(daemon, "learn", "decay")
    page.give_file("log.csv", "date;°C;note\n01/02/2024;1,250;a\n01/03/2024;2,500;b\n".encode("windows-1252"))
    for answer in ("It is Windows-1252", "The month comes first", "The comma is the decimal mark"):
        page.press(answer)
    page.see("seconds since 01/02/2024", "td")
    page.see("text: line 2 has 'a'", "td")
    dataset = newest(daemon, "datasets")
    assert (dataset["data"]["date"], dataset["data"]["°C"]) == ([0, 86400], [1.25, 2.5])
    page.press("Delete")
    page.answer("Delete")
    page.wait(lambda: not page.texts("table"))
    assert daemon.request("GET", f"/v1/datasets/{dataset['id']}").status == 404


def test_a_long_log_offers_its_sensors(page: Page, daemon: Daemon) -> None:
    page.open(daemon, "learn", "decay")
    page.give_file("log.xlsx", workbook())
    page.see("is not CSV but Microsoft Excel", ".problem")
    rows = [line.split(",") for line in decay_log("t,u,x").split()[1:]]
    log = "t,sensor,value\n" + "".join(f"{t},u,{u}\n{t},Probe,{x}\n" for t, u, x in rows)
    page.give_file("log.csv", log.encode())
    page.see("Read 60 rows of 3 columns")
    assert page.value("Control u") == "u"
    page.choose("State x", "Probe")
    page.press("Train")
    assert daemon.get(f"/v1/models/{page.fact('Model')}")["parameters"]["k"] == pytest.approx(0.5, rel=1e-4)
    level = page.curves("x", ".prediction")
    assert len(level["data"]) == 30 and heights(level["prediction"]) == pytest.approx(heights(level["data"]), rel=1e-3)


def test_a_network_shows_its_loss_live_and_can_be_cancelled(page: Page, daemon: Daemon) -> None:
    rows = (ROOT / "examples" / "oscillator.csv").read_text().splitlines()
    shown = [row for row in rows[1:] if row.startswith(("1,", "2,"))]
    page.open(daemon, "learn", "oscillator")
    page.drop_file("oscillator.csv", "\n".join([rows[0], *shown]))
    page.see("Read ")
    page.type("Hidden layers", "4, 3")
    page.press("Optimizer")
    page.type("Updates", 100_000_000)
    page.press("Train")
    page.wait(lambda: len(page.curves("Loss")["training"]) >= 2)
    page.press("Cancel")
    page.see("Cancelled")
    assert newest(daemon, "jobs")["state"] == "cancelled"

    page.type("Updates", 20)
    page.press("Train")
    layers = daemon.get(f"/v1/models/{page.fact('Model')}")["layers"]
    assert [len(layer["bias"]) for layer in layers] == [4, 3, 2]
    assert list(page.curves("x against v")) == ["model", "prediction"]
    page.choose("Trajectory", "1", -1)
    second = [float(row.split(",")[3]) for row in shown if row.startswith("2,")]
    assert heights(page.curves("x", ".prediction")["data"]) == second


def test_the_field_of_many_states_is_a_chosen_slice(page: Page, daemon: Daemon) -> None:
    run = daemon.request("POST", "/v1/simulate?format=csv", {"system": "cart_pole", "controls": {"force": 1}})
    dataset = daemon.upload(run.body.decode())
    model = daemon.post("/v1/models", {"kind": "parametric", "parameters": {"m2": 0.4}})["id"]
    page.open(daemon, f"learn/{model}")
    page.choose("Data set", dataset)
    page.see("Read 101 rows")
    page.press("Compare with the data")
    assert list(page.curves("theta against x")) == ["model", "equations", "prediction"]
    page.choose("Across", "omega")
    page.curves("theta against omega")
    assert [text for text in page.texts(".vector-field label > span") if "held" in text] == [
        "x held at", "v held at", "force held at"]
    page.type("v held at", "fast" + Keys.TAB)
    page.find(".vector-field .problem")
    assert page.control("v held at").get_attribute("aria-invalid")


def test_long_series_are_thinned_but_keep_their_spikes(page: Page, daemon: Daemon) -> None:
    rows = decay_log("t,u,x", 100_000).splitlines()
    rows[54_321] = rows[54_321].rpartition(",")[0] + ",7"
    dataset = daemon.upload("\n".join(rows))
    page.open(daemon, "learn", "decay")
    page.choose("Data set", dataset)
    page.see("Read 100,000 rows")
    page.press("Compare with the data")
    curves = page.curves("x", ".prediction")
    assert max(heights(curves["data"])) == 7
    assert all(len(points) < 2500 and points[-1]["x"] == 2.99997 for points in curves.values())


def test_jobs_are_paged_filtered_followed_and_deleted(page: Page, own: Daemon) -> None:
    own.start("--workers", 0)
    jobs = [own.submit({"type": "plan", "system": "pendulum"}) for _ in range(22)]
    oldest = jobs[0].rpartition("/")[2]
    page.open(own, "jobs")
    page.wait(lambda: len(page.texts("tbody tr")) == 20)
    page.press("Older")
    page.press(oldest)
    page.see("Waiting for a worker")
    page.press("Cancel")
    assert page.fact("State") == "cancelled"
    page.press("← All jobs")
    page.choose("State", "cancelled")
    page.wait(lambda: page.texts("td a") == [oldest])
    page.press(oldest)
    for answer, status in (("Cancel", 200), ("Delete", 404)):
        page.press("Delete")
        page.answer(answer)
        page.see("no such jobs" if status == 404 else oldest)
        assert own.request("GET", jobs[0]).status == status


def test_every_type_of_job_shows_its_result(page: Page, daemon: Daemon) -> None:
    data = {"system": "decay", "dataset": daemon.upload(decay_log("t,u,x"))}
    requests = {
        "Checked cost": {"type": "plan", "system": "decay"},
        "Cost": {"type": "simulate", "system": "decay", "controls": {"u": 0}},
        "Violation": {"type": "closed_loop", "controller": {"system": "decay", "steps": 5}},
        "Cut short": {"type": "sample", "system": "decay"},
        "Model": {"type": "train", **data, "model": {"kind": "parametric", "fit": {"k": {}}}},
        "Trajectories": {"type": "predict", **data},
        "Points": {"type": "vector_field", "system": "decay", "grid": {"u": [0, 1]}}}
    page.open(daemon, "jobs")
    for fact, request in requests.items():
        page.load(daemon, daemon.submit(request).removeprefix("/v1/"))
        page.see(request["type"].replace("_", " "), "dd")
        assert page.fact(fact) and page.fact("State") == "succeeded"


def test_a_model_is_downloaded_used_and_deleted(page: Page, daemon: Daemon) -> None:
    network = {"kind": "neural", "states": ["v", "x"], "controls": ["u"],
               "layers": [{"weights": [[0, -1, 1], [1, 0, 0]]}]}
    model = daemon.post("/v1/models", network)["id"]
    page.open(daemon, "models")
    page.press(model)
    assert page.fact("Layers") == "3 → 2"
    page.press("Download JSON")
    assert json.loads(page.downloaded(f"{model}.json")) == daemon.get(f"/v1/models/{model}")
    page.press("Use in a plan")
    page.press("Plan")
    assert page.fact("Status") == "optimal"
    assert (page.find("#system-picker").get_property("value"), page.value("Model")) == ("oscillator", model)
    page.browser.back()
    page.press("Delete")
    page.answer("Delete")
    page.wait(lambda: page.browser.current_url.endswith("#/models"))
    assert daemon.request("GET", f"/v1/models/{model}").status == 404


def test_it_shows_a_poor_fit_a_list_of_parameters_and_a_linear_model(page: Page, daemon: Daemon) -> None:
    log = {"t": list(range(40)), "u": [0] * 40, "x": [-999 if t == 9 else math.sin(t / 3) for t in range(40)]}
    job = daemon.submit({"type": "train", "system": "decay", "dataset": log,
                         "model": {"kind": "parametric", "fit": {"k": {"min": 1, "max": 2, "per_trajectory": True}}}})
    reason = daemon.result(job)["reason"]
    page.open(daemon, job.removeprefix("/v1/"))
    assert page.fact("Status") == "poor fit"
    for words in (reason[1:30], "in rows 10.", "k, trajectory 1"):
        page.see(words)
    model = daemon.post("/v1/models", {"kind": "linear", "states": ["x"], "controls": ["u"], "A": [[-1]], "B": [[1]]})
    page.open(daemon, f"models/{model['id']}")
    assert page.fact("States") == "x"


def test_it_asks_for_the_token_and_keeps_it_out_of_addresses(browser: Chrome, own: Daemon, tmp_path: Path) -> None:
    (tmp_path / "token").write_text("opensesame\n")
    (tmp_path / "reader").write_text("justlooking\n")
    own.start("--token-file", tmp_path / "token", "--read-token-file", tmp_path / "reader")
    page = Page(browser, tmp_path)
    page.load(own, "plan")
    page.type("Token", "wrong" + Keys.ENTER)
    page.see("That token was refused", "p")
    page.type("Token", "justlooking" + Keys.ENTER)
    page.find("h1")
    browser.refresh()
    page.press("Plan")
    page.see("That token may not do this", "p")
    page.type("Token", "opensesame" + Keys.ENTER)
    page.press("Download CSV")
    assert page.downloaded("job_*.csv").startswith(b"t,x")
    urls = page.close()
    assert any(url.endswith("/events") for url in urls) and not any("opensesame" in url for url in urls)


def test_what_users_wrote_stays_text(page: Page, daemon: Daemon) -> None:
    def check() -> None:
        page.see(MARKUP)
        assert page.run("return document.querySelectorAll('main img, main b:not(figcaption b)').length") == 0

    daemon.post("/v1/systems", DECAY | {"name": "marked", "description": MARKUP})
    model = daemon.post("/v1/models", {"kind": "parametric", "parameters": {"k": 2}, "name": MARKUP,
                                       "description": MARKUP})["id"]
    page.open(daemon, "plan", "marked")
    check()
    page.go("Models")
    check()
    page.press(model)
    page.fact("Name")
    check()
    page.go("Learn")
    page.drop_file(MARKUP, f"t\tu\t__proto__\t{MARKUP}\n0\t0\t1\t{MARKUP}\n1\t0\t2\tb\n")
    page.see("__proto__", "td")
    check()
    page.choose("State x", MARKUP)
    page.press("Train")
    page.see(MARKUP, ".problem")
    check()


def test_it_fits_a_phone_follows_the_dark_scheme_and_labels_its_controls(page: Page, daemon: Daemon) -> None:
    def line_colour() -> str:
        return page.run("return Chart.getChart(arguments[0]).data.datasets[0].borderColor", page.find("canvas"))

    dataset = daemon.upload(decay_log("t,force,x"))
    page.open(daemon, "plan")
    page.press("Plan")
    light = line_colour()
    page.emulate(360, 700, "dark")
    page.wait(lambda: line_colour() != light)
    page.go("Learn")
    page.choose("Data set", dataset)
    page.see("Read 30 rows")
    for view in ("System", "Plan", "Learn", "Jobs", "Models"):
        page.go(view)
        page.wait(lambda: page.run("return document.body.scrollWidth <= document.body.clientWidth"))
        assert page.run("""return visible("input, select, textarea, canvas")
            .filter((node) => !node.labels?.length && !node.ariaLabel).map((node) => node.outerHTML)""") == []
