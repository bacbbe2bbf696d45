"""kill -9 at random moments loses nothing that was acknowledged, and stores nothing twice."""
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from figures import STRESS, show
from harness import PROGRAM, UnixConnection, environment
from traffic import Client, audit

ROUNDS = 200 if STRESS else 8


def test_crashes_under_load(own, socket_path):
    """The clients use a socket, since a port may be another program's while the daemon is down."""
    options = "--socket", socket_path, "--workers", 3
    clients = [Client(seed, UnixConnection(socket_path), expects_crashes=True) for seed in range(8)]
    moments, finished = random.Random(0), threading.Event()

    def keep_acting(client):
        while not finished.is_set():
            client.act()

    def crash_while_starting():
        with own.log.open("a") as log:
            own.process = subprocess.Popen([PROGRAM, "--listen", "none", "--db", own.database, *map(str, options)],
                                           env=environment(), stdout=subprocess.DEVNULL, stderr=log)
        time.sleep(moments.uniform(0, 0.04))
        own.kill()

    with ThreadPoolExecutor(len(clients)) as threads:
        runs = [threads.submit(keep_acting, client) for client in clients]
        try:
            for crash in range(ROUNDS):
                if crash % 4 == 0:
                    crash_while_starting()
                own.start(*options)
                time.sleep(moments.uniform(0, 0.3))
                assert own.process.poll() is None, own.log.read_text()[-5000:]
                own.kill()
        finally:
            finished.set()
            own.kill()
            own.start(*options)
    for run in runs:
        run.result()
    audit(own, clients)
    show("kills under load", ROUNDS)
    show("requests answered", sum(client.statuses.total() for client in clients))
    show("jobs and documents that remain", sum(len(client.jobs) + len(client.documents) for client in clients))
    show("of those, jobs that a kill interrupted", own.query("SELECT count(*) FROM jobs WHERE starts > 1")[0][0])
