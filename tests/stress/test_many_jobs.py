"""No request costs more for the jobs that are already stored.

The cost is counted in bytes read from the database, which is as sure on a busy machine as on an idle one."""
import os
import shutil
import time

import pytest

from figures import STRESS, Latency, process_figure, seconds_for, show
from harness import Daemon, receive
from samples import SLIDER

JOBS = 1_000_000 if STRESS else 30_000
RECENT = 1000
PLAN = {"type": "plan", "system": SLIDER}
MOST_BYTES = 150_000  # a scan of the smallest index reads several times as much

FILL = """WITH RECURSIVE series (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series WHERE n < ?1),
    stamped AS (SELECT n, strftime('%Y-%m-%dT%H:%M:%fZ', 'now', iif(n > ?1 - ?2, '+0 days', '-100 days'),
                                   (n - ?1) || ' seconds') AS stamp FROM series)
    INSERT INTO jobs (id, type, state, starts, created, started, ended, result)
    SELECT printf('job_%08x%08x', n * 2654435761 % 4294967296, n), 'plan', iif(n % 1000, 'succeeded', 'cancelled'), 1,
           stamp, stamp, stamp, iif(n % 1000, json_object('status', 'optimal', 'reason', hex(zeroblob(100))), NULL)
    FROM stamped"""


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    maker = Daemon(tmp_path_factory.mktemp("filled")).start()
    maker.stop()
    maker.query(FILL, JOBS, RECENT)
    show(f"MB for {JOBS} jobs", maker.database.stat().st_size >> 20)
    yield maker.database
    maker.database.unlink()


@pytest.fixture
def crowded(own, filled):
    shutil.copy(filled, own.database)
    with own.database.open() as copy:
        os.fsync(copy)  # or the daemon's first checkpoint would wait for all of it
    yield own
    own.stop()
    own.database.unlink()


def bytes_read(daemon):
    return process_figure(daemon, "io", "rchar")


def ask(daemon, method, path):
    reply = receive(daemon.send(method, path, PLAN if method == "POST" else None))
    assert reply.status < 300, reply.body


def check_cost(daemon, method, path):
    before = bytes_read(daemon)
    ask(daemon, method, path)
    assert bytes_read(daemon) - before < MOST_BYTES, path
    if STRESS:
        show(f"{method} {path}", Latency.of([seconds_for(lambda: ask(daemon, method, path)) for _ in range(200)]))


def test_start_and_requests(crowded, tmp_path_factory):
    empty = Daemon(tmp_path_factory.mktemp("empty"))
    empty.start().stop()
    usual = bytes_read(empty.start("--workers", 0))
    empty.stop()
    show("start-up, ms", round(1e3 * seconds_for(lambda: crowded.start("--workers", 0))))
    assert bytes_read(crowded) < usual + MOST_BYTES
    (middle,), = crowded.query("SELECT id FROM jobs WHERE seq = ?", JOBS // 2)
    for path in ("/v1/jobs", "/v1/jobs?cursor=500", "/v1/jobs?state=succeeded", "/v1/jobs?state=succeeded&cursor=800",
                 "/v1/jobs?state=cancelled&limit=10", "/v1/jobs?state=failed", f"/v1/jobs/{middle}", "/metrics"):
        check_cost(crowded, "GET", path)
    check_cost(crowded, "POST", "/v1/jobs")


def test_a_long_queue(crowded):
    crowded.query("UPDATE jobs SET state = 'queued', started = NULL, ended = NULL, result = NULL WHERE seq > 500")
    crowded.start("--workers", 0, "--max-queue", 1_000_000)
    show("queued", JOBS - 500)
    check_cost(crowded, "POST", "/v1/jobs")
    check_cost(crowded, "GET", "/metrics")
    assert crowded.metrics()["costate_jobs_queued"] == crowded.query("SELECT sum(state = 'queued') FROM jobs")[0][0]


def test_retention_while_serving(crowded):
    crowded.start("--retention", 30, "--log", "jobs")
    start, reads, writes = time.monotonic(), [], []
    while not writes or crowded.query("SELECT min(seq) FROM jobs")[0][0] <= JOBS - RECENT:
        assert time.monotonic() < start + 600
        reads.append(seconds_for(lambda: ask(crowded, "GET", "/v1/jobs")))
        writes.append(seconds_for(lambda: ask(crowded, "POST", "/v1/jobs")))
        time.sleep(0.01)
    show(f"seconds to delete {JOBS - RECENT} jobs", round(time.monotonic() - start))
    show("a list meanwhile", Latency.of(reads))
    show("a new job meanwhile", Latency.of(writes))
    assert crowded.query("SELECT count(*) FROM jobs") == [(RECENT + len(writes),)]
    assert not STRESS or Latency.of(writes).p99 < 250
