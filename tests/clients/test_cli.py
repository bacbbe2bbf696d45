"""The costate command, against the real daemon."""
import json
import math
import os
import pty
import re
import select
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import PATIENCE, PROGRAM, ROOT, SANITIZER_REPORT, environment, wait_until
from samples import ENDLESS
from scripted_server import DROP, closed_port, scripted

CLI = str(Path(PROGRAM).with_name("costate"))
DECAY = {"name": "decay", "states": [{"name": "x", "initial": 1}], "controls": [{"name": "u", "min": -1, "max": 1}],
         "parameters": {"k": 1, "gain": 1}, "dynamics": {"x": "gain*u - k*x"}, "running_cost": "x^2 + u^2",
         "horizon": 2}
ENDLESS_TRAINING = ("train", ROOT / "examples/oscillator.json", ROOT / "examples/oscillator.csv", "optimizer=adam",
                    "updates=1000000")
STEERING = "a\x1b[2Jb\x9b2Jc\u202ed\re"


class Shell:
    """Runs the command in a folder that has decay.json."""

    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        (folder / "decay.json").write_text(json.dumps(DECAY))

    def start(self, *words, variables={}, **streams):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.Popen([CLI, *map(str, words)], cwd=self.folder, **streams,
                                env=environment(COSTATE_URL=self.url, TERM="xterm", **variables),
                                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

    def run(self, *words, input="", **options):
        return finish(self.start(*words, **options), input)

    def __call__(self, *words, **options):
        status, output, errors = self.run(*words, **options)
        assert (status, errors) == (0, "")
        return output

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options))

    def summary(self, *words, **options):
        return dict(re.findall(r"^(\w+) +(.*)$", self(*words, **options), re.MULTILINE))


def finish(process, input=""):
    try:
        output, errors = ((stream or b"").decode() for stream in process.communicate(input.encode(), PATIENCE))
    finally:
        process.kill()
    assert not SANITIZER_REPORT.search(errors), errors
    return process.returncode, output, errors


@contextmanager
def terminal():
    """A pseudo-terminal's descriptor, and a function that reads it until some text appears."""
    screen, device = pty.openpty()
    shown = bytearray()

    def read_until(text):
        while text.encode() not in shown:
            assert select.select([screen], [], [], PATIENCE)[0], shown
            shown.extend(os.read(screen, 1 << 16))
        return shown.decode(errors="replace")
    try:
        yield device, read_until
    finally:
        os.close(screen)
        os.close(device)


@pytest.fixture
def costate(daemon, tmp_path):
    return Shell(daemon.url, tmp_path)


@pytest.fixture
def log(costate):
    """A recording of decay.json with k = 0.5 and gain = 2."""
    recording = costate("simulate", "decay.json", "parameters.k=0.5", "parameters.gain=2",
                        "controls.u=[1,1,0,0,-1,1,0,1]", "--csv")
    (costate.folder / "log.csv").write_text(recording)
    return "log.csv"


def test_a_plan_prints_its_status_cost_and_check(costate, daemon):
    plan, summary = daemon.post("/v1/plan", {"system": "cancer_treatment"}), costate.summary("plan", "cancer_treatment")
    assert (summary["status"], summary["cost"]) == ("optimal", f"{plan['cost']:.6g}")
    assert (summary["start"], summary["end"]) == ("x 0.975", f"x {plan['states']['x'][-1]:.6g}")
    assert f"step_error {plan['check']['step_error']:.6g}" in summary["check"]


def test_a_plan_prints_its_margins_and_what_gave_way(costate):
    output = costate("plan", "decay.json", "final.x=5", "final_penalty.x=100", 'system.constraints=["x <=\\t3"]')
    assert re.search(r"^margins +max of u: \S+ at t = .*\n +x <=\\u00093: 2 at t = .*\n +final of x: -4 at t = 2\n"
                     r"gave_way +final of x: -4 at t = 2$", output, re.MULTILINE), output


def test_a_plan_with_scenarios(costate):
    words = ("plan", "van_der_pol", "steps=4", "bounds.x.max=9", "scenarios=[{},{}]", "shared_steps=1")
    summary = costate(*words)
    assert "2, which cost from" in summary and "in scenario " in summary
    rows = costate(*words, "--csv").splitlines()
    assert rows[0].startswith("trajectory,t,") and [row[0] for row in rows[1:]] == ["0"] * 5 + ["1"] * 5


def test_warnings_are_in_the_summary_or_beside_the_csv(costate):
    words = ("plan", "decay.json", "initial.x=null")
    warning = costate.summary(*words)["warnings"]
    status, output, errors = costate.run(*words, "--csv")
    assert "'x' has no initial" in warning
    assert (status, errors) == (0, f"costate: warning: {warning}\n") and output.startswith("t,x,u")


def test_a_plan_is_replayed_on_its_own_grid(costate):
    plan = costate.json("plan", "decay.json", "times=[0,0.1,0.5,3]")
    replay = costate.json("simulate", "decay.json", "--plan", "-", input=json.dumps(plan))
    assert replay["time"] == plan["time"] and replay["states"]["x"] == pytest.approx(plan["states"]["x"], abs=1e-5)


@pytest.mark.parametrize("how", [[], ["--job"]])
def test_json_and_csv_are_the_daemons(costate, daemon, how):
    request = {"system": DECAY, "steps": 7}
    assert costate.json("plan", "decay.json", "steps=7", *how) | {"solve_ms": 0} == \
        daemon.post("/v1/plan", request) | {"solve_ms": 0}
    assert costate("plan", "-", "steps=7", "--csv", *how, input=json.dumps(DECAY)).encode() == \
        daemon.request("POST", "/v1/plan?format=csv", request).body


@pytest.mark.parametrize("form", [[], ["--json"], ["--csv"], ["--job"]])
def test_a_failed_plan_is_printed_with_status_1(costate, form):
    status, output, errors = costate.run("plan", "decay.json", "final.x=50", "steps=5", *form)
    assert status == 1 and output and "infeasible" in errors and "misses its final value" in output + errors


def test_any_field_can_be_set(tmp_path):
    (tmp_path / "base.json").write_text('{"steps": 1, "seed": 2, "bounds": null}')
    with scripted('{"status":"optimal"}') as server:
        Shell(server.url, tmp_path)(
            "plan", "steps=5", "decay.json", "--request", "base.json", "bounds.u.max=.30000000000000004", "a=null",
            "b=true", "c=two words/=", 'd="7"', "e=[1,{}]", "e.1.f=-0", "e.0=inf", "g=@base.json", "h=",
            "system.states.x.initial=3")
    assert json.loads(server.seen[0].body) == {
        "system": DECAY | {"states": [{"name": "x", "initial": 3}]}, "steps": 5, "seed": 2,
        "bounds": {"u": {"max": 0.1 + 0.2}}, "a": None, "b": True, "c": "two words/=", "d": "7",
        "e": ["inf", {"f": 0}], "g": {"steps": 1, "seed": 2, "bounds": None}, "h": ""}


def test_a_plan_can_be_simulated(costate):
    plan = costate("plan", "decay.json", "horizon=3", "initial.x=2", "--json")
    assert costate.json("simulate", "decay.json", "--plan", "-", input=plan)["cost"] == \
        pytest.approx(json.loads(plan)["cost"], rel=1e-5)


def test_fitting_predicting_and_planning_leave_no_data_behind(costate, daemon, log):
    before = daemon.get("/v1/datasets")
    printed = costate("train", "decay.json", log, log, "--fit", "all", "--save", "model.json")
    assert re.search(r"parameters +k 0\.5\S* ± \S+\n +gain 2\S* ± ", printed.replace("0.4999", "0.5"))
    model = json.loads((costate.folder / "model.json").read_text())
    assert model == daemon.get("/v1/models/" + printed.split()[1])
    assert costate.json("predict", "decay.json", log, "--model", "model.json")["rmse"]["x"] < 1e-4
    assert costate.json("plan", "decay.json", "--model", printed.split()[1])["cost"] == \
        daemon.post("/v1/plan", {"system": DECAY, "model": model})["cost"]
    assert costate.run("train", "decay.json", log, "--fit", "gian")[0] == 3
    assert daemon.get("/v1/datasets") == before


def test_a_network_is_the_default_and_a_stored_data_set_stays(costate, daemon, log):
    id = costate.summary("datasets", "add", log)["id"]
    trained = costate.summary("train", "decay.json", id, "model.hidden=[3]", "optimizer=adam", "updates=5")
    assert len(daemon.get("/v1/models/" + trained["model"])["layers"][0]["weights"]) == 3
    assert costate.summary("datasets", "show", id)["name"] == "log.csv"


def test_a_stopwatch_needs_its_option(costate):
    status, _, errors = costate.run("datasets", "add", "-", input="t,x\n23:30,1\n25:00,2")
    assert status == 3 and "--clock=minutes_seconds" in errors
    id = costate.json("datasets", "add", "-", "--clock", "minutes_seconds", input="t,x\n23:30,1\n25:00,2")["id"]
    assert costate("datasets", "show", id, "--csv").split() == ["t,x", "0,1", "90,2"]


def test_csv_dialects_are_passed_through(costate):
    (costate.folder / "a=b.csv").write_bytes("t;°C\r\n01/02/2024;1.234\r\n02/02/2024;2.345\r\n".encode("utf-16"))
    options = []
    for option in ("--charset=utf-16", "--dates=day_first", "--decimal=comma"):
        status, _, errors = costate.run("datasets", "add", "./a=b.csv", *options)
        assert status == 3 and errors.startswith("costate: ./a=b.csv: ") and re.search(r"--\w+=", errors)
        options.append(option)
    id = costate.json("datasets", "add", "./a=b.csv", *options, "--name", "a & b")["id"]
    assert costate.json("datasets", "show", id)["name"] == "a & b"
    assert costate("datasets", "show", id, "--csv").split() == ["t,°C", "0,1234", "86400,2345"]


def test_systems_are_shown_for_editing_added_and_deleted(costate, daemon):
    shown = costate("systems", "show", "cart_pole")
    assert json.loads(shown) == daemon.get("/v1/systems/cart_pole") and '\n  "horizon": 2\n}' in shown
    assert costate("systems", "add", "-", "name=mine", input=shown) == "mine\n"
    status, _, errors = costate.run("systems", "add", "decay.json", "name=mine")
    assert status == 3 and "add --replace" in errors and "PUT" not in errors
    costate("systems", "add", "decay.json", "name=mine", "--replace")
    assert re.search(r"^mine +no$", costate("systems"), re.MULTILINE)
    assert costate("systems", "delete", "mine") == ""
    assert daemon.request("GET", "/v1/systems/mine").status == 404


def test_a_system_is_replaced_only_as_it_was_seen(costate, daemon):
    costate("systems", "add", "decay.json", "name=shared")
    costate("systems", "show", "shared", "--save-etag", "first")
    first = (costate.folder / "first").read_text().strip()
    costate("systems", "add", "decay.json", "name=shared", "horizon=3", "--if-match", first, "--save-etag", "second")
    for words in (("add", "decay.json", "name=shared"), ("delete", "shared")):
        status, _, errors = costate.run("systems", *words, "--if-match", first)
        assert status == 3 and "shared has changed" in errors
        assert costate.run("systems", *words, "--if-match", " ")[0] == 2
    assert daemon.get("/v1/systems/shared")["horizon"] == 3
    costate("systems", "delete", "shared", "--if-match", (costate.folder / "second").read_text().strip())


def test_a_saved_etag_serves_whichever_form_was_shown(costate, daemon):
    batch = daemon.post("/v1/batches?wait=30", {"request": {"type": "plan", "system": DECAY}, "cases": [{}]})["id"]
    for kind, id, *options in (("datasets", daemon.upload("t,x\n0,1\n"), "--csv"), ("batches", batch)):
        costate(kind, "show", id, "--save-etag", "tag", *options)
        costate(kind, "delete", id, "--if-match", (costate.folder / "tag").read_text().strip())


def test_a_model_keeps_its_metadata_when_laid_out(costate):
    model = {"kind": "parametric", "parameters": {"k": 0.1 + 0.2},
             "metadata": {"a\\": ['"]}, \\', {}, [], [1, "],"], "x" * 100], "b": {}, "c": [[0.5] * 40, None]}}
    id = costate("models", "add", "-", input=json.dumps(model)).strip()
    assert json.loads(costate("models", "show", id)) == model
    assert id in costate("models")


def test_a_list_has_every_page(tmp_path):
    with scripted('{"items":[{"id":"a"}],"next":"7"}', '{"items":[{"id":"b"}],"next":null}') as server:
        assert Shell(server.url, tmp_path).json("jobs", "state=failed") == [{"id": "a"}, {"id": "b"}]
    assert [request.path for request in server.seen] == ["/v1/jobs?state=failed", "/v1/jobs?state=failed&cursor=7"]


def test_a_controllers_recent_steps(costate, daemon):
    id = daemon.post("/v1/controllers", {"system": "van_der_pol", "steps": 10})["id"]
    daemon.post(f"/v1/controllers/{id}/step", {"state": {"v": 0, "x": 1}, "time": 7})
    assert costate.json("controllers", "steps", id) == daemon.get(f"/v1/controllers/{id}")["recent_steps"]
    heading, row = map(str.split, costate("controllers", "steps", id).splitlines())
    assert heading[:2] == ["STEP_TIME", "STATUS"] and row[0] == "7"
    costate("controllers", "delete", id)


def test_a_function_is_fitted_and_its_curve_printed(costate, tmp_path):
    system, log = tmp_path / "unknown.json", tmp_path / "unknown.csv"
    system.write_text('{"states": [{"name": "x"}], "functions": {"f": {"arguments": 1}}, "dynamics": {"x": "f(x)"}}')
    log.write_text("t,x\n" + "".join(f"{k / 10},{2 ** (-k / 10)}\n" for k in range(21)))
    summary = costate.summary("train", str(system), str(log), "--fit", "all")
    assert summary["functions"].startswith("f(0.25) = -0.173")
    assert "f(0.5) = -0.346" in costate("run", "curve", "model=" + summary["model"], "axes=[[0.5]]")


def test_a_detached_job_can_be_awaited_shown_and_deleted(costate, daemon):
    id = costate("run", "closed_loop", "controller.system=van_der_pol", "controller.steps=10", "duration=2",
                 "--detach").strip()
    assert costate.json("jobs", "wait", id) == daemon.result(f"/v1/jobs/{id}")
    assert {"state": "succeeded", "statuses": "optimal 2"}.items() <= costate.summary("jobs", "show", id).items()
    assert costate("jobs", "show", id, "--csv").startswith("t,v,x,u")
    assert [job["id"] for job in costate.json("jobs", "limit=1")] == [id]
    costate("jobs", "delete", id)
    assert costate.run("jobs", "wait", id)[0] == 3


def test_a_result_with_nothing_to_summarise_says_so(costate):
    assert "--json" in costate("run", "vector_field", "decay.json", "grid.u=0")


def test_a_failed_job_says_why(costate):
    status, output, errors = costate.run("simulate", "decay.json", "system.dynamics.x=x^2 + 1", "controls.u=0", "--job")
    assert (status, output) == (1, "") and re.match(r"costate: job_\w+ failed: \w+", errors)


def test_training_shows_its_loss_on_a_terminal_and_ctrl_c_cancels_it(costate, daemon):
    before = daemon.get("/v1/datasets")
    with terminal() as (device, read_until):
        process = costate.start(*ENDLESS_TRAINING, stderr=device)
        try:
            assert re.search(r"\r\[[# ]+\] +\d+%  training  loss \d", read_until("  loss "))
        finally:
            process.send_signal(signal.SIGINT)
        assert finish(process)[:2] == (-signal.SIGINT, "")
        job = re.search(r"\r\x1b\[Kcostate: (job_\w+) is cancelled", read_until("cancelled"))[1]
    assert daemon.get(f"/v1/jobs/{job}")["state"] == "cancelled" and daemon.get("/v1/datasets") == before


def test_without_a_terminal_there_is_no_bar_and_sigterm_cancels(own, tmp_path):
    process = Shell(own.start("--workers", 0).url, tmp_path).start("plan", "decay.json", "--job")
    wait_until(lambda: own.get("/v1/jobs")["items"])
    process.terminate()
    ended, [job] = finish(process), own.get("/v1/jobs")["items"]
    assert ended == (-signal.SIGTERM, "", f"costate: {job['id']} is cancelled\n") and job["state"] == "cancelled"


def test_ctrl_c_leaves_a_job_that_was_only_watched(own, tmp_path):
    costate = Shell(own.start("--workers", 0).url, tmp_path)
    id = costate("plan", "decay.json", "--detach").strip()
    with terminal() as (device, read_until):
        process = costate.start("jobs", "wait", id, stderr=device)
        read_until("queued")
        process.send_signal(signal.SIGINT)
        assert finish(process)[0] == -signal.SIGINT
    assert own.get(f"/v1/jobs/{id}")["state"] == "queued"
    assert costate("jobs", "cancel", id) == f"{id} cancelled\n"


def test_a_lost_connection_names_the_job(tmp_path):
    with scripted('{"id":"job_1","state":"queued"}', DROP, DROP, DROP) as server:
        status, _, errors = Shell(server.url, tmp_path).run("plan", "decay.json", "--job")
    assert status == 4 and "was lost" in errors and "'costate jobs wait job_1'" in errors


def test_others_text_cannot_steer_the_terminal(costate, daemon):
    id = daemon.post("/v1/datasets", {"name": STEERING, "data": {"t": [0, 1], "note": [STEERING, "é"]}})["id"]
    printed = [costate("datasets"), costate("datasets", "show", id),
               costate.run("plan", "decay.json", STEERING + "=1")[2]]
    for form in ("--json", "--csv"):
        with terminal() as (device, read_until):
            costate("datasets", "show", id, form, stdout=device)
            printed.append(re.sub(r"\r+(\n|$)", "\n", read_until("é")))
    for text in printed:
        assert r"a\u001b[2Jb\u009b2Jc\u202ed\u000de" in text and not re.search("[\x1b\x9b\u202e\r]", text)
    assert STEERING in costate("datasets", "show", id, "--csv")


@pytest.mark.parametrize("words, status, cause", [
    ("pln", 2, "unknown command 'pln'; did you mean 'plan'?"),
    ("--json plan", 2, "the command comes first"),
    ("plan", 2, "'plan' needs a system"),
    ("plan decay.json extra", 2, "'extra' is neither"),
    ("plan decay.json --jsno", 2, "did you mean --json?"),
    ("plan decay.json --json=1", 2, "--json takes no value"),
    ("plan decay.json --model", 2, "--model needs a value"),
    ("plan decay.json --fit k", 2, "'plan' does not take --fit"),
    ("plan decay.json --json --csv", 2, "not both"),
    ("plan decay.json --detach --csv", 2, "--detach does not take --csv"),
    ("plan absent.json", 2, "cannot read absent.json: No such file"),
    ("plan ./", 2, "Is a directory"),
    ("plan -", 2, "not valid JSON: it ends too soon at line 1"),
    ("plan decay.json initial={x:1}", 2, "initial: not valid JSON"),
    ("plan decay.json initial..x=1", 2, "is not a field"),
    ("plan decay.json steps=1 steps.x=1", 2, "'steps' is a single value"),
    ("plan decay.json system.states.y.min=1", 2, "'system.states' has no such item"),
    ("plan decay.json initial.y=1", 3, "unknown state 'y'; choose from x (at initial.y)"),
    ("plan nothing", 3, "'nothing' (at system)\n'costate systems' lists them"),
    ("simulate decay.json --plan decay.json", 2, "is not a plan"),
    ("train decay.json", 2, "'train' needs data"),
    ("train decay.json data_0123456789abcdef", 3, "(at dataset)"),
    ("run", 2, "needs a type"),
    ("jobs wiat", 2, "did you mean 'wait'?"),
    ("jobs show", 2, "'jobs show' needs an id"),
    ("jobs show a b", 2, "does not take 'b'"),
    ("jobs --csv", 2, "'jobs list' does not take --csv"),
    ("models delete a?b", 3, "'a?b'"),
    ("jobs --url nowhere", 2, "is not a daemon's URL"),
])
def test_errors_name_their_cause(costate, words, status, cause):
    ended = costate.run(*words.split())
    assert ended[:2] == (status, "") and cause in ended[2]


def test_a_missing_column_is_mended_in_the_commands_own_terms(costate):
    recording = "Year,x,u\n0,1,0\n1,0.4,0\n"
    assert "with columns.NAME='HEADER'" in costate.run("predict", "decay.json", "-", input=recording)[2]
    assert "rmse" in costate.summary("predict", "decay.json", "-", "columns.t=Year", input=recording)


def test_output_that_cannot_be_written_is_an_error(costate):
    with open("/dev/full", "w") as full:
        status, _, errors = costate.run("plan", "decay.json", stdout=full)
    assert status == 2 and "No space left" in errors


def test_it_says_how_to_reach_a_daemon(own, tmp_path):
    with closed_port() as url:
        status, _, errors = Shell(url, tmp_path).run("systems")
    assert status == 4 and url in errors and "Start one with 'costated'" in errors
    with scripted("<html>") as server:
        status, _, errors = Shell(server.url, tmp_path).run("systems", "show", "x")
    assert status == 4 and "not a costate daemon" in errors
    (tmp_path / "token").write_text("a-token-of-some-length")
    costate = Shell(own.start("--token-file", tmp_path / "token").url, tmp_path)
    status, _, errors = costate.run("jobs")
    assert status == 3 and "Set COSTATE_TOKEN" in errors
    assert costate.json("jobs", variables={"COSTATE_TOKEN": "a-token-of-some-length"}) == []


def test_the_manuals_have_every_command_and_option(costate, daemon):
    assert costate("--version") == f"costate {daemon.get('/healthz')['version']}\n"
    commands = re.findall(r"^  ([a-z]+)  ", costate("--help"), re.MULTILINE)
    helps = "".join(costate(command, "--help") for command in commands)
    assert "train" in commands and max(map(len, helps.splitlines())) <= 80
    for manual in ("clients/cli/costate.1", "docs/cli.md"):
        text = (ROOT / manual).read_text().replace("\\-", "-")
        assert [word for word in {*commands, *re.findall(r"--\w+", helps)} if word not in text] == []


def test_batches(costate):
    sweep = {"request": {"type": "plan", "system": "van_der_pol"}, "sweep": {"steps": [20, 30]}}
    batch = costate("batches", "add", "-", input=json.dumps(sweep)).strip()
    assert [len(job["result"]["time"]) for job in costate.json("batches", "wait", batch)["jobs"]] == [21, 31]
    assert batch in costate("batches") and costate.summary("batches", "show", batch)["succeeded"] == "2"
    endless = costate("batches", "add", "-", input=json.dumps({"request": ENDLESS, "cases": [{}]})).strip()
    assert costate("batches", "cancel", endless) == f"{endless} cancelled\n"
    assert costate.run("batches", "wait", endless)[0] == 1


def write_decay_log(file, sign=1):
    """Of DECAY with k = 0.5, and a sensor's fault in row 31."""
    lines, x = ["t,u,x"], 1
    for row in range(120):
        u = (1, -1, 0.3)[row // 15 % 3]
        lines.append(f"{row / 5},{u},{-999 if row == 30 else x + 0.002 * math.sin(row ** 2)}")
        x += (2 * sign * u - x) * (1 - math.exp(-0.1))
    file.write_text("\n".join(lines))


def test_training_takes_options_for_the_log_and_reports_on_it(costate):
    write_decay_log(costate.folder / "log.csv")
    words = ("train", "decay.json", "log.csv", "--fit", "k", "--start", "free", "--noise", "x=0.002")
    summary = costate.summary(*words, "--hold", "u=zero")
    assert (summary["outliers"], summary["hold"]) == ("row 31", "zero") and summary["residuals"]
    assert re.fullmatch(r"x 99\.\d+% \(the best linear model: 99\.\d+%\)", summary["fit_percent"])
    assert costate.json(*words, "--hold", "linear")["hold"] == "linear"
    assert costate.run("train", "decay.json", "log.csv", "--noise", "0.1")[::2] == (
        2, "costate: --noise takes NAME=VALUE pairs, and '0.1' is none\n")


def test_a_poor_fit_is_a_failure_with_its_reason_and_is_still_saved(costate):
    write_decay_log(costate.folder / "log.csv", sign=-1)
    status, output, errors = costate.run("train", "decay.json", "log.csv", "model.fit.k.min=0.1", "--save", "poor.json")
    assert (status, errors) == (1, "costate: the training's status is poor_fit\n") and "\nreason " in output
    assert json.loads((costate.folder / "poor.json").read_text())["kind"] == "parametric"


def test_a_log_alone_gives_a_model_and_its_system(costate):
    write_decay_log(costate.folder / "log.csv")
    costate("train", "log.csv", "--controls", "u", "--measured", "x", "--kind", "linear", "--save", "model.json",
            "--save-system", "plant.json")
    prediction = costate.json("predict", "plant.json", "log.csv", "--model", "model.json")
    assert prediction["outliers"] == [31] and prediction["rmse"]["x"] < 0.01
    for words, advice in (([], "--controls and --measured"), (["--controls", "u"], "needs --measured")):
        status, _, errors = costate.run("train", "log.csv", *words)
        assert status == 2 and advice in errors
