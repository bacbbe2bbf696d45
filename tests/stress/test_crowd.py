"""A crowd without the token that connects again as fast as it is evicted."""
import http.client
import multiprocessing
import resource
import selectors
import socket
from contextlib import closing
from multiprocessing.synchronize import Event
from pathlib import Path

from figures import STRESS, Latency, seconds_for, show
from harness import PATIENCE, Daemon, wait_until
from samples import TRACKER

CROWD, CALLS, OPTIONS = (4000, 10, ()) if STRESS else (300, 3, ("--max-connections", 8))


def loiter(port: int, finished: Event) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with selectors.DefaultSelector() as crowd:
        while not finished.is_set():
            for _ in range(CROWD - len(crowd.get_map())):
                crowd.register(socket.create_connection(("127.0.0.1", port), PATIENCE), selectors.EVENT_READ)
            for evicted, _ in crowd.select(0.01):
                crowd.unregister(evicted.fileobj).fileobj.close()


def test_the_token_gets_through_a_crowd_at_its_own_address(own: Daemon, tmp_path: Path) -> None:
    def step() -> None:
        plant.request("POST", f"/v1/controllers/{controller}/step", '{"state": {"x": 0}}', own.headers)
        assert b'"control"' in plant.getresponse().read()

    (tmp_path / "token").write_text("secret")
    own.start("--token-file", tmp_path / "token", *OPTIONS).headers = {"Authorization": "Bearer secret"}
    controller = own.post("/v1/controllers", {"system": TRACKER, "steps": 5})["id"]
    finished = multiprocessing.Event()
    crowd = multiprocessing.Process(target=loiter, args=(own.port, finished))
    crowd.start()
    with closing(http.client.HTTPConnection("127.0.0.1", own.port, timeout=PATIENCE)) as plant:
        try:
            step()
            kept_alive = plant.sock
            wait_until(lambda: own.metrics()["costate_connections_evicted_total"])
            times = [(seconds_for(lambda: own.get("/v1/jobs")), seconds_for(step)) for _ in range(CALLS)]
            show("connections evicted", int(own.metrics()["costate_connections_evicted_total"]))
        finally:
            finished.set()
            crowd.join()
        assert crowd.exitcode == 0 and plant.sock is kept_alive
    for name, seconds in zip(("a call on a new connection", "a step on an open one"), zip(*times)):
        show(f"{name}, in a crowd of {CROWD}", Latency.of(list(seconds)))
