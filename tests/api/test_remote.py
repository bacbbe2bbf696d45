"""Remote workers: clients notice no difference, and whatever dies, every job ends exactly once."""
import json
import signal
from contextlib import ExitStack, closing

import pytest
from pytest import approx

from cluster import Nats, Worker
from harness import make_certificate, run_to_exit, wait_until
from samples import ENDLESS, FIT_LEAK, SLIDER, TANK, TRACKER, tank_log

PLAN = {"type": "plan", "system": SLIDER, "steps": 5}
SAMPLE = {"type": "sample", "system": TANK, "steps": 5}


class Cluster:
    def __init__(self, daemon, folder, stack):
        self.daemon, self.folder, self.stack = daemon, folder, stack
        self.nats = stack.enter_context(Nats(folder))
        self.workers = []

    def serve(self, *options):
        """On the same port, if it has run before."""
        return self.daemon.start("--listen", f"127.0.0.1:{self.daemon.port}", "--workers", 0, "--nats", self.nats.url,
                                 *options)

    def hire(self, *options, **how):
        log = self.folder / f"worker{len(self.workers)}"
        self.workers.append(Worker(log, self.nats.url, self.daemon.url, *options, **how))
        self.stack.callback(self.workers[-1].stop)
        return self.workers[-1]


@pytest.fixture
def cluster(own, tmp_path):
    with ExitStack() as stack:
        yield Cluster(own, tmp_path, stack)


def wait_for_progress(daemon, job):
    wait_until(lambda: daemon.get(job)["progress"].get("iteration"))


def without_chance(value):
    """Less what differs from run to run."""
    return {name: item for name, item in value.items() if not name.endswith("_ms") and name not in ("model", "dataset")}


def test_results_and_products_are_those_of_a_local_worker(cluster, daemon):
    def outcomes(server):
        dataset = server.upload(tank_log(0.5) + '\nevening,9,0,1,"Zoë ""Z"" \\"')
        controller = server.post("/v1/controllers", {"system": TRACKER, "steps": 5})["id"]
        requests = [{"type": "plan", "system": "van_der_pol"}, SAMPLE, FIT_LEAK | {"dataset": dataset},
                    {"type": "predict", "system": TANK, "dataset": dataset},
                    {"type": "closed_loop", "controller": controller},
                    {"type": "simulate", "controls": {"u": 0}, "system": SLIDER | {"dynamics": {"x": "1 + 9*x^2"}}}]
        jobs = [server.post("/v1/jobs?wait=30", request) for request in requests]
        model = server.get(f"/v1/models/{jobs[2]['result']['model']}")
        assert (model.pop("job"), model.pop("datasets")) == (jobs[2]["id"], [dataset])
        return ([(job["state"], job["error"], job.get("pointer"), without_chance(job["result"] or {})) for job in jobs],
                server.get(f"/v1/datasets/{jobs[1]['result']['dataset']}")["data"], model)

    cluster.serve()
    cluster.hire()
    assert outcomes(cluster.daemon) == outcomes(daemon)


def test_progress_cancelling_and_time_limits(cluster):
    daemon = cluster.serve()
    cluster.hire()
    job, skipped = daemon.submit(ENDLESS), daemon.submit(ENDLESS)
    with closing(daemon.send("GET", f"{job}/events")) as connection:
        events = (json.loads(line[5:]) for line in connection.getresponse() if line.startswith(b"data:"))
        assert next(event for event in events if event["progress"].get("iteration"))["state"] == "running"
        daemon.post(f"{skipped}/cancel"), daemon.post(f"{job}/cancel")
        assert list(events)[-1]["state"] == "cancelled"
    assert daemon.result(daemon.submit(ENDLESS | {"time_limit": 0.01}))["status"] == "time_limit"
    assert daemon.get(skipped)["started"] is None


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_lost_workers_job_goes_first_to_another(cluster, end):
    daemon = cluster.serve("--lease", 2 if end == "kill" else 1000)
    first = cluster.hire()
    job, behind = daemon.submit(ENDLESS), daemon.submit(ENDLESS)
    wait_for_progress(daemon, job)
    getattr(first, end)()
    wait_until(lambda: daemon.states_of(job) == ["queued"] and len(daemon.events("stream")) == 2)
    cluster.hire()
    wait_for_progress(daemon, job)
    assert daemon.get(behind)["state"] == "queued"
    assert daemon.query("SELECT max(starts) FROM jobs") == [(2 if end == "kill" else 1,)]


def check_sampled_once_each(daemon, batch):
    while (ended := daemon.get(f"/v1/batches/{batch['id']}?wait=20"))["state"] == "running":
        assert ended["succeeded"] > batch["succeeded"], "it has stopped"
        batch = ended
    assert ended["state"] == "succeeded"
    stored = [item["id"] for item in daemon.get("/v1/datasets?limit=1000")["items"]]
    assert sorted(stored) == sorted(job["result"]["dataset"] for job in ended["jobs"])


def test_each_result_is_stored_once_whatever_dies(cluster):
    daemon = cluster.serve("--lease", 1)
    batch = daemon.post("/v1/batches", {"request": SAMPLE | {"steps": 200}, "sweep": {"seed": list(range(200))}})

    def let_some_end():
        def ended():
            return daemon.get(f"/v1/batches/{batch['id']}?detail=counts")["succeeded"]
        before = ended()
        wait_until(lambda: ended() >= min(before + 5, 200))

    for _ in range(3):
        doomed = cluster.hire("--workers", 2)
        let_some_end()
        doomed.kill()
    cluster.hire("--workers", 2)
    let_some_end()
    cluster.nats.kill_and_wipe()
    cluster.nats.start()
    let_some_end()
    daemon.kill()
    check_sampled_once_each(cluster.serve("--lease", 1), batch)


def test_jobs_wait_for_nats_and_outlive_its_store(cluster):
    cluster.nats.kill_and_wipe()
    daemon = cluster.serve()
    early = daemon.submit(PLAN)
    daemon.wait_for_fault("NATS did not answer")
    cluster.nats.start()
    wait_until(lambda: daemon.events("stream"))
    late = daemon.submit(PLAN)
    cluster.nats.kill_and_wipe()
    cluster.hire()
    cluster.nats.start()
    assert [daemon.result(job)["cost"] for job in (early, late)] == approx([1, 1])


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_restarted_daemon_hands_its_jobs_out_again(cluster, end):
    daemon = cluster.serve()
    cluster.hire()
    job = daemon.submit(ENDLESS)
    wait_for_progress(daemon, job)
    getattr(daemon, end)()
    wait_for_progress(cluster.serve(), job)
    assert daemon.query("SELECT starts FROM jobs") == [(2 if end == "kill" else 1,)]


def test_a_frozen_workers_late_result_is_dropped(cluster):
    daemon = cluster.serve("--lease", 1)
    frozen = cluster.hire()
    job = daemon.submit(ENDLESS | {"time_limit": 1.5})
    daemon.wait_for_start(job)
    frozen.process.send_signal(signal.SIGSTOP)
    other = cluster.hire()
    result = daemon.result(job)
    other.stop()
    frozen.process.send_signal(signal.SIGCONT)
    daemon.result(daemon.submit(PLAN))
    assert daemon.result(job) == result and daemon.states_of(job).count("succeeded") == 1


def test_a_stale_lease_can_store_nothing(cluster):
    daemon = cluster.serve("--lease", 1)
    job, query = daemon.submit(SAMPLE), "/lease?version=" + daemon.get("/healthz")["version"]
    daemon.request("POST", job + "/lease?version=0").assert_problem(409, "its workers must be too")
    stale = daemon.post(job + query)
    for text in ('{"a":}', "[1]", '{"a":\n1}', "{ }"):
        daemon.request("POST", job + "/end", stale | {"result": text}).assert_problem(422, "JSON object", "/result")
    wait_until(lambda: daemon.get(job)["state"] == "queued")
    assert daemon.post(job + "/progress", stale | {"progress": {"fraction": 0}}) == {"wanted": False}
    daemon.stop()
    fresh = cluster.serve().post(job + query)
    assert daemon.post(job + query) == {"lease": None}
    for rows, lease in enumerate((stale, fresh, fresh)):
        result = {"dataset": f"data_{rows}", "rows": rows, "cut_short": 0}
        product = {"kind": "dataset", "id": result["dataset"], "text": "{}", "summary": "{}"}
        daemon.post(job + "/end", lease | {"result": json.dumps(result), "product": product})
    assert daemon.result(job)["rows"] == 1
    assert daemon.query("SELECT id FROM documents WHERE kind = 'dataset'") == [("data_1",)]


def test_a_token_and_tls(cluster, tmp_path):
    token, wrong = tmp_path / "token", tmp_path / "wrong"
    token.write_text("right"), wrong.write_text("wrong")
    certificate, key = make_certificate(tmp_path)
    job = cluster.serve().submit(PLAN)
    cluster.daemon.stop()
    url = cluster.serve("--token-file", token, "--tls-cert", certificate, "--tls-key", key).url.replace("http", "https")
    for options, words in ((["--token-file", wrong, "--ca-file", certificate], "token is missing or wrong"),
                           (["--token-file", token], "no secure connection")):
        ended = run_to_exit("worker", "--nats", cluster.nats.url, "--server", url, *options)
        assert ended.returncode == 1 and words in ended.stderr
    cluster.hire("--server", url, "--token-file", token, "--ca-file", certificate)
    wait_until(lambda: cluster.daemon.states_of(job) == ["succeeded"])


def test_set_ups_that_cannot_work_say_why(own, daemon, tmp_path):
    assert "needs --server" in run_to_exit("worker", "--nats", "nats://127.0.0.1:1").stderr
    unwanted = run_to_exit("worker", "--nats", "nats://127.0.0.1:1", "--server", daemon.url)
    assert "start it with --nats" in unwanted.stderr
    with Nats(tmp_path, "--user", "ada", "--pass", "hunter2") as plain:
        own.start("--nats", plain.url.replace("//", "//ada:hunter2@"))
        own.wait_for_fault("nats-server -js")
        assert own.result(own.submit(PLAN))["status"] == "optimal"
    assert "hunter2" not in own.log.read_text()


def test_a_mistyped_url_keeps_its_password(own):
    own.start("--nats", "nats://127.0.0.1:hunter2")
    own.wait_for_fault("--nats is not a URL")
    refusal = run_to_exit("worker", "--nts=nats://ada:hunter2@127.0.0.1:1").stderr
    assert "did you mean --nats?" in refusal and "hunter2" not in refusal + own.log.read_text()


def test_a_tls_url_insists_on_a_trusted_server(own, tmp_path):
    def refusal(nats, words):
        own.start("--nats", f"tls://127.0.0.1:{nats.port}")
        own.wait_for_fault(words)
        own.stop()
        assert not own.events("stream")

    with Nats(tmp_path) as plain:
        refusal(plain, "Secure Connection not available")
    certificate, key = make_certificate(tmp_path)
    with Nats(tmp_path, "-js", "--tls", "--tlscert", certificate, "--tlskey", key) as secure:
        refusal(secure, "SSL")
        own.start("--nats", f"tls://127.0.0.1:{secure.port}", SSL_CERT_FILE=str(certificate))
        wait_until(lambda: own.events("stream"))


def test_a_worker_with_many_threads_and_a_low_limit_on_files(cluster):
    daemon = cluster.serve()
    request = ENDLESS | {"steps": 20, "substeps": 256}
    batch = daemon.post("/v1/batches", {"request": request, "cases": [{}] * 17})
    worker = cluster.hire("--workers", 17, prefix=["prlimit", "--nofile=32:"])
    for job in batch["jobs"]:
        wait_until(lambda: daemon.get(f"/v1/jobs/{job['id']}")["progress"].get("phase", "starting") != "starting")
    assert not worker.events("fault")


def test_a_result_larger_than_any_request(cluster):
    daemon = cluster.serve()
    job, query = daemon.submit(SAMPLE), "/lease?version=" + daemon.get("/healthz")["version"]
    padded = json.dumps(daemon.post(job + query) | {"error": "padded"}).encode().ljust(65 << 20)
    daemon.post(job + "/end", padded)
    assert daemon.get(job)["error"] == "padded"
