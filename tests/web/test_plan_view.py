"""Planning, and seeing a plan's limits."""
import pytest
from plants import DECAY, DETOUR, heights, newest
from selenium.webdriver import Keys


def test_a_plan_shows_its_figures_curves_and_bounds(page, daemon):
    page.open(daemon, "plan")
    for typed, words in (("many", "'many' is not a number"), ("1,5", "Write 1.5 with a decimal point"), ("0", "1")):
        page.type("Steps", typed + Keys.ENTER)
        page.see(words, ".problem")
        assert page.run("return arguments[0].ariaInvalid", page.control("Steps"))
        assert page.focused() == page.control("Steps")
    page.type("Steps", 20)
    page.submit("Plan")
    assert page.fact("Status") == "optimal" and not page.texts(".problem")
    page.see("The plan job has ended: optimal", "[role=status]")
    job = newest(daemon, "jobs")
    plan = job["result"]
    assert float(page.fact("Cost")) == pytest.approx(plan["cost"], rel=1e-5)
    assert heights(page.curves("theta")["theta"]) == plan["states"]["theta"]
    for view in ("plan", f"jobs/{job['id']}"):
        page.load(daemon, view)
        page.see("cart_pole", ".source")
        force = page.curves("force")
        assert heights(force["force"])[:-1] == plan["controls"]["force"]
        assert (heights(force["min"]), heights(force["max"])) == ([-20, -20], [20, 20])
    page.press("Download CSV")
    assert page.downloaded(f"{job['id']}.csv").startswith(b"t,x,theta,v,omega,force")


def test_a_plan_takes_options_and_says_why_it_failed(page, daemon):
    page.open(daemon, "plan", "decay")
    for title in ("Method and solver", "Start and target", "Goal and limits"):
        page.press(title)
    page.choose("Hold", "quadratic")
    page.type("x, initial", 0.25)
    page.type("Horizon", 3)
    page.type("Steps", 6)
    page.type("u, max", "[0.1, 0.1, 0.1, 0.05, 0.05, 0.05]")
    page.submit("Plan")
    control = page.curves("u")
    assert [point["x"] for point in control["u"]] == pytest.approx([i / 4 for i in range(13)])
    assert heights(control["max"]) == [0.1] * 3 + [0.05] * 4 and page.curves("x")["x"][0]["y"] == 0.25
    page.see("u control, with bounds that vary", "figcaption")
    page.type("Other fields, as JSON", '{"initial": {"x": 1}}')
    page.submit("Plan")
    page.see("The form already gives initial.x", ".problem")
    page.type("Other fields, as JSON", '{"bounds": {"u": {"min": -0.5}}}')
    page.type("x, final", 50)
    page.submit("Plan")
    assert page.fact("Status") == "infeasible"
    entry, = [margin for margin in newest(daemon, "jobs")["result"]["margins"] if margin["limit"] == "u"]
    assert (entry["curve"]["min"][0], entry["curve"]["max"][0]) == (-0.5, 0.1)
    page.see(newest(daemon, "jobs")["result"]["reason"][1:], ".notice")


def test_a_plan_chooses_its_grid_or_takes_one(page, daemon):
    page.open(daemon, "plan", "decay")
    page.type("Horizon", 1000)
    page.submit("Plan")
    time = newest(daemon, "jobs")["result"]["time"]
    assert int(page.fact("Steps")) == len(time) - 1 and [point["x"] for point in page.curves("u")["u"]] == time
    page.press("Grid")
    page.type("Times of the nodes", "0, 1, 10, 1000")
    page.submit("Plan")
    assert page.fact("Steps") == "3"
    time = [k / 1e4 for k in range(6000)] + list(range(1, 41))
    points = page.run("return import('/static/series.js').then(({pointsOf}) => pointsOf(arguments[0], arguments[0]))",
                      time)
    assert len(points) < 1300 and heights(points)[-41:] == time[-41:]


def test_a_plan_shows_warnings_and_what_gave_way(page, daemon):
    daemon.post("/v1/systems", DECAY | {"name": "soft", "states": [{"name": "x"}],
                                        "constraints": [{"constraint": "u<=-2", "penalty": 9}]})
    page.open(daemon, "plan", "soft")
    page.submit("Plan")
    page.see("'x' has no initial value", ".notice")
    page.see("A soft limit gave way: u<=-2, by 1 at t =", ".notice")
    assert ["u<=-2", "constraint", "-1"] in [list(row.values())[:3] for row in page.table("Margins")]


@pytest.mark.everywhere
def test_an_obstacle_is_shaded_and_one_run_is_laid_over_another(page, daemon):
    daemon.call("PUT", "/v1/systems/detour", DETOUR)
    page.open(daemon, "plan", "detour")
    page.submit("Plan")
    first = newest(daemon, "jobs")["result"]
    margin = heights(page.curves(DETOUR["constraints"][0])["margin"])
    assert min(margin) == pytest.approx(0, abs=0.01) and margin[-1] > 25
    page.wait(lambda: page.is_shaded("y against x", 5.6, 0.3))
    assert [page.is_shaded("y against x", x, y) for x, y in ((6.4, 0.3), (1.6, 0.3), (9, 2.3))] == [False, False, True]
    page.press("Parameters and inputs")
    page.type("radius", '{"time": [0, 9], "values": [1, 0.5]}')
    page.submit("Plan")
    page.choose("Lay run 2 over", daemon.get("/v1/jobs")["items"][1]["id"])
    page.wait(lambda: "run 1" in page.curves("y") and page.is_shaded("y against x", 4.3, 0.3))
    assert heights(page.curves("y")["run 1"]) == first["states"]["y"] and not page.is_shaded("y against x", 5.6, 0.3)
    page.picture("obstacle")
    page.choose("Across", "y")
    page.wait(lambda: page.is_shaded("x against y", 0.3, 4.3))


def test_phases_and_scenarios_are_drawn(page, daemon):
    staged = {name: value for name, value in DECAY.items() if name != "horizon"} | {"name": "staged", "phases": [
        {"name": "coast", "duration": 1, "bounds": {"u": {"min": -0.01}}},
        {"name": "brake", "duration": 1, "constraints": ["x >= 0.15"]}]}
    daemon.post("/v1/systems", staged)
    page.open(daemon, "plan", "staged")
    page.submit("Plan")
    assert [row["Phase"] for row in page.table("Phases")] == ["coast", "brake"]
    assert min(point["x"] for point in page.curves("x >= 0.15")["margin"]) >= 1
    assert page.curves("u")["min"][0]["y"] == -0.01
    page.find("[type=range]").send_keys(Keys.HOME)
    page.wait(lambda: page.is_shaded("u against x", 0.7, -0.03))
    page.picture("phases")
    page.choose_system("decay")
    page.press("Scenarios")
    page.type("Scenarios", '[{}, {"parameters": {"k": 3}}]')
    page.submit("Plan")
    second = newest(daemon, "jobs")["result"]["scenarios"][1]
    assert heights(page.curves("x")["other scenarios"]) == second["states"]["x"]


@pytest.mark.everywhere
def test_a_result_is_marked_once_what_it_came_from_has_changed(page, daemon):
    daemon.call("PUT", "/v1/systems/changing", DECAY | {"name": "changing"})
    page.open(daemon, "plan", "changing")
    page.press("Start and target")
    page.type("x, initial", 2)
    page.submit("Plan")
    assert page.fact("Status") == "optimal" and not page.texts(".stale")
    page.type("Steps", 7)
    page.see("Out of date. Since this result, the options changed", ".stale")
    page.type("Steps", "")
    page.wait(lambda: not page.texts(".stale"))
    page.go("System")
    page.press("Add constraint")
    page.focused().send_keys("x >= 1.5")
    page.go("Plan")
    page.see("unsaved changes", ".notice")
    page.go("System")
    page.submit("Save")
    page.go("Plan")
    page.see("the system changed", ".stale")
    page.picture("stale")
    assert page.value("x, initial") == "2"
    page.submit("Plan")
    assert not page.texts(".stale") and "x >= 1.5" in [row["Limit"] for row in page.table("Margins")]
    page.choose_system("decay")
    page.see("Press Plan")
