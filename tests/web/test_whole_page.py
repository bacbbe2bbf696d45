"""What holds all over the page, and its list of jobs."""
import pytest
from harness import ROOT
from plants import DECAY, decay_log, heights
from selenium.webdriver import Keys

MARKUP = '<img src="/planted" onerror="alert(1)"><b>'
LONG_NAME = "temperature_of_the_second_reactors_cooling_jacket_at_its_outlet"


def test_only_the_pages_files_are_public(own, tmp_path):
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


@pytest.mark.everywhere
def test_it_tells_the_truth_while_the_daemon_is_down_and_then_goes_on(page, own):
    own.start("--workers", 0)
    page.open(own, "plan", "pendulum")
    page.type("Steps", 20)
    page.press("Plan")
    page.see("Waiting for a worker")
    own.stop()
    page.choose("System", "cart_pole")
    page.see("The daemon does not answer", ".problem")
    assert (page.value("System"), page.value("Steps")) == ("pendulum", "20")
    own.start("--listen", f"127.0.0.1:{own.port}")
    assert page.fact("Status") == "optimal"
    page.wait(lambda: not page.texts(".problem"))


def test_jobs_are_listed_live_paged_filtered_followed_and_deleted(page, own):
    own.start("--workers", 0)
    page.open(own, "jobs")
    page.see("no such jobs")
    oldest = own.submit({"type": "predict", "system": DECAY, "dataset": own.upload(decay_log(), "?name=monday")})
    assert [page.table("Jobs")[0][key] for key in ("Job", "System", "Data", "State")] == [
        "predict", "decay", "monday", "queued"]
    others = [own.submit({"type": "plan", "system": "pendulum"}) for _ in range(21)]
    own.post(f"{others[-1]}/cancel")
    page.wait(lambda: [row["State"] for row in page.table("Jobs")] == ["cancelled"] + ["queued"] * 19)
    page.picture("jobs")
    page.press("Older")
    page.press("predict")
    page.see("Waiting for a worker")
    page.press("Cancel")
    page.wait(lambda: page.fact("State") == "cancelled")
    page.press("← All jobs")
    page.choose("State", "cancelled")
    page.wait(lambda: page.texts("td a") == ["plan", "predict"])
    page.press("predict")
    for answer, status in (("Cancel", 200), ("Delete", 404)):
        page.press("Delete")
        page.answer(answer)
        page.wait(lambda: own.request("GET", oldest).status == status)
    page.wait(lambda: page.texts("td a") == ["plan"])


def test_every_type_of_job_shows_its_result(page, daemon):
    data = {"system": "decay", "dataset": daemon.upload(decay_log())}
    table = {"kind": "parametric", "parameters": {}, "tables": {"g": {"axes": [[0, 3]], "values": [0, 1]}}}
    requests = {
        "Checked cost": {"type": "plan", "system": "decay"},
        "Cost": {"type": "simulate", "system": "decay", "controls": {"u": 0}},
        "Median step": {"type": "closed_loop", "controller": {"system": "decay", "steps": 5}},
        "Cut short": {"type": "sample", "system": "decay"},
        "See the model": {"type": "train", **data, "model": {"kind": "parametric", "fit": {"k": {}}}},
        "runs freely": {"type": "predict", **data},
        "Points": {"type": "vector_field", "system": "decay", "grid": {"u": [0, 1]}},
        "The curve": {"type": "curve", "model": table}}
    page.open(daemon, "jobs")
    for words, request in requests.items():
        job = daemon.submit(request).removeprefix("/v1/")
        page.load(daemon, job)
        page.find("h1", job.removeprefix("jobs/"))
        page.see(words, ".result")


def test_event_source_stops_once_the_job_has_ended(page, daemon):
    page.open(daemon, "jobs")
    page.run("""
        window.states = [];
        window.source = new EventSource(arguments[0]);
        source.onmessage = ({data}) => states.push(JSON.parse(data).state);""",
             daemon.submit({"type": "plan", "system": "decay"}) + "/events")
    page.wait(lambda: page.run("return source.readyState === EventSource.CLOSED"))
    assert page.run("return states").count("succeeded") == 1


def test_it_asks_for_the_token_and_keeps_it_out_of_addresses_and_programs(page, own, tmp_path):
    (tmp_path / "token").write_text("opensesame\n")
    (tmp_path / "reader").write_text("justlooking\n")
    own.start("--token-file", tmp_path / "token", "--read-token-file", tmp_path / "reader")
    page.load(own, "control")
    page.type("Token", "wrong" + Keys.ENTER)
    page.see("That token was refused", "p")
    page.type("Token", "justlooking" + Keys.ENTER)
    page.choose_system("van_der_pol")
    page.press("Create")
    page.see("That token may not do this", "p")
    page.type("Token", "opensesame" + Keys.ENTER)
    page.see("Bearer $COSTATE_TOKEN", "pre")
    urls = page.run("return performance.getEntries().map(({name}) => name).filter((name) => name.includes('://'))")
    assert all(url.startswith(own.url) for url in urls) and "opensesame" not in str([urls, page.texts("main")])


def test_what_users_wrote_stays_text(page, daemon):
    def check():
        page.see(MARKUP)
        assert page.run("return document.querySelectorAll('main img').length") == 0

    daemon.post("/v1/systems", DECAY | {"name": "marked", "description": MARKUP, "outputs": {"constructor": "x"}})
    daemon.post("/v1/models", {"kind": "parametric", "parameters": {"k": 2}, "name": MARKUP, "description": MARKUP})
    page.open(daemon, "plan", "marked")
    page.submit("Plan")
    assert list(page.curves("constructor")) == ["constructor"]
    check()
    page.go("Models")
    page.press(MARKUP)
    page.fact("Kind")
    check()
    page.go("Data")
    page.drop_file(MARKUP, f"t\tu\t__proto__\t{MARKUP}\n0\t0\t1\t{MARKUP}\n1\t0\t2\tb\n")
    assert heights(page.curves("__proto__")["__proto__"]) == [1, 2]
    check()
    page.choose("Start from", "system")
    page.choose("State x", MARKUP)
    page.submit("Train")
    page.see(MARKUP, ".problem")
    check()


def test_it_fits_a_phone_follows_the_dark_scheme_and_labels_its_controls(page, daemon):
    def line_colour():
        return page.run("return Chart.getChart(arguments[0])?.data.datasets[0]?.borderColor", page.find("canvas"))

    if not hasattr(page.browser, "execute_cdp_cmd"):
        pytest.skip("only Chromium can be made to play a phone")
    daemon.post("/v1/systems", DECAY | {"name": LONG_NAME, "outputs": {LONG_NAME: "2*x"}})
    page.open(daemon, "data", LONG_NAME)
    page.drop_file(f"{LONG_NAME}.csv", decay_log(f"t,u,{LONG_NAME}"))
    page.choose("Start from", "system")
    page.submit("Train")
    page.go("Plan")
    page.submit("Plan")
    light = page.wait(line_colour)
    emulate = page.browser.execute_cdp_cmd
    emulate("Emulation.setDeviceMetricsOverride",
            {"width": 360, "height": 1600, "deviceScaleFactor": 1, "mobile": False})
    emulate("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]})
    try:
        page.wait(lambda: line_colour() != light)
        for view in ("Data", "System", "Models", "Plan", "Control", "Jobs"):
            page.go(view)
            page.wait(lambda: page.run("return document.body.scrollWidth <= document.body.clientWidth"))
            page.picture(f"phone-{view}", whole=False)
            assert page.run("""return visible("input, select, textarea, canvas")
                .filter((node) => !node.labels?.length && !node.ariaLabel).map((node) => node.outerHTML)""") == []
            assert page.run("""return visible("label > span, figcaption, b, td")
                .filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.outerHTML)""") == []
    finally:
        emulate("Emulation.clearDeviceMetricsOverride", {})
        emulate("Emulation.setEmulatedMedia", {"features": []})
